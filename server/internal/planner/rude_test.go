package planner_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

var clusters = flag.Int("clusters", 12, "how many seeded rude clusters to play")

const (
	// mostBoots is how long a pod that some group could run may wait, in boots of the cluster's slowest group.
	mostBoots = 10
	// mostMarks is how often one node may get the soft taint once demand is steady.
	mostMarks = 3

	hugePages    = "hugepages-2Mi"
	csiZoneLabel = "topology.ebs.csi.aws.com/zone"
)

var threeZones = []string{"a", "b", "c"}

// rudeCluster is a cluster in which nodes finish late, people and clouds meddle, and workloads misbehave.
type rudeCluster struct {
	*pt.World

	random *rand.Rand
	groups []pt.Group
	// boot is the longest that a node takes from its order to being finished.
	boot time.Duration
	// zoneLabel is the label by which volumes name their zone.
	zoneLabel string
	// services are the apps that can be scaled.
	services []string
	serial   int
	// calm is when the last mishap that is under way will be over.
	calm time.Time
}

func newRudeCluster(t *testing.T, seed int) *rudeCluster {
	return newRudeClusterOf(t, seed, (*rudeCluster).drawGroups)
}

func newRudeClusterOf(t *testing.T, seed int, drawGroups func(*rudeCluster)) *rudeCluster {
	c := &rudeCluster{random: rand.New(rand.NewPCG(uint64(seed), 2))}
	c.zoneLabel = pick(c.random, pt.Zone, csiZoneLabel)
	drawGroups(c)
	c.World = pt.NewWorld(t, c.groups...)
	c.Paced, c.Lifelike, c.Patience = true, true, mostBoots*c.boot
	c.Random = rand.New(rand.NewPCG(uint64(seed), 3))
	c.Deploy(pt.App{Name: "agent", CPU: "200m", Ownership: plimsollv1.Ownership_OWNERSHIP_DAEMON_SET})
	if c.oneIn(4) {
		c.cutStreamEvery(9 * minute)
	}
	for range 3 {
		c.deployService()
	}
	return c
}

func (c *rudeCluster) oneIn(n int) bool { return c.random.IntN(n) == 0 }

func (c *rudeCluster) drawGroups() {
	if c.oneIn(2) {
		c.addGroup(pt.Group{ID: "main", Zones: threeZones, Nodes: 3, Min: c.random.Int32N(3), Price: 0.2})
	} else {
		for _, zone := range threeZones {
			c.addGroup(pt.Group{ID: "main" + zone, Zone: zone, Nodes: 1, Min: c.random.Int32N(2), Price: 0.2})
		}
	}
	for _, group := range []pt.Group{
		{ID: "spot", Zones: threeZones, Price: 0.08},
		{ID: "large", Zone: "a", CPU: "16", Memory: "64Gi", Price: 0.7},
		{ID: "fast", Zone: "b", Price: 0.3, Labels: map[string]string{"disk": "fast"}, Resources: map[string]string{hugePages: "1Gi"}, Late: []string{"disk", hugePages}},
		{ID: "gpu", Zone: "c", Price: 2, Taint: "gpu", Resources: map[string]string{pt.GPU: "2"}},
	} {
		if c.oneIn(2) {
			group.Nodes = c.random.IntN(2)
			c.addGroup(group)
		}
	}
}

func (c *rudeCluster) addGroup(g pt.Group) {
	g.Max = 60
	g.Boot, g.BootSpread = pick(c.random, minute, 2*minute), pick(c.random, 10*second, 90*second)
	g.NotReady, g.WarmUp = pick(c.random, 0, 20*second), pick(c.random, 0, 5*second, 40*second)
	g.StartupTaint = pick(c.random, "", "", "node.cilium.io/agent-not-ready", "example.com/setting-up")
	if len(g.Zones) > 0 {
		g.Astray = pick(c.random, 0, 0.15)
	}
	if c.zoneLabel != pt.Zone {
		g.ZoneLabel = c.zoneLabel
	}
	c.groups, c.boot = append(c.groups, g), max(c.boot, g.LongestStart())
}

