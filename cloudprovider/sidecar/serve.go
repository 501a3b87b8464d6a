package sidecar

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"
	"time"

	grpcprometheus "github.com/grpc-ecosystem/go-grpc-middleware/providers/prometheus"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/recovery"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/internal/provider/source"
	"github.com/plimsoll-autoscaler/plimsoll/internal/version"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// lingerFor is how long writes under way may go on at shutdown.
const lingerFor = 20 * time.Second

type serveFlags struct {
	access
	httpListen          string
	logFormat, logLevel string
}

func (p Program) serveCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the three calls to a Plimsoll backend",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			log, err := f.logger(cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			guards, err := f.guards()
			if err != nil {
				return err
			}
			return p.withProvider(cmd.Context(), log, func(provider cloudprovider.Provider) error {
				return f.serve(cmd.Context(), &service{provider: source.Source{Provider: provider}, log: log}, guards)
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.address, "listen", "127.0.0.1:9190", "`address` of the gRPC API: host:port or unix:path")
	flags.StringVar(&f.httpListen, "http-listen", "127.0.0.1:9191", "`host:port` of /healthz and /metrics; empty for none")
	flags.BoolVar(&f.insecure, "insecure", false, "serve plaintext to anyone who can connect; only on loopback or a Unix socket")
	flags.StringVar(&f.certificateFile, "tls-cert", "", "PEM `file` of the provider's certificate")
	flags.StringVar(&f.keyFile, "tls-key", "", "PEM `file` of the certificate's key")
	flags.StringVar(&f.tokenFile, "token-file", "", "`file` with the one bearer token that the backend sends")
	flags.StringVar(&f.logFormat, "log-format", "text", "log `format`: text or json")
	flags.StringVar(&f.logLevel, "log-level", "info", "least `level` to log: debug, info, warn or error")
	return cmd
}

func (f *serveFlags) logger(out io.Writer) (*slog.Logger, error) {
	var level slog.Level
	switch {
	case level.UnmarshalText([]byte(f.logLevel)) != nil:
		return nil, usageError{fmt.Errorf("--log-level: %q is not debug, info, warn or error", f.logLevel)}
	case f.logFormat == "json":
		return slog.New(slog.NewJSONHandler(out, &slog.HandlerOptions{Level: level})), nil
	case f.logFormat != "text":
		return nil, usageError{fmt.Errorf("--log-format: %q is not text or json", f.logFormat)}
	}
	return slog.New(slog.NewTextHandler(out, &slog.HandlerOptions{Level: level})), nil
}

func (f *serveFlags) serve(ctx context.Context, s *service, guards []grpc.ServerOption) error {
	listener, err := f.listen()
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	defer listener.Close()
	api, web := newServers(s, guards)
	failed := make(chan error, 2)
	if f.httpListen != "" {
		webListener, err := net.Listen("tcp", f.httpListen)
		if err != nil {
			return fmt.Errorf("--http-listen: %w", err)
		}
		defer web.Close()
		go func() { failed <- web.Serve(webListener) }()
		s.log.Info("serving health and metrics", "address", webListener.Addr().String())
	}
	go func() { failed <- api.Serve(listener) }()
	s.log.Info("serving the provider", "address", listener.Addr().String(), "tls", !f.insecure, "version", version.String())
	select {
	case <-ctx.Done():
	case err = <-failed:
	}
	s.log.Info("shutting down")
	defer time.AfterFunc(lingerFor, api.Stop).Stop()
	api.GracefulStop()
	return err
}

func newServers(s *service, guards []grpc.ServerOption) (*grpc.Server, *http.Server) {
	counted := grpcprometheus.NewServerMetrics(grpcprometheus.WithServerHandlingTimeHistogram())
	recovered := recovery.WithRecoveryHandler(func(cause any) error {
		s.log.Error("the provider panicked", "panic", cause, "stack", string(debug.Stack()))
		return status.Error(codes.Internal, "the provider failed; its log has the details")
	})
	observed := grpc.ChainUnaryInterceptor(counted.UnaryServerInterceptor(), recovery.UnaryServerInterceptor(recovered))
	api := grpc.NewServer(append([]grpc.ServerOption{observed}, guards...)...)
	plimsollv1.RegisterAutoscalerServiceServer(api, s)

	registry := prometheus.NewRegistry()
	registry.MustRegister(counted, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	routes := http.NewServeMux()
	// Health says nothing of the cloud: a restart would not mend an outage, and the backend reports it.
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	return api, &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
}
