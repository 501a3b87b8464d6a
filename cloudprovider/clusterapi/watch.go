package clusterapi

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// machineWatch spares the management cluster a list of every Machine on every read.
// It serves listings only: a write always reads afresh.
type machineWatch struct {
	api                 *api
	namespace, selector string
	informer            cache.SharedIndexInformer
	// start runs the informer from the first listing on, so that a provider that is never read makes no call.
	start    func()
	stop     func()
	watching atomic.Bool
}

// newMachineWatch watches a Cluster's Machines, or all if it has no name.
func newMachineWatch(a *api, namespace, cluster string) (*machineWatch, error) {
	w := &machineWatch{api: a, namespace: namespace}
	if cluster != "" {
		w.selector = a.key("cluster-name") + "=" + cluster
	}
	source := &cache.ListWatch{ListWithContextFunc: w.list, WatchFuncWithContext: w.watch}
	w.informer = cache.NewSharedIndexInformer(source, &unstructured.Unstructured{}, 0, nil)
	ctx, cancel := context.WithCancel(context.Background())
	w.start, w.stop = sync.OnceFunc(func() { go w.informer.RunWithContext(ctx) }), cancel
	// The direct list that takes over reports the error.
	quiet := func(context.Context, *cache.Reflector, error) { w.watching.Store(false) }
	return w, errors.Join(w.informer.SetWatchErrorHandlerWithContext(quiet), w.informer.SetTransform(trimMachine))
}

// machines lists directly unless the watch is up, so that a cache gone stale is never taken for the truth.
func (w *machineWatch) machines(ctx context.Context) ([]*machine, error) {
	w.start()
	if !w.watching.Load() || !w.informer.HasSynced() {
		return list[machine](ctx, w.api, kindMachine, w.namespace, w.selector)
	}
	var machines []*machine
	for _, cached := range w.informer.GetStore().List() {
		machines = append(machines, cached.(*machine))
	}
	return machines, nil
}

func (w *machineWatch) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	client, err := w.api.core(ctx, kindMachine, w.namespace)
	if err != nil {
		return nil, err
	}
	options.LabelSelector = w.selector
	return client.List(ctx, options)
}

func (w *machineWatch) watch(ctx context.Context, options metav1.ListOptions) (changes watch.Interface, err error) {
	defer func() { w.watching.Store(err == nil) }()
	client, err := w.api.core(ctx, kindMachine, w.namespace)
	if err != nil {
		return nil, err
	}
	options.LabelSelector = w.selector
	return client.Watch(ctx, options)
}

func trimMachine(object any) (any, error) {
	if whole, untrimmed := object.(*unstructured.Unstructured); untrimmed {
		return decode[machine](whole)
	}
	return object, nil
}
