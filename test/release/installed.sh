#!/usr/bin/env bash
# Installs the committed code outside the checkout, from an archive and by `go install` from a local
# git URL, and has each binary scale a cluster.
set -euo pipefail
cd "$(dirname "$0")/../.."

module=$(go list -m)
# The version stays in Go's module cache, so it must never stand for other code.
version=v0.0.0-g$(git rev-parse --short=12 HEAD)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
git clone --quiet . "$work/source"
git -C "$work/source" tag "$version"

make -C "$work/source" --no-print-directory dist VERSION="$version" PLATFORMS="$(go env GOOS)/$(go env GOARCH)"
(cd "$work/source/dist" && shasum -a 256 --check checksums.txt)
mkdir "$work/archive"
tar -xzf "$work"/source/dist/*.tar.gz -C "$work/archive"

# Only this module comes from git. Its dependencies come from wherever they usually do.
GOBIN=$work/go-install GOPRIVATE=${module%/*} GIT_ALLOW_PROTOCOL=file:https \
  GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$work/source.insteadOf" GIT_CONFIG_VALUE_0="https://$module" \
  go -C "$work" install "$module/cmd/...@$version"
for provider in aws hetzner; do
  [[ $("$work/go-install/plimsoll-$provider" --version) == *"$version"* ]]
done
rm -rf "$work/source"

for way in archive go-install; do
  binary=$work/$way/plimsoll
  echo "$way: $("$binary" version)"
  [[ $("$binary" version) == *"$version"* ]]
  PLIMSOLL_BINARY=$binary go test -count=1 -v -run '^TestChartInARealCluster$/probes|^TestChartInARealCluster$/it_scales' ./test/deploy | tee "$work/result"
  grep -q -- '--- PASS: .*/it_scales' "$work/result"
done
