// Package deploy tests what is in the deploy folder: the chart, the manifests, the alerts, the dashboard
// and the health checks for Argo CD and Flux.
package deploy

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/test/internal/tool"
)

var chart = tool.InRepository("deploy/chart")

func TestChartRendersTheSameWithoutHelmCredentials(t *testing.T) {
	t.Parallel()
	for _, source := range []string{"CertManager", "Existing"} {
		settings := "credentials.source=" + source + ",monitoring.prometheusOperator=true,monitoring.grafanaDashboard=true"
		mustHelm(t, "", "lint", "--strict", chart, "--set", settings)
		first, second := render(t, settings), render(t, settings)
		if first != second || strings.Contains(first, "\nkind: Secret\n") {
			t.Errorf("with %s the chart varies or holds a Secret:\n%s", source, first)
		}
	}
}

func TestChartOptions(t *testing.T) {
	t.Parallel()
	tests := []struct {
		name, settings string
		has, lacks     []string
	}{
		{
			name:     "a backend outside the cluster",
			settings: "backend.enabled=false,controller.backendAddress=backend.example.com:443,credentials.source=CertManager,monitoring.prometheusOperator=true",
			has:      []string{"--backend=backend.example.com:443", "- backend.example.com\n"},
			lacks:    []string{"- serve\n", "kind: Service\n", "PlimsollBackendDown"},
		},
		{
			name:     "a backend alone",
			settings: "controller.enabled=false,credentials.extraNames={2001:db8::1}",
			has:      []string{"- serve\n", "ipAddresses:\n  - 127.0.0.1\n  - 2001:db8::1\n"},
			lacks:    []string{"- controller\n", "kind: ClusterRole", "kind: CustomResourceDefinition"},
		},
		{
			name:     "no peers closes a port",
			settings: "networkPolicy.metricsFrom=null",
			has:      []string{"- port: grpc\n"},
			lacks:    []string{"- port: http\n"},
		},
		{
			name: "null is the same as empty",
			settings: "backend.config=null,backend.podAnnotations=null,credentials.extraNames=null,controller.extraRules=null," +
				"controller.podLabels=null,networkPolicy.apiFrom=null,monitoring.labels=null,monitoring.prometheusOperator=true",
			has:   []string{"config.yaml: |\n    {}\n"},
			lacks: []string{": null\n"},
		},
		{
			name:     "a dry run has no standby",
			settings: "controller.dryRun=true",
			has:      []string{"- --dry-run\n"},
			lacks:    []string{"replicas: 2\n"},
		},
		{
			name:     "overrides come with the right to delete pods",
			settings: "controller.allowOverrides=true",
			has:      []string{"- --allow-overrides\n", "resources:\n    - pods\n    verbs:\n    - delete\n"},
		},
		{
			name:     "a digest wins over a tag",
			settings: "image.tag=v9,image.digest=sha256:" + strings.Repeat("a", 64),
			has:      []string{"plimsoll@sha256:aaaa"},
			lacks:    []string{":v9"},
		},
		{
			name:     "tokens of one's own",
			settings: "credentials.tokenSecret=mine",
			has:      []string{`secretName: "mine"`, "--token-file="},
		},
		{
			name:     "the backend holds no cluster credentials",
			settings: "controller.enabled=false",
			has:      []string{"automountServiceAccountToken: false"},
			lacks:    []string{"RoleBinding"},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			rendered := render(t, "credentials.source=CertManager,"+test.settings)
			for _, text := range slices.Concat(test.has, test.lacks) {
				if want := slices.Contains(test.has, text); strings.Contains(rendered, text) != want {
					t.Errorf("holds %q: %t, want %t", text, !want, want)
				}
			}
		})
	}
}

func TestChartRefusesBadValues(t *testing.T) {
	t.Parallel()
	for settings, cause := range map[string]string{
		"backend.replicas=2":                    "replicas",
		"backend.config.provider=sim":           "provider",
		"credentials.source=certmanager":        "/credentials/source",
		"controller.backendAddress=https://a:1": "/controller/backendAddress",
		"controller.dryRun=maybe":               "/controller/dryRun",
		"backend.enabled=false":                 "set controller.backendAddress",
	} {
		if output, err := helm(t, "", "template", chart, "--set", settings); err == nil || !strings.Contains(output, cause) {
			t.Errorf("%s ended with %v and printed %.300q, want a refusal that names %s", settings, err, output, cause)
		}
	}
}

func render(t *testing.T, settings string) string {
	t.Helper()
	return mustHelm(t, "", "template", "plimsoll", chart, "--set", settings)
}

func helm(t *testing.T, kubeconfig string, args ...string) (string, error) {
	t.Helper()
	command := exec.CommandContext(t.Context(), tool.Require(t, "helm"), args...)
	if kubeconfig == "" {
		kubeconfig = os.DevNull
	}
	command.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig, "HELM_NAMESPACE="+namespace, "HELM_CACHE_HOME="+t.TempDir())
	output, err := command.CombinedOutput()
	return string(output), err
}

func mustHelm(t *testing.T, kubeconfig string, args ...string) string {
	t.Helper()
	output, err := helm(t, kubeconfig, args...)
	if err != nil {
		t.Fatalf("helm %v: %v\n%s", args, err, output)
	}
	return output
}

func readFile(t *testing.T, pathInRepository string) string {
	t.Helper()
	content, err := os.ReadFile(tool.InRepository(pathInRepository))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}
