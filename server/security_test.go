package server_test

import (
	"context"
	"encoding/base64"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1alpha"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/plimsoll-autoscaler/plimsoll/client"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server"
)

const (
	operatorToken = "secret-of-the-operator"
	readerToken   = "secret-of-the-reader"
	expiredToken  = "secret-that-has-expired"
	tokenLines    = operatorToken + ",ci,operator\n" + readerToken + ",oncall,reader\n" + expiredToken + ",old,operator,1999-01-01T00:00:00Z\n"
)

type guardedBackend struct {
	*backend
	authority, own *identity
	tokenFile      string
}

func withGuardedBackend(t *testing.T, test func(*testing.T, *guardedBackend)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		g := &guardedBackend{authority: newAuthority(t), tokenFile: writeFile(t, tokenLines)}
		g.own = g.authority.issueServer(t)
		g.backend = serve(t, newCloud(sim.Faults{}), server.WithTLS(g.own.certificateFile, g.own.keyFile),
			server.WithClientCA(g.authority.certificateFile), server.WithTokenFile(g.tokenFile), server.WithProfiling())
		test(t, g)
	})
}

func (g *guardedBackend) connectWith(token string, presented *identity) *client.Client {
	options := []client.Option{client.WithCA(g.authority.certificateFile)}
	if token != "" {
		options = append(options, client.WithTokenFile(writeFile(g.t, token+"\n")))
	}
	if presented != nil {
		options = append(options, client.WithCertificate(presented.certificateFile, presented.keyFile))
	}
	return g.connect(options...)
}

// visitor is a set of credentials, and the refusal that it should get from what needs each role.
type visitor struct {
	token                string
	certificate          *identity
	asReader, asOperator wire.Reason
}

func (g *guardedBackend) visitors() map[string]visitor {
	const stranger, denied = wire.Unauthenticated, wire.PermissionDenied
	t, ours := g.t, g.authority
	operator := ours.issueClient(t, "controller", "plimsoll:operator", time.Hour)
	return map[string]visitor{
		"nothing":                     {"", nil, stranger, stranger},
		"wrong token":                 {"secret-that-is-wrong", nil, stranger, stranger},
		"expired token":               {expiredToken, nil, stranger, stranger},
		"reader's token":              {readerToken, nil, "", denied},
		"operator's token":            {operatorToken, nil, "", ""},
		"foreign certificate":         {"", newAuthority(t).issueClient(t, "x", "plimsoll:operator", time.Hour), stranger, stranger},
		"expired certificate":         {"", ours.issueClient(t, "x", "plimsoll:operator", -time.Second), stranger, stranger},
		"server's certificate":        {"", g.own, stranger, stranger},
		"certificate without a role":  {"", ours.issueClient(t, "operator", "staff", time.Hour), denied, denied},
		"reader's certificate":        {"", ours.issueClient(t, "plimsoll:reader", "staff", time.Hour), "", denied},
		"operator's certificate":      {"", operator, "", ""},
		"certificate and wrong token": {"secret-that-is-wrong", operator, stranger, stranger},
	}
}

func everyMethod() (methods []string) {
	for _, service := range []grpc.ServiceDesc{
		plimsollv1.AutoscalerService_ServiceDesc, grpc_health_v1.Health_ServiceDesc,
		grpc_reflection_v1.ServerReflection_ServiceDesc, grpc_reflection_v1alpha.ServerReflection_ServiceDesc,
	} {
		for _, method := range service.Methods {
			methods = append(methods, "/"+service.ServiceName+"/"+method.MethodName)
		}
		for _, stream := range service.Streams {
			methods = append(methods, "/"+service.ServiceName+"/"+stream.StreamName)
		}
	}
	return methods
}

// refusal sends an empty message to any kind of method, and returns the reason if the credentials are refused.
func refusal(t *testing.T, c *client.Client, method string) wire.Reason {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	stream, err := c.Conn().NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
	must(t, err)
	if err := stream.SendMsg(&emptypb.Empty{}); !errors.Is(err, io.EOF) {
		must(t, err)
	}
	must(t, stream.CloseSend())
	switch err := stream.RecvMsg(&emptypb.Empty{}); status.Code(err) {
	case codes.Unauthenticated, codes.PermissionDenied:
		return wire.ReasonOf(err)
	case codes.OK, codes.InvalidArgument, codes.FailedPrecondition:
		return ""
	default:
		return wire.Reason(err.Error())
	}
}

