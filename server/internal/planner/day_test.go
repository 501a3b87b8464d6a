package planner_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/utils/ptr"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

var days = flag.Int("days", 1, "how many seeded days to simulate")

const (
	dayBoot = 90 * second
	// longestGrace is how long after a fall in load its room may come free.
	longestGrace = minute
	// delivering is how long an order takes until its pods run, those that a replacement moves included.
	delivering = dayBoot + 90*second
	// mostOvertaken is the share of the nodes bought that a change of load may leave unused.
	mostOvertaken = 0.03
)

// service is an app whose load follows the sun.
type service struct {
	pt.App

	cpus float64
	// night and noon are its replicas at the trough and the peak, and peakHour is when the peak is.
	night, noon, peakHour float64
}

func services() []service {
	return []service{
		{pt.App{Name: "web", CPU: "500m", Memory: "1Gi", Spread: pt.Zone, MaxUnavailable: new(3)}, 0.5, 12, 60, 13},
		{pt.App{Name: "api", CPU: "1", Memory: "3Gi", MaxUnavailable: new(2)}, 1, 6, 36, 15},
		{pt.App{Name: "cache", CPU: "1", Memory: "6Gi", Apart: pt.Host, MaxUnavailable: new(1)}, 1, 2, 5, 14},
		{pt.App{Name: "worker", CPU: "2", Memory: "4Gi", Grace: minute}, 2, 1, 14, 20},
		{pt.App{Name: "batch", CPU: "3", Memory: "8Gi", Grace: 30 * second}, 3, 0, 8, 3},
	}
}

// day plays 24 hours in which each service's load is read every ten minutes. A replica count may at most
// double every 30 s. With ahead set, the planner is told the count that the load calls for, and api keeps headroom.
type day struct {
	*pt.World

	t      *testing.T
	random *rand.Rand
	ahead  bool
	// patient has the load keep still after each order, so that nothing unforeseen can excuse an unused node.
	patient bool
	// speculative holds the times at which nodes were ordered for pods that did not exist.
	speculative map[time.Time]bool
	// steps holds the times at which a replica count or a forecast changed.
	steps    []time.Time
	cpuHours float64
}

func newDay(t *testing.T, seed uint64, ahead bool) *day {
	var groups []pt.Group
	for _, zone := range []string{"a", "b", "c"} {
		groups = append(groups,
			pt.Group{ID: "small-" + zone, Zone: zone, Nodes: 1, Price: 0.2, Boot: dayBoot},
			pt.Group{ID: "large-" + zone, Zone: zone, CPU: "16", Memory: "64Gi", Price: 0.7, Boot: dayBoot})
	}
	d := &day{World: pt.NewWorld(t, groups...), t: t, random: rand.New(rand.NewPCG(seed, 0)), ahead: ahead, speculative: map[time.Time]bool{}}
	d.Paced, d.OnPlan = true, d.inspect
	d.Deploy(pt.App{Name: "agent", CPU: "200m", Ownership: plimsollv1.Ownership_OWNERSHIP_DAEMON_SET})
	for _, s := range services() {
		if ahead && s.Name == "api" {
			s.Headroom = &plimsollv1.Headroom{Amount: &plimsollv1.Headroom_Percent{Percent: 10}}
		}
		d.Deploy(s.App)
	}
	return d
}

func (d *day) inspect() {
	if d.ahead && len(d.Plan.GetResizes()) > 0 && slices.ContainsFunc(d.Report().GetWaiting(), func(entry *plimsollv1.WaitingPods) bool {
		kind := entry.GetKind()
		return entry.GetProspect() == plimsollv1.Prospect_PROSPECT_NODE_COMING &&
			(kind == plimsollv1.DemandKind_DEMAND_KIND_FORECAST || kind == plimsollv1.DemandKind_DEMAND_KIND_HEADROOM)
	}) {
		d.speculative[d.Now] = true
	}
	var draining []string
	for _, removal := range d.Plan.GetRemovals() {
		if removal.GetStage() == plimsollv1.RemovalStage_REMOVAL_STAGE_DRAIN {
			draining = append(draining, removal.GetNodeName())
		}
	}
	for _, s := range services() {
		if s.MaxUnavailable == nil || len(draining) <= *s.MaxUnavailable {
			continue
		}
		hosts := d.Spread(s.Name, pt.Host)
		if hit := slices.DeleteFunc(slices.Clone(draining), func(node string) bool { return hosts[node] == 0 }); len(hit) > *s.MaxUnavailable {
			d.t.Fatalf("at %s, %v are drained at once under a budget of %d pods of %s", d.Now, hit, *s.MaxUnavailable, s.Name)
		}
	}
}

