package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
)

// providerFlags say where node groups come from.
type providerFlags struct {
	configFile    string
	kind, address string
	insecure      bool
}

func (f *providerFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.configFile, "config", "", "the config `file`, in YAML or JSON")
	flags.StringVar(&f.kind, "provider", "", "the provider's `type`, in place of the config file's: sim, externalgrpc, grpc, http or clusterapi (default sim)")
	flags.StringVar(&f.address, "provider-address", "", "the provider's `address`: host:port, or a URL for http")
	flags.BoolVar(&f.insecure, "provider-insecure", false, "connect to the provider in plaintext")
}

// settings returns the provider that the flags describe, or else those of the config file.
func (f *providerFlags) settings() ([]config.Provider, error) {
	file, err := config.Load(f.configFile)
	if err != nil {
		return nil, fmt.Errorf("config: %w", err)
	}
	if f.kind == "" && f.address == "" && !f.insecure {
		return file.Providers, nil
	}
	if f.kind == "" {
		return nil, usageErrorf("--provider-address and --provider-insecure need --provider")
	}
	provider, err := config.ProviderFromFlags(f.kind, f.address, f.insecure)
	if err != nil {
		return nil, usageErrorf("%v", err)
	}
	return []config.Provider{provider}, nil
}

// providerNames returns what the operator knows each provider by.
func providerNames(settings []config.Provider) (names []string) {
	for _, provider := range settings {
		names = append(names, cmp.Or(provider.Name, string(provider.Type)))
	}
	return names
}
