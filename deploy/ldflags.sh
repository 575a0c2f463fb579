#!/usr/bin/env bash
# Prints the linker flags of a release. They stamp VERSION, or else the commit, into the program.
# Without either, the stamp is the one that `git archive` wrote into cmd/internal/cli/version.go.
set -euo pipefail
cd "$(dirname "$0")/.."

stamp=
if [ -n "${VERSION-}" ]; then
  if ! [[ $VERSION =~ ^v?[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?(\+dirty)?$ ]]; then
    echo "VERSION is \"$VERSION\", not a version such as v1.2.3 or v1.2.3-rc.1" >&2
    exit 2
  fi
  stamp=,,v${VERSION#v}
elif [ -e .git ] && commit=$(git log -1 --no-show-signature --format=%ct,%H); then
  stamp=$commit,$(git describe --tags --match 'v[0-9]*.[0-9]*.[0-9]*' 2>/dev/null || true)
  [ -z "$(git status --porcelain)" ] || stamp+=+dirty
fi
echo "-s -w${stamp:+ -X github.com/chainwatch/chainwatch/cmd/internal/cli.stamp=$stamp}"
