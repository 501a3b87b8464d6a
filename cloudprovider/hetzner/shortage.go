package hetzner

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

// refusalLife is how long what Hetzner refused is not asked for again. It bounds the requests that a stock-out can cost.
const refusalLife = 5 * time.Minute

// refusal is Hetzner's answer to an order for one offering, and what else it speaks for.
type refusal struct {
	err    error
	at     time.Time
	covers func(*pool, *offering) bool
}

// refusals holds those of the whole project, since its catalogues share the stock and the limits. The provider's lock guards it.
type refusals []refusal

func (all *refusals) add(from *pool, refused *offering, err error, now time.Time) {
	*all = slices.DeleteFunc(*all, func(r refusal) bool { return now.Sub(r.at) >= refusalLife })
	// The servers of one order tend to fail together.
	if all.of(from, refused, now) != nil {
		return
	}
	if errors.Is(err, cloudprovider.ErrMisconfigured) && ofTheOffering.MatchString(err.Error()) {
		// As a wrong setting, it would stop the pool's other offerings too.
		err = fmt.Errorf("%w: %s", cloudprovider.ErrOutOfCapacity, err.Error())
	}
	*all = append(*all, refusal{err, now, scope(from, refused, err)})
}

// ofTheOffering finds an invalid_input that another choice may avoid, such as "unsupported location for server type".
var ofTheOffering = regexp.MustCompile(`server.type|location|image`)

func scope(from *pool, refused *offering, err error) func(*pool, *offering) bool {
	// The SDK drops the details that name a limit, which leaves the message, such as "shared core limit exceeded".
	switch says := func(words hcloud.ErrorCode) bool { return strings.Contains(err.Error(), string(words)) }; {
	case errors.Is(err, cloudprovider.ErrQuota) && says("core"):
		return func(_ *pool, o *offering) bool {
			return o.serverType.CPUType == refused.serverType.CPUType && o.serverType.Cores >= refused.serverType.Cores
		}
	case errors.Is(err, cloudprovider.ErrQuota):
		return func(*pool, *offering) bool { return true }
	case says(hcloud.ErrorCodeResourceUnavailable):
		return func(_ *pool, o *offering) bool { return o.id == refused.id }
	case errors.Is(err, cloudprovider.ErrMisconfigured), says(hcloud.ErrorCodeNoSubnetAvailable):
		return func(p *pool, _ *offering) bool { return p == from }
	}
	// The pool's own image or placement group may be the cause.
	return func(p *pool, o *offering) bool { return p == from && o.id == refused.id }
}

// of returns why an offering is not to be asked for now, or nil.
func (all *refusals) of(p *pool, o *offering, now time.Time) error {
	for _, r := range *all {
		if now.Sub(r.at) < refusalLife && r.covers(p, o) {
			return r.err
		}
	}
	return nil
}

// forgetLimits follows a deletion, which makes room under them.
func (all *refusals) forgetLimits() {
	*all = slices.DeleteFunc(*all, func(r refusal) bool { return errors.Is(r.err, cloudprovider.ErrQuota) })
}

func (all *refusals) shortages(p *pool, now time.Time) (shortages []cloudprovider.Shortage) {
	for _, r := range *all {
		shortage := cloudprovider.Shortage{Err: r.err, Time: r.at, Retry: r.at.Add(refusalLife)}
		for _, o := range p.recipe.offerings {
			if r.covers(p, o) {
				shortage.Offerings = append(shortage.Offerings, o.id)
			}
		}
		if len(shortage.Offerings) > 0 && now.Before(shortage.Retry) {
			shortages = append(shortages, shortage)
		}
	}
	return shortages
}
