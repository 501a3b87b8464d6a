package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plimsoll-autoscaler/plimsoll/cmd/plimsoll/internal/providers"
	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/display"
	"github.com/plimsoll-autoscaler/plimsoll/internal/provider/conformance"
	"github.com/plimsoll-autoscaler/plimsoll/internal/provider/conformance/livenodes"
)

type conformanceFlags struct {
	provider   providerFlags
	options    conformance.Options
	kubeconfig string
	consent    bool
}

func newConformanceCommand() *cobra.Command {
	var f conformanceFlags
	cmd := &cobra.Command{
		Use:   "conformance --group ID",
		Short: "Check that a provider keeps the contract",
		Long: `Check that a provider keeps the contract: repeats, concurrent calls, bounds, foreign instances
and removing exactly the named instance. A failure says what was expected and how to fix it.

This creates and deletes real machines. It calls the provider directly, says what it will do,
asks first, and restores the group's size. Use a small group that nothing else scales.`,
		Example: `  plimsoll conformance --provider http --provider-address http://127.0.0.1:8080 --provider-insecure --group small
  plimsoll conformance --config plimsoll.yaml --group metal/test --kubeconfig ~/.kube/config`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	f.provider.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.options.Group, "group", "", "`ID` of the group to grow and shrink, with room for two more machines")
	flags.StringVar(&f.options.Offering, "offering", "", "`ID` of the offering to launch, if the group has a catalogue (default the cheapest on demand)")
	flags.BoolVar(&f.consent, "yes", false, "go ahead without asking")
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "also check instance IDs against the Nodes of the cluster in this `file`")
	flags.DurationVar(&f.options.Patience, "patience", conformance.DefaultPatience, "how long a change may take to show, a boot included")
	flags.DurationVar(&f.options.Quiet, "quiet-period", conformance.DefaultQuiet, "how long each step is watched for late effects")
	// This fails only for a flag that does not exist.
	_ = cmd.MarkFlagRequired("group")
	return cmd
}

func (f *conformanceFlags) run(cmd *cobra.Command) error {
	if f.options.Patience <= 0 || f.options.Quiet <= 0 {
		return usageErrorf("--patience and --quiet-period must be above zero")
	}
	settings, err := f.groupsProvider()
	if err != nil {
		return err
	}
	provider, closer, err := providers.Open(settings, slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))
	if err != nil {
		return err
	}
	defer closer.Close()
	if f.kubeconfig != "" {
		nodes, err := livenodes.Open(cmd.Context(), f.kubeconfig)
		if err != nil {
			return err
		}
		f.options.Nodes, f.options.BeforeDelete = nodes.ByProviderID, nodes.Taint
	}
	suite, err := conformance.New(cmd.Context(), provider, f.options)
	if err != nil {
		return err
	}
	fmt.Fprintln(cmd.OutOrStdout(), suite.Notice())
	if !f.consent && !confirm(cmd) {
		return usageErrorf("nothing was done; answer yes, or pass --yes")
	}
	return runSuite(cmd.Context(), suite, cmd.OutOrStdout())
}

// groupsProvider singles out the group's provider and drops its name, so that nothing stands between it and the suite.
func (f *conformanceFlags) groupsProvider() ([]config.Provider, error) {
	settings, err := f.provider.settings()
	switch {
	case err != nil:
		return nil, err
	case len(settings) == 0:
		// A green run of the simulated cloud could pass for one of the user's provider.
		return nil, usageErrorf("name the provider to check, with --provider or in --config")
	case settings[0].Name == "":
		return settings, nil
	}
	for _, provider := range settings {
		if group, found := strings.CutPrefix(f.options.Group, provider.Name+"/"); found {
			provider.Name, f.options.Group = "", group
			return []config.Provider{provider}, nil
		}
	}
	return nil, usageErrorf("--group must start with a provider's name, as in %s/%s", settings[0].Name, f.options.Group)
}

// confirm asks for a yes. Anything else is a no, as is an interrupt.
func confirm(cmd *cobra.Command) bool {
	cmd.PrintErr("Go ahead? [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, err := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		if err != nil {
			cmd.PrintErrln()
		}
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	case <-cmd.Context().Done():
		return false
	}
}

// runSuite returns an error unless every case that applies has passed.
func runSuite(ctx context.Context, suite *conformance.Suite, w io.Writer) error {
	var passed, failed, skipped int
	suite.Run(ctx, func(result conformance.Result) {
		switch {
		case result.Failure != nil:
			failed++
			fmt.Fprintf(w, "FAIL  %s\n      %s\n      To fix: %s\n", result.Case, display.Escape(result.Failure.Error()), result.Fix)
		case result.NotRun != "":
			skipped++
			fmt.Fprintf(w, "skip  %s (%s)\n", result.Case, result.NotRun)
		default:
			passed++
			fmt.Fprintf(w, "ok    %s\n", result.Case)
		}
	})
	fmt.Fprintf(w, "\n%d passed, %d failed, %d skipped\n", passed, failed, skipped)
	switch {
	case failed > 0:
		return errors.New("the provider does not conform")
	case ctx.Err() != nil:
		return errors.New("interrupted")
	}
	return nil
}
