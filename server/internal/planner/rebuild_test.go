package planner_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/plimsoll-autoscaler/plimsoll/internal/amount"
	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/planner"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

var series = flag.Int("series", 4, "how many seeded series of changes to play")

// churn changes a world at random, in every way that the fixtures can.
type churn struct {
	*pt.World

	random *rand.Rand
	groups []string
	apps   []string
	serial int
}

func newChurn(t *testing.T, seed int) *churn {
	groups := append(zonalGroups(2),
		pt.Group{ID: "large", Zone: "a", Nodes: 1, CPU: "16", Memory: "64Gi", Price: 0.7, AttachLimit: 3, StartupTaint: drainrule.StartupTaintPrefix + "cni", WarmUp: 20 * second},
		pt.Group{ID: "gpu", Zone: "b", Nodes: 1, Devices: 2, Taint: "gpu", Price: 2, WarmUp: 30 * second, Describe: omits()},
	)
	c := &churn{World: pt.NewWorld(t, groups...), random: rand.New(rand.NewPCG(uint64(seed), 1))}
	for _, group := range groups {
		c.groups = append(c.groups, group.ID)
	}
	for range 4 {
		c.deploy()
	}
	return c
}

func (c *churn) play(changes int) {
	kinds := []func(){c.deploy, c.undeploy, c.scale, c.scale, c.scale, c.lookAhead, c.editNode, c.editGroup, c.configure}
	for range changes {
		pick(c.random, kinds...)()
		c.Run(pick(c.random, 0, 0, second, 20*second, 2*minute, 11*minute))
	}
}

func (c *churn) deploy() {
	c.serial++
	app := pick(c.random,
		pt.App{}, pt.App{Spread: pt.Zone}, pt.App{Spread: pt.Host}, pt.App{Apart: pt.Host}, pt.App{Apart: pt.Zone},
		pt.App{Near: fmt.Sprint("app", c.serial-1)}, pt.App{Device: true, Tolerates: "gpu"},
		pt.App{Selector: map[string]string{pt.Zone: pick(c.random, "a", "b", "c")}}, pt.App{Selector: map[string]string{"disk": "fast"}},
		pt.App{Volume: pt.CSIVolume(map[string]string{pt.Zone: "a"})}, pt.App{MaxUnavailable: new(c.random.IntN(3))},
		pt.App{Ownership: plimsollv1.Ownership_OWNERSHIP_NONE},
	)
	app.Name, app.Replicas = fmt.Sprint("app", c.serial), c.random.IntN(8)
	app.CPU, app.Memory = pick(c.random, "100m", "500m", "1", "3"), pick(c.random, "1Gi", "5Gi")
	if c.random.IntN(12) == 0 {
		app = daemon(app.Name, "100m", pick(c.random, c.groups...))
	}
	c.Deploy(app)
	c.apps = append(c.apps, app.Name)
}

func (c *churn) undeploy() {
	if len(c.apps) > 1 {
		at := c.random.IntN(len(c.apps))
		c.Undeploy(c.apps[at])
		c.apps = slices.Delete(c.apps, at, at+1)
	}
}

func (c *churn) editReplicas(change func(*pt.App)) {
	c.Edit(pick(c.random, c.apps...), func(app *pt.App) {
		if app.Ownership != plimsollv1.Ownership_OWNERSHIP_DAEMON_SET {
			change(app)
		}
	})
}

func (c *churn) scale() { c.editReplicas(func(app *pt.App) { app.Replicas = c.random.IntN(12) }) }

func (c *churn) lookAhead() {
	c.editReplicas(func(app *pt.App) {
		if app.Volume == nil {
			app.Forecast = pick(c.random, nil, new(c.random.Int32N(15)))
			app.Headroom = pick(c.random, nil, nil, &plimsollv1.Headroom{Amount: &plimsollv1.Headroom_Replicas{Replicas: 2}})
		}
	})
}

