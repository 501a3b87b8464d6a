package execute

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/storage/ephemeral"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrecord"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
)

// defaultLoadBalancerWait applies where a plan names none.
const defaultLoadBalancerWait = 30 * time.Second

// Volumes tells where PersistentVolumes are attached.
type Volumes interface {
	// AttachedTo returns the volumes that have a VolumeAttachment on a node.
	AttachedTo(ctx context.Context, node string) ([]string, error)
	// BoundTo returns a claim's volume, or "".
	BoundTo(ctx context.Context, claim types.NamespacedName) (string, error)
}

// shutdown is the end of a drain, once the evicted pods have stopped. Daemons unmount the volumes and
// forward the load balancers' traffic, so they go last.
type shutdown struct {
	*eviction
	began time.Time
	// overdue is set once pod objects and volumes are waited for no longer.
	overdue bool
	// evicted holds the daemons that were evicted. The two turns are those of daemons with claims, and of the rest.
	evicted sets.Set[types.UID]
	turns   int
}

func newShutdown(v *eviction) *shutdown {
	return &shutdown{eviction: v, began: time.Now(), evicted: sets.New[types.UID]()}
}

// step does what is due, and reports whether the machine can go.
func (s *shutdown) step(ctx context.Context, node *corev1.Node, found *occupants) (finished bool, err error) {
	if slices.ContainsFunc(found.daemons, s.stopping) {
		return false, nil
	}
	if released, err := s.storageReleased(ctx, node, found); !released {
		return false, err
	}
	if !s.trafficEnded(drainrecord.Read(node)) {
		return false, nil
	}
	// A daemon's own volumes need the storage driver, which is a daemon too.
	for s.turns < 2 {
		s.turns++
		if s.evictDaemons(ctx, found.daemons, s.turns == 1) {
			return false, nil
		}
	}
	return true, nil
}

func (s *shutdown) stopping(daemon *corev1.Pod) bool {
	return s.evicted.Has(daemon.UID) && daemon.DeletionTimestamp != nil && time.Since(daemon.DeletionTimestamp.Time) < drainrule.TerminationSlack
}

// evictDaemons gives DaemonSet pods one chance to stop cleanly, and reports whether any took it.
// By default only those on a node that had other pods get it. A refusal holds nothing up.
func (s *shutdown) evictDaemons(ctx context.Context, daemons []*corev1.Pod, withClaims bool) (evicted bool) {
	for _, pod := range daemons {
		wish := pod.Annotations[drainrule.EnableDaemonSetEviction]
		wanted := wish == "true" || (s.occupied && wish != "false")
		if wanted && withClaims == (len(claimsOf(pod)) > 0) && s.evict(ctx, pod) == nil {
			s.evicted.Insert(pod.UID)
			evicted = true
		}
	}
	return evicted
}

// trafficEnded reports whether load balancers have had their time.
func (s *shutdown) trafficEnded(record drainrecord.Record) bool {
	wait := defaultLoadBalancerWait
	if planned := s.entryOf(s.node).GetLoadBalancerWait(); planned != nil {
		wait = planned.AsDuration()
	}
	// The recorded time may be that of another controller, whose clock ran ahead.
	return time.Since(record.Excluded) >= wait || time.Since(s.began) >= wait
}

// storageReleased reports whether the stopped pods' volumes are unmounted and detached, or the time for that is up.
func (s *shutdown) storageReleased(ctx context.Context, node *corev1.Node, found *occupants) (bool, error) {
	if s.overdue {
		return true, nil
	}
	holdup, err := s.storageHoldup(ctx, node, found)
	if err != nil || holdup == "" {
		return err == nil, err
	}
	if time.Since(s.began) < s.DrainTimeout {
		return false, nil
	}
	// Nothing runs that could write to them, and deleting the machine is the surest way to free them.
	s.overdue = true
	message := fmt.Sprintf("%s after %s, and is waited for no longer", holdup, s.DrainTimeout)
	s.Log.Warn(message, s.job.logFields()...)
	s.nodeEvent(s.job, corev1.EventTypeWarning, "ScaleDown", message)
	return true, nil
}

// storageHoldup says what is left to unmount or detach, or is "". The daemons' own volumes go with the node.
func (s *shutdown) storageHoldup(ctx context.Context, node *corev1.Node, found *occupants) (string, error) {
	for _, pod := range found.stopped {
		// One that a finalizer has long held has had its time.
		if s.began.Sub(pod.DeletionTimestamp.Time) < s.DrainTimeout {
			return "pod " + keyOf(pod) + " is still there", nil
		}
	}
	staying, err := s.volumesOf(ctx, found.daemons)
	if err != nil {
		return "", err
	}
	attached, err := s.Volumes.AttachedTo(ctx, node.Name)
	if err != nil {
		return "", fmt.Errorf("listing the node's volume attachments: %w", err)
	}
	if left := sets.New(attached...).Difference(staying); len(left) > 0 {
		return "volume " + sets.List(left)[0] + " is still attached", nil
	}
	// Only the Node tells of volumes without a CSI driver, such as iSCSI's, and by names that can only be counted.
	if max(len(node.Status.VolumesInUse), len(node.Status.VolumesAttached)) > len(staying) {
		return "a volume in the Node's status is still attached", nil
	}
	return "", nil
}

func (s *shutdown) volumesOf(ctx context.Context, pods []*corev1.Pod) (sets.Set[string], error) {
	volumes := sets.New[string]()
	for _, pod := range pods {
		for _, claim := range claimsOf(pod) {
			volume, err := s.Volumes.BoundTo(ctx, claim)
			if err != nil {
				return nil, fmt.Errorf("reading claim %s: %w", claim, err)
			}
			volumes.Insert(volume)
		}
	}
	return volumes.Delete(""), nil
}

func claimsOf(pod *corev1.Pod) (claims []types.NamespacedName) {
	for i := range pod.Spec.Volumes {
		switch volume := &pod.Spec.Volumes[i]; {
		case volume.PersistentVolumeClaim != nil:
			claims = append(claims, types.NamespacedName{Namespace: pod.Namespace, Name: volume.PersistentVolumeClaim.ClaimName})
		case volume.Ephemeral != nil:
			claims = append(claims, types.NamespacedName{Namespace: pod.Namespace, Name: ephemeral.VolumeClaimName(pod, volume)})
		}
	}
	return claims
}
