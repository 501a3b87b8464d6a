package testserver

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/internal/provider/protocol"
)

var states = map[cloudprovider.InstanceState]protocol.InstanceState{
	cloudprovider.InstanceCreating: protocol.InstanceState_INSTANCE_STATE_CREATING,
	cloudprovider.InstanceRunning:  protocol.InstanceState_INSTANCE_STATE_RUNNING,
	cloudprovider.InstanceDeleting: protocol.InstanceState_INSTANCE_STATE_DELETING,
}

func (s *Server) refresh(*protocol.Empty) (proto.Message, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.mode == StaleList && time.Since(s.cachedAt) >= 2*s.config.Slow {
		s.cached, s.cachedAt = s.config.Actual(), time.Now()
	}
	if s.mode == RefillsCache {
		s.refreshing++
		s.mu.Unlock()
		time.Sleep(s.config.Slow / 30)
		s.mu.Lock()
		s.refreshing--
	}
	return &protocol.Empty{}, nil
}

// view returns a group as the server shows it.
func (s *Server) view(id string) (cloudprovider.NodeGroup, error) {
	groups, err := s.config.Cloud.NodeGroups(context.Background())
	if err != nil {
		return cloudprovider.NodeGroup{}, err
	}
	g, err := find(groups, id)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.refreshing > 0 {
		s.harm = append(s.harm, status.Errorf(codes.Internal, "group %q was read during a Refresh", id))
		return cloudprovider.NodeGroup{}, err
	}
	g.TargetSize -= s.starting[id]
	switch s.mode {
	case StaleList:
		cached, _ := find(s.cached, id)
		g.Instances = nil
		for _, instance := range cached.Instances {
			g.Instances = append(g.Instances, cloudprovider.Instance{ID: nameOf(instance)})
		}
	case Standby:
		g.Instances = append(g.Instances, cloudprovider.Instance{ID: standbyOf(id), State: cloudprovider.InstanceRunning})
	}
	for _, machine := range s.counted {
		if machine.group == id && time.Now().Before(machine.until) {
			g.TargetSize++
			g.Instances = slices.DeleteFunc(g.Instances, func(i cloudprovider.Instance) bool { return nameOf(i) == machine.id })
			g.Instances = append(g.Instances, cloudprovider.Instance{ID: machine.id, State: cloudprovider.InstanceRunning})
		}
	}
	return g, cmp.Or(err, g.Err)
}

// nameOf returns the one ID that the protocol has for an instance.
func nameOf(instance cloudprovider.Instance) string { return cmp.Or(instance.ProviderID, instance.ID) }

func standbyOf(group string) string { return "sim://" + group + "-standby" }

func (s *Server) nodeGroups(*protocol.Empty) (proto.Message, error) {
	reply := &protocol.NodeGroupsResponse{}
	for _, g := range s.config.Actual() {
		reply.Groups = append(reply.Groups, &protocol.NodeGroup{Id: g.ID, MinSize: int32(g.MinSize), MaxSize: int32(g.MaxSize)})
	}
	return reply, nil
}

func (s *Server) targetSize(request *protocol.GroupRequest) (proto.Message, error) {
	g, err := s.view(request.GetId())
	return &protocol.TargetSizeResponse{TargetSize: int32(g.TargetSize)}, err
}

func (s *Server) nodes(request *protocol.GroupRequest) (proto.Message, error) {
	if s.overRation() {
		return nil, status.Error(codes.ResourceExhausted, "too many requests")
	}
	g, err := s.view(request.GetId())
	reply := &protocol.NodesResponse{}
	for _, instance := range g.Instances {
		state := &protocol.InstanceStatus{State: states[instance.State]}
		if instance.Failure != nil {
			state.Error = &protocol.ErrorInfo{Code: "STOCKOUT", Message: instance.Failure.Error(), Class: 1}
		}
		reply.Instances = append(reply.Instances, &protocol.Instance{Id: nameOf(instance), Status: state})
	}
	return reply, err
}

func (s *Server) overRation() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lists = append(slices.DeleteFunc(s.lists, func(at time.Time) bool { return time.Since(at) >= s.config.Slow }), time.Now())
	return s.mode == RationsLists && len(s.lists) > listsPerSlow
}

func (s *Server) groupForNode(request *protocol.GroupForNodeRequest) (proto.Message, error) {
	for _, g := range s.config.Actual() {
		shown, _ := s.view(g.ID)
		if slices.ContainsFunc(shown.Instances, func(i cloudprovider.Instance) bool { return nameOf(i) == request.GetNode().GetProviderId() }) {
			return &protocol.GroupForNodeResponse{Group: &protocol.NodeGroup{Id: g.ID}}, nil
		}
	}
	return &protocol.GroupForNodeResponse{}, nil
}

// template names the node after its group, by which price then goes.
func (s *Server) template(request *protocol.GroupRequest) (proto.Message, error) {
	g, err := find(s.config.Actual(), request.GetId())
	if g.Template == nil {
		return &protocol.TemplateResponse{}, err
	}
	allocatable := map[string]*protocol.Quantity{}
	for name, quantity := range g.Template.Allocatable {
		allocatable[name] = &protocol.Quantity{Text: quantity}
	}
	return &protocol.TemplateResponse{Node: &protocol.TemplateNode{
		Metadata: &protocol.TemplateNode_Metadata{Name: g.ID, Labels: g.Template.Labels},
		Status:   &protocol.TemplateNode_Status{Allocatable: allocatable},
	}}, nil
}

func (s *Server) price(request *protocol.PriceRequest) (proto.Message, error) {
	groups := s.config.Actual()
	g, err := find(groups, request.GetNode().GetName())
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.mode == PricesDiskOnly && g.ID != groups[0].ID {
		return &protocol.PriceResponse{Price: diskPrice}, err
	}
	return &protocol.PriceResponse{Price: *cmp.Or(g.HourlyPrice, new(0.0))}, err
}
