// Package template says what a new node of a group will be.
//
// The provider and the config file state a template, and the group's real nodes correct it. What they teach is
// a belief: it ends when its evidence does, and where it alone keeps pods waiting, a trial node may disprove it.
package template

import (
	"cmp"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
)

// defaultPodSlots is the kubelet's default.
const defaultPodSlots = "110"

// Waits are the times that a group's nodes are given.
type Waits struct {
	// Settle is how long a new node may lack a label or a CSI driver, or have an unexpected taint.
	Settle time.Duration
	// Equip is how long it may lack a resource or a device that is not required of it.
	Equip time.Duration
	// Recheck is how long a confirmed belief may keep pods waiting before another node is tried.
	Recheck time.Duration
}

// Settings are a group's part of the config file.
type Settings struct {
	Stated        *config.Template
	StartupTaints []string
	Requirements  []config.Requirement
	Waits         Waits
}

// Group keeps the template of one node group.
type Group struct {
	// Spec is what a new node is believed to be.
	Spec *stored.NodeSpec
	// Zones has one entry unless the group spans zones, and none if there is no template. Problem then says why.
	Zones   []Zone
	Problem string

	id       string
	cluster  *Cluster
	settings Settings
	provided *plimsollv1.NodeTemplate
	learned  *stored.Template
	// stated is the provider's template with the config file's on top. It is nil until it is next needed.
	stated  *stored.NodeSpec
	invalid error
	// ofType is set if this is the template of one instance type of a catalogue.
	ofType *Type
	// built is the cluster's version that Zones was made from, or zero if it is out of date.
	built uint64
	// sampled stands for the versions of the nodes that last taught.
	sampled uint64
}

// NewGroup returns a group's template, which keeps what it learns in learned.
func NewGroup(id string, cluster *Cluster, learned *stored.Template) *Group {
	return &Group{id: id, cluster: cluster, learned: learned}
}

// Configure replaces the settings.
func (g *Group) Configure(settings Settings) {
	g.settings = settings
	g.stated = nil
}

// Provide takes the provider's latest template, which may be nil.
func (g *Group) Provide(provided *plimsollv1.NodeTemplate) {
	if !proto.Equal(g.provided, provided) {
		g.stated = nil
	}
	g.provided = provided
}

// Refresh brings Spec and Zones up to date, and reports whether it had to.
func (g *Group) Refresh(now time.Time) bool {
	if g.stated == nil {
		g.restate(now)
		g.built = 0
	}
	if g.built == g.cluster.Version() {
		return false
	}
	g.build()
	return true
}

func (g *Group) build() {
	spec := *cmp.Or(g.learned.Seen, g.stated)
	spec.Allocatable = overlay(map[string]string{"pods": defaultPodSlots}, spec.Allocatable)
	spec.Taints = g.lasting(spec.Taints)
	if g.learned.Seen == nil {
		spec.Labels = g.cluster.withZoneLabels(spec.Labels)
	}
	if g.learned.Seen == nil && g.ofType != nil {
		spec.Labels = overlay(spec.Labels)
		for _, key := range g.cluster.zoneLabels {
			spec.Labels[key] = anyZone
		}
	}
	g.Spec = &spec
	g.built = g.cluster.Version()
	zones, err := g.buildZones(&spec)
	g.Zones = nil
	switch err = cmp.Or(g.invalid, err); {
	case err != nil:
		g.Problem = "its template is not valid: " + err.Error()
	case spec.Allocatable["cpu"] == "":
		g.Problem = "the provider states no allocatable cpu, and no node of it has been seen"
	default:
		g.Zones = zones
	}
}

func (g *Group) newTemplate(spec *stored.NodeSpec) (*model.Template, error) {
	return g.cluster.model.NewTemplate(g.id, (*model.NodeSpec)(spec), g.cluster.daemonClasses())
}
