package plannertest

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/planner"
)

// maxRounds is how often the parties may answer each other in one instant before the world calls it a loop.
const maxRounds = 200

var events = flag.Int("events", 40, "how many of a world's last events a failed test prints")

// World is a cluster, its cloud and a planner on a fake clock.
//
// As in the backend, the planner runs only after a change or when its Wake is due. Every plan is
// checked against the rules that no plan may break, so each test also tests those.
type World struct {
	Ledger

	Now     time.Time
	Planner *planner.Planner
	// Plan is the latest plan.
	Plan *plimsollv1.Plan
	// Paced has the planner search only as often as it would in a backend, instead of after every change.
	Paced bool
	// Lifelike has the scheduler spread replicas by default and break ties at random, and drains wait for
	// load balancers. Without it, a test can say where each pod lands and when each node goes.
	Lifelike bool
	// Unlabelling has the controller ignore the labels that plans ask for.
	Unlabelling bool
	// OldestFirst has the scheduler take waiting pods as they arrived, and not app by app.
	OldestFirst bool
	// Pace, if set, has the scheduler work through a queue, and it and the controller take time.
	Pace *Pace
	// OnPlan is called with each new plan, before it is carried out.
	OnPlan func()
	// Patience, if set, is how long a pod that some group could run may wait before the test fails.
	Patience time.Duration
	// Random decides whatever is left to chance.
	Random *rand.Rand

	t        testing.TB
	settings config.Planning
	cluster  cluster
	pools    []*pool
	apps     []*deployment
	hosts    map[string]*host
	// names are the keys of hosts, in order.
	names   []string
	timers  []timer
	queue   queue
	journal []string
	// used holds the nodes that were there at the start, or have run a pod other than a DaemonSet's.
	used map[string]bool
	// answers holds the last status of each request and buffer.
	answers map[string]*plimsollv1.CapacityStatus
	// cut is set while the stream between controller and backend is down.
	cut bool
	// stale is set when the groups, the settings or the planner's records have changed since the last plan.
	stale bool
}

type timer struct {
	due time.Time
	do  func()
}

// NewWorld returns a world with the default settings and the groups' first nodes. The planner has not run yet.
func NewWorld(t testing.TB, groups ...Group) *World {
	w := &World{t: t, Now: Epoch, settings: config.DefaultPlanning(), hosts: map[string]*host{}, used: map[string]bool{}, stale: true}
	w.Ledger = Ledger{Bought: map[string]int{}, Evicted: map[string]int{}, Marked: map[string]int{}}
	w.Random = rand.New(rand.NewPCG(0, 0))
	w.Planner = planner.New(w.settings)
	w.Put(Basics()...)
	for _, group := range groups {
		w.addPool(group)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("the last events:\n" + strings.Join(w.journal[max(0, len(w.journal)-*events):], "\n"))
		}
	})
	return w
}

// Configure changes the settings without a restart.
func (w *World) Configure(change func(*config.Planning)) {
	w.settings.Groups = slices.Clone(w.settings.Groups)
	change(&w.settings)
	w.Planner.Configure(w.settings)
	w.stale = true
}

// ConfigureGroups adds settings for groups.
func (w *World) ConfigureGroups(groups ...config.Group) {
	w.Configure(func(settings *config.Planning) { settings.Groups = append(settings.Groups, groups...) })
}

// Restart replaces the planner by one that knows only the cluster and what the old one had learned.
func (w *World) Restart() {
	w.t.Helper()
	learned := w.Planner.Learned()
	w.Planner = planner.New(w.settings)
	if err := w.Planner.Restore(learned); err != nil {
		w.t.Fatalf("Restore(%s): %v", learned, err)
	}
	w.cluster.changes()
	w.apply(w.cluster.whole())
	w.stale = true
	w.logf("restart")
}

// CutStream parts the controller from the backend for a while. The cluster goes on, and nothing is planned or carried out.
// As in a backend, the next stream has a new planner, which takes over the old one's memory.
func (w *World) CutStream(d time.Duration) {
	if w.cut {
		return
	}
	w.logf("the stream is cut")
	w.cut = true
	for _, name := range w.names {
		w.release(name)
	}
	w.after(d, func() {
		w.cut = false
		memory := w.Planner.Handover()
		w.Restart()
		if err := w.Planner.TakeOver(memory); err != nil {
			w.t.Fatalf("TakeOver: %v", err)
		}
	})
}

