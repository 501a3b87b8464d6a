package server

import (
	"context"
	"crypto/tls"
	"log/slog"
	"runtime/debug"
	"time"

	"buf.build/go/protovalidate"
	grpcprometheus "github.com/grpc-ecosystem/go-grpc-middleware/providers/prometheus"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/logging"
	grpcvalidate "github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/protovalidate"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/recovery"
	rpccode "google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	largestMessage = 64 << 20
	largestHeaders = 64 << 10
	// mostCalls is for each connection. Further calls wait in the client.
	mostCalls = 1024
	// connectWait is how long a client may take over its handshake or its headers.
	connectWait = 10 * time.Second
	// handshakeEvery is when new calls move to a new connection, since only a handshake
	// brings a client's renewed certificate. Calls under way stay where they are.
	handshakeEvery = time.Minute
)

func (s *Server) newGRPCServer() *grpc.Server {
	counted := grpcprometheus.NewServerMetrics(grpcprometheus.WithServerHandlingTimeHistogram())
	s.metrics.Registry.MustRegister(counted)
	logger := logging.LoggerFunc(func(ctx context.Context, level logging.Level, message string, fields ...any) {
		s.log.Log(ctx, slog.Level(level), message, fields...)
	})
	logged := []logging.Option{logging.WithLogOnEvents(logging.FinishCall), logging.WithLevels(logLevel)}
	recovered := recovery.WithRecoveryHandler(func(cause any) error {
		s.log.Error("a handler panicked", "panic", cause, "stack", string(debug.Stack()))
		return status.Error(codes.Internal, "the backend failed; its log has the details")
	})

	options := []grpc.ServerOption{
		grpc.InTapHandle(s.guard.Tap),
		grpc.ChainUnaryInterceptor(counted.UnaryServerInterceptor(), logging.UnaryServerInterceptor(logger, logged...)),
		grpc.ChainUnaryInterceptor(s.guard.UnaryInterceptors()...),
		grpc.ChainUnaryInterceptor(unaryReasons, recovery.UnaryServerInterceptor(recovered), grpcvalidate.UnaryServerInterceptor(s.validator)),
		grpc.ChainStreamInterceptor(counted.StreamServerInterceptor(), logging.StreamServerInterceptor(logger, logged...)),
		grpc.ChainStreamInterceptor(s.guard.StreamInterceptors()...),
		grpc.ChainStreamInterceptor(streamReasons, recovery.StreamServerInterceptor(recovered), grpcvalidate.StreamServerInterceptor(s.validator)),
		grpc.MaxRecvMsgSize(largestMessage),
		grpc.MaxHeaderListSize(largestHeaders),
		grpc.MaxConcurrentStreams(mostCalls),
		grpc.ConnectionTimeout(connectWait),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
	}
	// A leader that vanishes without closing its stream must not hold off the next for long.
	connections := keepalive.ServerParameters{Time: 20 * time.Second, Timeout: 10 * time.Second}
	if config := s.guard.TLS(); config != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(config)))
		if config.ClientAuth != tls.NoClientCert {
			connections.MaxConnectionAge = handshakeEvery
		}
	}
	server := grpc.NewServer(append(options, grpc.KeepaliveParams(connections))...)
	plimsollv1.RegisterAutoscalerServiceServer(server, s.service)
	healthv1.RegisterHealthServer(server, s.health)
	reflection.Register(server)
	counted.InitializeMetrics(server)
	return server
}

// logLevel keeps routine calls out of the log. Mutations and refusals have their audit lines.
func logLevel(code codes.Code) logging.Level {
	switch code {
	case codes.Internal, codes.Unknown, codes.DataLoss:
		return logging.LevelError
	default:
		return logging.LevelDebug
	}
}

func unaryReasons(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	response, err := handle(ctx, request)
	return response, withReason(err)
}

func streamReasons(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	return withReason(handle(service, stream))
}

// withReason gives an error that has no reason the name of its code.
func withReason(err error) error {
	if err == nil || wire.ReasonOf(err) != "" {
		return err
	}
	state, isStatus := status.FromError(err)
	if !isStatus {
		state = status.FromContextError(err)
	}
	detailed, err := state.WithDetails(&errdetails.ErrorInfo{Domain: wire.Domain, Reason: rpccode.Code(state.Code()).String()})
	if err != nil {
		return state.Err()
	}
	return detailed.Err()
}

// validator applies the proto files' rules, but leaves clusters to the planner, which checks them as it reads.
type validator struct{}

var outsideClusters = protovalidate.WithFilter(protovalidate.FilterFunc(func(_ protoreflect.Message, descriptor protoreflect.Descriptor) bool {
	return descriptor.FullName() != "plimsoll.v1.ClusterChanges"
}))

func (validator) Validate(message proto.Message, options ...protovalidate.ValidationOption) error {
	switch message.(type) {
	case *plimsollv1.SyncRequest, *plimsollv1.GetPlanRequest:
		options = append(options, outsideClusters)
	}
	return protovalidate.Validate(message, options...)
}
