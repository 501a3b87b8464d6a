package plimsoll

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/test/internal/tool"
)

// Released returns the path of the latest release's binary, which is built from git history once and then cached.
func Released(t testing.TB) string {
	t.Helper()
	path, err := buildReleased()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

var buildReleased = sync.OnceValues(func() (string, error) {
	checkout := tool.InRepository(".")
	commit, err := shell(checkout, `baseline=$(deploy/release/baseline.sh); git rev-parse --short=12 "$baseline^{commit}"`)
	if err != nil {
		return "", err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	folder := filepath.Join(cache, "plimsoll", "release-"+commit)
	path := filepath.Join(folder, "plimsoll")
	return path, tool.Exclusively(folder, func() error {
		if _, err := os.Stat(path); err == nil {
			return nil
		}
		// Built like the test, it finds its dependencies compiled. It gets its name only once it is whole.
		const script = `rm -rf "$1/source"; mkdir "$1/source"; git archive "$2" | tar -x -C "$1/source"
			GOWORK=off go -C "$1/source" build -race="$3" -buildvcs=false -ldflags=-w -o built ./cmd/plimsoll
			mv "$1/source/built" "$1/plimsoll"; rm -rf "$1/source"`
		_, err := shell(checkout, script, folder, commit, fmt.Sprint(Race()))
		return err
	})
})

func shell(folder, script string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir, cmd.Stderr = folder, &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("build the latest release: %w\n%s", err, &stderr)
	}
	return strings.TrimSpace(string(output)), nil
}
