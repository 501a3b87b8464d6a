package auth

import (
	"context"
	"log/slog"
	"strings"

	grpcauth "github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/auth"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// roleFor is closed by default: a method that is not listed needs an operator.
func roleFor(method string) Role {
	switch method {
	case plimsollv1.AutoscalerService_GetDesiredReplicas_FullMethodName,
		plimsollv1.AutoscalerService_ListNodeGroups_FullMethodName,
		plimsollv1.AutoscalerService_GetPlan_FullMethodName:
		return Reader
	}
	if strings.HasPrefix(method, "/grpc.health.") || strings.HasPrefix(method, "/grpc.reflection.") {
		return Reader
	}
	return Operator
}

type callKey struct{}

type call struct {
	attempt
	credentials Credentials
}

func callFrom(ctx context.Context) call {
	c, _ := ctx.Value(callKey{}).(call)
	return c
}

// Tap identifies a caller from the headers. Interceptors run only once a unary request has been
// read and decoded, which is more memory than a stranger should be able to ask for.
func (g Guard) Tap(ctx context.Context, info *tap.Info) (_ context.Context, err error) {
	c := call{attempt: attempt{method: clip(info.FullMethodName)}}
	if p, known := peer.FromContext(ctx); known {
		c.from = p.Addr.String()
		if secured, is := p.AuthInfo.(credentials.TLSInfo); is {
			c.credentials.Chain = secured.State.PeerCertificates
		}
	}
	if values := info.Header.Get("authorization"); len(values) > 0 {
		c.credentials.Token = bearerToken(values[0])
	}
	if c.caller, err = g.Identify(c.credentials); err != nil {
		g.audit(ctx, c.attempt, err)
	}
	return context.WithValue(ctx, callKey{}, c), err
}

// bearerToken returns a header of another scheme whole, so that it is refused as a wrong token.
func bearerToken(header string) string {
	if scheme, token, _ := strings.Cut(header, " "); strings.EqualFold(scheme, "bearer") {
		return strings.TrimSpace(token)
	}
	return header
}

func (g Guard) authorize(ctx context.Context) (context.Context, error) {
	c := callFrom(ctx)
	err := g.Admit(c.caller, roleFor(c.method))
	if err != nil {
		g.audit(ctx, c.attempt, err)
	}
	return ctx, err
}

// UnaryInterceptors authorize calls, and audit mutations with their results.
func (g Guard) UnaryInterceptors() []grpc.UnaryServerInterceptor {
	audit := func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		response, err := handle(ctx, request)
		if roleFor(info.FullMethod) == Operator {
			g.audit(ctx, callFrom(ctx).attempt, err, describe(request, response)...)
		}
		return response, err
	}
	return []grpc.UnaryServerInterceptor{grpcauth.UnaryServerInterceptor(g.authorize), audit}
}

// describe leaves the session token out.
func describe(request, response any) []slog.Attr {
	const dryRun = plimsollv1.Execution_EXECUTION_DRY_RUN
	switch request := request.(type) {
	case *plimsollv1.ScaleNodeGroupRequest:
		details := []slog.Attr{
			slog.String("group", clip(request.GetGroupId())), slog.Int("target", int(request.GetTargetSize())),
			slog.Bool("dryRun", request.GetExecution() == dryRun), slog.Bool("planned", request.GetSessionToken() != ""),
		}
		if scaled, _ := response.(*plimsollv1.ScaleNodeGroupResponse); scaled != nil {
			details = append(details, slog.Int("previous", int(scaled.GetPreviousSize())))
		}
		return details
	case *plimsollv1.DeleteNodeRequest:
		details := []slog.Attr{
			slog.String("group", clip(request.GetGroupId())), slog.String("instance", clip(request.GetInstanceId())),
			slog.Bool("forced", request.GetDrainCheck() == plimsollv1.DrainCheck_DRAIN_CHECK_FORCE),
			slog.Bool("dryRun", request.GetExecution() == dryRun), slog.Bool("planned", request.GetSessionToken() != ""),
		}
		if deleted, _ := response.(*plimsollv1.DeleteNodeResponse); deleted != nil {
			details = append(details, slog.String("result", deleted.GetResult().String()))
		}
		return details
	}
	return nil
}

// StreamInterceptors authorize streams, audit an operator's, and end one whose credential lapses.
func (g Guard) StreamInterceptors() []grpc.StreamServerInterceptor {
	audit := func(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
		needed := roleFor(info.FullMethod)
		stream = recheckedStream{stream, g.Gate, needed}
		if needed != Operator {
			return handle(service, stream)
		}
		ctx := stream.Context()
		g.audit(ctx, callFrom(ctx).attempt, nil, slog.String("stream", "opened"))
		err := handle(service, stream)
		if code := status.Code(err); code != codes.OK && code != codes.Canceled {
			g.audit(ctx, callFrom(ctx).attempt, err, slog.String("stream", "ended"))
		}
		return err
	}
	return []grpc.StreamServerInterceptor{grpcauth.StreamServerInterceptor(g.authorize), audit}
}

type recheckedStream struct {
	grpc.ServerStream
	gate   *Gate
	needed Role
}

func (s recheckedStream) RecvMsg(message any) error {
	if err := s.ServerStream.RecvMsg(message); err != nil {
		return err
	}
	return s.recheck()
}

// SendMsg rechecks too, since a caller that only listens would otherwise never be asked again.
func (s recheckedStream) SendMsg(message any) error {
	if err := s.recheck(); err != nil {
		return err
	}
	return s.ServerStream.SendMsg(message)
}

func (s recheckedStream) recheck() error {
	caller, err := s.gate.Identify(callFrom(s.Context()).credentials)
	if err != nil {
		return err
	}
	return caller.may(s.needed)
}
