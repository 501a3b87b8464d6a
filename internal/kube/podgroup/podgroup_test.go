package podgroup

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

func TestEveryVersionReadsAlike(t *testing.T) {
	const gang = "schedulingPolicy: {gang: {minCount: 4}}"
	for _, test := range []struct{ version, kind, spec, want string }{
		{"v1alpha1", "Workload", "podGroups: [{name: a, policy: {gang: {minCount: 4}}}, {name: b, policy: {basic: {}}}]", "ml/job/a 4 false;ml/job/b 0 false;"},
		{"v1alpha2", "PodGroup", gang + ", disruptionMode: Pod", "ml/job 4 false;"},
		{"v1alpha2", "PodGroup", gang + ", disruptionMode: PodGroup", "ml/job 4 true;"},
		{"v1alpha3", "PodGroup", gang + ", disruptionMode: {single: {}}", "ml/job 4 false;"},
		{"v1beta1", "PodGroup", gang + ", disruptionMode: {all: {}}", "ml/job 4 true;"},
	} {
		kind := schema.GroupVersionKind{Group: "scheduling.k8s.io", Version: test.version, Kind: test.kind}
		data, _ := yaml.YAMLToJSON([]byte("{metadata: {namespace: ml, name: job}, spec: {" + test.spec + "}}"))
		groups, err := Read(kind, data)
		got := ""
		for _, g := range groups {
			var minCount int32
			if g.Spec.SchedulingPolicy.Gang != nil {
				minCount = g.Spec.SchedulingPolicy.Gang.MinCount
			}
			got += fmt.Sprintf("%s/%s %d %t;", g.Namespace, g.Name, minCount, g.Spec.DisruptionMode != nil && g.Spec.DisruptionMode.All != nil)
		}
		if !Holds(kind) || err != nil || got != test.want {
			t.Errorf("%s %s: got %q, %v; want %q", test.version, test.spec, got, err, test.want)
		}
	}
}

func TestOtherWorkloadsAndPodGroupsHoldNone(t *testing.T) {
	for _, kind := range [][2]string{{"scheduling.k8s.io/v1beta1", "Workload"}, {"kueue.x-k8s.io/v1alpha1", "Workload"}, {"scheduling.volcano.sh/v1beta1", "PodGroup"}} {
		if Holds(schema.FromAPIVersionAndKind(kind[0], kind[1])) {
			t.Errorf("%s is taken to hold pod groups", kind)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(`{"spec": {"workloadRef": {"name": "job", "podGroup": "a"}, "podGroups": [{"name": "a"}], "disruptionMode": "Pod"}}`)
	f.Add(`{"spec": {"template": {"spec": {"workloadRef": 1}}, "disruptionMode": {"all": {}}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		if groups, err := Read(Workloads.GroupVersion().WithKind("PodGroup"), []byte(text)); err == nil && len(groups) == 0 {
			t.Error("a PodGroup was read as none")
		}
		var object unstructured.Unstructured
		if yaml.Unmarshal([]byte(text), &object.Object) == nil {
			Relink(object.Object)
		}
	})
}
