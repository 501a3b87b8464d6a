package scheduler

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volumehelper "k8s.io/component-helpers/storage/volume"

	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
)

const (
	// Nodes attach few volumes of diskDriver and ebsDriver, and any number of the others.
	diskDriver    = "disk.example.com"
	ebsDriver     = "ebs.csi.aws.com"
	fileDriver    = "file.example.com"
	meteredDriver = "metered.example.com"
	inTreeEBS     = "kubernetes.io/aws-ebs"
)

// addStorage adds the storage classes, what each node reports, and volumes that no claim holds.
func (w *world) addStorage() {
	for _, class := range [][2]string{
		{"local", volumehelper.NotSupportedProvisioner}, {"disk", diskDriver}, {"in-tree", inTreeEBS},
		{"zonal", fileDriver}, {"metered", meteredDriver}, {"immediate", fileDriver},
	} {
		w.addStorageClass(class[0], class[1])
	}
	w.add(&storagev1.CSIDriver{ObjectMeta: metav1.ObjectMeta{Name: meteredDriver}, Spec: storagev1.CSIDriverSpec{StorageCapacity: new(true)}})
	for range 4 {
		capacity := &storagev1.CSIStorageCapacity{
			ObjectMeta: metav1.ObjectMeta{Namespace: "blue", Name: w.name("capacity")}, StorageClassName: pick(w, "metered", "metered", "metered", "zonal"),
			NodeTopology: pick(w, withLabel(zoneLabel, pick(w, zones...)), withLabel(zoneLabel, pick(w, zones...)), withLabel(rackLabel, "r1"), nil),
			Capacity:     new(quantity(w.IntN(5), "Gi")),
		}
		if w.chance(0.3) {
			capacity.MaximumVolumeSize = new(quantity(1+w.IntN(4), "Gi"))
		}
		w.add(capacity)
	}
	for _, node := range w.nodes {
		if w.chance(0.9) {
			w.addCSINode(node.Name)
		}
		if w.chance(0.2) {
			// No pod uses this one any more.
			w.addAttachment(node.Name, w.addVolume(w.csiVolume(diskDriver)))
		}
	}
	for range 12 {
		w.addSpareVolume()
	}
}

func (w *world) addStorageClass(name, provisioner string) {
	class := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Provisioner: provisioner}
	if name != "immediate" {
		class.VolumeBindingMode = new(storagev1.VolumeBindingWaitForFirstConsumer)
	}
	if name == "zonal" {
		class.AllowedTopologies = []corev1.TopologySelectorTerm{
			{MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{{Key: zoneLabel, Values: some(w, 2, zones...)}}},
			{MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{{Key: zoneLabel, Values: []string{"b"}}, {Key: rackLabel, Values: some(w, 3, racks...)}}},
		}
	}
	w.add(class)
}

func (w *world) addCSINode(node string) {
	report := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: node}}
	if w.chance(0.85) {
		report.Annotations = map[string]string{corev1.MigratedPluginsAnnotationKey: inTreeEBS}
	}
	for _, name := range some(w, 3, diskDriver, ebsDriver, fileDriver) {
		driver := storagev1.CSINodeDriver{Name: name, NodeID: node}
		if name != fileDriver && w.chance(0.9) {
			driver.Allocatable = &storagev1.VolumeNodeResources{Count: new(pick[int32](w, 0, 1, 1, 2, 2, 3))}
		}
		report.Spec.Drivers = append(report.Spec.Drivers, driver)
	}
	w.add(report)
}

func (w *world) addAttachment(node string, volume *corev1.PersistentVolume) {
	if !cluster.AtLeast(32) {
		return // Its scheduler counts only the volumes of pods.
	}
	w.add(&storagev1.VolumeAttachment{ObjectMeta: metav1.ObjectMeta{Name: w.name("attachment")}, Spec: storagev1.VolumeAttachmentSpec{
		Attacher: diskDriver, NodeName: node, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &volume.Name},
	}})
}

func (w *world) addSpareVolume() *corev1.PersistentVolume {
	volume := w.addVolume(corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/disk"}})
	volume.Labels = map[string]string{"speed": pick(w, "fast", "slow")}
	volume.Spec.StorageClassName = pick(w, "local", "local", "local", "local", "zonal")
	// No two are the same size. The scheduler picks among equals in map order, so its verdict on a second claim would be chance.
	gibibytes := 1 + w.IntN(4)
	volume.Spec.Capacity[corev1.ResourceStorage] = quantity(1024*gibibytes+w.spareVolumes[gibibytes], "Mi")
	w.spareVolumes[gibibytes]++
	volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: pick(w,
		nodesWith(hostLabel, pick(w, w.nodes...).Name), nodesWith(rackLabel, pick(w, racks...)))}
	volume.Status.Phase = corev1.VolumeAvailable
	switch w.IntN(12) {
	case 0:
		volume.Status.Phase = corev1.VolumeReleased
	case 1:
		volume.Spec.VolumeMode = new(corev1.PersistentVolumeBlock)
	case 2:
		volume.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadOnlyMany}
	case 3:
		volume.DeletionTimestamp = &metav1.Time{}
	}
	return volume
}

func (w *world) csiVolume(driver string) corev1.PersistentVolumeSource {
	return corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: w.name("handle")}}
}

func (w *world) addVolume(source corev1.PersistentVolumeSource) *corev1.PersistentVolume {
	volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: w.name("volume")}, Spec: corev1.PersistentVolumeSpec{
		PersistentVolumeSource: source,
		Capacity:               corev1.ResourceList{corev1.ResourceStorage: quantity(4, "Gi")},
		AccessModes:            []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
	}}
	w.add(volume)
	return volume
}

func (w *world) claimSpec(class string) corev1.PersistentVolumeClaimSpec {
	return corev1.PersistentVolumeClaimSpec{
		StorageClassName: &class,
		AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:        corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: quantity(1+w.IntN(3), "Gi")}},
	}
}

func (w *world) addClaim(namespace, class string) *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: w.name("claim")}, Spec: w.claimSpec(class)}
	w.add(claim)
	return claim
}

func (w *world) addBoundClaim(namespace string, volume *corev1.PersistentVolume) *corev1.PersistentVolumeClaim {
	claim := w.addClaim(namespace, "")
	bind(claim, volume)
	return claim
}

// bind does what the persistent volume controller would.
func bind(claim *corev1.PersistentVolumeClaim, volume *corev1.PersistentVolume) {
	claim.Annotations = map[string]string{volumehelper.AnnBindCompleted: "yes"}
	claim.Spec.VolumeName, claim.Spec.AccessModes, claim.Status.Phase = volume.Name, volume.Spec.AccessModes, corev1.ClaimBound
	volume.Spec.ClaimRef, volume.Status.Phase = &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name}, corev1.VolumeBound
}

// addEphemeralClaims does what the ephemeral volume controller would, which now and then it has yet to.
func (w *world) addEphemeralClaims(pod *corev1.Pod) {
	for _, volume := range pod.Spec.Volumes {
		if volume.Ephemeral == nil || w.chance(0.04) {
			continue
		}
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: ownedBy(pod, pod.Name+"-"+volume.Name), Spec: *volume.Ephemeral.VolumeClaimTemplate.Spec.DeepCopy()}
		if pod.Spec.NodeName != "" {
			bind(claim, w.addVolume(w.csiVolume(diskDriver)))
		}
		w.add(claim)
	}
}
