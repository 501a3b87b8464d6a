package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/plimsoll-autoscaler/plimsoll/cmd/plimsoll/internal/whatif"
	"github.com/plimsoll-autoscaler/plimsoll/internal/display"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

func newPlanCommand() *cobra.Command {
	var (
		options whatif.Options
		files   []string
		output  outputFlag
	)
	cmd := &cobra.Command{
		Use:   "plan PATH...",
		Short: "Work out, with no cluster, the nodes that manifests would need and their price",
		Long: `Plan for a cluster described in files, and change nothing.

Each PATH is a file, a folder, or - for standard input. Together they may hold a saved
snapshot, the output of kubectl get -o yaml, manifests to add, and a saved ListNodeGroups
reply, as YAML or JSON. Objects with a UID are the cluster; the rest are applied to it.

The node groups come from the first of these that has any: a ListNodeGroups reply, the
snapshot, the providers in --config, and the Nodes' group labels.

It exits with 3 if there are pods that no node would take.`,
		Example: `  plimsoll plan cluster.json new-service/
  helm template ./chart | plimsoll plan cluster.json - -n shop
  kubectl get nodes,pods,daemonsets -A -o yaml | plimsoll plan - job.yaml
  plimsoll plan examples/what-if`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if args = append(args, files...); len(args) == 0 {
				return usageErrorf("name a file or a folder, or - for standard input")
			}
			source, err := snapshotSource(cmd, args, options)
			if err != nil {
				return err
			}
			defer source.close()
			reply, err := source.askWithProgress(cmd, &plimsollv1.GetPlanRequest{})
			if err != nil {
				return err
			}
			out := cmd.OutOrStdout()
			if err := output.print(out, reply, display.WhatIf(reply, styleFor(out, source.now()))); err != nil {
				return err
			}
			if len(display.Blocked(reply.GetReport())) > 0 {
				return exitError{errors.New("some pods would get no node"), exitBlocked}
			}
			return nil
		},
	}
	output.register(cmd)
	flags := cmd.Flags()
	flags.StringArrayVarP(&files, "filename", "f", nil, "a `path` to read, as with kubectl")
	flags.StringVarP(&options.Namespace, "namespace", "n", defaultNamespace, "the `namespace` of manifests that name none")
	flags.StringVar(&options.ConfigFile, "config", "", "a backend's config `file`, whose settings replace the snapshot's")
	flags.StringVar(&options.GroupLabel, "group-label", "", "infer the groups from this node `label`, whatever else names groups")
	return cmd
}
