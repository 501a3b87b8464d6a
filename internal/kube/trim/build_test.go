package trim

import (
	"encoding/json"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

func decode(t testing.TB, manifests ...string) []runtime.Object {
	t.Helper()
	var objects []runtime.Object
	for _, manifest := range manifests {
		object, _, err := scheme.Codecs.UniversalDeserializer().Decode([]byte("---\n"+strings.ReplaceAll(manifest, "\t", " ")), nil, nil)
		if err != nil {
			t.Fatalf("%v in %s", err, manifest)
		}
		objects = append(objects, object)
	}
	return objects
}

func classOf(t *testing.T, changes *plimsollv1.ClusterChanges, id string) *corev1.Pod {
	t.Helper()
	for _, class := range changes.GetPodClasses() {
		if pod := new(corev1.Pod); class.GetId() == id && json.Unmarshal([]byte(class.GetPodJson()), pod) == nil {
			return pod
		}
	}
	t.Fatalf("no class %q in %v", id, changes)
	return nil
}

func TestNoSecretLeaves(t *testing.T) {
	text, err := os.ReadFile("testdata/secrets.yaml")
	if err != nil {
		t.Fatal(err)
	}
	sent := protojson.Format(Build(decode(t, strings.Split(string(text), "\n---\n")...)...))
	if at := strings.Index(strings.ToLower(sent), "hush"); at >= 0 {
		t.Errorf("a secret left: %s", sent[max(0, at-80):at+4])
	}
	for _, needed := range regexp.MustCompile(`kept-\w+`).FindAllString(string(text), -1) {
		if !strings.Contains(sent, needed) {
			t.Errorf("%s was dropped", needed)
		}
	}
}

func podYAML(name, metadata, spec, status string) string {
	return `{apiVersion: v1, kind: Pod, metadata: {namespace: ns, name: ` + name + `, uid: ` + name + `, ` + metadata +
		`}, spec: {` + spec + `}, status: {` + status + `}}`
}

func ownedBy(apiVersion, kind, name string) string {
	return `ownerReferences: [{apiVersion: ` + apiVersion + `, kind: ` + kind + `, name: ` + name + `, uid: ` + name + `, controller: true}]`
}

func cpu(amount string) string {
	return `containers: [{name: app, resources: {requests: {cpu: ` + amount + `}}}]`
}

func TestLikePodsShareAClassWhoeverOwnsThem(t *testing.T) {
	replica := func(name, owner string) string {
		return podYAML(name, owner+`, labels: {app: db, statefulset.kubernetes.io/pod-name: `+name+`}`,
			cpu("1")+`, nodeName: node-of-`+name+`, volumes: [{name: data, persistentVolumeClaim: {claimName: data-`+name+`}},
			{name: token-`+name+`, projected: {}}, {name: scratch, ephemeral: {volumeClaimTemplate: {spec: {}}}}]`,
			`containerStatuses: [{name: app, allocatedResources: {cpu: 1000m}}], resourceClaimStatuses: [{name: gpu, resourceClaimName: gpu-`+name+`}]`)
	}
	changes := Build(decode(t, replica("a", ownedBy("apps/v1", "StatefulSet", "db")), replica("b", ownedBy("x.dev/v1", "Store", "db")))...)
	if len(changes.GetPodClasses()) != 1 {
		t.Fatalf("classes: %v", changes.GetPodClasses())
	}
	pod := changes.GetPods()[1]
	if !maps.Equal(pod.GetVolumeClaims(), map[string]string{"data": "data-b", "scratch": "b-scratch"}) ||
		pod.GetResourceClaims()["gpu"] != "gpu-b" || pod.GetNodeName() != "node-of-b" || len(pod.GetOwnLabels()) != 1 {
		t.Errorf("pod: %v", pod)
	}
}

func TestAResizedPodKeepsWhatItHolds(t *testing.T) {
	changes := Build(decode(t, podYAML("a", "", cpu("4"), `containerStatuses: [{name: app, allocatedResources: {cpu: 1}}],
		conditions: [{type: PodResizePending, status: "True", reason: Infeasible}]`))...)
	status := classOf(t, changes, changes.GetPods()[0].GetClassId()).Status
	if len(status.ContainerStatuses) != 1 || len(status.Conditions) != 1 || status.Conditions[0].Reason != corev1.PodReasonInfeasible {
		t.Errorf("status: %+v", status)
	}
}

func TestDaemonSetPodsShareTheClassOfTheirTemplate(t *testing.T) {
	pinned := func(node string) string {
		return podYAML("on-"+node, ownedBy("apps/v1", "DaemonSet", "agent"), cpu("1")+`, affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
			{nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [`+node+`]}]}]}}}`, "")
	}
	changes := Build(decode(t, pinned("n1"), pinned("n2"), `{apiVersion: apps/v1, kind: DaemonSet, metadata: {namespace: ns, name: agent},
		spec: {template: {spec: {hostNetwork: true, affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
		{nodeSelectorTerms: [{matchExpressions: [{key: gpu, operator: Exists}]}]}}}}}}}`)...)
	pods, set := changes.GetPods(), changes.GetWorkloads()[0]
	if pods[0].GetClassId() != pods[1].GetClassId() || classOf(t, changes, pods[0].GetClassId()).Spec.Affinity != nil {
		t.Errorf("the pods are still pinned: %v", changes.GetPodClasses())
	}
	if classOf(t, changes, set.GetClassId()).Spec.Affinity == nil {
		t.Error("the DaemonSet lost the affinity that its pods' pin replaces")
	}
	if tolerations := classOf(t, changes, set.GetTemplateClassId()).Spec.Tolerations; len(tolerations) != 7 {
		t.Errorf("tolerations: %v", tolerations)
	}
}

func TestTemplatesGetWhatAdmissionAdds(t *testing.T) {
	changes := Build(decode(t,
		`{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: ns, name: web}, spec: {template: {spec: {runtimeClassName: vm, hostNetwork: true,
			containers: [{name: app, ports: [{containerPort: 80}], resources: {limits: {cpu: 2}}}]}}}}`,
		`{apiVersion: v1, kind: LimitRange, metadata: {namespace: ns, name: l}, spec: {limits: [{type: Container, defaultRequest: {cpu: 1, memory: 1Gi}}]}}`,
		`{apiVersion: v1, kind: LimitRange, metadata: {namespace: other, name: l}, spec: {limits: [{type: Container, default: {ephemeral-storage: 1Gi}}]}}`,
		`{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: usual}, value: 7, globalDefault: true}`,
		`{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: vm}, overhead: {podFixed: {cpu: 250m}}, scheduling: {nodeSelector: {vm: "true"}}}`,
	)...)
	workload := changes.GetWorkloads()[0]
	spec := classOf(t, changes, workload.GetClassId()).Spec
	requests := spec.Containers[0].Resources.Requests
	if len(requests) != 2 || requests.Cpu().String() != "2" || requests.Memory().String() != "1Gi" || *spec.Priority != 7 ||
		spec.Overhead.Cpu().String() != "250m" || spec.NodeSelector["vm"] != "true" || spec.SchedulerName != corev1.DefaultSchedulerName ||
		spec.Containers[0].Ports[0].HostPort != 80 || workload.GetSpecifiedReplicas() != 1 {
		t.Errorf("got %v", changes)
	}
}

func TestAnUnappliedPodGetsPodLevelRequestsFromItsLimits(t *testing.T) {
	changes := Build(decode(t, `{apiVersion: v1, kind: Pod, metadata: {namespace: ns, name: a}, spec: {resources: {limits: {cpu: 4, memory: 1Gi}}, `+cpu("1")+`}}`)...)
	if requests := classOf(t, changes, changes.GetPods()[0].GetClassId()).Spec.Resources.Requests; requests.Cpu().String() != "1" || requests.Memory().String() != "1Gi" {
		t.Errorf("requests: %v", requests)
	}
}

func TestFieldsOfANewerKubernetesAreReported(t *testing.T) {
	changes := Build(decode(t, podYAML("a", `managedFields: [{manager: m, fieldsType: FieldsV1, fieldsV1: {"f:spec": {"f:priority": {}, "f:gravity": {},
		"f:containers": {'k:{"name":"app"}': {".": {}, "f:image": {}, "f:spin": {}}}, "f:volumes": {'k:{"name":"v"}': {"f:emptyDir": {}}}}}}]`, cpu("1"), ""))...)
	class := changes.GetPodClasses()[0]
	if !slices.Equal(class.GetUnknownFields(), []string{"spec.containers[].spin", "spec.gravity"}) || strings.Contains(class.GetPodJson(), "gravity") {
		t.Errorf("class: %v", class)
	}
}

func TestOwnership(t *testing.T) {
	set := `{apiVersion: apps/v1, kind: ReplicaSet, metadata: {namespace: ns, name: web, uid: web}}`
	for name, c := range map[string]struct{ metadata, want string }{
		"bare":                     {"", "NONE"},
		"mirror":                   {"annotations: {kubernetes.io/config.mirror: x}, " + ownedBy("v1", "Node", "n1"), "MIRROR"},
		"replica":                  {ownedBy("apps/v1", "ReplicaSet", "web"), "REPLICATED"},
		"owner gone":               {ownedBy("apps/v1", "ReplicaSet", "old"), "MISSING"},
		"owner made again":         {strings.Replace(ownedBy("apps/v1", "ReplicaSet", "web"), "uid: web", "uid: earlier", 1), "MISSING"},
		"kind not in the listing":  {ownedBy("apps/v1", "DaemonSet", "agent"), "DAEMON_SET"},
		"known kind, other group":  {ownedBy("apps.kruise.io/v1", "StatefulSet", "db"), "CUSTOM"},
		"owner is not controlling": {strings.Replace(ownedBy("apps/v1", "ReplicaSet", "web"), "true", "false", 1), "NONE"},
	} {
		if got := Build(decode(t, set, podYAML("a", c.metadata, "", ""))...).GetPods()[0].GetOwnership().String(); got != "OWNERSHIP_"+c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
