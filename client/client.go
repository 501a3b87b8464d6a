// Package client connects to a Plimsoll backend, with TLS, deadlines, and retries where they are safe.
package client

import (
	"context"
	"fmt"
	"net"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/keepalive"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	defaultTimeout = 30 * time.Second
	// largestReply has room for the snapshot of a 50,000-node cluster.
	largestReply = 1 << 30
)

// retryReads repeats only calls without side effects. A repeated mutation could end in a refusal
// that hides an earlier attempt's unknown outcome, so that choice is left to the caller.
const retryReads = `{"methodConfig": [{
	"name": [
		{"service": "plimsoll.v1.AutoscalerService", "method": "GetDesiredReplicas"},
		{"service": "plimsoll.v1.AutoscalerService", "method": "ListNodeGroups"},
		{"service": "plimsoll.v1.AutoscalerService", "method": "GetPlan"}
	],
	"retryPolicy": {
		"maxAttempts": 4, "initialBackoff": "0.1s", "maxBackoff": "1s", "backoffMultiplier": 2,
		"retryableStatusCodes": ["UNAVAILABLE"]
	}
}]}`

// Client calls one backend. It is safe for concurrent use.
type Client struct {
	plimsollv1.AutoscalerServiceClient
	conn *grpc.ClientConn
}

// New returns a client for the backend at "host:port" or "unix:path". It connects on first use, and
// again whenever the connection is lost. Without options it uses TLS and the system's authorities.
func New(address string, options ...Option) (*Client, error) {
	s := settings{timeout: defaultTimeout}
	for _, option := range options {
		option(&s)
	}
	target, err := dialTarget(address)
	if err != nil {
		return nil, err
	}
	dialOptions, err := s.credentials()
	if err != nil {
		return nil, err
	}
	dialOptions = append(dialOptions,
		grpc.WithDefaultServiceConfig(retryReads),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(largestReply)),
		grpc.WithChainUnaryInterceptor(defaultDeadline(s.timeout)),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 20 * time.Second, Timeout: 10 * time.Second}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.5, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: 10 * time.Second,
		}),
	)
	conn, err := grpc.NewClient(target, append(dialOptions, s.dialOptions...)...)
	if err != nil {
		return nil, fmt.Errorf("address %q: %w", address, err)
	}
	return &Client{AutoscalerServiceClient: plimsollv1.NewAutoscalerServiceClient(conn), conn: conn}, nil
}

// Conn returns the connection, for calling other services at the same address.
func (c *Client) Conn() grpc.ClientConnInterface { return c.conn }

// Close ends the connection and the calls on it.
func (c *Client) Close() error { return c.conn.Close() }

func dialTarget(address string) (string, error) {
	if strings.HasPrefix(address, "unix:") {
		return address, nil
	}
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = net.LookupPort("tcp", port)
	}
	if err != nil || port == "" {
		return "", fmt.Errorf("address %q is not host:port, such as 127.0.0.1:9090", address)
	}
	// Each attempt looks the name up anew. gRPC's own resolver can wait minutes after a failed look-up.
	return "passthrough:///" + address, nil
}

func defaultDeadline(timeout time.Duration) grpc.UnaryClientInterceptor {
	return func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		if _, set := ctx.Deadline(); !set {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, timeout)
			defer cancel()
		}
		return invoke(ctx, method, request, reply, conn, options...)
	}
}
