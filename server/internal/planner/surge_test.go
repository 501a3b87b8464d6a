package planner_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

func surging(value string) map[string]string {
	return map[string]string{drainrule.SurgeBeforeEvict: value}
}

// loneReplicaWorld has one replica on a node that is otherwise unneeded, under a budget of minAvailable.
func loneReplicaWorld(t *testing.T, app pt.App, minAvailable int32) *pt.World {
	w := pt.NewWorld(t, pt.Group{ID: "base", Nodes: 1, Min: 1}, pt.Group{ID: "g", Nodes: 1})
	app.Name, app.On, app.MaxUnavailable = "web", []string{"g-1"}, new(0)
	w.Deploy(app)
	w.Run(0)
	budget := pt.Budget("web", 0)
	budget.Status.ExpectedPods, budget.Status.CurrentHealthy, budget.Status.DesiredHealthy = 1, 1, minAvailable
	w.Put(pt.Object(budget))
	return w
}

func TestALoneReplicaIsDrainedOnlyIfItMayAndCanSurge(t *testing.T) {
	yes := surging("true")
	for name, c := range map[string]struct {
		app      pt.App
		setting  bool
		lacking  int32
		stays    *reason.Kind
		says     string
		suggests bool
	}{
		"by annotation":          {app: pt.App{Annotations: yes}},
		"by the setting":         {setting: true},
		"one replica a host":     {app: pt.App{Annotations: yes, Apart: corev1.LabelHostname}},
		"on the defaults":        {stays: reason.DisruptionBudget, suggests: true},
		"opted out":              {app: pt.App{Annotations: surging("false")}, setting: true, stays: reason.DisruptionBudget},
		"a budget that is short": {app: pt.App{Annotations: yes}, lacking: 1, stays: reason.DisruptionBudget},
		"an unasked StatefulSet": {app: pt.App{Ordered: true}, stays: reason.DisruptionBudget},
		"a StatefulSet":          {app: pt.App{Ordered: true}, setting: true, stays: reason.SurgeRefused, says: "no Deployment"},
		"a volume":               {app: pt.App{Annotations: yes, Volume: pt.CSIVolume(nil)}, stays: reason.SurgeRefused, says: "single writer"},
		"one replica a zone":     {app: pt.App{Annotations: yes, Apart: corev1.LabelTopologyZone}, stays: reason.SurgeRefused, says: "anti-affinity"},
	} {
		t.Run(name, func(t *testing.T) {
			w := loneReplicaWorld(t, c.app, 1+c.lacking)
			w.Configure(func(s *config.Planning) { s.Removal.SurgeBeforeEvict = c.setting })
			if c.stays == nil {
				w.RunUntil(hour, "the drain begins", func() bool { return len(w.Drains) == 1 })
				return
			}
			w.WantRest(hour)
			why := w.WantReason(c.stays)
			if !strings.Contains(why.GetMessage(), c.says) || strings.Contains(why.GetRemedy(), drainrule.SurgeBeforeEvict) != c.suggests {
				t.Errorf("the reason is %v", why)
			}
		})
	}
}

func TestAPodThatIsSetAsideHoldsItsDrainAndNeedsNoRoomBesideItsCopy(t *testing.T) {
	w := loneReplicaWorld(t, pt.App{CPU: "3", Annotations: surging("true")}, 1)
	w.Edit("web", func(app *pt.App) { app.StartUp = 2 * minute })
	w.RunUntil(hour, "the drain begins", func() bool { return len(w.Drains) == 1 })
	w.Run(2*minute - second)
	w.Want("evictions before the copy is ready", w.Evicted["web"], 0)
	w.Want("deletions", len(w.Deleted), 0)
	w.RunUntil(minute, "the node goes", allGone(w, "g-1"))
	w.Want("drains given up", w.GivenBack, 0)
	w.Want("nodes ordered", w.Bought["g"]+w.Bought["base"], 0)
}

func TestASurgeWhoseCopyNeverStartsIsTriedEverMoreSeldom(t *testing.T) {
	w := loneReplicaWorld(t, pt.App{CPU: "3", Annotations: surging("true")}, 1)
	w.Edit("web", func(app *pt.App) { app.NeverReady = true })
	w.Run(12 * hour)
	w.Want("evictions", w.Evicted["web"], 0)
	if w.Surges == 0 || w.Surges > 8 || w.Node("g-1") == nil {
		t.Errorf("%d surges left the nodes %v", w.Surges, w.Nodes())
	}
}
