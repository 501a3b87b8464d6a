package execute

import (
	"maps"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

func labelling(uid string) *plimsollv1.Plan {
	return &plimsollv1.Plan{NodeLabels: []*plimsollv1.NodeLabels{{NodeName: "n1", NodeUid: uid, Labels: map[string]string{"type": "large", "spot": "yes"}}}}
}

func (r *rig) wantLabels(want map[string]string) {
	r.t.Helper()
	if got := r.node("n1").Labels; !maps.Equal(got, want) {
		r.t.Fatalf("got the labels %v, want %v", got, want)
	}
}

func TestLabelsAreAddedToTheRightNodeAndOverwriteNothing(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		own := func(node *corev1.Node) { node.Labels = map[string]string{"type": ""} }
		r.editNode("n1", own)
		r.offer(time.Minute, labelling("an earlier node of that name"))
		r.wantLabels(map[string]string{"type": ""})
		for range 2 {
			r.offer(time.Minute, labelling("n1"))
			r.wantLabels(map[string]string{"type": "", "spot": "yes"})
			r.editNode("n1", own)
		}
	})
}

func TestADryRunLabelsNothing(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.offer(time.Minute, labelling("n1"))
		r.wantLabels(nil)
	}, func(o *Options) { o.DryRun = true })
}
