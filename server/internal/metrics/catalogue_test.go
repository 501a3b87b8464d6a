package metrics

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

func TestALargeCatalogueHasFewSeriesThatStillAddUp(t *testing.T) {
	types := make([]sim.InstanceType, 1000)
	for i := range types {
		types[i].Name = fmt.Sprint("type-", i)
	}
	all := sim.Offerings(types, []string{"a", "b", "c", "d", "e"}, []string{cloudprovider.OnDemand, cloudprovider.Spot})
	group := cloudprovider.NodeGroup{ID: "any", Catalogue: cloudprovider.NewCatalogue(all), Instances: []cloudprovider.Instance{
		{Offering: "dropped"}, {Offering: all[0].ID, State: cloudprovider.InstanceDeleting},
	}}
	for _, offering := range all {
		group.Instances = append(group.Instances, cloudprovider.Instance{Offering: offering.ID})
		group.Shortages = append(group.Shortages, cloudprovider.Shortage{Err: cloudprovider.ErrQuota, Offerings: []string{offering.ID}})
	}
	registry := New().Registry
	registry.MustRegister(Plan{
		Groups: func() []*plimsollv1.NodeGroup { return []*plimsollv1.NodeGroup{wire.EncodeGroup(group)} },
		GetPlan: func(context.Context, *plimsollv1.GetPlanRequest) (*plimsollv1.GetPlanResponse, error) {
			return nil, errors.New("no plan")
		},
	})
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	type total struct{ series, sum int }
	want := map[string]total{"plimsoll_group_offerings": {1, 10_000}, "plimsoll_group_shortages": {2, 10_000}, "plimsoll_group_instances": {mostKinds + 3, 10_001}}
	got := map[string]total{}
	for _, family := range families {
		if _, wanted := want[family.GetName()]; wanted {
			for _, series := range family.GetMetric() {
				before := got[family.GetName()]
				got[family.GetName()] = total{before.series + 1, before.sum + int(series.GetGauge().GetValue())}
			}
		}
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
