// Package auth tells who is calling, whether they may, and leaves a trail of it.
package auth

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/utils/lru"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reload"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
)

// Role is what a caller may do. Each includes those before it.
type Role int

const (
	// Reader may call what has no side effects, and see the status page and the metrics.
	Reader Role = iota + 1
	// Operator may also change groups, open a stream, and take profiles.
	Operator
)

var roles = map[string]Role{"reader": Reader, "operator": Operator}

func (r Role) String() string { return [...]string{"none", "reader", "operator"}[r] }

// callsPerSecond limits each caller, with bursts of twice as many. A controller asks for
// each workload's replicas every few seconds, while a reader's calls take the planner's time.
var callsPerSecond = map[Role]int{Reader: 200, Operator: 20_000}

// Caller is whoever made a request. The zero value is nobody known.
type Caller struct {
	Name    string
	Role    Role
	expires time.Time
}

// Settings name the files that guard a backend.
type Settings struct {
	// Insecure serves plaintext, and makes everyone an operator.
	Insecure                 bool
	CertificateFile, KeyFile string
	ClientCAFile, TokenFile  string
}

// Gate admits callers. Its files are read again when they change, and its errors are gRPC errors.
type Gate struct {
	insecure    bool
	pair        *reload.Value[*tls.Certificate]
	authorities *reload.Value[*x509.CertPool]
	tokens      *reload.Value[tokens]
	verified    *lru.Cache

	mu       sync.Mutex
	limiters map[Caller]*rate.Limiter
}

// NewGate reads the files.
func NewGate(settings Settings) (_ *Gate, err error) {
	g := &Gate{insecure: settings.Insecure, verified: lru.New(mostRemembered), limiters: map[Caller]*rate.Limiter{}}
	switch {
	case settings == Settings{Insecure: true}:
		return g, nil
	case settings.Insecure:
		return nil, errors.New("an insecure backend takes no certificates or tokens; drop one or the other")
	case settings.CertificateFile == "" || settings.ClientCAFile == "" && settings.TokenFile == "":
		return nil, errors.New("a backend needs a certificate with its key, and client authorities or tokens, unless it is declared insecure")
	}
	if g.pair, err = reload.KeyPair(settings.CertificateFile, settings.KeyFile); err != nil {
		return nil, fmt.Errorf("certificate: %w", err)
	}
	if settings.ClientCAFile != "" {
		if g.authorities, err = reload.Authorities(settings.ClientCAFile); err != nil {
			return nil, fmt.Errorf("client authorities: %w", err)
		}
	}
	if settings.TokenFile != "" {
		if g.tokens, err = reload.Grants(parseTokens, settings.TokenFile); err != nil {
			return nil, fmt.Errorf("tokens: %w", err)
		}
	}
	return g, nil
}

// TLS returns the configuration for a listener, or nil for plaintext.
func (g *Gate) TLS() *tls.Config {
	if g.insecure {
		return nil
	}
	config := &tls.Config{
		MinVersion: tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			pair, _ := g.pair.Get(time.Now())
			return pair, nil
		},
	}
	if g.authorities != nil {
		// The handshake proves that the client has the key. The chain is checked with each request,
		// so that expiry and a change of authorities reach open connections, and a refusal says why.
		config.ClientAuth = tls.RequestClientCert
	}
	return config
}

// The names under which Inspect reports the files that grant access.
const (
	ClientCAFile = "client_ca"
	TokenFile    = "tokens"
)

// Inspect returns what is wrong with each file in use, or nil for it, and when the certificate expires.
func (g *Gate) Inspect(now time.Time) (faults map[string]error, expiry time.Time) {
	faults = map[string]error{}
	if g.pair != nil {
		var pair *tls.Certificate
		if pair, faults["certificate"] = g.pair.Get(now); pair.Leaf != nil {
			expiry = pair.Leaf.NotAfter
		}
	}
	if g.authorities != nil {
		_, faults[ClientCAFile] = g.authorities.Get(now)
	}
	if g.tokens != nil {
		_, faults[TokenFile] = g.tokens.Get(now)
	}
	return faults, expiry
}

// Credentials are what a request presents.
type Credentials struct {
	Token string
	Chain []*x509.Certificate
}

// Identify returns the caller. A token is judged alone, so that a wrong one never passes on a certificate.
// With an error, the caller has no role, but may have a name for the audit line.
func (g *Gate) Identify(credentials Credentials) (caller Caller, err error) {
	now := time.Now()
	switch {
	case g.insecure:
		return Caller{Name: "anonymous", Role: Operator}, nil
	case credentials.Token != "":
		caller, err = g.identifyToken(credentials.Token, now)
	case len(credentials.Chain) > 0 && g.authorities != nil:
		caller, err = g.identifyCertificate(credentials.Chain, now)
	default:
		err = errors.New("the request has neither a bearer token nor a client certificate that this backend takes")
	}
	if err == nil && !caller.expires.IsZero() && now.After(caller.expires) {
		err = fmt.Errorf("the credential expired at %s", caller.expires.UTC().Format(time.RFC3339))
	}
	if err != nil {
		return Caller{Name: caller.Name}, wire.Errorf(wire.Unauthenticated, "%v", err)
	}
	return caller, nil
}

func (g *Gate) identifyToken(token string, now time.Time) (Caller, error) {
	var known tokens
	if g.tokens != nil {
		known, _ = g.tokens.Get(now)
	}
	caller, found := known[sha256.Sum256([]byte(token))]
	if !found {
		return caller, errors.New("the token is not known")
	}
	return caller, nil
}

// Admit checks a caller's role and rate.
func (g *Gate) Admit(caller Caller, needed Role) error {
	if err := caller.may(needed); err != nil {
		return err
	}
	if !g.limiter(caller).Allow() {
		return wire.Errorf(wire.RateLimited, "%s is past the limit of %d requests a second", caller.Name, callsPerSecond[caller.Role])
	}
	return nil
}

func (c Caller) may(needed Role) error {
	switch {
	case c.Role == 0:
		return wire.Errorf(wire.PermissionDenied, "%s has no role: its organization or common name must be %sreader or %soperator", c.Name, rolePrefix, rolePrefix)
	case c.Role < needed:
		return wire.Errorf(wire.PermissionDenied, "%s is a %s, and this needs the %s role", c.Name, c.Role, needed)
	}
	return nil
}

func (g *Gate) limiter(caller Caller) *rate.Limiter {
	g.mu.Lock()
	defer g.mu.Unlock()
	key := Caller{Name: caller.Name, Role: caller.Role}
	if g.limiters[key] == nil {
		if len(g.limiters) >= mostRemembered {
			clear(g.limiters)
		}
		g.limiters[key] = rate.NewLimiter(rate.Limit(callsPerSecond[caller.Role]), 2*callsPerSecond[caller.Role])
	}
	return g.limiters[key]
}
