package server_test

import (
	"runtime"
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/internal/amount"
	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/planner"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

// The workloads are those of Cluster Autoscaler's core/bench package, or small variations.
// docs/benchmarks.md has the method. Every iteration builds a planner of its own.

func BenchmarkGrowReplicas(b *testing.B) {
	newPlanningCase(0, 0).grow(b, fiftieths(pt.App{Name: "web", Replicas: 50_000}), 1000)
}

func BenchmarkGrowBarePods(b *testing.B) {
	newPlanningCase(0, 0).grow(b, fiftieths(pt.App{Name: "bare", Replicas: 50_000, Ownership: plimsollv1.Ownership_OWNERSHIP_NONE}), 1000)
}

func BenchmarkGrowSpread(b *testing.B) {
	c := newPlanningCase(1000, 0)
	c.run(fiftieths(pt.App{Name: "base"}), 50)
	c.grow(b, fiftieths(pt.App{Name: "web", Replicas: 5000, Spread: pt.Zone}), 100)
}

func BenchmarkGrowAntiAffinity(b *testing.B) {
	newPlanningCase(0, 0).grow(b, fiftieths(pt.App{Name: "web", Replicas: 1000, Apart: pt.Host}), 1000)
}

func BenchmarkGrowDevices(b *testing.B) {
	newPlanningCase(0, 8).grow(b, looseHundredths(pt.App{Name: "train", Replicas: 4000, Device: true}), 500)
}

func BenchmarkShrink(b *testing.B) {
	c := newPlanningCase(2000, 0)
	c.run(looseHundredths(pt.App{Name: "web"}), 40)
	c.shrink(b, 1200)
}

func BenchmarkShrinkDevices(b *testing.B) {
	c := newPlanningCase(800, 10)
	c.run(looseHundredths(pt.App{Name: "train", Device: true}), 4)
	c.shrink(b, 480)
}

// fiftieths makes each pod a fiftieth of a node.
func fiftieths(app pt.App) *pt.App {
	app.CPU, app.Memory = "200m", "200Mi"
	return &app
}

// looseHundredths makes each pod a hundredth of a node, with no owner and safe to evict.
func looseHundredths(app pt.App) *pt.App {
	app.CPU, app.Memory = "100m", "100Mi"
	app.Ownership, app.Annotations = plimsollv1.Ownership_OWNERSHIP_NONE, map[string]string{drainrule.SafeToEvict: "true"}
	return &app
}

// planningCase is a cluster of one group before the change that is timed.
type planningCase struct {
	group    pt.Group
	listing  []*plimsollv1.NodeGroup
	settings config.Planning
	standing pt.Recording
}

func newPlanningCase(nodes int, devices int32) *planningCase {
	c := &planningCase{settings: config.DefaultPlanning(), group: pt.Group{
		ID: "pool", Nodes: nodes, Max: 10_000, Zone: "a", Devices: devices,
		CPU: "10", Memory: "10000Mi", Resources: map[string]string{"pods": "100"},
	}}
	c.listing = []*plimsollv1.NodeGroup{c.group.Listing()}
	c.standing.AddObjects(pt.Basics()...)
	c.standing.AddGroup(&c.group)
	return c
}

// run puts the same number of an app's pods on every node.
func (c *planningCase) run(app *pt.App, perNode int) {
	app.Replicas = perNode * c.group.Nodes
	c.standing.AddApp(app)
	for i := range app.Replicas {
		c.standing.AddPod(app.Pod(i+1, c.group.NodeName(i%c.group.Nodes+1), pt.LongAgo), i/c.group.Nodes)
	}
}

func (c *planningCase) build(b *testing.B) *planner.Planner {
	p := planner.New(c.settings)
	c.standing.Decode(b, p.Apply)
	p.SetGroups(c.listing)
	return p
}

func (c *planningCase) grow(b *testing.B, app *pt.App, want int32) {
	var arrival pt.Recording
	arrival.AddPending(app)
	wireBytes := c.standing.Bytes() + arrival.Bytes()
	check := func(b *testing.B, plan *plimsollv1.Plan) {
		resizes := plan.GetResizes()
		if len(resizes) != 1 || resizes[0].GetTargetSize() != int32(c.group.Nodes)+want || len(plan.GetRemovals()) > 0 {
			b.Fatalf("the plan has resizes %v and %d removals, want %d more nodes", resizes, len(plan.GetRemovals()), want)
		}
	}
	b.Run("warm", func(b *testing.B) {
		timePlans(b, check, func() func() *plimsollv1.Plan {
			p := c.build(b)
			p.Plan(pt.Epoch)
			var chunks []*plimsollv1.ClusterChanges
			arrival.Decode(b, func(chunk *plimsollv1.ClusterChanges) error {
				chunks = append(chunks, chunk)
				return nil
			})
			return func() *plimsollv1.Plan { return applyAndPlan(b, p, chunks...) }
		})
	})
	b.Run("cold", func(b *testing.B) {
		timeColdPlans(b, check, wireBytes, func() *plimsollv1.Plan {
			p := c.build(b)
			arrival.Decode(b, p.Apply)
			return p.Plan(pt.Epoch)
		})
	})
}

func (c *planningCase) shrink(b *testing.B, want int) {
	c.settings.Removal.MaxDrains = amount.Amount{Value: 100, Percent: true}
	wireBytes := c.standing.Bytes()
	check := func(b *testing.B, plan *plimsollv1.Plan) {
		drained := map[string]bool{}
		for _, removal := range plan.GetRemovals() {
			if removal.GetStage() == plimsollv1.RemovalStage_REMOVAL_STAGE_DRAIN {
				drained[removal.GetNodeName()] = true
			}
		}
		if len(drained) != want || len(plan.GetRemovals()) != want || len(plan.GetResizes()) > 0 {
			b.Fatalf("the plan has resizes %v and %d removals, and drains %d nodes, want %d", plan.GetResizes(), len(plan.GetRemovals()), len(drained), want)
		}
	}
	// The search that finds the nodes unneeded is timed too, so no verdict is older than the clock.
	searchAndWait := func(p *planner.Planner) *plimsollv1.Plan {
		p.Settle(pt.Epoch)
		return p.Settle(pt.Epoch.Add(c.settings.UnneededAfter.Duration))
	}
	b.Run("warm", func(b *testing.B) {
		timePlans(b, check, func() func() *plimsollv1.Plan {
			p := c.build(b)
			p.Plan(pt.Epoch)
			return func() *plimsollv1.Plan { return searchAndWait(p) }
		})
	})
	b.Run("cold", func(b *testing.B) {
		timeColdPlans(b, check, wireBytes, func() *plimsollv1.Plan { return searchAndWait(c.build(b)) })
	})
}

func applyAndPlan(b *testing.B, p *planner.Planner, chunks ...*plimsollv1.ClusterChanges) *plimsollv1.Plan {
	for _, chunk := range chunks {
		if err := p.Apply(chunk); err != nil {
			b.Fatal(err)
		}
	}
	return p.Plan(pt.Epoch)
}

// timePlans times only the function that prepare returns. The collector runs throughout, from a clean start.
func timePlans(b *testing.B, check func(*testing.B, *plimsollv1.Plan), prepare func() func() *plimsollv1.Plan) {
	b.ReportAllocs()
	for b.Loop() {
		b.StopTimer()
		timed := prepare()
		runtime.GC()
		b.StartTimer()
		plan := timed()
		b.StopTimer()
		check(b, plan)
		b.StartTimer()
	}
}

func timeColdPlans(b *testing.B, check func(*testing.B, *plimsollv1.Plan), wireBytes int, timed func() *plimsollv1.Plan) {
	timePlans(b, check, func() func() *plimsollv1.Plan { return timed })
	b.ReportMetric(float64(wireBytes)/(1<<20), "wire-MiB")
}
