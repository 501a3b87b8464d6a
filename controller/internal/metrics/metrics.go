// Package metrics defines what the controller tells Prometheus about nodes and the stream.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/plimsoll-autoscaler/plimsoll/internal/version"
)

// Metrics holds the controller's instruments.
type Metrics struct {
	Leader, Connected, LastPlan   prometheus.Gauge
	Streams, SentBytes, Evictions prometheus.Counter
	Actions                       *prometheus.CounterVec
	Removals, Warnings            *prometheus.GaugeVec
	DrainSeconds                  prometheus.Histogram
}

// New makes the instruments, and registers them unless the registry is nil.
func New(registry prometheus.Registerer) *Metrics {
	const prefix = "plimsoll_controller_"
	factory := promauto.With(registry)
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return factory.NewGaugeVec(prometheus.GaugeOpts{Name: prefix + name, Help: help}, labels)
	}
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labels)
	}
	gauge("build_info", "The controller's version.", "version").WithLabelValues(version.String()).Set(1)
	actions := counter("actions_total", "Resizes, drains and deletions by how they ended.", "action", "result")
	for _, action := range []string{"resize", "drain", "delete"} {
		for _, result := range []string{"done", "failed", "vetoed", "dry_run"} {
			actions.WithLabelValues(action, result) // Starting at zero lets increase() see the first.
		}
	}
	return &Metrics{
		Leader:    gauge("leader", "Whether this controller is the active one.").WithLabelValues(),
		Connected: gauge("stream_open", "Whether the backend has accepted the stream.").WithLabelValues(),
		LastPlan:  gauge("last_plan_timestamp_seconds", "When the last plan was received.").WithLabelValues(),
		Removals:  gauge("removals", "Nodes on which a removal is recorded.", "phase"),
		Warnings:  gauge("warnings", "Warnings in force.", "code"),
		Streams:   counter("streams_total", "Streams that the backend has accepted.").WithLabelValues(),
		SentBytes: counter("sent_bytes_total", "Bytes of messages sent up the stream.").WithLabelValues(),
		Evictions: counter("evictions_total", "Pods evicted.").WithLabelValues(),
		Actions:   actions,
		DrainSeconds: factory.NewHistogram(prometheus.HistogramOpts{
			Name: prefix + "drain_duration_seconds", Help: "The time from a node's taint until it was drained.",
			Buckets: prometheus.ExponentialBuckets(2, 2, 12),
		}),
	}
}
