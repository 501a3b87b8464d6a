package planner_test

import (
	"math"
	"slices"
	"strconv"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

// relisted shows the planner the world's first group as the edit leaves it. No plan is carried out.
// It returns the plan of each minute for that long.
func relisted(w *pt.World, lasting time.Duration, edit func(*plimsollv1.NodeGroup)) (plans []*plimsollv1.Plan) {
	groups := w.Groups()
	groups[0] = proto.CloneOf(groups[0])
	edit(groups[0])
	w.Planner.SetGroups(groups)
	for end := w.Now.Add(lasting); ; w.Now = w.Now.Add(minute) {
		if plans = append(plans, w.Planner.Plan(w.Now)); !w.Now.Before(end) {
			return plans
		}
	}
}

func firstResize(plans []*plimsollv1.Plan) int {
	return slices.IndexFunc(plans, func(plan *plimsollv1.Plan) bool { return len(plan.GetResizes()) > 0 })
}

func deletes(plan *plimsollv1.Plan, instance string) bool {
	return slices.ContainsFunc(plan.GetRemovals(), func(r *plimsollv1.Removal) bool { return r.GetInstanceId() == instance })
}

func running(id string) *plimsollv1.Instance {
	return &plimsollv1.Instance{Id: id, State: plimsollv1.InstanceState_INSTANCE_STATE_RUNNING}
}

func filledWorld(t *testing.T, group pt.Group) *pt.World {
	w := pt.NewWorld(t, group)
	w.Fill(w.Nodes()...)
	w.Run(0)
	return w
}

func TestAnOrderIsNotCancelledOnAListThatMayBeStale(t *testing.T) {
	raise := func(g *plimsollv1.NodeGroup) { g.TargetSize = 5 }
	w := filledWorld(t, pt.Group{ID: "g", Nodes: 2})
	w.Want("minutes until the cancellation", firstResize(relisted(w, hour, raise)), 3)

	w = filledWorld(t, pt.Group{ID: "g", Nodes: 2})
	unlisted := (&pt.Group{ID: "g"}).Node("g-3", w.Now)
	if err := w.Planner.Apply(&plimsollv1.ClusterChanges{Nodes: []*plimsollv1.Node{unlisted}}); err != nil {
		t.Fatal(err)
	}
	w.Want("minutes until the cancellation, with a node that is not listed", firstResize(relisted(w, hour, raise)), 15)
}

func TestAnUnlistedNodeHoldsBackACancellationJustAfterAnother(t *testing.T) {
	w := filledWorld(t, pt.Group{ID: "g", Nodes: 2})
	target := func(size int32) func(*plimsollv1.NodeGroup) {
		return func(g *plimsollv1.NodeGroup) { g.TargetSize = size }
	}
	relisted(w, 20*minute, target(3))
	relisted(w, 5*minute, target(4))
	// The expired node is cancelled just as the one that was ordered since joins.
	unlisted := (&pt.Group{ID: "g"}).Node("g-3", w.Now)
	if err := w.Planner.Apply(&plimsollv1.ClusterChanges{Nodes: []*plimsollv1.Node{unlisted}}); err != nil {
		t.Fatal(err)
	}
	w.Want("minutes until the next cancellation", firstResize(relisted(w, hour, target(3))), 10)
}

func TestAGroupAtItsMinimumGrowsByOneSoThatUnregisteredInstancesCanGo(t *testing.T) {
	w := filledWorld(t, pt.Group{ID: "g", Nodes: 1, Min: 1})
	stuck := func(minimum, target int32) func(*plimsollv1.NodeGroup) {
		return func(g *plimsollv1.NodeGroup) {
			g.MinSize, g.TargetSize = minimum, target
			for n := range int(target - 1) {
				g.Instances = append(g.Instances, running("test://stuck-"+strconv.Itoa(n)))
			}
		}
	}
	last := relisted(w, hour, stuck(3, 3))[60]
	if len(last.GetResizes()) != 1 || last.GetResizes()[0].GetTargetSize() != 4 || !deletes(last, "test://stuck-0") {
		t.Fatalf("got %v", last)
	}
	w.Want("the minute of a further order, while no deletion succeeds", firstResize(relisted(w, 2*hour, stuck(3, 4))), -1)
}

func TestAnInstanceOutsideTheTargetIsNeitherAwaitedNorDeleted(t *testing.T) {
	w := filledWorld(t, pt.Group{ID: "g", Nodes: 2})
	standby := func(target int32) func(*plimsollv1.NodeGroup) {
		return func(g *plimsollv1.NodeGroup) {
			g.TargetSize, g.Instances = target, append(g.Instances, running("test://standby"))
		}
	}
	for _, plan := range relisted(w, hour, standby(2)) {
		if deletes(plan, "test://standby") {
			t.Fatalf("got %v", plan)
		}
	}
	w.WantReason(reason.InstanceOutsideTarget)
	w.Want("nodes on their way", int(w.Report().GetTotals().GetUpcomingNodes()), 0)
	relisted(w, 0, standby(3))
	w.Want("nodes on their way after an order", int(w.Report().GetTotals().GetUpcomingNodes()), 1)
}

func TestAnInstanceOutsideTheTargetStaysEvenIfAnOrderHidItAtFirst(t *testing.T) {
	w := filledWorld(t, pt.Group{ID: "g", Nodes: 2})
	relisted(w, minute, func(g *plimsollv1.NodeGroup) { g.Instances[1] = running("test://standby") })
	for _, plan := range relisted(w, hour, func(g *plimsollv1.NodeGroup) { g.Instances = append(g.Instances, running("test://standby")) }) {
		if deletes(plan, "test://standby") {
			t.Fatalf("got %v", plan)
		}
	}
}

func TestANodeOutOfUseStaysWhileTheTargetMayNotCountIt(t *testing.T) {
	for name, spoil := range map[string]func(*plimsollv1.Node){
		"unready":  func(node *plimsollv1.Node) { node.Ready, node.ReadyChangeTime = false, timestamppb.New(pt.Epoch) },
		"cordoned": func(node *plimsollv1.Node) { node.Unschedulable = true },
	} {
		for target, want := range map[int32]bool{2: false, 3: true} {
			w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 3})
			w.Fill("g-1", "g-2")
			w.EditNode("g-3", spoil)
			w.Run(0)
			relisted(w, 0, func(g *plimsollv1.NodeGroup) { g.TargetSize = target })
			w.Planner.Settle(w.Now)
			if got := deletes(w.Planner.Settle(w.Now.Add(hour)), pt.InstanceID("g-3")); got != want {
				t.Errorf("%s, with a target of %d: removed is %t", name, target, got)
			}
		}
	}
}

