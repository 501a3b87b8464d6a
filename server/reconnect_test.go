package server_test

import (
	"testing"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// joinWithAnEmptyNode opens a stream on a cluster in which general-2 is unneeded.
func (b *backend) joinWithAnEmptyNode(hello *plimsollv1.Hello) *controller {
	b.t.Helper()
	cluster := fullCluster(0)
	cluster.Pods = cluster.Pods[:1]
	c := b.greet(hello)
	c.change(cluster)
	c.endSnapshot()
	return c
}

func (c *controller) wantStage(want plimsollv1.RemovalStage) {
	c.t.Helper()
	if removals := c.plan().GetRemovals(); len(removals) != 1 || removals[0].GetStage() != want {
		c.t.Errorf("the removals are %v, want one at %v", removals, want)
	}
}

func TestANodeGoesOnTimeHoweverStreamsEnd(t *testing.T) {
	for name, test := range map[string]struct {
		hello *plimsollv1.Hello
		end   func(*backend, *controller)
	}{
		"cut":         {hello(1), func(_ *backend, c *controller) { c.cut() }},
		"fenced":      {hello(1), func(*backend, *controller) {}},
		"dry run cut": {dryHello("ours"), func(_ *backend, c *controller) { c.cut(); pass(0) }},
		"cut again in the snapshot": {hello(1), func(b *backend, c *controller) {
			c.cut()
			b.greet(hello(1)).cut()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			withBackend(t, func(_ *testing.T, b *backend, _ *sim.Provider) {
				c := b.joinWithAnEmptyNode(test.hello)
				for range 3 {
					c.idle(3 * time.Minute)
					test.end(b, c)
					c = b.joinWithAnEmptyNode(test.hello)
				}
				c.idle(55 * time.Second)
				c.wantStage(plimsollv1.RemovalStage_REMOVAL_STAGE_WAIT)
				c.idle(10 * time.Second)
				c.wantStage(plimsollv1.RemovalStage_REMOVAL_STAGE_DRAIN)
			})
		})
	}
}

func TestTimeThatNoLiveControllerVouchedForDoesNotCount(t *testing.T) {
	for name, test := range map[string]struct {
		first *plimsollv1.Hello
		gap   time.Duration
	}{
		"a long gap": {hello(1), 3 * time.Minute},
		"a dry run":  {dryHello("ours"), 0},
	} {
		t.Run(name, func(t *testing.T) {
			withBackend(t, func(_ *testing.T, b *backend, _ *sim.Provider) {
				c := b.joinWithAnEmptyNode(test.first)
				c.idle(9 * time.Minute)
				c.cut()
				pass(test.gap)
				c = b.joinWithAnEmptyNode(hello(1))
				c.idle(9 * time.Minute)
				c.wantStage(plimsollv1.RemovalStage_REMOVAL_STAGE_WAIT)
			})
		})
	}
}

func TestANodeThatFilledBetweenStreamsStays(t *testing.T) {
	withBackend(t, func(t *testing.T, b *backend, _ *sim.Provider) {
		c := b.joinWithAnEmptyNode(hello(1))
		c.idle(9*time.Minute + 30*time.Second)
		c.cut()
		pass(time.Minute)
		c = b.join(hello(1), 0)
		c.idle(time.Minute)
		for _, plan := range c.received() {
			if len(plan.GetRemovals()) > 0 {
				t.Errorf("got %v", plan)
			}
		}
	})
}

func TestANewControllersCapOnDrainsReplacesTheLastOnes(t *testing.T) {
	withBackend(t, func(_ *testing.T, b *backend, _ *sim.Provider) {
		c := b.joinWithAnEmptyNode(&plimsollv1.Hello{ClusterUid: "ours", MaxDrains: "0"})
		c.idle(11 * time.Minute)
		c = b.joinWithAnEmptyNode(hello(1))
		c.idle(11 * time.Minute)
		c.wantStage(plimsollv1.RemovalStage_REMOVAL_STAGE_DRAIN)
	})
}
