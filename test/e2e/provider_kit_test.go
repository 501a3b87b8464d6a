package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/plimsoll"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/process"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/tool"
)

func providerProcess(t *testing.T, address string, cmd *exec.Cmd) {
	t.Helper()
	started, err := process.Start(cmd, filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(started.Kill)
	await.Until(t, "the provider listens", func() error {
		if err := started.Alive(); err != nil {
			t.Fatal(err)
		}
		return process.Listening(address)
	})
}

// providerConforms runs the command with consent, and expects it to skip no more cases than that.
func providerConforms(t *testing.T, skipped int, flags ...string) {
	t.Helper()
	result := plimsoll.Run(t, append([]string{"conformance", "--yes", "--quiet-period=50ms", "--patience=2m"}, flags...)...)
	if result.ExitCode != 0 || !strings.HasSuffix(result.Stdout, fmt.Sprintf(" 0 failed, %d skipped\n", skipped)) {
		t.Errorf("exit code %d\n%s%s", result.ExitCode, result.Stdout, result.Stderr)
	}
}

func providerFlags(kind, address string, more ...string) []string {
	return append([]string{"--provider=" + kind, "--provider-address=" + address, "--provider-insecure"}, more...)
}

func TestGoProviderWorksWhenCopied(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	if err := os.CopyFS(folder, os.DirFS(tool.InRepository("examples/go-provider"))); err != nil {
		t.Fatal(err)
	}
	// Building as this test was built finds every dependency compiled already.
	race := fmt.Sprint("-race=", plimsoll.Race())
	for _, args := range [][]string{{"work", "init", ".", tool.InRepository(".")}, {"test", race, "-vet=off", "."}, {"build", race, "-ldflags=-w", "-o", "backend"}} {
		cmd := exec.Command("go", args...)
		cmd.Dir, cmd.Env = folder, append(os.Environ(), "GOWORK=", "GOFLAGS=")
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, output)
		}
	}
	address := process.FreeAddress()
	providerProcess(t, address, exec.Command(filepath.Join(folder, "backend"), "-listen", address))
	providerConforms(t, 1, providerFlags("grpc", address, "--group=small")...)
}
