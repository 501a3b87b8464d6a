package planner_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/planner"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

// machines is so few that provider IDs are often shared, moved between groups, or matched by nothing.
const machines = 12

// muddle changes nodes and instances independently of each other, as no cloud would.
type muddle struct {
	t       *testing.T
	random  *rand.Rand
	planner *planner.Planner
	groups  []*plimsollv1.NodeGroup
	now     time.Time
}

func (m *muddle) machine() string { return "m" + strconv.Itoa(m.random.IntN(machines)) }

func (m *muddle) apply(changes *plimsollv1.ClusterChanges) {
	if err := m.planner.Apply(changes); err != nil {
		m.t.Fatal(err)
	}
}

func (m *muddle) setNode() {
	node := (&pt.Group{ID: "any"}).Node(m.machine(), pick(m.random, pt.LongAgo, m.now))
	node.Ready, node.Unschedulable = m.random.IntN(5) > 0, m.random.IntN(3) == 0
	switch m.random.IntN(8) {
	case 0:
		node.ProviderId = ""
	case 1:
		node.ProviderId = "test://" + m.machine()
	case 2:
		node.Uid += "-again"
	case 3:
		node.Annotations = map[string]string{drainrule.ScaleDownDisabled: "true"}
	}
	m.apply(&plimsollv1.ClusterChanges{Nodes: []*plimsollv1.Node{node}})
}

func (m *muddle) removeNode() {
	m.apply(&plimsollv1.ClusterChanges{RemovedNodes: []string{m.machine()}})
}

// bindPod also keeps the model's record of a node alive while the node is away.
func (m *muddle) bindPod() {
	app := &pt.App{Name: "web"}
	m.apply(&plimsollv1.ClusterChanges{
		PodClasses: []*plimsollv1.PodClass{app.Class()}, Pods: []*plimsollv1.Pod{app.Pod(m.random.IntN(4), m.machine(), pt.LongAgo)},
	})
}

// moveInstance takes an instance out of most groups that list it, and may put it into one.
func (m *muddle) moveInstance() {
	name, into := m.machine(), m.random.IntN(len(m.groups)+1)
	m.groups = slices.Clone(m.groups)
	for i, old := range m.groups {
		g := proto.CloneOf(old)
		if i == into || m.random.IntN(6) > 0 {
			g.Instances = slices.DeleteFunc(g.Instances, func(listed *plimsollv1.Instance) bool { return listed.GetId() == pt.InstanceID(name) })
		}
		if i == into {
			state := pick(m.random, plimsollv1.InstanceState_INSTANCE_STATE_RUNNING, plimsollv1.InstanceState_INSTANCE_STATE_RUNNING,
				plimsollv1.InstanceState_INSTANCE_STATE_CREATING, plimsollv1.InstanceState_INSTANCE_STATE_DELETING)
			g.Instances = append(g.Instances, &plimsollv1.Instance{Id: pt.InstanceID(name), ProviderId: "test://" + name, State: state})
		}
		if g.TargetSize = int32(len(g.GetInstances())); !proto.Equal(g, old) {
			m.groups[i] = g
		}
	}
	m.planner.SetGroups(m.groups)
}

func (m *muddle) deletable(p *planner.Planner) (text string) {
	for _, g := range m.groups {
		for _, listed := range g.GetInstances() {
			blocker, dead := p.DeletionBlocker(g.GetId(), listed.GetId(), m.now)
			text += fmt.Sprintln(g.GetId(), listed.GetId(), p.NodeOf(g.GetId(), listed.GetId(), m.now).GetName(), dead, blocker.GetMessage())
		}
	}
	return text
}

// The planner counts again only the groups that a change concerns. A new one counts them all.
func TestNodesAndInstancesMatchWhateverTheOrderOfChanges(t *testing.T) {
	eachSeries(t, func(t *testing.T, seed int) {
		settings := config.DefaultPlanning()
		settings.Limits.Nodes = new(machines)
		m := &muddle{t: t, random: rand.New(rand.NewPCG(uint64(seed), 2)), planner: planner.New(settings), now: pt.Epoch}
		for _, id := range []string{"a", "b", "c"} {
			m.groups = append(m.groups, (&pt.Group{ID: id}).Listing())
		}
		m.planner.SetGroups(m.groups)
		for range 100 {
			for range m.random.IntN(4) {
				pick(m.random, m.setNode, m.setNode, m.removeNode, m.bindPod, m.moveInstance, m.moveInstance)()
			}
			m.now = m.now.Add(pick(m.random, 0, second, minute, 6*minute))
			plan := m.planner.Settle(m.now)
			rebuilt := replay(t, m.planner.Snapshot())
			wantSameText(t, "the plan", actions(plan), actions(rebuilt.Plan(m.now)))
			wantSameText(t, "what may be deleted", m.deletable(m.planner), m.deletable(rebuilt))
			m.planner.SetGroups(m.groups)
			wantSameText(t, "the report", account(t, m.planner, m.planner.Settle(m.now)), account(t, rebuilt, rebuilt.Settle(m.now)))
		}
	})
}
