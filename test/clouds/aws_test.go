package clouds

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/providertest"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/fakeaws"
)

const (
	describeGroups = "autoscaling:DescribeAutoScalingGroups"
	setCapacity    = "autoscaling:SetDesiredCapacity"
	terminate      = "autoscaling:TerminateInstanceInAutoScalingGroup"
	suspend        = "autoscaling:SuspendProcesses"
	setProtection  = "autoscaling:SetInstanceProtection"
)

// account is a provider in front of a fake AWS.
type account struct {
	subject
	cloud  *fakeaws.Cloud
	config aws.Config
}

// dummy returns credentials that are looked up nowhere, so that the SDK never asks a file or the instance metadata service.
func dummy(key string) sdk.CredentialsProvider {
	return sdk.CredentialsProviderFunc(func(context.Context) (sdk.Credentials, error) {
		return sdk.Credentials{AccessKeyID: key, SecretAccessKey: fakeaws.SecretKey, SessionToken: fakeaws.SessionToken}, nil
	})
}

func newAccount(t *testing.T, groups ...fakeaws.Group) *account {
	cloud := fakeaws.New(t)
	for _, group := range groups {
		cloud.Add(group)
	}
	a := &account{subject: subject{t: t}, cloud: cloud, config: aws.Config{
		SDK: sdk.Config{Region: fakeaws.Region, BaseEndpoint: &cloud.URL, Credentials: dummy(fakeaws.AccessKey)}, Cluster: fakeaws.Cluster, Now: cloud.Now,
		Log: slog.New(slog.NewTextHandler(noSecrets{t, []string{fakeaws.SecretKey, fakeaws.SessionToken}}, nil)),
	}}
	a.start()
	return a
}

// start begins a run of the provider, which knows nothing of earlier ones.
func (a *account) start() *aws.Provider {
	provider, err := aws.New(a.config)
	if err != nil {
		a.t.Fatal(err)
	}
	a.provider = provider
	a.t.Cleanup(func() { _ = provider.Close() })
	return provider
}

// later lets enough time pass for the provider to read again.
func (a *account) later() { a.cloud.Advance(5 * time.Second) }

func (a *account) instance(index int) string {
	a.t.Helper()
	return a.group("web").Instances[index].ID
}

// really checks what AWS holds, whatever the provider says.
func (a *account) really(desired int, instances ...string) {
	a.t.Helper()
	if g := a.cloud.Group("web"); g.At("DesiredCapacity").Int() != desired || !slices.Equal(g.Instances(), instances) {
		a.t.Fatalf("AWS desires %d and has %q, want %d and %q", g.At("DesiredCapacity").Int(), g.Instances(), desired, instances)
	}
}

func (a *account) protected() (ids []string) {
	for _, instance := range a.cloud.Group("web").At("Instances").Children {
		if instance.At("ProtectedFromScaleIn").Text == "true" {
			ids = append(ids, instance.At("InstanceId").Text)
		}
	}
	return ids
}

func onAWS(t *testing.T, name string, group fakeaws.Group, test func(*testing.T, *account)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t, newAccount(t, group))
	})
}

func web(size int) fakeaws.Group { return fakeaws.Group{Name: "web", Type: "m5.xlarge", Size: size} }

func spanning(size int) fakeaws.Group {
	return fakeaws.Group{Name: "web", Type: "m5.xlarge", Size: size, Zones: "ab"}
}

func parametric(name string, size int) fakeaws.Group {
	return fakeaws.Group{Name: name, Type: "m5.large", Size: size, Template: []string{"ImageId=" + fakeaws.Parameter}}
}

func TestAWSConforms(t *testing.T) {
	t.Parallel()
	a := newAccount(t, spanning(1), fakeaws.Group{Name: "other", Type: "m5.large", Size: 1})
	a.cloud.SetBoot(time.Second)
	providertest.Run(t, a.provider, providertest.Options{Group: "web"})
}

