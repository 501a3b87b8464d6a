package providers

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reload"
)

// credentials makes each handshake and each request with the last good content of its files.
type credentials struct {
	transport  *http.Transport
	serverName string
	tlsConfig  func() *tls.Config
	token      *reload.Value[string]
}

func newHTTPClient(s config.Provider) (_ *http.Client, err error) {
	c := &credentials{serverName: s.TLS.ServerName}
	c.transport = &http.Transport{DialTLSContext: c.dialTLS, IdleConnTimeout: 30 * time.Second}
	if c.tlsConfig, err = reload.ClientTLS(s.TLS.CAFile, s.TLS.CertFile, s.TLS.KeyFile); err != nil {
		return nil, err
	}
	if s.TokenFile != "" {
		if c.token, err = reload.Token(s.TokenFile); err != nil {
			return nil, fmt.Errorf("token: %w", err)
		}
	}
	return &http.Client{Transport: c}, nil
}

func (c *credentials) RoundTrip(request *http.Request) (*http.Response, error) {
	if c.token != nil {
		token, _ := c.token.Get(time.Now())
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return c.transport.RoundTrip(request)
}

func (c *credentials) dialTLS(ctx context.Context, network, address string) (net.Conn, error) {
	settings := c.tlsConfig()
	settings.ServerName = c.serverName
	// The transport lets a dial outlive its request, so the handshake needs a limit of its own.
	dialer := tls.Dialer{Config: settings, NetDialer: &net.Dialer{Timeout: cloudprovider.DefaultTimeout}}
	return dialer.DialContext(ctx, network, address)
}
