package clouds

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/fakeaws"
)

const templateTag = "k8s.io/cluster-autoscaler/node-template/"

func addLegacyGroup(a *account) {
	a.cloud.Call("autoscaling:CreateLaunchConfiguration", "LaunchConfigurationName=legacy", "ImageId=ami-12345678", "InstanceType=m5.large", "SpotPrice=0.1")
	a.cloud.Add(fakeaws.Group{Name: "legacy", Type: "c5.xlarge", More: []string{"LaunchConfigurationName=legacy"}})
}

func addManagedGroup(a *account) {
	a.cloud.Post("/clusters", `{"name": "shop", "roleArn": "arn:aws:iam::123456789012:role/cluster", "resourcesVpcConfig": {}}`)
	a.cloud.Post("/clusters/shop/node-groups", `{
		"nodegroupName": "batch", "nodeRole": "arn:aws:iam::123456789012:role/node", "subnets": ["subnet-1"], "capacityType": "ON_DEMAND",
		"amiType": "WINDOWS_CORE_2022_x86_64", "labels": {"tier": "batch"}, "taints": [{"key": "batch", "effect": "NO_EXECUTE"}],
		"tags": {"`+templateTag+`resources/example.com/dongle": "2"}}`)
	a.cloud.Add(fakeaws.Group{Name: "eks-batch", Type: "m5.xlarge", Tags: fakeaws.ClusterTags("eks:cluster-name=shop", "eks:nodegroup-name=batch")})
}

func mixed(name string, more ...string) fakeaws.Group {
	group := fakeaws.Group{Name: name, Type: "m5.large", Zones: "ba"}
	for _, parameter := range append(more, "LaunchTemplate.LaunchTemplateSpecification.LaunchTemplateName="+name, "LaunchTemplate.LaunchTemplateSpecification.Version=1") {
		group.More = append(group.More, "MixedInstancesPolicy."+parameter)
	}
	return group
}

// facts flattens a group's template and price.
func facts(group cloudprovider.NodeGroup) map[string]string {
	if group.Err != nil {
		return map[string]string{"error": group.Err.Error()}
	}
	all := maps.Clone(group.Template.Labels)
	maps.Copy(all, group.Template.Allocatable)
	all["taints"], all["zones"] = fmt.Sprint(group.Template.Taints), strings.Join(group.Template.Zones, " ")
	if group.HourlyPrice != nil {
		all["price"] = fmt.Sprintf("%.4f", *group.HourlyPrice)
	}
	return all
}

// awaitFacts allows for prices that a slow machine reads only after the first list. An empty value means absent.
func (a *account) awaitFacts(id string, want map[string]string) {
	a.t.Helper()
	await.Until(a.t, "group "+id+" has a price", func() error {
		if got := facts(a.group(id)); want["price"] != "" && got["price"] == "" && got["error"] == "" {
			return fmt.Errorf("it is %v", got)
		}
		return nil
	})
	got := facts(a.group(id))
	for key, value := range want {
		if got[key] != value {
			a.t.Errorf("group %s: %s is %q, want %q, in %v", id, key, got[key], value, got)
		}
	}
}

