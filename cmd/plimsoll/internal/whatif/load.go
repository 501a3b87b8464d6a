package whatif

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/cmd/plimsoll/internal/providers"
	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// Options say how to read the files.
type Options struct {
	// Namespace is that of manifests that name none.
	Namespace string
	// ConfigFile replaces a snapshot's settings, and its providers are asked if no file has groups.
	ConfigFile string
	// PricesFile adds prices to the settings.
	PricesFile string
	// GroupLabel has the groups inferred from that node label, whatever else names groups.
	GroupLabel string
}

// Load returns the snapshot that the paths describe, with notes on what was assumed or left out.
// Now is the time to plan at, unless a saved snapshot has its own.
func Load(ctx context.Context, paths []string, stdin io.Reader, options Options, now time.Time) (*plimsollv1.Snapshot, []string, error) {
	file, err := config.Load(options.ConfigFile)
	if err != nil {
		return nil, nil, fmt.Errorf("config: %w", err)
	}
	in := input{namespace: options.Namespace}
	for _, path := range paths {
		if err := in.readPath(path, stdin); err != nil {
			return nil, nil, err
		}
	}
	snapshot, err := in.snapshot(now)
	if err != nil {
		return nil, nil, err
	}
	if options.ConfigFile != "" {
		if err := setSettings(snapshot, file.Planning); err != nil {
			return nil, nil, err
		}
	}
	if err := AddPrices(snapshot, options.PricesFile); err != nil {
		return nil, nil, err
	}
	inferred := options.GroupLabel != "" || len(snapshot.GetGroups())+len(file.Providers) == 0
	switch {
	case inferred:
		err = in.inferGroups(snapshot, options.GroupLabel)
	case len(snapshot.GetGroups()) == 0:
		snapshot.Groups, err = readGroups(ctx, file.Providers)
	}
	if err == nil {
		err = in.fitSettings(snapshot, inferred)
	}
	if in.saved == nil && len(snapshot.GetCluster().GetNodes()) == 0 {
		in.emptyGroups(snapshot)
	}
	return snapshot, in.notes, err
}

func readGroups(ctx context.Context, settings []config.Provider) ([]*plimsollv1.NodeGroup, error) {
	provider, closer, err := providers.Open(settings, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	defer closer.Close()
	listed, err := provider.NodeGroups(ctx)
	if err == nil && len(listed) == 0 {
		err = errors.New("it has none")
	}
	if err != nil {
		return nil, fmt.Errorf("reading the provider's groups: %w", err)
	}
	groups := make([]*plimsollv1.NodeGroup, len(listed))
	for i, group := range listed {
		groups[i] = wire.EncodeGroup(group)
	}
	return groups, nil
}

// emptyGroups keeps machines whose Nodes are not in the input from counting as spare room on its way.
func (in *input) emptyGroups(snapshot *plimsollv1.Snapshot) {
	for _, group := range snapshot.GetGroups() {
		if group.GetTargetSize() > 0 {
			in.note("The input has no Nodes, so every group counts as empty.")
		}
		group.MinSize, group.TargetSize, group.Instances, group.PendingLaunches = 0, 0, nil, nil
	}
}
