package whatif

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/trim"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// applier does to a cluster what kubectl apply and the built-in controllers would, short of scheduling.
type applier struct {
	in        *input
	cluster   *plimsollv1.ClusterChanges
	now       *timestamppb.Timestamp
	admission []runtime.Object
	storage   storage
	// classes and workloads stand in for the cluster's lists until apply ends, as each manifest looks some up.
	classes   map[string]*plimsollv1.PodClass
	workloads map[string]*plimsollv1.Workload
	// metadata is that of the classes, by ID. Each custom workload looks through all of them.
	metadata map[string]*metav1.ObjectMeta
	// removed holds the class of each pod that has been removed, by namespace.
	removed map[string][]string
}

func newApplier(in *input, snapshot *plimsollv1.Snapshot, admission []runtime.Object) *applier {
	a := &applier{
		in: in, cluster: snapshot.GetCluster(), now: snapshot.GetTime(), admission: admission,
		classes: map[string]*plimsollv1.PodClass{}, workloads: map[string]*plimsollv1.Workload{},
		metadata: map[string]*metav1.ObjectMeta{}, removed: map[string][]string{},
	}
	a.merge(&plimsollv1.ClusterChanges{PodClasses: a.cluster.GetPodClasses(), Workloads: a.cluster.GetWorkloads()})
	return a
}

func (a *applier) apply(added []object) {
	var (
		others    []runtime.Object
		pods      []*corev1.Pod
		claims    []*corev1.PersistentVolumeClaim
		workloads []workload
	)
	for _, o := range added {
		if custom, isCustom := o.(customWorkload); isCustom {
			a.adoptPods(custom)
		}
		if w, isWorkload := workloadOf(o); isWorkload {
			workloads = append(workloads, w)
		} else if pod, isPod := o.(*corev1.Pod); isPod {
			pods = append(pods, pod)
		} else if claim, isClaim := o.(*corev1.PersistentVolumeClaim); isClaim && claim.UID == "" {
			claims = append(claims, claim)
		} else {
			others = append(others, o)
		}
	}
	a.merge(a.build(others...))
	a.storage = newStorage(a.cluster)
	for _, claim := range claims {
		a.storage.create(claim)
	}
	for _, w := range workloads {
		pods = append(pods, a.applyWorkload(w)...)
	}
	a.applyScalers()
	a.refundQuotas()
	a.addPods(pods)
	a.cluster.PodClasses, a.cluster.Workloads = inKeyOrder(a.classes), inKeyOrder(a.workloads)
}

func inKeyOrder[T any](items map[string]T) (list []T) {
	for _, key := range slices.Sorted(maps.Keys(items)) {
		list = append(list, items[key])
	}
	return list
}

func (a *applier) build(objects ...runtime.Object) *plimsollv1.ClusterChanges {
	return trim.Build(slices.Concat(a.admission, objects)...)
}

func (a *applier) merge(changes *plimsollv1.ClusterChanges) {
	for _, class := range changes.GetPodClasses() {
		a.classes[class.GetId()] = class
	}
	for _, w := range changes.GetWorkloads() {
		a.workloads[w.GetKey()] = w
	}
	c := a.cluster
	c.Nodes = upsert(c.Nodes, changes.GetNodes(), (*plimsollv1.Node).GetName)
	c.Pods = upsert(c.Pods, changes.GetPods(), (*plimsollv1.Pod).GetKey)
	c.Objects = upsert(c.Objects, changes.GetObjects(), func(o *plimsollv1.Object) string {
		return fmt.Sprint(o.GetKind(), "/", o.GetNamespace(), "/", o.GetName())
	})
}

func (a *applier) addPods(pods []*corev1.Pod) {
	var objects []runtime.Object
	for _, pod := range pods {
		if pod.UID == "" && a.storage.mount(pod) {
			a.in.note("New volumes count as reachable from any node, unless their StorageClass is listed and waits for its first consumer.")
		}
		objects = append(objects, pod)
	}
	changes := a.build(append(objects, a.storage.created...)...)
	for _, pod := range changes.GetPods() {
		pod.CreateTime = cmp.Or(pod.GetCreateTime(), a.now)
	}
	a.merge(changes)
}

// applyWorkload returns the pods to create for replicas that a count cannot stand for.
func (a *applier) applyWorkload(w workload) []*corev1.Pod {
	message := a.describe(w)
	if message == nil {
		return nil // A finished Job, or a Deployment's ReplicaSet.
	}
	current := int32(1)
	old := a.workloads[message.GetKey()]
	if old != nil {
		current, message.Headroom = old.GetSpecifiedReplicas(), old.GetHeadroom()
	}
	template, oldTemplate := decodeClass(a.classes[message.GetTemplateClassId()]), decodeClass(a.classes[old.GetTemplateClassId()])
	unchanged := equality.Semantic.DeepEqual(oldTemplate.Spec, template.Spec)
	w, sidecars := a.withSidecars(w, oldTemplate)
	switch {
	case unchanged:
		message.ClassId = old.GetClassId()
	case len(sidecars) > 0:
		message.ClassId = a.describe(w).GetClassId()
		a.in.note("The new pods of %s count with the containers that were added to its running ones: %s.", message.GetKey(), listed(sidecars))
	}
	message.SpecifiedReplicas = a.in.settled(message.GetKey(), ptr.Deref(w.replicas, current))
	a.workloads[message.GetKey()] = message

	_, daemon := w.object.(*appsv1.DaemonSet)
	switch {
	case daemon && unchanged:
		return nil
	case !unchanged && a.removePods(message.GetKey(), 0) > 0:
		a.in.note("The pods of %s count as replaced, since its template may have changed.", message.GetKey())
	default:
		a.removePods(message.GetKey(), int(message.GetSpecifiedReplicas()))
	}
	if daemon {
		a.addDaemons(w, message, template)
	} else if mountsClaims(w) || w.template.Spec.SchedulingGroup != nil {
		return a.missingReplicas(w, message)
	}
	return nil
}

