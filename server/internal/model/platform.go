package model

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// The scheduler does not know what an image was built for, so a pod with no selector fits nodes on which it cannot start.

// platformKeys are the labels that make up a platform.
var platformKeys = [...]string{corev1.LabelOSStable, corev1.LabelArchStable}

// platform holds a node's value for each of the keys. A missing label is no evidence either way.
type platform [len(platformKeys)]string

func platformOf(nodeLabels map[string]string) (p platform) {
	for i, key := range platformKeys {
		p[i] = nodeLabels[key]
	}
	return p
}

// Platform names the node's operating system and architecture, as in linux/arm64.
func (n *Node) Platform() string {
	p := platformOf(n.Labels())
	return p[0] + "/" + p[1]
}

// platforms is what nodes and templates have shown of them.
type platforms struct {
	// values holds each key's, sorted. Mixed is set once a key has two: until then no move can change a platform.
	values [len(platformKeys)][]string
	mixed  bool
	// The rest is cached until the cluster changes. The architectures are those of real nodes.
	proven        map[provenKey]*Need
	doubts        map[doubtKey]Doubt
	architectures []string
}

type provenKey struct {
	need     *Need
	workload *Workload
	from     platform
}

func (ps *platforms) note(nodeLabels map[string]string) {
	for i, value := range platformOf(nodeLabels) {
		if at, known := slices.BinarySearch(ps.values[i], value); !known && value != "" {
			ps.values[i] = slices.Insert(ps.values[i], at, value)
			ps.mixed = ps.mixed || len(ps.values[i]) > 1
			ps.forgetEvidence()
		}
	}
}

func (ps *platforms) forgetEvidence() { ps.proven, ps.doubts, ps.architectures = nil, nil, nil }

// onProvenPlatforms narrows a moved pod's need to the platforms that its spec names, or that it or a like replica runs on.
func (m *Model) onProvenPlatforms(pod *Pod, need *Need) *Need {
	if !m.platforms.mixed || pod.Node == nil || pod.Node.look == nil {
		return need
	}
	key := provenKey{need, pod.Workload, platformOf(pod.Node.Labels())}
	if known := m.platforms.proven[key]; known != nil {
		return known
	}
	proven := need
	if unproven := m.unprovenValues(pod, key.from); len(unproven[0])+len(unproven[1]) > 0 {
		isUnproven := func(nodeLabels labels.Set) bool {
			p := platformOf(nodeLabels)
			return slices.Contains(unproven[0], p[0]) || slices.Contains(unproven[1], p[1])
		}
		for _, label := range platformKeys {
			m.shapes.read(label)
		}
		proven = m.narrowNeed(need, fmt.Sprint("not on ", unproven), func(nodeLabels labels.Set) bool { return !isUnproven(nodeLabels) })
		proven.narrowing.unproven = m.narrowNeed(need, fmt.Sprint("only on ", unproven), isUnproven)
	}
	m.platforms.proven = withEntry(m.platforms.proven, key, proven)
	return proven
}

// unprovenValues asks only the replicas of the pod's own class: another revision may have another image.
func (m *Model) unprovenValues(pod *Pod, from platform) (unproven [len(platformKeys)][]string) {
	for i, key := range platformKeys {
		if from[i] == "" {
			continue
		}
		for _, value := range m.platforms.values[i] {
			runsThere := func(other *Pod) bool {
				return other.Workload == pod.Workload && other.Ready() && other.Node.look != nil && other.Node.Labels()[key] == value
			}
			if value != from[i] && !namesLabel(&pod.Class.Object.Spec, key, value) && (pod.Workload == nil || !slices.ContainsFunc(pod.Class.pods, runsThere)) {
				unproven[i] = append(unproven[i], value)
			}
		}
	}
	return unproven
}

// namesLabel reports whether a spec selects, prefers or tolerates that very value of a platform's key, or of its beta form.
func namesLabel(spec *corev1.PodSpec, key, value string) bool {
	isKey := func(other string) bool { return other == key || other == "beta."+key }
	if spec.NodeSelector[key] == value || spec.NodeSelector["beta."+key] == value ||
		slices.ContainsFunc(spec.Tolerations, func(t corev1.Toleration) bool { return isKey(t.Key) && t.Value == value }) {
		return true
	}
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return false
	}
	var rules []corev1.NodeSelectorRequirement
	for _, term := range requiredTerms(spec) {
		rules = append(rules, term.MatchExpressions...)
	}
	for _, term := range spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
		rules = append(rules, term.Preference.MatchExpressions...)
	}
	return slices.ContainsFunc(rules, func(rule corev1.NodeSelectorRequirement) bool {
		return isKey(rule.Key) && rule.Operator == corev1.NodeSelectorOpIn && slices.Contains(rule.Values, value)
	})
}
