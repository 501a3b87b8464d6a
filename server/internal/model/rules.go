package model

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/utils/ptr"
)

// rules are a class's hard topology spread, affinity and anti-affinity. Preferences are left out.
type rules struct {
	spreads []spreadRule
	// attracts has a counter for each affinity term. All count the pods that match every term.
	attracts []*counter
	// avoids counts the pods that each anti-affinity term is against, and repels the pods that have the term.
	avoids, repels []*counter
}

type spreadRule struct {
	*counter
	maxSkew, minDomains int32
	// self is 1 if the pod matches its own selector.
	self       int32
	selectsAll bool
	// waived is set while pods are placed by quota, and the skew is only checked afterwards.
	waived bool
}

func (r *rules) hasNoRules() bool { return len(r.spreads)+len(r.attracts)+len(r.avoids) == 0 }

// DependsOn reports whether it matters to the class where pods of another run, or of itself, beyond the room that they take.
func (c *Class) DependsOn(other *Class) bool {
	counts := func(term *counter) bool { return slices.Contains(other.sets, term.set) }
	if c == other {
		// One rule that keeps like pods apart leaves as many places in whatever order they come.
		return c.DrawnTo(c) || len(c.spreads)+len(c.avoids) > 1
	}
	return c.DrawnTo(other) || slices.ContainsFunc(c.avoids, counts) ||
		slices.ContainsFunc(c.spreads, func(rule spreadRule) bool { return counts(rule.counter) }) || (len(c.ports) > 0 && len(other.ports) > 0)
}

func (m *Model) acquireRules(c *Class) error {
	err := m.acquireSpreads(c)
	affinity := c.Object.Spec.Affinity
	if affinity == nil {
		return err
	}
	if affinity.PodAffinity != nil {
		terms := affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		matchers := make([]podMatcher, len(terms))
		for i := range terms {
			var invalid error
			matchers[i], invalid = m.termMatcher(&terms[i], c.Object)
			err = errors.Join(err, invalid)
		}
		for i := range terms {
			c.attracts = append(c.attracts, m.acquireCounter(m.acquireSet(matchers...), terms[i].TopologyKey, nil, false))
		}
	}
	if affinity.PodAntiAffinity != nil {
		for _, term := range affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
			matcher, invalid := m.termMatcher(&term, c.Object)
			err = errors.Join(err, invalid)
			c.avoids = append(c.avoids, m.acquireCounter(m.acquireSet(matcher), term.TopologyKey, nil, false))
			c.repels = append(c.repels, m.acquireCounter(m.acquireSet(matcher), term.TopologyKey, nil, true))
		}
	}
	return err
}

func (m *Model) acquireSpreads(c *Class) (err error) {
	hard := slices.DeleteFunc(slices.Clone(c.Object.Spec.TopologySpreadConstraints), func(constraint corev1.TopologySpreadConstraint) bool {
		return constraint.WhenUnsatisfiable != corev1.DoNotSchedule
	})
	keys := make([]string, len(hard))
	for i, constraint := range hard {
		keys[i] = constraint.TopologyKey
	}
	for _, constraint := range hard {
		selector, invalid := parseSelector(constraint.LabelSelector)
		err = errors.Join(err, invalid)
		selector = m.narrow(selector, c.Object, constraint.MatchLabelKeys, selection.Equals)
		rule := spreadRule{maxSkew: constraint.MaxSkew, minDomains: ptr.Deref(constraint.MinDomains, 1)}
		if selector.Matches(labels.Set(c.Object.Labels)) {
			rule.self = 1
		}
		if rule.selectsAll = selector.Empty(); rule.selectsAll {
			// To the scheduler an empty selector matches the pod itself, yet counts no pod.
			selector = labels.Nothing()
		}
		var refusals verdict
		if ptr.Deref(constraint.NodeAffinityPolicy, corev1.NodeInclusionPolicyHonor) == corev1.NodeInclusionPolicyHonor {
			refusals |= refusedAffinity
		}
		if ptr.Deref(constraint.NodeTaintsPolicy, corev1.NodeInclusionPolicyIgnore) == corev1.NodeInclusionPolicyHonor {
			refusals |= refusedTaint
		}
		set := m.acquireSet(podMatcher{namespaces: []string{c.Object.Namespace}, labels: selector})
		rule.counter = m.acquireCounter(set, constraint.TopologyKey, m.acquireTopology(constraint.TopologyKey, keys, c.Need.placement, refusals), false)
		c.spreads = append(c.spreads, rule)
	}
	return err
}

