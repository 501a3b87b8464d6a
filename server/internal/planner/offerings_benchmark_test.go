package planner_test

import (
	"slices"
	"strconv"
	"testing"

	"google.golang.org/protobuf/proto"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

// BenchmarkOfferings times a pass over 100 full nodes and 10,080 offerings, after each kind of change.
func BenchmarkOfferings(b *testing.B) {
	group := pt.Group{ID: "shop", Nodes: 100, Max: 1000}
	for family := range 420 {
		like := pt.Offering{Type: "f" + strconv.Itoa(family) + "-", Price: 0.03 + 0.0001*float64(family), Spot: family%2 == 1}
		group.Offerings = append(group.Offerings, like.Sizes(threeZones, 2, 4, 8, 16, 32, 48, 64, 96)...)
	}
	w := pt.NewWorld(b, group)
	w.Deploy(pt.App{Name: "web", On: w.Nodes(), CPU: "2", Ownership: plimsollv1.Ownership_OWNERSHIP_NONE})
	w.Run(0)
	listed := w.Groups()[0]
	relisted := func(offerings []*plimsollv1.Offering) []*plimsollv1.NodeGroup {
		return []*plimsollv1.NodeGroup{{
			Id: listed.GetId(), MaxSize: listed.GetMaxSize(), TargetSize: listed.GetTargetSize(), Template: listed.GetTemplate(), Instances: listed.GetInstances(), Offerings: offerings,
		}}
	}
	run := func(name string, change func()) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				change()
				w.Planner.Plan(w.Now)
			}
		})
	}
	run("no change", func() {})
	run("group read again", func() { w.Planner.SetGroups(relisted(listed.GetOfferings())) })
	repriced := proto.CloneOf(listed).GetOfferings()
	run("new prices", func() { w.Planner.SetGroups(relisted(slices.Clone(repriced))) })
	for i := range 200 {
		w.Deploy(pt.App{Name: "huge" + strconv.Itoa(i), Replicas: 1, CPU: strconv.Itoa(500 + i)})
	}
	w.Run(0)
	run("200 pods that fit none", func() {})
	run("the same with a report", func() { w.Report() })
}
