package watch

import (
	"context"
	"fmt"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kubewatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/trim"
)

const unfinishedPods = "status.phase!=Succeeded,status.phase!=Failed"

// NewCache makes a cache that holds only trimmed objects, and that tells the watch when it falls behind.
func (w *Watch) NewCache(config *rest.Config, options cache.Options) (cache.Cache, error) {
	options.DefaultTransform = func(object any) (any, error) {
		if typed, ok := object.(runtime.Object); ok {
			return w.trim(typed), nil
		}
		return object, nil
	}
	pods, err := newLinkedPods(config)
	if err != nil {
		return nil, err
	}
	options.NewInformer = func(source toolscache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
		if _, isPod := kind.(*corev1.Pod); isPod {
			source = w.listWatch(linkedPods{typed: toolscache.ToListerWatcherWithContext(source), apis: pods.apis, whole: pods.whole}, kind)
		} else if trim.Object(kind) != nil {
			source = w.listWatch(toolscache.ToListerWatcherWithContext(source), kind)
		}
		return toolscache.NewSharedIndexInformer(source, kind, resync, indexers)
	}
	informers, err := cache.New(config, options)
	return unpacking{informers}, err
}

func (w *Watch) trim(object runtime.Object) runtime.Object {
	_, isPod := object.(*corev1.Pod)
	// Reading managedFields is costly, and tells nothing unless the cluster has fields that this build lacks.
	if accessor, ok := object.(metav1.Object); ok && (!isPod || !w.clusterIsNewer) && accessor.GetManagedFields() != nil {
		accessor.SetManagedFields(nil)
	}
	if trimmed := w.packer.Object(object); trimmed != nil {
		return trimmed
	}
	return object
}

func (w *Watch) listWatch(source toolscache.ListerWatcherWithContext, kind runtime.Object) *toolscache.ListWatch {
	name, selector := kindName(kind), ""
	if _, isPod := kind.(*corev1.Pod); isPod {
		selector = unfinishedPods
	}
	return &toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			list, err := w.listAll(ctx, source, selector)
			if err != nil {
				w.setTrouble(name, err)
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (kubewatch.Interface, error) {
			options.FieldSelector = selector
			events, err := source.WatchWithContext(ctx, options)
			w.setTrouble(name, err)
			return events, err
		},
	}
}

// listAll reads a whole list from an API server that cannot stream it, in pages that are each trimmed before the next.
// The reflector's options are not used: they name a resource version, with which the server ignores the limit.
// The pager's must be passed on as they are. After an expired page it asks with no limit, and takes the reply as whole.
func (w *Watch) listAll(ctx context.Context, source toolscache.ListerWithContext, selector string) (runtime.Object, error) {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := source.ListWithContext(ctx, options)
		if err != nil {
			return nil, err
		}
		return w.trimPage(page)
	})
	list, _, err := pages.List(ctx, metav1.ListOptions{FieldSelector: selector})
	return list, err
}

func (w *Watch) trimPage(page runtime.Object) (runtime.Object, error) {
	position, err := meta.ListAccessor(page)
	if err != nil {
		return nil, err
	}
	trimmed := &metainternalversion.List{ListMeta: metav1.ListMeta{ResourceVersion: position.GetResourceVersion(), Continue: position.GetContinue()}}
	return trimmed, meta.EachListItem(page, func(item runtime.Object) error {
		trimmed.Items = append(trimmed.Items, w.trim(item))
		return nil
	})
}

func kindName(kind runtime.Object) string { return reflect.TypeOf(kind).Elem().Name() }

func (w *Watch) setTrouble(kind string, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil {
		w.trouble[kind] = fmt.Errorf("cannot watch %s objects: %w", kind, err)
		return
	}
	delete(w.trouble, kind)
	w.changed.Ring()
}
