package controller

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/plimsoll-autoscaler/plimsoll/internal/amount"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// The defaults of Options.
const (
	DefaultLeaseDuration = 15 * time.Second
	DefaultDrainTimeout  = 5 * time.Minute
	// DefaultCustomMetricsInterval is the stock HPA controller's pace.
	DefaultCustomMetricsInterval = 15 * time.Second
)

// Options says what to scale and how. Only Cluster and Backend are required.
type Options struct {
	// Cluster reaches the API server.
	Cluster *rest.Config
	// Backend is usually a *client.Client.
	Backend plimsollv1.AutoscalerServiceClient
	// Namespace holds the Lease and the backend's note. The default is "default".
	Namespace string
	// SkipLeaderElection takes the Lease at once instead of waiting for it.
	SkipLeaderElection bool
	// LeaseDuration is how long a standby waits for a leader that has gone silent.
	LeaseDuration time.Duration
	// MaxDrains caps the nodes that lose pods at once, whatever a plan says: a count such as "3",
	// or a share of all nodes. The default is "10%", and "0" stops all removals of nodes.
	MaxDrains string
	// DrainTimeout is how long evictions may be refused before the node is given back.
	// It also limits the wait for stopped pods' volumes to detach.
	DrainTimeout time.Duration
	// AllowOverrides lets a node's deadline override disruption budgets and safe-to-evict=false, where the
	// backend's settings ask for that. To override a budget, the controller needs the right to delete pods.
	AllowOverrides bool
	// CustomMetricsInterval is the time between two reads of a custom or external metric.
	CustomMetricsInterval time.Duration
	// SkipHPAForecasts orders no nodes ahead for HPAs that no WorkloadScaler owns.
	SkipHPAForecasts bool
	// DryRun logs and reports all that would happen, and writes nothing to the cluster or the cloud.
	DryRun bool
	// HTTPListener, if set, serves /metrics, /healthz and /readyz. Run closes it.
	HTTPListener net.Listener
	// Profiling also serves /debug/pprof/ there.
	Profiling bool
	// Logger is slog's default if nil.
	Logger *slog.Logger
}

// settings is Options, checked and with its defaults.
type settings struct {
	Options
	maxDrains amount.Amount
}

// capabilities lists what plans may ask of a controller with these options.
func (o Options) capabilities() []plimsollv1.Capability {
	return slices.DeleteFunc(wire.Capabilities(), func(c plimsollv1.Capability) bool {
		return c == plimsollv1.Capability_CAPABILITY_OVERRIDES && !o.AllowOverrides
	})
}

func (o Options) settle() (s settings, err error) {
	o.Namespace = cmp.Or(o.Namespace, "default")
	o.LeaseDuration = cmp.Or(o.LeaseDuration, DefaultLeaseDuration)
	o.DrainTimeout = cmp.Or(o.DrainTimeout, DefaultDrainTimeout)
	o.CustomMetricsInterval = cmp.Or(o.CustomMetricsInterval, DefaultCustomMetricsInterval)
	o.Logger = cmp.Or(o.Logger, slog.Default())
	s.Options = o
	s.maxDrains, err = amount.Parse(cmp.Or(o.MaxDrains, drainrule.DefaultMaxDrains.String()))
	switch {
	case o.Cluster == nil || o.Backend == nil:
		return s, errors.New("the options need a cluster and a backend")
	case err != nil:
		return s, fmt.Errorf("max drains: %w", err)
	case len(validation.IsDNS1123Label(o.Namespace)) > 0:
		return s, fmt.Errorf("namespace: %q is not a valid name", o.Namespace)
	case o.LeaseDuration < time.Second:
		return s, fmt.Errorf("lease duration: %s is less than a second", o.LeaseDuration)
	case o.CustomMetricsInterval < 0:
		return s, fmt.Errorf("custom metrics interval: %s is negative", o.CustomMetricsInterval)
	case o.DrainTimeout < 0:
		return s, fmt.Errorf("drain timeout: %s is negative", o.DrainTimeout)
	}
	return s, nil
}
