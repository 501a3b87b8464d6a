package clouds

import (
	"crypto/rand"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/fakeaws"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/tool"
)

func TestAWSPoolMistakesAreOneLineAndNoDeletion(t *testing.T) {
	t.Parallel()
	template := func(data string) func(*account, *aws.Pool) {
		return func(a *account, p *aws.Pool) {
			p.LaunchTemplate = rand.Text()
			a.cloud.AddTemplate(p.LaunchTemplate, data)
		}
	}
	a := newPool(t)
	a.launch(some(1, largeInA))
	victim, good := a.instance(0), a.config
	for want, spoil := range map[string]func(*account, *aws.Pool){
		"AWS does not accept the credentials": func(a *account, _ *aws.Pool) { a.config.SDK.Credentials = dummy("OTHERDUMMYKEY") },
		"check AWS_REGION":                    func(a *account, _ *aws.Pool) { a.config.SDK.HTTPClient = unknownHost{} },
		"ec2:DescribeLaunchTemplateVersions":  func(a *account, _ *aws.Pool) { a.config.SDK.Region = "us-east-2" },
		"InvalidLaunchTemplateName":           func(_ *account, p *aws.Pool) { p.LaunchTemplate = "ndoes" },
		"subnet-0123":                         func(_ *account, p *aws.Pool) { p.Subnets = []string{"subnet-0123"} },
		// Of several subnets, moto names any one as the missing one.
		"InvalidSubnetID.NotFound":          func(_ *account, p *aws.Pool) { p.Subnets = []string{p.Subnets[0], "subnet-0123"} },
		"more than one VPC":                 func(a *account, p *aws.Pool) { p.Subnets = append(a.cloud.AddSubnets("c"), p.Subnets...) },
		"has the tags map[cluster:shpo]":    func(_ *account, p *aws.Pool) { p.Subnets, p.SubnetTags = nil, map[string]string{"cluster": "shpo"} },
		"its x86_64 image and its selector": func(_ *account, p *aws.Pool) { p.Selector = "kubernetes.io/arch=arm64" },
		"ami-0123":                          template("ImageId=ami-0123"),
		"sets termination protection":       template("DisableApiTermination=true"),
		"sets a market type":                template("InstanceMarketOptions.MarketType=spot"),
		"sets tags in instance metadata":    template("MetadataOptions.InstanceMetadataTags=enabled"),
		"sets a subnet":                     template("NetworkInterface.1.SubnetId=subnet-0123"),
	} {
		a.config = good
		a.config.Pools = slices.Clone(good.Pools)
		spoil(a, &a.config.Pools[0])
		findings := check(t, a.start())
		expectError(t, a.failure(), cloudprovider.ErrMisconfigured, want)
		expectError(t, a.provider.Delete(t.Context(), "web", victim), cloudprovider.ErrMisconfigured, want)
		if !strings.Contains(findings, want) || strings.Contains(findings, fakeaws.SessionToken) || a.cloud.Calls()[terminateInstances] > 0 {
			t.Errorf("%s: %d terminations, and the check says:\n%s", want, a.cloud.Calls()[terminateInstances], findings)
		}
	}
}

func TestAWSPoolSettingsAreRefusedAtStart(t *testing.T) {
	t.Parallel()
	const valid = "name: web, launchTemplate: nodes, subnets: [subnet-1]"
	config := newAccount(t).config
	for text, want := range map[string]string{
		valid + ", maxsise: 3":                          `unknown field "maxsise"`,
		valid + ", name: again":                         "already set",
		valid + ", minSize: 101":                        "101 to 100",
		valid + ", subnetTags: {a: b}":                  "either subnets or subnetTags",
		valid + ", capacityTypes: [ondemand]":           `"ondemand" is not one of`,
		valid + ", include: [gpu]":                      "accelerated",
		valid + ", selector: 'cpu >> 2'":                "selector: ",
		valid + ", labels: {'a b': c}":                  "labels: ",
		valid + ", taints: [{key: a}]":                  "NoSchedule",
		valid + ", resources: {memory: 8 GB}":           "not a quantity",
		"name: web, subnets: [subnet-1]":                "launchTemplate: ",
		"name: '*', launchTemplate: a, subnets: [b]":    "name: ",
		"name: first, launchTemplate: a, subnets: [b] ": "another pool",
	} {
		pool, err := aws.ParsePool("{" + text + "}")
		if err == nil {
			config.Pools = []aws.Pool{{Name: "first", LaunchTemplate: "nodes", Subnets: []string{"subnet-1"}}, pool}
			_, err = aws.New(config)
		}
		expectError(t, err, nil, want)
	}
	config.Cluster, config.Pools = "sh*", config.Pools[:1]
	_, err := aws.New(config)
	expectError(t, err, nil, "the cluster's name")
}

