package deploy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/plimsoll-autoscaler/plimsoll/test/internal/tool"
)

func TestChartRequiresTheOldestKubernetesThatIsTested(t *testing.T) {
	t.Parallel()
	if want := fmt.Sprintf(`kubeVersion: ">=%s.0-0"`, tool.OldestKubernetes); !strings.Contains(readFile(t, "deploy/chart/Chart.yaml"), want) {
		t.Errorf("Chart.yaml lacks %s", want)
	}
}

func TestPodsLeaveADeadNodeSoon(t *testing.T) {
	t.Parallel()
	for tolerations, want := range map[string]string{
		"=null":               "[30 30]",
		"[0].operator=Exists": "[30 30]",
		"[0].key=dedicated":   "[30 30]",
		"[0].key=" + unreachable + ",%s.tolerations[0].tolerationSeconds=90": "[30 90]",
	} {
		for _, half := range []string{"backend", "controller"} {
			settings := half + ".tolerations" + strings.ReplaceAll(tolerations, "%s", half)
			given := objectOf[appsv1.Deployment](t, settings, "Deployment", half).Spec.Template.Spec.Tolerations
			var seconds []int64
			for _, key := range []string{corev1.TaintNodeNotReady, unreachable} {
				// As in Kubernetes, the first that matches counts.
				first := slices.IndexFunc(given, func(t corev1.Toleration) bool { return t.Key == key || t.Key == "" })
				seconds = append(seconds, ptr.Deref(given[first].TolerationSeconds, -1))
			}
			if got := fmt.Sprint(seconds); got != want {
				t.Errorf("%s: the pod stays for %s seconds, want %s", settings, got, want)
			}
		}
	}
}

const unreachable = corev1.TaintNodeUnreachable

func TestEgressWorksUnderDefaultDeny(t *testing.T) {
	t.Parallel()
	const narrowed = "networkPolicy.controllerEgress[0].ports[0].port=6443,networkPolicy.backendEgress[0].ports[0].port=443"
	for _, c := range []struct{ settings, half, want string }{
		{"networkPolicy.enabled=true", "controller", "all"},
		{"networkPolicy.backendEgress=null", "backend", "all"},
		{narrowed, "backend", "443, 53 53"},
		{narrowed, "controller", "6443, 53 53, backend 9090"},
		{narrowed + ",backend.enabled=false,controller.backendAddress=example.com:8443", "controller", "6443, 53 53, 8443"},
	} {
		policy := objectOf[networkingv1.NetworkPolicy](t, c.settings, "NetworkPolicy", c.half).Spec
		var rules []string
		for _, rule := range policy.Egress {
			var words []string
			for _, peer := range rule.To {
				words = append(words, peer.PodSelector.MatchLabels["app.kubernetes.io/component"])
			}
			for _, port := range rule.Ports {
				words = append(words, port.Port.String())
			}
			rules = append(rules, cmp.Or(strings.Join(words, " "), "all"))
		}
		if got := strings.Join(rules, ", "); got != c.want || !slices.Contains(policy.PolicyTypes, networkingv1.PolicyTypeEgress) {
			t.Errorf("%s: the %s may reach %q with the types %v, want %q", c.settings, c.half, got, policy.PolicyTypes, c.want)
		}
	}
}

// objectOf returns the object of a kind that belongs to one half.
func objectOf[T any](t *testing.T, settings, kind, half string) (object T) {
	t.Helper()
	for manifest := range strings.SplitSeq(render(t, "credentials.source=Existing,"+settings), "\n---\n") {
		if strings.Contains(manifest, "\nkind: "+kind+"\nmetadata:\n  name: plimsoll-"+half+"\n") {
			if err := yaml.UnmarshalStrict([]byte(manifest), &object); err != nil {
				t.Fatal(err)
			}
			return object
		}
	}
	t.Fatalf("%s renders no %s for the %s", settings, kind, half)
	return object
}
