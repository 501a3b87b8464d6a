//go:build browser

package page

import (
	"errors"
	"fmt"
	"maps"
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server"
)

// catalogueCluster has 10,000 offerings, a node of each of 40, a stock-out of another, and a pod that none can hold.
func catalogueCluster(t *testing.T) (*sim.Provider, *plimsollv1.ClusterChanges) {
	types := make([]sim.InstanceType, 1000)
	for i := range types {
		cpu := 4 + i%61
		types[i] = sim.InstanceType{Name: fmt.Sprintf("m%d.%dxlarge", i, cpu), CPU: fmt.Sprint(cpu), Memory: "16Gi", HourlyPrice: 0.05 * float64(cpu)}
	}
	zones := []string{"eu-west-1a", "eu-west-1b", "eu-west-1c", "eu-west-1d", "eu-west-1e"}
	offerings := sim.Offerings(types, zones, []string{cloudprovider.OnDemand, cloudprovider.Spot})
	group := sim.CatalogueGroup("any")
	group.BootDelay, group.Catalogue = 0, cloudprovider.NewCatalogue(offerings)
	cloud := sim.New(sim.Config{Groups: []sim.Group{group}})

	const nodes = 40
	cluster, request := &plimsollv1.ClusterChanges{}, cloudprovider.LaunchRequest{Group: "any", To: nodes}
	soldOut := offerings[len(offerings)-1].ID
	for i := range nodes {
		offering, name := offerings[i*11], fmt.Sprint("any-", i+1)
		request.Launches = append(request.Launches, cloudprovider.Launch{Count: 1, Offerings: []string{soldOut, offering.ID}})
		allocatable, labels := maps.Clone(group.Template.Allocatable), maps.Clone(group.Template.Labels)
		maps.Copy(allocatable, offering.Template.Allocatable)
		maps.Copy(labels, offering.Template.Labels)
		cluster.Nodes = append(cluster.Nodes, &plimsollv1.Node{
			Name: name, ProviderId: "sim://" + name, Labels: labels, Allocatable: allocatable, Ready: true, ReadyChangeTime: longAgo, CreateTime: longAgo,
		})
		addPod(cluster, "on-"+name, 1+i%4).NodeName = name
	}
	if err := errors.Join(cloud.SetStock("any", soldOut, 0), cloud.Launch(t.Context(), request)); err != nil {
		t.Fatal(err)
	}
	addPendingPod(cluster, "giant", 100)
	addPendingPod(cluster, "large", 60)
	return cloud, cluster
}

func TestTenThousandOfferingsStayReadable(t *testing.T) {
	t.Parallel()
	cloud, cluster := catalogueCluster(t)
	api, web := serve(t, cloud, server.WithInsecure())
	play(t, api, cluster)
	p := open(t, "http://"+web+"/")
	p.awaitCount("button.node", 40)
	p.awaitText(".group-head", "10,000 offerings")
	p.awaitText(".group-head .chip", "1 offering unavailable")
	p.awaitCount(".offerings > ul li", 5)
	p.awaitText(".offerings summary", "36 more offerings in use")
	p.awaitText(".offerings > ul", "1 coming")
	p.awaitText("#waiting dd", "64xlarge")
	p.awaitText("#waiting dd", "9,999 more offerings")
	p.want("document.querySelector('#trend-cost').textContent.includes('unpriced')", "false")
	p.want("document.querySelectorAll('main *').length < 1000", "true")
	p.awaitText("#savings", "It could cost")
	p.checkLayout("catalogue")
	p.Emulate(360, 800, "dark")
	p.Eval("(document.querySelector('.offerings summary').click(), document.querySelector('.group').scrollIntoView())")
	p.checkLayout("unfolded")

	p.search("m3.7xlarge/eu-west-1b")
	p.awaitCount("button.node", 1)
	p.awaitCount(".offerings li", 1)
	p.Eval("document.querySelector('button.node').click()")
	p.awaitText("#detail", "m3.7xlarge/eu-west-1b/spot · 0.1225 an hour")
	p.checkLayout("offering")
}
