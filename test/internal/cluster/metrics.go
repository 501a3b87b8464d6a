package cluster

import (
	"cmp"
	"maps"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	corelisters "k8s.io/client-go/listers/core/v1"
)

// Metrics holds the values that the resource, custom and external metrics APIs serve.
// What was never set has no sample. A malformed quantity or selector panics.
type Metrics struct {
	pods corelisters.PodLister

	mu       sync.Mutex
	usage    map[podKey]map[string]corev1.ResourceList
	loads    map[loadKey]load
	custom   map[customKey]resource.Quantity
	external map[externalKey]resource.Quantity
	failing  map[string]bool
}

type (
	podKey      struct{ namespace, name string }
	loadKey     struct{ namespace, selector string }
	customKey   struct{ namespace, resource, name, metric string }
	externalKey struct{ namespace, metric, labels string }

	load struct {
		selector labels.Selector
		total    corev1.ResourceList
	}
)

// Usage is an amount of CPU and memory, such as "250m" and "64Mi". What is empty is zero.
type Usage struct{ CPU, Memory string }

func (u Usage) list() corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse(cmp.Or(u.CPU, "0")),
		corev1.ResourceMemory: resource.MustParse(cmp.Or(u.Memory, "0")),
	}
}

// SetLoad splits a total evenly over the running pods that a label selector matches, however many
// they come to be. A pod's share falls on its first container.
func (m *Metrics) SetLoad(namespace, selector string, total Usage) {
	parsed, err := labels.Parse(selector)
	if err != nil {
		panic(err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.loads[loadKey{namespace, selector}] = load{parsed, total.list()}
}

// SetUsage sets one container's usage. The pod then reports only the containers that were set this way.
func (m *Metrics) SetUsage(namespace, pod, container string, usage Usage) {
	m.mu.Lock()
	defer m.mu.Unlock()
	containers := map[string]corev1.ResourceList{}
	maps.Copy(containers, m.usage[podKey{namespace, pod}])
	containers[container] = usage.list()
	m.usage[podKey{namespace, pod}] = containers
}

// SetCustom sets a custom metric of an object. The resource is as in the API's paths: "pods",
// "services", "deployments.apps", or "namespaces" for the namespace itself. For pods, the name "*"
// stands for every running pod that has no value of its own.
func (m *Metrics) SetCustom(namespace, objectResource, name, metric, value string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.custom[customKey{namespace, objectResource, name, metric}] = resource.MustParse(value)
}

// SetExternal sets the series of an external metric that has the given labels, which may be nil.
func (m *Metrics) SetExternal(namespace, metric string, series map[string]string, value string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.external[externalKey{namespace, metric, labels.Set(series).String()}] = resource.MustParse(value)
}

// SetFailing makes reads of a custom or external metric fail, or work again. The name "pods" stands
// for the resource metrics.
func (m *Metrics) SetFailing(namespace, metric string, failing bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.failing[namespace+"/"+metric] = failing
}