// applyScalers brings the workloads that the cluster has within the bounds of the scalers that are added.
func (a *applier) applyScalers() {
	for _, key := range slices.Sorted(maps.Keys(a.in.scalers)) {
		w := a.workloads[key]
		if w == nil || a.in.scalers[key].stored() {
			continue
		}
		if replicas := a.in.settled(key, w.GetSpecifiedReplicas()); replicas != w.GetSpecifiedReplicas() {
			w.SpecifiedReplicas = replicas
			a.removePods(key, int(replicas))
		}
	}
}

// describe returns a workload's message, or nil if it will make no pods, and adds its classes to the cluster.
func (a *applier) describe(w workload) *plimsollv1.Workload {
	changes := a.build(w.object)
	if len(changes.GetWorkloads()) == 0 {
		return nil
	}
	a.merge(&plimsollv1.ClusterChanges{PodClasses: changes.GetPodClasses()})
	message := changes.GetWorkloads()[0]
	message.Key = keyOf(w) // A custom kind was built as a StatefulSet.
	return message
}

// decodeClass returns an empty pod for a class that is missing or broken. The planner reports those.
func decodeClass(class *plimsollv1.PodClass) *corev1.Pod {
	var pod corev1.Pod
	_ = decodeStored([]byte(class.GetPodJson()), &pod)
	return &pod
}

func (a *applier) podsOf(workload string) (pods []*plimsollv1.Pod) {
	for _, pod := range a.cluster.GetPods() {
		if pod.GetWorkload() == workload && pod.GetDeleteTime() == nil {
			pods = append(pods, pod)
		}
	}
	return pods
}

// removePods removes a workload's newest pods until it has no more than keep, and returns how many went.
func (a *applier) removePods(workload string, keep int) int {
	pods := a.podsOf(workload)
	if len(pods) <= keep {
		return 0
	}
	slices.SortStableFunc(pods, compareAge)
	surplus := map[*plimsollv1.Pod]bool{}
	for _, pod := range pods[keep:] {
		surplus[pod] = true
		namespace, _, _ := strings.Cut(pod.GetKey(), "/")
		a.removed[namespace] = append(a.removed[namespace], pod.GetClassId())
	}
	a.cluster.Pods = slices.DeleteFunc(a.cluster.Pods, func(pod *plimsollv1.Pod) bool { return surplus[pod] })
	return len(surplus)
}

func (a *applier) missingReplicas(w workload, message *plimsollv1.Workload) (pods []*corev1.Pod) {
	existing := map[string]bool{}
	for _, pod := range a.podsOf(message.GetKey()) {
		existing[pod.GetKey()] = true
	}
	owner := metav1.NewControllerRef(w, w.GetObjectKind().GroupVersionKind())
	for ordinal := 0; len(existing)+len(pods) < int(message.GetSpecifiedReplicas()); ordinal++ {
		pod := &corev1.Pod{ObjectMeta: w.template.ObjectMeta, Spec: *w.template.Spec.DeepCopy()}
		pod.Namespace, pod.Name = w.GetNamespace(), fmt.Sprint(w.GetName(), "-", ordinal)
		if existing[pod.Namespace+"/"+pod.Name] {
			continue
		}
		pod.OwnerReferences = []metav1.OwnerReference{*owner}
		if set, stateful := w.object.(*appsv1.StatefulSet); stateful {
			a.storage.giveOwnClaims(pod, set.Spec.VolumeClaimTemplates)
		}
		pods = append(pods, pod)
	}
	return pods
}

// addDaemons gives a DaemonSet its pod on each node that it matches. The planner sees to new nodes.
func (a *applier) addDaemons(w workload, message *plimsollv1.Workload, template *corev1.Pod) {
	for _, node := range a.cluster.GetNodes() {
		if runsOn(template, node) {
			a.cluster.Pods = append(a.cluster.Pods, &plimsollv1.Pod{
				Key: w.GetNamespace() + "/" + w.GetName() + "-" + node.GetName(), ClassId: cmp.Or(message.GetClassId(), message.GetTemplateClassId()),
				NodeName: node.GetName(), Ownership: plimsollv1.Ownership_OWNERSHIP_DAEMON_SET, Workload: message.GetKey(), CreateTime: a.now,
			})
		}
	}
}

func runsOn(daemon *corev1.Pod, node *plimsollv1.Node) bool {
	var taints []corev1.Taint
	for _, t := range node.GetTaints() {
		taints = append(taints, corev1.Taint{Key: t.GetKey(), Value: t.GetValue(), Effect: corev1.TaintEffect(t.GetEffect())})
	}
	_, repelled := schedulinghelper.FindMatchingUntoleratedTaint(klog.Logger{}, taints, daemon.Spec.Tolerations,
		func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }, true)
	// A malformed term matches no node.
	matches, _ := nodeaffinity.GetRequiredNodeAffinity(daemon).Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.GetName(), Labels: node.GetLabels()}})
	return matches && !repelled && cmp.Or(daemon.Spec.NodeName, node.GetName()) == node.GetName()
}
