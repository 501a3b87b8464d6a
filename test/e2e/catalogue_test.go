package e2e

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/plimsoll"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/simserver"
)

// Each pod needs a node to itself, and a label that no kubelet sets. So each machine that is bought twice shows in the count.
func TestBuysFromACatalogueThroughAStockOutAndALostReply(t *testing.T) {
	t.Parallel()
	const cheap, dear = "cheap/zone-a/on-demand", "dear/zone-a/on-demand"
	family := map[string]string{"example.com/family": "compute"}
	group := sim.CatalogueGroup("any")
	group.BootDelay, group.Catalogue = time.Second, cloudprovider.NewCatalogue(sim.Offerings([]sim.InstanceType{
		{Name: "cheapest", CPU: "4", Memory: "16Gi", HourlyPrice: 0.1},
		{Name: "cheap", CPU: "4", Memory: "16Gi", HourlyPrice: 0.2, Labels: family},
		{Name: "dear", CPU: "5", Memory: "20Gi", HourlyPrice: 0.6, Labels: family},
	}, []string{"zone-a"}, []string{cloudprovider.OnDemand}))
	cloud := simserver.New(group)
	web := httptest.NewServer(cloud)
	t.Cleanup(web.Close)
	c := cluster.New(t, cluster.Options{})
	c.Register(t, cloud.Machines())
	backend := plimsoll.Serve(t, providerFlags("http", web.URL)...)
	plimsoll.Control(t, c, backend.Address)

	scaleTo := func(replicas int) {
		c.MustApply(t, webDeployment(replicas, `nodeSelector: {example.com/family: compute, karpenter.sh/capacity-type: on-demand},
      containers: [{name: web, image: web, resources: {requests: {cpu: "3"}}}]`))
	}
	awaitMachines := func(want ...string) {
		t.Helper()
		await.Equal(t, "the number of running pods", len(want), func() int {
			pods, err := c.Client.CoreV1().Pods(corev1.NamespaceDefault).List(t.Context(), metav1.ListOptions{FieldSelector: "status.phase=Running"})
			if err != nil {
				t.Fatal(err)
			}
			return len(pods.Items)
		})
		// The simulated cloud numbers its machines, so one that was bought and deleted again leaves a gap.
		var got, numbered []string
		for _, instance := range cloud.Actual()[0].Instances {
			got = append(got, instance.ID+" "+instance.Offering)
		}
		for i, offering := range want {
			numbered = append(numbered, fmt.Sprint("any-", i+1, " ", offering))
		}
		if !slices.Equal(got, numbered) {
			t.Fatalf("the cloud has %q, want %q", got, numbered)
		}
	}

	if err := cloud.SetStock("any", cheap, 2); err != nil {
		t.Fatal(err)
	}
	scaleTo(3)
	awaitMachines(cheap, cheap, dear)

	// The launch takes effect, its reply and that of its repeat are lost, reads hide it, and the backend dies before they show it.
	if err := cloud.SetFaults("any", sim.Faults{LostReplies: 2, ReadLag: 15 * time.Second}); err != nil {
		t.Fatal(err)
	}
	scaleTo(5)
	await.Equal(t, "the number of lost replies", 2, cloud.RepliesLost.Load)
	backend.Kill()
	backend.Start()
	awaitMachines(cheap, cheap, dear, dear, dear)

	// This time the repeat is answered.
	if err := cloud.SetFaults("any", sim.Faults{LostReplies: 1}); err != nil {
		t.Fatal(err)
	}
	scaleTo(6)
	awaitMachines(cheap, cheap, dear, dear, dear, dear)

	if sent := cloud.CataloguesSent.Load(); sent != 2 {
		t.Errorf("the catalogue was sent %d times to two backends", sent)
	}
	await.Until(t, "the history says what was launched", func() error {
		if history := plimsoll.Output(t, "history", "--insecure", "--backend="+backend.Address); !strings.Contains(history, "3 of "+cheap) {
			return errors.New(history)
		}
		return nil
	})
}