func (m *Model) releaseRules(c *Class) {
	for _, rule := range c.spreads {
		m.releaseCounter(rule.counter)
	}
	for _, held := range slices.Concat(c.attracts, c.avoids, c.repels) {
		m.releaseCounter(held)
	}
}

func (m *Model) termMatcher(term *corev1.PodAffinityTerm, pod *corev1.Pod) (podMatcher, error) {
	selector, err := parseSelector(term.LabelSelector)
	// The API server merges these keys into the selector when it creates a pod. A template has yet to go through that.
	requirements, _ := selector.Requirements()
	merged := func(key string) bool {
		return slices.ContainsFunc(requirements, func(r labels.Requirement) bool { return r.Key() == key })
	}
	selector = m.narrow(selector, pod, slices.DeleteFunc(slices.Clone(term.MatchLabelKeys), merged), selection.In)
	selector = m.narrow(selector, pod, slices.DeleteFunc(slices.Clone(term.MismatchLabelKeys), merged), selection.NotIn)

	matcher := podMatcher{namespaces: term.Namespaces, labels: selector}
	if term.NamespaceSelector != nil {
		var invalid error
		matcher.namespaceLabels, invalid = parseSelector(term.NamespaceSelector)
		err = errors.Join(err, invalid)
	} else if len(term.Namespaces) == 0 {
		matcher.namespaces = []string{pod.Namespace}
	}
	return matcher, err
}

// narrow adds a requirement for each of the keys that the pod has a label of.
func (m *Model) narrow(selector labels.Selector, pod *corev1.Pod, keys []string, operator selection.Operator) labels.Selector {
	for _, key := range keys {
		m.index.read(key)
		if value, set := pod.Labels[key]; set {
			if requirement, err := labels.NewRequirement(key, operator, []string{value}); err == nil {
				selector = selector.Add(*requirement)
			}
		}
	}
	return selector
}

// parseSelector returns a selector of nothing along with an error.
func parseSelector(selector *metav1.LabelSelector) (labels.Selector, error) {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing(), err
	}
	return parsed, nil
}

// skewedBy returns the first spread constraint that refuses the node.
func (r *rules) skewedBy(node *Node) *spreadRule {
	for i := range r.spreads {
		if rule := &r.spreads[i]; rule.refuses(node) {
			return rule
		}
	}
	return nil
}

// spreadBy returns the first spread constraint over a key, or nil.
func (r *rules) spreadBy(key *topologyKey) *spreadRule {
	for i := range r.spreads {
		if r.spreads[i].key == key {
			return &r.spreads[i]
		}
	}
	return nil
}

// refuses gives the same answer for all nodes of a domain.
func (r *spreadRule) refuses(node *Node) bool {
	return r.key.domainOf(node) == noDomain || (!r.waived && r.skew(node) > r.maxSkew)
}

func (r *spreadRule) skew(node *Node) int32 { return r.at(node) + r.self - r.minimum(r.minDomains) }

// unattracted returns the first affinity term that the node does not meet.
func (c *Class) unattracted(node *Node) *counter {
	var unmet *counter
	anywhere := false
	for _, term := range c.attracts {
		if term.key.domainOf(node) == noDomain {
			return term
		}
		if unmet == nil && term.at(node) == 0 {
			unmet = term
		}
		anywhere = anywhere || term.occupied > 0
	}
	// The first of a set of pods that are drawn to each other may go anywhere.
	if unmet != nil && !anywhere && slices.Contains(c.sets, unmet.set) {
		return nil
	}
	return unmet
}

func occupied(counters []*counter, node *Node) *counter {
	for _, c := range counters {
		if c.at(node) > 0 {
			return c
		}
	}
	return nil
}

// repelledBy returns an anti-affinity term of the pods near the node that is against the class.
func (c *Class) repelledBy(node *Node) *counter {
	for _, set := range c.sets {
		if term := occupied(set.repellers, node); term != nil {
			return term
		}
	}
	return nil
}
