package testserver

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/internal/provider/protocol"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
)

// write runs a change in the mode that its call arrived in.
func (s *Server) write(change func(Mode) error) (proto.Message, error) {
	s.mu.Lock()
	s.writing++
	mode := s.mode
	s.mu.Unlock()
	if mode == AnswersLate {
		time.Sleep(s.config.Slow)
	}
	err := change(mode)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writing--
	return &protocol.Empty{}, err
}

func (s *Server) increase(request *protocol.DeltaRequest) (proto.Message, error) {
	id, delta := request.GetId(), int(request.GetDelta())
	return s.write(func(mode Mode) error {
		switch mode {
		case BuildsInCall:
			return s.buildInTurn(id, delta)
		case AwaitsStart:
			return s.buildAndWait(id, delta)
		case BuildsOne:
			if err := s.resize(id, 1); err != nil || delta == 1 {
				return err
			}
			return status.Error(codes.ResourceExhausted, "the quota is used up")
		default:
			return s.resize(id, delta)
		}
	})
}

func (s *Server) buildInTurn(id string, count int) error {
	for range count {
		time.Sleep(s.config.Slow / 2)
		if err := s.resize(id, 1); err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) buildAndWait(id string, count int) error {
	if err := s.resize(id, count); err != nil {
		return err
	}
	s.mu.Lock()
	s.starting[id] += count
	s.mu.Unlock()
	time.Sleep(s.config.Slow)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.starting[id] -= count
	return nil
}

func (s *Server) decrease(request *protocol.DeltaRequest) (proto.Message, error) {
	return s.write(func(mode Mode) error {
		if mode == IgnoresDecrease {
			return nil
		}
		return s.resize(request.GetId(), int(request.GetDelta()))
	})
}

func (s *Server) resize(id string, delta int) error {
	g, err := find(s.config.Actual(), id)
	if err != nil {
		return err
	}
	live := slices.DeleteFunc(g.Instances, func(i cloudprovider.Instance) bool { return i.State == cloudprovider.InstanceDeleting })
	if to := g.TargetSize + delta; to < len(live) {
		s.harmf("the cloud was left to choose a victim: group %q has %d machines and was lowered to %d", id, len(live), to)
		return nil
	}
	return wire.EncodeError(s.config.Cloud.Resize(context.Background(), id, g.TargetSize, g.TargetSize+delta))
}

// deleteNodes lowers the target for each node that it is given, even for one that the target does not count.
func (s *Server) deleteNodes(request *protocol.DeleteNodesRequest) (proto.Message, error) {
	return s.write(func(mode Mode) error {
		for _, node := range request.GetNodes() {
			if err := s.deleteNode(mode, request.GetId(), node.GetProviderId()); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Server) deleteNode(mode Mode, id, name string) error {
	g, err := find(s.config.Actual(), id)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(g.Instances, func(i cloudprovider.Instance) bool {
		return nameOf(i) == name && i.State != cloudprovider.InstanceDeleting
	})
	if at < 0 && mode == CountsDeleted {
		return nil // This server's target is a count of its machines.
	}
	if at < 0 {
		return s.resize(id, -1)
	}
	if mode == CountsDeleted {
		defer func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.counted = append(s.counted, countedMachine{group: id, id: name, until: time.Now().Add(s.config.Slow)})
		}()
	}
	return wire.EncodeError(s.config.Cloud.Delete(context.Background(), id, g.Instances[at].ID))
}
