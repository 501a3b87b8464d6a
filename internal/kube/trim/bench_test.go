package trim

import (
	"fmt"
	"math"
	goruntime "runtime"
	"testing"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
)

const typicalPod = `{apiVersion: v1, kind: Pod,
metadata: {namespace: shop, resourceVersion: "123456789", creationTimestamp: "2026-01-01T00:00:00Z",
  labels: {app.kubernetes.io/name: checkout, app.kubernetes.io/part-of: shop, pod-template-hash: 7d4b9c8f6d},
  annotations: {prometheus.io/scrape: "true", kubectl.kubernetes.io/restartedAt: "2026-01-01T00:00:00Z"},
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, uid: 0b1c2d3e-4f50-6172-8394-a5b6c7d8e9f0, controller: true}]},
spec: {schedulerName: default-scheduler, priority: 0, preemptionPolicy: PreemptLowerPriority, serviceAccountName: checkout,
  containers: [
    {name: app, image: "example.com/shop/checkout:1.42.0", env: [{name: DATABASE, value: "postgres://db.shop.svc/checkout"}],
      ports: [{containerPort: 8080}], resources: {requests: {cpu: 500m, memory: 1Gi}, limits: {memory: 1Gi}}},
    {name: proxy, image: "example.com/mesh/proxy:1.9.3", resources: {requests: {cpu: 100m, memory: 128Mi}}}],
  tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300},
    {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}],
  topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule,
    labelSelector: {matchLabels: {app.kubernetes.io/name: checkout}}}],
  volumes: [{name: kube-api-access-x7k2p, projected: {}}]},
status: {phase: Running, startTime: "2026-01-01T00:00:01Z", podIP: 10.0.0.1,
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-01-01T00:00:09Z"}, {type: PodScheduled, status: "True"}]}}`

// BenchmarkControllerFootprint holds 30,000 pods of 400 workloads as the controller does: in an informer's
// store and in a Cluster. It reports the heap that stays, and the snapshot's size on the wire.
func BenchmarkControllerFootprint(b *testing.B) {
	const pods, workloads, nodes = 30_000, 400, 1_000
	wire := make([][]byte, pods)
	pod := decode(b, typicalPod)[0].(*corev1.Pod)
	for i := range wire {
		workload := fmt.Sprintf("service-%03d", i%workloads)
		pod.Labels["app.kubernetes.io/name"], pod.OwnerReferences[0].Name = workload, workload+"-7d4b9c8f6d"
		pod.Name, pod.UID = fmt.Sprintf("%s-7d4b9c8f6d-%05d", workload, i), types.UID(fmt.Sprintf("%036d", i))
		pod.Spec.NodeName = fmt.Sprintf("general-pool-%06d", i%nodes)
		wire[i], _ = pod.Marshal()
	}
	for b.Loop() {
		before := heapInUse()
		packer, cluster := NewPacker(), &Cluster{}
		store := cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
		for _, data := range wire {
			var received corev1.Pod
			if err := received.Unmarshal(data); err != nil {
				b.Fatal(err)
			}
			trimmed := packer.Object(&received)
			if err := store.Add(trimmed); err != nil {
				b.Fatal(err)
			}
			cluster.Set(trimmed)
		}
		b.ReportMetric(snapshotBytes(b, cluster, pods, workloads)/1024/(pods/1000), "wire-KiB/1000pods")
		b.ReportMetric((heapInUse()-before)/1024/(pods/1000), "heap-KiB/1000pods")
		goruntime.KeepAlive([]any{packer, cluster, store})
	}
	goruntime.KeepAlive(wire)
}

// snapshotBytes stands apart so that the snapshot itself is garbage when the heap is measured.
func snapshotBytes(b *testing.B, cluster *Cluster, pods, classes int) float64 {
	snapshot, _ := cluster.Changes(math.MaxInt)
	if len(snapshot.GetPods()) != pods || len(snapshot.GetPodClasses()) != classes {
		b.Fatalf("%d pods in %d classes", len(snapshot.GetPods()), len(snapshot.GetPodClasses()))
	}
	return float64(proto.Size(snapshot))
}

func heapInUse() float64 {
	var stats goruntime.MemStats
	goruntime.GC()
	goruntime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