func TestAWSStockOuts(t *testing.T) {
	t.Parallel()
	onAWS(t, "are failed instances, each of which cancels one node once", web(1), func(t *testing.T, a *account) {
		working := a.cloud.Group("web").Instances()
		a.cloud.FailLaunches("web", fakeaws.StockOut)
		a.resize(3)
		a.expect("target 3: running, out of capacity, out of capacity")
		first, second := a.instance(1), a.instance(2)
		a.cloud.Inject(&fakeaws.Fault{Action: setCapacity, Times: 1, LoseReply: true})
		expectError(t, a.provider.Delete(t.Context(), "web", first), nil, setCapacity)
		a.delete(first)
		a.really(2, working...)
		a.delete(second)
		a.later()
		a.resize(2)
		if a.expect("target 2: running, out of capacity"); slices.Contains([]string{first, second}, a.instance(1)) {
			t.Error("an ID was used again")
		}
	})
	onAWS(t, "are found again after a restart, and end when the instances come", web(0), func(_ *testing.T, a *account) {
		a.cloud.FailLaunches("web", "You have requested more vCPU capacity than your current vCPU limit of 32 allows. Launching EC2 instance failed.")
		a.resize(2)
		a.start()
		a.expect("target 2: quota exceeded, quota exceeded")
		stale := a.instance(0)
		a.cloud.Restock("web")
		a.delete(stale)
		a.expect("target 2: running, running")
	})
	onAWS(t, "from before an order do not count against it", web(0), func(_ *testing.T, a *account) {
		a.cloud.Record("web", "Failed", "Launching a new EC2 instance.  Status Reason: "+fakeaws.StockOut, fakeaws.StockOut)
		a.later()
		a.resize(1)
		a.cloud.Edit(func(group *fakeaws.Element) { group.At("Instances").Children = nil })
		a.cloud.Inject(&fakeaws.Fault{Action: "autoscaling:DescribeScalingActivities", Rewrite: func(body string) string {
			return strings.Replace(body, "Launching a new EC2 instance: ", "Something else: ", 1)
		}})
		a.expect("target 1: ")
	})
	onAWS(t, "in one zone leave a group time to try its others", spanning(0), func(_ *testing.T, a *account) {
		a.cloud.FailLaunches("web", fakeaws.StockOut)
		a.resize(1)
		a.expect("target 1: ")
		a.cloud.Advance(2 * time.Minute)
		a.expect("target 1: out of capacity")
	})
}

