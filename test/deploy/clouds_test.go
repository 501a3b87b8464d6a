package deploy

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/fakeaws"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/fakehetzner"
)

// standIn is a cloud with two groups of four-core machines: cheap, which is out of stock, and dear.
type standIn struct {
	// values go under backend, and manifests are applied first.
	values    map[string]any
	manifests string
	secrets   []string
	// labels are those that the kubelet and the cloud's controllers give a node of dear.
	labels map[string]string
	// selects is the pods' node selector, as YAML.
	selects string
	// machines returns the provider IDs of dear's running machines, and owed what cheap still has on order.
	machines func() []string
	owed     func() int
	// triedCheap tells whether cheap was asked for a machine.
	triedCheap func() bool
	// interrupt has do run when the first order for dear has reached the cloud, before it is carried out.
	interrupt func(do func())
}

func awsStandIn(t *testing.T) standIn {
	cloud := fakeaws.New(t)
	cloud.Add(fakeaws.Group{Name: "cheap", Type: "m5a.xlarge"})
	cloud.Add(fakeaws.Group{Name: "dear", Type: "m5.xlarge"})
	cloud.FailLaunches("cheap", fakeaws.StockOut)
	s := onAWS(cloud)
	s.owed = func() int { return cloud.Group("cheap").At("DesiredCapacity").Int() }
	s.triedCheap = func() bool { return cloud.Activities("cheap") > 0 }
	s.interrupt = func(do func()) {
		cloud.Inject(&fakeaws.Fault{Action: "autoscaling:SetDesiredCapacity", With: []string{"AutoScalingGroupName=dear"}, Times: 1, Before: do})
	}
	return s
}

// awsPoolStandIn has only the dearest of four offerings in stock. Its pods select labels that no kubelet sets.
func awsPoolStandIn(t *testing.T) standIn {
	cloud := fakeaws.New(t)
	cloud.AddTemplate("nodes")
	cloud.AddQueue("notices")
	const cheapest = "m5a.xlarge"
	cloud.SetStock(cheapest, 0, fakeaws.NoCapacity)
	cloud.SetStock("m5.xlarge/eu-west-1a/spot", 0, fakeaws.NoCapacity)
	s := onAWS(cloud)
	s.values["queue"], s.values["pools"] = "notices", []map[string]any{{
		"name": "dear", "launchTemplate": "nodes", "subnets": cloud.AddSubnets("aa"), "capacityTypes": []string{"spot", "on-demand"},
		"selector": "karpenter.k8s.aws/instance-category=m, karpenter.k8s.aws/instance-cpu > 2", "labels": map[string]string{"tier": "web"},
	}}
	s.selects = "tier: web, karpenter.k8s.aws/instance-category: m"
	s.owed = func() int { return 0 }
	s.triedCheap = func() bool { return cloud.Refusals(cheapest) > 0 }
	s.interrupt = func(do func()) {
		cloud.Inject(&fakeaws.Fault{Action: "ec2:CreateFleet", With: []string{"InstanceType=m5.xlarge", "CapacityType=on-demand"}, Times: 1, Before: do})
	}
	return s
}

func onAWS(cloud *fakeaws.Cloud) standIn {
	cloud.SetBoot(2 * time.Second)
	var env []corev1.EnvVar
	for _, variable := range fakeaws.Environment(cloud.URL) {
		if name, value, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			env = append(env, corev1.EnvVar{Name: name, Value: value})
		}
	}
	return standIn{
		values: map[string]any{"cluster": fakeaws.Cluster, "env": env}, secrets: []string{fakeaws.SecretKey, fakeaws.SessionToken},
		labels: map[string]string{
			corev1.LabelInstanceTypeStable: "m5.xlarge", corev1.LabelTopologyRegion: fakeaws.Region, corev1.LabelTopologyZone: fakeaws.Region + "a",
		},
		machines: func() (ids []string) {
			for _, m := range cloud.Machines() {
				if m.Running {
					ids = append(ids, "aws:///"+m.Zone+"/"+m.ID)
				}
			}
			return ids
		},
	}
}

func hetznerStandIn(t *testing.T) standIn {
	return hetznerWith(t, "0:10:cpx32:fsn1:cheap", "0:10:ccx23:fsn1:dear")
}

func hetznerCatalogueStandIn(t *testing.T) standIn {
	return hetznerWith(t, "0:10:cpx*,ccx*:eu-central:dear")
}

