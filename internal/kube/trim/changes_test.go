package trim

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// receiver applies changes as a backend does, and checks what the API promises of them.
type receiver map[string]proto.Message

func (r receiver) catchUp(t *testing.T, c *Cluster, maxBytes int) {
	t.Helper()
	for more := true; more; {
		var changes *plimsollv1.ClusterChanges
		changes, more = c.Changes(maxBytes)
		apply(t, r, "class ", changes.GetPodClasses(), (*plimsollv1.PodClass).GetId, changes.GetRemovedPodClasses())
		apply(t, r, "node ", changes.GetNodes(), (*plimsollv1.Node).GetName, changes.GetRemovedNodes())
		apply(t, r, "pod ", changes.GetPods(), (*plimsollv1.Pod).GetKey, changes.GetRemovedPods())
		apply(t, r, "workload ", changes.GetWorkloads(), (*plimsollv1.Workload).GetKey, changes.GetRemovedWorkloads())
		var removed []string
		for _, object := range changes.GetRemovedObjects() {
			removed = append(removed, object.GetName())
		}
		apply(t, r, "object ", changes.GetObjects(), (*plimsollv1.Object).GetName, removed)
		for key, message := range r {
			if user, ok := message.(interface{ GetClassId() string }); ok && user.GetClassId() != "" && r["class "+user.GetClassId()] == nil {
				t.Fatalf("%s names a class that is not there", key)
			}
		}
	}
}

func apply[M proto.Message](t *testing.T, r receiver, kind string, set []M, key func(M) string, removed []string) {
	t.Helper()
	for _, message := range set {
		if proto.Equal(r[kind+key(message)], message) {
			t.Fatalf("%s was sent again unchanged", kind+key(message))
		}
		r[kind+key(message)] = message
	}
	for _, key := range removed {
		if r[kind+key] == nil {
			t.Fatalf("%s was removed without being there", kind+key)
		}
		delete(r, kind+key)
	}
}

func TestChangesAddUpToASnapshot(t *testing.T) {
	ofWeb, ofRollout := ownedBy("apps/v1", "Deployment", "web"), ownedBy("argoproj.io/v1", "Rollout", "web")
	versions := decode(t,
		deployment("", "", "1"), deployment("", "", "2"), deployment("", "paused: true", "3"), deployment(ofRollout, "", "1"),
		replicaSet("v1", ofWeb, "1", ""), replicaSet("v1", "", "1", ""), replicaSet("v2", ofWeb, "2", ""), replicaSet("v2", ofRollout, "2", ""),
		replica("a", "v1", "1"), replica("a", "v2", "3"), replica("b", "v1", "4"), replica("b", "v2", "2"), replica("c", "v2", "5"),
		podYAML("c", "", "", "phase: Succeeded"), podYAML("d", "labels: {app: web}", cpu("6"), ""),
		`{apiVersion: v1, kind: Node, metadata: {name: n1, resourceVersion: "1"}}`,
		`{apiVersion: v1, kind: Node, metadata: {name: n1, resourceVersion: "2"}, spec: {unschedulable: true}}`,
		`{apiVersion: v1, kind: Namespace, metadata: {name: ns, resourceVersion: "1"}}`,
		`{apiVersion: v1, kind: Namespace, metadata: {name: ns, resourceVersion: "2"}}`,
		`{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: usual}, value: 7, globalDefault: true}`,
	)
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var c Cluster
		followed, live := receiver{}, map[string]runtime.Object{}
		for range 40 {
			mutate(random, &c, versions, live)
			if random.IntN(2) == 0 {
				followed.catchUp(t, &c, 1+random.IntN(2000))
			}
		}
		followed.catchUp(t, &c, math.MaxInt)
		c.Restart()
		for _, f := range c.families {
			f.newest = nil
		}
		rebuilt := receiver{}
		rebuilt.catchUp(t, &c, math.MaxInt)
		for key, want := range rebuilt {
			if !proto.Equal(followed[key], want) {
				t.Fatalf("seed %d: %s is %v, and %v in a snapshot", seed, key, followed[key], want)
			}
		}
		if len(followed) != len(rebuilt) {
			t.Fatalf("seed %d: %d entries, and %d in a snapshot", seed, len(followed), len(rebuilt))
		}
	}
}

func mutate(random *rand.Rand, c *Cluster, versions []runtime.Object, live map[string]runtime.Object) {
	object := Object(versions[random.IntN(len(versions))])
	key := fmt.Sprintf("%T %s", object, object.(metav1.Object).GetName())
	switch roll := random.IntN(10); {
	case roll == 0:
		view := []*plimsollv1.Workload{nil, {SpecifiedReplicas: 3}, {SpecifiedReplicas: 4}}[random.IntN(3)]
		c.SetScaler(schema.GroupKind{Group: "argoproj.io", Kind: "Rollout"}, types.NamespacedName{Namespace: "ns", Name: "web"}, view, "app=web")
	case roll < 3 && live[key] != nil:
		c.Delete(live[key])
		delete(live, key)
	default:
		c.Set(object)
		live[key] = object
	}
}
