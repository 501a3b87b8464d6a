// Package controller is the half of Plimsoll that holds the cluster's credentials. It keeps WorkloadScalers' HPAs,
// streams the trimmed cluster to a backend, and carries that backend's plans out.
package controller

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/answer"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/events"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/execute"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/forecast"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/journal"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/lease"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/metrics"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/note"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/scaler"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/steer"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/stream"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/warning"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/watch"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	"github.com/plimsoll-autoscaler/plimsoll/internal/version"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// Run scales the cluster until the context ends, and then returns nil. It waits for a backend that is down.
// It returns an error if the API server cannot be used at the start, or if the leader's Lease is lost.
func Run(ctx context.Context, options Options) error {
	if options.HTTPListener != nil {
		defer options.HTTPListener.Close()
	}
	s, err := options.settle()
	if err != nil {
		return err
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	c := &controller{settings: s, registry: prometheus.NewRegistry()}
	if err = c.assemble(running); err == nil {
		defer c.serveHTTP()()
		s.Logger.Info("controller started", "version", version.String(), "kubernetes", c.cluster.release, "namespace", s.Namespace, "dryRun", s.DryRun)
		err = c.manager.Start(running)
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// controller is the parts, wired together.
type controller struct {
	settings
	registry  *prometheus.Registry
	metrics   *metrics.Metrics
	warnings  *warning.List
	cluster   *cluster
	lock      *lease.Lock
	manager   manager.Manager
	notes     note.Store
	journal   *journal.Journal
	watch     *watch.Watch
	stream    *stream.Stream
	executor  *execute.Executor
	steerer   *steer.Steerer
	explainer *events.Explainer
	answers   *answer.Writer
}

func (c *controller) assemble(ctx context.Context) (err error) {
	if c.cluster, err = connect(ctx, c.Cluster, c.DryRun); err != nil {
		return err
	}
	c.metrics = metrics.New(c.registry)
	c.warnings = warning.NewList(c.metrics, c.Logger)
	newer := warning.NewerKubernetes(c.cluster.release)
	c.warnings.Set(reason.KubernetesIsNewer, newer)
	c.notes = note.Store{ConfigMaps: c.cluster.CoreV1().ConfigMaps(c.Namespace)}
	c.journal = journal.New(c.cluster.CoreV1().ConfigMaps(c.Namespace))
	c.lock = lease.New(c.cluster, c.Namespace, c.LeaseDuration)
	if c.SkipLeaderElection && !c.DryRun {
		if err := c.lock.Seize(ctx); err != nil {
			return err
		}
	}

	board := &forecast.Board{}
	c.watch = watch.New(board, newer != nil, c.Logger)
	if c.manager, err = newManager(c.settings, c.cluster.config, c.watch.NewCache, c.lock); err != nil {
		return fmt.Errorf("setting up the caches: %w", err)
	}
	volumes, err := watch.NewVolumes(ctx, c.manager.GetCache())
	if err != nil {
		return fmt.Errorf("watching VolumeAttachment objects: %w", err)
	}
	c.wireNodes(ctx, volumes)
	c.watch.FollowOptional(ctx, &watch.Optional{
		Cluster: c.cluster, Objects: c.cluster.objects, DryRun: c.DryRun, Report: func(err error) { c.warnings.SetError(reason.APIUnusable, err) },
	})
	// The caches fill before the election, so that a standby can take over at once.
	if err := c.watch.Attach(ctx, c.manager.GetCache()); err != nil {
		return err
	}
	nodes, err := c.manager.GetCache().GetInformer(ctx, &corev1.Node{})
	if err != nil {
		return err
	}
	if _, err := nodes.AddEventHandler(watch.Handler(c.executor.Observe)); err != nil {
		return err
	}
	if _, err := nodes.AddEventHandler(watch.Handler(c.steerer.Observe)); err != nil {
		return err
	}
	scalers := scaler.Options{Backend: c.Backend, Board: board, MetricsInterval: c.CustomMetricsInterval, SkipForeignHPAs: c.SkipHPAForecasts, DryRun: c.DryRun}
	if err := scaler.Setup(c.manager, scalers); err != nil {
		return err
	}
	return c.manager.Add(manager.RunnableFunc(c.lead))
}

// wireNodes joins the stream to the parts that follow its plans.
func (c *controller) wireNodes(ctx context.Context, volumes execute.Volumes) {
	recorder := events.NewRecorder(ctx, c.cluster.CoreV1())
	c.explainer = events.NewExplainer(c.Backend, c.manager.GetCache(), recorder, c.Logger)
	c.steerer = steer.New(c.cluster.CoreV1(), c.manager.GetCache(), c.Logger)
	c.answers = answer.New(c.watch, c.cluster.objects, func(failure *plimsollv1.Reason) { c.warnings.Set(reason.StatusNotWritten, failure) })
	c.stream = stream.New(stream.Options{
		Backend: c.Backend, Cluster: c.watch, Hello: c.hello, Warnings: c.warnings.All, Metrics: c.metrics, Log: c.Logger,
		OnPlan: func(plan *plimsollv1.Plan) {
			c.executor.Offer(plan)
			c.steerer.Offer(plan)
			c.explainer.Offer(plan)
			c.answers.Offer(plan)
		},
		OnEnd: func(cause error) {
			c.executor.Disconnect(cause)
			c.steerer.Offer(nil)
			c.explainer.Disconnect()
			c.answers.Offer(nil)
		},
	})
	c.executor = execute.New(execute.Options{
		Cluster: c.cluster, Backend: c.Backend, Ownership: c.watch.Ownership, InjectedVolumes: c.watch.InjectedVolumes,
		Volumes: volumes, SaveNote: c.saveNote, Report: c.report,
		MaxDrains: c.maxDrains, DrainTimeout: c.DrainTimeout, AllowOverrides: c.AllowOverrides, DryRun: c.DryRun, Events: recorder, Metrics: c.metrics, Log: c.Logger,
	})
}

// lead runs what only the leader may, until the context ends.
func (c *controller) lead(ctx context.Context) error {
	c.metrics.Leader.Set(1)
	defer c.metrics.Leader.Set(0)
	var parts sync.WaitGroup
	parts.Go(func() { c.stream.Run(ctx) })
	parts.Go(func() { c.execute(ctx) })
	parts.Go(func() { c.watch.Discover(ctx, c.manager.GetCache()) })
	parts.Go(func() { c.warnings.WatchClusterAutoscaler(ctx, c.cluster) })
	if !c.DryRun {
		parts.Go(func() { c.explainer.Run(ctx) })
		parts.Go(func() { c.answers.Run(ctx) })
		parts.Go(func() { c.steerer.Run(ctx) })
	}
	defer parts.Wait()
	if c.SkipLeaderElection && !c.DryRun {
		return c.lock.Hold(ctx, c.Logger)
	}
	return nil
}

// execute carries plans out, and stores the history until the last outcome is in.
func (c *controller) execute(ctx context.Context) {
	storing, stop := context.WithCancel(context.WithoutCancel(ctx))
	var stored sync.WaitGroup
	if !c.DryRun {
		stored.Go(func() { c.journal.Run(storing, func(err error) { c.warnings.SetError(reason.HistoryNotStored, err) }) })
	}
	c.executor.Run(ctx)
	stop()
	stored.Wait()
}

func (c *controller) report(outcome *plimsollv1.Outcome) {
	if !c.DryRun {
		c.journal.Record(outcome)
	}
	c.stream.Report(outcome)
}

func (c *controller) hello(ctx context.Context) (*plimsollv1.Hello, error) {
	hello := &plimsollv1.Hello{
		ClusterUid: c.cluster.uid, Epoch: c.lock.Epoch(), ControllerVersion: version.String(), KubernetesVersion: c.cluster.release,
		Execution: plimsollv1.Execution_EXECUTION_APPLY, MaxDrains: c.maxDrains.String(), Capabilities: c.capabilities(),
	}
	var err error
	if !c.DryRun {
		hello.History = c.journal.Encoded(ctx)
	}
	hello.Note, err = c.notes.Load(ctx)
	if c.DryRun { // It buys nothing, so it can do without the note, and without the right to read it.
		hello.Execution, err = plimsollv1.Execution_EXECUTION_DRY_RUN, nil
	}
	return hello, err
}

func (c *controller) saveNote(ctx context.Context, n *plimsollv1.Note) error {
	err := c.notes.Save(ctx, n)
	c.warnings.SetError(reason.NoteNotStored, err)
	return err
}

// readiness tells why the controller cannot do its job, or is nil. A standby's job is to have its caches filled.
func (c *controller) readiness() error { return cmp.Or(c.watch.Err(), c.stream.Err()) }
