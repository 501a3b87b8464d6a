package scheduler

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volumehelper "k8s.io/component-helpers/storage/volume"

	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
)

var volumeRules = []rule{
	{name: "bound volume's node affinity", apply: func(w *world, d *draft) {
		volume := w.addVolume(w.csiVolume(fileDriver))
		switch {
		case !cluster.AtLeast(32):
			// Its scheduler may take the hostnames in a bound volume's affinity for the only nodes' names:
			// https://github.com/kubernetes/kubernetes/issues/125336
			volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: nodesWith(rackLabel, some(w, 3, racks...)...)}
		case w.chance(0.3):
			volume = w.addSpareVolume()
		default:
			volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: w.nodeSelector()}
		}
		d.mount(w.addBoundClaim(d.Namespace, volume).Name)
	}},
	{name: "bound volume's zone labels", apply: func(w *world, d *draft) {
		volume := w.addVolume(pick(w, w.csiVolume(fileDriver), w.csiVolume(fileDriver),
			corev1.PersistentVolumeSource{AWSElasticBlockStore: &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: "vol-4"}}))
		volume.Labels = pick(w,
			map[string]string{zoneLabel: pick(w, "a", "b", "a__c")},
			map[string]string{corev1.LabelFailureDomainBetaZone: pick(w, "c", "b__d")},
			map[string]string{zoneLabel: "a__b", corev1.LabelTopologyRegion: "north"})
		d.mount(w.addBoundClaim(d.Namespace, volume).Name)
	}},
	{name: "static binding", apply: func(w *world, d *draft) {
		claim := w.addClaim(d.Namespace, "local")
		switch w.IntN(6) {
		case 0:
			claim.Spec.Selector = withLabel("speed", "fast")
		case 1:
			w.addSpareVolume().Spec.ClaimRef = &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name}
		}
		d.mount(claim.Name)
	}},
	{name: "static binding of a second claim", after: []string{"static binding"}, apply: func(w *world, d *draft) {
		d.mount(w.addClaim(d.Namespace, "local").Name)
	}},
	{name: "provisioning: allowedTopologies", apply: func(w *world, d *draft) {
		d.mount(w.addClaim(d.Namespace, "zonal").Name)
	}},
	{name: "provisioning: storage capacity", apply: func(w *world, d *draft) {
		d.mount(w.addClaim(d.Namespace, "metered").Name)
	}},
	{name: "provisioning: selected node", apply: func(w *world, d *draft) {
		claim := w.addClaim(d.Namespace, pick(w, "zonal", "disk", "metered"))
		claim.Annotations = map[string]string{volumehelper.AnnSelectedNode: pick(w, w.nodes...).Name}
		d.mount(claim.Name)
	}},
	{name: "ephemeral volume", residents: 0.08, apply: func(w *world, d *draft) {
		template := &corev1.PersistentVolumeClaimTemplate{Spec: w.claimSpec(pick(w, "disk", "disk", "local", "zonal", "metered"))}
		d.attach(corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: template}})
	}},
	{name: "attach limit", residents: 0.25, apply: func(w *world, d *draft) {
		for range pick(w, 1, 1, 2) {
			d.mount(w.reuse(d.Namespace, "disk", func() string {
				volume := w.addVolume(w.csiVolume(diskDriver))
				if w.chance(0.4) {
					w.addAttachment(cmp.Or(d.Spec.NodeName, pick(w, w.nodes...).Name), volume)
				}
				return w.addBoundClaim(d.Namespace, volume).Name
			}))
		}
	}},
	{name: "attach limit: unbound claim", apply: func(w *world, d *draft) {
		d.mount(w.addClaim(d.Namespace, pick(w, "disk", "in-tree")).Name)
	}},
	{name: "attach limit: migrated volume", residents: 0.2, apply: func(w *world, d *draft) {
		id := pick(w, "vol-1", "vol-2", "vol-3")
		source := pick(w,
			corev1.PersistentVolumeSource{AWSElasticBlockStore: &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: pick(w, id, "aws://a/"+id)}},
			corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: ebsDriver, VolumeHandle: id}})
		d.mount(w.addBoundClaim(d.Namespace, w.addVolume(source)).Name)
	}},
	{name: "inline disk", residents: 0.35, apply: func(w *world, d *draft) {
		readOnly, disk := w.chance(0.4), pick(w, "vol-1", "vol-1", "vol-2")
		d.attach(pick(w,
			corev1.VolumeSource{AWSElasticBlockStore: &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: disk, ReadOnly: readOnly}},
			corev1.VolumeSource{GCEPersistentDisk: &corev1.GCEPersistentDiskVolumeSource{PDName: disk, ReadOnly: readOnly}},
			corev1.VolumeSource{ISCSI: &corev1.ISCSIVolumeSource{TargetPortal: "san", IQN: "iqn.2001-04.com.example:" + disk, ReadOnly: readOnly}},
			corev1.VolumeSource{RBD: &corev1.RBDVolumeSource{CephMonitors: some(w, 2, "m1", "m2", "m3"), RBDPool: pick(w, "", "", "other"), RBDImage: disk, ReadOnly: readOnly}}))
	}},
	{name: "ReadWriteOncePod", residents: 0.1, apply: func(w *world, d *draft) {
		d.mount(w.reuse(d.Namespace, "exclusive", func() string {
			volume := w.addVolume(w.csiVolume(fileDriver))
			volume.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOncePod}
			return w.addBoundClaim(d.Namespace, volume).Name
		}))
	}},
	{name: "unusable volume claim", final: true, apply: func(w *world, d *draft) {
		claim := w.addClaim(d.Namespace, "immediate")
		switch w.IntN(5) {
		case 0:
			d.mount("missing")
			return
		case 1:
			bind(claim, w.addVolume(w.csiVolume(fileDriver)))
			claim.DeletionTimestamp = &metav1.Time{}
		case 2:
			bind(claim, &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "missing"}, Spec: corev1.PersistentVolumeSpec{AccessModes: claim.Spec.AccessModes}})
			claim.Status.Phase = pick(w, corev1.ClaimLost, corev1.ClaimBound)
		case 3:
			claim.Spec.StorageClassName = pick(w, nil, new("missing"))
		}
		d.mount(claim.Name)
	}},
}

func (d *draft) mount(claim string) {
	d.attach(corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}})
}

// attach names volumes by their place, so that pods that differ only in their claims share a class.
func (d *draft) attach(source corev1.VolumeSource) {
	d.Spec.Volumes = append(d.Spec.Volumes, corev1.Volume{Name: fmt.Sprint("data-", len(d.Spec.Volumes)), VolumeSource: source})
}
