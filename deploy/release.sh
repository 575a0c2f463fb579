#!/usr/bin/env bash
# Builds the release archives and their checksums into dist/.
#
#   deploy/release.sh                     every platform
#   deploy/release.sh linux/amd64 ...     only these
#
# The version is the one that the Go tool takes from the tag or the commit, which --version prints too.
set -euo pipefail
cd "$(dirname "$0")/.."

platforms=("$@")
[ $# -gt 0 ] || platforms=(linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
archives=()
mkdir -p dist

# pack PROGRAM OS ARCH
pack() {
  local program=$1 os=$2 arch=$3 binary=$1
  [ "$os" != windows ] || binary+=.exe
  CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -buildvcs=auto -trimpath -ldflags='-s -w' -o "$stage/$binary" "./cmd/$program"
  local version name
  version=$(go version -m "$stage/$binary" | awk '$1 == "mod" { gsub(/[()]/, "", $3); print $3 }')
  name=${program}_${version#v}_${os}_$arch
  mkdir "$stage/$name"
  mv "$stage/$binary" "$stage/$name/"
  tar -cf - LICENSE README.md CONTRIBUTING.md docs schemas/*.json consumers/api/openapi.yaml | tar -xf - -C "$stage/$name"
  if [ "$os" = windows ]; then
    archives+=("$name.zip")
    (cd "$stage" && zip -qrX "$name.zip" "$name")
  else
    archives+=("$name.tar.gz")
    COPYFILE_DISABLE=1 tar -C "$stage" --owner=0 --group=0 -czf "$stage/$name.tar.gz" "$name"
  fi
  mv "$stage/$name".* dist/
}

if [[ ${platforms[*]} == *windows* ]] && ! command -v zip >/dev/null; then
  echo "release.sh: the Windows archives need zip" >&2
  exit 2
fi
for platform in "${platforms[@]}"; do
  pack chainwatch-emit "${platform%/*}" "${platform#*/}"
  [[ $platform == windows/* ]] || pack chainwatch "${platform%/*}" "${platform#*/}"
done

checksum=(sha256sum)
command -v sha256sum >/dev/null || checksum=(shasum -a 256)
(cd dist && "${checksum[@]}" "${archives[@]}" | tee SHA256SUMS)
