// Package clusterapi is the provider for Cluster API's MachineDeployments, MachineSets and MachinePools,
// at v1beta1 or v1beta2. It reads Cluster Autoscaler's annotations.
//
// A group's ID is Kind/namespace/name, and an instance's is its Machine's namespace/name.
package clusterapi

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusters,verbs=list
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=machinedeployments;machinesets;machinepools,verbs=list;patch
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=machines,verbs=list;watch;patch;delete
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=*,verbs=get

// Config says which objects are node groups. Besides matching it, they need both size annotations.
type Config struct {
	// Namespace defaults to all.
	Namespace string
	// ClusterName names the Cluster being scaled. It is required if groups of several Clusters would match.
	ClusterName string
	// Selector is a label selector that groups must match.
	Selector string
	// APIGroup defaults to cluster.x-k8s.io. It is also the prefix of Cluster API's labels and annotations.
	APIGroup string
	// RemovablePoolKinds lists the infrastructure kinds, besides AzureMachinePool, that remove the Machine
	// that is marked for deletion. Other MachinePools only grow.
	RemovablePoolKinds []string
	// Timeout limits each method. The default is cloudprovider.DefaultTimeout.
	Timeout time.Duration
	// Log defaults to slog.Default.
	Log *slog.Logger
}

// Provider scales the groups of one Cluster.
type Provider struct {
	config   Config
	selector labels.Selector
	api      *api
	watch    *machineWatch
	// writing holds a *sync.Mutex for each group ID.
	writing sync.Map
	// finishFailed holds the time.Time at which finishDeletions last failed, by group ID.
	finishFailed sync.Map

	// mu guards templates, which holds each group's infrastructure template by group ID.
	mu        sync.Mutex
	templates map[string]cachedInfrastructure
}

// New returns the provider for a management cluster, which it first calls when it is first used. Close it afterwards.
func New(management *rest.Config, config Config) (*Provider, error) {
	config.APIGroup = cmp.Or(config.APIGroup, "cluster.x-k8s.io")
	config.Timeout = cmp.Or(config.Timeout, cloudprovider.DefaultTimeout)
	config.Log = cmp.Or(config.Log, slog.Default())
	config.RemovablePoolKinds = slices.Concat(config.RemovablePoolKinds, []string{"AzureMachinePool"})
	p := &Provider{config: config, templates: map[string]cachedInfrastructure{}}
	var err error
	if p.selector, err = labels.Parse(config.Selector); err != nil {
		return nil, fmt.Errorf("selector: %w", err)
	}
	if p.api, err = newAPI(management, config.APIGroup, config.Log); err != nil {
		return nil, err
	}
	if p.watch, err = newMachineWatch(p.api, config.Namespace, config.ClusterName); err != nil {
		return nil, err
	}
	return p, nil
}

// Timeout implements cloudprovider.Timed.
func (p *Provider) Timeout() time.Duration { return p.config.Timeout }

// Close ends the provider's watch.
func (p *Provider) Close() error {
	p.watch.stop()
	return nil
}

// NodeGroups implements cloudprovider.Provider. It also finishes deletions that Cluster API has passed over.
func (p *Provider) NodeGroups(ctx context.Context) ([]cloudprovider.NodeGroup, error) {
	ctx, cancel := context.WithTimeout(ctx, p.config.Timeout)
	defer cancel()
	found, err := p.readGroups(ctx, p.watch.machines)
	if err != nil {
		return nil, err
	}
	groups := make([]cloudprovider.NodeGroup, len(found))
	for i, g := range found {
		if groups[i] = g.view(); groups[i].Err == nil {
			groups[i].Template, groups[i].Err = p.template(ctx, g.scalable)
		}
		if len(g.passedOver()) > 0 {
			p.finishDeletions(ctx, g.id())
		}
	}
	return groups, nil
}
