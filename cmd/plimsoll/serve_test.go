package main

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
)

func writeConfig(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestServeSaysWhyItDoesNotStart(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	for flags, want := range map[string]string{
		"":                         "give --tls-cert and --tls-key with --token-file or --client-ca, or try it out with --insecure",
		"--tls-cert c --tls-key k": "refusing to serve without credentials",
		"--tls-cert absent --tls-key k --token-file t":                           "certificate: open absent",
		"--insecure --token-file t":                                              "--insecure excludes",
		"--insecure --unneeded-after -1s":                                        "--unneeded-after must not be negative",
		"--insecure --provider aws":                                              "--provider must be sim,",
		"--insecure --provider-address 127.0.0.1:1":                              "need --provider",
		"--insecure --listen 9090":                                               "--listen: listen tcp: address 9090: missing port",
		"--insecure --config " + writeConfig(t, "\nplaning: {}"):                 `unknown key "planing"`,
		"--insecure --listen 127.0.0.1:0 --http-listen " + taken.Addr().String(): "--http-listen: listen tcp",
	} {
		if got := runCommandLine(t, "", "serve "+flags); got.code == 0 || !strings.Contains(got.stderr, want) {
			t.Errorf("serve %s: got %+v, want %q", flags, got, want)
		}
	}
}

func TestProviderFlagsWinOverTheConfigFile(t *testing.T) {
	file := writeConfig(t, "providers: [{type: clusterapi}]")
	for flags, want := range map[providerFlags]config.ProviderType{
		{configFile: file}:              config.ProviderClusterAPI,
		{configFile: file, kind: "sim"}: config.ProviderSim,
	} {
		if got, err := flags.settings(); err != nil || len(got) != 1 || got[0].Type != want {
			t.Errorf("%+v: got %+v, %v", flags, got, err)
		}
	}
}