func TestAWSNeverPicksAVictim(t *testing.T) {
	t.Parallel()
	onAWS(t, "when a launch slips in before a cancellation", web(3), func(t *testing.T, a *account) {
		working := a.cloud.Group("web").Instances()
		a.cloud.Call(setProtection, "AutoScalingGroupName=web", "InstanceIds.member.1="+working[1], "ProtectedFromScaleIn=true")
		a.cloud.FailLaunches("web", fakeaws.StockOut)
		a.resize(4)
		a.cloud.Inject(&fakeaws.Fault{Action: setCapacity, Before: func() { a.cloud.Restock("web") }})
		a.delete(a.instance(3))
		a.really(3, working...)

		a.start()
		if a.group("web"); !slices.Equal(a.protected(), working) {
			t.Errorf("only %q are protected at first", a.protected())
		}
		a.cloud.Advance(4 * time.Minute)
		a.group("web")
		if tags := a.cloud.Group("web").At("Tags").String(); !slices.Equal(a.protected(), working[1:2]) || strings.Contains(tags, "plimsoll") {
			t.Errorf("in the end %q are protected, want someone else's %s alone, and the tags are %s", a.protected(), working[1], tags)
		}
	})
	onAWS(t, "when reads lack instances that have come", web(0), func(t *testing.T, a *account) {
		a.cloud.FailLaunches("web", fakeaws.StockOut)
		a.resize(2)
		standIn := a.instance(0)
		a.cloud.Lag()
		a.cloud.Restock("web")
		expectError(t, a.provider.Delete(t.Context(), "web", standIn), cloudprovider.ErrConflict, "does not list yet")
		expectError(t, a.provider.Resize(t.Context(), "web", 2, 0), cloudprovider.ErrRefused, "")
		a.start()
		expectError(t, a.provider.Resize(t.Context(), "web", 2, 0), cloudprovider.ErrConflict, "does not list yet")
	})
	onAWS(t, "when a launch is under way on a later page", web(0), func(t *testing.T, a *account) {
		a.cloud.FailLaunches("web", fakeaws.StockOut)
		a.cloud.Record("web", "InProgress", "Launching a new EC2 instance: i-0123", "")
		a.resize(2)
		expectError(t, a.provider.Resize(t.Context(), "web", 2, 0), cloudprovider.ErrConflict, "does not list yet")
	})
	onAWS(t, "nor leaves its protection on, where others protect many", fakeaws.Group{Name: "web", Type: "m5.large", Size: 15, Max: 20}, func(t *testing.T, a *account) {
		theirs, request := a.cloud.Group("web").Instances()[1:], []string{"AutoScalingGroupName=web", "ProtectedFromScaleIn=true"}
		for i, id := range theirs {
			request = append(request, fmt.Sprintf("InstanceIds.member.%d=%s", i+1, id))
		}
		a.cloud.Call(setProtection, request...)
		a.cloud.FailLaunches("web", fakeaws.StockOut)
		a.resize(16)
		a.delete(a.instance(15))
		a.cloud.Advance(4 * time.Minute)
		if a.group("web"); !slices.Equal(a.protected(), theirs) {
			t.Errorf("%q are protected, want %q", a.protected(), theirs)
		}
	})
	onAWS(t, "when reads lag behind an order", web(1), func(t *testing.T, a *account) {
		catchUp := a.cloud.Lag()
		a.resize(4)
		a.expect("target 4: running")
		expectError(t, a.provider.Resize(t.Context(), "web", 1, 2), cloudprovider.ErrConflict, "is 4")
		expectError(t, a.provider.Resize(t.Context(), "web", 4, 2), cloudprovider.ErrConflict, "last change")
		catchUp()
		a.later()
		a.expect("target 4: running, running, running, running")
	})
	onAWS(t, "when reads lag behind terminations", web(3), func(_ *testing.T, a *account) {
		kept, first, second := a.cloud.Group("web").Instances()[2], a.instance(0), a.instance(1)
		a.cloud.Lag()
		for _, id := range []string{first, first, second, first, second} {
			a.delete(id)
		}
		a.expect("target 1: deleting, deleting, running")
		a.really(1, kept)
	})
	onAWS(t, "when the reply to a termination is lost", web(2), func(t *testing.T, a *account) {
		kept, victim := a.cloud.Group("web").Instances()[1], a.instance(0)
		catchUp := a.cloud.Lag()
		a.cloud.Inject(&fakeaws.Fault{Action: terminate, Times: 1, LoseReply: true})
		expectError(t, a.provider.Delete(t.Context(), "web", victim), nil, terminate)
		expectError(t, a.provider.Delete(t.Context(), "web", victim), cloudprovider.ErrOutcomeUnknown, "got no answer")
		catchUp()
		a.delete(victim)
		if a.really(1, kept); a.cloud.Calls()[terminate] != 1 {
			t.Errorf("it was sent %d times", a.cloud.Calls()[terminate])
		}
	})
	onAWS(t, "when protection has kept more instances than are desired", web(2), func(_ *testing.T, a *account) {
		both := a.cloud.Group("web").Instances()
		a.cloud.Call(setProtection, "AutoScalingGroupName=web", "InstanceIds.member.1="+both[0], "InstanceIds.member.2="+both[1], "ProtectedFromScaleIn=true")
		a.cloud.Call(setCapacity, "AutoScalingGroupName=web", "DesiredCapacity=1")
		a.expect("target 2: running, running")
		a.delete(a.instance(0))
		a.really(1, both[1])
	})
	onAWS(t, "by rebalancing zones", spanning(2), func(t *testing.T, a *account) {
		both := a.cloud.Group("web").Instances()
		a.cloud.Inject(&fakeaws.Fault{Action: suspend, Times: 1, Code: "AccessDenied"})
		expectError(t, a.provider.Delete(t.Context(), "web", a.instance(0)), cloudprovider.ErrMisconfigured, suspend)
		a.really(2, both...)
		if hold := a.group("web").Hold; hold == nil || !hold.AllowsGrowth || !strings.Contains(hold.Message, "AZRebalance") {
			t.Errorf("the hold is %+v", hold)
		}
		a.cloud.Advance(time.Hour)
		a.delete(a.instance(0))
		if processes := a.cloud.Group("web").At("SuspendedProcesses"); len(processes.Children) != 1 || processes.At("member/ProcessName").Text != "AZRebalance" {
			t.Errorf("suspended: %s", processes)
		}
	})
}

