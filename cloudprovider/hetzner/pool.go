package hetzner

import (
	"crypto/rand"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

const (
	// poolLabel is Cluster Autoscaler's, so that its servers are adopted.
	poolLabel = "hcloud/node-group"
	idPrefix  = "hcloud://"
	// bootWait is how long after its creation a server that is not running counts as being created.
	bootWait = 15 * time.Minute
	// listWait is how long a new server is believed to exist although no list has it.
	listWait = time.Minute
	// orderedDigits is what a host name has room for after the longest pool name.
	orderedDigits = 9
)

// pool is what is known of one pool. The provider's lock guards it.
//
// Hetzner stores no target, so the target is what exists plus what is being launched. A restart forgets
// the launches that were not sent yet, and the backend orders them again.
type pool struct {
	Pool
	// recipe is the last good one. broken says why there is none, or why it no longer holds.
	recipe *recipe
	broken error
	// servers is the last whole list.
	servers map[int64]*hcloud.Server
	// deleted says when each server's deletion was accepted, until a later list lacks it.
	deleted  map[int64]time.Time
	launches []*launch
	// serial is the highest in any name that has been seen or given out.
	serial int64
	// orders holds a catalogue's by request ID.
	orders map[string]*order
}

// launch is one ordered server, until a list shows it and its actions have succeeded, or until it is deleted.
type launch struct {
	name string
	// offering is what is asked for. In a catalogue, it is the best of choices that Hetzner has not refused,
	// to this launch (spent) or lately to another.
	offering       *offering
	choices, spent []string
	order          *order
	// sent is set once a request may have gone out, after which the launch cannot be cancelled.
	sent bool
	// server is nil until Hetzner has confirmed it, at the time accepted.
	server   *hcloud.Server
	accepted time.Time
	// actions are those that have not ended.
	actions []int64
	failure error
	// standIn is the instance's ID if it failed without a server.
	standIn string
}

func (l *launch) fail(err error) {
	l.failure, l.actions, l.standIn = err, nil, "unlaunched-"+strings.ToLower(rand.Text())
}

func (l *launch) unanswered() bool { return l.server == nil && l.failure == nil }

func (l *launch) instanceID() string {
	if l.server != nil {
		return instanceID(l.server.ID)
	}
	return l.standIn
}

func instanceID(server int64) string { return idPrefix + strconv.FormatInt(server, 10) }

// nextName is the idempotency key, since names are unique in a project. It counts on from the servers that exist,
// so a request that lands after a restart collides with its repeat. The clock keeps a deleted server's name from
// coming back later, which a cluster that remembers the old Node could refuse.
func (p *pool) nextName(now time.Time) string {
	const window, namesPerWindow = 10 * 60, 1 << 12
	p.serial = max(p.serial+1, now.Unix()/window*namesPerWindow)
	return p.namePrefix() + strconv.FormatInt(p.serial, 36)
}

// namePrefix ends in a letter that Cluster Autoscaler's hexadecimal suffixes lack.
func (p *pool) namePrefix() string { return strings.ToLower(p.Name) + "-p" }

// orderedPrefix starts the names that follow from a request's ID.
func (p *pool) orderedPrefix() string { return strings.ToLower(p.Name) + "-q" }

// named tells whether a server's name is one of this provider's making.
func (p *pool) named(name string) bool {
	_, serial := p.serialOf(name)
	suffix, ordered := strings.CutPrefix(name, p.orderedPrefix())
	return serial || ordered && len(suffix) == orderedDigits
}

// serialOf returns false for a name that nextName did not make.
func (p *pool) serialOf(name string) (int64, bool) {
	const digits = 7
	suffix, prefixed := strings.CutPrefix(name, p.namePrefix())
	serial, err := strconv.ParseInt(suffix, 36, 64)
	return serial, prefixed && len(suffix) == digits && err == nil
}

// owns tells the pool's servers from those of a like-named pool of another cluster, as far as networks show it.
func (p *pool) owns(server *hcloud.Server) bool {
	if server.Labels[poolLabel] != p.Name {
		return false
	}
	return p.recipe == nil || p.recipe.network == nil || len(server.PrivateNet) == 0 || server.PrivateNetFor(p.recipe.network) != nil
}

// absorb takes in a whole list of the project's pooled servers, which was begun at that time.
func (p *pool) absorb(listed []*hcloud.Server, began time.Time) {
	p.servers = map[int64]*hcloud.Server{}
	byName := map[string]*hcloud.Server{}
	for _, server := range listed {
		if serial, ours := p.serialOf(server.Name); ours {
			p.serial = max(p.serial, serial)
		}
		if p.owns(server) {
			p.servers[server.ID], byName[server.Name] = server, server
		}
	}
	maps.DeleteFunc(p.deleted, func(id int64, at time.Time) bool { return p.servers[id] == nil && began.Sub(at) > listWait })
	p.launches = slices.DeleteFunc(p.launches, func(l *launch) bool {
		if l.server == nil {
			// The request took effect, or an earlier run's did. Its reply may still come, with the actions to follow.
			if server := byName[l.name]; server != nil && l.failure == nil {
				l.sent, l.server, l.accepted = true, server, began
				return false
			}
			return byName[l.name] != nil
		}
		age := began.Sub(l.accepted)
		ended := len(l.actions) == 0 || age > bootWait
		return l.failure == nil && ended && (p.servers[l.server.ID] != nil || age > listWait)
	})
}

// group lays the launches and deletions over the last list.
func (p *pool) group(now time.Time) cloudprovider.NodeGroup {
	if p.broken != nil {
		return cloudprovider.NodeGroup{ID: p.Name, Err: p.broken}
	}
	g := p.recipe.group
	g.ID, g.MinSize, g.MaxSize = p.Name, p.MinSize, p.MaxSize
	failures := map[string]error{}
	for _, l := range p.launches {
		switch {
		case l.server != nil && p.servers[l.server.ID] != nil:
			failures[l.instanceID()] = l.failure
		case l.server != nil || l.failure != nil:
			g.Instances = append(g.Instances, cloudprovider.Instance{
				ID: l.instanceID(), State: cloudprovider.InstanceCreating, Failure: l.failure, Created: l.accepted, Offering: p.offeringOf(l.server, l.choices),
			})
		default:
			g.TargetSize++
		}
	}
	for _, id := range slices.Sorted(maps.Keys(p.servers)) {
		server := p.servers[id]
		g.Instances = append(g.Instances, cloudprovider.Instance{
			ID: instanceID(id), State: p.state(server, now), Failure: failures[instanceID(id)], Created: server.Created, Offering: p.offeringOf(server, nil),
		})
	}
	for _, instance := range g.Instances {
		if instance.State != cloudprovider.InstanceDeleting {
			g.TargetSize++
		}
	}
	return g
}

// offeringOf gives a launch that has no server its first choice.
func (p *pool) offeringOf(server *hcloud.Server, choices []string) string {
	switch {
	case !p.hasCatalogue():
	case server != nil && server.ServerType != nil && server.Location != nil:
		return offeringID(server.ServerType.Name, server.Location.Name)
	case len(choices) > 0:
		return choices[0]
	}
	return ""
}

func (p *pool) state(server *hcloud.Server, now time.Time) cloudprovider.InstanceState {
	_, deleted := p.deleted[server.ID]
	switch {
	case deleted || server.Status == hcloud.ServerStatusDeleting:
		return cloudprovider.InstanceDeleting
	case server.Status == hcloud.ServerStatusRunning:
		return cloudprovider.InstanceRunning
	case now.Sub(server.Created) < bootWait:
		return cloudprovider.InstanceCreating
	}
	return cloudprovider.InstanceUnknown
}

// busy tells whether a list is likely to bring news soon.
func (p *pool) busy(now time.Time) bool {
	for _, server := range p.servers {
		if state := p.state(server, now); state == cloudprovider.InstanceCreating || state == cloudprovider.InstanceDeleting {
			return true
		}
	}
	return slices.ContainsFunc(p.launches, func(l *launch) bool { return l.failure == nil })
}

// unsent returns the launches that can still be cancelled, oldest first.
func (p *pool) unsent() []*launch {
	return slices.DeleteFunc(slices.Clone(p.launches), func(l *launch) bool { return l.sent || l.failure != nil })
}

func (p *pool) forget(launches ...*launch) {
	p.launches = slices.DeleteFunc(p.launches, func(l *launch) bool { return slices.Contains(launches, l) })
}
