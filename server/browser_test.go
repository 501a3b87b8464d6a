package server_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"
)

// A browser speaks HTTP/2, asks without credentials, and answers the challenge with what its user types.
func TestABrowserSignsInOverTLS(t *testing.T) {
	withGuardedBackend(t, func(t *testing.T, g *guardedBackend) {
		for name, presented := range map[string]*identity{
			"no certificate":           nil,
			"an unrelated certificate": newAuthority(t).issueClient(t, "someone", "elsewhere", time.Hour),
		} {
			browser := &http.Client{Transport: &http.Transport{
				TLSClientConfig: g.authority.trusting(presented), ForceAttemptHTTP2: true,
				DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return g.web.DialContext(ctx) },
			}}
			t.Cleanup(browser.CloseIdleConnections)
			for _, visit := range []struct {
				path        string
				typed       *url.Userinfo
				code        int
				contentType string
			}{
				{"/", nil, http.StatusUnauthorized, "text/plain"},
				{"/", url.UserPassword("me", "secret-that-is-wrong"), http.StatusUnauthorized, "text/plain"},
				{"/", url.UserPassword(readerToken, ""), http.StatusUnauthorized, "text/plain"},
				{"/", url.UserPassword("", readerToken), http.StatusOK, "text/html"},
				{"/assets/main.js", url.UserPassword("me", readerToken), http.StatusOK, "text/javascript"},
				{"/api/state", url.UserPassword("me", readerToken), http.StatusOK, "application/json"},
				// The connection that has signed in vouches for no later request.
				{"/api/state", nil, http.StatusUnauthorized, "text/plain"},
			} {
				address := url.URL{Scheme: "https", User: visit.typed, Host: "backend.test", Path: visit.path}
				request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address.String(), nil)
				must(t, err)
				response, err := browser.Do(request)
				must(t, err)
				_, err = io.Copy(io.Discard, response.Body)
				must(t, err)
				must(t, response.Body.Close())
				challenged := response.Header.Get("WWW-Authenticate") == `Basic realm="plimsoll"`
				if response.ProtoMajor != 2 || response.StatusCode != visit.code || challenged != (visit.code == http.StatusUnauthorized) ||
					!strings.HasPrefix(response.Header.Get("Content-Type"), visit.contentType) {
					t.Errorf("%s, %s: got %s %s, %v", name, &address, response.Proto, response.Status, response.Header)
				}
			}
		}
		if g.log.count("secret-") > 0 {
			t.Errorf("a token is in the log:\n%s", &g.log)
		}
	})
}
