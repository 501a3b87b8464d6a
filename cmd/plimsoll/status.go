package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"google.golang.org/protobuf/proto"

	"github.com/plimsoll-autoscaler/plimsoll/internal/display"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const watchInterval = time.Second

func newStatusCommand() *cobra.Command {
	var (
		flags  reportFlags
		follow bool
	)
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show groups, waiting pods, drains and cost",
		Long: `Show each group's size, the nodes on their way in and out, back-offs, waiting pods,
the controller's latest actions, the cost an hour and what could be saved. Without a
controller, it shows the last plan and its age, or else the groups and what is missing.

JSON and YAML hold GetPlan's whole reply.`,
		Example: `  plimsoll status
  plimsoll status --insecure
  plimsoll status --backend plimsoll.example.com:9090 --token-file reader.token --watch
  plimsoll status --snapshot cluster.json -o yaml`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			source, err := flags.open(cmd)
			if err != nil {
				return err
			}
			defer source.close()
			if follow {
				return watchStatus(cmd, source, flags.output)
			}
			reply, err := source.askWithProgress(cmd, &plimsollv1.GetPlanRequest{AllowPartial: true})
			if err != nil {
				return err
			}
			out := cmd.OutOrStdout()
			return flags.output.print(out, reply, display.Status(reply, styleFor(out, source.now())))
		},
	}
	flags.register(cmd)
	cmd.Flags().BoolVarP(&follow, "watch", "w", false, "keep showing the status as it changes, and wait out a backend that is down")
	cmd.MarkFlagsMutuallyExclusive("watch", "snapshot")
	return cmd
}

// watchStatus redraws a terminal's screen, and otherwise prints the status anew whenever it has changed.
func watchStatus(cmd *cobra.Command, source *planSource, output outputFlag) error {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	fd, terminal := terminalOf(out)
	next := (&statusLog{cmd: cmd, output: output}).add
	if terminal && output == outputText {
		next = func(reply *plimsollv1.GetPlanResponse, failure error) error {
			_, height, _ := term.GetSize(fd)
			return redraw(out, height, reply, failure)
		}
	}
	for tick := time.Tick(watchInterval); ; {
		reply, failure := source.getPlan(ctx, &plimsollv1.GetPlanRequest{AllowPartial: true})
		if ctx.Err() != nil {
			return nil
		}
		if err := next(reply, failure); err != nil {
			return err
		}
		select {
		case <-tick:
		case <-ctx.Done():
			return nil
		}
	}
}

func redraw(screen io.Writer, height int, reply *plimsollv1.GetPlanResponse, failure error) error {
	text := display.Status(reply, styleFor(screen, time.Now()))
	if failure != nil {
		text = display.Escape(failure.Error()) + "\n"
	}
	lines := strings.SplitAfter(text, "\n")
	if height > 2 && len(lines) > height {
		lines = append(lines[:height-2], "...\n")
	}
	// Long lines are cut rather than wrapped, so that the top stays on the screen.
	const home, noWrap, wrap = "\x1b[H\x1b[J", "\x1b[?7l", "\x1b[?7h"
	_, err := io.WriteString(screen, home+noWrap+strings.Join(lines, "")+wrap)
	return err
}

// statusLog prints each status, and each failure, that differs from the one before.
type statusLog struct {
	cmd         *cobra.Command
	output      outputFlag
	last        *plimsollv1.GetPlanResponse
	lastFailure string
}

func (l *statusLog) add(reply *plimsollv1.GetPlanResponse, failure error) error {
	if failure != nil {
		if failure.Error() != l.lastFailure {
			l.cmd.PrintErrln("plimsoll:", display.Escape(failure.Error()))
		}
		l.last, l.lastFailure = nil, failure.Error()
		return nil
	}
	if l.last != nil && proto.Equal(l.last.GetReport(), reply.GetReport()) && display.Stale(l.last) == display.Stale(reply) {
		return nil
	}
	l.last, l.lastFailure = reply, ""
	out, now := l.cmd.OutOrStdout(), time.Now()
	if l.output == outputYAML {
		if _, err := fmt.Fprintln(out, "---"); err != nil {
			return err
		}
	}
	return l.output.print(out, reply, "--- "+now.Format(time.TimeOnly)+"\n"+display.Status(reply, styleFor(out, now)))
}
