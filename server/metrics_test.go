package server_test

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
)

func TestMetricsShowAgesAndARotationsProgress(t *testing.T) {
	withBackend(t, func(_ *testing.T, b *backend, _ *sim.Provider) {
		c := b.join(hello(1), 0)
		cluster := fullCluster(0)
		for i, node := range cluster.GetNodes() {
			node.Annotations = map[string]string{drainrule.Replace: "true"}
			node.CreateTime = timestamppb.New(time.Now().Add(-time.Duration(i+1) * time.Hour))
		}
		c.change(cluster)
		pass(2 * time.Second)
		b.wantMetrics(
			`plimsoll_group_oldest_node_age_seconds{group="general"} 7202`,
			`plimsoll_group_replacements{cause="request",group="general",stage="replacing"} 1`,
			`plimsoll_group_replacements{cause="request",group="general",stage="waiting"} 1`,
		)
	})
}
