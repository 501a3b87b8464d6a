// Package plimsoll builds the plimsoll binary and runs it as users do, for tests.
package plimsoll

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/tool"
)

// Binary returns the path of the binary, built once, with the race detector if the test has it.
// PLIMSOLL_BINARY names an installed one to test instead.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

var build = sync.OnceValues(func() (string, error) {
	if installed := os.Getenv("PLIMSOLL_BINARY"); installed != "" {
		return installed, nil
	}
	return compile("plimsoll")
})

// Program is Binary for any program under cmd.
func Program(t testing.TB, name string) string {
	t.Helper()
	if name == "plimsoll" {
		return Binary(t)
	}
	path, err := compile(name)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func compile(name string) (string, error) {
	race := Race()
	// A fixed place lets test packages share one binary: go build leaves an up-to-date one alone.
	folder := tool.InRepository("bin/test")
	if race {
		folder += "-race"
	}
	path := filepath.Join(folder, name)
	// Each program has its own lock, so that no test waits for an SDK that it does not need.
	return path, tool.Exclusively(path+".lock", func() error {
		cmd := exec.Command("go", "build", fmt.Sprint("-race=", race), "-buildvcs=false", "-ldflags=-w", "-o", path, "./cmd/"+name)
		cmd.Dir = tool.InRepository(".")
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("build %s: %w\n%s", name, err, output)
		}
		return nil
	})
}

// Race tells whether the test was built with the race detector.
func Race() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	ExitCode       int
}

// Run runs a command to its end, whatever its exit code.
func Run(t testing.TB, args ...string) Result {
	t.Helper()
	var stdout, stderr strings.Builder
	binary := Binary(t)
	ctx, cancel := context.WithTimeout(t.Context(), await.Patience)
	defer cancel()
	cmd := command(ctx, binary, args)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Output runs a command that must succeed, and returns what it printed.
func Output(t testing.TB, args ...string) string {
	t.Helper()
	result := Run(t, args...)
	if result.ExitCode != 0 {
		t.Fatalf("plimsoll %s: exit code %d\n%s", strings.Join(args, " "), result.ExitCode, result.Stderr)
	}
	return result.Stdout
}

func command(ctx context.Context, binary string, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, binary, args...)
	// A test must never reach the cluster of whoever runs it.
	cmd.Env = append(os.Environ(), "KUBECONFIG="+os.DevNull, "KUBERNETES_SERVICE_HOST=", "GORACE=atexit_sleep_ms=0")
	return cmd
}
