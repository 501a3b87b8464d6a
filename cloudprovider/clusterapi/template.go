package clusterapi

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

const infrastructureLife = 30 * time.Second

type cachedInfrastructure struct {
	ref     reference
	object  infrastructure
	failing bool
	expires time.Time
}

// template returns nil unless both CPU and memory are known.
func (p *Provider) template(ctx context.Context, s *scalable) (*cloudprovider.NodeTemplate, error) {
	template, err := nodeTemplate(s, p.infrastructure(ctx, s), p.config.APIGroup)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", cloudprovider.ErrMisconfigured, err)
	}
	if template.Allocatable["cpu"] == "" || template.Allocatable["memory"] == "" {
		return nil, nil
	}
	return template, nil
}

// infrastructure makes do with the last good read, or with none: annotations or real nodes may be enough.
func (p *Provider) infrastructure(ctx context.Context, s *scalable) infrastructure {
	p.mu.Lock()
	defer p.mu.Unlock()
	ref, cached := s.Spec.Template.Spec.InfrastructureRef, p.templates[s.id()]
	if cached.ref != ref {
		cached = cachedInfrastructure{ref: ref}
	}
	if time.Now().Before(cached.expires) {
		return cached.object
	}
	kind := schema.GroupKind{Group: cmp.Or(ref.APIGroup, schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group), Kind: ref.Kind}
	object, err := get[infrastructure](ctx, p.api, kind, s.Namespace, ref.Name)
	if err == nil {
		cached.object = *object
	} else if !cached.failing {
		p.config.Log.Warn("cannot read a group's infrastructure template", "group", s.id(), "error", err)
	}
	cached.failing, cached.expires = err != nil, time.Now().Add(infrastructureLife)
	p.templates[s.id()] = cached
	return cached.object
}

// nodeTemplate starts from the infrastructure's status and the Machine template. Annotations override both, key by key.
func nodeTemplate(s *scalable, infra infrastructure, apiGroup string) (*cloudprovider.NodeTemplate, error) {
	template := &cloudprovider.NodeTemplate{
		Labels: map[string]string{
			"kubernetes.io/os":   cmp.Or(infra.Status.NodeInfo.OperatingSystem, "linux"),
			"kubernetes.io/arch": cmp.Or(infra.Status.NodeInfo.Architecture, "amd64"),
		},
		Allocatable: map[string]string{"pods": "110"},
		Taints:      slices.Clone(s.Spec.Template.Spec.Taints),
	}
	for name, amount := range infra.Status.Capacity {
		template.Allocatable[name] = strings.Trim(string(amount), `"`)
	}
	for key, value := range s.Spec.Template.Metadata.Labels {
		if reachesNode(key, apiGroup) {
			template.Labels[key] = value
		}
	}
	return template, applyAnnotations(template, s.Annotations)
}

// reachesNode tells whether Cluster API copies a Machine's label to its Node.
func reachesNode(label, apiGroup string) bool {
	prefix, _, _ := strings.Cut(label, "/")
	inDomain := func(domain string) bool { return prefix == domain || strings.HasSuffix(prefix, "."+domain) }
	return prefix == "node-role.kubernetes.io" || inDomain("node-restriction.kubernetes.io") || inDomain("node."+apiGroup)
}
