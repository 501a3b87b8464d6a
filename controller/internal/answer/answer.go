// Package answer writes what plans say of ProvisioningRequests and CapacityBuffers to their status.
//
// The status is all the memory that a request has: its booking runs from its Provisioned condition, whoever restarts.
package answer

import (
	"cmp"
	"context"
	"encoding/json"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/sleep"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/capacity"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// +kubebuilder:rbac:groups=autoscaling.x-k8s.io,resources=provisioningrequests/status;capacitybuffers/status,verbs=patch

const (
	// pause follows each round that wrote. It lets the watch catch up, and keeps a count that moves from flooding the API server.
	pause        = 500 * time.Millisecond
	writeTimeout = 10 * time.Second
)

// Cluster is the objects as they were last seen.
type Cluster interface {
	Request(key string) runtime.Object
	Template(namespace, name string) *corev1.PodTemplate
}

// Writer keeps the statuses as the latest plan has them.
type Writer struct {
	cluster Cluster
	objects dynamic.Interface
	// warn gets the first failure of each round, or nil.
	warn   func(*plimsollv1.Reason)
	latest atomic.Pointer[offer]
	due    sleep.Bell
}

type offer struct {
	statuses []*plimsollv1.CapacityStatus
	until    time.Time
}

// New returns a writer that has no plan yet.
func New(cluster Cluster, objects dynamic.Interface, warn func(*plimsollv1.Reason)) *Writer {
	return &Writer{cluster: cluster, objects: objects, warn: warn, due: sleep.NewBell()}
}

// Offer replaces the plan. Nil withdraws it.
func (w *Writer) Offer(plan *plimsollv1.Plan) {
	w.latest.Store(&offer{statuses: plan.GetCapacityStatuses(), until: time.Now().Add(plan.GetValidFor().AsDuration())})
	w.due.Ring()
}

// Run writes until the context ends. What fails is tried again with the next plan, which comes within seconds.
func (w *Writer) Run(ctx context.Context) {
	for w.due.Wait(ctx) {
		if w.round(ctx) {
			sleep.For(ctx, pause)
		}
	}
}

// round reports whether it tried to write. A long one ends once another plan has come.
func (w *Writer) round(ctx context.Context) (tried bool) {
	plan, began := w.latest.Load(), time.Now()
	var failure *plimsollv1.Reason
	for _, answer := range plan.statuses {
		if now := time.Now(); now.After(plan.until) || (failure == nil && w.latest.Load() != plan && now.Sub(began) > pause) {
			break
		}
		object, status := w.next(answer)
		if status == nil {
			continue
		}
		tried = true
		switch err := w.patch(ctx, object, status); {
		case apierrors.IsConflict(err):
			w.due.Ring()
		case err != nil && ctx.Err() == nil && w.cluster.Request(answer.GetKey()) != nil:
			failure = cmp.Or(failure, reason.StatusNotWritten.With("workload", answer.GetKey(), "error", err.Error()))
		}
	}
	w.warn(failure)
	return tried
}

// next returns an object and the status to merge into its own, which is nil if there is nothing to change.
func (w *Writer) next(answer *plimsollv1.CapacityStatus) (client.Object, any) {
	o, _ := w.cluster.Request(answer.GetKey()).(client.Object)
	if o == nil || string(o.GetUID()) != answer.GetUid() {
		return nil, nil
	}
	switch o := o.(type) {
	case *capacity.Request:
		if conditions, changed := requestConditions(o, answer); changed {
			return o, map[string][]metav1.Condition{"conditions": conditions}
		}
	case *capacity.Buffer:
		var template *corev1.PodTemplate
		if o.Spec.Template != nil {
			template = w.cluster.Template(o.Namespace, o.Spec.Template.Name)
		}
		if status, changed := bufferStatus(o, template, answer); changed {
			return o, status
		}
	}
	return nil, nil
}

// patch names the version that it rests on, as it replaces the whole list of conditions.
func (w *Writer) patch(ctx context.Context, o client.Object, status any) error {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]string{"resourceVersion": o.GetResourceVersion()}, "status": status})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	resource, _ := meta.UnsafeGuessKindToResource(o.GetObjectKind().GroupVersionKind())
	_, err = w.objects.Resource(resource).Namespace(o.GetNamespace()).Patch(ctx, o.GetName(), types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}
