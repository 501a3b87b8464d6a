// Package server is Plimsoll's backend: the whole plimsoll.v1 API in front of one cloudprovider.Provider.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/internal/version"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/auth"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/groups"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/metrics"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/page"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/session"
)

// lingerFor is how long calls that write nothing may go on at shutdown.
const lingerFor = 2 * time.Second

// Server is a backend for one cluster.
type Server struct {
	*options
	metrics   *metrics.Metrics
	guard     auth.Guard
	files     *files
	service   *service
	validator validator
	health    *health.Server
	// cluster is nil without WithClusterReaders.
	cluster *auth.Cluster

	started, stopping atomic.Bool
}

// New returns a backend. It needs either WithInsecure, or WithTLS and a way to know callers.
// It reads the files that the options name, but starts nothing and does not call the provider.
func New(provider cloudprovider.Provider, choices ...Option) (*Server, error) {
	o := options{log: slog.Default(), policy: StockReplicaPolicy}
	for _, choose := range choices {
		choose(&o)
	}
	if provider == nil || o.log == nil || o.policy == nil {
		return nil, errors.New("the provider, the logger and the replica policy must not be nil")
	}
	if len(o.providerNames) == 0 {
		o.providerNames = []string{fmt.Sprintf("%T", provider)}
	}
	gate, err := auth.NewGate(o.credentials)
	if err != nil {
		return nil, err
	}
	s := &Server{options: &o, metrics: metrics.New(), health: health.NewServer()}
	s.guard = auth.NewGuard(gate, o.log, s.metrics)
	if s.files, err = openFiles(o, gate, s.metrics); err != nil {
		return nil, err
	}
	if s.cluster, err = newCluster(o); err != nil {
		return nil, err
	}
	writer := groups.NewWriter(provider, o.log, s.metrics)
	s.service = &service{writer: writer, hub: session.NewHub(writer, s.files.settings(), o.log, s.metrics), files: s.files, policy: o.policy, providerNames: o.providerNames}
	s.metrics.Registry.MustRegister(metrics.Plan{GetPlan: s.service.GetPlan, Groups: func() []*plimsollv1.NodeGroup { return writer.View().Groups }})
	return s, nil
}

// GetPlan answers the RPC of that name in this process, without credentials or a limit on size or time.
// A request with a snapshot does not need Serve to be running.
func (s *Server) GetPlan(ctx context.Context, request *plimsollv1.GetPlanRequest) (*plimsollv1.GetPlanResponse, error) {
	if err := s.validator.Validate(request); err != nil {
		return nil, invalid(err)
	}
	return s.service.report(ctx, request)
}

// Serve answers the gRPC API on one listener, and health, metrics and the status page on the other, which may be nil.
// When the context ends it lets writes under way finish, closes the listeners and returns nil. It can be called once.
func (s *Server) Serve(ctx context.Context, api, web net.Listener) error {
	if s.started.Swap(true) {
		return errors.New("the server has already been started")
	}
	// The background outlives the context, since a write that is finishing may need a read.
	background, stopBackground := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	defer running.Wait()
	defer stopBackground()
	s.setHealth(healthv1.HealthCheckResponse_NOT_SERVING)
	running.Go(func() { s.service.writer.Run(background) })
	running.Go(func() { s.files.follow(background, s.service.hub) })
	running.Go(func() { s.awaitGroups(background) })

	failed := make(chan error, 3)
	grpcServer := s.newGRPCServer()
	running.Go(func() { failed <- grpcServer.Serve(api) })
	s.log.Info("serving the API", "address", api.Addr().String(), "tls", s.guard.TLS() != nil, "version", version.String())

	statusPage := page.New(s.service.GetPlan)
	httpServer := s.newHTTPServer(statusPage)
	if web != nil {
		running.Go(func() { failed <- s.serveHTTP(httpServer, web) })
	}
	if s.clusterReaders != nil {
		running.Go(func() { failed <- s.serveClusterReaders(background, statusPage) })
	}
	if web != nil || s.clusterReaders != nil {
		running.Go(func() { statusPage.Run(background) })
	}

	var err error
	select {
	case <-ctx.Done():
	case cause := <-failed:
		err = fmt.Errorf("serve: %w", cause)
	}
	s.stop(background, grpcServer, httpServer)
	return err
}

// awaitGroups turns gRPC health to serving once the provider has answered.
func (s *Server) awaitGroups(ctx context.Context) {
	for view := s.service.writer.View(); !view.Known; view = s.service.writer.View() {
		select {
		case <-view.Changed:
		case <-ctx.Done():
			return
		}
	}
	s.setHealth(healthv1.HealthCheckResponse_SERVING)
}

func (s *Server) setHealth(state healthv1.HealthCheckResponse_ServingStatus) {
	s.health.SetServingStatus("", state)
	s.health.SetServingStatus(plimsollv1.AutoscalerService_ServiceDesc.ServiceName, state)
}

func (s *Server) stop(ctx context.Context, grpcServer *grpc.Server, httpServer *http.Server) {
	s.log.Info("shutting down")
	s.stopping.Store(true)
	s.health.Shutdown()
	s.service.hub.Close()
	s.service.writer.Close()

	ctx, cancel := context.WithTimeout(ctx, lingerFor)
	defer cancel()
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		grpcServer.GracefulStop()
	}()
	if httpServer.Shutdown(ctx) != nil {
		_ = httpServer.Close()
	}
	select {
	case <-stopped:
	case <-ctx.Done():
		// Stop can wait for a handler that is busy with a large cluster.
		go grpcServer.Stop()
	}
}
