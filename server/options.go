package server

import (
	"context"
	"log/slog"
	"time"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/auth"
)

// Option adjusts New. Files that an option names are read again when they change, and an empty name means none.
type Option func(*options)

type options struct {
	credentials                     auth.Settings
	configFile                      string
	unneededAfter, provisionTimeout *time.Duration
	log                             *slog.Logger
	policy                          ReplicaPolicy
	profiling                       bool
	providerNames                   []string
	clusterReaders                  *ClusterReaders
}

// ReplicaPolicy answers GetDesiredReplicas. Requests have passed the rules in the proto file, and may come concurrently.
// An error that is not a gRPC status reaches the caller as INVALID_ARGUMENT.
type ReplicaPolicy func(context.Context, *plimsollv1.GetDesiredReplicasRequest) (*plimsollv1.GetDesiredReplicasResponse, error)

// WithInsecure serves plaintext and asks for no credentials: whoever can connect can delete machines.
func WithInsecure() Option { return func(o *options) { o.credentials.Insecure = true } }

// WithTLS serves with a PEM certificate and its key. It needs WithClientCA or WithTokenFile too.
func WithTLS(certificateFile, keyFile string) Option {
	return func(o *options) { o.credentials.CertificateFile, o.credentials.KeyFile = certificateFile, keyFile }
}

// WithClientCA admits client certificates from the authorities in a PEM file. A certificate's role
// is in its organization or common name: plimsoll:reader or plimsoll:operator.
func WithClientCA(file string) Option { return func(o *options) { o.credentials.ClientCAFile = file } }

// WithTokenFile admits the bearer tokens in a file of token,name,role[,expiry] lines.
func WithTokenFile(file string) Option { return func(o *options) { o.credentials.TokenFile = file } }

// WithConfigFile follows a config file's clusterUID and planning. The provider is the one passed to New.
func WithConfigFile(file string) Option { return func(o *options) { o.configFile = file } }

// WithUnneededAfter sets how long a node must be unneeded before it is removed, whatever the config file says.
func WithUnneededAfter(wait time.Duration) Option {
	return func(o *options) { o.unneededAfter = &wait }
}

// WithProvisionTimeout sets how long an ordered node may take to become ready, whatever the config file says.
func WithProvisionTimeout(timeout time.Duration) Option {
	return func(o *options) { o.provisionTimeout = &timeout }
}

// WithLogger replaces slog's default logger. Audit lines are written whatever its level.
func WithLogger(log *slog.Logger) Option { return func(o *options) { o.log = log } }

// WithReplicaPolicy replaces StockReplicaPolicy.
func WithReplicaPolicy(policy ReplicaPolicy) Option { return func(o *options) { o.policy = policy } }

// WithProviderNames names the provider in the warning of an outage, in place of its Go type.
// With several names, each group's ID starts with one of them and a slash.
func WithProviderNames(names ...string) Option { return func(o *options) { o.providerNames = names } }

// WithProfiling serves Go's profiles to operators, under /debug/pprof/.
func WithProfiling() Option { return func(o *options) { o.profiling = true } }
