package clouds

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	sdk "github.com/aws/aws-sdk-go-v2/aws"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/fakeaws"
)

// unknownHost answers as a resolver does for a region that does not exist, without asking one.
type unknownHost struct{}

func (unknownHost) Do(*http.Request) (*http.Response, error) {
	return nil, &net.DNSError{Name: "autoscaling.eu-wset-1.example", Err: "no such host", IsNotFound: true}
}

// failure is the error of the list, or else of its only group.
func (a *account) failure() error {
	groups, err := a.provider.NodeGroups(a.t.Context())
	if err != nil {
		return err
	}
	return groups[0].Err
}

func TestAWSMistakesAreOneLineAndNoDeletion(t *testing.T) {
	t.Parallel()
	tag := func(key, value string) func(*account) {
		return func(a *account) {
			a.cloud.Call("autoscaling:CreateOrUpdateTags", "Tags.member.1.ResourceId=web", "Tags.member.1.Key="+key, "Tags.member.1.Value="+value)
		}
	}
	for want, spoil := range map[string]func(*account){
		"AWS does not accept the credentials": func(a *account) { a.config.SDK.Credentials = dummy("OTHERDUMMYKEY") },
		"there are no credentials: no role": func(a *account) {
			a.config.SDK.Credentials = sdk.CredentialsProviderFunc(func(context.Context) (sdk.Credentials, error) { return sdk.Credentials{}, errors.New("no role") })
		},
		"check AWS_REGION":                   func(a *account) { a.config.SDK.HTTPClient = unknownHost{} },
		"no Auto Scaling group in us-east-2": func(a *account) { a.config.SDK.Region = "us-east-2" },
		"k8s.io/cluster-autoscaler/shpo":     func(a *account) { a.config.Cluster = "shpo" },
		"and team=data":                      func(a *account) { tag("team", "web")(a); a.config.Tags = map[string]string{"team": "data"} },
		"InvalidLaunchTemplate": func(a *account) {
			a.cloud.Edit(func(g *fakeaws.Element) { g.At("LaunchTemplate/LaunchTemplateId").Text = "lt-0" })
		},
		"m5.huge": func(a *account) {
			a.cloud.Call("ec2:CreateLaunchTemplateVersion", "LaunchTemplateName=web", "LaunchTemplateData.InstanceType=m5.huge")
		},
		"such as batch:NoSchedule":     tag(templateTag+"taint/web", "true"),
		"a quantity such as":           tag(templateTag+"resources/memory", "8 GB"),
		"label/, taint/ or resources/": tag(templateTag+"lable/tier", "web"),
		"permission denied: ec2:DescribeInstanceTypes": func(a *account) {
			a.cloud.Inject(&fakeaws.Fault{Action: "ec2:DescribeInstanceTypes", Code: "UnauthorizedOperation"})
		},
	} {
		onAWS(t, want, web(1), func(t *testing.T, a *account) {
			victim := a.instance(0)
			spoil(a)
			findings, err := check(t, a.start()), a.failure()
			expectError(t, err, cloudprovider.ErrMisconfigured, want)
			expectError(t, a.provider.Delete(t.Context(), "web", victim), nil, "")
			if !strings.Contains(findings, want) || strings.Contains(findings, fakeaws.SessionToken) || a.cloud.Calls()[terminate] > 0 {
				t.Errorf("%d terminations, and the check says:\n%s", a.cloud.Calls()[terminate], findings)
			}
		})
	}
	onAWS(t, "a subnet that is gone", web(0), func(t *testing.T, a *account) {
		a.cloud.FailLaunches("web", "The subnet ID 'subnet-0' does not exist. Launching EC2 instance failed.")
		a.resize(1)
		expectError(t, a.group("web").Instances[0].Failure, cloudprovider.ErrMisconfigured, "subnet-0")
	})
}

