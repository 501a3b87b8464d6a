package server_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/planner"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

// BenchmarkScale builds the varied cluster from the wire, plans, searches it for savings to the end,
// and then turns a thousand changes into plans. Time and memory should grow no faster than the nodes.
// Each figure is the median over the iterations.
func BenchmarkScale(b *testing.B) {
	for _, nodes := range []int{5000, 15_000, 50_000} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			cluster := pt.NewVaried(nodes)
			wireBytes := cluster.Bytes()
			figures := map[string][]float64{}
			for b.Loop() {
				run := scaleRun{b: b, cluster: cluster, random: rand.New(rand.NewPCG(3, 4)), changes: map[string][]time.Duration{}}
				run.measure()
				for unit, figure := range run.figures() {
					figures[unit] = append(figures[unit], figure)
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(wireBytes)/(1<<20), "wire-MiB")
			for unit, all := range figures {
				b.ReportMetric(percentile(all, 50), unit)
			}
		})
	}
}

// scaleRun is one life of a planner on the varied cluster.
type scaleRun struct {
	b       *testing.B
	cluster *pt.Varied
	groups  []*plimsollv1.NodeGroup
	planner *planner.Planner
	random  *rand.Rand
	serial  int

	// decode is the part of build that the protobuf library takes.
	build, decode, search time.Duration
	heap                  uint64
	unneeded              int
	slices                []time.Duration
	changes               map[string][]time.Duration
}

func (r *scaleRun) measure() {
	before := liveHeap()
	start := time.Now()
	r.planner = planner.New(config.DefaultPlanning())
	var applying time.Duration
	r.cluster.Decode(r.b, func(chunk *plimsollv1.ClusterChanges) error {
		defer func(began time.Time) { applying += time.Since(began) }(time.Now())
		return r.planner.Apply(chunk)
	})
	r.decode = time.Since(start) - applying
	r.groups = r.cluster.Groups
	r.planner.SetGroups(r.groups)
	if plan := r.planner.Plan(pt.Epoch); len(plan.GetResizes()) > 0 {
		r.b.Fatalf("no pod waits, yet the plan has %v", plan.GetResizes())
	}
	r.build = time.Since(start)

	start = time.Now()
	for more := true; more; {
		more = r.searchSlice()
	}
	r.search = time.Since(start)
	if r.unneeded = len(r.planner.Plan(pt.Epoch).GetRemovals()); r.unneeded == 0 {
		r.b.Fatal("the cluster has room to spare, yet no node is unneeded")
	}

	kinds := []func(){
		r.podComesAndGoes, r.replicasRise, r.forecastRises, r.devicesAreClaimed, r.largePodsArrive,
		r.nodeFails, r.budgetMoves, r.revisionMoves, r.nodeJoinsAndLeaves,
	}
	for round := range 50 * len(kinds) {
		kinds[round%len(kinds)]()
	}
	r.heap = liveHeap() - before
}

func liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

// searchSlice does what the backend does between changes. A change that arrives meanwhile waits for it.
func (r *scaleRun) searchSlice() bool {
	start := time.Now()
	more, found := r.planner.Search(pt.Epoch)
	r.slices = append(r.slices, time.Since(start))
	if found {
		r.planner.Plan(pt.Epoch)
	}
	return more || found
}

func (r *scaleRun) change(kind string, changes *plimsollv1.ClusterChanges) *plimsollv1.Plan {
	start := time.Now()
	plan := applyAndPlan(r.b, r.planner, changes)
	r.changes[kind] = append(r.changes[kind], time.Since(start))
	return plan
}

func (r *scaleRun) anyApp() *pt.App { return r.cluster.Apps[r.random.IntN(len(r.cluster.Apps))] }

func (r *scaleRun) anyNode() *pt.VariedNode {
	return r.cluster.Nodes[r.random.IntN(len(r.cluster.Nodes))]
}

func (r *scaleRun) podComesAndGoes() {
	app := r.anyApp()
	r.change("pod", &plimsollv1.ClusterChanges{Pods: []*plimsollv1.Pod{app.Pod(app.Replicas+1, "", pt.Epoch)}})
	bound := app.Pod(app.Replicas+1, r.anyNode().Name, pt.Epoch)
	r.change("pod", &plimsollv1.ClusterChanges{Pods: []*plimsollv1.Pod{bound}})
	r.change("pod", &plimsollv1.ClusterChanges{RemovedPods: []string{bound.GetKey()}})
}

func (r *scaleRun) editWorkload(kind string, app *pt.App, edit func(*plimsollv1.Workload)) {
	edited := app.Workload()
	edit(edited)
	r.change(kind, &plimsollv1.ClusterChanges{Workloads: []*plimsollv1.Workload{edited}})
	r.change(kind, &plimsollv1.ClusterChanges{Workloads: []*plimsollv1.Workload{app.Workload()}})
}

func (r *scaleRun) replicasRise() {
	r.editWorkload("replicas", r.anyApp(), func(w *plimsollv1.Workload) { w.SpecifiedReplicas += 20 })
}

