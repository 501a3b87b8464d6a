// Package release hands workloads back to plain HPAs.
package release

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/plimsoll-autoscaler/plimsoll/controller/api/v1alpha1"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/hpa"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/target"
)

// Result is what became of one scaler.
type Result struct {
	// Manifest is its HPA as YAML, for Git. It is empty if the scaler had none to hand over.
	Manifest []byte
	Notes    []string
}

// Scalers releases every scaler, and goes on past those that fail. Running it again finishes the job and
// returns the same manifests. The client must be uncached.
func Scalers(ctx context.Context, c client.Client) ([]Result, error) {
	var scalers v1alpha1.WorkloadScalerList
	if err := c.List(ctx, &scalers); meta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("listing WorkloadScalers: %w", err)
	}
	var hpas autoscalingv2.HorizontalPodAutoscalerList
	if err := c.List(ctx, &hpas); err != nil {
		return nil, fmt.Errorf("listing HPAs: %w", err)
	}
	var results []Result
	var failures []error
	for i := range scalers.Items {
		h := &handover{client: c, hpas: &hpas, scaler: &scalers.Items[i]}
		if err := h.run(ctx); err != nil {
			failures = append(failures, fmt.Errorf("scaler %s: %w", client.ObjectKeyFromObject(h.scaler), err))
		}
		results = append(results, h.Result)
	}
	return results, errors.Join(failures...)
}

// handover is the release of one scaler.
type handover struct {
	Result
	client client.Client
	// hpas is shared, so that a later scaler sees the HPA that was made for an earlier one.
	hpas *autoscalingv2.HorizontalPodAutoscalerList

	scaler *v1alpha1.WorkloadScaler
}

func (h *handover) run(ctx context.Context) error {
	spec, err := hpa.Stock(h.scaler)
	if err != nil {
		return err
	}
	own, rival := h.find()
	var released *hpa.HPA
	switch {
	case own != nil:
		released, err = h.disown(ctx, own, spec)
	case rival != nil:
		h.note("HPA %s already scales its target, and is left as it is", rival.Name)
		return nil
	default: // The controller never got round to it.
		released = hpa.Released(hpa.Owned(nil, h.scaler, spec), spec)
		stored := released.DeepCopy()
		err = h.client.Create(ctx, stored)
		h.dropTolerance(released, stored)
		h.hpas.Items = append(h.hpas.Items, *released)
	}
	if err != nil {
		return err
	}
	h.note("HPA %s now scales from %d to %d by itself", released.Name, *spec.MinReplicas, spec.MaxReplicas)
	if lost := beyondStock(h.scaler.Spec); len(lost) > 0 {
		h.note("an HPA has no equivalent of %s", strings.Join(lost, ", "))
	}
	if h.Manifest, err = manifest(released); err != nil {
		return err
	}
	return h.wake(ctx, *spec.MinReplicas)
}

// find takes an HPA that an earlier run released for the scaler's own.
func (h *handover) find() (own, rival *hpa.HPA) {
	for i := range h.hpas.Items {
		candidate := &h.hpas.Items[i]
		if candidate.Namespace != h.scaler.Namespace {
			continue
		}
		aimed := target.OfHPA(candidate) == target.OfScaler(h.scaler)
		named := candidate.Name == h.scaler.Status.HPAName || candidate.Name == hpa.Name(h.scaler)
		if hpa.BelongsTo(candidate, h.scaler) || (aimed && named && hpa.Keeper(candidate) == "") {
			return candidate, nil
		} else if aimed {
			rival = candidate
		}
	}
	return nil, rival
}

func (h *handover) disown(ctx context.Context, own *hpa.HPA, spec hpa.Spec) (released *hpa.HPA, err error) {
	// The stock controller keeps writing the status.
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		var stored hpa.HPA
		if err := h.client.Get(ctx, client.ObjectKeyFromObject(own), &stored); err != nil {
			return err
		}
		released = hpa.Released(&stored, spec)
		stored = *released.DeepCopy()
		if err := h.client.Update(ctx, &stored); err != nil {
			return err
		}
		h.dropTolerance(released, &stored)
		return nil
	})
	return released, err
}

// dropTolerance leaves out what the API server did not store, since before 1.33 it would refuse the manifest.
func (h *handover) dropTolerance(released, stored *hpa.HPA) {
	wanted, kept := released.Spec.Behavior, stored.Spec.Behavior
	if wanted == nil || kept == nil {
		return
	}
	drop := func(direction string, wanted, kept *autoscalingv2.HPAScalingRules) {
		if wanted != nil && wanted.Tolerance != nil && (kept == nil || kept.Tolerance == nil) {
			wanted.Tolerance = nil
			h.note("this cluster's HPAs have no behavior.%s.tolerance", direction)
		}
	}
	drop("scaleUp", wanted.ScaleUp, kept.ScaleUp)
	drop("scaleDown", wanted.ScaleDown, kept.ScaleDown)
}

// wake undoes a zero of the scaler's making, which an HPA would never leave.
func (h *handover) wake(ctx context.Context, replicas int32) error {
	if !target.MayWake(h.scaler) {
		return nil
	}
	workload := target.OfScaler(h.scaler)
	scale, err := target.ReadLive(ctx, h.client, workload)
	switch {
	case err != nil || scale.Specified > 0:
		return client.IgnoreNotFound(err)
	case h.scaler.Spec.Paused:
		h.note("%s %s is paused at zero and stays there: scale it up to start its HPA", workload.Kind, workload.Name)
		return nil
	}
	if err := target.Write(ctx, h.client, workload, 0, replicas); err != nil {
		return err
	}
	h.note("%s %s is woken from zero to %d", workload.Kind, workload.Name, replicas)
	return nil
}

func (h *handover) note(format string, arguments ...any) {
	h.Notes = append(h.Notes, fmt.Sprintf("scaler %s: %s", client.ObjectKeyFromObject(h.scaler), fmt.Sprintf(format, arguments...)))
}

func beyondStock(spec v1alpha1.WorkloadScalerSpec) (fields []string) {
	for field, used := range map[string]bool{
		"minReplicas: 0":                    ptr.Deref(spec.MinReplicas, 1) == 0,
		"selectionStrategy: OwnerReference": spec.SelectionStrategy == v1alpha1.SelectByOwner,
		"fallback":                          hpa.HasFallback(spec),
		"schedules":                         len(spec.Schedules) > 0,
		"headroom":                          spec.Headroom != nil,
		"prediction":                        spec.Prediction != nil,
		"paused":                            spec.Paused,
	} {
		if used {
			fields = append(fields, field)
		}
	}
	slices.Sort(fields)
	return fields
}

// manifest leaves out all that the API server adds.
func manifest(h *hpa.HPA) ([]byte, error) {
	type metadata struct {
		Name        string            `json:"name"`
		Namespace   string            `json:"namespace"`
		Labels      map[string]string `json:"labels,omitempty"`
		Annotations map[string]string `json:"annotations,omitempty"`
	}
	return yaml.Marshal(struct {
		APIVersion string   `json:"apiVersion"`
		Kind       string   `json:"kind"`
		Metadata   metadata `json:"metadata"`
		Spec       hpa.Spec `json:"spec"`
	}{autoscalingv2.SchemeGroupVersion.String(), "HorizontalPodAutoscaler", metadata{h.Name, h.Namespace, h.Labels, h.Annotations}, h.Spec})
}
