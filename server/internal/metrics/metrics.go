// Package metrics holds the backend's Prometheus metrics.
package metrics

import (
	"errors"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/internal/version"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// Metrics are those of one backend.
type Metrics struct {
	Registry            *prometheus.Registry
	ControllerConnected prometheus.Gauge
	PlanDuration        prometheus.Histogram
	PlansSent           prometheus.Counter
	Refusals            *prometheus.CounterVec
	FileValid           *prometheus.GaugeVec
	CertificateExpiry   *prometheus.GaugeVec

	actions          *prometheus.CounterVec
	providerCalls    *prometheus.CounterVec
	providerDuration *prometheus.HistogramVec
}

// New returns metrics in a registry of their own.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	add.NewGauge(prometheus.GaugeOpts{
		Name: "plimsoll_build_info", Help: "Always 1, labelled with the backend's version.", ConstLabels: prometheus.Labels{"version": version.String()},
	}).Set(1)
	m := &Metrics{
		Registry: registry,
		ControllerConnected: add.NewGauge(prometheus.GaugeOpts{
			Name: "plimsoll_controller_connected", Help: "1 while a controller has a stream open, in a dry run or not.",
		}),
		PlanDuration: add.NewHistogram(prometheus.HistogramOpts{
			Name: "plimsoll_plan_duration_seconds", Help: "Time to make one plan.", Buckets: prometheus.ExponentialBuckets(0.0001, 4, 9),
		}),
		PlansSent: add.NewCounter(prometheus.CounterOpts{Name: "plimsoll_plans_sent_total", Help: "Plans sent to controllers, renewals included."}),
		Refusals: add.NewCounterVec(prometheus.CounterOpts{
			Name: "plimsoll_refusals_total", Help: "Refused mutations, streams and credentials, by the error's reason.",
		}, []string{"reason"}),
		FileValid: add.NewGaugeVec(prometheus.GaugeOpts{
			Name: "plimsoll_file_valid", Help: "0 while a file cannot be read, or has a mistake.",
		}, []string{"file"}),
		CertificateExpiry: add.NewGaugeVec(prometheus.GaugeOpts{
			Name: "plimsoll_certificate_expiry_timestamp_seconds", Help: "When the backend's certificate expires.",
		}, nil),
		actions: add.NewCounterVec(prometheus.CounterOpts{
			Name: "plimsoll_actions_total", Help: "Outcomes that the controller has reported.",
		}, []string{"action", "result"}),
		providerCalls: add.NewCounterVec(prometheus.CounterOpts{
			Name: "plimsoll_provider_calls_total", Help: "Calls to the provider.",
		}, []string{"method", "result"}),
		providerDuration: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "plimsoll_provider_call_duration_seconds", Help: "Time that a call to the provider took.", Buckets: prometheus.ExponentialBuckets(0.005, 3, 9),
		}, []string{"method"}),
	}
	m.startAtZero()
	return m
}

// startAtZero lets increase() see a counter's first event.
func (m *Metrics) startAtZero() {
	for action := range plimsollv1.Action_name {
		for result := range plimsollv1.OutcomeResult_name {
			if action != 0 && result != 0 {
				m.action(plimsollv1.Action(action), plimsollv1.OutcomeResult(result))
			}
		}
	}
	for _, method := range []string{"read", "resize", "launch", "delete"} {
		m.providerDuration.WithLabelValues(method)
		m.providerCalls.WithLabelValues(method, "ok")
		m.providerCalls.WithLabelValues(method, "partial")
		for kind := range plimsollv1.FailureKind_name {
			m.providerCalls.WithLabelValues(method, failureLabel(plimsollv1.FailureKind(kind)))
		}
	}
	for _, reason := range []wire.Reason{wire.Unauthenticated, wire.PermissionDenied, wire.RateLimited, wire.LimitExceeded, wire.WrongCluster, wire.Fenced} {
		m.Refusals.WithLabelValues(string(reason))
	}
}

// ProviderCalled counts one call.
func (m *Metrics) ProviderCalled(method string, err error, took time.Duration) {
	result := "ok"
	if errors.Is(err, cloudprovider.ErrPartial) {
		result = "partial"
	} else if err != nil {
		result = failureLabel(wire.EncodeFailure(err).GetKind())
	}
	m.providerCalls.WithLabelValues(method, result).Inc()
	m.providerDuration.WithLabelValues(method).Observe(took.Seconds())
}

// Acted counts one outcome.
func (m *Metrics) Acted(outcome *plimsollv1.Outcome) {
	m.action(outcome.GetAction(), outcome.GetResult()).Inc()
}

func (m *Metrics) action(action plimsollv1.Action, result plimsollv1.OutcomeResult) prometheus.Counter {
	return m.actions.WithLabelValues(label(plimsollv1.Action_name[int32(action)], "ACTION_"), label(plimsollv1.OutcomeResult_name[int32(result)], "OUTCOME_RESULT_"))
}

func failureLabel(kind plimsollv1.FailureKind) string {
	if kind == plimsollv1.FailureKind_FAILURE_KIND_UNSPECIFIED {
		return "error"
	}
	return label(kind.String(), "FAILURE_KIND_")
}

func label(enumName, prefix string) string {
	return strings.ToLower(strings.TrimPrefix(enumName, prefix))
}