func (c *churn) editNode() {
	if len(c.Nodes()) == 0 {
		return
	}
	name := pick(c.random, c.Nodes()...)
	switch c.random.IntN(4) {
	case 0:
		c.SetReady(name, !c.Node(name).GetReady())
	case 1:
		c.EditNode(name, func(node *plimsollv1.Node) { node.Unschedulable = !node.GetUnschedulable() })
	case 2:
		c.EditNode(name, func(node *plimsollv1.Node) { node.Labels["disk"] = pick(c.random, "fast", "slow") })
	default:
		c.EditNode(name, func(node *plimsollv1.Node) { node.Allocatable["memory"] = pick(c.random, "15Gi", "17Gi") })
	}
}

func (c *churn) editGroup() {
	c.EditGroup(pick(c.random, c.groups...), func(g *pt.Group) {
		g.Fault = pick(c.random, pt.Healthy, pt.Healthy, pt.Healthy, pt.Refuses, pt.StockOut, pt.NeverDelivers, pt.NeverRegisters, pt.Unreadable)
		g.Price *= pick(c.random, 0.5, 1, 1, 2)
	})
}

func (c *churn) configure() {
	c.ConfigureGroups(config.Group{
		Match: pick(c.random, c.groups...), Priority: new(c.random.Int32N(2)), Headroom: &amount.Amount{Value: pick(c.random, 0, 0, 1)},
		Mode: pick(c.random, config.ModeFull, config.ModeFull, config.ModeRemoveEmpty, config.ModeGrowOnly, config.ModeObserve),
	})
}

func eachSeries(t *testing.T, test func(t *testing.T, seed int)) {
	t.Parallel()
	for seed := range *series {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { test(t, seed) })
	}
}

// account is all that a planner says of its last plan.
func account(t *testing.T, p *planner.Planner, plan *plimsollv1.Plan) string {
	t.Helper()
	report, err := p.Report(&plimsollv1.GetPlanRequest{View: plimsollv1.PlanView_PLAN_VIEW_FULL})
	if err != nil {
		t.Fatal(err)
	}
	// These two tell of the planner's past, and a new one has none.
	plan, report = proto.CloneOf(plan), proto.CloneOf(report)
	plan.VerdictsRevision, report.Outcomes = 0, nil
	return prototext.Format(&plimsollv1.GetPlanResponse{Plan: plan, Report: report})
}

func wantSameText(t *testing.T, what, got, want string) {
	t.Helper()
	if got == want {
		return
	}
	gotLines, wantLines := strings.Split(got, "\n"), strings.Split(want, "\n")
	at := 0
	for at < min(len(gotLines), len(wantLines)) && gotLines[at] == wantLines[at] {
		at++
	}
	excerpt := func(lines []string) string { return strings.Join(lines[max(0, at-12):min(len(lines), at+12)], "\n") }
	t.Fatalf("%s differs at line %d:\n%s\n--- want ---\n%s", what, at+1, excerpt(gotLines), excerpt(wantLines))
}

