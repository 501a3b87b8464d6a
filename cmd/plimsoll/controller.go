package main

import (
	"cmp"
	"fmt"
	"net"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	runtimelog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/plimsoll-autoscaler/plimsoll/controller"
	"github.com/plimsoll-autoscaler/plimsoll/internal/amount"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
)

type controllerFlags struct {
	backend      backendFlags
	kube         kubeFlags
	log          logFlags
	httpAddress  string
	leaderElect  bool
	forecastHPAs bool
	options      controller.Options
}

func newControllerCommand() *cobra.Command {
	var f controllerFlags
	cmd := &cobra.Command{
		Use:   "controller",
		Short: "Watch the cluster and carry the backend's plans out",
		Long: `The controller keeps each WorkloadScaler's HPA, streams the cluster's scheduling fields to the
backend, and carries its plans out: it orders nodes, and taints, drains and deletes them.

It checks every drain against live pods, their annotations, disruption budgets and --max-drains,
whatever the plan says. It waits for a backend that is down.`,
		Example: `  # Against a local backend
  plimsoll controller --insecure

  # Beside another autoscaler: show what would happen, and write nothing
  plimsoll controller --backend plimsoll.example.com:9090 --token-file token --dry-run`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	f.backend.register(cmd)
	f.kube.register(cmd)
	f.log.register(cmd)
	flags, o := cmd.Flags(), &f.options
	flags.StringVar(&f.httpAddress, "http-listen", "127.0.0.1:9092", "`host:port` for /metrics, /healthz and /readyz; empty for none")
	flags.BoolVar(&o.Profiling, "pprof", false, "also serve /debug/pprof/ there")
	flags.StringVar(&o.Namespace, "namespace", "", "`namespace` of the Lease and the backend's note (default: the pod's, or the kubeconfig's)")
	flags.BoolVar(&f.leaderElect, "leader-elect", true, "wait for the Lease, so that one of several controllers is active")
	flags.DurationVar(&o.LeaseDuration, "lease-duration", controller.DefaultLeaseDuration, "how long a standby waits for a leader that has gone silent")
	flags.StringVar(&o.MaxDrains, "max-drains", drainrule.DefaultMaxDrains.String(), "most nodes that may lose pods at once, as a `count` or a percentage; 0 removes none")
	flags.BoolVar(&o.AllowOverrides, "allow-overrides", false, "follow the backend's deadlineOverrides, which needs the right to delete pods")
	flags.DurationVar(&o.DrainTimeout, "drain-timeout", controller.DefaultDrainTimeout, "how long evictions may be refused before the node is given back, and how long its volumes get to detach")
	flags.DurationVar(&o.CustomMetricsInterval, "custom-metrics-interval", controller.DefaultCustomMetricsInterval, "time between two reads of a custom or external metric")
	flags.BoolVar(&f.forecastHPAs, "forecast-hpas", true, "order nodes ahead for HPAs that no WorkloadScaler owns, from their status")
	flags.BoolVar(&o.DryRun, "dry-run", false, "log and report all that would happen, and write nothing")
	return cmd
}

func (f *controllerFlags) run(cmd *cobra.Command) (err error) {
	options := f.options
	options.SkipLeaderElection = !f.leaderElect
	options.SkipHPAForecasts = !f.forecastHPAs
	if _, err := amount.Parse(options.MaxDrains); err != nil {
		return usageErrorf("--max-drains: %w", err)
	}
	if options.Logger, err = f.log.logger(cmd.ErrOrStderr()); err != nil {
		return err
	}
	// The Kubernetes libraries log through globals. Their own progress is of interest only when debugging.
	libraries := logr.FromSlogHandler(options.Logger.Handler()).V(1)
	klog.SetLoggerWithOptions(libraries, klog.ContextualLogger(true))
	runtimelog.SetLogger(libraries)

	var namespace string
	if options.Cluster, namespace, err = f.kube.load(); err != nil {
		return err
	}
	options.Namespace = cmp.Or(options.Namespace, namespace)
	backend, err := f.backend.connect()
	if err != nil {
		return err
	}
	defer backend.Close()
	options.Backend = backend
	if f.httpAddress != "" {
		if options.HTTPListener, err = net.Listen("tcp", f.httpAddress); err != nil {
			return fmt.Errorf("--http-listen: %w", err)
		}
	}
	return controller.Run(cmd.Context(), options)
}