// Replan has the planner plan and search once more at this instant, as any change would.
func (w *World) Replan() {
	w.Planner.SetGroups(w.Groups())
	w.Plan = w.Planner.Settle(w.Now)
	w.audit()
}

// Cluster returns the whole truth about the cluster.
func (w *World) Cluster() *plimsollv1.ClusterChanges { return w.cluster.whole() }

// Put adds or replaces objects.
func (w *World) Put(objects ...*plimsollv1.Object) {
	for _, object := range objects {
		w.cluster.objects.put(objectKey(object), object)
	}
}

// Remove deletes objects.
func (w *World) Remove(objects ...*plimsollv1.Object) {
	for _, object := range objects {
		w.cluster.objects.remove(objectKey(object))
	}
}

// Run lets time pass. With zero, all that happens at once does.
func (w *World) Run(d time.Duration) {
	w.t.Helper()
	end := w.Now.Add(d)
	for w.settle(); w.Now.Before(end); w.settle() {
		next := end
		if wake := w.Planner.Wake(); !w.cut && !wake.IsZero() && wake.Before(next) {
			next = wake
		}
		if len(w.timers) > 0 && w.timers[0].due.Before(next) {
			next = w.timers[0].due
		}
		w.bill(next.Sub(w.Now))
		if w.Patience > 0 {
			w.timeWaits(next.Sub(w.Now))
		}
		w.Now = next
	}
}

// RunUntil lets time pass, a second at a time, until the condition holds, and returns how long that took.
func (w *World) RunUntil(limit time.Duration, what string, holds func() bool) time.Duration {
	w.t.Helper()
	start := w.Now
	for w.Run(0); !holds(); w.Run(time.Second) {
		if w.Now.Sub(start) >= limit {
			w.t.Fatalf("%s: not within %s\n%s", what, limit, w.describe())
		}
	}
	return w.Now.Sub(start)
}

func (w *World) after(d time.Duration, do func()) {
	due := w.Now.Add(d)
	at := len(w.timers)
	for at > 0 && w.timers[at-1].due.After(due) {
		at--
	}
	w.timers = slices.Insert(w.timers, at, timer{due, do})
}

// settle lets every party act until none has anything left to do at this instant.
func (w *World) settle() {
	w.t.Helper()
	for round := range maxRounds {
		for len(w.timers) > 0 && !w.timers[0].due.After(w.Now) {
			do := w.timers[0].do
			w.timers = w.timers[1:]
			do()
		}
		w.replicate()
		if w.cut {
			w.schedule()
			w.replicate()
			return
		}
		wake := w.Planner.Wake()
		if !w.stale && !w.cluster.changed() && (wake.IsZero() || wake.After(w.Now)) {
			return
		}
		w.replan()
		if round >= maxRounds-2 {
			w.logf("still planning:\n%s", w.describe())
		}
		w.carryOut()
		w.schedule()
	}
	w.t.Fatalf("no rest at %s; Wake is %s", w.Now.Sub(Epoch), w.Planner.Wake().Sub(Epoch))
}

func (w *World) replan() {
	w.t.Helper()
	if w.cluster.changed() {
		w.apply(w.cluster.changes())
	}
	if w.stale {
		w.Planner.SetGroups(w.Groups())
		w.stale = false
	}
	w.Plan = w.think()
	w.Plans++
	w.audit()
	if w.OnPlan != nil {
		w.OnPlan()
	}
}

func (w *World) think() *plimsollv1.Plan {
	if !w.Paced {
		return w.Planner.Settle(w.Now)
	}
	plan := w.Planner.Plan(w.Now)
	for {
		more, found := w.Planner.Search(w.Now)
		if found {
			plan = w.Planner.Plan(w.Now)
		}
		if !more {
			return plan
		}
	}
}

func (w *World) apply(changes *plimsollv1.ClusterChanges) {
	w.t.Helper()
	if err := w.Planner.Apply(changes); err != nil {
		w.t.Fatalf("Apply: %v", err)
	}
}

func (w *World) logf(format string, args ...any) {
	w.journal = append(w.journal, fmt.Sprintf("%10s  %s", w.Now.Sub(Epoch), fmt.Sprintf(format, args...)))
}
