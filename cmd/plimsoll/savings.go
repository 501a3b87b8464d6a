package main

import (
	"io"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/plimsoll-autoscaler/plimsoll/cmd/plimsoll/internal/whatif"
	"github.com/plimsoll-autoscaler/plimsoll/internal/display"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

type savingsFlags struct {
	backend                askingFlags
	files                  whatif.Options
	output                 outputFlag
	everyNode, printPrices bool
	// forBackend are the flags that lead to a backend.
	forBackend []*pflag.Flag
}

func newSavingsCommand() *cobra.Command {
	f := &savingsFlags{files: whatif.Options{Namespace: defaultNamespace}}
	cmd := &cobra.Command{
		Use:   "savings [PATH...]",
		Short: "Show what the cluster costs, what it could cost, and what stands between",
		Long: `Estimate what the cluster could do without at its present load, and rank what keeps it
from that by money. It changes nothing.

With no PATH it asks the backend. A PATH is what "plan" reads: a snapshot, the output of
kubectl get -o yaml, a folder of those, or - for standard input.

If groups have no price, it prints a price file to fill in.`,
		Example: `  plimsoll savings
  plimsoll savings cluster.yaml --print-prices > prices.yaml
  plimsoll savings cluster.yaml --prices prices.yaml --nodes`,
		RunE: f.run,
	}
	f.backend.register(cmd)
	flags := cmd.Flags()
	flags.VisitAll(func(flag *pflag.Flag) { f.forBackend = append(f.forBackend, flag) })
	f.output.register(cmd)
	flags.BoolVar(&f.everyNode, "nodes", false, "also list every blocker on each node")
	flags.StringVar(&f.files.PricesFile, "prices", "", "a price `file`, or a config file of which only the prices are taken")
	flags.BoolVar(&f.printPrices, "print-prices", false, "print only a price file to fill in, for the groups that have no price")
	flags.StringVar(&f.files.ConfigFile, "config", "", "with a PATH: a backend's config `file`, whose settings replace the snapshot's")
	flags.StringVar(&f.files.GroupLabel, "group-label", "", "with a PATH: infer the groups from this node `label`, whatever else names groups")
	cmd.MarkFlagsMutuallyExclusive("print-prices", "output")
	return cmd
}

func (f *savingsFlags) run(cmd *cobra.Command, paths []string) error {
	source, err := f.open(cmd, paths)
	if err != nil {
		return err
	}
	defer source.close()
	request := &plimsollv1.GetPlanRequest{View: plimsollv1.PlanView_PLAN_VIEW_SAVINGS}
	var reply *plimsollv1.GetPlanResponse
	if len(paths) == 0 && f.files.PricesFile != "" {
		reply, err = f.askWithPrices(cmd, source, request)
	} else {
		reply, err = source.askWithProgress(cmd, request)
	}
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	if f.printPrices {
		_, err = io.WriteString(out, display.PriceFile(reply.GetReport().GetSavings()))
		return err
	}
	return f.output.print(out, reply, display.Savings(reply, f.everyNode, styleFor(out, source.now())))
}

func (f *savingsFlags) open(cmd *cobra.Command, paths []string) (*planSource, error) {
	if len(paths) == 0 {
		if f.files.ConfigFile != "" || f.files.GroupLabel != "" {
			return nil, usageErrorf("--config and --group-label need a PATH; --prices works with a backend too")
		}
		return f.backend.open(cmd.Context())
	}
	for _, flag := range f.forBackend {
		if flag.Changed {
			return nil, usageErrorf("--%s is for asking a backend, and a PATH is read instead of one", flag.Name)
		}
	}
	return snapshotSource(cmd, paths, f.files)
}

// askWithPrices makes the estimate here, from the backend's snapshot, since a backend goes by its own prices.
func (f *savingsFlags) askWithPrices(cmd *cobra.Command, source *planSource, request *plimsollv1.GetPlanRequest) (*plimsollv1.GetPlanResponse, error) {
	live, err := source.askForSnapshot(cmd)
	if err != nil {
		return nil, err
	}
	if err := whatif.AddPrices(live.GetSnapshot(), f.files.PricesFile); err != nil {
		return nil, err
	}
	reply, err := whatif.Plan(cmd.Context(), live.GetSnapshot(), request)
	if err != nil {
		return nil, err
	}
	reply.Age = live.GetAge()
	for _, warning := range live.GetReport().GetWarnings() {
		if reason.ControllerAway.Is(warning) || reason.ControllerInDryRun.Is(warning) {
			reply.Report.Warnings = append(reply.Report.Warnings, warning)
		}
	}
	return reply, nil
}
