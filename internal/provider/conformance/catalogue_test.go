package conformance

import (
	"context"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
)

// faultyLauncher is the simulated cloud with one mistake, in its reads or in its launches.
type faultyLauncher struct {
	*sim.Provider
	read   func(*cloudprovider.NodeGroup)
	launch func(*cloudprovider.LaunchRequest)
}

func (f faultyLauncher) NodeGroups(ctx context.Context) ([]cloudprovider.NodeGroup, error) {
	groups, err := f.Provider.NodeGroups(ctx)
	if f.read != nil {
		f.read(&groups[0])
	}
	return groups, err
}

func (f faultyLauncher) Launch(ctx context.Context, request cloudprovider.LaunchRequest) error {
	if f.launch != nil {
		f.launch(&request)
	}
	return f.Provider.Launch(ctx, request)
}

func TestMistakesWithACatalogueAreCaughtAndTheGroupIsPutBack(t *testing.T) {
	const versions = "changes a catalogue's version when its offerings change, and only then"
	serial := 0
	for name, c := range map[string]struct {
		faultyLauncher
		fails string
	}{
		"none": {},
		"a version for each read": {faultyLauncher{read: func(g *cloudprovider.NodeGroup) {
			serial++
			g.Catalogue = &cloudprovider.Catalogue{Version: strconv.Itoa(serial), Offerings: g.Catalogue.Offerings}
		}}, versions},
		"one version for ever": {faultyLauncher{read: func(g *cloudprovider.NodeGroup) {
			serial++
			g.Catalogue = &cloudprovider.Catalogue{Version: "1", Offerings: slices.Clone(g.Catalogue.Offerings)}
			g.Catalogue.Offerings[0].HourlyPrice = new(float64(serial))
		}}, versions},
		"an offering twice": {faultyLauncher{read: func(g *cloudprovider.NodeGroup) {
			g.Catalogue = cloudprovider.NewCatalogue(slices.Concat(g.Catalogue.Offerings, g.Catalogue.Offerings[:1]))
		}}, "lists well-formed groups"},
		"instances name no offering": {faultyLauncher{read: func(g *cloudprovider.NodeGroup) {
			for i := range g.Instances {
				g.Instances[i].Offering = ""
			}
		}}, "names the offering that each instance became"},
		"the ID is ignored": {faultyLauncher{launch: func(r *cloudprovider.LaunchRequest) { r.ID = "" }}, "launches nothing for a request that was carried out before"},
		"a default offering": {faultyLauncher{launch: func(r *cloudprovider.LaunchRequest) {
			r.Launches = []cloudprovider.Launch{{Count: r.To - r.From, Offerings: []string{"small/zone-a/on-demand"}}}
		}}, "refuses an offering that it does not have"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c.Provider = sim.New(sim.Config{Groups: []sim.Group{sim.CatalogueGroup("test")}})
				got := failures(t.Context(), t, c.faultyLauncher, Options{Group: "test", Patience: time.Minute})
				if want := slices.DeleteFunc([]string{c.fails}, func(name string) bool { return name == "" }); !slices.Equal(got, want) {
					t.Errorf("failed %q, want %q", got, want)
				}
				if left := c.Actual()[0]; left.TargetSize != 0 || len(liveIDs(left)) > 0 {
					t.Errorf("the group was left with a target of %d and %q", left.TargetSize, liveIDs(left))
				}
			})
		})
	}
}
