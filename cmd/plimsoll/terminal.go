package main

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/plimsoll-autoscaler/plimsoll/internal/display"
)

// terminalOf returns the descriptor of a terminal that obeys escape codes.
func terminalOf(w io.Writer) (fd int, ok bool) {
	file, ok := w.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return 0, false
	}
	fd = int(file.Fd())
	return fd, term.IsTerminal(fd)
}

func styleFor(w io.Writer, now time.Time) display.Style {
	_, terminal := terminalOf(w)
	return display.Style{Colour: terminal && os.Getenv("NO_COLOR") == "", Now: now}
}

// showProgress counts the seconds on a terminal until done is called. Quick work shows nothing.
func showProgress(cmd *cobra.Command, work string) (done func()) {
	w := cmd.ErrOrStderr()
	if _, terminal := terminalOf(w); !terminal {
		return func() {}
	}
	stop, start := make(chan struct{}), time.Now()
	var running sync.WaitGroup
	running.Go(func() {
		for tick := time.Tick(500 * time.Millisecond); ; {
			select {
			case <-tick:
				_, _ = fmt.Fprintf(w, "\r%s... %.0fs", work, time.Since(start).Seconds())
			case <-stop:
				_, _ = fmt.Fprint(w, "\r\x1b[K")
				return
			}
		}
	})
	return func() {
		close(stop)
		running.Wait()
	}
}
