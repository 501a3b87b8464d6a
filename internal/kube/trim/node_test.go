package trim

import (
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
)

func TestANodeKeepsWhatCallsForItsReplacement(t *testing.T) {
	node := Build(decode(t, `{apiVersion: v1, kind: Node, metadata: {name: n1, annotations: {plimsoll.dev/replace: "true"}}, status: {conditions: [
		{type: Ready, status: "True"}, {type: MemoryPressure, status: "False"}, {type: DiskPressure, status: "True"},
		{type: GPUHealthy, status: "False", lastTransitionTime: "2026-01-02T00:00:00Z"}]}}`)...).GetNodes()[0]
	conditions := node.GetConditions()
	if !node.GetReady() || node.GetAnnotations()[drainrule.Replace] != "true" || len(conditions) != 2 ||
		conditions[0].GetType() != "DiskPressure" || conditions[1].GetStatus() != "False" || conditions[1].GetChangeTime().AsTime().Day() != 2 {
		t.Errorf("got %v", node)
	}
}