// load returns the replicas that a service needs now: its daily curve, noise of a tenth, and now and then a spike.
func (d *day) load(s service) int {
	hours := float64(d.Now.Hour()) + float64(d.Now.Minute())/60
	level := s.night + (s.noon-s.night)*(1+math.Cos((hours-s.peakHour)*math.Pi/12))/2
	level *= 0.9 + 0.2*d.random.Float64()
	if d.random.IntN(50) == 0 {
		level *= 3
	}
	return int(math.Round(level))
}

// period plays ten minutes. The services read their load two minutes apart.
func (d *day) period() {
	for _, s := range services() {
		load := d.load(s)
		// Now and then the metrics call for far more, and take it back before any pod is created.
		if blip := d.random.IntN(100) == 0; blip && d.ahead {
			d.step(s, func(app *pt.App) { app.Forecast = new(int32(3 * load)) })
		}
		d.Run(30 * second)
		for range 3 {
			d.step(s, func(app *pt.App) {
				app.Replicas = min(load, max(4, 2*app.Replicas))
				if d.ahead {
					app.Forecast = new(int32(load))
				}
			})
			d.Run(30 * second)
		}
		d.cpuHours += float64(load) * s.cpus / 6
	}
}

func (d *day) step(s service, change func(*pt.App)) {
	for d.patient && len(d.Orders) > 0 && d.Now.Sub(d.Orders[len(d.Orders)-1].Time) < delivering {
		d.Run(10 * second)
	}
	d.Edit(s.Name, func(app *pt.App) {
		replicas, forecast := app.Replicas, ptr.Deref(app.Forecast, 0)
		if change(app); app.Replicas != replicas || ptr.Deref(app.Forecast, 0) != forecast {
			d.steps = append(d.steps, d.Now)
		}
	})
}

// overtaken reports whether an order was for a replacement, and the load changed before its nodes were up.
func (d *day) overtaken(order pt.Order) bool {
	return reason.CheaperNodes.Is(order.Reason) && slices.ContainsFunc(d.steps, func(step time.Time) bool {
		return !step.Before(order.Time.Add(-longestGrace)) && !step.After(order.Time.Add(dayBoot))
	})
}

// unused splits the nodes that were bought and removed without running a pod by why they were ordered.
func (d *day) unused() (wasted, overtaken, speculative []string) {
	for _, order := range d.Orders {
		for _, node := range order.Machines {
			switch entry := fmt.Sprint(node, " at ", order.Time.Sub(pt.Epoch), ": ", order.Reason.GetMessage()); {
			case !slices.Contains(d.Unused, node):
			case d.speculative[order.Time]:
				speculative = append(speculative, entry)
			case d.overtaken(order):
				overtaken = append(overtaken, entry)
			default:
				wasted = append(wasted, entry)
			}
		}
	}
	return wasted, overtaken, speculative
}

func sum(counts map[string]int) (total int) {
	for _, n := range counts {
		total += n
	}
	return total
}

func eachDay(t *testing.T, test func(t *testing.T, d *day)) {
	t.Parallel()
	for seed := range uint64(*days) {
		for name, ahead := range map[string]bool{"pending pods only": false, "forecasts and headroom": true} {
			t.Run(fmt.Sprintf("seed %d, %s", seed, name), func(t *testing.T) {
				t.Parallel()
				test(t, newDay(t, seed, ahead))
			})
		}
	}
}

// play runs the day and the rest after it. The world checks each plan against the budget on nodes, and inspect against the disruption budgets.
func (d *day) play() {
	for range 24 * 6 {
		d.period()
	}
	d.t.Logf("%.0f node-hours cost %.2f (the CPU requested costs %.2f at the best rate); pods waited %.0f s; %d nodes bought, %d pods evicted",
		d.NodeHours, d.Cost, d.cpuHours*0.7/16, d.Waited.Seconds(), sum(d.Bought), sum(d.Evicted))
	d.Run(hour)
	d.WantStill(24 * hour)
	d.Want("pending pods", d.Pending(), 0)
}

// No planner can foresee that a node's pods will be scaled away while its replacement boots. So a few such nodes may go unused.
func TestDayOfRisingAndFallingLoad(t *testing.T) {
	eachDay(t, func(t *testing.T, d *day) {
		d.play()
		wasted, overtaken, speculative := d.unused()
		t.Logf("%d nodes unused after a lapsed forecast or as headroom, and %d after an overtaken replacement; %d drains, %d given back",
			len(speculative), len(overtaken), len(d.Drains), d.GivenBack)
		d.WantNone("nodes bought and removed unused", wasted)
		if bought := sum(d.Bought); float64(len(overtaken)) > mostOvertaken*float64(bought) {
			t.Errorf("of %d nodes bought, too many replacements went unused:\n%s", bought, strings.Join(overtaken, "\n"))
		}
	})
}

func TestDayWithNoSurpriseDuringABootWastesNoNode(t *testing.T) {
	eachDay(t, func(_ *testing.T, d *day) {
		d.patient = true
		d.play()
		wasted, overtaken, _ := d.unused()
		d.WantNone("nodes bought and removed unused", append(wasted, overtaken...))
	})
}