func TestANumberNamesAMachineOnlyWithinItsSet(t *testing.T) {
	const sets = "azure:///subscriptions/s/resourceGroups/r/providers/Microsoft.Compute/virtualMachineScaleSets/"
	for _, c := range []struct {
		id, providerID, stray string
		failed, deleted       bool
	}{
		{"0", "", sets + "system/virtualMachines/0", true, true},
		{"0", sets + "pool/virtualMachines/0", sets + "system/virtualMachines/0", true, true},
		{sets + "pool/virtualMachines/0", "", sets + "system/virtualMachines/0", false, true},
		{sets + "POOL/virtualMachines/0", "", sets + "pool/virtualMachines/0", true, false},
		{"0", "", sets + "pool/virtualMachines/0", false, false},
		{"proxmox://east/101", "", "proxmox://lab/101", false, false},
		{"42", "", "hcloud://42", true, false},
		{"8412957730", "", "cloud://project/zone/8412957730", true, false},
	} {
		w := filledWorld(t, pt.Group{ID: "g"})
		stray := (&pt.Group{}).Node("stray", pt.LongAgo)
		stray.ProviderId = c.stray
		if err := w.Planner.Apply(&plimsollv1.ClusterChanges{Nodes: []*plimsollv1.Node{stray}}); err != nil {
			t.Fatal(err)
		}
		instance := &plimsollv1.Instance{Id: c.id, ProviderId: c.providerID, State: plimsollv1.InstanceState_INSTANCE_STATE_CREATING}
		if c.failed {
			instance.Failure = &plimsollv1.Failure{Message: "sold out"}
		}
		plans := relisted(w, 20*minute, func(g *plimsollv1.NodeGroup) { g.TargetSize, g.Instances = 1, []*plimsollv1.Instance{instance} })
		if got := deletes(plans[20], c.id); got != c.deleted {
			t.Errorf("%+v: deleted is %t", c, got)
		}
	}
}