func hetznerWith(t *testing.T, nodes ...string) standIn {
	cloud := fakehetzner.New(2 * time.Second)
	cloud.SetStock("cpx32", fakehetzner.Refused)
	server := httptest.NewServer(cloud)
	t.Cleanup(server.Close)
	pools := `{"imagesForArch": {"amd64": "ubuntu-24.04"}, "nodeConfigs": {"cheap": {"cloudInit": "dummy-join-secret"}, "dear": {"cloudInit": "dummy-join-secret"}}}`
	return standIn{
		values: map[string]any{"nodes": nodes}, secrets: []string{fakehetzner.Token, "dummy-join-secret"},
		manifests: fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: plimsoll-hetzner, namespace: plimsoll},
  stringData: {HCLOUD_TOKEN: %q, HCLOUD_ENDPOINT: %q, HCLOUD_CLUSTER_CONFIG: %q}}`, fakehetzner.Token, server.URL, base64.StdEncoding.EncodeToString([]byte(pools))),
		labels: map[string]string{
			corev1.LabelInstanceTypeStable: "ccx23", corev1.LabelTopologyRegion: "fsn1", "csi.hetzner.cloud/location": "fsn1",
			"instance.hetzner.cloud/provided-by": "cloud", "hcloud/node-group": "dear", corev1.LabelTopologyZone: "fsn1-dc14",
		},
		machines: func() (ids []string) {
			for _, server := range cloud.Servers() {
				if server.Status == "running" {
					ids = append(ids, fmt.Sprint("hcloud://", server.ID))
				}
			}
			return ids
		},
		owed:       func() int { return 0 },
		triedCheap: func() bool { return cloud.Refusals() > 0 },
		interrupt: func(do func()) {
			const ccx23 = `"server_type":2,`
			cloud.Inject(&fakehetzner.Fault{Request: "POST /servers", Body: ccx23, Times: 1, Before: do})
		},
	}
}

func TestChartScalesOnEachCloud(t *testing.T) {
	t.Parallel()
	for name, newStandIn := range map[string]func(*testing.T) standIn{
		"aws": awsStandIn, "aws-pool": awsPoolStandIn, "hetzner": hetznerStandIn, "hetzner-catalogue": hetznerCatalogueStandIn,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			provider, _, _ := strings.Cut(name, "-")
			scaleThroughAStockOutAndARestart(t, provider, newStandIn(t))
		})
	}
}

func scaleThroughAStockOutAndARestart(t *testing.T, name string, cloud standIn) {
	c := cluster.New(t, cluster.Options{})
	backend, controller := installBeside(t, c, name, cloud)
	ordering, killed := make(chan struct{}), make(chan struct{})
	release := sync.OnceFunc(func() { close(killed) })
	defer release()
	cloud.interrupt(func() { close(ordering); <-killed })
	backend.start()
	controller.start()
	seen := registerMachines(t, c, cloud)

	const pods = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: %d, selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {nodeSelector: {%s}, containers: [{name: main, image: app, resources: {requests: {cpu: 3}}}]}}}}`
	c.MustApply(t, fmt.Sprintf(pods, 3, cloud.selects))
	select {
	case <-ordering:
	case <-time.After(await.Patience):
		t.Fatal("the group that is in stock got no order")
	}
	if !cloud.triedCheap() {
		t.Error("the cheaper group was not tried first")
	}
	backend.kill()
	release()
	backend.start()

	state := func() string {
		var nodes corev1.NodeList
		var running corev1.PodList
		_ = c.Objects.List(t.Context(), &nodes, client.HasLabels{cluster.GroupLabel})
		_ = c.Objects.List(t.Context(), &running, client.InNamespace("default"), client.MatchingFields{"status.phase": "Running"})
		return fmt.Sprintf("%d pods, %d nodes, %d machines, %d owed", len(running.Items), len(nodes.Items), len(cloud.machines()), cloud.owed())
	}
	await.Equal(t, "the cluster", "3 pods, 3 nodes, 3 machines, 0 owed", state)
	c.MustApply(t, fmt.Sprintf(pods, 1, cloud.selects))
	await.Equal(t, "the cluster", "1 pods, 1 nodes, 1 machines, 0 owed", state)
	if bought := seen(); bought != 3 {
		t.Errorf("%d machines were bought for three pods", bought)
	}
	if _, err := fetch(t, "http://"+backend.addresses[name]+backend.spec.Containers[1].LivenessProbe.HTTPGet.Path, nil); err != nil {
		t.Errorf("the provider's probe: %v", err)
	}
	for line := range strings.Lines(backend.containers["backend"].Log() + backend.containers[name].Log()) {
		if !json.Valid([]byte(line)) || slices.ContainsFunc(cloud.secrets, func(secret string) bool { return strings.Contains(line, secret) }) {
			t.Errorf("logged: %s", line)
		}
	}
}

