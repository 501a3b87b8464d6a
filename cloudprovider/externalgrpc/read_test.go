package externalgrpc

import (
	"context"
	"errors"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/internal/provider/protocol"
)

func read(t *testing.T, p *Provider) []cloudprovider.NodeGroup {
	t.Helper()
	groups, err := p.NodeGroups(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return groups
}

// templateIn returns a reply with Kubernetes' own encoding of a Node in that field.
func templateIn(t *testing.T, field protowire.Number, cpu string) proto.Message {
	t.Helper()
	node, err := (&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "template", Labels: map[string]string{"pool": "a", corev1.LabelHostname: "template"}},
		Spec: corev1.NodeSpec{Taints: []corev1.Taint{
			{Key: "dedicated", Value: "db", Effect: corev1.TaintEffectNoSchedule}, {Key: drainrule.DrainTaint}, {Key: corev1.TaintNodeNotReady},
		}},
		Status: corev1.NodeStatus{
			Capacity:         corev1.ResourceList{"cpu": resource.MustParse("64"), "pods": resource.MustParse("110")},
			Allocatable:      corev1.ResourceList{"cpu": resource.MustParse(cpu)},
			DeclaredFeatures: []string{"Feature"},
		},
	}).Marshal()
	if err != nil {
		t.Fatal(err)
	}
	reply := &protocol.Empty{}
	reply.ProtoReflect().SetUnknown(protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), node))
	return reply
}

func TestTemplatesOfBothSchemasAreRead(t *testing.T) {
	want := &cloudprovider.NodeTemplate{
		Labels: map[string]string{"pool": "a"}, Allocatable: map[string]string{"cpu": "3900m", "pods": "110"},
		Taints: []cloudprovider.Taint{{Key: "dedicated", Value: "db", Effect: "NoSchedule"}}, DeclaredFeatures: []string{"Feature"},
	}
	for _, field := range []protowire.Number{1, 2} {
		server := newFakeServer(0)
		server.reply("NodeGroupTemplateNodeInfo", templateIn(t, field, "3900m"), nil)
		if got := read(t, server.provider())[0].Template; !reflect.DeepEqual(got, want) {
			t.Errorf("field %d: got %+v, want %+v", field, got, want)
		}
	}
}

func TestAMissingPriceIsUnknownRatherThanFree(t *testing.T) {
	for name, c := range map[string]struct {
		price float64
		code  codes.Code
		want  *float64
	}{
		"given": {0.2, codes.OK, new(0.2)}, "empty": {}, "negative": {price: -1}, "unimplemented": {code: codes.Unimplemented}, "failing": {code: codes.Internal},
	} {
		server := newFakeServer(0)
		server.reply("NodeGroupTemplateNodeInfo", templateIn(t, 2, "4"), nil)
		server.on("PricingNodePrice", func(_ context.Context, message proto.Message) (proto.Message, error) {
			r := message.(*protocol.PriceRequest)
			if r.GetEnd().GetSeconds()-r.GetStart().GetSeconds() != 3600 || r.GetLegacyEnd().GetSeconds()-r.GetLegacyStart().GetSeconds() != 3600 {
				t.Errorf("asked for %v, want an hour in both forms", r)
			}
			return &protocol.PriceResponse{Price: c.price}, status.Error(c.code, "")
		})
		if got := read(t, server.provider())[0]; got.Err != nil || got.Template == nil || !reflect.DeepEqual(got.HourlyPrice, c.want) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestOptionsNeverTurnIntoZeroes(t *testing.T) {
	server := newFakeServer(1)
	server.on("NodeGroupGetOptions", func(_ context.Context, message proto.Message) (proto.Message, error) {
		request := message.(*protocol.OptionsRequest)
		if d := request.GetDefaults(); d.GetProvision().AsDuration() != 15*time.Minute || d.GetLegacyProvision().GetNanoseconds() != int64(15*time.Minute) {
			t.Errorf("sent the defaults %v", d)
		}
		return &protocol.OptionsResponse{Options: &protocol.Options{ZeroOrMax: request.GetId() == "b"}}, nil
	})
	groups := read(t, server.provider())
	if plain := read(t, newFakeServer(1).provider()); !reflect.DeepEqual(groups[0], plain[0]) {
		t.Errorf("options without a provision time changed the group to %+v", groups[0])
	}
	if groups[1].Hold == nil {
		t.Error("an all-or-nothing group is not on hold")
	}
}

func TestReadsCostTwoCallsAGroupAndStillNoticeANewTemplate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const seconds, groups = 120, 2
		server := newFakeServer(300)
		p := server.provider()
		server.reply("NodeGroupTemplateNodeInfo", templateIn(t, 2, "4"), nil)
		read(t, p)
		server.reply("NodeGroupTemplateNodeInfo", templateIn(t, 2, "8"), nil)
		for second := range seconds {
			time.Sleep(time.Second)
			if cpu := read(t, p)[0].Template.Allocatable["cpu"]; second > 30 && cpu != "8" {
				t.Fatalf("the template is still old after %d s", second)
			}
		}
		calls := 0
		for _, count := range server.calls {
			calls += count
		}
		if limit := seconds * groups * 5 / 2; calls > limit {
			t.Errorf("made %d calls, want at most %d: %v", calls, limit, server.calls)
		}
	})
}

