package server_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// withCatalogue adds the group "cheap", whose spot offerings cost less than a node of "general".
func withCatalogue(t *testing.T, test func(*testing.T, *backend)) {
	synctest.Test(t, func(t *testing.T) {
		test(t, serveInsecure(t, sim.New(sim.Config{Groups: []sim.Group{sim.CatalogueGroup("cheap"), sim.DefaultGroups()[0]}})))
	})
}

func TestAKnownCatalogueIsNotListedAgain(t *testing.T) {
	withCatalogue(t, func(t *testing.T, b *backend) {
		list := func(known string) *plimsollv1.NodeGroup {
			reply, err := b.ListNodeGroups(t.Context(), &plimsollv1.ListNodeGroupsRequest{KnownCatalogues: map[string]string{"cheap": known}})
			must(t, err)
			return reply.GetGroups()[0]
		}
		version := list("").GetCatalogueVersion()
		if got := list(version); len(got.GetOfferings()) > 0 || got.GetCatalogueVersion() != version || got.GetMaxSize() == 0 {
			t.Errorf("a caller who has the offerings got %v", got)
		}
		if got := len(list("an older one").GetOfferings()); got != 24 {
			t.Errorf("a caller who lacks them got %d", got)
		}
	})
}

func TestOnlyAControllerThatCanLaunchIsAskedTo(t *testing.T) {
	for want, capabilities := range map[string][]plimsollv1.Capability{"cheap": wire.Capabilities(), "general": nil} {
		withCatalogue(t, func(t *testing.T, b *backend) {
			c := b.join(&plimsollv1.Hello{ClusterUid: "ours", Capabilities: capabilities}, 1)
			c.idle(time.Second)
			resizes := c.plan().GetResizes()
			if len(resizes) != 1 || resizes[0].GetGroupId() != want || (resizes[0].GetRequestId() != "") != (want == "cheap") {
				t.Errorf("got %v, want an order from %s", resizes, want)
			}
		})
	}
}

func TestABadOfferingInAGivenSnapshotIsNamed(t *testing.T) {
	withCatalogue(t, func(t *testing.T, b *backend) {
		group := &plimsollv1.NodeGroup{Id: "g", Offerings: []*plimsollv1.Offering{{Id: "x", HourlyPrice: new(-1.0)}}}
		_, err := b.GetPlan(t.Context(), &plimsollv1.GetPlanRequest{Snapshot: &plimsollv1.Snapshot{Groups: []*plimsollv1.NodeGroup{group}}})
		wantError(t, err, wire.InvalidArgument, `snapshot.groups[0].offerings[0] "x": hourly_price`)
	})
}
