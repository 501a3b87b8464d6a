package model

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// podMatcher selects pods by namespace and labels.
type podMatcher struct {
	namespaces []string
	// namespaceLabels selects further namespaces. It is nil if there are none.
	namespaceLabels labels.Selector
	labels          labels.Selector
}

func (p podMatcher) String() string {
	text := strings.Join(p.namespaces, ",") + "|" + selectorText(p.labels)
	if p.namespaceLabels != nil {
		text += "|" + selectorText(p.namespaceLabels)
	}
	return text
}

// selectorText tells a selector of nothing from one of everything, which print alike.
func selectorText(selector labels.Selector) string {
	if _, selectable := selector.Requirements(); !selectable {
		return "<nothing>"
	}
	return selector.String()
}

// podSet is the classes that match all of some matchers. Matching happens when a class or a set
// appears, so placing a pod only follows pointers.
type podSet struct {
	key      string
	matchers []podMatcher
	// anchors are labels of which a member must have one. A set with none has the zero label.
	anchors []label
	members map[*Class]struct{}
	// counters count the members.
	counters []*counter
	// repellers count the pods whose anti-affinity is against the members.
	repellers []*counter
	budgets   []*Budget
}

type label struct{ key, value string }

// podIndex finds the sets of a new class and the classes of a new set without trying every pair.
type podIndex struct {
	sets           shared[*podSet]
	setsByAnchor   map[label][]*podSet
	classesByLabel map[label]map[*Class]struct{}
	counters       shared[*counter]
	// readKeys are the label keys that some selector has read, and ownKeys those that some pod has of its own.
	readKeys, ownKeys map[string]bool
	// stale is set when a key joins both, so that pods need their variants again.
	stale bool
}

func newPodIndex() podIndex {
	return podIndex{
		setsByAnchor: map[label][]*podSet{}, classesByLabel: map[label]map[*Class]struct{}{},
		readKeys: map[string]bool{}, ownKeys: map[string]bool{},
	}
}

func (x *podIndex) read(key string) {
	if !x.readKeys[key] {
		x.readKeys[key] = true
		x.stale = x.stale || x.ownKeys[key]
	}
}

func (m *Model) matches(set *podSet, c *Class) bool {
	m.meter.Spend(10)
	namespace := c.Object.Namespace
	for _, matcher := range set.matchers {
		inScope := slices.Contains(matcher.namespaces, namespace) ||
			(matcher.namespaceLabels != nil && matcher.namespaceLabels.Matches(labels.Set(m.namespaces[namespace])))
		if !inScope || !matcher.labels.Matches(labels.Set(c.Object.Labels)) {
			return false
		}
	}
	return true
}

func (m *Model) acquireSet(matchers ...podMatcher) *podSet {
	var key strings.Builder
	for _, matcher := range matchers {
		key.WriteString(matcher.String() + ";")
	}
	return m.index.sets.acquire(key.String(), func() *podSet {
		set := &podSet{key: key.String(), matchers: matchers, members: map[*Class]struct{}{}}
		set.anchors = m.index.anchor(matchers)
		for _, anchor := range set.anchors {
			m.index.setsByAnchor[anchor] = append(m.index.setsByAnchor[anchor], set)
			for c := range m.index.classesByLabel[anchor] {
				m.enrol(set, c)
			}
		}
		return set
	})
}

// anchor picks the required label that the fewest classes have, and notes every key that is read.
func (x *podIndex) anchor(matchers []podMatcher) []label {
	best, fewest := []label{{}}, len(x.classesByLabel[label{}])+1
	for _, matcher := range matchers {
		requirements, _ := matcher.labels.Requirements()
		for _, requirement := range requirements {
			x.read(requirement.Key())
			if op := requirement.Operator(); op != selection.In && op != selection.Equals {
				continue
			}
			var anchors []label
			classes := 0
			for _, value := range requirement.Values().List() {
				anchors = append(anchors, label{requirement.Key(), value})
				classes += len(x.classesByLabel[label{requirement.Key(), value}])
			}
			if classes < fewest {
				best, fewest = anchors, classes
			}
		}
	}
	return best
}

func (m *Model) enrol(set *podSet, c *Class) {
	if m.matches(set, c) {
		set.members[c] = struct{}{}
		c.sets = append(c.sets, set)
	}
}

func (m *Model) releaseSet(set *podSet) {
	if !m.index.sets.release(set.key) {
		return
	}
	for c := range set.members {
		c.sets = without(c.sets, set)
	}
	for _, anchor := range set.anchors {
		if m.index.setsByAnchor[anchor] = without(m.index.setsByAnchor[anchor], set); len(m.index.setsByAnchor[anchor]) == 0 {
			delete(m.index.setsByAnchor, anchor)
		}
	}
}

func classLabels(c *Class) []label {
	all := append(make([]label, 0, len(c.Object.Labels)+1), label{})
	for key, value := range c.Object.Labels {
		if key != "" {
			all = append(all, label{key, value})
		}
	}
	return all
}

func (m *Model) linkClass(c *Class) {
	for _, l := range classLabels(c) {
		m.index.classesByLabel[l] = withEntry(m.index.classesByLabel[l], c, struct{}{})
		for _, set := range m.index.setsByAnchor[l] {
			m.enrol(set, c)
		}
	}
}

func (m *Model) unlinkClass(c *Class) {
	for _, l := range classLabels(c) {
		dropEntry(m.index.classesByLabel, l, c)
	}
	for _, set := range c.sets {
		delete(set.members, c)
	}
	c.sets = nil
}

// setNamespaceLabels matches the namespace's classes anew, as selectors of namespaces may see it differently.
func (m *Model) setNamespaceLabels(name string, next map[string]string) {
	if maps.Equal(m.namespaces[name], next) {
		return
	}
	if m.namespaces[name] = next; next == nil {
		delete(m.namespaces, name)
	}
	for _, c := range slices.Collect(maps.Keys(m.index.classesByLabel[label{}])) {
		if c.Object.Namespace == name {
			m.countClass(c, -1)
			m.unlinkClass(c)
			m.linkClass(c)
			m.countClass(c, 1)
		}
	}
}

func (m *Model) countClass(c *Class, change int) {
	for _, pod := range c.pods {
		if pod.Node != nil && pod.Node.joined {
			m.count(pod.Node, pod, change)
		}
	}
}