func TestTheTargetAndTheInstancesAgreeWhenTheGroupGrowsBetweenThem(t *testing.T) {
	server := newFakeServer(1)
	server.on("NodeGroupNodes", func(_ context.Context, request proto.Message) (proto.Message, error) {
		reply, err := server.answer("NodeGroupNodes", request)
		if request.(*protocol.GroupRequest).GetId() == "a" {
			server.on("NodeGroupNodes", nil)
			_, _ = server.answer("NodeGroupIncreaseSize", &protocol.DeltaRequest{Id: "a", Delta: 2})
		}
		return reply, err
	})
	if got := read(t, server.provider())[0]; got.TargetSize != 3 || len(got.Instances) != 3 {
		t.Errorf("got %+v", got)
	}
}

func TestAGroupThatKeepsHangingIsLeftOutOfMostReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newFakeServer(1)
		p := server.provider()
		read(t, p)
		server.on("NodeGroupTargetSize", func(ctx context.Context, request proto.Message) (proto.Message, error) {
			if request.(*protocol.GroupRequest).GetId() == "b" {
				return hang(ctx, request)
			}
			return server.answer("NodeGroupTargetSize", request)
		})
		read(t, p)
		read(t, p)
		time.Sleep(stallPause / 2)
		start := time.Now()
		expectError(t, p.Resize(t.Context(), "a", 1, 2), nil)
		if got := read(t, p); got[0].TargetSize != 2 || got[1].Err == nil || time.Since(start) > 0 {
			t.Errorf("got %+v after %s", got, time.Since(start))
		}
		server.on("NodeGroupTargetSize", nil)
		time.Sleep(stallPause)
		if got := read(t, p); got[1].Err != nil {
			t.Errorf("once it answers again, got %+v", got[1])
		}
	})
}

func TestInstanceErrorsCountOnlyWhileCreating(t *testing.T) {
	const creating, running = protocol.InstanceState_INSTANCE_STATE_CREATING, protocol.InstanceState_INSTANCE_STATE_RUNNING
	for _, c := range []struct {
		state protocol.InstanceState
		code  string
		want  error
	}{
		{creating, "STOCKOUT", cloudprovider.ErrOutOfCapacity}, {creating, "QUOTA_EXCEEDED", cloudprovider.ErrQuota}, {creating, "", nil}, {running, "STOCKOUT", nil}, {0, "STOCKOUT", nil},
	} {
		if got := failure(&protocol.InstanceStatus{State: c.state, Error: &protocol.ErrorInfo{Code: c.code, Class: outOfResources}}); !errors.Is(got, c.want) {
			t.Errorf("%v with %q: got %v, want %v", c.state, c.code, got, c.want)
		}
	}
}
