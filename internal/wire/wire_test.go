package wire

import (
	"errors"
	"fmt"
	"math"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

func TestAGroupSurvivesTheRoundTrip(t *testing.T) {
	full := cloudprovider.NodeGroup{
		ID: "g", MinSize: 1, MaxSize: 5, TargetSize: 3, HourlyPrice: new(0.0),
		Hold: &cloudprovider.Hold{Message: "rollout", AllowsGrowth: true},
		Err:  fmt.Errorf("%w: no key", cloudprovider.ErrMisconfigured),
		Template: &cloudprovider.NodeTemplate{
			Labels: map[string]string{"a": "b"}, Allocatable: map[string]string{"cpu": "4"},
			Taints:       []cloudprovider.Taint{{Key: "k", Value: "v", Effect: "NoSchedule"}},
			Devices:      []cloudprovider.DeviceSet{{Driver: "d", Count: 2, Attributes: map[string]string{"x": "y"}, Capacity: map[string]string{"memory": "1Gi"}}},
			AttachLimits: map[string]int{"csi": 25}, DeclaredFeatures: []string{"F"},
		},
		Instances: []cloudprovider.Instance{
			{ID: "a", ProviderID: "x://a", State: cloudprovider.InstanceRunning, Created: time.Unix(1e9, 0).UTC()},
			{ID: "b", State: cloudprovider.InstanceCreating, Failure: errors.New("no image")},
			{ID: "c", State: cloudprovider.InstanceDeleting},
			{ID: "d"},
		},
	}
	for _, group := range []cloudprovider.NodeGroup{full, {ID: "bare"}, {Hold: &cloudprovider.Hold{}}} {
		if got := DecodeGroup(EncodeGroup(group)); !reflect.DeepEqual(got, group) {
			t.Errorf("got %+v, want %+v", got, group)
		}
	}
}

func TestNonsenseStaysNonsenseAndCanBeSent(t *testing.T) {
	encoded := EncodeGroup(cloudprovider.NodeGroup{
		TargetSize: 1<<32 + 3, Err: errors.New("\xff"), Hold: &cloudprovider.Hold{Message: "\xff"},
		Instances: []cloudprovider.Instance{{Drift: "\xff", Notice: &cloudprovider.Notice{Message: "\xff"}}},
	})
	if _, err := proto.Marshal(encoded); err != nil || encoded.GetTargetSize() != math.MaxInt32 {
		t.Errorf("got a target of %d and %v", encoded.GetTargetSize(), err)
	}
}

func TestEveryKindOfErrorSurvivesTheRoundTrip(t *testing.T) {
	for _, k := range kinds {
		sent := fmt.Errorf("%w: the cloud's words", k.err)
		for _, got := range []error{DecodeError(EncodeError(sent)), DecodeFailure(EncodeFailure(sent))} {
			if !errors.Is(got, k.err) || got.Error() != sent.Error() {
				t.Errorf("got %v, want %v", got, sent)
			}
		}
	}
}

func TestOnlyDefiniteAnswersPromiseThatNothingChanged(t *testing.T) {
	for _, err := range []error{
		EncodeError(errors.New("plain")),
		EncodeError(errors.Join(cloudprovider.ErrQuota, cloudprovider.ErrOutcomeUnknown)),
		status.Error(codes.Unavailable, "reset"),
		status.Error(codes.DeadlineExceeded, ""),
		status.Error(codes.Internal, "panic"),
		status.Error(codes.ResourceExhausted, "grpc: received message larger than max (9 vs. 4)"),
	} {
		if got := DecodeError(err); !cloudprovider.LeavesOutcomeUnknown(got) {
			t.Errorf("%v became %v", err, got)
		}
	}
	if err := cloudprovider.Unwritten(DecodeReadError(status.Error(codes.Unavailable, "reset"))); cloudprovider.LeavesOutcomeUnknown(err) {
		t.Errorf("a failed read became %v", err)
	}
}

func TestReasonsHaveTheCodesThatTheProtoStates(t *testing.T) {
	text, err := os.ReadFile("../../proto/plimsoll/v1/autoscaler.proto")
	if err != nil {
		t.Fatal(err)
	}
	stated := regexp.MustCompile(`([A-Z_]+) \[([A-Z_, ]+)\]`).FindAllStringSubmatch(string(text), -1)
	if len(stated) == 0 {
		t.Fatal("the proto states no reasons")
	}
	for _, match := range stated {
		for reason := range strings.SplitSeq(match[2], ", ") {
			err := Errorf(Reason(reason), "")
			if got := code.Code(status.Code(err)).String(); got != match[1] || ReasonOf(err) != Reason(reason) {
				t.Errorf("%s has the code %s, want %s", reason, got, match[1])
			}
		}
	}
}

func TestAProviderAndItsCallerAgreeOnWhatIsUnknown(t *testing.T) {
	for _, k := range kinds {
		if got := cloudprovider.LeavesOutcomeUnknown(k.err); got != (k.reason == OutcomeUnknown) {
			t.Errorf("%q leaves the outcome unknown: %t, but its reason is %v", k.err, got, k.reason)
		}
	}
}
