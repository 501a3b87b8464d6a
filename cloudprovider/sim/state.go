package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

type group struct {
	Group
	target    int
	serial    int
	instances []*instance
	// stale holds, oldest first, what reads show while writes are still hidden.
	stale []staleView
}

type instance struct {
	id       string
	created  time.Time
	runsAt   time.Time
	stuck    bool
	failure  error
	deleting bool
	goneAt   time.Time
	notice   *cloudprovider.Notice
	drift    string
}

type staleView struct {
	until time.Time
	view  cloudprovider.NodeGroup
}

func newGroup(spec Group, now time.Time) *group {
	g := &group{Group: spec, target: spec.InitialSize}
	for range spec.InitialSize {
		g.add(now).runsAt = now
	}
	return g
}

func (g *group) add(now time.Time) *instance {
	g.serial++
	added := &instance{id: fmt.Sprintf("%s-%d", g.ID, g.serial), created: now, runsAt: now.Add(g.BootDelay)}
	g.instances = append(g.instances, added)
	return added
}

func (g *group) live(id string) *instance {
	if i := slices.IndexFunc(g.instances, func(i *instance) bool { return i.id == id && !i.deleting }); i >= 0 {
		return g.instances[i]
	}
	return nil
}

func (g *group) write(now time.Time, change func(*group, time.Time) error) error {
	before := g.actual(now)
	if err := change(g, now); err != nil {
		return err
	}
	if g.Faults.ReadLag > 0 {
		g.stale = append(g.stale, staleView{until: now.Add(g.Faults.ReadLag), view: before})
	}
	if g.Faults.LostReplies > 0 {
		g.Faults.LostReplies--
		return fmt.Errorf("%w: the simulated reply was lost", cloudprovider.ErrOutcomeUnknown)
	}
	return nil
}

func (g *group) resize(from, to int, now time.Time) error {
	if needed, err := g.actual(now).CheckResize(from, to); !needed {
		return err
	}
	if to > g.target && g.Faults.Quota {
		return fmt.Errorf("%w: the simulated quota of group %q is used up", cloudprovider.ErrQuota, g.ID)
	}
	for size := g.target; size < to && !g.Faults.NeverDelivers; size++ {
		added := g.add(now)
		added.stuck = g.Faults.StockOut || g.Faults.NeverRegisters
		if g.Faults.StockOut {
			added.failure = fmt.Errorf("%w: simulated stock-out", cloudprovider.ErrOutOfCapacity)
		}
	}
	g.target = to
	return nil
}

func (g *group) delete(id string, now time.Time) error {
	if needed, err := g.actual(now).CheckDelete(id); !needed {
		return err
	}
	victim := g.live(id)
	victim.deleting, victim.goneAt = true, now.Add(g.Faults.DeletionDelay)
	g.target--
	return nil
}

func (g *group) actual(now time.Time) cloudprovider.NodeGroup {
	g.instances = slices.DeleteFunc(g.instances, func(i *instance) bool { return i.deleting && !now.Before(i.goneAt) })
	view := cloudprovider.NodeGroup{
		ID: g.ID, MinSize: g.MinSize, MaxSize: g.MaxSize, TargetSize: g.target, HourlyPrice: g.HourlyPrice, Template: g.Template,
	}
	for _, i := range g.instances {
		view.Instances = append(view.Instances, cloudprovider.Instance{
			ID: i.id, ProviderID: "sim://" + i.id, State: i.state(now), Failure: i.failure, Created: i.created, Notice: i.notice, Drift: i.drift,
		})
	}
	return view
}

func (g *group) reported(now time.Time) cloudprovider.NodeGroup {
	g.stale = slices.DeleteFunc(g.stale, func(s staleView) bool { return !now.Before(s.until) })
	switch {
	case g.Faults.Unreadable:
		return cloudprovider.NodeGroup{ID: g.ID, Err: errors.New("simulated read failure")}
	case len(g.stale) > 0:
		view := g.stale[0].view
		view.Instances = slices.Clone(view.Instances)
		return view
	}
	return g.actual(now)
}

func (i *instance) state(now time.Time) cloudprovider.InstanceState {
	switch {
	case i.deleting:
		return cloudprovider.InstanceDeleting
	case i.stuck || now.Before(i.runsAt):
		return cloudprovider.InstanceCreating
	}
	return cloudprovider.InstanceRunning
}
