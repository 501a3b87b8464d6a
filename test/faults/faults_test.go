// Package faults breaks Plimsoll's processes, its network and its cloud while a real cluster grows and
// shrinks, and checks after each fault that nothing was lost, bought twice or left behind. Meanwhile the cluster
// is rude in some way, or the provider's server is.
//
// The seed fixes the loads, the faults and the moments at which they strike. Timing does the rest.
package faults

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
)

var (
	faultCount   = flag.Int("faults", 2*max(len(rudeness), len(serverModes())), "how many faults to inject in all")
	clusterCount = flag.Int("clusters", 2, "how many clusters share the faults")
	replacements = flag.Int("replacements", len(clusterCauses)+len(providerCauses), "how many further faults strike while a node is being replaced")
	seed         = flag.Uint64("seed", 1, "decides the loads, the faults and their moments")
)

func TestSurvivesFaults(t *testing.T) {
	foreign := cluster.New(t, cluster.Options{NoControllerManager: true, NoScheduler: true, NoKubelets: true})
	faults := deal(rand.New(rand.NewPCG(*seed, 0)), catalogue, *faultCount)
	further := deal(rand.New(rand.NewPCG(*seed, 1<<32)), catalogue, *replacements)
	for index := range *clusterCount {
		t.Run(fmt.Sprint("cluster ", index), func(t *testing.T) {
			t.Parallel()
			// The first two clusters each take one kind of condition. Of any others, every second takes both at once.
			external := index%2 == 0
			r := newRig(t, foreign, rand.New(rand.NewPCG(*seed, uint64(index)+1)), external)
			var decks [][]condition
			if external {
				decks = append(decks, deal(r.random, serverModes(), len(faults)))
			}
			if index > 0 {
				decks = append(decks, deal(r.random, rudeness, len(faults)))
			}
			survived := 0
			for i := index; i < len(faults); i += *clusterCount {
				var conditions []condition
				for _, deck := range decks {
					conditions = append(conditions, deck[survived])
				}
				r.survive(i, faults[i], conditions)
				survived++
			}
			causes := clusterCauses
			if !external {
				causes = slices.Concat(providerCauses, clusterCauses)
			}
			for i := index; i < len(further); i += *clusterCount {
				r.surviveReplacement(causes[i / *clusterCount % len(causes)], further[i])
				survived++
			}
			await.Throughout(t, 2*time.Second, "the cluster stays settled", r.settled)
			r.checkSafety()
			bought, deleted := r.cloud.totals()
			t.Logf("survived %d faults with seed %d: %d nodes bought, %d deleted, %d pods evicted",
				survived, *seed, bought, deleted, len(r.cluster.Kubelets.Evicted()))
		})
	}
}

// deal draws from shuffled decks, so that each card comes up once before any comes up again.
func deal[T any](random *rand.Rand, deck []T, count int) (dealt []T) {
	for len(dealt) < count {
		for _, i := range random.Perm(len(deck)) {
			dealt = append(dealt, deck[i])
		}
	}
	return dealt[:count]
}

// A moment is a point in the cluster's answer to a change of load.
type moment string

const (
	loadChanges  moment = "the load changes"
	drainStarts  moment = "a drain starts"
	writeArrives moment = "a write reaches the cloud"
	writeApplied moment = "the cloud is about to confirm a write"
)

// survive changes the load, strikes while the cluster is answering, and checks what comes of it.
func (r *rig) survive(number int, f fault, conditions []condition) {
	needs, unsettled, names := anyChange, false, []string{f.name}
	for _, c := range conditions {
		needs, unsettled, names = cmp.Or(c.needs, needs), unsettled || c.unsettles, append(names, c.name)
	}
	r.makeWayFor(needs)
	before, after := r.replicas, r.drawReplicas(needs)
	when := r.drawMoment(f, nodesFor(after) < nodesFor(before))
	if unsettled {
		when = loadChanges
	}
	lasting := time.Duration(r.random.Int64N(int64(time.Second)))
	// A load that turns back makes Plimsoll undo what it has begun.
	turnsBack := r.random.IntN(4) == 0
	r.t.Logf("%s fault %d: %d to %d replicas, and when %s: %s (for %v, load turns back: %t)",
		time.Now().Format("15:04:05.000"), number, before, after, when, strings.Join(names, ", while "), lasting.Round(time.Millisecond), turnsBack)

	r.cloud.cancelAllowance()
	for _, c := range conditions {
		r.ends = append(r.ends, c.begin(r))
	}
	resume := r.changeUntil(func() { r.scale(after) }, when)
	heal := f.inject(r)
	resume()
	if turnsBack {
		r.scale(before)
	}
	time.Sleep(lasting)
	heal()
	r.awaitSettled()
}

// makeWayFor moves the load first if the groups' bounds rule the change out.
func (r *rig) makeWayFor(needs change) {
	switch nodes := nodesFor(r.replicas); {
	case needs == growth && nodes+2 > maxNodes:
		r.scale(0)
	case needs == shrinkage && nodes == minNodes:
		r.scale(podsPerNode*maxNodes - 1)
	default:
		return
	}
	r.awaitSettled()
}

// drawReplicas returns a load that needs other nodes than the present one. Some loads exceed the groups' bounds.
func (r *rig) drawReplicas(needs change) int {
	for {
		replicas := r.random.IntN(podsPerNode*maxNodes + 2)
		if more := nodesFor(replicas) - nodesFor(r.replicas); more != 0 && (needs != growth || more >= 2) && (needs != shrinkage || more < 0) {
			return replicas
		}
	}
}

func (r *rig) drawMoment(f fault, shrinking bool) moment {
	if f.needsWrite {
		return writeArrives
	}
	moments := []moment{loadChanges, writeArrives, writeApplied}
	if shrinking {
		moments = append(moments, drainStarts, drainStarts)
	}
	return moments[r.random.IntN(len(moments))]
}

// changeUntil makes a change and returns at the moment. A write is held up there until resume is called.
func (r *rig) changeUntil(change func(), when moment) (resume func()) {
	switch when {
	case loadChanges:
		change()
	case drainStarts:
		nodes := r.watchNodes()
		defer nodes.Stop()
		change()
		r.await(string(when), func() error { return sawDrain(nodes) })
	default:
		trap := r.cloud.setTrap(when)
		change()
		r.await(string(when), trap.sprung)
		return trap.release
	}
	return func() {}
}
