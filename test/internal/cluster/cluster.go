// Package cluster runs a real Kubernetes control plane on loopback, with simulated kubelets and metrics.
//
// Nodes send no heartbeats, so the node lifecycle controller is off: a Node's conditions and taints
// are whatever its creator wrote.
package cluster

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plimsoll-autoscaler/plimsoll/test/internal/process"
)

// Options changes a cluster. The zero value runs everything but the metrics APIs.
type Options struct {
	// Metrics serves the resource, custom and external metrics APIs.
	Metrics bool

	NoControllerManager bool
	NoScheduler         bool
	NoKubelets          bool

	// These come after the standard flags, and so override them.
	APIServerFlags         []string
	ControllerManagerFlags []string
}

// Cluster is a running control plane. Its clients act as an administrator, with no rate limit.
type Cluster struct {
	// Dir holds the logs, and goes with the cluster.
	Dir        string
	Kubeconfig string
	Config     *rest.Config
	Client     kubernetes.Interface
	// Objects reads and writes any kind, uncached. Its scheme belongs to this cluster and may be added to.
	Objects client.Client
	// Kubelets is nil with NoKubelets, and Metrics unless it was asked for.
	Kubelets *Kubelets
	Metrics  *Metrics

	etcd      string
	informers informers.SharedInformerFactory
	processes map[string]*process.Process
	cleanups  []func()
}

// New starts a cluster that stops when the test ends.
func New(t testing.TB, options Options) *Cluster {
	t.Helper()
	c, err := Start(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.alive(); err != nil {
			t.Error(err)
		}
		c.Stop()
	})
	return c
}

// Start returns once the cluster works. The context covers only the start: call Stop afterwards.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	c := &Cluster{processes: map[string]*process.Process{}}
	if err := c.start(ctx, options); err != nil {
		c.Stop()
		return nil, fmt.Errorf("start the control plane: %w", err)
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, options Options) error {
	dir, remove, err := process.TempDir("plimsoll-cluster-")
	if err != nil {
		return err
	}
	c.Dir = dir
	c.onStop(remove)
	address := process.FreeAddress()
	if err := c.writeCredentials(address); err != nil {
		return err
	}
	if err := c.startAPIServer(ctx, address, options.APIServerFlags); err != nil {
		return err
	}
	if err := c.simulate(ctx, options); err != nil {
		return err
	}
	return c.startControllers(ctx, options)
}

// simulate starts the parts that run inside this process.
func (c *Cluster) simulate(ctx context.Context, options Options) error {
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	c.informers = informers.NewSharedInformerFactory(c.Client, 0)
	c.onStop(c.informers.Shutdown)
	c.onStop(end)
	var err error
	if !options.NoKubelets {
		if c.Kubelets, err = startKubelets(life, c.Client, c.informers.Core().V1().Pods()); err != nil {
			return err
		}
	}
	if options.Metrics {
		if c.Metrics, err = c.startMetrics(ctx); err != nil {
			return err
		}
	}
	c.informers.Start(life.Done())
	c.informers.WaitForCacheSync(ctx.Done())
	return ctx.Err()
}

// Stop ends every process and removes the cluster's files.
func (c *Cluster) Stop() {
	for _, cleanup := range slices.Backward(c.cleanups) {
		cleanup()
	}
	c.cleanups = nil
}

func (c *Cluster) onStop(cleanup func()) { c.cleanups = append(c.cleanups, cleanup) }
