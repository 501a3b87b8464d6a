package metricsapi

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A wider read is one call, but also returns pods that nobody asked about.
const (
	mostSelectors  = 3  // Beyond these, a whole namespace is read.
	mostNamespaces = 50 // Beyond these, the whole cluster's resource usage is read.
)

// Batch is one round of polling. It widens reads that many callers would make, and is safe for concurrent use.
// No call takes much over a second: it then has the previous answer, or ErrPending.
type Batch struct {
	client *Client
	time   time.Time

	mu sync.Mutex
	// For each wider read, the narrower ones that it could stand for: in this batch, and how many in the one before.
	asked  map[query]map[string]bool
	before map[query]int
}

// indexed is an answer in the forms that callers want.
type indexed struct {
	usage  map[objectName]*PodUsage
	byName map[string]Quantity
	values []string
}

// Metric names a custom or external metric. Its selector narrows the series.
type Metric struct{ Name, Selector string }

// NewBatch starts a batch that expects the same callers as the previous one, which may be nil.
func (c *Client) NewBatch(previous *Batch, now time.Time) *Batch {
	c.cache.sweep(now)
	b := &Batch{client: c, time: now, asked: map[query]map[string]bool{}, before: map[query]int{}}
	if previous != nil {
		previous.mu.Lock()
		defer previous.mu.Unlock()
		for wider, narrower := range previous.asked {
			b.before[wider] = len(narrower)
		}
	}
	return b
}

// Usage returns a lookup of resource usage by pod name, which covers at least the selected pods.
func (b *Batch) Usage(ctx context.Context, namespace, podSelector string) (func(pod string) *PodUsage, error) {
	q := query{group: resourceGroup, resource: "pods"}
	if !b.isCrowded(q, namespace, mostNamespaces) {
		q.namespace = namespace
		q = b.narrowed(q, podSelector)
	}
	found, err := b.read(ctx, q)
	if err != nil {
		return nil, err
	}
	return func(pod string) *PodUsage { return found.usage[objectName{namespace, pod}] }, nil
}

// PodValues returns a custom metric by pod name, for at least the selected pods. The map is shared.
func (b *Batch) PodValues(ctx context.Context, namespace, podSelector string, metric Metric) (map[string]Quantity, error) {
	q := query{group: customGroup, namespace: namespace, resource: "pods", name: "*", metric: metric.Name, metricSelector: metric.Selector}
	found, err := b.read(ctx, b.narrowed(q, podSelector))
	if err != nil {
		return nil, err
	}
	return found.byName, nil
}

// ObjectValue returns a custom metric of one object.
func (b *Batch) ObjectValue(ctx context.Context, namespace string, kind schema.GroupKind, name string, metric Metric) (string, error) {
	q := query{group: customGroup, namespace: namespace, resource: "metrics", name: metric.Name, metricSelector: metric.Selector}
	// A namespace's metrics have a path of their own, which cannot name another namespace.
	if kind != (schema.GroupKind{Kind: "Namespace"}) {
		mapping, err := b.client.mapper.RESTMapping(kind)
		if err != nil {
			return "", fmt.Errorf("describedObject: %w", err)
		}
		q.resource, q.name, q.metric = mapping.Resource.GroupResource().String(), name, metric.Name
	}
	found, err := b.read(ctx, q)
	if err != nil {
		return "", err
	}
	if len(found.values) != 1 {
		return "", fmt.Errorf("%s returned %d values for one object", customGroup, len(found.values))
	}
	return found.values[0], nil
}

// ExternalValues returns the value of each series of an external metric. The slice is shared.
func (b *Batch) ExternalValues(ctx context.Context, namespace string, metric Metric) ([]string, error) {
	found, err := b.read(ctx, query{group: externalGroup, namespace: namespace, resource: metric.Name, labelSelector: metric.Selector})
	if err != nil {
		return nil, err
	}
	return found.values, nil
}

func (b *Batch) narrowed(q query, podSelector string) query {
	if !b.isCrowded(q, podSelector, mostSelectors) {
		q.labelSelector = podSelector
	}
	return q
}

// isCrowded notes that a caller wants one part of a wider read, and tells whether too many parts are wanted.
func (b *Batch) isCrowded(wider query, part string, most int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.asked[wider] == nil {
		b.asked[wider] = map[string]bool{}
	}
	b.asked[wider][part] = true
	return max(len(b.asked[wider]), b.before[wider]) > most
}

func (b *Batch) read(ctx context.Context, q query) (*indexed, error) {
	return b.client.cache.get(ctx, q, b.time)
}

func index(list *answer) *indexed {
	found := &indexed{usage: map[objectName]*PodUsage{}, byName: map[string]Quantity{}}
	for i := range list.Items {
		if item := &list.Items[i]; item.Value == "" {
			found.usage[item.Metadata] = &item.PodUsage
		} else {
			found.byName[item.DescribedObject.Name] = item.Value
			found.values = append(found.values, string(item.Value))
		}
	}
	return found
}
