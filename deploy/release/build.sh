#!/bin/sh
# Builds a release binary for GOOS and GOARCH. The archives and the image both come from here.
set -eu
usage='usage: build.sh VERSION OUTPUT [PROGRAM]'
version=${1:?$usage}
output=${2:?$usage}

# The Makefile explains the tag.
CGO_ENABLED=0 go build -tags grpcnotrace -trimpath -o "$output" \
	-ldflags "-s -w -X $(go list -m)/internal/version.release=$version" "./cmd/${3:-plimsoll}"
