package drainrecord

import (
	"maps"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
)

func TestARecordTakesOnlyItsOwnTaintWithIt(t *testing.T) {
	foreign := corev1.Taint{Key: drainrule.CandidateTaint, Value: "1", Effect: corev1.TaintEffectPreferNoSchedule}
	node := &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{foreign}}}
	for _, phase := range []Phase{Evicting, Drained, Deleting} {
		record := Record{Phase: phase, Group: "g", Instance: "i", Started: time.Unix(100, 0).UTC()}
		Write(node, record)
		if got := Read(node); got != record || len(node.Spec.Taints) != 2 || node.Spec.Taints[1].Key != drainrule.DrainTaint {
			t.Fatalf("%s: read %+v from %+v", phase, got, node)
		}
	}
	Write(node, Record{})
	if len(node.Annotations) != 0 || len(node.Spec.Taints) != 1 || node.Spec.Taints[0] != foreign {
		t.Errorf("left %+v", node)
	}
}

func TestTheLoadBalancersLabelIsLeftAsTheUserHadIt(t *testing.T) {
	const key = corev1.LabelNodeExcludeBalancers
	for _, c := range []struct {
		before map[string]string
		during string
	}{
		{nil, "plimsoll"},
		{map[string]string{key: ""}, ""},
		{map[string]string{key: "true"}, "true"},
		{map[string]string{key: "maintenance"}, "maintenance"},
		{map[string]string{key: "false"}, "plimsoll"},
	} {
		node := &corev1.Node{}
		node.Labels = maps.Clone(c.before)
		for _, phase := range []Phase{Evicting, Drained, Deleting} {
			record := Record{Phase: phase, Started: time.Unix(100, 0).UTC(), Excluded: time.Unix(100, 5).UTC()}
			Write(node, record)
			if value, set := node.Labels[key]; !set || value != c.during || Read(node) != record {
				t.Errorf("%v in phase %s: %+v", c.before, phase, node.ObjectMeta)
			}
		}
		if Write(node, Record{}); !maps.Equal(node.Labels, c.before) {
			t.Errorf("%v became %v", c.before, node.Labels)
		}
	}
}

func TestARecordOfAnotherVersionCountsAsNone(t *testing.T) {
	node := &corev1.Node{}
	node.Annotations = map[string]string{Annotation: `{"version":2,"phase":"Drained"}`}
	if got := Read(node); got != (Record{}) {
		t.Errorf("read %+v", got)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(`{"version":1,"phase":"Evicting","group":"g","instance":"i","started":"2026-01-01T00:00:00Z"}`)
	f.Add(`{"version":1,"phase":"Waiting","started":"0000-01-01T00:00:00.5+02:00"}`)
	f.Add(`{"version":1,"phase":"Drained","started":"2026-01-01T00:00:00Z","excluded":"9999-12-31T23:59:59-02:00","replacedLabel":"0"}`)
	f.Add(`null`)
	f.Fuzz(func(t *testing.T, text string) {
		node := &corev1.Node{}
		node.Annotations = map[string]string{Annotation: text}
		record := Read(node)
		Write(node, record)
		if again := Read(node); again.Phase != record.Phase || again.Instance != record.Instance || again != Read(node) {
			t.Fatalf("wrote %+v and read %+v", record, again)
		}
		if Write(node, Record{}); len(node.Spec.Taints) != 0 {
			t.Fatalf("left %+v", node.Spec.Taints)
		}
	})
}
