package planner_test

import (
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

// bornUnderNotice has a termination taint in its launch template, of which its provider says nothing.
func bornUnderNotice(g pt.Group) pt.Group {
	g.ID, g.Taint, g.Price = "doomed", pt.SpotNotice, 1
	g.Describe = func(truth *plimsollv1.NodeTemplate) *plimsollv1.NodeTemplate {
		truth.Taints = nil
		return truth
	}
	return g
}

func TestAGroupWhoseNodesAreBornUnderNoticeIsBackedOff(t *testing.T) {
	for name, g := range map[string]pt.Group{"ready at once": {}, "ready later": {NotReady: 30 * second}} {
		t.Run(name, func(t *testing.T) {
			w := pt.NewWorld(t, bornUnderNotice(g))
			w.Deploy(pt.App{Name: "web", Replicas: 1, CPU: "3"})
			w.Run(3*boot + second)
			wantWords(t, w.WantReason(reason.GroupBackedOff).GetMessage(), "doomed-3", pt.SpotNotice)
			w.Run(3 * hour)
			if bought := w.Bought["doomed"]; bought > 12 {
				t.Errorf("%d nodes were ordered in three hours, want one for each back-off", bought)
			}
		})
	}
}

func TestPodsMoveOnFromAGroupWhoseNodesAreBornUnderNotice(t *testing.T) {
	w := pt.NewWorld(t, bornUnderNotice(pt.Group{}), pt.Group{ID: "dear", Price: 2})
	w.Deploy(pt.App{Name: "web", Replicas: 1, CPU: "3"})
	w.Run(4*boot + second)
	w.Want("pending pods", w.Pending(), 0)
	w.Want("nodes that came in vain", w.Bought["doomed"], 3)
}

func TestATaintThatAnOfferingStatesIsNoNotice(t *testing.T) {
	offerings := pt.Offering{Type: "m"}.Sizes([]string{"a"}, 4)
	w := onePodEachWorld(t, pt.App{Tolerates: "spot"}, pt.Group{ID: "g", Nodes: 1, Taint: "spot", Offerings: offerings})
	w.Configure(func(s *config.Planning) { s.Removal.InterruptionTaints = []string{"spot"} })
	group := proto.CloneOf(w.Groups()[0])
	group.Template = nil
	group.Offerings[0].Template.Taints = []*plimsollv1.Taint{{Key: "spot", Effect: "NoSchedule"}}
	w.Planner.SetGroups([]*plimsollv1.NodeGroup{group})
	plan := w.Planner.Settle(w.Now)
	w.Want("resizes and removals", len(plan.GetResizes())+len(plan.GetRemovals()), 0)
}
