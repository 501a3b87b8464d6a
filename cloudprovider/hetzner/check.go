package hetzner

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

// Check tries the token and each pool's settings, and changes nothing.
func (p *Provider) Check(ctx context.Context, report func(subject string, err error)) {
	servers, _, err := p.listServers(ctx, nil)
	if report("the token can read", err); err != nil {
		return
	}
	report("the token can write", p.tryWriting(ctx))
	names := newResolver(p.api, p.config)
	for _, settings := range p.config.Pools {
		found := pool{Pool: settings}
		if found.recipe, err = names.recipe(ctx, settings); err != nil {
			report("pool "+settings.Name, err)
			continue
		}
		found.absorb(servers, time.Now())
		var kinds []string
		for _, o := range found.recipe.offerings {
			kinds = append(kinds, o.serverType.Name+" in "+o.location.Name)
		}
		report(fmt.Sprintf("pool %s has %d servers, and can order %s", settings.Name, len(found.servers), strings.Join(kinds, ", ")), nil)
		for _, shortage := range found.recipe.group.Shortages {
			if errors.Is(shortage.Err, cloudprovider.ErrMisconfigured) {
				report("pool "+settings.Name, shortage.Err)
			}
		}
	}
}

// tryWriting asks for a server with no name, type or image. The API has no dry run, but it says whether the token or the request is at fault.
func (p *Provider) tryWriting(ctx context.Context) error {
	request, err := p.api.NewRequest(ctx, http.MethodPost, "/servers", strings.NewReader("{}"))
	if err != nil {
		return err
	}
	switch _, err = p.api.Do(request, nil); {
	case hcloud.IsError(err, hcloud.ErrorCodeInvalidInput):
		return nil
	case err == nil:
		return errors.New("an empty request was accepted, so the endpoint is not Hetzner's API")
	}
	return classify("ask for a server", err)
}
