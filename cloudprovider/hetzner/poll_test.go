package hetzner

import (
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

type outage struct{}

func (outage) RoundTrip(*http.Request) (*http.Response, error) { return nil, errors.New("no route") }

func TestABrokenPoolIsLookedUpSoonAfterAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, err := New(Config{
			Token: "dummy", Endpoint: "http://127.0.0.1:1", Transport: outage{},
			Pools: []Pool{{Name: "web", ServerType: "cpx32", Location: "fsn1", CloudInit: "join"}},
		})
		if err != nil {
			t.Fatal(err)
		}
		p.pools[0].recipe, p.pools[0].broken = &recipe{}, misconfigured("the project has no image")
		if wait := time.Until(p.makeRecipes(t.Context())); wait != brokenRecipeLife {
			t.Errorf("the next look-up is in %s, want %s", wait, brokenRecipeLife)
		}
	})
}
