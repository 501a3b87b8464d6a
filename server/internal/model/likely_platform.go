package model

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Doubt is the platforms that a pod which needs a new node should not get one of, while another would do.
// Pods with the same doubts have equal values, and the zero value doubts none.
type Doubt struct {
	// values holds each platform key's, each between two zero bytes.
	values [len(platformKeys)]string
}

// Covers reports whether a new node of the template would be of a doubted platform.
func (d Doubt) Covers(t *Template) bool {
	for i, value := range platformOf(t.node.Labels()) {
		if strings.Contains(d.values[i], "\x00"+value+"\x00") && value != "" {
			return true
		}
	}
	return false
}

type doubtKey struct {
	class    *Class
	workload *Workload
}

// PlatformDoubt returns the platforms that a pod's spec does not name, and that nothing suggests it would start on.
func (m *Model) PlatformDoubt(pod *Pod) (doubt Doubt) {
	if !m.platforms.mixed {
		return doubt
	}
	key := doubtKey{pod.Class, pod.Workload}
	if known, found := m.platforms.doubts[key]; found {
		return known
	}
	for i, label := range platformKeys {
		likely := m.likelyValues(pod, label)
		for _, value := range m.platforms.values[i] {
			if len(likely) > 0 && !slices.Contains(likely, value) && !namesLabel(&pod.Class.Object.Spec, label, value) {
				doubt.values[i] += "\x00" + value + "\x00"
			}
		}
	}
	m.platforms.doubts = withEntry(m.platforms.doubts, key, doubt)
	return doubt
}

// likelyValues returns a platform label's values where the pod's ready replicas run. Without any, an image is taken
// to be for Linux, and for the architectures that the cluster has.
func (m *Model) likelyValues(pod *Pod, label string) (values []string) {
	add := func(node *Node) {
		if value := node.Labels()[label]; value != "" && !slices.Contains(values, value) {
			values = append(values, value)
		}
	}
	for _, other := range pod.Class.pods {
		if pod.Workload != nil && other.Workload == pod.Workload && other.Ready() && other.Node.look != nil {
			add(other.Node)
		}
	}
	if len(values) > 0 {
		return values
	}
	if label == corev1.LabelOSStable {
		return []string{string(corev1.Linux)}
	}
	if m.platforms.architectures == nil {
		for _, node := range m.Nodes() {
			add(node)
		}
		m.platforms.architectures = values
	}
	return m.platforms.architectures
}
