package planner

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// startupTaints are set on a new node by Kubernetes, cloud controllers and common network and storage agents.
var startupTaints = []string{
	corev1.TaintNodeNotReady, corev1.TaintNodeNetworkUnavailable,
	"node.cloudprovider.kubernetes.io/uninitialized", "node.cluster.x-k8s.io/uninitialized",
}

func (p *Planner) isStartupTaint(key string) bool {
	return slices.Contains(startupTaints, key) || slices.Contains(p.settings.StartupTaints, key) ||
		strings.HasSuffix(key, "/agent-not-ready") ||
		strings.HasPrefix(key, drainrule.StartupTaintPrefix) || strings.HasPrefix(key, drainrule.IgnoreTaintPrefix)
}

// isPassingTaint reports whether a taint tells of a node's state, and so says nothing of its group.
func (p *Planner) isPassingTaint(taint corev1.Taint) bool {
	return p.isStartupTaint(taint.Key) || taint.Key == drainrule.DrainTaint || strings.HasPrefix(taint.Key, drainrule.StatusTaintPrefix) ||
		strings.HasPrefix(taint.Key, "node.kubernetes.io/") || strings.HasPrefix(taint.Key, "node.cloudprovider.kubernetes.io/")
}

// stillLacks says what a Ready node is waiting for before it is what its group promises, or is empty.
func (p *Planner) stillLacks(g *group, node *model.Node) string {
	for _, taint := range node.Taints() {
		if p.isStartupTaint(taint.Key) {
			return "it has the start-up taint " + taint.Key
		}
	}
	if g.template == nil {
		return ""
	}
	for _, request := range p.model.Requests(g.template.Allocatable) {
		if name := p.model.ResourceName(request.Resource); model.IsExtended(name) && node.Allocatable.Of(request.Resource) == 0 {
			return "it does not advertise " + name
		}
	}
	promised := g.template.Devices.Counts()
	for _, driver := range slices.Sorted(maps.Keys(promised)) {
		if promised[driver] > 0 && node.Devices.Counts()[driver] == 0 {
			return "it has not published its devices of " + driver
		}
	}
	for _, taint := range node.Taints() {
		unexpected := !p.isPassingTaint(taint) && !slices.Contains(g.design.Taints, taint)
		if unexpected && !g.roll.reached(node.Wire.GetCreateTime().AsTime().Add(p.waits.unknownTaint)) {
			return "it has the taint " + taint.Key + ", which its group's template lacks"
		}
	}
	return ""
}
