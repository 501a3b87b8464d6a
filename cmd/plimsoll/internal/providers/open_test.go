package providers

import (
	"crypto/tls"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/util/cert"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
)

func file(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func list(t *testing.T, settings ...config.Provider) ([]cloudprovider.NodeGroup, error) {
	t.Helper()
	provider, closer, err := Open(settings, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	groups, err := provider.NodeGroups(t.Context())
	return groups, errors.Join(err, closer.Close())
}

func TestHTTPUsesTheCertificatesAndTheToken(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer secret" || len(r.TLS.PeerCertificates) == 0 {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = io.WriteString(w, `{"groups": [{"id": "g"}]}`)
	}))
	server.TLS, server.Config.ErrorLog = &tls.Config{ClientAuth: tls.RequestClientCert}, log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	certificate, key, err := cert.GenerateSelfSignedCertKey("backend", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	right := config.Provider{Type: config.ProviderHTTP, Address: server.URL, TokenFile: file(t, []byte("secret\r\n")), TLS: config.ProviderTLS{
		CAFile:   file(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
		CertFile: file(t, certificate), KeyFile: file(t, key),
	}}
	if groups, err := list(t, right); err != nil || len(groups) != 1 {
		t.Errorf("got %v and %v", groups, err)
	}
	for want, spoil := range map[string]func(*config.Provider){
		"misconfigured: HTTP 401":      func(p *config.Provider) { p.TokenFile = "" },
		"failed to verify certificate": func(p *config.Provider) { p.TLS.CAFile = "" },
		"not elsewhere.test":           func(p *config.Provider) { p.TLS.ServerName = "elsewhere.test" },
		"provider http: token":         func(p *config.Provider) { p.TokenFile += ".absent" },
		"must have no user or query":   func(p *config.Provider) { p.Address += "?key=secret" },
	} {
		wrong := right
		spoil(&wrong)
		if _, err := list(t, wrong); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAProviderThatIsDownAtStartStopsNoOther(t *testing.T) {
	socket := "unix:" + filepath.Join(t.TempDir(), "absent")
	groups, err := list(t,
		config.Provider{Name: "a", Type: config.ProviderExternalGRPC, Address: socket, Insecure: true},
		config.Provider{Name: "b", Type: config.ProviderGRPC, Address: socket, Insecure: true},
		config.Provider{Name: "c", Type: config.ProviderSim},
	)
	if err != nil || len(groups) != 5 || groups[0].Err == nil || groups[1].Err == nil || groups[2].ID != "c/general" || groups[2].Err != nil {
		t.Errorf("got %+v and %v", groups, err)
	}
}
