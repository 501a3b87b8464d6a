package faults

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	"github.com/plimsoll-autoscaler/plimsoll/internal/provider/testserver"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	// gatewayTimeout is how long a write hangs before it is answered with a time-out.
	gatewayTimeout = 300 * time.Millisecond
	// lateness is how long after its time-out a delayed write takes effect.
	lateness = 700 * time.Millisecond
	// slowCall is how long the externalgrpc server takes in its slow modes, which is longer than the backend waits.
	slowCall = 1500 * time.Millisecond
)

// cloud serves the simulated provider over gRPC, in both protocols, so that it outlives the backends. It audits each write.
type cloud struct {
	plimsollv1.UnimplementedAutoscalerServiceServer
	t       *testing.T
	address string
	sim     *sim.Provider
	server  *testserver.Server
	// unevicted lists the pods that would die with an instance.
	unevicted func(instance string) ([]string, error)

	trap         atomic.Pointer[trap]
	delaysWrites atomic.Bool
	// writes counts those under way, delayed ones included.
	writes atomic.Int32

	mu sync.Mutex
	// allowance is how many more nodes the load justifies.
	allowance       int
	bought, deleted int
	violations      []error
}

func startCloud(t *testing.T, groups []sim.Group, unevicted func(string) ([]string, error)) *cloud {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	c := &cloud{t: t, address: listener.Addr().String(), sim: sim.New(sim.Config{Groups: groups}), unevicted: unevicted}
	c.server = testserver.New(testserver.Config{Cloud: c, Actual: c.sim.Actual, Slow: slowCall})
	server := grpc.NewServer(grpc.UnknownServiceHandler(c.server.Handle))
	plimsollv1.RegisterAutoscalerServiceServer(server, c)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return c
}

func (c *cloud) ListNodeGroups(ctx context.Context, _ *plimsollv1.ListNodeGroupsRequest) (*plimsollv1.ListNodeGroupsResponse, error) {
	groups, err := c.sim.NodeGroups(ctx)
	listed := &plimsollv1.ListNodeGroupsResponse{}
	for _, group := range groups {
		listed.Groups = append(listed.Groups, wire.EncodeGroup(group))
	}
	return listed, err
}

func (c *cloud) ScaleNodeGroup(ctx context.Context, request *plimsollv1.ScaleNodeGroupRequest) (*plimsollv1.ScaleNodeGroupResponse, error) {
	err := c.Resize(ctx, request.GetGroupId(), 0, int(request.GetTargetSize()))
	return &plimsollv1.ScaleNodeGroupResponse{TargetSize: request.GetTargetSize()}, wire.EncodeError(err)
}

func (c *cloud) DeleteNode(ctx context.Context, request *plimsollv1.DeleteNodeRequest) (*plimsollv1.DeleteNodeResponse, error) {
	err := c.Delete(ctx, request.GetGroupId(), request.GetInstanceId())
	return &plimsollv1.DeleteNodeResponse{Result: plimsollv1.DeleteResult_DELETE_RESULT_DELETED}, wire.EncodeError(err)
}

func (c *cloud) NodeGroups(ctx context.Context) ([]cloudprovider.NodeGroup, error) {
	return c.sim.NodeGroups(ctx)
}

// Resize is unconditional, as most clouds are: nothing but Plimsoll's own care stops a stale write.
func (c *cloud) Resize(_ context.Context, id string, _, to int) error {
	return c.write(func(ctx context.Context) error {
		before := c.group(id)
		if to < before.MinSize || to > before.MaxSize {
			c.violate("bounds broken: %s was set to %d", id, to)
		}
		// This cloud builds at once, so it never has an order to cancel.
		if to < before.TargetSize {
			c.violate("the cloud was left to choose a victim: %s was lowered from %d to %d", id, before.TargetSize, to)
		}
		if excess := to - before.TargetSize - c.allowance; excess > 0 {
			c.violate("bought twice: %s was raised from %d to %d, which is %d more than the load needs", id, before.TargetSize, to, excess)
		}
		err := c.sim.Resize(ctx, id, before.TargetSize, to)
		added := c.group(id).TargetSize - before.TargetSize
		c.bought, c.allowance = c.bought+added, max(c.allowance-added, 0)
		c.t.Logf("%s   resize %s from %d to %d: %v", time.Now().Format("15:04:05.000"), id, before.TargetSize, to, err)
		return err
	})
}

