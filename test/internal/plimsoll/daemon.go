package plimsoll

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/process"
)

// Daemon is a long-running command that can be killed and started again. Its log spans all its runs.
// It is killed when the test ends; a data race or a panic in it fails the test.
type Daemon struct {
	*process.Process
	// Args may be changed between runs, and so may Binary, which is the checkout's if empty.
	Args   []string
	Binary string
	// HTTPAddress serves metrics and health, and a backend's status page.
	HTTPAddress string

	t       testing.TB
	logPath string
	// awaited is an address that a started daemon listens on.
	awaited string
}

// NewDaemon prepares any command that takes --http-listen, and adds that flag alone. Call Start next.
func NewDaemon(t testing.TB, args ...string) *Daemon {
	d := &Daemon{t: t, HTTPAddress: process.FreeAddress(), logPath: filepath.Join(t.TempDir(), "log")}
	d.Args = slices.Insert(slices.Clone(args), 1, "--http-listen="+d.HTTPAddress)
	t.Cleanup(d.finish)
	return d
}

// Start runs the command, after killing any earlier run. A backend is listening by the time that it returns.
func (d *Daemon) Start() {
	d.t.Helper()
	if d.Process != nil {
		d.Kill()
	}
	started, err := process.Start(command(context.Background(), cmp.Or(d.Binary, Binary(d.t)), d.Args), d.logPath)
	if err != nil {
		d.t.Fatal(err)
	}
	d.Process = started
	if d.awaited == "" {
		return
	}
	await.Until(d.t, d.Args[0]+" listens", func() error {
		if err := d.Alive(); err != nil {
			d.t.Fatal(err)
		}
		return process.Listening(d.awaited)
	})
}

// Stop asks the command to shut down, and fails the test unless it ends well.
func (d *Daemon) Stop() {
	d.t.Helper()
	if err := errors.Join(d.Signal(syscall.SIGTERM), d.Wait()); err != nil {
		d.t.Errorf("stopping %s: %v", d.Args[0], err)
	}
}

func (d *Daemon) finish() {
	if d.Process == nil {
		return
	}
	d.Kill()
	log := d.Log()
	for _, sign := range []string{"WARNING: DATA RACE", "\npanic: ", "\nfatal error: "} {
		if at := strings.Index(log, sign); at >= 0 {
			d.t.Errorf("%s went wrong:\n%.6000s", d.Args[0], log[at:])
		}
	}
	if d.t.Failed() {
		d.t.Logf("the log of %s ends:\n%s", d.Args[0], process.Tail(log, 60))
	}
}
