package model

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const seeds = 40

func (m *Model) sortedPods() []*Pod { return slices.SortedFunc(m.pods.all(), ByKey) }

// describe writes down all that a caller can observe, and the counts behind it.
func (m *Model) describe(t *testing.T) []string {
	var lines []string
	for _, node := range m.Nodes() {
		used, _ := node.Devices.Use()
		lines = append(lines, fmt.Sprint(node.Name, node.Free[:builtInResources], node.Reschedulable, len(node.Simulated), len(node.holders), node.Fenced, used))
		for _, pod := range m.sortedPods() {
			refusal := m.Refusal(pod, node)
			if fits := m.Fits(pod, node); !node.Fenced && fits != (refusal == nil) {
				t.Fatalf("Fits says %v of %s on %s, and Refusal says %v", fits, pod.Wire.GetKey(), node.Name, refusal)
			}
			line := fmt.Sprint(pod.Wire.GetKey(), " on ", node.Name, " ", refusal.GetMessage(), len(pod.Class.Budgets()))
			for _, rule := range pod.Class.spreads {
				line += fmt.Sprint(" spread ", rule.at(node), rule.minimum(1), len(rule.spread.nodes))
			}
			for _, c := range slices.Concat(pod.Class.attracts, pod.Class.avoids, pod.Class.repels) {
				line += fmt.Sprint(" term ", c.at(node))
			}
			lines = append(lines, line)
		}
	}
	return lines
}

func wantSame(t *testing.T, seed int, got, want []string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("seed %d:\n got %s\nwant %s", seed, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("seed %d: got %d lines, want %d", seed, len(got), len(want))
	}
}

func TestIncrementalModelEqualsARebuiltOne(t *testing.T) {
	for seed := range seeds {
		r := newRandomCluster(t, seed)
		for range 4 {
			for range 40 {
				r.change()
			}
			rebuilt := New()
			if err := rebuilt.Apply(r.model.Export()); err != nil {
				t.Fatal(err)
			}
			wantSame(t, seed, r.model.describe(t), rebuilt.describe(t))
		}
	}
}

// whatIf takes one random step of any kind, and returns the nodes that there are after it.
func (r *randomCluster) whatIf(nodes []*Node, template *Template) []*Node {
	m, node, pod := r.model, pick(r, nodes...), pick(r, r.model.sortedPods()...)
	switch r.IntN(8) {
	case 0:
		return append(slices.Clip(nodes), m.AddNode(template))
	case 1:
		m.Fence(node)
	case 2:
		if node.Wire != nil && node.joined {
			m.Hide(node)
		}
	case 3:
		m.UnscheduleSimulated(node)
	case 4:
		m.Reserve(node, pod.Need.Requests)
	case 5:
		if pod.Node != nil {
			m.Unschedule(pod)
		}
	default:
		m.Place(m.Successor(pod), node, 1)
	}
	return nodes
}

func grownCluster(t *testing.T, seed int) (*randomCluster, *Template) {
	r := newRandomCluster(t, seed)
	for range 120 {
		r.change()
	}
	r.setNode()
	r.setPod()
	design := &NodeSpec{Labels: map[string]string{corev1.LabelTopologyZone: "z9"}, Allocatable: map[string]string{"cpu": "4", "pods": "10"}}
	template, err := r.model.NewTemplate("new", design, []*Class{r.model.Class(r.classes[0])})
	if err != nil {
		t.Fatal(err)
	}
	return r, template
}

func TestRollbackRestoresTheModelExactly(t *testing.T) {
	for seed := range seeds {
		r, template := grownCluster(t, seed)
		var marks []Mark
		var states [][]string
		nodes := r.model.Nodes()
		for range 3 {
			marks, states = append(marks, r.model.Mark()), append(states, r.model.describe(t))
			for range 15 {
				nodes = r.whatIf(nodes, template)
			}
		}
		if slices.Equal(r.model.describe(t), states[0]) {
			t.Fatalf("seed %d: the what-if changed nothing", seed)
		}
		for i, mark := range slices.Backward(marks) {
			r.model.Rollback(mark)
			wantSame(t, seed, r.model.describe(t), states[i])
		}
	}
}

func TestLineupFindsWhatAPlainScanFinds(t *testing.T) {
	for seed := range seeds {
		r, _ := grownCluster(t, seed)
		m := r.model
		omitted := make([]bool, m.NodeIDs())
		omitted[pick(r, m.Nodes()...).ID] = r.oneIn(2)
		nodes := slices.DeleteFunc(slices.Clone(m.Nodes()), func(node *Node) bool { return omitted[node.ID] })
		lineups := []*Lineup{m.Lineup(slices.Clone(nodes)), m.ClusterLineup(omitted)}
		for range 20 {
			trial := m.Mark()
			for range 3 {
				pod := m.Successor(pick(r, m.sortedPods()...))
				want := slices.DeleteFunc(slices.Clone(nodes), func(node *Node) bool { return !m.Fits(pod, node) })
				for i, lineup := range lineups {
					if got := slices.Collect(lineup.Fitting(pod)); !slices.Equal(got, want) {
						t.Fatalf("seed %d: lineup %d finds %d nodes, and a scan %d", seed, i, len(got), len(want))
					}
				}
				if len(want) > 0 {
					m.Place(pod, want[0], 1)
				}
			}
			if r.oneIn(2) {
				m.Rollback(trial)
			}
			lineups[0].Settle()
			lineups[1].Settle()
		}
	}
}

