package hetzner

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

const (
	// answerWait is how long Launch waits for Hetzner's answers. The rest of a large order follows in the background.
	answerWait = 5 * time.Second
	// orderLife is how long an order is remembered. After that, as after a restart, its servers' names speak for it.
	orderLife = time.Hour
)

// order is a request to a catalogue that has been taken on.
type order struct {
	at time.Time
	// waiters counts the calls that wait for the outcome. What is refused meanwhile is theirs to report, and leaves no failed instance.
	waiters int
	refused []error
}

// Launch implements cloudprovider.Launcher. A request that a restart cut short is completed by its repeat.
func (p *Provider) Launch(ctx context.Context, request cloudprovider.LaunchRequest) error {
	return p.withPool(ctx, request.Group, func(pool *pool, group cloudprovider.NodeGroup) error {
		maps.DeleteFunc(pool.orders, func(_ string, o *order) bool { return time.Since(o.at) > orderLife })
		o := pool.orders[request.ID]
		if o == nil {
			launches, err := pool.lacking(request, group)
			if len(launches) == 0 {
				return err
			}
			o = &order{at: time.Now()}
			for _, l := range launches {
				l.order = o
			}
			pool.orders[request.ID], pool.launches = o, append(pool.launches, launches...)
			p.startLaunchers(len(launches))
		}
		p.await(ctx, pool, o)
		switch asked := request.To - request.From; len(o.refused) {
		case 0:
			return nil
		case asked:
			delete(pool.orders, request.ID)
			return o.refused[0]
		default:
			return fmt.Errorf("%w: %d of %d servers were refused: %s", cloudprovider.ErrPartial, len(o.refused), asked, o.refused[0].Error())
		}
	})
}

// lacking returns a launch for each of a request's servers that does not exist, or none and why not.
func (p *pool) lacking(request cloudprovider.LaunchRequest, group cloudprovider.NodeGroup) (launches []*launch, _ error) {
	// A name maps to whether the target counts its server.
	counted := map[string]bool{}
	for _, server := range p.servers {
		counted[server.Name] = p.state(server, time.Now()) != cloudprovider.InstanceDeleting
	}
	for _, l := range p.launches {
		counted[l.name] = true
	}
	// The counts are not checked yet, so they must not decide how much work is done.
	found, index := 0, 0
	for _, kind := range request.Launches {
		for range min(kind.Count, max(p.MaxSize, group.TargetSize)+1-index) {
			name := p.nameFor(request.ID, index)
			index++
			live, exists := counted[name]
			switch {
			case !exists:
				launches = append(launches, &launch{name: name, choices: kind.Offerings})
				continue
			case live:
				// The request is judged by the group as it was before.
				group.TargetSize--
			}
			found++
		}
	}
	if found > 0 && len(launches) == 0 {
		return nil, nil
	}
	needed, err := group.CheckLaunch(request)
	switch {
	case needed:
		return launches, nil
	case found > 0 && err != nil:
		return nil, fmt.Errorf("%w: %d servers were made earlier, and the rest cannot be: %s", cloudprovider.ErrPartial, found, err.Error())
	}
	return nil, err
}

// nameFor is the idempotency key, since names are unique in a project. It is the same whichever offering the server becomes.
func (p *pool) nameFor(request string, index int) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d", request, index))
	digits := new(big.Int).SetBytes(sum[:]).Text(36)
	return p.orderedPrefix() + digits[len(digits)-orderedDigits:]
}

// await is called under the lock, which it lets go of meanwhile.
func (p *Provider) await(ctx context.Context, pool *pool, o *order) {
	ctx, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.answered.Broadcast()
	})()
	o.waiters++
	for ctx.Err() == nil && slices.ContainsFunc(pool.launches, func(l *launch) bool { return l.order == o && l.unanswered() }) {
		p.answered.Wait()
	}
	o.waiters--
}

// ready gives each unsent launch the best of its choices that is left, and returns those that may be sent now.
// One goes ahead of the others for an offering, so that a stock-out costs one request.
func (p *Provider) ready(pool *pool) (ready []*launch) {
	unsent := pool.unsent()
	if len(unsent) == 0 || !pool.hasCatalogue() {
		return unsent
	}
	offered, refused := map[string]*offering{}, map[string]error{}
	for _, o := range pool.recipe.offerings {
		offered[o.id], refused[o.id] = o, p.refusals.of(pool, o, time.Now())
	}
	asked, granted := map[string]bool{}, map[string]bool{}
	for _, l := range pool.launches {
		if l.sent && l.failure == nil && l.offering != nil {
			asked[l.offering.id], granted[l.offering.id] = true, granted[l.offering.id] || l.server != nil
		}
	}
	for _, l := range unsent {
		at := slices.IndexFunc(l.choices, func(id string) bool { return offered[id] != nil && refused[id] == nil && !slices.Contains(l.spent, id) })
		if at < 0 {
			pool.refuse(l, firstRefusal(l.choices, refused))
			p.answered.Broadcast()
			continue
		}
		if l.offering = offered[l.choices[at]]; !asked[l.offering.id] || granted[l.offering.id] {
			ready = append(ready, l)
		}
	}
	return ready
}

func firstRefusal(choices []string, refused map[string]error) error {
	for _, id := range choices {
		if err := refused[id]; err != nil {
			return err
		}
	}
	return fmt.Errorf("%w: none of %q can be had", cloudprovider.ErrOutOfCapacity, choices)
}

// refuse ends a launch that none of its choices is left for.
func (p *pool) refuse(l *launch, err error) {
	l.fail(err)
	if l.order.waiters > 0 {
		l.order.refused = append(l.order.refused, err)
		p.forget(l)
	}
}
