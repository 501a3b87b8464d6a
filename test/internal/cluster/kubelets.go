package cluster

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// StopDelayAnnotation holds how long a pod takes to stop, such as "5s". Its grace period cuts that short.
const StopDelayAnnotation = "test.plimsoll.dev/stop-delay"

// Kubelets stands in for the kubelet of every node: a bound pod becomes Ready, and a deleted one goes.
type Kubelets struct {
	client kubernetes.Interface
	pods   corelisters.PodLister
	queue  workqueue.TypedRateLimitingInterface[chore]

	stopDelay atomic.Int64
	evicted   sync.Map // types.UID to namespace/name
}

// A chore is a pod to start or to stop.
type chore struct {
	name cache.ObjectName
	uid  types.UID
	stop bool
}

func startKubelets(ctx context.Context, client kubernetes.Interface, pods coreinformers.PodInformer) (*Kubelets, error) {
	k := &Kubelets{
		client: client, pods: pods.Lister(),
		queue: workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[chore](5*time.Millisecond, time.Second)),
	}
	context.AfterFunc(ctx, k.queue.ShutDown)
	for range 8 {
		go k.work(ctx)
	}
	_, err := pods.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    k.notice,
		UpdateFunc: func(_, pod any) { k.notice(pod) },
	})
	return k, err
}

// SetStopDelay sets how long pods take to stop from now on. It begins at zero.
func (k *Kubelets) SetStopDelay(delay time.Duration) { k.stopDelay.Store(int64(delay)) }

// Evicted returns the namespace/name of each pod that has left through the Eviction API, sorted.
func (k *Kubelets) Evicted() []string {
	var names []string
	for _, name := range k.evicted.Range {
		names = append(names, name.(string))
	}
	slices.Sort(names)
	return names
}

func (k *Kubelets) notice(object any) {
	pod := object.(*corev1.Pod)
	name := cache.MetaObjectToName(pod)
	switch {
	case pod.Spec.NodeName == "":
	case pod.DeletionTimestamp != nil:
		if wasEvicted(pod) {
			k.evicted.Store(pod.UID, name.String())
		}
		grace := time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second
		k.queue.AddAfter(chore{name, pod.UID, true}, min(grace, k.timeToStop(pod)))
	case needsStarting(pod):
		k.queue.Add(chore{name, pod.UID, false})
	}
}

func (k *Kubelets) timeToStop(pod *corev1.Pod) time.Duration {
	if own, err := time.ParseDuration(pod.Annotations[StopDelayAnnotation]); err == nil {
		return own
	}
	return time.Duration(k.stopDelay.Load())
}

func needsStarting(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodPending && pod.DeletionTimestamp == nil
}

func wasEvicted(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && c.Reason == "EvictionByEvictionAPI"
	})
}

func (k *Kubelets) work(ctx context.Context) {
	for {
		next, closed := k.queue.Get()
		if closed {
			return
		}
		if err := k.do(ctx, next); err != nil && !apierrors.IsNotFound(err) {
			k.queue.AddRateLimited(next)
		} else {
			k.queue.Forget(next)
		}
		k.queue.Done(next)
	}
}

func (k *Kubelets) do(ctx context.Context, next chore) error {
	pod, err := k.pods.Pods(next.name.Namespace).Get(next.name.Name)
	if err != nil || pod.UID != next.uid {
		return err
	}
	api := k.client.CoreV1().Pods(pod.Namespace)
	if next.stop {
		return api.Delete(ctx, pod.Name, metav1.DeleteOptions{
			GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &pod.UID},
		})
	}
	if needsStarting(pod) {
		_, err = api.UpdateStatus(ctx, running(pod), metav1.UpdateOptions{})
	}
	return err
}

// running returns the pod as it is once warm: the HPA ignores the CPU of a pod that started minutes ago.
func running(pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	started := metav1.NewTime(time.Now().Add(-time.Hour))
	pod.Status.Phase, pod.Status.StartTime = corev1.PodRunning, &started
	for _, kind := range []corev1.PodConditionType{corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady} {
		pod.Status.Conditions = append(pod.Status.Conditions,
			corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: started})
	}
	for _, container := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, Ready: true, Started: new(true),
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: started}},
		})
	}
	return pod
}
