//go:build python

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/remote"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/plimsoll"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/process"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/tool"
)

const providerPythonExample = "examples/python-provider/provider.py"

// providerInPython runs a provider script, and returns its address.
func providerInPython(t *testing.T, script string, flags ...string) string {
	t.Helper()
	address := process.FreeAddress()
	_, port, _ := net.SplitHostPort(address)
	providerProcess(t, address, exec.Command("python3", append([]string{script, "--port", port}, flags...)...))
	return address
}

func TestPythonProviderScalesTheCluster(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, cluster.Options{})
	url := "http://" + providerInPython(t, tool.InRepository(providerPythonExample))
	direct, err := remote.NewHTTP(url, http.DefaultClient, time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	c.Register(t, cluster.Machines{List: direct.NodeGroups})
	providerConforms(t, 0, providerFlags("http", url, "--group=large", "--kubeconfig="+c.Kubeconfig)...)
	// The second provider is down throughout.
	providers := fmt.Sprintf("{name: python, type: http, address: %q, insecure: true}, {name: down, type: grpc, address: %q, insecure: true}", url, process.FreeAddress())
	providerScalesUpAndDown(t, c, providers, "example.com/group: small")
}

func TestPythonProviderConformsWithTLSAndAToken(t *testing.T) {
	t.Parallel()
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	certFile, keyFile, tokenFile := providerFile(t, string(certificate)), providerFile(t, string(key)), providerFile(t, "secret\n")
	address := providerInPython(t, tool.InRepository(providerPythonExample), "--tls-cert", certFile, "--tls-key", keyFile, "--token-file", tokenFile)
	settings := fmt.Sprintf("{name: other, type: sim}, {name: python, type: http, address: 'https://%s', tls: {caFile: %q}", address, certFile)
	providerConforms(t, 1, "--group=python/small", "--config="+providerConfig(t, fmt.Sprintf("%s, tokenFile: %q}", settings, tokenFile)))

	result := plimsoll.Run(t, "conformance", "--yes", "--group=python/small", "--config="+providerConfig(t, settings+"}"))
	if result.ExitCode != 1 || !strings.Contains(result.Stderr, "wrong or missing token") {
		t.Errorf("without the token: %+v", result)
	}
}

func TestPythonProviderConformsWithACatalogue(t *testing.T) {
	t.Parallel()
	providerConforms(t, 1, providerFlags("http", "http://"+providerInPython(t, tool.InRepository(providerPythonExample)), "--group=any", "--offering=m8")...)
}

func TestPythonProviderWithAFaultIsExplainedAfterConsent(t *testing.T) {
	t.Parallel()
	example, err := os.ReadFile(tool.InRepository(providerPythonExample))
	if err != nil {
		t.Fatal(err)
	}
	url := "http://" + providerInPython(t, providerFile(t, strings.Replace(string(example), "range(target - size)", "range(target)", 1)))
	args := append([]string{"conformance"}, providerFlags("http", url, "--group=small", "--quiet-period=50ms")...)
	if result := plimsoll.Run(t, args...); result.ExitCode != 2 || !strings.Contains(result.Stdout, "This creates") || strings.Contains(result.Stdout, "ok  ") {
		t.Errorf("without consent: %+v", result)
	}

	result := plimsoll.Run(t, append(args, "--yes")...)
	guide, err := os.ReadFile(tool.InRepository("docs/writing-a-provider.md"))
	_, shown, _ := strings.Cut(string(guide), "```text\n")
	shown, _, _ = strings.Cut(shown, "```")
	if err != nil || shown == "" || result.ExitCode != 1 || !strings.Contains(result.Stdout, shown) || !strings.Contains(result.Stdout, "ok    returns to its first size") {
		t.Errorf("got %+v, want the guide's failure (%v):\n%s", result, err, shown)
	}
}
