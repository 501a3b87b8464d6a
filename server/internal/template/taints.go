package template

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
)

// startupTaints are set on a new node by Kubernetes, cloud controllers and common network and storage agents.
var startupTaints = []string{
	corev1.TaintNodeNotReady, corev1.TaintNodeNetworkUnavailable, drainrule.HeldTaint,
	"node.cloudprovider.kubernetes.io/uninitialized", "node.cluster.x-k8s.io/uninitialized",
}

// statusTaintPrefixes begin the keys that tell of one node's condition or of its end. The list only saves
// a trial node: a taint that it lacks is still not believed of new nodes for long.
var statusTaintPrefixes = []string{
	drainrule.DrainTaint, drainrule.StatusTaintPrefix, "node.kubernetes.io/", "node.cloudprovider.kubernetes.io/",
	"karpenter.sh/disrupted", "aws-node-termination-handler/", "cloud.google.com/impending-node-termination",
}

func (g *Group) isStartupTaint(key string) bool {
	return slices.Contains(startupTaints, key) || slices.Contains(g.settings.StartupTaints, key) ||
		strings.HasSuffix(key, "/agent-not-ready") ||
		strings.HasPrefix(key, drainrule.StartupTaintPrefix) || strings.HasPrefix(key, drainrule.IgnoreTaintPrefix)
}

// lasting leaves out the taints that tell of a node's state, and so say nothing of its group.
func (g *Group) lasting(taints []corev1.Taint) (kept []corev1.Taint) {
	for _, taint := range taints {
		status := slices.ContainsFunc(statusTaintPrefixes, func(prefix string) bool { return strings.HasPrefix(taint.Key, prefix) })
		if !status && !g.isStartupTaint(taint.Key) {
			kept = append(kept, taint)
		}
	}
	return kept
}

// hasTaint ignores values, which some agents set to a time or a name.
func hasTaint(taints []corev1.Taint, taint corev1.Taint) bool {
	return slices.ContainsFunc(taints, func(other corev1.Taint) bool { return other.MatchTaint(&taint) })
}
