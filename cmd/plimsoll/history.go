package main

import (
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plimsoll-autoscaler/plimsoll/cmd/plimsoll/internal/subject"
	"github.com/plimsoll-autoscaler/plimsoll/internal/display"
)

func newHistoryCommand() *cobra.Command {
	var (
		backend askingFlags
		output  outputFlag
		since   time.Duration
	)
	cmd := &cobra.Command{
		Use:   "history [node NAME | group ID]",
		Short: "List each order, removal and failure, with its reason",
		Long: `List what the controller did or failed to do, and why, with the latest last.

The history covers a week, through restarts of the controller and the backend, and
includes nodes and groups that have gone. A failure that repeats is listed once.`,
		Example: `  plimsoll history
  plimsoll history --since 2h group general
  plimsoll history node general-2 -o json`,
		ValidArgs: []string{string(subject.Node), string(subject.Group)},
		RunE: func(cmd *cobra.Command, args []string) error {
			request, err := subject.HistoryRequest(args)
			if err != nil {
				return usageErrorf("%v", err)
			}
			if since <= 0 {
				return usageErrorf("--since must be above zero, as in 90m or 48h")
			}
			source, err := backend.open(cmd.Context())
			if err != nil {
				return err
			}
			defer source.close()
			now := source.now()
			request.SinceTime = timestamppb.New(now.Add(-since))
			reply, err := source.askWithProgress(cmd, request)
			if err != nil {
				return err
			}
			out := cmd.OutOrStdout()
			return output.print(out, reply, display.History(reply, now.Add(-since), styleFor(out, now)))
		},
	}
	backend.register(cmd)
	output.register(cmd)
	cmd.Flags().DurationVar(&since, "since", 24*time.Hour, "how far back to go")
	return cmd
}
