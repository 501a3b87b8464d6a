// Package steer follows a plan's steering: it holds the new nodes of a burst, nominates pods for them, and releases them together.
//
// A hold is recorded nowhere but in this process. A taint that it does not answer for is removed at once, so a restart
// ends every hold, and needs neither a backend nor a clock to do so.
package steer

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/sleep"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	// writeTimeout is short enough for a release to fit in a shutdown.
	writeTimeout   = 4 * time.Second
	retryAfter     = time.Second
	parallelWrites = 32
	// The first release wakes the scheduler, and a pod whose node is still held then takes another's room. So they all go at once.
	parallelReleases = 256
)

// Steerer holds and releases nodes. It writes only while Run runs.
type Steerer struct {
	cluster typedcorev1.CoreV1Interface
	pods    client.Reader
	log     *slog.Logger
	wake    sleep.Bell

	mu       sync.Mutex
	steering *plimsollv1.Steering
	listed   sets.Set[string]
	expires  time.Time
	// arrived holds the nodes that are to be tainted, and tainted those that are.
	arrived, tainted map[string]*corev1.Node
	holds            map[string]*hold
	// seen holds the nodes that have had their one hold.
	seen sets.Set[string]
}

type hold struct {
	providerID string
	until      time.Time
	// placed is set once the write of the taint has returned.
	placed bool
}

// New returns a steerer that has no plan and knows no node. Pods is a cache.
func New(cluster typedcorev1.CoreV1Interface, pods client.Reader, log *slog.Logger) *Steerer {
	return &Steerer{
		cluster: cluster, pods: pods, log: log, wake: sleep.NewBell(), seen: sets.New[string](),
		arrived: map[string]*corev1.Node{}, tainted: map[string]*corev1.Node{}, holds: map[string]*hold{},
	}
}

// Offer replaces the plan. Nil, for a stream that has ended, releases every node.
func (s *Steerer) Offer(plan *plimsollv1.Plan) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.steering = plan.GetSteering()
	s.listed = sets.New(s.steering.GetHeldProviderIds()...)
	s.expires = time.Now().Add(plan.GetValidFor().AsDuration())
	s.wake.Ring()
}

// Observe tells the steerer of a whole or trimmed node.
func (s *Steerer) Observe(node *corev1.Node, present bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.tainted, node.Name)
	switch {
	case !present:
		delete(s.holds, node.Name)
		delete(s.arrived, node.Name)
		s.seen.Delete(node.Name)
	case heldAt(node) >= 0:
		s.tainted[node.Name] = node
		s.seen.Insert(node.Name)
		s.wake.Ring()
	// The hold does not wait for the not-ready taint to go, which gives it a head start on the scheduler.
	// A node is not held before it is Ready, as what makes it so may not tolerate the taint.
	case s.wants(node.Spec.ProviderID) && drainrule.NodeReady(node) && !s.seen.Has(node.Name):
		s.arrived[node.Name] = node
		s.seen.Insert(node.Name)
		s.wake.Ring()
	}
}

// wants reports whether a plan in force has the node held. The caller holds the lock.
func (s *Steerer) wants(providerID string) bool {
	return providerID != "" && s.listed.Has(providerID) && time.Now().Before(s.expires)
}

// Run acts until the context ends, and then releases every node.
func (s *Steerer) Run(ctx context.Context) {
	// A write that was cut short could still land, after the last look.
	lasting := context.WithoutCancel(ctx)
	var writing sync.WaitGroup
	for ctx.Err() == nil {
		for _, node := range s.takeArrivals() {
			writing.Go(func() { s.hold(lasting, node) })
		}
		due, ended, nominations, idle := s.takeDue()
		if len(due) > 0 {
			// The scheduler clears some while the rest are written. Those pods would be the first to take others' room.
			nominated := slices.Concat(s.renominate(ctx, s.nominate(ctx, s.pair(ctx, nominations, ended))))
			s.log.Info("releasing held nodes", "nodes", len(due), "nominatedPods", len(nominated))
			if idle = 0; !s.release(lasting, due) {
				idle = retryAfter
			}
			writing.Go(func() { s.restore(ctx, nominated) })
		}
		s.wake.WaitAtMost(ctx, idle)
	}
	writing.Wait()
	s.Offer(nil)
	due, _, _, _ := s.takeDue()
	s.release(lasting, due)
}

func (s *Steerer) takeArrivals() (nodes []*corev1.Node) {
	s.mu.Lock()
	defer s.mu.Unlock()
	until := time.Now().Add(min(s.steering.GetLongestHold().AsDuration(), drainrule.LongestHold))
	for name, node := range s.arrived {
		if s.wants(node.Spec.ProviderID) {
			s.holds[name] = &hold{providerID: node.Spec.ProviderID, until: until}
			nodes = append(nodes, node)
		}
	}
	clear(s.arrived)
	return nodes
}

func (s *Steerer) hold(ctx context.Context, node *corev1.Node) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	written, err := editTaints(ctx, s.cluster, node, addTaint)
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.wake.Ring()
	if h := s.holds[node.Name]; h != nil && written != nil {
		h.placed = true
		s.tainted[node.Name] = written
		return
	}
	// If the write landed after all, the watch shows a taint with no hold.
	delete(s.holds, node.Name)
	if err != nil {
		s.log.Warn("cannot hold a new node", "node", node.Name, "error", err)
	}
}

// takeDue ends the holds that are over. It returns the nodes to release, those of them that were held until now,
// the plan's nominations, and how long the others can wait.
func (s *Steerer) takeDue() (due []*corev1.Node, ended sets.Set[string], nominations []*plimsollv1.Nomination, idle time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	idle = time.Hour
	ended = sets.New[string]()
	for name, h := range s.holds {
		left := min(time.Until(h.until), time.Until(s.expires))
		switch {
		case !h.placed:
		case left > 0 && s.wants(h.providerID):
			idle = min(idle, left)
		default:
			delete(s.holds, name)
			ended.Insert(name)
			// The watch may have shown the node as it was before the write. Its live state decides.
			if s.tainted[name] == nil {
				s.tainted[name] = unread(name)
			}
		}
	}
	for name, node := range s.tainted {
		if s.holds[name] == nil {
			due = append(due, node)
		}
	}
	if len(ended) > 0 && time.Now().Before(s.expires) {
		nominations = s.steering.GetNominations()
	}
	return due, ended, nominations, idle
}

// release removes the nodes' taints, and reports whether all are gone.
func (s *Steerer) release(ctx context.Context, nodes []*corev1.Node) (all bool) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	released := 0
	workqueue.ParallelizeUntil(ctx, parallelReleases, len(nodes), func(i int) {
		if _, err := editTaints(ctx, s.cluster, nodes[i], removeTaint); err != nil {
			s.log.Warn("cannot release a held node", "node", nodes[i].Name, "error", err)
			return
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.tainted, nodes[i].Name)
		released++
	})
	return released == len(nodes)
}
