package conformance

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/remote"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// flawed is a provider with one flaw, or none.
type flawed struct {
	flaw string

	mu     sync.Mutex
	group  cloudprovider.NodeGroup
	serial int
}

func newFlawed(flaw string, size int) *flawed {
	f := &flawed{flaw: flaw, group: cloudprovider.NodeGroup{ID: "test", MaxSize: 8}}
	f.setTarget(size)
	return f
}

func (f *flawed) setTarget(size int) {
	for f.group.TargetSize = size; len(f.group.Instances) < size; f.serial++ {
		f.group.Instances = append(f.group.Instances, cloudprovider.Instance{ID: fmt.Sprint("i-", f.serial), State: cloudprovider.InstanceRunning})
	}
}

func (f *flawed) NodeGroups(context.Context) ([]cloudprovider.NodeGroup, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	group := f.group
	group.Instances = slices.Clone(group.Instances)
	if f.flaw == "writes a bad quantity" {
		group.Template = &cloudprovider.NodeTemplate{Allocatable: map[string]string{"memory": "16 GB"}}
	}
	return []cloudprovider.NodeGroup{group, {ID: "other", MaxSize: 1}}, nil
}

func (f *flawed) Resize(_ context.Context, group string, from, to int) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	rules := f.group
	switch {
	case group != "test":
		return cloudprovider.ErrNotFound
	case f.flaw == "treats the target as a delta":
		to += from
	case f.flaw == "ignores bounds":
		rules.MaxSize = to
	case f.flaw == "lets the cloud choose" && to >= 0:
		rules.Instances = nil
	case f.flaw == "adds the difference again" && to == rules.TargetSize:
		from, to = to, 2*to-from
	}
	if needed, err := rules.CheckResize(from, to); !needed {
		return err
	}
	f.setTarget(to)
	f.group.Instances = f.group.Instances[:to]
	return nil
}

func (f *flawed) Delete(_ context.Context, group, instance string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	at := slices.IndexFunc(f.group.Instances, func(i cloudprovider.Instance) bool { return i.ID == instance })
	switch {
	case group != "test" && group != "other":
		return cloudprovider.ErrNotFound
	case group == "other" && f.flaw != "ignores the group":
		return cloudprovider.ErrRefused
	case at < 0 && f.flaw == "decrements on every repeat":
		f.group.TargetSize--
		return nil
	case at < 0:
		return nil
	case f.flaw == "decrements by two":
		f.group.TargetSize--
	case f.flaw == "deletes the newest instance":
		at = len(f.group.Instances) - 1
	case f.flaw == "deletes the oldest instance":
		at = 0
	case f.flaw == "has no lock":
		f.mu.Unlock()
		time.Sleep(time.Second)
		f.mu.Lock()
	}
	if at < len(f.group.Instances) {
		f.group.Instances = slices.Delete(f.group.Instances, at, at+1)
	}
	if f.flaw != "never decrements" {
		f.group.TargetSize--
	}
	return nil
}

// served puts a provider behind the three calls.
type served struct {
	grpc.ClientConnInterface
	provider cloudprovider.Provider
}

func (s served) Invoke(ctx context.Context, _ string, request, reply any, _ ...grpc.CallOption) error {
	groups, _ := s.provider.NodeGroups(ctx)
	switch request := request.(type) {
	case *plimsollv1.ScaleNodeGroupRequest:
		return wire.EncodeError(s.provider.Resize(ctx, request.GetGroupId(), groups[0].TargetSize, int(request.GetTargetSize())))
	case *plimsollv1.DeleteNodeRequest:
		return wire.EncodeError(s.provider.Delete(ctx, request.GetGroupId(), request.GetInstanceId()))
	}
	for _, group := range groups {
		proto.Merge(reply.(proto.Message), &plimsollv1.ListNodeGroupsResponse{Groups: []*plimsollv1.NodeGroup{wire.EncodeGroup(group)}})
	}
	return nil
}

func failures(ctx context.Context, t *testing.T, provider cloudprovider.Provider, options Options) (failed []string) {
	t.Helper()
	suite, err := New(ctx, provider, options)
	if err != nil {
		t.Fatal(err)
	}
	suite.Run(ctx, func(result Result) {
		if result.Failure != nil {
			t.Logf("%s: %v\n%s", result.Case, result.Failure, result.Fix)
			failed = append(failed, result.Case)
		}
	})
	return failed
}

