// Package warning looks out for what an operator should know about the cluster.
package warning

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/metrics"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// +kubebuilder:rbac:groups="",resources=configmaps,resourceNames=cluster-autoscaler-status,verbs=list

// KnownKubernetes is the release whose fields k8s.io/api gives this build.
const KnownKubernetes = "1.37"

const (
	statusName       = "cluster-autoscaler-status"
	statusAnnotation = "cluster-autoscaler.kubernetes.io/last-updated"
	statusTimeLayout = "2006-01-02 15:04:05.999999999 -0700 MST"
	// statusFreshFor allows for one of Cluster Autoscaler's passes over a large cluster.
	statusFreshFor = 5 * time.Minute
	checkInterval  = 30 * time.Second
)

// List is the warnings in force. It is safe for concurrent use.
type List struct {
	metrics *metrics.Metrics
	log     *slog.Logger

	mu      sync.Mutex
	inForce map[string]*plimsollv1.Reason
}

// NewList returns an empty list.
func NewList(m *metrics.Metrics, log *slog.Logger) *List {
	return &List{metrics: m, log: log, inForce: map[string]*plimsollv1.Reason{}}
}

// Set raises a warning of that kind, or ends it if the warning is nil.
func (l *List) Set(kind *reason.Kind, warning *plimsollv1.Reason) {
	l.mu.Lock()
	defer l.mu.Unlock()
	gauge := l.metrics.Warnings.WithLabelValues(kind.Code)
	_, raised := l.inForce[kind.Code]
	if warning == nil {
		if raised {
			l.log.Info("warning ended", "code", kind.Code)
		}
		delete(l.inForce, kind.Code)
		gauge.Set(0)
		return
	}
	if !raised {
		l.log.Warn(warning.GetMessage(), "code", kind.Code, "remedy", warning.GetRemedy())
	}
	l.inForce[kind.Code] = warning
	gauge.Set(1)
}

// SetError raises a warning whose one fact is the error, or ends it if that is nil.
func (l *List) SetError(kind *reason.Kind, err error) {
	var warning *plimsollv1.Reason
	if err != nil {
		warning = kind.With("error", err.Error())
	}
	l.Set(kind, warning)
}

// All returns the warnings, ordered by code.
func (l *List) All() []*plimsollv1.Reason {
	l.mu.Lock()
	defer l.mu.Unlock()
	var all []*plimsollv1.Reason
	for _, code := range slices.Sorted(maps.Keys(l.inForce)) {
		all = append(all, l.inForce[code])
	}
	return all
}

// NewerKubernetes returns a warning if the cluster may have fields that this build does not know, and otherwise nil.
func NewerKubernetes(release string) *plimsollv1.Reason {
	parsed, err := version.ParseMajorMinor(release)
	if err != nil || !parsed.GreaterThan(version.MustParseMajorMinor(KnownKubernetes)) {
		return nil
	}
	return reason.KubernetesIsNewer.With("cluster", release, "known", KnownKubernetes)
}

// WatchClusterAutoscaler warns for as long as Cluster Autoscaler updates its status, in any namespace, until the context ends.
func (l *List) WatchClusterAutoscaler(ctx context.Context, cluster kubernetes.Interface) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		statuses, err := cluster.CoreV1().ConfigMaps("").List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + statusName, ResourceVersion: "0"})
		if err != nil {
			l.log.Debug("cannot tell whether Cluster Autoscaler is active", "error", err)
		} else {
			l.Set(reason.ClusterAutoscalerActive, activeAutoscaler(statuses.Items, time.Now()))
		}
	}, checkInterval)
}

func activeAutoscaler(statuses []corev1.ConfigMap, now time.Time) *plimsollv1.Reason {
	for i := range statuses {
		status := &statuses[i]
		if updated, err := time.Parse(statusTimeLayout, status.Annotations[statusAnnotation]); err == nil && now.Sub(updated) < statusFreshFor {
			return reason.ClusterAutoscalerActive.With("configMap", status.Namespace+"/"+status.Name)
		}
	}
	return nil
}
