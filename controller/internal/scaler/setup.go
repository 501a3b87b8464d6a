// Package scaler carries out WorkloadScalers: it keeps their HPAs, asks the backend for replica counts,
// and posts what it foresees for the node planner. It foresees the same for others' HPAs, which it only reads.
package scaler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/plimsoll-autoscaler/plimsoll/controller/api/v1alpha1"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/forecast"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/hpa"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/metricsapi"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/owner"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/target"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// +kubebuilder:rbac:groups=plimsoll.dev,resources=workloadscalers,verbs=list;watch
// +kubebuilder:rbac:groups=plimsoll.dev,resources=workloadscalers/status,verbs=update
// +kubebuilder:rbac:groups=autoscaling,resources=horizontalpodautoscalers,verbs=list;watch;create;update;delete
// +kubebuilder:rbac:groups="",resources=pods,verbs=list;watch
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

const (
	// Half of the workers are free however many reads of metrics hang.
	workers = 2 * metricsapi.MostWaiting

	byTarget = "target"
	byOwner  = "owner"
)

// Options is what the scalers need from the rest of the controller.
type Options struct {
	Backend plimsollv1.AutoscalerServiceClient
	Board   *forecast.Board
	// MetricsInterval is the time between two reads of a custom or external metric.
	MetricsInterval time.Duration
	// SkipForeignHPAs leaves the HPAs that no scaler owns unread.
	SkipForeignHPAs bool
	// DryRun logs each write instead of making it.
	DryRun bool
	// Clock is the real one if nil.
	Clock clock.PassiveClock
}

// Setup adds the scalers to a manager. They start once the cluster has the CRD, so that a missing one
// does not keep nodes from being scaled.
func Setup(mgr manager.Manager, options Options) error {
	metrics, err := metricsapi.New(mgr.GetConfig(), mgr.GetHTTPClient(), mgr.GetRESTMapper(), options.MetricsInterval)
	if err != nil {
		return fmt.Errorf("connect to the metrics APIs: %w", err)
	}
	options.Clock = cmp.Or[clock.PassiveClock](options.Clock, clock.RealClock{})
	r := &reconciler{
		Options: options,
		client:  mgr.GetClient(),
		events:  mgr.GetEventRecorder("plimsoll"),
		metrics: metrics,
		owners:  &owner.Resolver{Cache: mgr.GetCache(), API: mgr.GetAPIReader()},
	}
	if !options.SkipForeignHPAs {
		if err := startWhenLeading(mgr, "reading HPAs", (&observer{scalers: r}).start); err != nil {
			return err
		}
	}
	return startWhenLeading(mgr, "the workload scalers", r.start)
}

// startWhenLeading stops the manager if start fails, unless it is stopping anyway.
func startWhenLeading(mgr manager.Manager, what string, start func(context.Context, manager.Manager) error) error {
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		if err := start(ctx, mgr); err != nil && ctx.Err() == nil {
			return fmt.Errorf("start %s: %w", what, err)
		}
		return nil
	}))
}

func awaitCRD(ctx context.Context, mgr manager.Manager) error {
	said := false
	return wait.PollUntilContextCancel(ctx, 5*time.Second, true, func(context.Context) (bool, error) {
		_, err := mgr.GetRESTMapper().RESTMapping(v1alpha1.GroupVersion.WithKind("WorkloadScaler").GroupKind(), v1alpha1.GroupVersion.Version)
		if meta.IsNoMatchError(err) && !said {
			mgr.GetLogger().Info("no workloads are scaled until the CRD is there: plimsoll crds | kubectl apply -f -")
			said = true
		}
		return err == nil, nil
	})
}

func (r *reconciler) start(ctx context.Context, mgr manager.Manager) error {
	if err := awaitCRD(ctx, mgr); err != nil {
		return err
	}
	indexer := mgr.GetFieldIndexer()
	err := errors.Join(indexer.IndexField(ctx, &hpa.HPA{}, byTarget, indexTarget), indexer.IndexField(ctx, &hpa.HPA{}, byOwner, indexOwner))
	if err != nil {
		return err
	}
	// All else that a scaler depends on is polled, so a status change of its own need not wake it.
	edited := predicate.Or[client.Object](
		predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{}, predicate.AnnotationChangedPredicate{})
	return builder.ControllerManagedBy(mgr).
		Named("workloadscaler").
		For(&v1alpha1.WorkloadScaler{}, builder.WithPredicates(edited)).
		Owns(&hpa.HPA{}).
		// A requeue keeps its priority, so when polls run late those found at the start would never get their turn.
		WithOptions(controller.Options{MaxConcurrentReconciles: workers, UsePriorityQueue: new(false), SkipNameValidation: new(true)}).
		Complete(r)
}

func indexTarget(object client.Object) []string {
	return []string{targetKey(target.OfHPA(object.(*hpa.HPA)))}
}

func indexOwner(object client.Object) []string {
	if reference := metav1.GetControllerOfNoCopy(object); reference != nil {
		return []string{string(reference.UID)}
	}
	return nil
}

func targetKey(workload forecast.Target) string {
	return workload.GroupKind.String() + "/" + workload.Name
}