// replay sends a snapshot over the wire, and returns a new planner made from it.
func replay(t *testing.T, snapshot *plimsollv1.Snapshot) *planner.Planner {
	t.Helper()
	wire, err := proto.Marshal(snapshot)
	received := &plimsollv1.Snapshot{}
	if err = errors.Join(err, proto.Unmarshal(wire, received)); err != nil {
		t.Fatal(err)
	}
	p, err := planner.FromSnapshot(received, config.DefaultPlanning(), nil)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func actions(plan *plimsollv1.Plan) string {
	return prototext.Format(&plimsollv1.Plan{Resizes: plan.GetResizes(), Removals: plan.GetRemovals(), GoneNodes: plan.GetGoneNodes()})
}

// wantSameSearch has both planners search and plan anew, and compares all that they say.
func (c *churn) wantSameSearch(t *testing.T, other *planner.Planner) {
	t.Helper()
	c.Replan()
	wantSameText(t, "the plan after a search", account(t, c.Planner, c.Plan), account(t, other, other.Settle(c.Now)))
}

func TestSnapshotGivesTheSamePlan(t *testing.T) {
	eachSeries(t, func(t *testing.T, seed int) {
		c := newChurn(t, seed)
		c.OnPlan = func() {
			if c.Plans%10 == 0 {
				snapshot := c.Planner.Snapshot()
				wantSameText(t, "the replayed plan", actions(replay(t, snapshot).Plan(snapshot.GetTime().AsTime())), actions(c.Plan))
				c.wantSameSearch(t, replay(t, snapshot))
			}
		}
		c.play(25)
	})
}

// The rebuilt planner shares only timers and settings with the incremental one.
// It gets the cluster from the world, all at once and in another order.
func TestIncrementalPlannerEqualsARebuiltOne(t *testing.T) {
	eachSeries(t, func(t *testing.T, seed int) {
		c := newChurn(t, 1000+seed)
		c.OnPlan = func() {
			if c.Plans%10 != 0 {
				return
			}
			snapshot := proto.CloneOf(c.Planner.Snapshot())
			snapshot.Cluster, snapshot.Groups = c.Cluster(), c.Groups()
			slices.Reverse(snapshot.GetCluster().GetPodClasses())
			slices.Reverse(snapshot.GetCluster().GetNodes())
			slices.Reverse(snapshot.GetCluster().GetPods())
			slices.Reverse(snapshot.GetCluster().GetWorkloads())
			slices.Reverse(snapshot.GetCluster().GetObjects())
			rebuilt := replay(t, snapshot)
			c.wantSameSearch(t, rebuilt)
			if got, want := c.Planner.Objects(), rebuilt.Objects(); got != want {
				t.Fatalf("the incremental planner holds %d objects, want %d", got, want)
			}
			c.compareFittingNodes(t, rebuilt)
		}
		c.play(40)
	})
}

// compareFittingNodes checks both planners against the world's scheduler, for one waiting pod of each app.
func (c *churn) compareFittingNodes(t *testing.T, rebuilt *planner.Planner) {
	seen := map[string]bool{}
	for _, pod := range c.Cluster().GetPods() {
		if pod.GetNodeName() != "" || seen[pod.GetClassId()] {
			continue
		}
		seen[pod.GetClassId()] = true
		app, _, _ := strings.Cut(strings.TrimPrefix(pod.GetKey(), pt.Namespace+"/"), "-")
		for name, p := range map[string]*planner.Planner{"incremental": c.Planner, "rebuilt": rebuilt} {
			report, err := p.Report(&plimsollv1.GetPlanRequest{Subject: &plimsollv1.GetPlanRequest_Pod{Pod: pod.GetKey()}})
			if err != nil || len(report.GetWaiting()) != 1 {
				t.Fatalf("the report on %s is %v, %v", pod.GetKey(), report, err)
			}
			if got, want := slices.Sorted(slices.Values(report.GetWaiting()[0].GetFittingNodes())), c.Fitting(app); !slices.Equal(got, want) {
				t.Fatalf("the %s planner fits %s on %v, want %v", name, pod.GetKey(), got, want)
			}
		}
	}
}

// One of the two runs also asks for reports and snapshots, which must change nothing.
func TestSameChangesGiveTheSamePlans(t *testing.T) {
	eachSeries(t, func(t *testing.T, seed int) {
		var plans [2]strings.Builder
		for run := range plans {
			c := newChurn(t, 2000+seed)
			c.OnPlan = func() {
				plans[run].WriteString(prototext.Format(c.Plan))
				if run == 1 && c.Plans%3 == 0 {
					c.Report()
					c.Planner.Snapshot()
					c.Planner.Learned()
				}
			}
			c.play(25)
		}
		wantSameText(t, "the second run", plans[1].String(), plans[0].String())
	})
}

// The planner searches after every change here, so that no pace can hide a search that answers its own marks.
func TestSteadyDemandComesToRestAfterAnyHistory(t *testing.T) { eachSeries(t, comesToRest) }

func comesToRest(t *testing.T, seed int) {
	c := newChurn(t, 3000+seed)
	c.play(20)
	c.Restart()
	c.play(10)
	for _, id := range c.groups {
		c.EditGroup(id, func(g *pt.Group) { g.Fault = pt.Healthy })
		c.Resize(id, c.Target(id))
	}
	c.Run(0)
	for slices.ContainsFunc(pt.Reasons(c.Report()), reason.GroupBackedOff.Is) {
		c.Run(minute)
	}
	c.Run(hour)
	c.WantStill(6 * hour)
	// A backend searches again whenever it reads the groups.
	want := actions(c.Plan)
	for range 4 {
		c.Replan()
		wantSameText(t, "the plan after another search", actions(c.Plan), want)
	}
}
