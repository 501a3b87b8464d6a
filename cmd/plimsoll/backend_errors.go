package main

import (
	"fmt"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
)

// describe turns a failed call into one line that says what to do.
func (f *backendFlags) describe(err error) error {
	failure := status.Convert(err)
	switch code := failure.Code(); {
	case code == codes.Unavailable && wire.ReasonOf(err) == "":
		return fmt.Errorf("cannot reach the backend at %s: %s", f.address, f.connectionAdvice(failure.Message()))
	case code == codes.DeadlineExceeded:
		return fmt.Errorf("the backend at %s did not answer in time", f.address)
	case code == codes.Unauthenticated:
		return fmt.Errorf("the backend at %s wants a valid --token-file or --tls-cert: %s", f.address, failure.Message())
	case code == codes.Unimplemented:
		return fmt.Errorf("the server at %s does not offer GetPlan", f.address)
	default:
		return refusal{failure}
	}
}

// refusal is a backend's error in its own words. It keeps its status, for callers that go by the reason.
type refusal struct{ status *status.Status }

func (r refusal) GRPCStatus() *status.Status { return r.status }

func (r refusal) Error() string {
	if r.status.Code() == codes.InvalidArgument && strings.Contains(r.status.Message(), "view: ") {
		return "the backend is too old to answer this; upgrade it"
	}
	return r.status.Message()
}

// connectionAdvice goes by gRPC's words, since it keeps nothing else of a failed dial.
func (f *backendFlags) connectionAdvice(message string) string {
	says := func(words string) bool { return strings.Contains(message, words) }
	_, cause, _ := strings.Cut(message, `desc = "`)
	if cause = strings.TrimSuffix(cause, `"`); cause == "" {
		cause = message
	}
	switch {
	case says("connection refused"), says("no such file"):
		return "nothing listens there; start `plimsoll serve`, or set --backend"
	case says("no such host"):
		return "no such host; check --backend"
	case says("does not look like a TLS handshake"):
		return "it does not speak TLS; add --insecure if that is intended"
	case says("x509: "):
		_, cause, _ = strings.Cut(cause, "x509: ")
		return cause + "; check --tls-ca and --tls-server-name"
	case f.insecure && !says("while dialing"):
		return "it does not speak plaintext gRPC; use the address of serve --listen, and leave out --insecure if that has TLS"
	default:
		return strings.TrimPrefix(cause, "transport: ")
	}
}
