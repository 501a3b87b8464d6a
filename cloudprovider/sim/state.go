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
	// requests holds the IDs of the launches that were carried out.
	requests map[string]bool
	// stock holds what is left of the offerings that are limited, and soldOut when a launch last found none.
	stock   map[string]int
	soldOut map[string]time.Time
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
	offering string
}

type staleView struct {
	until time.Time
	view  cloudprovider.NodeGroup
}

func newGroup(spec Group, now time.Time) *group {
	g := &group{Group: spec, target: spec.InitialSize, requests: map[string]bool{}, stock: map[string]int{}, soldOut: map[string]time.Time{}}
	offering := ""
	if spec.Catalogue != nil && len(spec.Catalogue.Offerings) > 0 {
		offering = spec.Catalogue.Offerings[0].ID
	}
	for range spec.InitialSize {
		g.add(offering, now).runsAt = now
	}
	return g
}

func (g *group) add(offering string, now time.Time) *instance {
	g.serial++
	added := &instance{id: fmt.Sprintf("%s-%d", g.ID, g.serial), created: now, runsAt: now.Add(g.BootDelay), offering: offering}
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
	err := change(g, now)
	if err != nil && !errors.Is(err, cloudprovider.ErrPartial) {
		return err
	}
	if g.Faults.ReadLag > 0 {
		g.stale = append(g.stale, staleView{until: now.Add(g.Faults.ReadLag), view: before})
	}
	if g.Faults.LostReplies > 0 {
		g.Faults.LostReplies--
		return fmt.Errorf("%w: the simulated reply was lost", cloudprovider.ErrOutcomeUnknown)
	}
	return err
}

func (g *group) resize(from, to int, now time.Time) error {
	if needed, err := g.actual(now).CheckResize(from, to); !needed {
		return err
	}
	if to > g.target && g.Faults.Quota {
		return g.quotaError()
	}
	for g.target < to {
		g.order("", now)
	}
	g.target = to
	return nil
}

func (g *group) quotaError() error {
	return fmt.Errorf("%w: the simulated quota of group %q is used up", cloudprovider.ErrQuota, g.ID)
}

// order raises the target by one, and adds the instance with the fate that the faults give it.
func (g *group) order(offering string, now time.Time) {
	if g.target++; g.Faults.NeverDelivers {
		return
	}
	added := g.add(offering, now)
	added.stuck = g.Faults.StockOut || g.Faults.NeverRegisters
	if g.Faults.StockOut {
		added.failure = errSoldOut
	}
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
		Catalogue: g.Catalogue, Shortages: g.shortages(),
	}
	for _, i := range g.instances {
		view.Instances = append(view.Instances, cloudprovider.Instance{
			ID: i.id, ProviderID: "sim://" + i.id, State: i.state(now), Failure: i.failure, Created: i.created, Notice: i.notice, Drift: i.drift,
			Offering: i.offering,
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
