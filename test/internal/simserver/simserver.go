// Package simserver puts a simulated cloud behind the three calls of the http provider, so that a test or the demo
// can change the cloud under a real backend.
package simserver

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
)

// Server is an http.Handler. Where the cloud loses a reply, it drops the connection.
type Server struct {
	*sim.Provider
	http.Handler
	// CataloguesSent counts the listings of a group that had its offerings, and RepliesLost the dropped connections.
	CataloguesSent, RepliesLost atomic.Int32
}

// New serves a cloud with these groups.
func New(groups ...sim.Group) *Server {
	routes := http.NewServeMux()
	s := &Server{Provider: sim.New(sim.Config{Groups: groups}), Handler: routes}
	routes.Handle(plimsollv1.AutoscalerService_ListNodeGroups_FullMethodName, handle(s.list))
	routes.Handle(plimsollv1.AutoscalerService_ScaleNodeGroup_FullMethodName, handle(s.scale))
	routes.Handle(plimsollv1.AutoscalerService_DeleteNode_FullMethodName, handle(s.delete))
	return s
}

// Machines lists the cloud's machines as they are, for a cluster's registrar.
func (s *Server) Machines() cluster.Machines {
	return cluster.Machines{List: func(context.Context) ([]cloudprovider.NodeGroup, error) { return s.Actual(), nil }}
}

func (s *Server) list(ctx context.Context, request *plimsollv1.ListNodeGroupsRequest) (proto.Message, error) {
	groups, err := s.NodeGroups(ctx)
	reply := &plimsollv1.ListNodeGroupsResponse{}
	for _, group := range groups {
		encoded := wire.EncodeGroup(group)
		if request.GetKnownCatalogues()[group.ID] == encoded.GetCatalogueVersion() {
			encoded.Offerings = nil
		} else {
			s.CataloguesSent.Add(1)
		}
		reply.Groups = append(reply.Groups, encoded)
	}
	return reply, err
}

func (s *Server) scale(ctx context.Context, request *plimsollv1.ScaleNodeGroupRequest) (_ proto.Message, err error) {
	to := int(request.GetTargetSize())
	if launches := request.GetLaunches(); len(launches) > 0 {
		err = s.Launch(ctx, cloudprovider.LaunchRequest{
			Group: request.GetGroupId(), ID: request.GetRequestId(), From: to - wire.CountLaunched(launches), To: to, Launches: wire.DecodeLaunches(launches),
		})
	} else {
		err = s.Resize(ctx, request.GetGroupId(), s.target(request.GetGroupId()), to)
	}
	return &plimsollv1.ScaleNodeGroupResponse{}, s.loseReply(err)
}

func (s *Server) target(id string) int {
	for _, group := range s.Actual() {
		if group.ID == id {
			return group.TargetSize
		}
	}
	return 0
}

func (s *Server) delete(ctx context.Context, request *plimsollv1.DeleteNodeRequest) (proto.Message, error) {
	return &plimsollv1.DeleteNodeResponse{}, s.loseReply(s.Delete(ctx, request.GetGroupId(), request.GetInstanceId()))
}

func (s *Server) loseReply(err error) error {
	if errors.Is(err, cloudprovider.ErrOutcomeUnknown) && !errors.Is(err, cloudprovider.ErrPartial) {
		s.RepliesLost.Add(1)
		panic(http.ErrAbortHandler)
	}
	return err
}

func handle[T any, Request interface {
	*T
	proto.Message
}](call func(context.Context, Request) (proto.Message, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		request := Request(new(T))
		body, err := io.ReadAll(r.Body)
		if err := errors.Join(err, protojson.Unmarshal(body, request)); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		reply, err := call(r.Context(), request)
		if err != nil {
			cause := wire.ReasonOf(wire.EncodeError(err))
			w.WriteHeader(http.StatusInternalServerError)
			// A caller who has left needs no answer.
			_ = json.NewEncoder(w).Encode(map[string]string{"code": "internal", "reason": string(cause), "message": err.Error()})
			return
		}
		_, _ = io.Copy(w, strings.NewReader(protojson.Format(reply)))
	}
}
