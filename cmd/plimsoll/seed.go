package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/plimsoll-autoscaler/plimsoll/internal/crontab"
	"github.com/plimsoll-autoscaler/plimsoll/internal/prediction"
	"github.com/plimsoll-autoscaler/plimsoll/internal/prediction/series"
)

func newSeedCommand() *cobra.Command {
	var (
		perReplica float64
		zoneName   string
	)
	cmd := &cobra.Command{
		Use:   "seed FILE --per-replica LOAD",
		Short: "Turn a workload's past load into a seed for its prediction",
		Long: `Print a patch that gives a WorkloadScaler the last four weeks of its workload's load, so
that it can predict at once.

FILE is a CSV file of times and total loads, or a reply to a Prometheus query_range with one
series; "-" is standard input. Samples may be up to an hour apart.`,
		Example: `  plimsoll seed cores.json --per-replica 0.25 > seed.yaml
  kubectl patch workloadscaler web --type merge --patch-file seed.yaml`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if !(perReplica > 0) || math.IsInf(perReplica, 0) {
				return usageErrorf("--per-replica must give the load of one replica at its target, such as 0.25 for 50%% of 500m of CPU")
			}
			var zone *time.Location
			if zoneName != "" {
				if zone, err = crontab.Zone(zoneName); err != nil {
					return usageErrorf("--time-zone: %v", err)
				}
			}
			samples, err := readSeries(cmd.InOrStdin(), args[0], zone)
			if err != nil {
				return err
			}
			history, peak, err := prediction.Seed(samples, perReplica, time.Now())
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			about := fmt.Sprintf("%.1f days up to %s, with a peak of %.1f replicas", history.Recorded().Hours()/24, history.End().Format(time.RFC3339), peak)
			cmd.PrintErrln("The seed covers " + about + ".")
			if history.Recorded() < prediction.Learning {
				cmd.PrintErrf("Predicting takes %.0f hours. Gaps of more than an hour between samples do not count.\n", prediction.Learning.Hours())
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "spec:\n  prediction:\n    # %s\n    seed: %q\n", about, history.Encode())
			return err
		},
	}
	cmd.Flags().Float64Var(&perReplica, "per-replica", 0, "the `load` that one replica carries at its target, in the file's unit")
	cmd.Flags().StringVar(&zoneName, "time-zone", "", "the IANA `zone` of times in the file that name none, such as Europe/Paris")
	return cmd
}

func readSeries(stdin io.Reader, path string, zone *time.Location) ([]series.Sample, error) {
	read := os.ReadFile
	if path == "-" {
		read = func(string) ([]byte, error) { return io.ReadAll(stdin) }
	}
	data, err := read(path)
	if err != nil {
		return nil, err
	}
	samples, err := series.Parse(data, zone)
	if errors.Is(err, series.ErrNoZone) {
		return nil, fmt.Errorf("%s: %w; give --time-zone, such as UTC", path, err)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return samples, nil
}
