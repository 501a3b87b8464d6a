package whatif

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/trim"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// snapshot returns the cluster as it would be with the manifests applied. It has groups only if a document had.
// It can be called once.
func (in *input) snapshot(now time.Time) (*plimsollv1.Snapshot, error) {
	if in.documents == 0 {
		return nil, errors.New("the input is empty")
	}
	in.dropUncountable()
	in.noteUncounted()
	in.notePassedOver()
	snapshot, added := in.saved, in.objects
	var stored []runtime.Object
	if snapshot == nil {
		stored, added = splitStored(in.objects)
		stored = append(stored, in.inferDaemonSets(stored)...)
		snapshot = &plimsollv1.Snapshot{Version: wire.SnapshotVersion, Cluster: trim.Build(stored...)}
	}
	snapshot.Time = cmp.Or(snapshot.GetTime(), timestamppb.New(now))
	snapshot.Cluster = cmp.Or(snapshot.GetCluster(), &plimsollv1.ClusterChanges{})
	if len(in.groups) > 0 {
		snapshot.Groups = in.groups
	}
	added = upsert(nil, added, keyOf)
	a := newApplier(in, snapshot, admissionOf(stored, added))
	for _, o := range stored {
		if custom, isCustom := o.(customWorkload); isCustom {
			a.addStoredCustom(custom)
		}
	}
	a.apply(added)
	in.noteStrayPods(snapshot.GetCluster())
	return snapshot, nil
}

func (in *input) noteStrayPods(cluster *plimsollv1.ClusterChanges) {
	listed := map[string]bool{"": true}
	for _, node := range cluster.GetNodes() {
		listed[node.GetName()] = true
	}
	if i := slices.IndexFunc(cluster.GetPods(), func(pod *plimsollv1.Pod) bool { return !listed[pod.GetNodeName()] }); i >= 0 {
		in.note("Pods on nodes that the input lacks, such as %s, need no room.", cluster.GetPods()[i].GetNodeName())
	}
}

// splitStored tells what the cluster holds from what is to be applied. An object from a cluster has a UID,
// and a second copy of a workload is an edited one.
func splitStored(objects []object) (stored []runtime.Object, added []object) {
	seen := map[string]bool{}
	for _, o := range objects {
		_, isWorkload := workloadOf(o)
		if key := keyOf(o); o.GetUID() == "" || (isWorkload && seen[key]) {
			added = append(added, o)
		} else {
			stored, seen[key] = append(stored, o), true
		}
	}
	return stored, added
}

// admissionOf picks the objects that shape new pods.
func admissionOf(stored []runtime.Object, added []object) (picked []runtime.Object) {
	pick := func(o runtime.Object) {
		switch o.(type) {
		case *corev1.LimitRange, *schedulingv1.PriorityClass, *nodev1.RuntimeClass, *corev1.PodTemplate:
			picked = append(picked, o)
		}
	}
	for _, o := range stored {
		pick(o)
	}
	for _, o := range added {
		pick(o)
	}
	return picked
}