func (c *rudeCluster) play(events int) {
	kinds := []func(){
		c.deployService, c.deployService, c.deployJob, c.deployStuck, c.undeploy, c.scale, c.scale, c.scale,
		c.taint, c.cordon, c.upgrade, c.reclaim, c.crash, c.cutStream,
	}
	for range events {
		pick(c.random, kinds...)()
		c.Run(pick(c.random, 0, second, 20*second, 2*minute, 11*minute))
	}
}

// deploy gives an app its name, its size, and now and then a webhook that changes it.
func (c *rudeCluster) deploy(app pt.App) string {
	c.serial++
	app.Name, app.Replicas = fmt.Sprint("app", c.serial), 1+c.random.IntN(6)
	app.CPU, app.Memory = pick(c.random, "100m", "500m", "1", "3"), pick(c.random, "1Gi", "5Gi")
	app.Lag, app.Grace = pick(c.random, 0, second), pick(c.random, 5*second, 30*second)
	if c.oneIn(5) {
		app.Admit = pick(c.random,
			func(pod *pt.App) { pod.CPU = "2" },
			func(pod *pt.App) { pod.CPU, pod.Memory = "50m", "512Mi" },
			func(pod *pt.App) { pod.Selector = map[string]string{"disk": "fast"} })
	}
	c.Deploy(app)
	return app.Name
}

func (c *rudeCluster) deployService() {
	c.services = append(c.services, c.deploy(pick(c.random,
		pt.App{}, pt.App{MaxUnavailable: new(1), StartUp: 20 * second},
		pt.App{Spread: pt.Zone}, pt.App{Spread: pt.Host}, pt.App{Apart: pt.Host},
		pt.App{Selector: map[string]string{"disk": "fast"}}, pt.App{Requests: map[string]string{hugePages: "512Mi"}},
		pt.App{Requests: map[string]string{pt.GPU: "1"}, Tolerates: "gpu"},
		pt.App{Ordered: true, StartUp: 20 * second, Volume: c.volume()},
	)))
}

// volume returns one in the zone of some node, as a volume is made where its first pod lands.
func (c *rudeCluster) volume() *corev1.PersistentVolumeSpec {
	zone := c.Node(c.anyNode()).GetLabels()[c.zoneLabel]
	if zone == "" {
		return pt.CSIVolume(nil)
	}
	return pt.CSIVolume(map[string]string{c.zoneLabel: zone})
}

func (c *rudeCluster) deployJob() {
	c.deploy(pt.App{Runs: pick(c.random, minute, 15*minute, 40*minute)})
}

func (c *rudeCluster) deployStuck() {
	c.services = append(c.services, c.deploy(pick(c.random,
		pt.App{Ordered: true, NeverReady: true}, pt.App{Ordered: true, Refused: true},
		pt.App{CreationFailure: "a webhook denies it"}, pt.App{Selector: map[string]string{"disk": "none such"}},
	)))
}

func (c *rudeCluster) undeploy() {
	if len(c.services) > 1 {
		at := c.random.IntN(len(c.services))
		c.Undeploy(c.services[at])
		c.services = slices.Delete(c.services, at, at+1)
	}
}

func (c *rudeCluster) scale() { c.Scale(pick(c.random, c.services...), c.random.IntN(10)) }

// anyNode returns "" if there is none. Nothing happens to such a node.
func (c *rudeCluster) anyNode() string {
	if nodes := c.Nodes(); len(nodes) > 0 {
		return pick(c.random, nodes...)
	}
	return ""
}

// nodesOfAGroup returns the nodes of the group of some node.
func (c *rudeCluster) nodesOfAGroup() []string {
	group := func(name string) string { return c.Node(name).GetLabels()[pt.GroupLabel] }
	chosen := group(c.anyNode())
	return slices.DeleteFunc(c.Nodes(), func(name string) bool { return group(name) != chosen })
}

