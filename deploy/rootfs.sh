#!/usr/bin/env bash
# Builds the image's whole file system in a directory: chainwatch and what it needs to start.
set -euo pipefail
root=$(realpath -m "${1:?usage: $0 DIR}")
cd "$(dirname "$0")/.."

program=$root/usr/local/bin/chainwatch
CGO_ENABLED=0 go build -ldflags='-s -w' -o "$program" ./cmd/chainwatch

# Even without cgo the program links the C library, because it can load the embedded ClickHouse.
for file in $(ldd "$program" | grep -o '/[^ ]*') /etc/ssl/certs/ca-certificates.crt; do
	install -D "$file" "$root$file"
done
install -D -m 644 LICENSE "$root/LICENSE"
