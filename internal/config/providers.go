package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ProviderType is the way in which a provider is reached.
type ProviderType string

// The types of provider.
const (
	ProviderSim          ProviderType = "sim"
	ProviderExternalGRPC ProviderType = "externalgrpc"
	ProviderGRPC         ProviderType = "grpc"
	ProviderHTTP         ProviderType = "http"
	ProviderClusterAPI   ProviderType = "clusterapi"
)

// Provider is one source of node groups. A change takes effect at the next start.
type Provider struct {
	// Name is put before the provider's group IDs, as in name/group. It is required where there are several providers.
	Name string `json:"name,omitempty"`
	// Type is sim, externalgrpc, grpc, http or clusterapi.
	Type ProviderType `json:"type"`
	// Address is host:port or unix:path for externalgrpc and grpc, and a URL for http.
	Address string `json:"address,omitempty"`
	// Insecure allows plaintext. It excludes tls and tokenFile.
	Insecure bool `json:"insecure,omitempty"`
	// TLS secures the connection to the address. Without it, the system's authorities are trusted.
	TLS ProviderTLS `json:"tls,omitzero"`
	// TokenFile holds a bearer token to send with every call. It is read again when it changes.
	TokenFile string `json:"tokenFile,omitempty"`
	// Timeout limits each call to the provider. The default is 10s.
	Timeout metav1.Duration `json:"timeout,omitzero"`
	// ReadLag is how long the provider may take to show a change. For that long an order that got no answer counts as on its way, and a group that has grown is not lowered. The default is 2m.
	ReadLag metav1.Duration `json:"readLag,omitzero"`
	// RefreshInterval is how often externalgrpc asks its server to refresh from the cloud, besides around writes. The default is 10s.
	RefreshInterval metav1.Duration `json:"refreshInterval,omitzero"`
	// ClusterAPI holds the settings of the clusterapi type.
	ClusterAPI *ClusterAPI `json:"clusterAPI,omitempty"`
}

// ProviderTLS names PEM files, which are read again when they change.
type ProviderTLS struct {
	// CAFile holds the authorities to trust instead of the system's.
	CAFile string `json:"caFile,omitempty"`
	// CertFile holds a client certificate.
	CertFile string `json:"certFile,omitempty"`
	// KeyFile holds the client certificate's key.
	KeyFile string `json:"keyFile,omitempty"`
	// ServerName is the name to expect in the server's certificate. The default is the address's host.
	ServerName string `json:"serverName,omitempty"`
}

// ClusterAPI says where Cluster API's objects are, and which of them belong to the cluster being scaled.
type ClusterAPI struct {
	// Kubeconfig reaches the management cluster. The default is $KUBECONFIG, ~/.kube/config, or the cluster that the backend runs in.
	Kubeconfig string `json:"kubeconfig,omitempty"`
	// Namespace holds the objects. The default is all namespaces.
	Namespace string `json:"namespace,omitempty"`
	// ClusterName names the Cluster being scaled. It is required if groups of several Clusters would match.
	ClusterName string `json:"clusterName,omitempty"`
	// Selector is a label selector that groups must match, such as "tier=workers".
	Selector string `json:"selector,omitempty"`
	// APIGroup is for distributions that rename Cluster API's group. The default is cluster.x-k8s.io.
	APIGroup string `json:"apiGroup,omitempty"`
	// RemovablePoolKinds lists the infrastructure kinds, besides AzureMachinePool, that remove the Machine that is marked for deletion. Other MachinePools only grow.
	RemovablePoolKinds []string `json:"removablePoolKinds,omitempty"`
}

var providerName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)

// ProviderFromFlags returns the provider that --provider, --provider-address and --provider-insecure describe.
func ProviderFromFlags(kind, address string, insecure bool) (Provider, error) {
	provider := Provider{Type: ProviderType(kind), Address: address, Insecure: insecure}
	return provider, provider.validate(providerSettings{"--provider", "--provider-address", "--provider-insecure"})
}

// ValidateProviders checks each provider, and that their names tell them apart.
func ValidateProviders(providers []Provider) error {
	for i, provider := range providers {
		err := provider.validate(providerSettings{"type", "address", "insecure"})
		switch {
		case err != nil:
		case provider.Name == "" && len(providers) > 1:
			err = errors.New("name is required where there are several providers")
		case slices.ContainsFunc(providers[:i], func(p Provider) bool { return p.Name == provider.Name }):
			err = fmt.Errorf("name %q is used twice", provider.Name)
		}
		if err != nil {
			return fmt.Errorf("providers[%d].%w", i, err)
		}
	}
	return nil
}

// providerSettings are the names under which the user gave the settings that are also flags.
type providerSettings struct{ kind, address, insecure string }

// validate returns an error that starts with the name of the first wrong setting.
func (p Provider) validate(names providerSettings) error {
	hasAddress := p.Type == ProviderExternalGRPC || p.Type == ProviderGRPC || p.Type == ProviderHTTP
	if !hasAddress && p.Type != ProviderSim && p.Type != ProviderClusterAPI {
		return fmt.Errorf("%s must be sim, externalgrpc, grpc, http or clusterapi, not %q", names.kind, p.Type)
	}
	for _, setting := range []struct {
		name         string
		set, applies bool
	}{
		{names.address, p.Address != "", hasAddress},
		{names.insecure, p.Insecure, hasAddress},
		{"tls", p.TLS != ProviderTLS{}, hasAddress},
		{"tokenFile", p.TokenFile != "", hasAddress},
		{"refreshInterval", p.RefreshInterval.Duration != 0, p.Type == ProviderExternalGRPC},
		{"clusterAPI", p.ClusterAPI != nil, p.Type == ProviderClusterAPI},
	} {
		if setting.set && !setting.applies {
			return fmt.Errorf("%s does not apply to the %s provider", setting.name, p.Type)
		}
	}
	switch {
	case p.Name != "" && !providerName.MatchString(p.Name):
		return fmt.Errorf("name %q must be up to 63 lower-case letters, digits and inner hyphens", p.Name)
	case p.Timeout.Duration < 0:
		return errors.New("timeout must not be negative")
	case p.ReadLag.Duration < 0:
		return errors.New("readLag must not be negative")
	case p.RefreshInterval.Duration < 0:
		return errors.New("refreshInterval must not be negative")
	case hasAddress:
		return p.validateConnection(names)
	}
	return nil
}

func (p Provider) validateConnection(names providerSettings) error {
	plain, secure := strings.HasPrefix(p.Address, "http://"), strings.HasPrefix(p.Address, "https://")
	switch {
	case p.Address == "":
		return fmt.Errorf("%s is required for the %s provider", names.address, p.Type)
	case p.Insecure && (p.TLS != ProviderTLS{} || p.TokenFile != ""):
		return fmt.Errorf("%s excludes tls and tokenFile", names.insecure)
	case (p.TLS.CertFile == "") != (p.TLS.KeyFile == ""):
		return errors.New("tls.certFile and tls.keyFile must be given together")
	case p.Type != ProviderHTTP:
		return nil
	case !plain && !secure:
		return fmt.Errorf("%s must be a URL that starts with https:// or http://", names.address)
	case plain && !p.Insecure:
		return fmt.Errorf("%s is plaintext: use https://, or set %s", names.address, names.insecure)
	case secure && p.Insecure:
		return fmt.Errorf("%s allows plaintext, but never skips certificate checks: drop it, or use http://", names.insecure)
	}
	return nil
}
