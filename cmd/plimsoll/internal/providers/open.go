// Package providers builds the stock providers from their settings.
package providers

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"github.com/plimsoll-autoscaler/plimsoll/client"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/clusterapi"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/externalgrpc"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/remote"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/kubeconfig"
	"github.com/plimsoll-autoscaler/plimsoll/internal/provider/source"
)

// largestReply is several times the listing of 50,000 instances.
const largestReply = 64 << 20

// Open returns one provider for all the settings, which package config has checked.
// It makes no call, so a provider that is down at start is picked up later.
func Open(settings []config.Provider, log *slog.Logger) (cloudprovider.Provider, io.Closer, error) {
	var (
		all  source.Set
		open closers
	)
	for _, s := range settings {
		provider, err := open.provider(s, log)
		if err != nil {
			return nil, nil, errors.Join(fmt.Errorf("provider %s: %w", cmp.Or(s.Name, string(s.Type)), err), open.Close())
		}
		all = append(all, source.Source{Name: s.Name, Provider: provider, ReadLag: s.ReadLag.Duration})
	}
	return all, open, nil
}

// closers holds what has been opened so far.
type closers []func() error

func (c closers) Close() (err error) {
	for _, release := range c {
		err = errors.Join(err, release())
	}
	return err
}

func (c *closers) provider(s config.Provider, log *slog.Logger) (cloudprovider.Provider, error) {
	timeout := s.Timeout.Duration
	switch s.Type {
	case config.ProviderSim:
		return sim.New(sim.Config{}), nil
	case config.ProviderClusterAPI:
		return c.clusterAPI(cmp.Or(s.ClusterAPI, &config.ClusterAPI{}), timeout, log)
	case config.ProviderHTTP:
		httpClient, err := newHTTPClient(s)
		if err != nil {
			return nil, err
		}
		return remote.NewHTTP(s.Address, httpClient, timeout)
	}
	conn, err := dial(s)
	if err != nil {
		return nil, err
	}
	*c = append(*c, conn.Close)
	if s.Type == config.ProviderGRPC {
		return remote.NewGRPC(conn.Conn(), timeout), nil
	}
	return externalgrpc.New(conn.Conn(), externalgrpc.Config{
		Timeout: timeout, RefreshInterval: s.RefreshInterval.Duration, ReadLag: s.ReadLag.Duration, Log: log,
	}), nil
}

func (c *closers) clusterAPI(s *config.ClusterAPI, timeout time.Duration, log *slog.Logger) (cloudprovider.Provider, error) {
	management, _, err := kubeconfig.Load(s.Kubeconfig)
	if errors.Is(err, kubeconfig.ErrNone) {
		return nil, fmt.Errorf("%w; set clusterAPI.kubeconfig in the config file, or KUBECONFIG", err)
	}
	if err != nil {
		return nil, err
	}
	provider, err := clusterapi.New(management, clusterapi.Config{
		Namespace: s.Namespace, ClusterName: s.ClusterName, Selector: s.Selector, APIGroup: s.APIGroup,
		RemovablePoolKinds: s.RemovablePoolKinds, Timeout: timeout, Log: log,
	})
	if err != nil {
		return nil, err
	}
	*c = append(*c, provider.Close)
	return provider, nil
}

func dial(s config.Provider) (*client.Client, error) {
	options := []client.Option{
		client.WithCA(s.TLS.CAFile), client.WithCertificate(s.TLS.CertFile, s.TLS.KeyFile),
		client.WithServerName(s.TLS.ServerName), client.WithTokenFile(s.TokenFile),
		client.WithDialOptions(
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(largestReply)),
			// A server on gRPC's defaults drops clients that ping more often, and the write under way with them.
			grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 5 * time.Minute, Timeout: 20 * time.Second}),
		),
	}
	if s.Insecure {
		options = append(options, client.WithInsecure())
	}
	return client.New(s.Address, options...)
}