func TestAWSTemplatesAndPrices(t *testing.T) {
	t.Parallel()
	const first, second = "LaunchTemplate.Overrides.member.1.", "LaunchTemplate.Overrides.member.2."
	a := newAccount(t,
		fakeaws.Group{Name: "plain", Type: "m5.large"},
		fakeaws.Group{
			Name: "tagged", Type: "m6g.large", UserData: "/etc/eks/bootstrap.sh shop --kubelet-extra-args '--max-pods=110'",
			Template: []string{"BlockDeviceMapping.1.DeviceName=/dev/xvda", "BlockDeviceMapping.1.Ebs.VolumeSize=101"},
			Tags:     fakeaws.ClusterTags(templateTag+"label/example.com/tier=web", templateTag+"taint/web=only:NoSchedule", templateTag+"resources/memory=5Gi"),
		},
		fakeaws.Group{Name: "gpu", Type: "g4dn.xlarge", Zones: "b", Template: []string{"InstanceMarketOptions.MarketType=spot"}},
		fakeaws.Group{Name: "dra", Type: "g4dn.xlarge", Tags: fakeaws.ClusterTags(templateTag + "resources/nvidia.com/gpu=0")},
		mixed("mixed", first+"InstanceType=m5.xlarge", second+"InstanceType=c5.xlarge"),
		mixed("cheapest", first+"InstanceType=m5.xlarge", second+"InstanceType=m5a.xlarge", "InstancesDistribution.OnDemandAllocationStrategy=lowest-price"),
		mixed("blend", first+"InstanceType=m5.xlarge", second+"InstanceType=m5a.xlarge", "InstancesDistribution.OnDemandPercentageAboveBaseCapacity=20"),
		mixed("attributes", first+"InstanceRequirements.VCpuCount.Min=8", first+"InstanceRequirements.MemoryMiB.Min=16384"),
		fakeaws.Group{Name: "unpriced", Type: "t3.small"},
	)
	addLegacyGroup(a)
	addManagedGroup(a)
	const kind, arch = "node.kubernetes.io/instance-type", "kubernetes.io/arch"
	plain := map[string]string{
		kind: "m5.large", arch: "amd64", "kubernetes.io/os": "linux", "topology.kubernetes.io/region": "eu-west-1", "topology.kubernetes.io/zone": "eu-west-1a",
		"cpu": "1930m", "memory": "6903Mi", "pods": "29", "ephemeral-storage": "17121Mi",
		"taints": "[]", "zones": "", "price": "0.1000",
	}
	for id, want := range map[string]map[string]string{
		"plain":      plain,
		"tagged":     {arch: "arm64", "pods": "110", "memory": "5Gi", "ephemeral-storage": "90112Mi", "example.com/tier": "web", "taints": "[{web only NoSchedule}]"},
		"gpu":        {"nvidia.com/gpu": "1", "price": "0.1500"},
		"mixed":      {kind: "", arch: "amd64", "cpu": "3920m", "memory": "6584Mi", "pods": "58", "zones": "eu-west-1a eu-west-1b", "price": "0.2000"},
		"dra":        {"nvidia.com/gpu": "", "cpu": "3920m"},
		"cheapest":   {"price": "0.1600"},
		"blend":      {"price": "0.0940"},
		"attributes": {kind: "", "cpu": "7910m", "price": ""},
		"unpriced":   {kind: "t3.small", "pods": "11", "price": ""},
		"legacy":     {kind: "m5.large", "price": "0.0500"},
		"eks-batch": {
			"eks.amazonaws.com/nodegroup": "batch", "eks.amazonaws.com/capacityType": "ON_DEMAND", "tier": "batch", "kubernetes.io/os": "windows",
			"taints": "[{batch  NoExecute}]", "example.com/dongle": "2", "price": "0.4000",
		},
	} {
		a.awaitFacts(id, want)
	}
	if got := facts(a.group("plain")); !reflect.DeepEqual(got, plain) {
		t.Errorf("the plain group is %v", got)
	}
}

func TestAWSCaches(t *testing.T) {
	t.Parallel()
	onAWS(t, "spare the calls, and outlast an outage", web(0), func(t *testing.T, a *account) {
		a.awaitFacts("web", map[string]string{"price": "0.2000"})
		for range 5 {
			a.cloud.Advance(time.Hour)
			a.group("web")
		}
		if calls := a.cloud.Calls(); calls["pricing:GetProducts"] != 1 || calls["ec2:DescribeInstanceTypes"] != 1 {
			t.Errorf("in five hours: %v", calls)
		}
		a.cloud.Inject(&fakeaws.Fault{Action: "pricing:GetProducts", Code: "ThrottlingException"}, &fakeaws.Fault{Action: "ec2:DescribeInstanceTypes", Code: "InternalFailure"})
		await.Until(t, "both have failed and been tried again", func() error {
			a.cloud.Advance(48 * time.Hour)
			if got := facts(a.group("web")); got["price"] != "0.2000" || got["cpu"] != "3920m" {
				t.Fatalf("during the outage: %v", got)
			}
			if calls := a.cloud.Calls(); calls["pricing:GetProducts"] < 4 || calls["ec2:DescribeInstanceTypes"] < 4 {
				return fmt.Errorf("the calls are %v", calls)
			}
			return nil
		})
	})
	onAWS(t, "follow a new version of the launch template", web(0), func(t *testing.T, a *account) {
		a.group("web")
		a.cloud.Call("ec2:CreateLaunchTemplateVersion", "LaunchTemplateName=web", "LaunchTemplateData.InstanceType=m5.large")
		a.cloud.Advance(2 * time.Minute)
		await.Equal(t, "the CPU", "1930m", func() string { return facts(a.group("web"))["cpu"] })
	})
	onAWS(t, "do not hold groups up for a price list that never answers", web(0), func(t *testing.T, a *account) {
		a.cloud.Inject(&fakeaws.Fault{Action: "pricing:GetProducts", Before: func() { <-t.Context().Done() }})
		if got := facts(a.group("web")); got["price"] != "" || got["cpu"] == "" {
			t.Errorf("got %v", got)
		}
	})
}

func TestAWSRemovalsWaitForAnEKSUpdate(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	addManagedGroup(a)
	a.cloud.Inject(&fakeaws.Fault{Action: "eks:DescribeNodegroup", Rewrite: func(body string) string { return strings.Replace(body, "ACTIVE", "UPDATING", 1) }})
	if hold := a.group("eks-batch").Hold; hold == nil || !hold.AllowsGrowth || !slices.Contains(strings.Fields(hold.Message), "EKS") {
		t.Errorf("the hold is %+v", hold)
	}
}
