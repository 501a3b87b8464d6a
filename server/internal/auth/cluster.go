package auth

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/time/rate"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reload"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
)

const (
	// trustFor is how long the API server's word on a token holds.
	trustFor      = 10 * time.Second
	reviewTimeout = 10 * time.Second
	// reviewsPerSecond keeps strangers from loading the API server through the backend.
	reviewsPerSecond = 20
	largestReview    = 1 << 20
)

// Cluster knows readers by a token of one Kubernetes user, such as a service account that has no rights.
// It asks the API server "who am I?" with the token itself, so the backend needs no credential of its own.
type Cluster struct {
	reviews string
	tls     func() *tls.Config
	user    string
	limiter *rate.Limiter
	// trusted holds the hashes of the tokens that need no review yet.
	trusted *cache.LRUExpireCache
}

// NewCluster reads the file of authorities, if one is named, and makes no call.
func NewCluster(apiServer, caFile, user string) (*Cluster, error) {
	address, err := url.Parse(apiServer)
	if err != nil || address.Scheme != "https" || address.Host == "" {
		return nil, fmt.Errorf("the API server %q is not an https URL", apiServer)
	}
	if user == "" {
		return nil, errors.New("no user is named")
	}
	c := &Cluster{
		reviews: address.JoinPath("/apis/authentication.k8s.io/v1/selfsubjectreviews").String(), user: user,
		limiter: rate.NewLimiter(reviewsPerSecond, 2*reviewsPerSecond), trusted: cache.NewLRUExpireCache(mostRemembered),
	}
	c.tls, err = reload.ClientTLS(caFile, "", "")
	return c, err
}

// RequireClusterReader lets through only those whom the cluster knows. The gate's own credentials count for nothing here.
func (g Guard) RequireClusterReader(cluster *Cluster, next http.Handler) http.Handler {
	return g.require(Reader, cluster.identify, next)
}

func (c *Cluster) identify(r *http.Request) (Caller, error) {
	token := r.Header.Get(wire.ReaderTokenHeader)
	if token == "" {
		return Caller{}, wire.Errorf(wire.Unauthenticated, "the request has no %s header", wire.ReaderTokenHeader)
	}
	reader, hash := Caller{Name: "cluster:" + c.user, Role: Reader}, sha256.Sum256([]byte(token))
	if _, trusted := c.trusted.Get(hash); trusted {
		return reader, nil
	}
	if !c.limiter.Allow() {
		return Caller{}, wire.Errorf(wire.RateLimited, "more than %d unknown tokens come each second", reviewsPerSecond)
	}
	user, err := c.review(r.Context(), token)
	switch {
	case err != nil:
		return Caller{}, wire.Errorf(wire.ClusterUnavailable, "the backend cannot ask the API server whose token this is: %v", err)
	case user == "":
		return Caller{}, wire.Errorf(wire.Unauthenticated, "the API server does not know the token")
	case user != c.user:
		return Caller{Name: "cluster:" + clip(user)}, wire.Errorf(wire.PermissionDenied, "the token is not one of %s", c.user)
	}
	c.trusted.Add(hash, nil, trustFor)
	return reader, nil
}

// review returns the user of a token, or nothing if the API server refuses it.
func (c *Cluster) review(ctx context.Context, token string) (user string, err error) {
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	const question = `{"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}`
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.reviews, strings.NewReader(question))
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")
	// A transport of its own picks up a renewed authority, and follows no redirect.
	response, err := (&http.Transport{TLSClientConfig: c.tls(), DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusUnauthorized:
		return "", nil
	case http.StatusOK, http.StatusCreated:
		var review authenticationv1.SelfSubjectReview
		err = json.NewDecoder(io.LimitReader(response.Body, largestReview)).Decode(&review)
		return review.Status.UserInfo.Username, err
	default:
		return "", fmt.Errorf("it answers %s", response.Status)
	}
}
