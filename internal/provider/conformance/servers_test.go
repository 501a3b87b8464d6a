package conformance

import (
	"context"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/externalgrpc"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	"github.com/plimsoll-autoscaler/plimsoll/internal/provider/testserver"
)

// inTurn lets writes wait for each other on a channel, since a fake clock stands still while one waits for a mutex.
type inTurn struct {
	*externalgrpc.Provider
	turn chan struct{}
}

func (p inTurn) take() (release func()) {
	p.turn <- struct{}{}
	return func() { <-p.turn }
}

func (p inTurn) Resize(ctx context.Context, group string, from, to int) error {
	defer p.take()()
	return p.Provider.Resize(ctx, group, from, to)
}

func (p inTurn) Delete(ctx context.Context, group, instance string) error {
	defer p.take()()
	return p.Provider.Delete(ctx, group, instance)
}

func TestRealServersHabitsAreCaughtAndNoMachineIsLeftUnreported(t *testing.T) {
	const grows, prompt = "treats the target as absolute", "lists an instance as soon as it exists"
	for name, c := range map[string]struct {
		mode                         testserver.Mode
		timeout, patience, interrupt time.Duration
		fails                        []string
	}{
		"plain":                              {mode: testserver.Plain},
		"a stale list":                       {mode: testserver.StaleList, fails: []string{prompt}},
		"a stale list, interrupted":          {mode: testserver.StaleList, interrupt: 3 * time.Second},
		"a stale list, too little patience":  {mode: testserver.StaleList, patience: 10 * time.Second, fails: []string{grows, restoration.name}},
		"a slow build":                       {mode: testserver.AnswersLate, fails: []string{grows}},
		"a slow build, interrupted":          {mode: testserver.BuildsInCall, interrupt: 3 * time.Second},
		"a slow build, within a longer wait": {mode: testserver.AnswersLate, timeout: time.Minute},
		"a slow build, too little patience":  {mode: testserver.AnswersLate, patience: 5 * time.Second, fails: []string{grows, restoration.name}},
		"a cache that is emptied":            {mode: testserver.RefillsCache},
		"deleted servers are counted":        {mode: testserver.CountsDeleted},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cloud := sim.New(sim.Config{Groups: []sim.Group{{ID: "test", MaxSize: 5, InitialSize: 1, BootDelay: 2 * time.Minute}}})
				server := testserver.New(testserver.Config{Cloud: cloud, Actual: cloud.Actual, Slow: 30 * time.Second})
				server.SetMode(c.mode)
				provider := inTurn{externalgrpc.New(server, externalgrpc.Config{Timeout: c.timeout, Log: slog.New(slog.DiscardHandler)}), make(chan struct{}, 1)}
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				if c.interrupt > 0 {
					time.AfterFunc(c.interrupt, cancel)
				}
				if got := failures(ctx, t, provider, Options{Group: "test", Patience: c.patience}); !slices.Equal(got, c.fails) {
					t.Errorf("failed %q, want %q", got, c.fails)
				}
				time.Sleep(cloudprovider.DefaultReadLag)
				left := liveIDs(cloud.Actual()[0])
				if restored := slices.Equal(left, []string{"test-1"}); restored == slices.Contains(c.fails, restoration.name) || len(server.Harm()) > 0 {
					t.Errorf("the group was left with %q, and the harm is %v", left, server.Harm())
				}
			})
		})
	}
}
