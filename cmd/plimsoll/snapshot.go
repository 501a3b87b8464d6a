package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/plimsoll-autoscaler/plimsoll/cmd/plimsoll/internal/whatif"
	"github.com/plimsoll-autoscaler/plimsoll/internal/display"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

func newSnapshotCommand() *cobra.Command {
	var backend askingFlags
	cmd := &cobra.Command{
		Use:   "snapshot [FILE]",
		Short: "Save all that the current plan depends on",
		Long: `Save the trimmed cluster, the groups, the settings and the planner's timers as versioned
JSON, to FILE or else to standard output. "plan" makes the same plan from it, and
"status" and "explain" read it with --snapshot.

It holds names, labels and scheduling fields, and no environment value, command or secret.`,
		Example: `  plimsoll snapshot cluster.json --insecure
  plimsoll snapshot --insecure | gzip > cluster.json.gz`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			source, err := backend.open(cmd.Context())
			if err != nil {
				return err
			}
			defer source.close()
			reply, err := source.askForSnapshot(cmd)
			if err != nil {
				return err
			}
			return saveSnapshot(cmd, reply.GetSnapshot(), args)
		},
	}
	backend.register(cmd)
	return cmd
}

func saveSnapshot(cmd *cobra.Command, snapshot *plimsollv1.Snapshot, args []string) error {
	data, err := display.JSON(snapshot)
	if err != nil {
		return err
	}
	if len(args) == 0 || args[0] == whatif.StandardInput {
		_, err = cmd.OutOrStdout().Write(data)
		return err
	}
	if err := whatif.Save(args[0], data); err != nil {
		return fmt.Errorf("saving the snapshot: %w", err)
	}
	cluster := snapshot.GetCluster()
	cmd.PrintErrf("Saved %s, %s and %s to %s.\n", display.Count(len(cluster.GetNodes()), "node"),
		display.Count(len(cluster.GetPods()), "pod"), display.Count(len(snapshot.GetGroups()), "group"), display.Escape(args[0]))
	return nil
}