func TestEmptiedModelHoldsNothing(t *testing.T) {
	for seed := range seeds {
		r, _ := grownCluster(t, seed)
		m := r.model
		m.describe(t)
		all := m.Export()
		removal := &plimsollv1.ClusterChanges{RemovedPodClasses: r.classes, RemovedObjects: all.GetObjects()}
		for _, pod := range all.GetPods() {
			removal.RemovedPods = append(removal.RemovedPods, pod.GetKey())
		}
		for _, node := range all.GetNodes() {
			removal.RemovedNodes = append(removal.RemovedNodes, node.GetName())
		}
		r.apply(removal)
		m.roster.ordered()
		held := map[string]int{
			"things": m.Size(), "sets": len(m.index.sets.entries), "counters": len(m.index.counters.entries), "topologies": len(m.topologies.entries),
			"anchors": len(m.index.setsByAnchor), "labels": len(m.index.classesByLabel), "placements": len(m.placements.entries) - 1,
			"nodes": len(m.Nodes()), "node IDs": m.NodeIDs() - len(m.roster.free), "priorities": len(m.byPriority),
			"hostnames": len(m.topologyKey(corev1.LabelHostname).domains.entries),
		}
		if maps.DeleteFunc(held, func(_ string, count int) bool { return count == 0 }); len(held) > 0 {
			t.Fatalf("seed %d: the model still holds %v", seed, held)
		}
	}
}

func TestHugeExponentIsRefusedOnlyInAQuantity(t *testing.T) {
	const hash = "12e345678"
	add := func(text string) (*Model, error) {
		m := New()
		return m, m.Apply(&plimsollv1.ClusterChanges{PodClasses: []*plimsollv1.PodClass{{Id: "c", PodJson: text}}})
	}
	if m, err := add(`{"metadata":{"labels":{"commit":"` + hash + `"}}}`); err != nil || m.Class("c").Object.Labels["commit"] != hash {
		t.Errorf("a label that looks like a number was not kept: %v", err)
	}
	for _, amount := range []string{`"1e-999999999"`, `1e-999999999`, `"1.E+999999999"`} {
		if _, err := add(`{"spec":{"overhead":{"cpu":` + amount + `}}}`); err == nil || !strings.Contains(err.Error(), "pod_classes[0].pod_json") {
			t.Errorf("%s: got %v, want an error that names the field", amount, err)
		}
	}
}

func TestPodsWhoseDigestsCollideStayApart(t *testing.T) {
	table := podTable{byDigest: map[uint64]*Pod{}}
	colliding := func(key string) *Pod {
		pod := readPod(&plimsollv1.Pod{Key: "a"})
		pod.Key = key
		return pod
	}
	a, b, c, again := colliding("a"), colliding("b"), colliding("c"), colliding("b")
	if table.put(a) != nil || table.put(b) != nil || table.put(c) != nil || table.put(again) != b {
		t.Fatal("a pod replaced one of another key, or not its own")
	}
	table.remove(c)
	if got := slices.SortedFunc(table.all(), ByKey); !slices.Equal(got, []*Pod{a, again}) || table.count != 2 || table.get("a") != a {
		t.Errorf("the table counts %d pods and holds %v", table.count, got)
	}
}

func TestALineupFindsRoomThatComesBackAmongManyFullNodes(t *testing.T) {
	tried := 0
	for seed := range seeds {
		r, template := grownCluster(t, seed)
		m := r.model
		pod, lineup := m.Successor(pick(r, m.sortedPods()...)), m.Lineup(nil)
		var nodes []*Node
		for range 80 {
			nodes = append(nodes, m.AddNode(template))
			lineup.Append(nodes[len(nodes)-1])
		}
		if !pod.Class.Plain() || !m.Fits(pod, nodes[0]) {
			continue
		}
		tried++
		wantRoomOn := func(want []*Node) {
			t.Helper()
			if got := slices.Collect(lineup.Roomy(pod)); !slices.Equal(got, want) {
				t.Fatalf("seed %d: %d nodes have room, want %d", seed, len(got), len(want))
			}
		}
		fill := func(nodes []*Node) {
			for _, node := range nodes {
				m.Place(pod, node, node.Free.Copies(pod.Need.Requests))
			}
		}
		fill(nodes[:10])
		mark := m.Mark()
		fill(nodes[10:70])
		wantRoomOn(nodes[70:])
		m.Rollback(mark)
		wantRoomOn(nodes[10:])
		fill(nodes[10:])
		wantRoomOn(nil)
		m.UnscheduleSimulated(nodes[5])
		wantRoomOn(nodes[5:6])
	}
	if tried == 0 {
		t.Fatal("no seed had a pod that fits a new node")
	}
}
