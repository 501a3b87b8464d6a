// Package kueue runs Kueue's own controller against a test cluster, with its CRDs and Cluster Autoscaler's of ProvisioningRequest.
// No webhook is registered, so a Job must be created suspended.
package kueue

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/util/cert"

	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/process"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/tool"
)

const configuration = `
apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
namespace: kueue-system
health: {healthProbeBindAddress: %q}
metrics: {bindAddress: "0"}
webhook: {host: %s, port: %s, certDir: %q}
leaderElection: {leaderElect: false}
integrations: {frameworks: [batch/job]}
featureGates: {VisibilityOnDemand: false}
`

// Kueue writes a certificate to this Secret, and waits until its folder has one.
const certificateSecret = `
{apiVersion: v1, kind: Namespace, metadata: {name: kueue-system}}
---
{apiVersion: v1, kind: Secret, metadata: {namespace: kueue-system, name: kueue-webhook-server-cert}}`

// Start runs Kueue until the test ends.
func Start(t testing.TB, c *cluster.Cluster) {
	t.Helper()
	program, folder, webhook := tool.Require(t, "kueue"), t.TempDir(), process.FreeAddress()
	install(t, c, "sigs.k8s.io/kueue", "config/components/crd/bases", webhook)
	install(t, c, "k8s.io/autoscaler/cluster-autoscaler/apis", "config/crd", webhook)
	c.MustApply(t, "---"+certificateSecret)

	host, port, _ := net.SplitHostPort(webhook)
	certificate, key, err := cert.GenerateSelfSignedCertKey(host, nil, nil)
	for name, content := range map[string][]byte{
		"tls.crt": certificate, "tls.key": key, "config.yaml": fmt.Appendf(nil, configuration, process.FreeAddress(), host, port, folder),
	} {
		err = errors.Join(err, os.WriteFile(filepath.Join(folder, name), content, 0o600))
	}
	if err != nil {
		t.Fatal(err)
	}
	running, err := process.Start(exec.Command(program, "--kubeconfig="+c.Kubeconfig, "--config="+filepath.Join(folder, "config.yaml")), filepath.Join(folder, "log"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		running.Kill()
		if t.Failed() {
			t.Logf("the log of Kueue ends:\n%s", process.Tail(running.Log(), 40))
		}
	})
	if err := c.WaitFor(t.Context(), func() error {
		if running.Alive() != nil {
			return nil
		}
		return process.Listening(webhook)
	}); errors.Join(err, running.Alive()) != nil {
		t.Fatalf("starting Kueue: %v", errors.Join(err, running.Alive()))
	}
}

// install applies the CRDs of a pinned module, each at its stored version alone. Kueue insists on
// a conversion webhook to give its certificate to, which a single version never calls.
func install(t testing.TB, c *cluster.Cluster, module, folder, webhook string) {
	t.Helper()
	files := filepath.Join(tool.ModuleFolder(t, "tools/kueue", module), folder, "*.yaml")
	c.InstallCRDs(t, files, func(crd *apiextensionsv1.CustomResourceDefinition) {
		crd.Spec.Versions = slices.DeleteFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return !v.Storage })
		crd.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.WebhookConverter, Webhook: &apiextensionsv1.WebhookConversion{
			ConversionReviewVersions: []string{"v1"}, ClientConfig: &apiextensionsv1.WebhookClientConfig{URL: new("https://" + webhook + "/convert")},
		}}
	})
}