func TestEveryRPCRefusesWhomItShould(t *testing.T) {
	withGuardedBackend(t, func(t *testing.T, g *guardedBackend) {
		refusals := 0
		for name, v := range g.visitors() {
			c := g.connectWith(v.token, v.certificate)
			for _, method := range everyMethod() {
				want := v.asReader
				if strings.HasSuffix(method, "/ScaleNodeGroup") || strings.HasSuffix(method, "/DeleteNode") || strings.HasSuffix(method, "/Sync") {
					want = v.asOperator
				}
				if got := refusal(t, c, method); got != want {
					t.Errorf("%s, %s: got %q, want %q", name, method, got, want)
				}
				if want != "" {
					refusals++
					// At this pace each refusal has a line.
					pass(time.Second)
				}
			}
		}
		if got := g.log.count("msg=audit", "reason=UNAUTHENTICATED") + g.log.count("msg=audit", "reason=PERMISSION_DENIED"); got != refusals {
			t.Errorf("%d audit lines for %d refusals", got, refusals)
		}
		if g.log.count("secret-") > 0 {
			t.Errorf("a token is in the log:\n%s", &g.log)
		}
	})
}

func TestEveryRouteRefusesWhomItShould(t *testing.T) {
	statuses := map[wire.Reason]int{"": http.StatusOK, wire.Unauthenticated: http.StatusUnauthorized, wire.PermissionDenied: http.StatusForbidden}
	withGuardedBackend(t, func(t *testing.T, g *guardedBackend) {
		for name, v := range g.visitors() {
			headers := []string{""}
			if v.token != "" {
				headers = []string{"Bearer " + v.token, "Basic " + base64.StdEncoding.EncodeToString([]byte("anyone:"+v.token))}
			}
			for path, want := range map[string]wire.Reason{
				"/healthz": "", "/readyz": "",
				"/": v.asReader, "/api/state": v.asReader, "/assets/main.js": v.asReader, "/metrics": v.asReader,
				"/debug/pprof/": v.asOperator, "/debug/pprof/threadcreate": v.asOperator,
			} {
				for _, authorization := range headers {
					pass(time.Second)
					code, _, header := g.get(path, g.authority.trusting(v.certificate), authorization)
					if code != statuses[want] || (header.Get("WWW-Authenticate") != "") != (want == wire.Unauthenticated) {
						t.Errorf("%s, %s: got %d, %v; want %d", name, path, code, header, statuses[want])
					}
				}
			}
		}
		if g.log.count("secret-") > 0 || g.log.count("msg=audit", "caller=token:old", "GET /metrics", "expired") != 2 {
			t.Errorf("the log is:\n%s", &g.log)
		}
	})
}

func TestThereIsNoPlaintextUnlessAskedFor(t *testing.T) {
	withGuardedBackend(t, func(t *testing.T, g *guardedBackend) {
		if _, err := g.connect(client.WithInsecure()).ListNodeGroups(t.Context(), &plimsollv1.ListNodeGroupsRequest{}); status.Code(err) != codes.Unavailable {
			t.Errorf("got %v", err)
		}
		if code, _, _ := g.get("/healthz", nil, ""); code != http.StatusBadRequest {
			t.Errorf("got %d", code)
		}
	})
}

