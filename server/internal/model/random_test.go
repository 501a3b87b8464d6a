package model

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// randomCluster changes a model at random. Its few names and values make rules meet often.
type randomCluster struct {
	*rand.Rand
	t       *testing.T
	model   *Model
	classes []string
	serial  int
}

const nodeNames, podNames, claimNames = 6, 24, 4

func newRandomCluster(t *testing.T, seed int) *randomCluster {
	r := &randomCluster{Rand: rand.New(rand.NewPCG(uint64(seed), 0)), t: t, model: New()}
	r.apply(&plimsollv1.ClusterChanges{Objects: []*plimsollv1.Object{
		object(plimsollv1.ObjectKind_OBJECT_KIND_DEVICE_CLASS, "", "gpu", `{}`),
		object(plimsollv1.ObjectKind_OBJECT_KIND_STORAGE_CLASS, "", "late", `{"provisioner":"disk","volumeBindingMode":"WaitForFirstConsumer"}`),
		object(plimsollv1.ObjectKind_OBJECT_KIND_RESOURCE_CLAIM_TEMPLATE, "a", "gpu", `{"spec":{"spec":`+oneDevice+`}}`),
	}})
	r.addClass()
	return r
}

const oneDevice = `{"devices":{"requests":[{"name":"gpu","exactly":{"deviceClassName":"gpu"}}]}}`

func object(kind plimsollv1.ObjectKind, namespace, name, text string) *plimsollv1.Object {
	return &plimsollv1.Object{Kind: kind, Namespace: namespace, Name: name, Json: text}
}

func (r *randomCluster) apply(changes *plimsollv1.ClusterChanges) {
	r.t.Helper()
	if err := r.model.Apply(changes); err != nil {
		r.t.Fatal(err)
	}
}

func pick[T any](r *randomCluster, choices ...T) T { return choices[r.IntN(len(choices))] }

func (r *randomCluster) oneIn(n int) bool               { return r.IntN(n) == 0 }
func (r *randomCluster) name(kind string, n int) string { return kind + strconv.Itoa(r.IntN(n)) }

func (r *randomCluster) change() {
	pick(r, r.addClass, r.removeClass, r.setNode, r.setNode, r.removeNode, r.setPod, r.setPod, r.setPod, r.setPod, r.removePod, r.setObject, r.setObject)()
}

func (r *randomCluster) selector() *metav1.LabelSelector {
	return pick(r, nil, &metav1.LabelSelector{},
		&metav1.LabelSelector{MatchLabels: map[string]string{"app": r.name("app", 3)}},
		&metav1.LabelSelector{MatchLabels: map[string]string{"app": r.name("app", 3)}},
		&metav1.LabelSelector{MatchLabels: map[string]string{"index": r.name("", 2)}},
		&metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "app", Operator: "NotIn", Values: []string{"app0"}}}})
}

func (r *randomCluster) terms() (terms []corev1.PodAffinityTerm) {
	for r.oneIn(4) {
		term := corev1.PodAffinityTerm{LabelSelector: r.selector(), TopologyKey: pick(r, corev1.LabelTopologyZone, corev1.LabelHostname)}
		if r.oneIn(3) {
			term.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"team": "red"}}
		}
		terms = append(terms, term)
	}
	return terms
}

func (r *randomCluster) addClass() {
	pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pick(r, "a", "a", "b"), Labels: map[string]string{"app": r.name("app", 3)}}}
	container := corev1.Container{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse(pick(r, "0", "500m", "1"))}}}
	if r.oneIn(6) {
		container.Ports = []corev1.ContainerPort{{HostPort: 80}}
	}
	pod.Spec = corev1.PodSpec{
		Containers:   []corev1.Container{container},
		NodeSelector: pick(r, nil, nil, nil, map[string]string{corev1.LabelTopologyZone: "z0"}, map[string]string{"disk": "ssd"}, map[string]string{corev1.LabelHostname: "node1"}),
		Tolerations:  pick(r, nil, []corev1.Toleration{{Key: "special", Operator: corev1.TolerationOpExists}}),
		Affinity: &corev1.Affinity{
			PodAffinity:     &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: r.terms()},
			PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: r.terms()},
		},
	}
	for r.oneIn(3) {
		pod.Spec.TopologySpreadConstraints = append(pod.Spec.TopologySpreadConstraints, corev1.TopologySpreadConstraint{
			MaxSkew: 1, TopologyKey: pick(r, corev1.LabelTopologyZone, corev1.LabelHostname), WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: r.selector(),
			NodeTaintsPolicy: pick(r, nil, new(corev1.NodeInclusionPolicyHonor)), MatchLabelKeys: pick(r, nil, nil, []string{"index"}),
		})
	}
	if pod.Namespace == "a" && r.oneIn(4) {
		pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{}}}}
	}
	if pod.Namespace == "a" && r.oneIn(4) {
		pod.Spec.ResourceClaims = []corev1.PodResourceClaim{pick(r,
			corev1.PodResourceClaim{Name: "gpu", ResourceClaimTemplateName: new("gpu")},
			corev1.PodResourceClaim{Name: "gpu", ResourceClaimName: new(r.name("claim", claimNames))})}
	}
	text, err := json.Marshal(pod)
	if err != nil {
		r.t.Fatal(err)
	}
	r.serial++
	id := "class" + strconv.Itoa(r.serial)
	r.classes = append(r.classes, id)
	r.apply(&plimsollv1.ClusterChanges{PodClasses: []*plimsollv1.PodClass{{Id: id, PodJson: string(text)}}})
}