func TestAnOrderThatIsCarriedOutAfterAllEndsItsBackOff(t *testing.T) {
	for kind, want := range map[plimsollv1.FailureKind]bool{
		plimsollv1.FailureKind_FAILURE_KIND_OUTCOME_UNKNOWN: false, plimsollv1.FailureKind_FAILURE_KIND_QUOTA: true,
	} {
		w := filledWorld(t, pt.Group{ID: "g", Nodes: 1})
		failure := &plimsollv1.Failure{Kind: kind, Time: timestamppb.New(w.Now)}
		relisted(w, minute, func(g *plimsollv1.NodeGroup) { g.LastGrowthFailure = failure })
		w.WantReason(reason.GroupBackedOff)
		relisted(w, 0, func(g *plimsollv1.NodeGroup) { g.LastGrowthFailure, g.TargetSize = failure, 3 })
		if got := w.Report().GetGroups()[0].GetBackoffEndTime() != nil; got != want {
			t.Errorf("%v: backed off is %t", kind, got)
		}
	}
}

func TestAnImplausiblePriceIsUnknown(t *testing.T) {
	gpus, spot := map[string]string{pt.GPU: "1"}, map[string]string{"cloud.google.com/gke-spot": "true"}
	for name, c := range map[string]struct {
		group    pt.Group
		believed bool
	}{
		"only the disk of a large type": {pt.Group{CPU: "16", Memory: "64Gi", Price: 0.014}, false},
		"only the disk of a small type": {pt.Group{Price: 0.014}, false},
		"without its GPU":               {pt.Group{Resources: gpus, Price: 0.19}, false},
		"without its DRA devices":       {pt.Group{Devices: 4, Price: 0.25}, false},
		"with its GPU":                  {pt.Group{Resources: gpus, Price: 0.38}, true},
		"spot":                          {pt.Group{Price: 0.025}, true},
		"spot with a GPU":               {pt.Group{Resources: gpus, Labels: spot, Price: 0.12}, true},
		"at a cheaper provider":         {pt.Group{ID: "cheap/x", Price: 0.012}, true},
	} {
		t.Run(name, func(t *testing.T) {
			if c.group.ID == "" {
				c.group.ID = "a"
			}
			w := pt.NewWorld(t, c.group, pt.Group{ID: "general", Nodes: 1, Price: 0.2})
			w.Deploy(pt.App{Name: "web", On: w.Nodes(), CPU: "3"})
			w.Run(0)
			if got := w.Report().GetGroups()[0].HourlyPrice != nil; got != c.believed {
				t.Fatalf("believed is %t", got)
			}
			if c.believed {
				return
			}
			w.WantRest(2 * hour)
			if !slices.ContainsFunc(w.Report().GetWarnings(), reason.PriceImplausible.Is) {
				t.Errorf("the warnings are %v", w.Report().GetWarnings())
			}
			w.ConfigureGroups(config.Group{Match: "a", HourlyPrice: &c.group.Price})
			w.Run(0)
			if got := w.Report().GetGroups()[0].GetHourlyPrice(); math.Abs(got-c.group.Price) > 1e-9 {
				t.Errorf("the configured price became %v", got)
			}
		})
	}
}

func TestWithoutPricesCardsAreCountedAndNotTheirParts(t *testing.T) {
	cards := func(count string) map[string]string { return map[string]string{pt.GPU: count} }
	for name, c := range map[string]struct{ cheaper, dearer pt.Group }{
		"a card's memory": {pt.Group{Resources: map[string]string{pt.GPU: "1", "volcano.sh/vgpu-memory": "81920"}}, pt.Group{Resources: cards("2")}},
		"a shared card":   {pt.Group{CPU: "8"}, pt.Group{Resources: map[string]string{"aliyun.com/gpu-mem": "16"}}},
		"MIG slices":      {pt.Group{CPU: "16"}, pt.Group{Resources: map[string]string{"nvidia.com/mig-1g.10gb": "4", "nvidia.com/mig-3g.40gb": "1"}}},
		"one card in MIG": {pt.Group{Resources: map[string]string{"nvidia.com/mig-1g.10gb": "7"}}, pt.Group{Resources: cards("2")}},
		"time slices":     {pt.Group{Resources: cards("8"), Labels: map[string]string{"nvidia.com/gpu.replicas": "8"}}, pt.Group{Resources: cards("2")}},
		"other makers":    {pt.Group{CPU: "16"}, pt.Group{Resources: map[string]string{"habana.ai/gaudi": "8"}}},
		"interfaces":      {pt.Group{Resources: map[string]string{"vpc.amazonaws.com/pod-eni": "9"}}, pt.Group{CPU: "8"}},
	} {
		t.Run(name, func(t *testing.T) {
			c.cheaper.ID, c.dearer.ID = "z", "a"
			w := pt.NewWorld(t, c.cheaper, c.dearer)
			w.Deploy(pt.App{Name: "web", Replicas: 1, CPU: "1"})
			w.Run(0)
			w.WantSizes(pt.Sizes{"z": 1})
		})
	}
}
