package watch

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kubewatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/podgroup"
)

// linkedPods reads pods as JSON while the cluster has the gangs of Kubernetes 1.35, as the Go type drops their link to a group.
// It asks with each call: to turn them on restarts the API server, and so every watch.
type linkedPods struct {
	typed toolscache.ListerWatcherWithContext
	apis  discovery.DiscoveryInterface
	whole dynamic.ResourceInterface
}

func newLinkedPods(config *rest.Config) (linkedPods, error) {
	apis, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return linkedPods{}, err
	}
	objects, err := dynamic.NewForConfig(config)
	if err != nil {
		return linkedPods{}, err
	}
	return linkedPods{apis: apis, whole: objects.Resource(corev1.SchemeGroupVersion.WithResource("pods"))}, nil
}

func (l linkedPods) ListWithContext(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	linked, err := serves(ctx, l.apis, podgroup.Workloads)
	if err != nil {
		return nil, err
	}
	if !linked {
		return l.typed.ListWithContext(ctx, options)
	}
	page, err := l.whole.List(ctx, options)
	if err != nil {
		return nil, err
	}
	pods := &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: page.GetResourceVersion(), Continue: page.GetContinue()}, Items: make([]corev1.Pod, len(page.Items))}
	for i := range page.Items {
		if err := relink(&page.Items[i], &pods.Items[i]); err != nil {
			return nil, err
		}
	}
	return pods, nil
}

func (l linkedPods) WatchWithContext(ctx context.Context, options metav1.ListOptions) (kubewatch.Interface, error) {
	linked, err := serves(ctx, l.apis, podgroup.Workloads)
	if err != nil {
		return nil, err
	}
	if !linked {
		return l.typed.WatchWithContext(ctx, options)
	}
	events, err := l.whole.Watch(ctx, options)
	if err != nil {
		return nil, err
	}
	return kubewatch.Filter(events, func(event kubewatch.Event) (kubewatch.Event, bool) {
		if whole, isWhole := event.Object.(*unstructured.Unstructured); isWhole && event.Type != kubewatch.Error {
			pod := &corev1.Pod{}
			event.Object = pod
			if err := relink(whole, pod); err != nil {
				event = kubewatch.Event{Type: kubewatch.Error, Object: &apierrors.NewInternalError(err).ErrStatus}
			}
		}
		return event, true
	}), nil
}

func relink(whole *unstructured.Unstructured, pod *corev1.Pod) error {
	podgroup.Relink(whole.Object)
	return runtime.DefaultUnstructuredConverter.FromUnstructured(whole.Object, pod)
}
