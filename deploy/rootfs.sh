#!/usr/bin/env bash
# Builds the image's whole file system in a directory: chainwatch and what it needs to start.
set -euo pipefail
root=$(realpath -m "${1:?usage: $0 DIR}")
cd "$(dirname "$0")/.."

program=$root/usr/local/bin/chainwatch
ldflags=$(deploy/ldflags.sh)
CGO_ENABLED=0 go build -buildvcs=false -trimpath -ldflags "$ldflags" -o "$program" ./cmd/chainwatch
[[ $("$program" --version) != *devel* ]] || echo "rootfs.sh: the source has no commit, so the program has no version: set VERSION" >&2

# Even without cgo the program links the C library, because it can load the embedded ClickHouse.
for file in $(ldd "$program" | grep -o '/[^ ]*') /etc/ssl/certs/ca-certificates.crt; do
	install -D "$file" "$root$file"
done
install -D -m 644 LICENSE "$root/LICENSE"