func TestAWSSettingsAreRefusedAtStart(t *testing.T) {
	t.Parallel()
	for want, spoil := range map[string]func(*aws.Config){
		"name the cluster": func(c *aws.Config) { c.Cluster = "" },
		"only its groups have": func(c *aws.Config) {
			c.Cluster, c.Tags = "", map[string]string{"k8s.io/cluster-autoscaler/enabled": ""}
		},
		"set AWS_REGION":          func(c *aws.Config) { c.SDK.Region = "" },
		`"eu-west-1a" is not a r`: func(c *aws.Config) { c.SDK.Region = "eu-west-1a" },
	} {
		config := aws.Config{Cluster: "shop", SDK: sdk.Config{Region: fakeaws.Region, BaseEndpoint: new("http://127.0.0.1:1"), Credentials: dummy(fakeaws.AccessKey)}}
		spoil(&config)
		_, err := aws.New(config)
		expectError(t, err, nil, want)
	}
}

func expectSecondPageToMatter(a *account, action string) {
	for name, fault := range map[string]fakeaws.Fault{
		"fails": {Code: "InternalFailure"}, "is throttled": {Code: "Throttling"}, "is lost": {LoseReply: true},
		"is cut off": {Rewrite: func(body string) string { return body[:len(body)/2] }},
		"is empty":   {Rewrite: func(string) string { return "" }},
		"is a page":  {Rewrite: func(string) string { return "<html><body>Sign in</body></html>" }},
	} {
		fault.Action, fault.Skip = action, 1
		a.cloud.Inject(&fault)
		if err := a.failure(); err == nil || errors.Is(err, cloudprovider.ErrThrottled) != (name == "is throttled") {
			a.t.Errorf("when the second page %s: %v", name, err)
		}
		a.later()
	}
	a.cloud.Inject()
}

func TestAWSListsAreWholeOrAnError(t *testing.T) {
	t.Parallel()
	a := newAccount(t, web(1), fakeaws.Group{Name: "second", Type: "m5.large"}, fakeaws.Group{Name: "third", Type: "m5.large"},
		fakeaws.Group{Name: "another-clusters", Type: "m5.large", Size: 1, Tags: []string{"k8s.io/cluster-autoscaler/enabled=true"}})
	a.cloud.SetPageSize(2)
	expectSecondPageToMatter(a, describeGroups)
	if groups, err := a.provider.NodeGroups(t.Context()); len(groups) != 3 {
		t.Errorf("%d groups and %v", len(groups), err)
	}
	expectError(t, a.provider.Resize(t.Context(), "another-clusters", 1, 2), cloudprovider.ErrNotFound, "")
}

func TestAWSCheckNamesEachMissingPermissionAndChangesNothing(t *testing.T) {
	t.Parallel()
	a := newAccount(t, spanning(1), parametric("parametric", 0))
	addLegacyGroup(a)
	addManagedGroup(a)
	before := a.cloud.Group("web").String()
	if findings := check(t, a.start()); strings.Count(findings, "\n") != strings.Count(findings, "<nil>\n")+1 || !strings.Contains(findings, "web: AZRebalance: unsupported") {
		t.Errorf("with the whole policy:\n%s", findings)
	}
	var denials []*fakeaws.Fault
	// Without these, the provider cannot get as far as the other calls, so each is tried by itself.
	early := []string{describeGroups, "ec2:DescribeInstanceTypes", "ec2:DescribeLaunchTemplateVersions", "autoscaling:DescribeLaunchConfigurations", "ssm:GetParameters"}
	expectNamed := func(denials ...*fakeaws.Fault) {
		a.cloud.Inject(denials...)
		findings := check(t, a.start())
		for _, denial := range denials {
			if !strings.Contains(findings, "permission denied: "+denial.Action) {
				t.Errorf("%s is not named in:\n%s", denial.Action, findings)
			}
		}
	}
	for _, action := range fakeaws.Policy(t, fakeaws.GroupsPolicy) {
		if denial := (&fakeaws.Fault{Action: action, Code: "AccessDenied"}); slices.Contains(early, action) {
			expectNamed(denial)
		} else {
			denials = append(denials, denial)
		}
	}
	expectNamed(denials...)
	if after := a.cloud.Group("web").String(); after != before {
		t.Errorf("the group was\n%s\nand is\n%s", before, after)
	}
}