func (r *randomCluster) removeClass() {
	if len(r.classes) < 5 {
		return
	}
	changes := &plimsollv1.ClusterChanges{RemovedPodClasses: r.classes[:1]}
	for _, pod := range r.model.Export().GetPods() {
		if pod.GetClassId() == r.classes[0] {
			changes.RemovedPods = append(changes.RemovedPods, pod.GetKey())
		}
	}
	r.classes = r.classes[1:]
	r.apply(changes)
}

func (r *randomCluster) setNode() {
	name := r.name("node", nodeNames)
	node := &plimsollv1.Node{
		Name: name, Labels: map[string]string{corev1.LabelHostname: name, "disk": pick(r, "ssd", "hdd")}, Unschedulable: r.oneIn(10),
		Allocatable: map[string]string{"cpu": pick(r, "2", "4"), "pods": "10"},
		Taints:      pick(r, nil, nil, []*plimsollv1.Taint{{Key: "special", Effect: "NoSchedule"}}),
	}
	if !r.oneIn(6) {
		node.Labels[corev1.LabelTopologyZone] = r.name("z", 3)
	}
	r.apply(&plimsollv1.ClusterChanges{Nodes: []*plimsollv1.Node{node}})
}

func (r *randomCluster) removeNode() {
	r.apply(&plimsollv1.ClusterChanges{RemovedNodes: []string{r.name("node", 2*nodeNames)}})
}

func (r *randomCluster) setPod() {
	key := r.name("pod", podNames)
	pod := &plimsollv1.Pod{
		Key: key, Uid: key, ClassId: pick(r, r.classes...), NodeName: pick(r, "", r.name("node", nodeNames), r.name("node", nodeNames)),
		OwnLabels: pick(r, nil, map[string]string{"index": r.name("", 2)}), Workload: pick(r, "", "Deployment/a/web"),
		VolumeClaims: map[string]string{"data": r.name("claim", claimNames)},
	}
	if r.oneIn(8) {
		pod.DeleteTime = &timestamppb.Timestamp{Seconds: 1}
	}
	r.apply(&plimsollv1.ClusterChanges{Pods: []*plimsollv1.Pod{pod}})
}

func (r *randomCluster) removePod() {
	r.apply(&plimsollv1.ClusterChanges{RemovedPods: []string{r.name("pod", podNames)}})
}

func (r *randomCluster) setObject() {
	node, claim := r.name("node", nodeNames), r.name("claim", claimNames)
	allocation := fmt.Sprintf(`,"status":{"reservedFor":[{"uid":%q}],"allocation":{"devices":{"results":[{"driver":"d","pool":%q,"device":"one"}]}}}`, r.name("pod", podNames), node)
	changed := pick(r,
		object(plimsollv1.ObjectKind_OBJECT_KIND_NAMESPACE, "", pick(r, "a", "b"), `{"metadata":{"labels":{"team":"`+pick(r, "red", "blue")+`"}}}`),
		object(plimsollv1.ObjectKind_OBJECT_KIND_POD_DISRUPTION_BUDGET, "a", r.name("budget", 2), `{"spec":{"selector":{"matchLabels":{"app":"`+r.name("app", 3)+`"}}}}`),
		object(plimsollv1.ObjectKind_OBJECT_KIND_CSI_NODE, "", node, `{"spec":{"drivers":[{"name":"disk","allocatable":{"count":1}}]}}`),
		object(plimsollv1.ObjectKind_OBJECT_KIND_PERSISTENT_VOLUME_CLAIM, "a", claim, `{"spec":{"storageClassName":"late","accessModes":["`+pick(r, "ReadWriteOnce", "ReadWriteOncePod")+`"]}}`),
		object(plimsollv1.ObjectKind_OBJECT_KIND_RESOURCE_CLAIM, "a", claim, `{"spec":`+oneDevice+pick(r, "", allocation)+`}`),
		object(plimsollv1.ObjectKind_OBJECT_KIND_RESOURCE_SLICE, "", node,
			fmt.Sprintf(`{"spec":{"driver":"d",%s,"pool":{"name":%q,"resourceSliceCount":1},"devices":[{"name":"one"}]}}`, pick(r, `"nodeName":"`+node+`"`, `"nodeName":"`+node+`"`, `"allNodes":true`), node)))
	if r.oneIn(5) {
		r.apply(&plimsollv1.ClusterChanges{RemovedObjects: []*plimsollv1.Object{changed}})
	} else {
		r.apply(&plimsollv1.ClusterChanges{Objects: []*plimsollv1.Object{changed}})
	}
}
