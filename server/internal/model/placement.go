package model

import (
	"maps"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/component-helpers/nodedeclaredfeatures"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
)

// placement is the rules that depend on a node alone, not on the pods in the cluster.
// They are judged once for each shape of node.
type placement struct {
	key         string
	affinity    nodeaffinity.RequiredNodeAffinity
	tolerations []corev1.Toleration
	nodeName    string
	features    []string
	// also holds what a move asks of a node's labels beyond the pod's spec. It is nil for a class's own placement.
	also func(labels.Set) bool
	// byName is set if a rule reads a node's name, so that no two real nodes are alike to it.
	byName         bool
	toleratesDrain bool

	verdicts   []verdict
	generation uint32
}

// verdict has a bit for each static filter that refuses a node.
type verdict uint8

const (
	judged verdict = 1 << iota
	refusedCordon
	refusedName
	refusedTaint
	refusedAffinity
	refusedFeatures
)

// shapeTable numbers the distinct combinations of taints, features and the labels that some rule reads.
type shapeTable struct {
	// generation rises when the numbers start over, which outdates every cached verdict.
	generation uint32
	readKeys   map[string]bool
	keyOrder   []string
	ids        map[string]int32
}

func (t *shapeTable) restart() {
	t.generation++
	clear(t.ids)
}

// SelectsBy reports whether any pod's selector or affinity, or a rule for its move, has chosen nodes by a label other than the hostname.
func (m *Model) SelectsBy(key string) bool { return m.shapes.readKeys[key] }

// read makes nodes that differ in a label differ in shape.
func (t *shapeTable) read(key string) {
	if !t.readKeys[key] {
		t.readKeys[key], t.keyOrder = true, append(t.keyOrder, key)
		t.restart()
	}
}

func (t *shapeTable) classify(l *look) {
	var key strings.Builder
	for _, name := range t.keyOrder {
		if value, set := l.object.Labels[name]; set {
			key.WriteString(name + "=" + value + "\x00")
		}
	}
	for _, taint := range l.object.Spec.Taints {
		key.WriteString("\x01" + taint.Key + "\x00" + taint.Value + "\x00" + string(taint.Effect))
	}
	if l.object.Spec.Unschedulable {
		key.WriteString("\x02")
	}
	key.WriteString("\x03" + strings.Join(l.object.Status.DeclaredFeatures, "\x00"))
	id, known := t.ids[key.String()]
	if !known {
		id = int32(len(t.ids))
		t.ids[key.String()] = id
	}
	l.shape, l.generation = id, t.generation
}

// anyVersion makes the framework infer every feature that it knows.
var anyVersion = version.MajorMinor(1, 0)

func (m *Model) acquirePlacement(pod *corev1.Pod) *placement {
	rules := corev1.PodSpec{NodeSelector: pod.Spec.NodeSelector, Tolerations: pod.Spec.Tolerations, NodeName: pod.Spec.NodeName}
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil {
		required := affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		rules.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}}
	}
	var features []string
	framework := nodedeclaredfeatures.DefaultFramework
	if inferred, err := framework.InferForPodScheduling(&nodedeclaredfeatures.PodInfo{Spec: &pod.Spec}, anyVersion); err == nil {
		features, _ = framework.Unmap(inferred)
	}
	// Generated marshalling sorts map keys, so equal rules give equal bytes.
	encoded, _ := rules.Marshal()
	key := string(encoded) + strings.Join(features, ",")
	return m.placements.acquire(key, func() *placement {
		p := &placement{
			key: key, affinity: nodeaffinity.GetRequiredNodeAffinity(pod), tolerations: rules.Tolerations,
			nodeName: rules.NodeName, features: features, byName: rules.NodeName != "",
		}
		p.toleratesDrain = p.tolerates(&corev1.Taint{Key: drainrule.DrainTaint, Value: "0", Effect: corev1.TaintEffectNoSchedule})
		m.readLabels(p, &pod.Spec)
		return p
	})
}

// requiredTerms returns those of a required node affinity, of which a node must meet one.
func requiredTerms(spec *corev1.PodSpec) []corev1.NodeSelectorTerm {
	if a := spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		return a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	}
	return nil
}

func (m *Model) readLabels(p *placement, spec *corev1.PodSpec) {
	keys := slices.Collect(maps.Keys(spec.NodeSelector))
	for _, term := range requiredTerms(spec) {
		p.byName = p.byName || len(term.MatchFields) > 0
		for _, requirement := range term.MatchExpressions {
			keys = append(keys, requirement.Key)
		}
	}
	for _, key := range keys {
		if key == corev1.LabelHostname {
			p.byName = true
		} else {
			m.shapes.read(key)
		}
	}
}

func (m *Model) verdict(p *placement, l *look) verdict {
	if p.byName {
		return p.judge(l.object)
	}
	if l.generation != m.shapes.generation {
		m.shapes.classify(l)
	}
	if p.generation != m.shapes.generation {
		p.verdicts, p.generation = nil, m.shapes.generation
	}
	for int(l.shape) >= len(p.verdicts) {
		p.verdicts = append(p.verdicts, 0)
	}
	if p.verdicts[l.shape] == 0 {
		p.verdicts[l.shape] = p.judge(l.object)
	}
	return p.verdicts[l.shape]
}

func (p *placement) judge(node *corev1.Node) verdict {
	v := judged
	if node.Spec.Unschedulable && !p.tolerates(&corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}) {
		v |= refusedCordon
	}
	if p.nodeName != "" && p.nodeName != node.Name {
		v |= refusedName
	}
	if p.untolerated(node) != nil {
		v |= refusedTaint
	}
	if matches, _ := p.affinity.Match(node); !matches || (p.also != nil && !p.also(node.Labels)) {
		v |= refusedAffinity
	}
	if p.missingFeature(node) != "" {
		v |= refusedFeatures
	}
	return v
}

func (p *placement) tolerates(taint *corev1.Taint) bool {
	// The API server admits Gt and Lt only where they are enabled.
	return schedulinghelpers.TolerationsTolerateTaint(logr.Discard(), p.tolerations, taint, true)
}

func (p *placement) untolerated(node *corev1.Node) *corev1.Taint {
	for i := range node.Spec.Taints {
		if taint := &node.Spec.Taints[i]; !p.tolerates(taint) {
			return taint
		}
	}
	return nil
}

func (p *placement) missingFeature(node *corev1.Node) string {
	for _, feature := range p.features {
		if !slices.Contains(node.Status.DeclaredFeatures, feature) {
			return feature
		}
	}
	return ""
}
