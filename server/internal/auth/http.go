package auth

import (
	"net/http"

	"google.golang.org/grpc/status"

	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
)

// Require lets only callers with a role through to a handler.
// Browsers cannot send a bearer token, so it is also taken as a Basic password.
func (g Guard) Require(role Role, next http.Handler) http.Handler {
	return g.require(role, g.identifyRequest, next)
}

func (g Guard) identifyRequest(r *http.Request) (Caller, error) {
	credentials := Credentials{Token: bearerToken(r.Header.Get("Authorization"))}
	if _, password, basic := r.BasicAuth(); basic {
		credentials.Token = password
	}
	if r.TLS != nil {
		credentials.Chain = r.TLS.PeerCertificates
	}
	return g.Identify(credentials)
}

func (g Guard) require(role Role, identify func(*http.Request) (Caller, error), next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller, err := identify(r)
		if err == nil {
			err = g.Admit(caller, role)
		}
		if err == nil {
			next.ServeHTTP(w, r)
			return
		}
		g.audit(r.Context(), attempt{caller: caller, from: r.RemoteAddr, method: clip(r.Method + " " + r.URL.Path)}, err)
		code := http.StatusForbidden
		switch wire.ReasonOf(err) {
		case wire.Unauthenticated:
			code = http.StatusUnauthorized
			// Only a new connection can bring a renewed certificate.
			w.Header().Set("Connection", "close")
			// A challenge would hold the page's script behind a dialog, with the cluster still on show.
			if r.Header.Get("X-Requested-With") == "" {
				w.Header().Set("WWW-Authenticate", `Basic realm="plimsoll"`)
			}
		case wire.RateLimited:
			code = http.StatusTooManyRequests
			w.Header().Set("Retry-After", "1")
		case wire.ClusterUnavailable:
			code = http.StatusServiceUnavailable
		}
		http.Error(w, status.Convert(err).Message(), code)
	})
}