func TestEachFlawFailsTheCaseMeantForIt(t *testing.T) {
	const once = "lowers the target once, however often a deletion is repeated"
	for _, c := range []struct {
		flaw, fails string
		// restorable flaws leave the group as it was. After the others, the suite stops rather than do more harm.
		restorable bool
	}{
		{"none", "", true},
		{"treats the target as a delta", "treats the target as absolute", true},
		{"ignores bounds", "refuses a size above the maximum", true},
		{"deletes the newest instance", "removes exactly the named instance", true},
		{"deletes the oldest instance", "removes exactly the named instance", false},
		{"decrements on every repeat", once, true},
		{"decrements by two", once, false},
		{"never decrements", once, false},
		{"has no lock", "deletes once under concurrent deletions", true},
		{"ignores the group", "refuses another group's instance", true},
		{"lets the cloud choose", "refuses to let the cloud choose a victim", true},
		{"writes a bad quantity", "lists well-formed groups", true},
	} {
		for _, way := range []string{"in Go", "remote"} {
			t.Run(c.flaw+"/"+way, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					cloud := newFlawed(c.flaw, 1)
					var provider cloudprovider.Provider = cloud
					if way == "remote" {
						provider = remote.NewGRPC(served{provider: cloud}, time.Minute)
					}
					want := slices.DeleteFunc([]string{c.fails}, func(name string) bool { return name == "" })
					if !c.restorable {
						want = append(want, restoration.name)
					}
					if got := failures(t.Context(), t, provider, Options{Group: "test"}); !slices.Equal(got, want) {
						t.Errorf("failed %q, want %q", got, want)
					}
					if c.restorable && (cloud.group.TargetSize != 1 || !slices.Equal(liveIDs(cloud.group), []string{"i-0"})) {
						t.Errorf("the group was left as %+v", cloud.group)
					}
				})
			})
		}
	}
}

func TestFlawsShowInAnEmptyGroupToo(t *testing.T) {
	for flaw, want := range map[string]string{
		"treats the target as a delta": "treats the target as absolute",
		"adds the difference again":    "accepts a repeated resize without growing again",
		"deletes the oldest instance":  "deletes once under concurrent deletions",
	} {
		synctest.Test(t, func(t *testing.T) {
			if got := failures(t.Context(), t, newFlawed(flaw, 0), Options{Group: "test"}); len(got) == 0 || got[0] != want {
				t.Errorf("%s: failed %q, want %q", flaw, got, want)
			}
		})
	}
}

func TestASlowCloudWithLaggingReadsPasses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		faults := sim.Faults{ReadLag: 3 * time.Second, DeletionDelay: time.Minute}
		cloud := sim.New(sim.Config{Groups: []sim.Group{{ID: "test", MaxSize: 2, BootDelay: 5 * time.Minute, Faults: faults}}})
		if got := failures(t.Context(), t, cloud, Options{Group: "test"}); got != nil {
			t.Errorf("failed %q", got)
		}
	})
}

func TestAnInterruptedRunPutsTheGroupBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		cloud := sim.New(sim.Config{})
		if got := failures(ctx, t, cloud, Options{Group: "general"}); got != nil {
			t.Errorf("failed %q", got)
		}
		if got := liveIDs(cloud.Actual()[0]); !slices.Equal(got, []string{"general-1", "general-2"}) {
			t.Errorf("the group was left with %q", got)
		}
	})
}

func TestInstanceIDsMustMatchTheNodes(t *testing.T) {
	for prefix, want := range map[string][]string{"": nil, "cloud://": {"lists instances by their Nodes' provider IDs"}} {
		synctest.Test(t, func(t *testing.T) {
			cloud := newFlawed("none", 1)
			nodes := func(context.Context) (map[string]cloudprovider.Node, error) {
				byID := map[string]cloudprovider.Node{}
				for _, id := range liveIDs(cloud.group) {
					byID[prefix+id] = cloudprovider.Node{Name: id}
				}
				return byID, nil
			}
			if got := failures(t.Context(), t, cloud, Options{Group: "test", Nodes: nodes}); !slices.Equal(got, want) {
				t.Errorf("with the prefix %q: failed %q, want %q", prefix, got, want)
			}
		})
	}
}

func TestAnUnsuitableGroupIsRefusedUpFront(t *testing.T) {
	for group, want := range map[string]string{"other": "room for 2 more", "absent": `no group "absent", only ["test" "other"]`} {
		if _, err := New(t.Context(), newFlawed("none", 1), Options{Group: group}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", group, err, want)
		}
	}
}
