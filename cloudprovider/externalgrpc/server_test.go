package externalgrpc

import (
	"context"
	"fmt"
	"log/slog"
	"path"
	"slices"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/plimsoll-autoscaler/plimsoll/internal/provider/protocol"
)

type handler func(ctx context.Context, request proto.Message) (proto.Message, error)

// fakeServer is as careless as the protocol allows: it checks nothing, and every write counts.
type fakeServer struct {
	grpc.ClientConnInterface

	mu        sync.Mutex
	targets   map[string]int32
	instances map[string][]*protocol.Instance
	serial    int
	calls     map[string]int
	overrides map[string]handler
	// lingers keeps deleted instances listed as running.
	lingers bool
}

func newFakeServer(size int32) *fakeServer {
	s := &fakeServer{targets: map[string]int32{}, instances: map[string][]*protocol.Instance{}, calls: map[string]int{}, overrides: map[string]handler{}}
	s.grow("a", size)
	return s
}

func (s *fakeServer) provider() *Provider {
	return New(s, Config{Log: slog.New(slog.DiscardHandler)})
}

func (s *fakeServer) on(method string, h handler) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.overrides[method] = h
}

func (s *fakeServer) reply(method string, reply proto.Message, err error) {
	s.on(method, func(context.Context, proto.Message) (proto.Message, error) { return reply, err })
}

func (s *fakeServer) Invoke(ctx context.Context, method string, request, reply any, _ ...grpc.CallOption) error {
	method = path.Base(method)
	s.mu.Lock()
	s.calls[method]++
	answer := s.overrides[method]
	s.mu.Unlock()
	if answer == nil {
		answer = func(_ context.Context, request proto.Message) (proto.Message, error) {
			return s.answer(method, request)
		}
	}
	message, err := answer(ctx, request.(proto.Message))
	if err != nil {
		return err
	}
	encoded, _ := proto.Marshal(message)
	return proto.Unmarshal(encoded, reply.(proto.Message))
}

func (s *fakeServer) answer(method string, request proto.Message) (proto.Message, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch method {
	case "Refresh":
	case "NodeGroups":
		return &protocol.NodeGroupsResponse{Groups: []*protocol.NodeGroup{{Id: "a", MaxSize: 500}, {Id: "b", MaxSize: 500}}}, nil
	case "NodeGroupTargetSize":
		return &protocol.TargetSizeResponse{TargetSize: s.targets[request.(*protocol.GroupRequest).GetId()]}, nil
	case "NodeGroupNodes":
		return &protocol.NodesResponse{Instances: slices.Clone(s.instances[request.(*protocol.GroupRequest).GetId()])}, nil
	case "NodeGroupForNode":
		for group, instances := range s.instances {
			if slices.ContainsFunc(instances, is(request.(*protocol.GroupForNodeRequest).GetNode())) {
				return &protocol.GroupForNodeResponse{Group: &protocol.NodeGroup{Id: group}}, nil
			}
		}
	case "NodeGroupIncreaseSize", "NodeGroupDecreaseTargetSize":
		s.grow(request.(*protocol.DeltaRequest).GetId(), request.(*protocol.DeltaRequest).GetDelta())
	case "NodeGroupDeleteNodes":
		deletion := request.(*protocol.DeleteNodesRequest)
		s.targets[deletion.GetId()]--
		if !s.lingers {
			s.instances[deletion.GetId()] = slices.DeleteFunc(s.instances[deletion.GetId()], is(deletion.GetNodes()[0]))
		}
	default:
		return nil, status.Error(codes.Unimplemented, method)
	}
	return &protocol.Empty{}, nil
}

func (s *fakeServer) grow(group string, delta int32) {
	s.targets[group] += delta
	for range delta {
		s.serial++
		running := &protocol.InstanceStatus{State: protocol.InstanceState_INSTANCE_STATE_RUNNING}
		s.instances[group] = append(s.instances[group], &protocol.Instance{Id: fmt.Sprint("cloud://", s.serial), Status: running})
	}
}

func is(node *protocol.Node) func(*protocol.Instance) bool {
	return func(instance *protocol.Instance) bool { return instance.GetId() == node.GetProviderId() }
}

func hang(ctx context.Context, _ proto.Message) (proto.Message, error) {
	<-ctx.Done()
	return nil, status.FromContextError(ctx.Err()).Err()
}
