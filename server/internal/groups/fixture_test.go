package groups

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/metrics"
)

// cloud is the simulated provider, with its calls counted and open to tampering.
type cloud struct {
	*sim.Provider
	mu            sync.Mutex
	reads, writes int
	onRead        func([]cloudprovider.NodeGroup) ([]cloudprovider.NodeGroup, error)
	// onWrite runs first, and an error from it stops the write.
	onWrite func(ctx context.Context, group string) error
}

// newCloud has group a, with instances a-1 to a-4 and a minimum of 2, and group b, with b-1.
func newCloud(faults sim.Faults) *cloud {
	return &cloud{Provider: sim.New(sim.Config{Groups: []sim.Group{
		{ID: "a", MinSize: 2, MaxSize: 10, InitialSize: 4, BootDelay: 5 * time.Second, Faults: faults},
		{ID: "b", MaxSize: 10, InitialSize: 1},
	}})}
}

func (c *cloud) NodeGroups(ctx context.Context) ([]cloudprovider.NodeGroup, error) {
	c.mu.Lock()
	c.reads++
	tamper := c.onRead
	c.mu.Unlock()
	groups, err := c.Provider.NodeGroups(ctx)
	if tamper != nil {
		return tamper(groups)
	}
	return groups, err
}

func (c *cloud) Resize(ctx context.Context, group string, from, to int) error {
	if err := c.beforeWrite(ctx, group); err != nil {
		return err
	}
	return c.Provider.Resize(ctx, group, from, to)
}

func (c *cloud) Delete(ctx context.Context, group, instance string) error {
	if err := c.beforeWrite(ctx, group); err != nil {
		return err
	}
	return c.Provider.Delete(ctx, group, instance)
}

func (c *cloud) beforeWrite(ctx context.Context, group string) error {
	c.mu.Lock()
	c.writes++
	tamper := c.onWrite
	c.mu.Unlock()
	if tamper != nil {
		return tamper(ctx, group)
	}
	return nil
}

func (c *cloud) tamperWithReads(tamper func([]cloudprovider.NodeGroup) ([]cloudprovider.NodeGroup, error)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.onRead = tamper
}

func (c *cloud) tamperWithA(tamper func(*cloudprovider.NodeGroup)) {
	c.tamperWithReads(func(groups []cloudprovider.NodeGroup) ([]cloudprovider.NodeGroup, error) {
		tamper(&groups[0])
		return groups, nil
	})
}

func (c *cloud) tamperWithWrites(tamper func(context.Context, string) error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.onWrite = tamper
}

func (c *cloud) calls() (reads, writes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.reads, c.writes
}

// fixture is a running writer on a fake clock.
type fixture struct {
	*Writer
	*cloud
	t    *testing.T
	stop func()
}

func withWriter(t *testing.T, faults sim.Faults, test func(*testing.T, *fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, start(t, newCloud(faults))) })
}

func newWriter(provider cloudprovider.Provider) *Writer {
	return NewWriter(provider, slog.New(slog.DiscardHandler), metrics.New())
}

func start(t *testing.T, c *cloud) *fixture { return startWith(t, c, c) }

// startWith runs a writer that reaches the cloud through the provider.
func startWith(t *testing.T, c *cloud, provider cloudprovider.Provider) *fixture {
	ctx, stop := context.WithCancel(t.Context())
	f := &fixture{Writer: newWriter(provider), cloud: c, t: t, stop: stop}
	var running sync.WaitGroup
	running.Go(func() { f.Run(ctx) })
	t.Cleanup(running.Wait)
	synctest.Wait()
	return f
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (f *fixture) group(id string) *plimsollv1.NodeGroup {
	groups := f.View().Groups
	if at := slices.IndexFunc(groups, func(g *plimsollv1.NodeGroup) bool { return g.GetId() == id }); at >= 0 {
		return groups[at]
	}
	return nil
}

func (f *fixture) scale(group string, target int32) error {
	_, err := f.scaleWith(&plimsollv1.ScaleNodeGroupRequest{GroupId: group, TargetSize: &target})
	return err
}

func (f *fixture) scaleWith(request *plimsollv1.ScaleNodeGroupRequest) (*plimsollv1.ScaleNodeGroupResponse, error) {
	return f.Scale(f.t.Context(), request, func() error { return nil })
}

func (f *fixture) remove(group, instance string) (plimsollv1.DeleteResult, error) {
	response, err := f.removeWith(&plimsollv1.DeleteNodeRequest{GroupId: group, InstanceId: instance}, Clearance{})
	return response.GetResult(), err
}

func (f *fixture) removeWith(request *plimsollv1.DeleteNodeRequest, clearance Clearance) (*plimsollv1.DeleteNodeResponse, error) {
	return f.Writer.Delete(f.t.Context(), request, func(*plimsollv1.Instance) (Clearance, error) { return clearance, nil })
}

func (f *fixture) wantRemoved(instance string, want plimsollv1.DeleteResult) {
	f.t.Helper()
	if got, err := f.remove("a", instance); got != want || err != nil {
		f.t.Fatalf("deleting %s: got %v, %v; want %v", instance, got, err, want)
	}
}

// wantTargets checks group a as it is shown and as it really is.
func (f *fixture) wantTargets(shown int32, actual int) {
	f.t.Helper()
	if gotShown, gotActual := f.group("a").GetTargetSize(), f.Actual()[0].TargetSize; gotShown != shown || gotActual != actual {
		f.t.Fatalf("the target is shown as %d and is %d; want %d and %d", gotShown, gotActual, shown, actual)
	}
}

func (f *fixture) wantWrites(want int) {
	f.t.Helper()
	if _, got := f.calls(); got != want {
		f.t.Fatalf("the provider got %d writes, want %d", got, want)
	}
}

// wantError takes the empty reason for success.
func wantError(t *testing.T, err error, reason wire.Reason, words string) {
	t.Helper()
	if wire.ReasonOf(err) != reason || (err == nil) != (reason == "") || err != nil && !strings.Contains(err.Error(), words) {
		t.Fatalf("got %q, %v; want %q with %q", wire.ReasonOf(err), err, reason, words)
	}
}

func wantOK(t *testing.T, err error) {
	t.Helper()
	wantError(t, err, "", "")
}

const (
	deleted     = plimsollv1.DeleteResult_DELETE_RESULT_DELETED
	alreadyGone = plimsollv1.DeleteResult_DELETE_RESULT_ALREADY_GONE
)
