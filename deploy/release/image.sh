#!/bin/sh
# Writes the container image into a folder, and pushes it if a repository is named. Run it from the module's root.
set -eu
usage='usage: image.sh VERSION FOLDER REPOSITORY ARCH...'
version=${1:?$usage}
folder=${2:?$usage}
repository=${3?$usage}
: "${4:?$usage}"
shift 3

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
go -C tools/image build -o "$stage/image" .
# A wrong name or a missing login shows before minutes of compiling.
"$stage/image" -version "$version" -push "$repository"

for arch; do
	for program in plimsoll plimsoll-aws plimsoll-hetzner; do
		echo "building $program for $arch"
		GOOS=linux GOARCH=$arch "$(dirname "$0")/build.sh" "$version" "$stage/programs/$arch/$program" "$program"
	done
done
"$stage/image" -version "$version" -push "$repository" -output "$folder" "$stage/programs"
