// Package release tests the compatibility promise: the check of the API, stored files, and halves of mixed versions.
package release

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/test/internal/tool"
)

const (
	protoFile = "proto/kit/v1/kit.proto"
	protoHead = "syntax = \"proto3\";\npackage kit.v1;\n"
)

// released is a module in miniature, laid out as ours is.
var released = map[string]string{
	"go.mod":               "module example.com/kit\n\ngo 1.26\n",
	"buf.yaml":             "version: v2\nmodules:\n  - path: proto\nbreaking:\n  use: [FILE]\n",
	protoFile:              protoHead + "message Group { string id = 1; }\n",
	"proto/kit/v1/kit.go":  "package kitv1\ntype Client interface{ List() }\n",
	"cloud/cloud.go":       "package cloud\ntype Provider interface{ Resize(to int) }\n",
	"internal/plan/own.go": "package plan\nfunc Make() {}\n",
}

func TestCompatibilityCheck(t *testing.T) {
	t.Parallel()
	tests := []struct {
		name     string
		tag      string
		baseline string
		changes  map[string]string
		want     string
		fails    bool
	}{
		{name: "never passes without a release to compare with", tag: "v1.0.0-rc.1", fails: true, want: "'d9aea51"},
		{name: "allows additions and internal changes", tag: "v1.0.0", want: "nothing breaks users of v1.0.0", changes: map[string]string{
			protoFile:              protoHead + "message Group { string id = 1; int32 size = 2; }\n",
			"proto/kit/v1/kit.go":  "package kitv1\ntype Client interface{ List(); Watch() }\n",
			"cloud/more.go":        "package cloud\nfunc New() {}\n",
			"internal/plan/own.go": "package plan\n",
		}},
		{name: "catches a renumbered field", tag: "v1.0.0", fails: true, want: `field "1" with name "id"`, changes: map[string]string{
			protoFile: protoHead + "message Group { string id = 2; }\n",
		}},
		{name: "catches a new method for integrators", tag: "v1.0.0", fails: true, want: "Provider.Delete: added", changes: map[string]string{
			"cloud/cloud.go": "package cloud\ntype Provider interface{ Resize(to int); Delete() }\n",
		}},
		{name: "compares with a named revision", tag: "before", baseline: "before", fails: true, want: "Provider: removed", changes: map[string]string{
			"cloud/cloud.go": "package cloud\n",
		}},
		{name: "refuses an unknown revision", tag: "v1.0.0", baseline: "v9", fails: true, want: "'v9' is not a git revision"},
		{name: "never passes code that does not compile", tag: "v1.0.0", fails: true, want: "undefined: missing", changes: map[string]string{
			"cloud/more.go": "package cloud\nvar _ = missing\n",
		}},
	}
	script := tool.InRepository("deploy/release/compatibility.sh")
	path := filepath.Dir(tool.Require(t, "buf")) + ":" + filepath.Dir(tool.Require(t, "apidiff")) + ":" + os.Getenv("PATH")
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			repository := t.TempDir()
			writeFiles(t, repository, released)
			commitAndTag(t, repository, test.tag)
			writeFiles(t, repository, test.changes)

			check := exec.CommandContext(t.Context(), script, test.baseline)
			check.Dir, check.Env = repository, append(os.Environ(), "PATH="+path)
			output, err := check.CombinedOutput()
			if (err != nil) != test.fails || !strings.Contains(string(output), test.want) {
				t.Errorf("ended with %v and printed:\n%s\nwant failure %t and %q", err, output, test.fails, test.want)
			}
		})
	}
}

func writeFiles(t *testing.T, folder string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func commitAndTag(t *testing.T, folder, tag string) {
	t.Helper()
	for _, args := range [][]string{
		{"init"},
		{"add", "--all"},
		{"-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--message=Release"},
		{"tag", tag},
	} {
		git := exec.CommandContext(t.Context(), "git", args...)
		git.Dir, git.Env = folder, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
		if output, err := git.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", git, err, output)
		}
	}
}
