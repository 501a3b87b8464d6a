package hetzner

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
)

// Check tries the token and each pool's settings, and changes nothing.
func (p *Provider) Check(ctx context.Context, report func(subject string, err error)) {
	listing := listing{api: p.api}
	err := listing.read(ctx, nil)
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
		found.absorb(listing.servers, time.Now())
		report(fmt.Sprintf("pool %s has %d servers of type %s in %s", settings.Name, len(found.servers), settings.ServerType, settings.Location), nil)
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
