package main

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/plimsoll-autoscaler/plimsoll/cmd/plimsoll/internal/subject"
	"github.com/plimsoll-autoscaler/plimsoll/internal/display"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	defaultNamespace  = "default"
	completionTimeout = 2 * time.Second
)

func newExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain",
		Short: "Say why a pod waits, a node stays, or a group or workload has its size",
		Long: `Say why a pod waits, a node stays or goes, a group has its size, or a workload its
replicas. Each answer has its numbers and ends with what would change it.`,
		Example: `  plimsoll explain pod shop/web-6d5f9-x2x7k
  plimsoll explain node general-2`,
		Args: noUnknownCommand,
		RunE: showHelp,
	}
	cmd.AddCommand(
		newSubjectCommand(subject.Pod, &cobra.Command{
			Use:     "pod [NAMESPACE/]NAME",
			Aliases: []string{"pods", "po"},
			Short:   "Say why a pod waits, group by group, or whether it may be evicted",
			Example: `  plimsoll explain pod shop/web-6d5f9-x2x7k
  plimsoll explain pod web-6d5f9-x2x7k -n shop --snapshot cluster.json`,
		}),
		newSubjectCommand(subject.Node, &cobra.Command{
			Use:     "node NAME",
			Aliases: []string{"nodes", "no"},
			Short:   "Say why a node stays, when it will go, or why it went",
			Example: "  plimsoll explain node general-2",
		}),
		newSubjectCommand(subject.Group, &cobra.Command{
			Use:     "group ID",
			Aliases: []string{"groups"},
			Short:   "Say why a node group has its size, and what holds it back",
			Example: "  plimsoll explain group general",
		}),
		newSubjectCommand(subject.Workload, &cobra.Command{
			Use:     "workload [KIND/][NAMESPACE/]NAME",
			Aliases: []string{"workloads"},
			Short:   "Say how a workload's replica count came about",
			Example: `  plimsoll explain workload web
  plimsoll explain workload deployment/web -n shop`,
		}),
	)
	return cmd
}

func newSubjectCommand(kind subject.Kind, cmd *cobra.Command) *cobra.Command {
	var (
		flags     reportFlags
		namespace string
	)
	flags.register(cmd)
	switch kind {
	case subject.Pod:
		cmd.Flags().StringVarP(&namespace, "namespace", "n", "", "the pod's `namespace`, if its name has none (default: the context's, or default)")
	case subject.Workload:
		cmd.Flags().StringVarP(&namespace, "namespace", "n", "", "the workload's `namespace`, needed only if the name is in several")
	}
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) != 1 {
			return usageErrorf("name one %s", kind)
		}
		return kind.Check(args[0])
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		source, err := flags.open(cmd)
		if err != nil {
			return err
		}
		defer source.close()
		if kind == subject.Pod {
			namespace = cmp.Or(namespace, source.namespace, defaultNamespace)
		}
		done := showProgress(cmd, "Getting the plan")
		request, reply, err := kind.Ask(cmd.Context(), source.getPlan, namespace, args[0])
		done()
		if err != nil {
			return err
		}
		out := cmd.OutOrStdout()
		return flags.output.print(out, reply, display.Explain(request, reply, styleFor(out, source.now())))
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return completeSubject(cmd, &flags, kind, prefix), cobra.ShellCompDirectiveNoFileComp
	}
	return cmd
}

// completeSubject offers nothing if the backend cannot be asked: a shell has nowhere to show why.
func completeSubject(cmd *cobra.Command, flags *reportFlags, kind subject.Kind, prefix string) (names []string) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	cmd.SetContext(ctx)
	source, err := flags.open(cmd)
	if err != nil {
		return nil
	}
	defer source.close()
	reply, _ := source.getPlan(ctx, &plimsollv1.GetPlanRequest{View: plimsollv1.PlanView_PLAN_VIEW_FULL})
	for _, name := range kind.Names(reply.GetReport()) {
		if strings.HasPrefix(name, prefix) && display.Escape(name) == name {
			names = append(names, name)
		}
	}
	return names
}
