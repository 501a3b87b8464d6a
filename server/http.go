package server

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/auth"
)

func (s *Server) newHTTPServer(statusPage http.Handler) *http.Server {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /readyz", s.serveReadiness)
	routes.Handle("GET /metrics", s.guard.Require(auth.Reader, promhttp.HandlerFor(s.metrics.Registry, promhttp.HandlerOpts{})))
	routes.Handle("/", s.guard.Require(auth.Reader, statusPage))
	if s.profiling {
		profiles := http.NewServeMux()
		profiles.HandleFunc("/debug/pprof/", pprof.Index)
		profiles.HandleFunc("/debug/pprof/profile", pprof.Profile)
		profiles.HandleFunc("/debug/pprof/trace", pprof.Trace)
		routes.Handle("/debug/pprof/", s.guard.Require(auth.Operator, profiles))
	}
	return s.httpServerFor(routes)
}

func (s *Server) httpServerFor(routes http.Handler) *http.Server {
	return &http.Server{
		Handler:           routes,
		TLSConfig:         s.guard.TLS(),
		ReadHeaderTimeout: connectWait,
		WriteTimeout:      time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    largestHeaders,
		// Port scans and TCP probes end in handshake errors.
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
	}
}

func (s *Server) serveHTTP(server *http.Server, listener net.Listener) error {
	if server.TLSConfig == nil {
		s.log.Info("serving the status page", "url", "http://"+listener.Addr().String())
		return server.Serve(listener)
	}
	s.log.Info("serving the status page", "url", "https://"+listener.Addr().String())
	return server.ServeTLS(listener, "", "")
}

// serveReadiness stays ready through a later outage of the provider, since replicas and reasons are still served.
// It is open to all, so it leaves the provider's words to the log.
func (s *Server) serveReadiness(w http.ResponseWriter, _ *http.Request) {
	switch {
	case s.stopping.Load():
		http.Error(w, "shutting down", http.StatusServiceUnavailable)
	case !s.service.writer.View().Known:
		http.Error(w, "the provider has not answered yet", http.StatusServiceUnavailable)
	default:
		fmt.Fprintln(w, "ok")
	}
}
