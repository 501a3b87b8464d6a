#!/usr/bin/env bash
# Builds the image, unpacks it, and scales a cluster on each cloud's stand-in from its files alone, as its user.
set -euo pipefail
cd "$(dirname "$0")/../.."

if [[ $(uname) != Linux ]] || ((EUID != 0)); then
  echo "image.sh: confining programs to the image's files takes root on Linux" >&2
  exit 2
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
deploy/release/image.sh v0.0.0-test "$work/image" '' "$(go env GOARCH)"

# With one architecture, the only blobs that are archives are its two layers, which share no file.
mkdir -m 755 "$work/root"
for blob in "$work"/image/blobs/sha256/*; do
  if gzip --test <"$blob" 2>/dev/null; then tar -xzf "$blob" -C "$work/root"; fi
done
go test -count=1 -timeout=0 -v -run '^TestChartScalesOnEachCloud$' ./test/deploy -image-root="$work/root"
