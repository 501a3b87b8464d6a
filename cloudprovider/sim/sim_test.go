package sim_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/providertest"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
)

func TestConformance(t *testing.T) {
	groups := sim.DefaultGroups()
	groups[0].BootDelay, groups[0].Faults.DeletionDelay = time.Millisecond, time.Hour
	providertest.Run(t, sim.New(sim.Config{Groups: groups}), providertest.Options{Group: "general"})
}

func TestConformanceWithACatalogue(t *testing.T) {
	group := sim.CatalogueGroup("any")
	group.BootDelay = time.Millisecond
	providertest.Run(t, sim.New(sim.Config{Groups: append(sim.DefaultGroups(), group)}), providertest.Options{Group: "any"})
}

func describe(t *testing.T, p *sim.Provider) string {
	t.Helper()
	groups, err := p.NodeGroups(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if groups[0].Err != nil {
		return "unreadable"
	}
	text := fmt.Sprint(groups[0].TargetSize)
	for _, instance := range groups[0].Instances {
		text += " " + []string{"unknown", "creating", "running", "deleting"}[instance.State]
		if errors.Is(instance.Failure, cloudprovider.ErrOutOfCapacity) {
			text += "(out)"
		}
	}
	return text
}

func TestFaults(t *testing.T) {
	grow := func(ctx context.Context, p *sim.Provider) error { return p.Resize(ctx, "g", 1, 2) }
	shrink := func(ctx context.Context, p *sim.Provider) error { return p.Delete(ctx, "g", "g-1") }
	for name, c := range map[string]struct {
		faults      sim.Faults
		write       func(context.Context, *sim.Provider) error
		err         error
		soon, later string
	}{
		"none":            {sim.Faults{}, grow, nil, "2 running creating", "2 running running"},
		"stock-out":       {sim.Faults{StockOut: true}, grow, nil, "2 running creating(out)", "2 running creating(out)"},
		"quota":           {sim.Faults{Quota: true}, grow, cloudprovider.ErrQuota, "1 running", "1 running"},
		"never registers": {sim.Faults{NeverRegisters: true}, grow, nil, "2 running creating", "2 running creating"},
		"never delivers":  {sim.Faults{NeverDelivers: true}, grow, nil, "2 running", "2 running"},
		"lost reply":      {sim.Faults{LostReplies: 1}, grow, cloudprovider.ErrOutcomeUnknown, "2 running creating", "2 running running"},
		"time-out":        {sim.Faults{TimesOut: true}, grow, cloudprovider.ErrOutcomeUnknown, "1 running", "1 running"},
		"lagging reads":   {sim.Faults{ReadLag: time.Minute}, grow, nil, "1 running", "2 running running"},
		"unreadable":      {sim.Faults{Unreadable: true}, grow, nil, "unreadable", "unreadable"},
		"slow deletion":   {sim.Faults{DeletionDelay: time.Minute}, shrink, nil, "0 deleting", "0"},
	} {
		t.Run(name, func(t *testing.T) {
			now := time.Now()
			p := sim.New(sim.Config{Groups: []sim.Group{{ID: "g", MaxSize: 3, InitialSize: 1, BootDelay: time.Second}}, Now: func() time.Time { return now }})
			if err := p.SetFaults("g", c.faults); err != nil {
				t.Fatal(err)
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			defer cancel()
			if err := c.write(ctx, p); !errors.Is(err, c.err) {
				t.Errorf("the write returned %v, want %v", err, c.err)
			}
			if got := describe(t, p); got != c.soon {
				t.Errorf("at once: %q, want %q", got, c.soon)
			}
			now = now.Add(time.Minute)
			if got := describe(t, p); got != c.later {
				t.Errorf("a minute later: %q, want %q", got, c.later)
			}
		})
	}
}
