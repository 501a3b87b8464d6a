package remote

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	largestReply = 64 << 20
	// longestQuote limits how much of an error page goes into a message.
	longestQuote = 200
)

// NewHTTP returns the provider for a server that follows openapi.yaml under the base URL.
// The client supplies TLS and credentials. The timeout limits each call, and zero stands for cloudprovider.DefaultTimeout.
func NewHTTP(baseURL string, client *http.Client, timeout time.Duration) (*Provider, error) {
	base, err := url.Parse(baseURL)
	switch {
	case err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https":
		return nil, errors.New("the address is not a URL such as https://provider.example:8443")
	case base.User != nil || base.RawQuery != "":
		return nil, errors.New("the address must have no user or query, which would show in logs; use a token")
	}
	conn := httpConn{base: base, client: *client}
	// A redirect would send the token elsewhere, or turn the POST into a GET.
	conn.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return NewGRPC(conn, timeout), nil
}

// httpConn carries unary calls as JSON, with the paths and error bodies of the Connect protocol.
type httpConn struct {
	base   *url.URL
	client http.Client
}

func (httpConn) NewStream(context.Context, *grpc.StreamDesc, string, ...grpc.CallOption) (grpc.ClientStream, error) {
	return nil, status.Error(codes.Unimplemented, "streams need gRPC")
}

func (c httpConn) Invoke(ctx context.Context, method string, request, reply any, _ ...grpc.CallOption) error {
	body, err := protojson.Marshal(request.(proto.Message))
	if err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	statusCode, body, err := c.post(ctx, method, body)
	if err != nil {
		return status.Error(codes.Unavailable, err.Error())
	}
	return decodeReply(statusCode, body, reply.(proto.Message))
}

func (c httpConn) post(ctx context.Context, method string, body []byte) (int, []byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.base.JoinPath(method).String(), bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Connect-Protocol-Version", "1")
	response, err := c.client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, largestReply+1))
	switch {
	case err != nil:
		return 0, nil, fmt.Errorf("the reply was cut off: %w", err)
	case len(body) > largestReply:
		return 0, nil, fmt.Errorf("the reply is larger than %d MiB", largestReply>>20)
	}
	return response.StatusCode, body, nil
}

func decodeReply(statusCode int, body []byte, reply proto.Message) error {
	if statusCode < 200 || statusCode > 299 {
		return decodeFailure(statusCode, body)
	}
	_, listing := reply.(*plimsollv1.ListNodeGroupsResponse)
	if !listing && len(bytes.TrimSpace(body)) == 0 {
		return nil
	}
	// A listing is read strictly, or a misspelt targetSize would pass for zero.
	if err := (protojson.UnmarshalOptions{DiscardUnknown: !listing}).Unmarshal(body, reply); err != nil {
		return status.Errorf(codes.Internal, "the reply is not a %s: %.*s", proto.MessageName(reply).Name(), longestQuote, err)
	}
	return nil
}

func decodeFailure(statusCode int, body []byte) error {
	var failure struct {
		Code    string      `json:"code"`
		Reason  wire.Reason `json:"reason"`
		Message string      `json:"message"`
	}
	if json.Unmarshal(body, &failure) == nil {
		if failure.Reason.Code() != codes.Unknown {
			return wire.Errorf(failure.Reason, "%s", failure.Message)
		}
		var code codes.Code
		if code.UnmarshalJSON([]byte(`"`+strings.ToUpper(failure.Code)+`"`)) == nil && code != codes.OK {
			return status.Error(code, failure.Message)
		}
	}
	message := fmt.Sprintf("HTTP %d: %.*q", statusCode, longestQuote, bytes.TrimSpace(body))
	switch statusCode {
	case http.StatusBadRequest, http.StatusPreconditionFailed, http.StatusUnprocessableEntity:
		return wire.Errorf(wire.Refused, "%s", message)
	case http.StatusConflict:
		return wire.Errorf(wire.Conflict, "%s", message)
	case http.StatusTooManyRequests:
		return wire.Errorf(wire.Throttled, "%s", message)
	// A bare 404 comes from a wrong path, and says nothing about the group. Some redirects follow a write, but not these.
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented,
		http.StatusMovedPermanently, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return wire.Errorf(wire.Misconfigured, "%s", message)
	}
	return status.Error(codes.Unavailable, message)
}