func TestAWSStatesAndHolds(t *testing.T) {
	t.Parallel()
	a := newAccount(t, web(2))
	const state = "Instances/member/LifecycleState"
	for _, test := range []struct{ path, value, want, hold string }{
		{state, "Pending:Wait", "target 2: creating, running", ""},
		{state, "Terminating:Retained", "target 2: deleting, running", ""},
		{state, "Standby", "target 2: running", ""},
		{state, "Warmed:Running", "target 2: running", ""},
		{state, "Detaching", "target 2: running", ""},
		{state, "Quarantined", "target 2: unknown, running", "removals: instance i-"},
		{state, "NewState:Wait", "target 2: unknown, running", "removals: instance i-"},
		{"WarmPoolConfiguration/PoolState", "Stopped", "target 2: running, running", ""},
		{"WarmPoolConfiguration/InstanceReusePolicy/ReuseOnScaleIn", "true", "target 2: running, running", "removals: its warm pool"},
		{"SuspendedProcesses/member/ProcessName", "Terminate", "target 2: running, running", "removals: its Terminate"},
		{"SuspendedProcesses/member/ProcessName", "Launch", "target 2: running, running", "all: its Launch"},
		{"Operator/Principal", "eks.amazonaws.com", "target 2: running, running", "all: only eks.amazonaws.com"},
		{"Status", "Delete in progress", "target 2: running, running", "all: AWS gives its status"},
		{"Tags/member/Value", "false", "target 2: running, running", "all: its tag"},
		{"Instances/member/WeightedCapacity", "1", "target 2: running, running", ""},
		{"Instances/member/WeightedCapacity", "4", "target 2: running, running", "all: its capacity is not counted"},
		{"DesiredCapacityType", "vcpu", "target 2: running, running", "all: its capacity is not counted"},
	} {
		a.cloud.Edit(nil)
		a.later()
		victim := a.instance(0)
		a.cloud.Edit(func(group *fakeaws.Element) {
			if group.At(test.path).Text = test.value; strings.Contains(test.hold, "capacity") {
				group.At("DesiredCapacity").Text = "8"
			}
		})
		a.later()
		group, hold := a.group("web"), ""
		if group.Hold != nil {
			hold = map[bool]string{true: "removals: ", false: "all: "}[group.Hold.AllowsGrowth] + group.Hold.Message
		}
		if summary(group) != test.want || !strings.HasPrefix(hold, test.hold) || test.hold == "" && hold != "" {
			t.Errorf("with %s=%s: %s, and the hold %q", test.path, test.value, summary(group), hold)
		}
		if hold != "" || len(group.Instances) == 1 {
			expectError(t, a.provider.Delete(t.Context(), "web", victim), cloudprovider.ErrRefused, "")
		}
	}
}

// The fake refuses what the policy lacks in every test. This one shows that the policy has nothing to spare.
func TestAWSPolicyHoldsExactlyTheCallsThatAreMade(t *testing.T) {
	t.Parallel()
	a := newAccount(t, spanning(2), parametric("parametric", 0))
	addLegacyGroup(a)
	addManagedGroup(a)
	a.cloud.FailLaunches("web", fakeaws.StockOut)
	a.resize(3)
	a.resize(2)
	a.delete(a.instance(0))
	a.cloud.Advance(time.Hour)
	a.group("web")
	if made, allowed := slices.Sorted(maps.Keys(a.cloud.Calls())), fakeaws.Policy(t, fakeaws.GroupsPolicy); !slices.Equal(made, allowed) {
		t.Errorf("made %q\nallowed %q", made, allowed)
	}
}