func TestAWSPoolListsAreWholeOrAnError(t *testing.T) {
	t.Parallel()
	a := newPool(t)
	a.launch(some(1, largeInA), some(1, largeInB))
	a.cloud.SetPageSize(1)
	a.start()
	expectSecondPageToMatter(a, describeInstances)
	a.has(largeInA, largeInB)

	a.cloud.Add(fakeaws.Group{Name: "group", Type: "m5.large"})
	a.cloud.Inject(&fakeaws.Fault{Action: describeInstances, Code: "InternalFailure"})
	a.config.OnlyPools = false
	a.start()
	if pool, group := a.group("web"), a.group("group"); pool.Err == nil || group.Err != nil {
		t.Errorf("without EC2's list, the pool is %q and the group %q", summary(pool), summary(group))
	}
}

func TestAWSPoolsGoOnWhileGroupsCannotBeListed(t *testing.T) {
	t.Parallel()
	a := newPool(t)
	a.cloud.Add(fakeaws.Group{Name: "group", Type: "m5.large"})
	a.config.OnlyPools = false
	a.start()
	denial := &fakeaws.Fault{Action: describeGroups, Code: "AccessDenied"}
	a.cloud.Inject(denial)
	expectError(t, a.group("*").Err, cloudprovider.ErrMisconfigured, describeGroups)
	a.launch(some(1, largeInA))

	a.cloud.Inject()
	if groups, err := a.provider.NodeGroups(t.Context()); len(groups) != 2 || a.group("group").Err != nil {
		t.Fatalf("once the list works, there are %d groups and %v", len(groups), err)
	}

	a.cloud.Inject(denial)
	a.later()
	expectError(t, a.group("group").Err, cloudprovider.ErrMisconfigured, describeGroups)
	a.has(largeInA)
}

func TestAWSPoolPolicyHoldsExactlyTheCallsThatAreMade(t *testing.T) {
	t.Parallel()
	a := newPool(t, "ImageId="+fakeaws.Parameter)
	a.launch(some(1, largeInA))
	tags := a.cloud.Machines()[0].Tags
	a.delete(a.instance(0))
	if made, allowed := slices.Sorted(maps.Keys(a.cloud.Calls())), fakeaws.Policy(t, fakeaws.PoolsPolicy); !slices.Equal(made, allowed) {
		t.Errorf("made %q\nallowed %q", made, allowed)
	}
	var policy struct {
		Statement []struct {
			Condition struct{ StringEquals map[string]json.RawMessage }
		}
	}
	text, err := os.ReadFile(tool.InRepository(fakeaws.PoolsPolicy))
	if err == nil {
		err = json.Unmarshal([]byte(strings.ReplaceAll(string(text), "CLUSTER", fakeaws.Cluster)), &policy)
	}
	conditions := 0
	for _, statement := range policy.Statement {
		for key, value := range statement.Condition.StringEquals {
			if _, tag, tagged := strings.Cut(key, "Tag/"); tagged && string(value) == `"`+tags[tag]+`"` {
				conditions++
			}
		}
	}
	if conditions != 2 {
		t.Errorf("the tags %v meet %d of the conditions for launching and terminating: %v", tags, conditions, err)
	}
}

func TestAWSCheckOfPoolsAndQueuesNamesEachMissingPermissionAndChangesNothing(t *testing.T) {
	t.Parallel()
	a := newPool(t, "ImageId="+fakeaws.Parameter)
	a.launch(some(1, largeInA))
	queue := a.cloud.AddQueue("notices")
	queue.Send(`{"source": "aws.ec2", "time": "2026-01-01T00:00:00Z"}`)
	a.config.Queue = "notices"
	if findings := check(t, a.start()); strings.Count(findings, "\n") != strings.Count(findings, "<nil>\n") {
		t.Errorf("with the whole policy:\n%s", findings)
	}
	for _, action := range append(fakeaws.Policy(t, fakeaws.PoolsPolicy), fakeaws.Policy(t, fakeaws.QueuePolicy)...) {
		if a.config.Queue = ""; strings.HasPrefix(action, "sqs:") {
			a.config.Queue = "notices"
		}
		a.cloud.Inject(&fakeaws.Fault{Action: action, Code: "AccessDenied"})
		findings := check(t, a.start())
		if _, denial, _ := strings.Cut(findings, "permission denied: "); !strings.Contains(strings.SplitN(denial, "\n", 2)[0], action) {
			t.Errorf("%s is not named in:\n%s", action, findings)
		}
	}
	a.cloud.Inject()
	a.config.Queue = "notcies"
	if findings := check(t, a.start()); !strings.Contains(findings, "find the queue notcies: misconfigured") || queue.Length() != 1 {
		t.Errorf("the queue has %d messages, and the check says:\n%s", queue.Length(), findings)
	}
	a.has(largeInA)
}
