package externalgrpc

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/providertest"
	"github.com/plimsoll-autoscaler/plimsoll/internal/provider/protocol"
)

func expectError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func (s *fakeServer) expect(t *testing.T, method string, calls int, target int32) {
	t.Helper()
	if s.calls[method] != calls || s.targets["a"] != target {
		t.Errorf("got %d calls of %s and a target of %d, want %d and %d", s.calls[method], method, s.targets["a"], calls, target)
	}
}

func TestConformanceOverACarelessServer(t *testing.T) {
	for name, lingers := range map[string]bool{"deleted instances go at once": false, "deleted instances linger as running": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := newFakeServer(1)
			server.lingers = lingers
			providertest.Run(t, server.provider(), providertest.Options{Group: "a"})
		})
	}
}

func TestAWriteWhoseReplyIsLostCountsOnce(t *testing.T) {
	server := newFakeServer(1)
	for _, method := range []string{"NodeGroupIncreaseSize", "NodeGroupDeleteNodes"} {
		server.on(method, func(_ context.Context, request proto.Message) (proto.Message, error) {
			_, _ = server.answer(method, request)
			return nil, status.Error(codes.Unavailable, "connection reset")
		})
	}
	for range 2 {
		expectError(t, server.provider().Resize(t.Context(), "a", 1, 4), nil)
	}
	server.expect(t, "NodeGroupIncreaseSize", 1, 4)
	for range 2 {
		expectError(t, server.provider().Delete(t.Context(), "a", "cloud://2"), nil)
	}
	server.expect(t, "NodeGroupDeleteNodes", 1, 3)
}

func TestADeltaThatTimedOutIsNotResentWhileTheServerMayBeWorkingOnIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newFakeServer(1)
		p := server.provider()
		server.on("NodeGroupIncreaseSize", hang)
		expectError(t, p.Resize(t.Context(), "a", 1, 3), cloudprovider.ErrOutcomeUnknown)
		server.on("NodeGroupIncreaseSize", nil)
		time.Sleep(time.Minute)
		expectError(t, p.Resize(t.Context(), "a", 1, 3), cloudprovider.ErrConflict)
		server.expect(t, "NodeGroupIncreaseSize", 1, 1)
		time.Sleep(cloudprovider.DefaultReadLag)
		expectError(t, p.Resize(t.Context(), "a", 1, 3), nil)
		server.expect(t, "NodeGroupIncreaseSize", 2, 3)
	})
}

func TestAFailedWriteIsClassified(t *testing.T) {
	for code, want := range map[codes.Code]struct{ resize, deletion error }{
		codes.ResourceExhausted: {cloudprovider.ErrQuota, cloudprovider.ErrQuota},
		codes.NotFound:          {cloudprovider.ErrRefused, cloudprovider.ErrRefused},
		codes.PermissionDenied:  {cloudprovider.ErrMisconfigured, cloudprovider.ErrMisconfigured},
		codes.Unknown:           {cloudprovider.ErrRefused, cloudprovider.ErrOutcomeUnknown},
	} {
		server := newFakeServer(1)
		server.reply("NodeGroupIncreaseSize", nil, status.Error(code, "no"))
		server.reply("NodeGroupDeleteNodes", nil, status.Error(code, "no"))
		expectError(t, server.provider().Resize(t.Context(), "a", 1, 2), want.resize)
		expectError(t, server.provider().Delete(t.Context(), "a", "cloud://1"), want.deletion)
	}
}

func TestARepeatedDeletionShrinksOnceAcrossARestart(t *testing.T) {
	server := newFakeServer(3)
	server.lingers = true
	p := server.provider()
	expectError(t, p.Delete(t.Context(), "a", "cloud://3"), nil)
	expectError(t, p.Delete(t.Context(), "a", "cloud://3"), nil)
	expectError(t, server.provider().Delete(t.Context(), "a", "cloud://3"), cloudprovider.ErrRefused)
	server.instances["a"][2].Status.State = protocol.InstanceState_INSTANCE_STATE_DELETING
	expectError(t, server.provider().Delete(t.Context(), "a", "cloud://3"), nil)
	server.expect(t, "NodeGroupDeleteNodes", 1, 2)
}

func TestLoweringCancelsOnlyCapacityThatHasLongHadNoInstances(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newFakeServer(2)
		server.targets["a"] = 5
		p := server.provider()
		expectError(t, p.Resize(t.Context(), "a", 5, 2), cloudprovider.ErrRefused)
		time.Sleep(cloudprovider.DefaultReadLag)
		expectError(t, p.Resize(t.Context(), "a", 5, 1), cloudprovider.ErrRefused)
		expectError(t, p.Resize(t.Context(), "a", 5, 2), nil)
		server.expect(t, "NodeGroupDecreaseTargetSize", 1, 2)
	})
}

func TestALostReplyToADeletionThatLingersCountsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newFakeServer(3)
		server.lingers = true
		server.on("NodeGroupDeleteNodes", func(ctx context.Context, request proto.Message) (proto.Message, error) {
			_, _ = server.answer("NodeGroupDeleteNodes", request)
			return hang(ctx, request)
		})
		p := server.provider()
		for range 3 {
			expectError(t, p.Delete(t.Context(), "a", "cloud://3"), nil)
			time.Sleep(time.Hour)
		}
		server.expect(t, "NodeGroupDeleteNodes", 1, 2)
	})
}

func TestAnInstanceThatOneListLacksIsNotCalledDeleted(t *testing.T) {
	server := newFakeServer(2)
	server.on("NodeGroupNodes", func(context.Context, proto.Message) (proto.Message, error) {
		server.on("NodeGroupNodes", nil)
		return &protocol.NodesResponse{}, nil
	})
	expectError(t, server.provider().Delete(t.Context(), "a", "cloud://1"), cloudprovider.ErrConflict)
	server.expect(t, "NodeGroupDeleteNodes", 0, 2)
}

func TestADeletionNamesTheNode(t *testing.T) {
	server := newFakeServer(2)
	var sent []*protocol.Node
	server.on("NodeGroupDeleteNodes", func(_ context.Context, request proto.Message) (proto.Message, error) {
		sent = append(sent, request.(*protocol.DeleteNodesRequest).GetNodes()...)
		return server.answer("NodeGroupDeleteNodes", request)
	})
	registered := cloudprovider.WithNode(t.Context(), cloudprovider.Node{Name: "worker", Labels: map[string]string{"pool": "a"}})
	expectError(t, server.provider().Delete(registered, "a", "cloud://1"), nil)
	expectError(t, server.provider().Delete(t.Context(), "a", "cloud://2"), nil)
	if sent[0].GetName() != "worker" || sent[0].GetLabels()["pool"] != "a" || sent[1].GetName() != "cloud://2" || len(sent[1].GetAnnotations()) != 1 {
		t.Errorf("sent %v", sent)
	}
}
