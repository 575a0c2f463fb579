#!/usr/bin/env bash
# Writes random passwords for docker-compose.yml to .env, or to the file named. It keeps those that are there.
set -euo pipefail
file=${1:-$(dirname "$0")/../.env}
umask 077
touch "$file"
[ -z "$(tail -c1 "$file")" ] || echo >>"$file"
for name in BUS_PASSWORD CLICKHOUSE_PASSWORD CLICKHOUSE_READER_PASSWORD GRAFANA_PASSWORD; do
	grep -q "^$name=" "$file" || echo "$name=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')" >>"$file"
done
