package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reload"
)

func (s *settings) credentials() ([]grpc.DialOption, error) {
	if s.insecure {
		if s.caFile != "" || s.certificateFile != "" || s.keyFile != "" || s.tokenFile != "" {
			return nil, errors.New("an insecure connection takes no certificates or token; drop one or the other")
		}
		return []grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials())}, nil
	}
	config, err := reload.ClientTLS(s.caFile, s.certificateFile, s.keyFile)
	if err != nil {
		return nil, err
	}
	options := []grpc.DialOption{grpc.WithTransportCredentials(reloadingTLS{credentials.NewTLS(nil), config})}
	if s.serverName != "" {
		options = append(options, grpc.WithAuthority(s.serverName))
	}
	if s.tokenFile != "" {
		token, err := reload.Token(s.tokenFile)
		if err != nil {
			return nil, fmt.Errorf("token: %w", err)
		}
		options = append(options, grpc.WithPerRPCCredentials(bearer{token}))
	}
	return options, nil
}

// reloadingTLS makes each handshake with its files as they then stand.
type reloadingTLS struct {
	credentials.TransportCredentials
	config func() *tls.Config
}

func (r reloadingTLS) ClientHandshake(ctx context.Context, authority string, conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return credentials.NewTLS(r.config()).ClientHandshake(ctx, authority, conn)
}

func (r reloadingTLS) Clone() credentials.TransportCredentials { return r }

type bearer struct{ token *reload.Value[string] }

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	token, _ := b.token.Get(time.Now())
	return map[string]string{"authorization": "Bearer " + token}, nil
}

func (bearer) RequireTransportSecurity() bool { return true }