func (c *cloud) Delete(_ context.Context, id, instance string) error {
	return c.write(func(ctx context.Context) error {
		if pods, err := c.unevicted(instance); err != nil || len(pods) > 0 {
			c.violate("%s was deleted under pods that were not evicted: %v (%v)", instance, pods, err)
		}
		before := c.group(id)
		err := c.sim.Delete(ctx, id, instance)
		if errors.Is(err, cloudprovider.ErrRefused) {
			c.violate("bounds broken: deleting %s: %v", instance, err)
		}
		c.deleted += before.TargetSize - c.group(id).TargetSize
		c.t.Logf("%s   delete %s: %v", time.Now().Format("15:04:05.000"), instance, err)
		return err
	})
}

// write applies a change whether or not its caller is still there, as a cloud does.
func (c *cloud) write(change func(context.Context) error) error {
	c.writes.Add(1)
	apply := func() error {
		defer c.writes.Add(-1)
		c.mu.Lock()
		defer c.mu.Unlock()
		if err := c.t.Context().Err(); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(c.t.Context(), gatewayTimeout)
		defer cancel()
		return change(ctx)
	}
	c.pass(writeArrives)
	if c.delaysWrites.Load() {
		time.AfterFunc(gatewayTimeout+lateness, func() { _ = apply() })
		time.Sleep(gatewayTimeout)
		return context.DeadlineExceeded
	}
	err := apply()
	c.pass(writeApplied)
	return err
}

// reclaim takes a machine back, as a spot market does. A group at its minimum gets another in its place.
func (c *cloud) reclaim(instance string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	id, _, _ := strings.Cut(instance, "-")
	if group := c.group(id); group.TargetSize == group.MinSize {
		if err := c.sim.Resize(c.t.Context(), id, group.TargetSize, group.TargetSize+1); err != nil {
			return err
		}
	}
	return c.sim.Delete(c.t.Context(), id, instance)
}

func (c *cloud) group(id string) cloudprovider.NodeGroup {
	groups := c.sim.Actual()
	return groups[slices.IndexFunc(groups, func(g cloudprovider.NodeGroup) bool { return g.ID == id })]
}

func (c *cloud) setFaults(faults sim.Faults) {
	for _, group := range c.sim.Actual() {
		if err := c.sim.SetFaults(group.ID, faults); err != nil {
			c.t.Fatal(err)
		}
	}
}

// violate is called with the lock held.
func (c *cloud) violate(format string, args ...any) {
	c.violations = append(c.violations, fmt.Errorf(format, args...))
}

// audit returns the violations since it was last called.
func (c *cloud) audit() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	found := errors.Join(c.violations...)
	c.violations = nil
	return found
}

func (c *cloud) allow(nodes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.allowance += nodes
}

func (c *cloud) cancelAllowance() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.allowance = 0
}

func (c *cloud) totals() (bought, deleted int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.bought, c.deleted
}

// A trap holds up the writes that come to one moment.
type trap struct {
	moment   moment
	caught   atomic.Bool
	released context.Context
	release  context.CancelFunc
}

func (c *cloud) setTrap(when moment) *trap {
	set := &trap{moment: when}
	set.released, set.release = context.WithCancel(c.t.Context())
	c.trap.Store(set)
	return set
}

func (c *cloud) pass(now moment) {
	if set := c.trap.Load(); set != nil && set.moment == now {
		set.caught.Store(true)
		<-set.released.Done()
	}
}

func (t *trap) sprung() error {
	if !t.caught.Load() {
		return errors.New("no write has come")
	}
	return nil
}