func TestNewRefusesWhatWouldBeOpenOrBroken(t *testing.T) {
	own := newAuthority(t).issueServer(t)
	secure := server.WithTLS(own.certificateFile, own.keyFile)
	for words, options := range map[string][]server.Option{
		"needs a certificate":      nil,
		"authorities or tokens":    {secure},
		"unless it is declared":    {server.WithTokenFile(writeFile(t, tokenLines))},
		"drop one or the other":    {secure, server.WithInsecure()},
		"holds no PEM certificate": {secure, server.WithClientCA(own.keyFile)},
		"line 1: the token":        {secure, server.WithTokenFile(writeFile(t, "short,a,reader"))},
		"no such file":             {server.WithInsecure(), server.WithConfigFile("absent.yaml")},
		"must be above zero":       {server.WithInsecure(), server.WithProvisionTimeout(0)},
	} {
		if _, err := server.New(newCloud(sim.Faults{}), options...); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}

func TestTokensChangeWithoutARestart(t *testing.T) {
	withGuardedBackend(t, func(t *testing.T, g *guardedBackend) {
		ownToken := writeFile(t, operatorToken)
		g.Client = g.connect(client.WithCA(g.authority.certificateFile), client.WithTokenFile(ownToken))
		c := g.join(hello(1), 0)

		rewrite(t, g.tokenFile, "operator,ci,secret-in-the-wrong-place\n"+tokenLines)
		c.idle(2 * time.Second)
		g.wantWarnings("FILE_PARTLY_APPLIED")

		rewrite(t, g.tokenFile, "secret-after-rotation,ci,operator")
		c.idle(2 * time.Second)
		wantError(t, c.failure(), wire.Unauthenticated, "not known")
		wantError(t, g.scale(3, ""), wire.Unauthenticated, "not known")

		rewrite(t, ownToken, "secret-after-rotation")
		pass(time.Second)
		must(t, g.scale(3, ""))
		if g.log.count("secret-") > 0 {
			t.Errorf("a token is in the log:\n%s", &g.log)
		}
	})
}

func TestARevokedReaderLosesAnOpenStream(t *testing.T) {
	withGuardedBackend(t, func(t *testing.T, g *guardedBackend) {
		stream, err := grpc_reflection_v1.NewServerReflectionClient(g.connectWith(readerToken, nil).Conn()).ServerReflectionInfo(t.Context())
		must(t, err)
		list := func() error {
			must(t, stream.Send(&grpc_reflection_v1.ServerReflectionRequest{MessageRequest: &grpc_reflection_v1.ServerReflectionRequest_ListServices{}}))
			return errorOf(stream.Recv())
		}
		must(t, list())
		rewrite(t, g.tokenFile, operatorToken+",ci,operator")
		pass(2 * time.Second)
		wantError(t, list(), wire.Unauthenticated, "not known")
	})
}

func TestARevokedCallerThatOnlyListensIsToldNoMore(t *testing.T) {
	withGuardedBackend(t, func(t *testing.T, g *guardedBackend) {
		watch := func(token string) grpc_health_v1.Health_WatchClient {
			stream, err := grpc_health_v1.NewHealthClient(g.connectWith(token, nil).Conn()).Watch(t.Context(), &grpc_health_v1.HealthCheckRequest{})
			must(t, err)
			must(t, errorOf(stream.Recv()))
			return stream
		}
		kept, revoked := watch(operatorToken), watch(readerToken)
		rewrite(t, g.tokenFile, operatorToken+",ci,operator")
		pass(2 * time.Second)
		g.stop()
		if state, err := kept.Recv(); state.GetStatus() != grpc_health_v1.HealthCheckResponse_NOT_SERVING {
			t.Errorf("the operator heard %v, %v; want NOT_SERVING", state, err)
		}
		if state, err := revoked.Recv(); err == nil {
			t.Errorf("the revoked reader heard %v", state)
		}
	})
}

func TestCertificatesChangeWithoutARestart(t *testing.T) {
	withGuardedBackend(t, func(t *testing.T, g *guardedBackend) {
		held := g.authority.issueClient(t, "controller", "plimsoll:operator", 3*time.Minute)
		g.Client = g.connectWith("", held)
		c := g.join(hello(1), 0)
		held.replaceWith(t, g.authority.issueClient(t, "controller", "plimsoll:operator", time.Hour))
		c.idle(3 * time.Minute)
		must(t, c.failure())
		c.idle(time.Second)
		wantError(t, c.failure(), wire.Unauthenticated, "expired")
		must(t, g.join(hello(1), 0).failure())

		next := newAuthority(t)
		g.own.replaceWith(t, next.issueServer(t))
		held.replaceWith(t, next.issueClient(t, "controller", "plimsoll:operator", time.Hour))
		g.authority.replaceWith(t, next)
		pass(2 * time.Minute)
		must(t, g.scale(4, ""))
	})
}

func TestMutationsAreAuditedAtAnyLogLevel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log logBuffer
		b := serveInsecure(t, newCloud(sim.Faults{}), server.WithLogger(slog.New(slog.NewJSONHandler(&log, &slog.HandlerOptions{Level: slog.LevelError}))))
		token := b.join(hello(1), 0).plan().GetSessionToken()
		must(t, b.scale(3, token))
		must(t, b.remove("general-1", plimsollv1.DrainCheck_DRAIN_CHECK_FORCE))
		wantError(t, b.scale(99, ""), wire.SizeOutOfBounds, "")
		for _, parts := range [][]string{
			{"/Sync", `"stream":"opened"`},
			{"/ScaleNodeGroup", `"target":3`, `"previous":2`, `"planned":true`, `"code":"OK"`},
			{"/DeleteNode", `"instance":"general-1"`, `"forced":true`, `"result":"DELETE_RESULT_DELETED"`},
			{"/ScaleNodeGroup", `"target":99`, `"reason":"SIZE_OUT_OF_BOUNDS"`},
		} {
			if log.count(append(parts, `"msg":"audit"`, `"caller":"anonymous"`)...) != 1 || log.count(token) > 0 {
				t.Errorf("want one line with %v, and no token, in:\n%s", parts, &log)
			}
		}
	})
}

func TestAReaderPastItsRateIsRefusedAndOthersAreNot(t *testing.T) {
	withGuardedBackend(t, func(t *testing.T, g *guardedBackend) {
		list := func(c *client.Client) error {
			_, err := c.ListNodeGroups(t.Context(), &plimsollv1.ListNodeGroupsRequest{})
			return err
		}
		reader := g.connectWith(readerToken, nil)
		for range 400 {
			must(t, list(reader))
		}
		wantError(t, list(reader), wire.RateLimited, "200 requests a second")
		if code, _, _ := g.get("/", g.authority.trusting(nil), "Bearer "+readerToken); code != http.StatusTooManyRequests {
			t.Errorf("got %d", code)
		}
		must(t, list(g.connectWith(operatorToken, nil)))
		pass(time.Second)
		must(t, list(reader))
	})
}
