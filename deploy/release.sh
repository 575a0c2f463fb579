#!/usr/bin/env bash
# Builds the release archives, the deb and rpm packages and their checksums into dist/. See docs/packages.md.
#
#   deploy/release.sh                     every platform
#   deploy/release.sh linux/amd64 ...     only these
set -euo pipefail
cd "$(dirname "$0")/.."

nfpm_version=v2.48.0
tools=${XDG_CACHE_HOME:-$HOME/.cache}/chainwatch/nfpm-$nfpm_version
known=(linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64)
platforms=("${@:-${known[@]}}")
export CGO_ENABLED=0

fail() {
  echo "release.sh: $1" >&2
  exit 2
}

for platform in "${platforms[@]}"; do
  [[ " ${known[*]} " == *" $platform "* ]] || fail "\"$platform\" is not one of ${known[*]}"
done
[[ ${platforms[*]} != *windows* ]] || command -v zip >/dev/null || fail "the Windows archives need zip"

ldflags=$(deploy/ldflags.sh)
flags=(-buildvcs=false -trimpath -ldflags "$ldflags")
version=$(go run "${flags[@]}" ./cmd/chainwatch-emit --version)
version=${version##* }
[[ $version == v* ]] || fail "the source has no commit, or a tag that is no version: set VERSION, such as VERSION=v1.2.3"
version=${version#v}

if [[ ${platforms[*]} == *linux* && ! -x $tools/nfpm ]]; then
  GOBIN=$tools go install "github.com/goreleaser/nfpm/v2/cmd/nfpm@$nfpm_version"
fi
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
files=()
mkdir -p dist

# pack PROGRAM OS ARCH
pack() {
  local program=$1 os=$2 arch=$3 name=$1_${version}_$2_$3
  GOOS=$os GOARCH=$arch go build "${flags[@]}" -o "$stage/$name/" "./cmd/$program"
  tar -cf - LICENSE README.md CONTRIBUTING.md docs schemas/*.json consumers/api/openapi.yaml | tar -xf - -C "$stage/$name"
  if [ "$os" = windows ]; then
    files+=("$name.zip")
    (cd "$stage" && zip -qrX "$name.zip" "$name")
  else
    files+=("$name.tar.gz")
    COPYFILE_DISABLE=1 tar -C "$stage" --owner=0 --group=0 -czf "$stage/$name.tar.gz" "$name"
  fi
  if [ "$os" = linux ]; then
    for format in deb rpm; do
      files+=("$name.$format")
      STAGE=$stage/$name ARCH=$arch PACKAGE_VERSION=$(deploy/packages/version.sh "$version") \
        "$tools/nfpm" package --config "deploy/packages/$program.yaml" --packager "$format" --target "$stage/$name.$format" >/dev/null
    done
  fi
  mv "$stage/$name".* dist/
}

for platform in "${platforms[@]}"; do
  pack chainwatch-emit "${platform%/*}" "${platform#*/}"
  [[ $platform == windows/* ]] || pack chainwatch "${platform%/*}" "${platform#*/}"
done

checksum=(sha256sum)
command -v sha256sum >/dev/null || checksum=(shasum -a 256)
(cd dist && "${checksum[@]}" "${files[@]}" | tee SHA256SUMS)
