package trim

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/component-helpers/storage/volume"
)

func trimVolumes(volumes []corev1.Volume) []corev1.Volume {
	var kept []corev1.Volume
	for i := range volumes {
		if source := trimVolumeSource(&volumes[i].VolumeSource); source != (corev1.VolumeSource{}) {
			kept = append(kept, corev1.Volume{Name: volumes[i].Name, VolumeSource: source})
		}
	}
	return kept
}

// trimVolumeSource returns the zero source for a volume that neither restricts placement nor holds local data.
func trimVolumeSource(from *corev1.VolumeSource) corev1.VolumeSource {
	source := corev1.VolumeSource{
		PersistentVolumeClaim: from.PersistentVolumeClaim,
		GCEPersistentDisk:     from.GCEPersistentDisk,
		AWSElasticBlockStore:  from.AWSElasticBlockStore,
		AzureDisk:             from.AzureDisk,
		VsphereVolume:         from.VsphereVolume,
		PortworxVolume:        from.PortworxVolume,
	}
	switch {
	case *from == corev1.VolumeSource{}: // The API server's default.
		source.EmptyDir = &corev1.EmptyDirVolumeSource{}
	case from.EmptyDir != nil:
		source.EmptyDir = &corev1.EmptyDirVolumeSource{Medium: from.EmptyDir.Medium}
	case from.HostPath != nil:
		source.HostPath = &corev1.HostPathVolumeSource{}
	case from.CSI != nil:
		source.CSI = &corev1.CSIVolumeSource{Driver: from.CSI.Driver}
	case from.Ephemeral != nil && from.Ephemeral.VolumeClaimTemplate != nil:
		template := &corev1.PersistentVolumeClaimTemplate{Spec: trimClaimSpec(&from.Ephemeral.VolumeClaimTemplate.Spec)}
		source.Ephemeral = &corev1.EphemeralVolumeSource{VolumeClaimTemplate: template}
	case from.ISCSI != nil:
		source.ISCSI = &corev1.ISCSIVolumeSource{IQN: from.ISCSI.IQN, ReadOnly: from.ISCSI.ReadOnly}
	case from.RBD != nil:
		rbd := from.RBD
		source.RBD = &corev1.RBDVolumeSource{CephMonitors: rbd.CephMonitors, RBDPool: rbd.RBDPool, RBDImage: rbd.RBDImage, ReadOnly: rbd.ReadOnly}
	case from.FC != nil:
		source.FC = &corev1.FCVolumeSource{}
	case from.Cinder != nil:
		source.Cinder = &corev1.CinderVolumeSource{VolumeID: from.Cinder.VolumeID}
	case from.AzureFile != nil:
		source.AzureFile = &corev1.AzureFileVolumeSource{ShareName: from.AzureFile.ShareName}
	}
	return source
}

func trimClaimSpec(from *corev1.PersistentVolumeClaimSpec) corev1.PersistentVolumeClaimSpec {
	return corev1.PersistentVolumeClaimSpec{
		AccessModes: from.AccessModes, Selector: from.Selector, Resources: from.Resources, VolumeName: from.VolumeName,
		StorageClassName: from.StorageClassName, VolumeMode: from.VolumeMode, VolumeAttributesClassName: from.VolumeAttributesClassName,
	}
}

func trimVolumeClaim(from *corev1.PersistentVolumeClaim) *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: identity(from), Spec: trimClaimSpec(&from.Spec)}
	claim.OwnerReferences, claim.Status.Phase = from.OwnerReferences, from.Status.Phase
	claim.Annotations = pick(from.Annotations,
		volume.AnnBindCompleted, volume.AnnBoundByController, volume.AnnSelectedNode, corev1.BetaStorageClassAnnotation)
	return claim
}

func trimPersistentVolume(from *corev1.PersistentVolume) *corev1.PersistentVolume {
	pv := &corev1.PersistentVolume{ObjectMeta: identity(from), Spec: trimVolumeSpec(&from.Spec)}
	pv.Labels, pv.Status.Phase = from.Labels, from.Status.Phase
	pv.Annotations = pick(from.Annotations, volume.AnnBoundByController, corev1.BetaStorageClassAnnotation)
	return pv
}