// installBeside installs the chart with one cloud turned on, and returns its pods, which have not started.
func installBeside(t *testing.T, c *cluster.Cluster, name string, cloud standIn) (backend, controller *wholePod) {
	c.MustApply(t, restrictedNamespace)
	if cloud.manifests != "" {
		c.MustApply(t, "---\n"+cloud.manifests)
	}
	planning := map[string]any{"unneededAfter": "1s", "removal": map[string]int{"maxDrains": 2}}
	values, _ := json.Marshal(map[string]any{"backend": map[string]any{name: cloud.values, "config": map[string]any{"planning": planning}}})
	file := filepath.Join(t.TempDir(), "values.json")
	if err := os.WriteFile(file, values, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := c.AddNode(t.Context(), "system", "", cloudprovider.NodeTemplate{Allocatable: map[string]string{"cpu": "1"}}); err != nil {
		t.Fatal(err)
	}
	mustHelm(t, c.Kubeconfig, "install", "plimsoll", chart, "--wait", "--values="+file)
	backend, controller = newWholePod(t, c, "backend"), newWholePod(t, c, "controller")

	kubeconfig, err := c.KubeconfigFor(t.Context(), namespace, controller.spec.ServiceAccountName)
	if err != nil {
		t.Fatal(err)
	}
	credentials, err := os.ReadFile(kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	// Loopback has no cluster DNS. A later flag wins.
	d := controller.containers["controller"]
	d.Args = append(d.Args, "--backend="+backend.addresses["grpc"], "--tls-server-name="+backendHost, "--kubeconfig="+controller.write("kubeconfig", string(credentials)))
	d = backend.containers["backend"]
	d.Args = append(d.Args, "--cluster-url="+c.Config.Host)
	return backend, controller
}

// registerMachines gives Nodes to what the cloud itself says is running. The function that it returns counts all that ever did.
func registerMachines(t *testing.T, c *cluster.Cluster, cloud standIn) func() int {
	var mu sync.Mutex
	seen := map[string]bool{}
	template := &cloudprovider.NodeTemplate{Labels: cloud.labels, Allocatable: map[string]string{"cpu": "3920m", "memory": "14Gi"}}
	c.Register(t, cluster.Machines{List: func(context.Context) ([]cloudprovider.NodeGroup, error) {
		mu.Lock()
		defer mu.Unlock()
		group := cloudprovider.NodeGroup{ID: "dear", Template: template}
		for _, id := range cloud.machines() {
			seen[id], group.Instances = true, append(group.Instances, cloudprovider.Instance{ID: id, State: cloudprovider.InstanceRunning})
		}
		return []cloudprovider.NodeGroup{group}, nil
	}})
	return func() int {
		mu.Lock()
		defer mu.Unlock()
		return len(seen)
	}
}

func TestChartNamesProvidersOnlyWhereThereAreSeveral(t *testing.T) {
	t.Parallel()
	const aws, hetzner = "backend.aws.cluster=shop", "backend.hetzner.nodes={0:3:cpx32:fsn1:web}"
	for settings, want := range map[string]string{
		"backend.aws=null,backend.hetzner=null": "",
		aws:                                     "=unix:/run/plimsoll/aws.sock",
		"backend.aws.tags={team=data}":          "=unix:/run/plimsoll/aws.sock",
		aws + "," + hetzner:                     "aws=unix:/run/plimsoll/aws.sock hetzner=unix:/run/plimsoll/hetzner.sock",
		hetzner + ",backend.config.providers[0].name=toy,backend.config.providers[0].type=sim": "toy= hetzner=unix:/run/plimsoll/hetzner.sock",
	} {
		rendered := mustHelm(t, "", "template", "plimsoll", chart, "--set", settings, "--show-only", "templates/backend.yaml")
		documents := strings.Split(rendered, "\n---\n")
		configMap := decode[corev1.ConfigMap](t, documents[slices.IndexFunc(documents, func(d string) bool { return strings.Contains(d, "kind: ConfigMap") })])
		file, err := config.Parse([]byte(configMap.Data["config.yaml"]))
		if err != nil {
			t.Fatalf("%s: %v", settings, err)
		}
		var got []string
		for _, provider := range file.Providers {
			got = append(got, provider.Name+"="+provider.Address)
		}
		if strings.Join(got, " ") != want || strings.Count(rendered, "--listen=unix:") != strings.Count(want, "unix:") {
			t.Errorf("%s: the providers are %q in\n%s", settings, got, rendered)
		}
	}
	for settings, cause := range map[string]string{
		aws + ",backend.config.providers[0].type=sim":                       "needs a name",
		"backend.hetzner.nodes={cpx32:fsn1:web}":                            "/backend/hetzner/nodes",
		"backend.aws.pools[0].name=a,backend.aws.pools[0].launchTemplate=b": "needs backend.aws.cluster",
		"backend.aws.clusterName=shop":                                      "clusterName",
	} {
		if output, err := helm(t, "", "template", chart, "--set", settings); err == nil || !strings.Contains(output, cause) {
			t.Errorf("%s ended with %v and printed %.300q", settings, err, output)
		}
	}
}
