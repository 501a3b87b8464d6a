package externalgrpc

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/internal/provider/protocol"
)

const (
	descriptionLife  = 30 * time.Second
	descriptionRetry = 5 * time.Second
)

var conditionTaints = []string{"node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable", "node.kubernetes.io/unschedulable"}

// description is the part of a group that seldom changes, and that a server need not offer.
type description struct {
	template *cloudprovider.NodeTemplate
	price    *float64
	hold     *cloudprovider.Hold
	expires  time.Time
	// trouble is the last error logged, so that a lasting one is logged once.
	trouble string
}

// describe returns the cached description while it lasts. A part that cannot be read keeps its last value.
func (g *group) describe(ctx context.Context) description {
	g.mu.Lock()
	d := g.description
	g.mu.Unlock()
	if time.Now().Before(d.expires) {
		return d
	}
	// The three calls share one time limit, so that a server that hangs on them still has its groups read.
	ctx, cancel := context.WithTimeout(ctx, g.provider.config.Timeout)
	defer cancel()
	life, trouble := descriptionLife, ""
	if err := errors.Join(g.readTemplate(ctx, &d), g.readOptions(ctx, &d)); err != nil {
		if trouble = err.Error(); trouble != d.trouble {
			life = descriptionRetry
			g.provider.config.Log.Warn("cannot read all of a group's description", "group", g.id, "error", err)
		}
	}
	d.expires, d.trouble = time.Now().Add(life), trouble
	g.mu.Lock()
	defer g.mu.Unlock()
	g.description = d
	return d
}

func (g *group) readTemplate(ctx context.Context, d *description) error {
	var reply protocol.TemplateResponse
	if err := g.provider.ask(ctx, "NodeGroupTemplateNodeInfo", &protocol.GroupRequest{Id: g.id}, &reply); failed(err) {
		return readError("NodeGroupTemplateNodeInfo", err)
	}
	node := reply.GetNode()
	if proto.Size(node) == 0 {
		node = reply.GetLegacyNode()
	}
	if proto.Size(node) == 0 {
		d.template, d.price = nil, nil
		return nil
	}
	d.template = templateOf(node)
	return g.readPrice(ctx, node, d)
}

func (g *group) readPrice(ctx context.Context, node *protocol.TemplateNode, d *description) error {
	now := time.Now().Truncate(time.Second)
	start, end := timestamppb.New(now), timestamppb.New(now.Add(time.Hour))
	metadata := node.GetMetadata()
	request := &protocol.PriceRequest{
		Node: &protocol.Node{
			ProviderId: node.GetSpec().GetProviderId(), Name: metadata.GetName(), Labels: metadata.GetLabels(), Annotations: metadata.GetAnnotations(),
		},
		LegacyStart: start, LegacyEnd: end, Start: start, End: end,
	}
	var reply protocol.PriceResponse
	if err := g.provider.ask(ctx, "PricingNodePrice", request, &reply); failed(err) {
		return readError("PricingNodePrice", err)
	}
	// On the wire, a price of zero is the same as none.
	d.price = nil
	if price := reply.GetPrice(); price > 0 && !math.IsInf(price, 0) {
		d.price = &price
	}
	return nil
}

// readOptions heeds only the option that says what a group can do. Waits and thresholds are Plimsoll's own settings.
func (g *group) readOptions(ctx context.Context, d *description) error {
	var reply protocol.OptionsResponse
	if err := g.provider.ask(ctx, "NodeGroupGetOptions", &protocol.OptionsRequest{Id: g.id, Defaults: defaultOptions()}, &reply); failed(err) {
		return readError("NodeGroupGetOptions", err)
	}
	d.hold = nil
	if reply.GetOptions().GetZeroOrMax() {
		d.hold = &cloudprovider.Hold{Message: "it scales only between zero and its maximum (zeroOrMaxNodeScaling), which is not supported"}
	}
	return nil
}

// defaultOptions are Cluster Autoscaler's. Servers dereference every duration, so none may be left out.
func defaultOptions() *protocol.Options {
	const unneeded, unready, provision = 10 * time.Minute, 20 * time.Minute, 15 * time.Minute
	return &protocol.Options{
		UtilizationThreshold: 0.5, GpuUtilizationThreshold: 0.5,
		Unneeded: durationpb.New(unneeded), LegacyUnneeded: &protocol.LegacyDuration{Nanoseconds: int64(unneeded)},
		Unready: durationpb.New(unready), LegacyUnready: &protocol.LegacyDuration{Nanoseconds: int64(unready)},
		Provision: durationpb.New(provision), LegacyProvision: &protocol.LegacyDuration{Nanoseconds: int64(provision)},
	}
}

// templateOf leaves out what belongs to one node, since servers often make the template from a real one.
func templateOf(node *protocol.TemplateNode) *cloudprovider.NodeTemplate {
	template := &cloudprovider.NodeTemplate{
		Labels:           maps.Clone(node.GetMetadata().GetLabels()),
		Allocatable:      map[string]string{},
		DeclaredFeatures: node.GetStatus().GetDeclaredFeatures(),
	}
	delete(template.Labels, "kubernetes.io/hostname")
	for _, taint := range node.GetSpec().GetTaints() {
		if key := taint.GetKey(); key != drainrule.DrainTaint && key != drainrule.CandidateTaint && !slices.Contains(conditionTaints, key) {
			template.Taints = append(template.Taints, cloudprovider.Taint{Key: key, Value: taint.GetValue(), Effect: taint.GetEffect()})
		}
	}
	for _, resources := range []map[string]*protocol.Quantity{node.GetStatus().GetCapacity(), node.GetStatus().GetAllocatable()} {
		for name, quantity := range resources {
			template.Allocatable[name] = quantity.GetText()
		}
	}
	return template
}

// failed tells whether an optional call went wrong, which being unimplemented is not.
func failed(err error) bool {
	return err != nil && status.Code(err) != codes.Unimplemented
}
