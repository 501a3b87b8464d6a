package plannertest

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// Fault is a way in which a group fails.
type Fault int

// The faults.
const (
	Healthy Fault = iota
	// Refuses turns down every order.
	Refuses
	// StockOut takes orders, and a second later marks the instances failed.
	StockOut
	// NeverDelivers raises the target and creates no instance.
	NeverDelivers
	// NeverRegisters runs instances that never become nodes.
	NeverRegisters
	// Unreadable cannot be listed.
	Unreadable
	// EmptyProviderID has its new nodes register without a provider ID.
	EmptyProviderID
	// MisspeltProviderID has its new nodes register under another provider ID than it lists.
	MisspeltProviderID
)

// StockOutDelay is how long after an order a stock-out shows.
const StockOutDelay = time.Second

// pool is a group's state in the cloud.
type pool struct {
	Group

	target      int32
	revision    int
	serial      int
	machines    []*machine
	lastRefusal *plimsollv1.Failure
	// refused and pending are the launches that have failed, and those that have no instance.
	refused []*plimsollv1.Shortage
	pending []*plimsollv1.Launch
	// listed is the group as it was last listed.
	listed *plimsollv1.NodeGroup
}

type machine struct {
	name string
	zone string
	// price is set for a machine of a catalogue.
	price    float64
	instance *plimsollv1.Instance
	soldOut  bool
}

func (m *machine) deleting() bool {
	return m.instance.GetState() == plimsollv1.InstanceState_INSTANCE_STATE_DELETING
}

func (p *pool) live() int32 {
	return int32(count(p.machines, func(m *machine) bool { return !m.deleting() }))
}

func (p *pool) machine(instance string) *machine {
	for _, m := range p.machines {
		if m.instance.GetId() == instance {
			return m
		}
	}
	return nil
}

// emptiestZone returns the first of the zones with the fewest machines.
func (p *pool) emptiestZone() string {
	return slices.MinFunc(p.zones(), func(a, b string) int { return p.liveIn(a) - p.liveIn(b) })
}

func (p *pool) liveIn(zone string) int {
	return count(p.machines, func(m *machine) bool { return m.zone == zone && !m.deleting() })
}

func (p *pool) newMachine(zone string, state plimsollv1.InstanceState, now time.Time) *machine {
	p.serial++
	name := p.NodeName(p.serial)
	m := &machine{name: name, zone: zone, instance: instanceOf(name, state, now)}
	p.machines = append(p.machines, m)
	return m
}

func (w *World) addPool(group Group) {
	p := &pool{Group: group, target: int32(group.Nodes)}
	w.pools = append(w.pools, p)
	for i := range group.Nodes {
		m := p.newMachine(p.emptiestZone(), plimsollv1.InstanceState_INSTANCE_STATE_RUNNING, LongAgo)
		local := group.in(m.zone)
		if len(group.Offerings) > 0 {
			o := &group.Offerings[i%len(group.Offerings)]
			local, m.price, m.instance.OfferingId = group.as(o), o.Price, o.ID()
		}
		w.addHost(local, local.Node(m.name, LongAgo))
		w.used[m.name] = true
		w.equip(m.name)
	}
}

func (w *World) pool(id string) *pool {
	w.t.Helper()
	for _, p := range w.pools {
		if p.ID == id {
			return p
		}
	}
	w.t.Fatalf("there is no group %q", id)
	return nil
}

// EditGroup changes a group from now on. Its running nodes stay as they are.
func (w *World) EditGroup(id string, change func(*Group)) {
	change(&w.pool(id).Group)
	w.stale = true
}

// Target returns a group's target size.
func (w *World) Target(id string) int { return int(w.pool(id).target) }

// Groups returns the groups as the provider lists them now. As in a backend, one that is as it was keeps its pointer.
func (w *World) Groups() []*plimsollv1.NodeGroup {
	var groups []*plimsollv1.NodeGroup
	for _, p := range w.pools {
		group := p.emptyListing()
		group.TargetSize, group.Revision, group.LastGrowthFailure = p.target, strconv.Itoa(p.revision), p.lastRefusal
		group.Shortages, group.PendingLaunches = slices.Concat(group.Shortages, p.refused), p.pending
		for _, m := range p.machines {
			group.Instances = append(group.Instances, proto.CloneOf(m.instance))
		}
		if p.Fault == Unreadable {
			group.Error = &plimsollv1.Failure{Kind: plimsollv1.FailureKind_FAILURE_KIND_MISCONFIGURED, Message: "access denied", Time: timestamppb.New(Epoch)}
		}
		if !proto.Equal(group, p.listed) {
			p.listed = group
		}
		groups = append(groups, p.listed)
	}
	slices.SortFunc(groups, func(a, b *plimsollv1.NodeGroup) int { return cmp.Compare(a.GetId(), b.GetId()) })
	return groups
}

func (w *World) outOfCapacity() *plimsollv1.Failure {
	return &plimsollv1.Failure{Kind: plimsollv1.FailureKind_FAILURE_KIND_OUT_OF_CAPACITY, Message: "sold out", Time: timestamppb.New(w.Now)}
}

// Resize sets a group's target as a provider would, and reports whether it was accepted.
func (w *World) Resize(id string, target int) bool {
	p := w.pool(id)
	w.stale = true
	if p.Fault == Refuses && target > int(p.target) {
		p.lastRefusal = w.outOfCapacity()
		return false
	}
	p.target = int32(target)
	p.revision++
	p.pending = p.pending[len(p.pending)-min(len(p.pending), max(int(p.target-p.live()), 0)):]
	w.reachTarget(p)
	return true
}

func (w *World) reachTarget(p *pool) {
	for p.Fault != NeverDelivers && len(p.Offerings) == 0 && p.live() < p.target {
		zone := p.emptiestZone()
		if p.Astray > 0 && w.Random.Float64() < p.Astray {
			zone = p.Zones[w.Random.IntN(len(p.Zones))]
		}
		w.launch(p.in(zone), p.newMachine(zone, plimsollv1.InstanceState_INSTANCE_STATE_CREATING, w.Now))
	}
}

func (w *World) launch(group *Group, m *machine) {
	m.soldOut = group.Stock > 0 && count(w.pool(group.ID).machines, func(other *machine) bool { return !other.soldOut && !other.deleting() }) > group.Stock
	if group.Fault == StockOut || m.soldOut {
		w.after(StockOutDelay, func() { m.instance.Failure, w.stale = w.outOfCapacity(), true })
		return
	}
	boot := cmp.Or(group.Boot, time.Minute)
	if group.BootSpread > 0 {
		boot += time.Duration(w.Random.Int64N(int64(group.BootSpread))).Truncate(time.Second)
	}
	w.after(boot, func() {
		if m.deleting() {
			return
		}
		m.instance.State, w.stale = plimsollv1.InstanceState_INSTANCE_STATE_RUNNING, true
		if group.Fault != NeverRegisters {
			w.register(group, m.name)
		}
	})
}

func (w *World) terminate(p *pool, m *machine) {
	m.instance.State, w.stale = plimsollv1.InstanceState_INSTANCE_STATE_DELETING, true
	p.target--
	p.revision++
	w.after(cmp.Or(p.Shutdown, 10*time.Second), func() {
		p.machines, w.stale = slices.DeleteFunc(p.machines, func(other *machine) bool { return other == m }), true
	})
}

func count[T any](items []T, counts func(T) bool) int {
	n := 0
	for _, item := range items {
		if counts(item) {
			n++
		}
	}
	return n
}
