// Package owner follows owner references from pods up to a workload.
package owner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/target"
)

// Other kinds are left out on purpose: a rule for all would include Secrets.
// +kubebuilder:rbac:groups=apps,resources=daemonsets;deployments;replicasets;statefulsets,verbs=get
// +kubebuilder:rbac:groups=batch,resources=cronjobs;jobs,verbs=get
// +kubebuilder:rbac:groups="",resources=pods;replicationcontrollers,verbs=get

const (
	deepest    = 10
	mostOwners = 100
	// An object's owners change only when it is orphaned or adopted.
	keepFor    = time.Hour
	retryAfter = 15 * time.Second
)

// Resolver remembers the owners that it has read. It is safe for concurrent use.
type Resolver struct {
	// Cache answers for the kinds that are watched anyway, and API for the others.
	Cache, API client.Reader

	mu        sync.Mutex
	known     map[types.UID]entry
	nextSweep time.Time
}

type entry struct {
	owners []metav1.OwnerReference
	err    error
	expiry time.Time
}

// Lineage is where a chain of owners leads.
type Lineage struct {
	// Owned is set if it reaches the workload.
	Owned bool
	// Top is otherwise the highest owner found, as "Kind name". It is empty if there is none.
	Top string
	// Err is set if it might reach the workload through an owner that cannot be read.
	Err error
}

// Trace follows every reference upwards, by UID, until it meets the workload.
func (r *Resolver) Trace(ctx context.Context, now time.Time, object metav1.Object, workload types.UID) Lineage {
	var lineage Lineage
	seen := map[types.UID]bool{}
	level := object.GetOwnerReferences()
	for range deepest {
		if slices.ContainsFunc(level, func(reference metav1.OwnerReference) bool { return reference.UID == workload }) {
			return Lineage{Owned: true}
		}
		var above []metav1.OwnerReference
		for _, reference := range level {
			if seen[reference.UID] || len(seen) == mostOwners {
				continue
			}
			seen[reference.UID], lineage.Top = true, reference.Kind+" "+reference.Name
			owners, err := r.ownersOf(ctx, now, object.GetNamespace(), reference)
			if err != nil {
				lineage.Err = fmt.Errorf("%s: %w", lineage.Top, err)
			}
			above = append(above, owners...)
		}
		level = above
	}
	return lineage
}

func (r *Resolver) ownersOf(ctx context.Context, now time.Time, namespace string, reference metav1.OwnerReference) ([]metav1.OwnerReference, error) {
	kind := schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind)
	name := types.NamespacedName{Namespace: namespace, Name: reference.Name}
	// A miss may be the cache lagging behind the pod's.
	if cached := target.Cached(kind.GroupKind()); cached != nil &&
		r.Cache.Get(ctx, name, cached, client.UnsafeDisableDeepCopy) == nil && cached.GetUID() == reference.UID {
		return cached.GetOwnerReferences(), nil
	}
	r.mu.Lock()
	found := r.known[reference.UID]
	r.mu.Unlock()
	if now.Before(found.expiry) {
		return found.owners, found.err
	}
	object := &metav1.PartialObjectMetadata{}
	object.SetGroupVersionKind(kind)
	found = entry{expiry: now.Add(keepFor)}
	switch err := r.API.Get(ctx, name, object); {
	case err == nil && object.UID == reference.UID:
		found.owners = object.OwnerReferences
	case err != nil && !apierrors.IsNotFound(err) && !meta.IsNoMatchError(err):
		found = entry{err: err, expiry: now.Add(retryAfter)}
	}
	r.remember(now, reference.UID, found)
	return found.owners, found.err
}

func (r *Resolver) remember(now time.Time, uid types.UID, found entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.known == nil {
		r.known = map[types.UID]entry{}
	}
	if now.After(r.nextSweep) {
		maps.DeleteFunc(r.known, func(_ types.UID, e entry) bool { return now.After(e.expiry) })
		r.nextSweep = now.Add(keepFor)
	}
	r.known[uid] = found
}
