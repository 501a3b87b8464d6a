package sidecar

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/internal/provider/groupcheck"
	"github.com/plimsoll-autoscaler/plimsoll/internal/provider/source"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
)

const checkTimeout = 5 * time.Minute

// Checker is a provider that can try its own permissions and settings. Without it, check only lists the groups.
type Checker interface {
	// Check changes nothing, and reports each thing that it tries, one at a time. An error that wraps
	// errors.ErrUnsupported is a note on what could not be tried, and no failure.
	Check(ctx context.Context, report func(subject string, err error))
}

func (p Program) checkCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check",
		Short: "Try each permission and setting without changing anything",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, cancel := context.WithTimeout(cmd.Context(), checkTimeout)
			defer cancel()
			return p.withProvider(ctx, slog.New(slog.DiscardHandler), func(provider cloudprovider.Provider) error {
				return check(ctx, provider, cmd.OutOrStdout())
			})
		},
	}
}

func check(ctx context.Context, provider cloudprovider.Provider, out io.Writer) error {
	failures := 0
	report := func(subject string, err error) {
		switch {
		case err == nil:
			fmt.Fprintln(out, "ok   ", oneLine(subject))
		case errors.Is(err, errors.ErrUnsupported):
			fmt.Fprintln(out, "note ", oneLine(subject+": "+err.Error()))
		default:
			failures++
			fmt.Fprintln(out, "FAIL ", oneLine(subject+": "+err.Error()))
		}
	}
	if checker, checks := provider.(Checker); checks {
		checker.Check(ctx, report)
	} else {
		checkGroups(ctx, provider, report)
	}
	if failures > 0 {
		return fmt.Errorf("%d of the checks failed", failures)
	}
	return nil
}

func checkGroups(ctx context.Context, provider cloudprovider.Provider, report func(string, error)) {
	groups, err := source.Of(provider).NodeGroups(ctx)
	report("list the groups", err)
	for _, group := range groups {
		if group.Err == nil {
			group.Err = groupcheck.Whole(wire.EncodeGroup(group))
		}
		report("group "+group.ID, group.Err)
	}
}

// oneLine keeps a cloud's words from breaking a line or steering the terminal.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }), " ")
}
