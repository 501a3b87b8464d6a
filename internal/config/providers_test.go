package config

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestValidateProviders(t *testing.T) {
	for text, want := range map[string]string{
		`[{type: sim}]`: "",
		`[{name: a, type: clusterapi, clusterAPI: {clusterName: x}}, {name: b, type: http, address: "https://x", tokenFile: t}]`: "",
		`[{}]`:                                                         "providers[0].type must be sim,",
		`[{type: sim}, {type: sim}]`:                                   "providers[0].name is required",
		`[{name: a/b, type: sim}]`:                                     `providers[0].name "a/b" must be`,
		`[{type: grpc}]`:                                               "providers[0].address is required",
		`[{type: sim, address: "x:1"}]`:                                "providers[0].address does not apply",
		`[{type: sim, readLag: -1s}]`:                                  "providers[0].readLag must not be negative",
		`[{type: sim, timeout: -1s}]`:                                  "providers[0].timeout must not be negative",
		`[{name: a, type: sim}, {name: a, type: sim}]`:                 `providers[1].name "a" is used twice`,
		`[{type: grpc, address: "x:1", refreshInterval: 1s}]`:          "providers[0].refreshInterval does not apply",
		`[{type: grpc, address: "x:1", tls: {certFile: c}}]`:           "providers[0].tls.certFile and tls.keyFile",
		`[{type: grpc, address: "x:1", insecure: true, tokenFile: t}]`: "providers[0].insecure excludes",
		`[{type: http, address: "x:1"}]`:                               "providers[0].address must be a URL",
		`[{type: http, address: "http://x"}]`:                          "providers[0].address is plaintext",
		`[{type: http, address: "https://x", insecure: true}]`:         "providers[0].insecure allows plaintext, but",
	} {
		var providers []Provider
		if err := yaml.UnmarshalStrict([]byte(text), &providers); err != nil {
			t.Fatal(err)
		}
		if err := ValidateProviders(providers); (err == nil) != (want == "") || err != nil && !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestProviderFlagsAreNamedInErrors(t *testing.T) {
	_, err := ProviderFromFlags("http", "http://x", false)
	if want := "--provider-address is plaintext: use https://, or set --provider-insecure"; err == nil || err.Error() != want {
		t.Errorf("got %v, want %q", err, want)
	}
}
