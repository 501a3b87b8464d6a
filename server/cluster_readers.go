package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/auth"
)

// ClusterReaders says how people who have only a kubeconfig are let in. They come through the API server's
// service proxy, with a short-lived token of a service account that has no rights, which RBAC has let them ask for.
type ClusterReaders struct {
	// Listener serves them GetPlan and the status page over TLS, and nothing else. Serve closes it.
	Listener net.Listener
	// APIServer is the URL at which a token is checked. The backend needs no credential for that.
	APIServer string
	// CAFile holds the authorities that vouch for the API server. Empty means the system's.
	CAFile string
	// User is the service account, as in system:serviceaccount:plimsoll:plimsoll-reader.
	User string
}

// WithClusterReaders admits readers by the cluster's RBAC, on a listener of their own. It needs WithTLS.
func WithClusterReaders(readers ClusterReaders) Option {
	return func(o *options) { o.clusterReaders = &readers }
}

// newCluster returns nil without WithClusterReaders.
func newCluster(o options) (*auth.Cluster, error) {
	given := o.clusterReaders
	if given == nil {
		return nil, nil
	}
	if o.credentials.Insecure || given.Listener == nil {
		return nil, errors.New("cluster readers need a listener, and a backend with TLS")
	}
	cluster, err := auth.NewCluster(given.APIServer, given.CAFile, given.User)
	if err != nil {
		return nil, fmt.Errorf("cluster readers: %w", err)
	}
	return cluster, nil
}

// serveClusterReaders serves until the context ends. Nothing there writes, so no call is waited for.
func (s *Server) serveClusterReaders(ctx context.Context, statusPage http.Handler) error {
	routes := http.NewServeMux()
	routes.HandleFunc("GET "+wire.PlanPath, s.servePlan)
	routes.Handle("/", statusPage)
	web := s.httpServerFor(s.guard.RequireClusterReader(s.cluster, routes))
	context.AfterFunc(ctx, func() { _ = web.Close() })
	s.log.Info("serving readers who come through the API server", "address", s.clusterReaders.Listener.Addr().String())
	return web.ServeTLS(s.clusterReaders.Listener, "", "")
}

func (s *Server) servePlan(w http.ResponseWriter, r *http.Request) {
	var reply proto.Message
	reply, err := s.planFor(r)
	code := http.StatusOK
	if err != nil {
		reply, code = status.Convert(err).Proto(), http.StatusUnprocessableEntity
	}
	body, err := proto.Marshal(reply)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", wire.ProtobufType)
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(code)
	// A reader who has left needs no answer.
	_, _ = w.Write(body)
}

func (s *Server) planFor(r *http.Request) (*plimsollv1.GetPlanResponse, error) {
	request := &plimsollv1.GetPlanRequest{}
	// As over gRPC, the fields of a later release are passed over.
	err := protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal([]byte(r.URL.Query().Get("request")), request)
	if err == nil {
		err = s.validator.Validate(request)
	}
	if err != nil {
		return nil, invalid(err)
	}
	return s.service.GetPlan(r.Context(), request)
}