// unsettled notes that a mishap goes on for a while.
func (c *rudeCluster) unsettled(d time.Duration) {
	if end := c.Now.Add(d); end.After(c.calm) {
		c.calm = end
	}
}

func (c *rudeCluster) later(d time.Duration, do func()) {
	c.After(d, do)
	c.unsettled(d)
}

func (c *rudeCluster) taint() {
	key, lasts := pick(c.random, "example.com/maintenance", "node.kubernetes.io/disk-pressure"), pick(c.random, minute, 8*minute, 30*minute)
	for _, node := range pick(c.random, []string{c.anyNode()}, c.nodesOfAGroup()) {
		c.Taint(node, key)
		c.later(lasts, func() { c.Untaint(node, key) })
	}
}

func (c *rudeCluster) cordon() {
	node := c.anyNode()
	if c.oneIn(2) {
		c.Cordon(node, true)
	} else {
		c.Evacuate(node)
	}
	if c.oneIn(2) {
		c.later(pick(c.random, minute, 15*minute), func() { c.Cordon(node, false) })
	}
}

// upgrade taints all of a group's nodes for good, as EKS does, and then drains one after the other.
func (c *rudeCluster) upgrade() {
	for i, node := range c.nodesOfAGroup() {
		c.Taint(node, "eks.amazonaws.com/nodegroup")
		c.later(time.Duration(i+1)*minute, func() { c.Evacuate(node) })
	}
}

func (c *rudeCluster) reclaim() {
	notice, replace := pick(c.random, 0, 30*second, 2*minute), c.oneIn(2)
	for _, node := range pick(c.random, []string{c.anyNode()}, []string{c.anyNode()}, c.nodesOfAGroup()) {
		c.ReclaimSpot(node, notice, replace)
	}
	c.unsettled(notice + minute)
}

func (c *rudeCluster) crash() {
	c.Crash(c.anyNode())
	c.unsettled(6 * minute)
}

func (c *rudeCluster) cutStream() {
	if c.oneIn(2) {
		c.Restart()
	} else {
		c.CutStream(pick(c.random, second, 30*second))
	}
}

// cutStreamEvery stands for a proxy that limits the life of a connection.
func (c *rudeCluster) cutStreamEvery(period time.Duration) {
	c.After(period, func() {
		c.CutStream(second)
		c.cutStreamEvery(period)
	})
}

// comeToRest waits until demand is steady, and gives the planner an hour from then.
func (c *rudeCluster) comeToRest() {
	c.Run(max(c.calm.Sub(c.Now), 0))
	for c.Working() {
		c.Run(minute)
	}
	clear(c.Marked)
	c.Run(hour)
	c.WantNone("empty nodes", c.Idle())
	c.WantStill(3 * hour)
	var flipped []string
	for node, marks := range c.Marked {
		if marks > mostMarks {
			flipped = append(flipped, node)
		}
	}
	c.WantNone("nodes whose taint flipped", flipped)
}

// The world checks each plan as it is made, and each waiting pod against mostBoots.
func TestRudeClusterNeitherStallsNorHoards(t *testing.T) {
	t.Parallel()
	var total struct {
		sync.Mutex

		bought, unused int
		boots          float64
	}
	t.Cleanup(func() {
		t.Logf("%d of %d nodes bought were never used (%.1f%%); the longest wait was %.1f boots",
			total.unused, total.bought, 100*float64(total.unused)/float64(max(total.bought, 1)), total.boots)
	})
	for seed := range *clusters {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			c := newRudeCluster(t, seed)
			c.play(20)
			c.comeToRest()
			c.WantNone("pods whose work was lost", c.Lost)
			total.Lock()
			defer total.Unlock()
			total.bought += sum(c.Bought)
			total.unused += len(c.NeverUsed())
			total.boots = max(total.boots, float64(c.LongestWait)/float64(c.boot))
		})
	}
}
