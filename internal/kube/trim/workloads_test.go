package trim

import (
	"math"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

func deployment(metadata, spec, amount string) string {
	return `{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: ns, name: web, uid: web, ` + metadata +
		`}, spec: {replicas: 5, template: {metadata: {labels: {app: web}}, spec: {` + cpu(amount) + `}}, ` + spec + `}}`
}

func replicaSet(hash, owner, amount, status string) string {
	return `{apiVersion: apps/v1, kind: ReplicaSet, metadata: {namespace: ns, name: web-` + hash + `, uid: web-` + hash +
		`, annotations: {deployment.kubernetes.io/revision: "` + hash[1:] + `"}, ` + owner + `}, spec: {replicas: 5, template: {metadata:
		{labels: {app: web, pod-template-hash: ` + hash + `}}, spec: {` + cpu(amount) + `}}}, status: {` + status + `}}`
}

func replica(name, hash, amount string) string {
	return podYAML(name, `creationTimestamp: "2026-01-01T00:00:00Z", labels: {app: web, pod-template-hash: `+hash+`}, `+
		ownedBy("apps/v1", "ReplicaSet", "web-"+hash), cpu(amount), "")
}

// nextCPU returns what the workload's next replica asks for, or "none" if nothing may be ordered for it.
func nextCPU(t *testing.T, changes *plimsollv1.ClusterChanges) string {
	t.Helper()
	if len(changes.GetWorkloads()) != 1 {
		t.Fatalf("workloads: %v", changes.GetWorkloads())
	}
	id := changes.GetWorkloads()[0].GetClassId()
	if id == "" {
		return "none"
	}
	return classOf(t, changes, id).Spec.Containers[0].Resources.Requests.Cpu().String()
}

func TestWhatSpeaksAgainstASurge(t *testing.T) {
	ofWeb := ownedBy("apps/v1", "Deployment", "web")
	old, current := replicaSet("v1", ofWeb, "1", ""), replicaSet("v2", ofWeb, "1", "")
	for want, objects := range map[string][]string{
		"":                                      {deployment("", "", "1"), strings.Replace(old, "replicas: 5", "replicas: 0", 1), current},
		"its Deployment is in a rollout":        {deployment("", "", "1"), old, current},
		"its Deployment's strategy is Recreate": {deployment("", "strategy: {type: Recreate}", "1"), current},
	} {
		if got := Build(decode(t, objects...)...).GetWorkloads()[0].GetSurgeObstacle(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTheNextReplica(t *testing.T) {
	ofWeb := ownedBy("apps/v1", "Deployment", "web")
	statefulSet := func(spec string) string {
		return `{apiVersion: apps/v1, kind: StatefulSet, metadata: {namespace: ns, name: db, uid: db},
			spec: {template: {spec: {` + cpu("1") + `}}, ` + spec + `}, status: {updateRevision: new}}`
	}
	member := func(revision string) string {
		return podYAML("db-0", `labels: {controller-revision-hash: `+revision+`}, `+ownedBy("apps/v1", "StatefulSet", "db"), cpu("3"), "")
	}
	for name, c := range map[string]struct {
		objects []string
		want    string
	}{
		"is the template while there is no pod": {[]string{deployment("", "", "1"), replicaSet("v1", ofWeb, "1", "")}, "1"},
		"is a live pod, with what was injected": {[]string{deployment("", "", "1"), replicaSet("v1", ofWeb, "1", ""), replica("a", "v1", "1100m")}, "1100m"},
		"is never a pod of an older revision":   {[]string{deployment("", "", "2"), replicaSet("v1", ofWeb, "1", ""), replicaSet("v2", ofWeb, "2", ""), replica("a", "v1", "1")}, "2"},
		"follows an edit before its ReplicaSet": {[]string{deployment("", "", "2"), replicaSet("v1", ofWeb, "8", ""), replica("a", "v1", "8")}, "2"},
		"ignores an edit while paused":          {[]string{deployment("", "paused: true", "8"), replicaSet("v9", ofWeb, "1", ""), replicaSet("v10", ofWeb, "2", "")}, "2"},
		"is none if paused from the start":      {[]string{deployment("", "paused: true", "1")}, "none"},
		"is none while being deleted":           {[]string{deployment(`deletionTimestamp: "2026-01-01T00:00:00Z"`, "", "1")}, "none"},
		"is none with claim templates":          {[]string{statefulSet("volumeClaimTemplates: [{metadata: {name: data}}]"), member("new")}, "none"},
		"is a StatefulSet's updated pod":        {[]string{statefulSet(""), member("new")}, "3"},
		"is not a StatefulSet's outdated pod":   {[]string{statefulSet(""), member("old")}, "1"},
		"is none with a shared claim": {
			[]string{strings.Replace(deployment("", "", "1"), "containers", "volumes: [{name: v, persistentVolumeClaim: {claimName: c}}], containers", 1)}, "none",
		},
		"is not a pod from before an edit": {[]string{replicaSet("v1", "", "8", ""), replica("a", "v1", "8"), replicaSet("v1", "", "1", "")}, "1"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := nextCPU(t, Build(decode(t, c.objects...)...)); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestAPodThatArrivesBeforeItsReplicaSetCountsAgainstItsDeployment(t *testing.T) {
	if got := Build(decode(t, deployment("", "", "1"), replica("a", "v1", "1"))...).GetPods()[0].GetWorkload(); got != "Deployment/ns/web" {
		t.Errorf("got %q", got)
	}
}

func TestACreationFailureQuotesTheQuota(t *testing.T) {
	failing := replicaSet("v1", ownedBy("apps/v1", "Deployment", "web"), "1",
		`conditions: [{type: ReplicaFailure, status: "True", reason: FailedCreate, message: 'pods "web-x" is forbidden: exceeded quota: team'}]`)
	if got := Build(decode(t, deployment("", "", "1"), failing)...).GetWorkloads()[0].GetCreationFailure(); got != "exceeded quota: team" {
		t.Errorf("got %q", got)
	}
}

func TestAScaledCustomKindTakesOverItsReplicaSets(t *testing.T) {
	var c Cluster
	for _, object := range decode(t, replicaSet("v1", ownedBy("argoproj.io/v1", "Rollout", "web"), "1", ""), replica("a", "v1", "2")) {
		c.Set(Object(object))
	}
	if changes, _ := c.Changes(math.MaxInt); changes.GetPods()[0].GetWorkload() != "ReplicaSet/ns/web-v1" {
		t.Fatalf("without a scaler: %v", changes)
	}
	c.SetScaler(schema.GroupKind{Group: "argoproj.io", Kind: "Rollout"}, types.NamespacedName{Namespace: "ns", Name: "web"},
		&plimsollv1.Workload{SpecifiedReplicas: 7, ForecastReplicas: new(int32(9))}, "app=web")
	changes, _ := c.Changes(math.MaxInt)
	pod, rollout := changes.GetPods()[0], changes.GetWorkloads()[0]
	if pod.GetWorkload() != "Rollout/ns/web" || rollout.GetClassId() != pod.GetClassId() || rollout.GetSpecifiedReplicas() != 7 ||
		rollout.GetForecastReplicas() != 9 || len(changes.GetRemovedWorkloads()) != 1 {
		t.Errorf("with a scaler: %v", changes)
	}
}
