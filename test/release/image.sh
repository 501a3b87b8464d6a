#!/usr/bin/env bash
# Builds the image for both architectures, pushes it to a registry on loopback, pulls and unpacks it,
# and scales a cluster on each cloud's stand-in from its files alone, as its user.
set -euo pipefail
cd "$(dirname "$0")/../.."

if [[ $(uname) != Linux ]] || ((EUID != 0)); then
  echo "image.sh: confining programs to the image's files takes root on Linux" >&2
  exit 2
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
go -C tools/image test -count=1 -timeout=0 -v -run '^TestEachArchitecturePullsItsOwnPrograms$' -archive="$work/files.tar"
mkdir -m 755 "$work/root"
tar -xf "$work/files.tar" -C "$work/root"
go test -count=1 -timeout=0 -v -run '^TestChartScalesOnEachCloud$' ./test/deploy -image-root="$work/root"
