#!/bin/sh
# Prints the git revision that must keep working: the one given, or else the latest release.
set -eu

# The first release has no tag.
first_release=d9aea51cda9cd7a2e313048659d23659312050df

baseline=${1:-}
if [ -z "$baseline" ]; then
	if [ "$(git rev-parse --is-shallow-repository)" = true ]; then
		echo "baseline: a shallow clone may hide the latest release; run 'git fetch --unshallow --tags'" >&2
		exit 2
	fi
	baseline=$(git tag --merged HEAD --sort=-version:refname | grep -E '^v[0-9]+\.[0-9]+\.[0-9]+$' | head -n 1)
fi
baseline=${baseline:-$first_release}
if ! git rev-parse --quiet --verify "$baseline^{commit}" >/dev/null; then
	echo "baseline: '$baseline' is not a git revision of this clone" >&2
	exit 2
fi
echo "$baseline"
