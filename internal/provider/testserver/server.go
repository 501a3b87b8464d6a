// Package testserver is a server for Cluster Autoscaler's external gRPC provider, with the habits of real ones.
// Like them it stands in front of a cloud, takes deltas, and checks next to nothing.
package testserver

import (
	"context"
	"fmt"
	"path"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

// Config describes a server.
type Config struct {
	// Cloud holds the truth. Actual returns it whatever the cloud's own reads hide.
	Cloud  cloudprovider.Provider
	Actual func() []cloudprovider.NodeGroup
	// Slow is how long a slow call takes. For the servers that the modes are taken from it is 30 s.
	Slow time.Duration
}

// Server can be served with Handle, or called in memory as a grpc.ClientConnInterface.
type Server struct {
	grpc.ClientConnInterface
	config Config

	mu   sync.Mutex
	mode Mode
	// cached is what StaleList lists, since cachedAt.
	cached   []cloudprovider.NodeGroup
	cachedAt time.Time
	// starting counts the machines that the targets leave out, by group.
	starting map[string]int
	// counted holds the deleted machines that are still counted.
	counted []countedMachine
	// lists holds the times of the recent lists of instances.
	lists      []time.Time
	refreshing int
	writing    int
	calls      map[string]int
	harm       []error
}

type countedMachine struct {
	group, id string
	until     time.Time
}

// New returns a server in the plain mode.
func New(config Config) *Server {
	return &Server{config: config, mode: Plain, starting: map[string]int{}, calls: map[string]int{}}
}

// SetMode changes the mode for the calls to come.
func (s *Server) SetMode(mode Mode) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.mode, s.cached, s.cachedAt = mode, s.config.Actual(), time.Now()
}

// Calls returns how often a method has been called.
func (s *Server) Calls(method string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls[method]
}

// Writing reports whether a write is under way, perhaps one whose caller has left.
func (s *Server) Writing() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.writing > 0
}

// Harm returns the calls that would have had a real cloud choose a victim, or caught the server's cache empty.
func (s *Server) Harm() []error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.harm)
}

// Handle is a grpc.StreamHandler for all methods.
func (s *Server) Handle(_ any, stream grpc.ServerStream) error {
	method, _ := grpc.MethodFromServerStream(stream)
	reply, err := s.answer(path.Base(method), func(request proto.Message) error { return stream.RecvMsg(request) })
	if err != nil {
		return err
	}
	return stream.SendMsg(reply)
}

// Invoke implements grpc.ClientConnInterface. As over a network, the server works on when its caller has left.
func (s *Server) Invoke(ctx context.Context, method string, request, reply any, _ ...grpc.CallOption) error {
	var answer proto.Message
	done := make(chan error, 1)
	go func() {
		var err error
		answer, err = s.answer(path.Base(method), func(into proto.Message) error {
			proto.Merge(into, request.(proto.Message))
			return nil
		})
		done <- err
	}()
	select {
	case <-ctx.Done():
		return status.FromContextError(ctx.Err()).Err()
	case err := <-done:
		if err == nil {
			proto.Merge(reply.(proto.Message), answer)
		}
		return err
	}
}

// decoder reads a call's request.
type decoder func(into proto.Message) error

func (s *Server) answer(method string, decode decoder) (proto.Message, error) {
	s.mu.Lock()
	s.calls[method]++
	s.mu.Unlock()
	switch method {
	case "Refresh":
		return handle(decode, s.refresh)
	case "NodeGroups":
		return handle(decode, s.nodeGroups)
	case "NodeGroupTargetSize":
		return handle(decode, s.targetSize)
	case "NodeGroupNodes":
		return handle(decode, s.nodes)
	case "NodeGroupForNode":
		return handle(decode, s.groupForNode)
	case "NodeGroupTemplateNodeInfo":
		return handle(decode, s.template)
	case "PricingNodePrice":
		return handle(decode, s.price)
	case "NodeGroupIncreaseSize":
		return handle(decode, s.increase)
	case "NodeGroupDecreaseTargetSize":
		return handle(decode, s.decrease)
	case "NodeGroupDeleteNodes":
		return handle(decode, s.deleteNodes)
	}
	return nil, status.Error(codes.Unimplemented, method)
}

func handle[T any, Request interface {
	*T
	proto.Message
}](decode decoder, answer func(Request) (proto.Message, error)) (proto.Message, error) {
	request := Request(new(T))
	if err := decode(request); err != nil {
		return nil, err
	}
	return answer(request)
}

func (s *Server) harmf(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.harm = append(s.harm, fmt.Errorf(format, args...))
}

func find(groups []cloudprovider.NodeGroup, id string) (cloudprovider.NodeGroup, error) {
	if at := slices.IndexFunc(groups, func(g cloudprovider.NodeGroup) bool { return g.ID == id }); at >= 0 {
		return groups[at], nil
	}
	return cloudprovider.NodeGroup{}, status.Errorf(codes.NotFound, "no group %q", id)
}
