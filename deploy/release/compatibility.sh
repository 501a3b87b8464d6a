#!/bin/sh
# Fails if the working tree breaks the protobuf API or the exported Go names of the baseline,
# which is the git revision given, or else the latest release. It needs buf and apidiff.
set -eu

baseline=$("$(dirname "$0")/baseline.sh" "${1:-}")

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/old/bin"
git archive "$baseline" | tar -x -C "$work/old"
# buf.yaml names this folder of imported schemas, which is not committed.
[ ! -d bin/protodeps ] || cp -R bin/protodeps "$work/old/bin"

broken=
buf breaking --against "$work/old" || broken=yes

module=$(go list -m)
(cd "$work/old" && apidiff -m -w "$work/old.api" "$module")
if ! apidiff -m -incompatible "$work/old.api" "$module" >"$work/changes" 2>"$work/errors"; then
	cat "$work/errors" >&2
	exit 2
fi
# buf judges the generated code, in whose interfaces apidiff would take a new RPC for a break.
# Commands, examples and tests cannot be imported.
unpromised='(proto|cmd|examples|test)/'
if grep -Ev "^- (\./|package $module/)$unpromised" "$work/changes"; then
	broken=yes
fi

if [ -n "$broken" ]; then
	echo "compatibility: the changes above break users of $baseline" >&2
	exit 1
fi
echo "compatibility: nothing breaks users of $baseline"
