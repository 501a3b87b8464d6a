package steer

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/sleep"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// +kubebuilder:rbac:groups="",resources=pods/status,verbs=patch

const (
	// nominationTime bounds the writing of a release's nominations.
	nominationTime = 5 * time.Second
	// After a release, the pods are looked at so many times, so far apart, for nominations to restore.
	restorations, restorationPause = 5, 300 * time.Millisecond
)

// nominee is a waiting pod, as it was last seen, and the node that it is to be nominated for.
type nominee struct {
	key       types.NamespacedName
	uid       string
	version   string
	nominated bool
	node      string
}

// nominate writes what it can of some nominations in the time allowed, and returns those, each with the version that it made.
// The scheduler clears one whenever it tries the pod in vain, so it starts from the back of the queue, where they are safe for longest.
func (s *Steerer) nominate(ctx context.Context, left []nominee) (written []nominee) {
	ctx, cancel := context.WithTimeout(ctx, nominationTime)
	defer cancel()
	var mu sync.Mutex
	var writes errgroup.Group
	writes.SetLimit(parallelWrites)
	for len(left) > 0 && ctx.Err() == nil {
		left = s.inQueueOrder(ctx, left)
		next := max(len(left)-parallelWrites, 0)
		for _, pod := range left[next:] {
			writes.Go(func() error {
				if s.write(ctx, &pod) {
					mu.Lock()
					defer mu.Unlock()
					written = append(written, pod)
				}
				return nil
			})
		}
		left = left[:next]
	}
	_ = writes.Wait() // A failure costs only a hint.
	return written
}

// restore nominates those pods once more that the scheduler tried just before their nodes were released. Others would take their room.
func (s *Steerer) restore(ctx context.Context, written []nominee) {
	for i := 0; i < restorations && len(written) > 0 && sleep.For(ctx, restorationPause); i++ {
		written, _ = s.renominate(ctx, written)
	}
}

// renominate writes the nominations again that the scheduler has cleared. It returns those that stand, and those that it wrote.
func (s *Steerer) renominate(ctx context.Context, written []nominee) (standing, again []nominee) {
	var cleared []nominee
	for _, pod := range written {
		switch seen, waits := s.lookUp(ctx, pod); {
		case !waits:
		case !seen.nominated && compareVersions(seen, pod) > 0:
			cleared = append(cleared, seen)
		default:
			standing = append(standing, pod)
		}
	}
	return standing, s.nominate(ctx, cleared)
}

// pair gives each nomination's nodes to its pods in turn.
func (s *Steerer) pair(ctx context.Context, nominations []*plimsollv1.Nomination, nodes sets.Set[string]) (paired []nominee) {
	for _, n := range nominations {
		var pods []nominee
		for _, pod := range n.GetPods() {
			namespace, name, _ := strings.Cut(pod.GetKey(), "/")
			pods = append(pods, nominee{key: types.NamespacedName{Namespace: namespace, Name: name}, uid: pod.GetUid()})
		}
		pods = s.inQueueOrder(ctx, pods)
		for i, pod := range pods[:min(len(pods), len(n.GetNodeNames()))] {
			if pod.node = n.GetNodeNames()[i]; nodes.Has(pod.node) {
				paired = append(paired, pod)
			}
		}
	}
	return paired
}

// inQueueOrder returns the pods that still wait, as the scheduler is likely to try them. It takes first
// the one that it has not tried for longest, and each try in vain rewrites the pod's status.
func (s *Steerer) inQueueOrder(ctx context.Context, pods []nominee) (queue []nominee) {
	for _, pod := range pods {
		if seen, waits := s.lookUp(ctx, pod); waits {
			queue = append(queue, seen)
		}
	}
	slices.SortStableFunc(queue, compareVersions)
	return queue
}

func compareVersions(a, b nominee) int {
	order, _ := resourceversion.CompareResourceVersion(a.version, b.version) // Any order will do for versions that have none.
	return order
}

func (s *Steerer) lookUp(ctx context.Context, pod nominee) (seen nominee, waits bool) {
	var cached corev1.Pod
	err := s.pods.Get(ctx, pod.key, &cached)
	pod.version, pod.nominated = cached.ResourceVersion, cached.Status.NominatedNodeName != ""
	return pod, err == nil && cached.Spec.NodeName == ""
}

// write leaves a pod alone that has a node or a nomination by now.
func (s *Steerer) write(ctx context.Context, pod *nominee) (written bool) {
	const field = "/status/nominatedNodeName"
	patch := encode(
		operation{"test", "/metadata/uid", pod.uid}, operation{"test", "/spec/nodeName", nil},
		operation{"test", field, nil}, operation{"add", field, pod.node},
	)
	patched, err := s.cluster.Pods(pod.key.Namespace).Patch(ctx, pod.key.Name, types.JSONPatchType, patch, metav1.PatchOptions{}, "status")
	if err != nil {
		s.log.Debug("a pod was not nominated", "pod", pod.key.String(), "error", err)
		return false
	}
	pod.version = patched.ResourceVersion
	return true
}
