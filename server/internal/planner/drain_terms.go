package planner

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// expectedPods names the pods that a drain was judged by, so that the controller can tell if the node has others.
func expectedPods(node *model.Node) *plimsollv1.ExpectedPods {
	expected := &plimsollv1.ExpectedPods{}
	for _, pod := range node.AppendTenants(nil) {
		expected.Uids = append(expected.Uids, pod.Wire.GetUid())
	}
	slices.Sort(expected.Uids)
	return expected
}

// loadBalancerWait is 30s on the defaults.
func loadBalancerWait(settings *config.Planning) *durationpb.Duration {
	if set := settings.Removal.LoadBalancerWait; set != nil {
		return durationpb.New(set.Duration)
	}
	return durationpb.New(min(settings.UnneededAfter.Duration/20, time.Minute))
}
