//go:build browser

package page

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	"github.com/plimsoll-autoscaler/plimsoll/server"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
)

func TestItIsLiveOnlyWhileBothHalvesAnswer(t *testing.T) {
	t.Parallel()
	cloud, cluster := busyCluster()
	api, web := serve(t, cloud, server.WithInsecure())
	c := play(t, api, cluster)
	var hanging atomic.Bool
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: web})
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for hanging.Load() && t.Context().Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	p := open(t, front.URL+"/")
	p.awaitText("#pulse.good", "Live data ")

	// These words come only while a request is still open, which it is for 30 seconds.
	hanging.Store(true)
	p.awaitText("#pulse.bad", "No answer from the backend data ")
	age := p.Eval("age.textContent")
	await.Equal(t, "whether the age counts on", true, func() bool { return p.Eval("age.textContent") != age })
	hanging.Store(false)
	p.awaitText("#pulse.good", "Live")

	c.stop()
	p.awaitText("#notices", "this plan is old")
	p.want("health.textContent", "No word from the controller")
	p.checkLayout("stale")
	p.Emulate(360, 640, "light")
	p.Eval("scrollTo(0, document.body.scrollHeight)")
	p.want("(({x, y}) => [scrollY > 640, document.elementFromPoint(x + 5, y + 5) === age])(age.getBoundingClientRect())", "true,true")
}

type failingProvider struct {
	cloudprovider.Provider
	down atomic.Bool
}

func (p *failingProvider) NodeGroups(ctx context.Context) ([]cloudprovider.NodeGroup, error) {
	if p.down.Load() {
		return nil, errors.New("the credentials have expired")
	}
	return p.Provider.NodeGroups(ctx)
}

func TestAnOutageNamesTheProvider(t *testing.T) {
	t.Parallel()
	cloud, cluster := busyCluster()
	provider := &failingProvider{Provider: cloud}
	provider.down.Store(true)
	api, web := serve(t, provider, server.WithInsecure(), server.WithProviderNames("hetzner"))
	play(t, api, cluster)
	p := open(t, "http://"+web+"/")
	wantOutage := func(picture string) {
		t.Helper()
		p.awaitText("#notices .bad", "provider hetzner can be read, so none of them grows or shrinks: the credentials have expired")
		p.awaitText("#pulse", "Provider hetzner is down")
		p.awaitCount("#notices .notice", 1)
		p.checkLayout(picture)
	}
	wantOutage("outage-at-start")
	provider.down.Store(false)
	p.awaitText("#pulse", "Live")
	provider.down.Store(true)
	wantOutage("outage")
}

func TestARevokedTokenClearsThePageAndEndsItsPolling(t *testing.T) {
	t.Parallel()
	const token = "a-token-of-a-reader"
	folder := t.TempDir()
	write := func(name string, content []byte) string {
		if err := os.WriteFile(filepath.Join(folder, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(folder, name)
	}
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	_, web := serve(t, sim.New(sim.Config{Groups: sim.DefaultGroups()}),
		server.WithTLS(write("tls.crt", certificate), write("tls.key", key)), server.WithTokenFile(write("tokens", []byte(token+",oncall,reader"))))
	p := open(t, "https://oncall:"+token+"@"+web+"/")
	p.awaitText("#groups", "general")

	write("tokens", []byte("the-token-of-another,other,reader"))
	p.awaitText("#signed-out", "Sign in")
	p.want("document.body.textContent.includes('general')", "false")
	p.checkLayout("signed-out")
	requests := len(p.Requests)
	await.Throughout(t, 5*time.Second, "the page asks no more", func() error {
		if p.Eval("0"); len(p.Requests) > requests {
			return errors.New(p.Requests[requests])
		}
		return nil
	})
}