func (r *scaleRun) forecastRises() {
	r.editWorkload("forecast", r.anyApp(), func(w *plimsollv1.Workload) { w.ForecastReplicas = new(3 * w.GetSpecifiedReplicas()) })
}

func (r *scaleRun) devicesAreClaimed() {
	app := r.cluster.DeviceApps[r.random.IntN(len(r.cluster.DeviceApps))]
	r.editWorkload("devices", app, func(w *plimsollv1.Workload) { w.SpecifiedReplicas += 10 })
}

// largePodsArrive deploys a new workload, with rules of its own, whose pods fit no node that exists.
func (r *scaleRun) largePodsArrive() {
	r.serial++
	app := &pt.App{Name: fmt.Sprint("large-", r.serial), Replicas: 12, CPU: "31", Spread: pt.Zone, Apart: pt.Host}
	arrival := &plimsollv1.ClusterChanges{PodClasses: []*plimsollv1.PodClass{app.Class()}, Workloads: []*plimsollv1.Workload{app.Workload()}}
	departure := &plimsollv1.ClusterChanges{RemovedPodClasses: []string{app.Class().GetId()}, RemovedWorkloads: []string{app.Key()}}
	for n := 1; n <= app.Replicas; n++ {
		pod := app.Pod(n, "", pt.Epoch)
		arrival.Pods, departure.RemovedPods = append(arrival.Pods, pod), append(departure.RemovedPods, pod.GetKey())
	}
	ordered := 0
	for _, resize := range r.change("growth", arrival).GetResizes() {
		ordered += int(resize.GetTargetSize() - resize.GetFromSize())
	}
	if ordered != app.Replicas {
		r.b.Fatalf("%d nodes are ordered for %d pods that each need one", ordered, app.Replicas)
	}
	r.change("growth", departure)
}

func (r *scaleRun) nodeFails() {
	node := r.anyNode()
	for _, ready := range []bool{false, true} {
		changed := node.Group.Node(node.Name, pt.LongAgo)
		changed.Ready, changed.ReadyChangeTime.Seconds = ready, pt.Epoch.Unix()
		r.change("node", &plimsollv1.ClusterChanges{Nodes: []*plimsollv1.Node{changed}})
	}
}

func (r *scaleRun) budgetMoves() {
	app := r.anyApp()
	for app.MaxUnavailable == nil {
		app = r.anyApp()
	}
	for _, allowed := range []int{0, *app.MaxUnavailable} {
		r.change("budget", &plimsollv1.ClusterChanges{Objects: []*plimsollv1.Object{pt.Object(pt.Budget(app.Name, allowed))}})
	}
}

// read hands over a new read of the provider, in which one group has changed.
func (r *scaleRun) read(kind string, group *pt.Group) {
	r.serial++
	r.groups = slices.Clone(r.groups)
	at := slices.IndexFunc(r.groups, func(g *plimsollv1.NodeGroup) bool { return g.GetId() == group.ID })
	r.groups[at] = group.Listing()
	r.groups[at].Revision = fmt.Sprint(r.serial)
	start := time.Now()
	r.planner.SetGroups(r.groups)
	r.planner.Plan(pt.Epoch)
	r.changes[kind] = append(r.changes[kind], time.Since(start))
}

func (r *scaleRun) revisionMoves() { r.read("revision", r.anyNode().Group) }

func (r *scaleRun) nodeJoinsAndLeaves() {
	group := r.anyNode().Group
	grown := *group
	grown.Nodes++
	node := grown.Node(grown.NodeName(grown.Nodes), pt.Epoch)
	r.read("instance", &grown)
	r.change("membership", &plimsollv1.ClusterChanges{Nodes: []*plimsollv1.Node{node}})
	r.change("membership", &plimsollv1.ClusterChanges{RemovedNodes: []string{node.GetName()}})
	r.read("instance", group)
}

func (r *scaleRun) figures() map[string]float64 {
	var all []time.Duration
	for kind, times := range r.changes {
		all = append(all, times...)
		if testing.Verbose() {
			r.b.Logf("%-10s p50 %6.2f ms, worst %6.2f ms", kind, percentileMillis(times, 50), percentileMillis(times, 100))
		}
	}
	return map[string]float64{
		"change-p50-ms": percentileMillis(all, 50), "change-p99-ms": percentileMillis(all, 99),
		"slice-p99-ms": percentileMillis(r.slices, 99), "slice-max-ms": percentileMillis(r.slices, 100),
		"build-s": r.build.Seconds(), "decode-s": r.decode.Seconds(), "search-s": r.search.Seconds(),
		"heap-MiB": float64(r.heap) / (1 << 20), "unneeded-nodes": float64(r.unneeded),
	}
}

func percentile[T cmp.Ordered](values []T, percent int) T {
	slices.Sort(values)
	return values[(len(values)*percent+99)/100-1]
}

func percentileMillis(times []time.Duration, percent int) float64 {
	return float64(percentile(times, percent)) / float64(time.Millisecond)
}
