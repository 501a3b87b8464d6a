package planner_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

var (
	notSafeToEvict = map[string]string{drainrule.SafeToEvict: "false"}
	bothOverrides  = []string{config.OverrideDisruptionBudget, config.OverrideSafeToEvict}
)

func overrideAtDeadline(w *pt.World, overrides ...config.DeadlineOverride) {
	w.Configure(func(s *config.Planning) { s.Removal.DeadlineOverrides = overrides })
}

// expireIn sets the maxAge of the nodes that a world starts with.
func expireIn(w *pt.World, d time.Duration) {
	w.ConfigureGroups(config.Group{Match: "*", MaxAge: &metav1.Duration{Duration: w.Now.Add(d).Sub(pt.LongAgo)}})
}

func TestAnAgeOverridesJustWhatTheSettingsNameAndOnlyOnceItIsReached(t *testing.T) {
	held, kept := pt.App{MaxUnavailable: new(0)}, pt.App{Annotations: notSafeToEvict}
	age := func(what ...string) config.DeadlineOverride {
		return config.DeadlineOverride{Cause: config.CauseAge, Override: what}
	}
	for name, c := range map[string]struct {
		app   pt.App
		rule  config.DeadlineOverride
		takes time.Duration
		stays *reason.Kind
	}{
		"a budget":            {app: held, rule: age(config.OverrideDisruptionBudget), takes: boot + 5*minute},
		"an annotation":       {app: kept, rule: age(config.OverrideSafeToEvict), takes: boot},
		"only annotations":    {app: held, rule: age(config.OverrideSafeToEvict), stays: reason.DisruptionBudget},
		"only budgets":        {app: kept, rule: age(config.OverrideDisruptionBudget), stays: reason.PodNotEvictable},
		"an annotated Job":    {app: pt.App{Annotations: notSafeToEvict, Runs: 99 * hour}, rule: age(bothOverrides...), stays: reason.PodRunsToCompletion},
		"for another cause":   {app: held, rule: config.DeadlineOverride{Cause: config.CauseInterruption, Override: bothOverrides}, stays: reason.DisruptionBudget},
		"for another's nodes": {app: kept, rule: config.DeadlineOverride{Cause: config.CauseAge, Match: "other", Override: bothOverrides}, stays: reason.PodNotEvictable},
	} {
		t.Run(name, func(t *testing.T) {
			w := onePodEachWorld(t, c.app, pt.Group{ID: "g", Nodes: 1})
			expireIn(w, hour)
			overrideAtDeadline(w, c.rule)
			w.WantRest(hour - second)
			if c.stays != nil {
				w.WantRest(5 * hour)
				w.WantReason(c.stays)
				return
			}
			w.Run(c.takes)
			w.Want("evictions before their time", w.Evicted["web"], 0)
			w.Run(second)
			w.Want("evictions", w.Evicted["web"], 1)
			w.RunUntil(minute, "the node goes", allGone(w, "g-1"))
			wantNoWait(t, w)
		})
	}
}

func TestNodesThatAreLongPastTheirAgeKeepToABudgetThatLetsThemGo(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 4})
	old := w.Nodes()
	w.Deploy(pt.App{Name: "web", CPU: "1500m", On: append(w.Nodes(), old...), MaxUnavailable: new(1), StartUp: 30 * second})
	maxDrains(w, 4)
	expireIn(w, -hour)
	overrideAtDeadline(w, config.DeadlineOverride{Cause: config.CauseAge, Override: bothOverrides})
	w.RunUntil(hour, "all are replaced", allGone(w, old...))
	w.Want("pods deleted despite their budget", w.Overridden, 0)
}

func TestASavingOverridesNothingOnANodeThatIsPastItsAge(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 2})
	w.Deploy(pt.App{Name: "web", On: w.Nodes(), Annotations: notSafeToEvict})
	expireIn(w, -hour)
	overrideAtDeadline(w, config.DeadlineOverride{Cause: config.CauseAge, Override: bothOverrides})
	w.Configure(func(s *config.Planning) {
		s.Removal.Budgets = []config.Budget{{Causes: []string{config.CauseAge}, QuietHours: quietFromEpoch(2 * hour)}}
	})
	w.WantRest(2*hour - second)
	w.RunUntil(10*minute, "both go", allGone(w, "g-1", "g-2"))
}

func TestANoticeOverridesFromHalfWayThrough(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 1, Boot: 10 * second})
	w.Deploy(pt.App{Name: "held", On: w.Nodes(), MaxUnavailable: new(0)}, pt.App{Name: "kept", On: w.Nodes(), Annotations: notSafeToEvict})
	overrideAtDeadline(w, config.DeadlineOverride{Cause: config.CauseInterruption, Override: bothOverrides})
	w.Run(0)
	w.GiveNotice("g-1", 2*minute)
	w.Run(minute - second)
	w.Want("apps that lost a pod in the first half", len(w.Evicted), 0)
	if drains := w.Plan.GetRemovals(); len(drains) != 1 || !drains[0].GetInterrupted() {
		t.Errorf("the controller is not told of the notice: %v", drains)
	}
	w.Run(second)
	w.Want("apps that lost a pod", len(w.Evicted), 2)
	w.RunUntil(minute, "the node goes", allGone(w, "g-1"))
}

func TestACauseThatEveryNewNodeHasStartsNoEndlessRotation(t *testing.T) {
	for name, afflict := range map[string]func(*pt.World, string){
		"request":     func(w *pt.World, node string) { w.RequestReplacement(node) },
		"maintenance": func(w *pt.World, node string) { w.GiveNotice(node, 100*hour) },
		"repair":      func(w *pt.World, node string) { w.SetCondition(node, "KernelDeadlock", "True") },
		"drift":       func(w *pt.World, node string) { w.Drift(node) },
	} {
		// With the delay, the old node has gone by the time that its successor is due.
		for _, delay := range []time.Duration{0, 5 * minute} {
			t.Run(name+" after "+delay.String(), func(t *testing.T) {
				w := onePodEachWorld(t, pt.App{}, pt.Group{ID: "g", Nodes: 1})
				replaceDrifted(w)
				repairDeadlocks(w)
				seen := map[string]bool{}
				w.OnPlan = func() {
					for _, node := range w.Nodes() {
						if !seen[node] {
							seen[node] = true
							w.After(delay, func() { afflict(w, node) })
						}
					}
				}
				for range 24 {
					w.Run(hour)
					w.Restart()
				}
				w.Run(0)
				w.WantReason(reason.NewNodesDueToo)
				// The first node, two relapses that pass, and one after each of six pauses that double from a quarter of an hour.
				if w.Bought["g"] > 9 {
					t.Errorf("%d nodes were ordered", w.Bought["g"])
				}
			})
		}
	}
}

func TestAUserMayAskForASuccessorToGoTooAndAgainLater(t *testing.T) {
	w := onePodEachWorld(t, pt.App{}, pt.Group{ID: "g", Nodes: 1})
	for _, pause := range []time.Duration{0, 0, 0, hour, 0, 0} {
		w.Run(pause)
		node := w.Nodes()[0]
		w.RequestReplacement(node)
		w.RunUntil(2*boot, "the node goes", allGone(w, node))
	}
}
