// Command plimsoll is the backend, the controller and the tools around them.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/plimsoll-autoscaler/plimsoll/internal/version"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// Once a graceful stop has begun, a second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	os.Exit(execute(ctx, calledAs(os.Args[0], newRootCommand())))
}

// calledAs makes the help fit a binary that kubectl runs as its plugin.
func calledAs(program string, root *cobra.Command) *cobra.Command {
	if strings.HasPrefix(filepath.Base(program), "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl plimsoll"}
	}
	return root
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:     "plimsoll",
		Version: version.String(),
		Short:   "Scale a Kubernetes cluster's pods and nodes together",
		Long: `Plimsoll scales a Kubernetes cluster's pods and nodes together.

"serve" runs the backend, which decides and talks to the cloud. "controller" watches the
cluster and carries the backend's plans out. The other commands ask why, and what if.

Output has colour only on a terminal, and never when NO_COLOR is set.

` + exitCodesHelp,
		Example: `  plimsoll serve --insecure
  plimsoll controller --insecure
  plimsoll status --insecure`,
		Args:          noUnknownCommand,
		RunE:          showHelp,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(suggestFlag)
	root.AddCommand(
		newServeCommand(),
		newStatusCommand(),
		newExplainCommand(),
		newHistoryCommand(),
		newSavingsCommand(),
		newPageCommand(),
		newSnapshotCommand(),
		newPlanCommand(),
		newSeedCommand(),
		newCRDsCommand(),
		newReleaseCommand(),
		newControllerCommand(),
		newConformanceCommand(),
		newVersionCommand(),
	)
	return root
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  plimsoll version",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "plimsoll", version.String())
			return err
		},
	}
}
