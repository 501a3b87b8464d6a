package installed

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	statuspb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/excerpt"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	callTimeout = 30 * time.Second
	// tokenLife is the shortest that the API server issues.
	tokenLife    = 10 * time.Minute
	longestError = 1024
)

// Backend is an installed backend. It is safe for concurrent use.
type Backend struct {
	namespace, name string
	proxy           *url.URL
	core            corev1client.ServiceAccountsGetter
	web             *http.Client

	mu         sync.Mutex
	token      string
	renewToken time.Time
}

// GetPlan answers the RPC of that name. Only the backend's own errors are gRPC errors.
func (b *Backend) GetPlan(ctx context.Context, request *plimsollv1.GetPlanRequest) (*plimsollv1.GetPlanResponse, error) {
	question, err := protojson.Marshal(request)
	if err != nil {
		return nil, err
	}
	header, body, code, err := b.get(ctx, wire.PlanPath, url.Values{"request": {string(question)}})
	if err != nil {
		return nil, err
	}
	if header.Get("Content-Type") != wire.ProtobufType {
		return nil, b.refusal(code, body)
	}
	if code != http.StatusOK {
		failure := &statuspb.Status{}
		if err := proto.Unmarshal(body, failure); err != nil || failure.GetCode() == 0 {
			return nil, b.refusal(code, nil)
		}
		return nil, status.ErrorProto(failure)
	}
	reply := &plimsollv1.GetPlanResponse{}
	return reply, proto.Unmarshal(body, reply)
}

// get asks the backend for a path, which must be clean.
func (b *Backend) get(ctx context.Context, path string, query url.Values) (_ http.Header, body []byte, code int, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	token, err := b.readerToken(ctx)
	if err != nil {
		return nil, nil, 0, err
	}
	address := b.proxy.JoinPath(path)
	address.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, nil, 0, err
	}
	request.Header.Set(wire.ReaderTokenHeader, token)
	// The transport adds the user's credential to every request, so it must follow no redirect.
	web := *b.web
	web.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	response, err := web.Do(request)
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(response.Body)
	}
	if err != nil {
		return nil, nil, 0, fmt.Errorf("no answer from the backend through the API server: %w", err)
	}
	if response.StatusCode == http.StatusUnauthorized {
		b.dropToken()
	}
	return response.Header, body, response.StatusCode, nil
}

// refusal words an answer that is not GetPlan's, from the API server or from the backend's guard.
func (b *Backend) refusal(code int, body []byte) error {
	var state metav1.Status
	if json.Unmarshal(body, &state) != nil || state.Kind != "Status" {
		return fmt.Errorf("the backend answers %s: %s", http.StatusText(code), excerpt.Of(strings.TrimSpace(string(body)), longestError))
	}
	err := &apierrors.StatusError{ErrStatus: state}
	if apierrors.IsForbidden(err) {
		return lacksRight(err, b.namespace, b.name)
	}
	return fmt.Errorf("the API server cannot reach the backend in namespace %s: %w\n"+
		"Check that its pod runs, and that no firewall keeps the API server from its port 9093", b.namespace, err)
}

func (b *Backend) readerToken(ctx context.Context) (string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	// Round drops the monotonic clock, which stands still while a laptop sleeps.
	now := time.Now().Round(0)
	if now.Before(b.renewToken) {
		return b.token, nil
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(tokenLife.Seconds()))}}
	issued, err := b.core.ServiceAccounts(b.namespace).CreateToken(ctx, b.name, request, metav1.CreateOptions{})
	if apierrors.IsForbidden(err) {
		return "", lacksRight(err, b.namespace, b.name)
	}
	if err != nil {
		return "", fmt.Errorf("asking for a token of %s/%s: %w", b.namespace, b.name, err)
	}
	b.token, b.renewToken = issued.Status.Token, now.Add(tokenLife/2)
	return b.token, nil
}

func (b *Backend) dropToken() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.renewToken = time.Time{}
}