func trimVolumeSpec(from *corev1.PersistentVolumeSpec) corev1.PersistentVolumeSpec {
	spec := corev1.PersistentVolumeSpec{
		Capacity: from.Capacity, AccessModes: from.AccessModes, StorageClassName: from.StorageClassName,
		VolumeMode: from.VolumeMode, NodeAffinity: from.NodeAffinity, VolumeAttributesClassName: from.VolumeAttributesClassName,
		PersistentVolumeSource: corev1.PersistentVolumeSource{
			GCEPersistentDisk: from.GCEPersistentDisk, AWSElasticBlockStore: from.AWSElasticBlockStore,
			AzureDisk: from.AzureDisk, VsphereVolume: from.VsphereVolume, PortworxVolume: from.PortworxVolume,
		},
	}
	if claim := from.ClaimRef; claim != nil {
		spec.ClaimRef = &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
	}
	switch {
	case from.CSI != nil:
		spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: from.CSI.Driver, VolumeHandle: from.CSI.VolumeHandle}
	case from.Cinder != nil:
		spec.Cinder = &corev1.CinderPersistentVolumeSource{VolumeID: from.Cinder.VolumeID}
	case from.AzureFile != nil:
		spec.AzureFile = &corev1.AzureFilePersistentVolumeSource{ShareName: from.AzureFile.ShareName}
	case from.Local != nil:
		spec.Local = &corev1.LocalVolumeSource{}
	case from.HostPath != nil:
		spec.HostPath = &corev1.HostPathVolumeSource{}
	}
	return spec
}

func trimStorageClass(from *storagev1.StorageClass) *storagev1.StorageClass {
	class := &storagev1.StorageClass{
		ObjectMeta: identity(from), Provisioner: from.Provisioner,
		VolumeBindingMode: from.VolumeBindingMode, AllowedTopologies: from.AllowedTopologies,
	}
	class.Annotations = pick(from.Annotations, "storageclass.kubernetes.io/is-default-class")
	return class
}

func trimCSINode(from *storagev1.CSINode) *storagev1.CSINode {
	node := &storagev1.CSINode{ObjectMeta: identity(from)}
	node.Annotations = pick(from.Annotations, corev1.MigratedPluginsAnnotationKey)
	for _, driver := range from.Spec.Drivers {
		node.Spec.Drivers = append(node.Spec.Drivers,
			storagev1.CSINodeDriver{Name: driver.Name, TopologyKeys: driver.TopologyKeys, Allocatable: driver.Allocatable})
	}
	return node
}

func trimCSIDriver(from *storagev1.CSIDriver) *storagev1.CSIDriver {
	return &storagev1.CSIDriver{ObjectMeta: identity(from), Spec: storagev1.CSIDriverSpec{
		AttachRequired: from.Spec.AttachRequired, StorageCapacity: from.Spec.StorageCapacity,
		PreventPodSchedulingIfMissing: from.Spec.PreventPodSchedulingIfMissing,
	}}
}

func trimStorageCapacity(from *storagev1.CSIStorageCapacity) *storagev1.CSIStorageCapacity {
	return &storagev1.CSIStorageCapacity{
		ObjectMeta: identity(from), NodeTopology: from.NodeTopology, StorageClassName: from.StorageClassName,
		Capacity: from.Capacity, MaximumVolumeSize: from.MaximumVolumeSize,
	}
}

func trimAttachment(from *storagev1.VolumeAttachment) *storagev1.VolumeAttachment {
	return &storagev1.VolumeAttachment{ObjectMeta: identity(from), Spec: storagev1.VolumeAttachmentSpec{
		Attacher: from.Spec.Attacher, NodeName: from.Spec.NodeName,
		Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: from.Spec.Source.PersistentVolumeName},
	}}
}
