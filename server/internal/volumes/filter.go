package volumes

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Site is a node as the volume filters see it.
type Site struct {
	Node *corev1.Node
	Host *Host
	// Neighbours yields the volumes of the pods on the node.
	Neighbours iter.Seq[*Request]
}

// Refusal is the filter that refuses a node.
type Refusal uint8

// The refusals, in the scheduler's order.
const (
	Fits Refusal = iota
	DiskInUse
	DriverMissing
	AttachLimit
	OutOfReach
	Unbindable
	OtherZone
)

// Check applies the filters. With a refusal it names the volume, storage class or driver concerned.
func (s *Store) Check(r *Request, site *Site) (Refusal, string) {
	if disk := r.diskInUse(site); disk != nil {
		return DiskInUse, disk.Name
	}
	for _, a := range r.attachments {
		if s.lacksDriver(site.Host, a.driver) {
			return DriverMissing, a.driver
		}
	}
	if driver := s.overLimit(r, site); driver != "" {
		return AttachLimit, driver
	}
	for _, v := range r.bound {
		if !v.reaches(site) {
			return OutOfReach, v.object.Name
		}
	}
	if _, stuck := s.bind(r, site); stuck != nil {
		return Unbindable, ptr.Deref(stuck.Spec.StorageClassName, "")
	}
	for _, v := range r.bound {
		if !v.inZone(site.Node.Labels) {
			return OtherZone, v.object.Name
		}
	}
	return Fits, ""
}

func (s *Store) lacksDriver(host *Host, name string) bool {
	driver := s.drivers[name]
	if driver == nil || !ptr.Deref(driver.Spec.PreventPodSchedulingIfMissing, false) {
		return false
	}
	return host == nil || (host.installed != nil && !host.installed[name])
}

func (s *Store) overLimit(r *Request, site *Site) (driver string) {
	if len(r.attachments) == 0 || site.Host == nil || len(site.Host.Limits) == 0 {
		return ""
	}
	mounted := map[attachment]bool{}
	counts := map[string]int32{}
	for neighbour := range site.Neighbours {
		for _, a := range neighbour.attachments {
			if !mounted[a] {
				mounted[a] = true
				counts[a.driver]++
			}
		}
	}
	// A volume that is still attached counts although its pod has left, even against the pod that wants it next.
	var lingering []attachment
	for _, record := range s.attached[site.Node.Name] {
		v := s.volumes[ptr.Deref(record.Spec.Source.PersistentVolumeName, "")]
		if v == nil || v.object.Spec.CSI == nil {
			continue
		}
		if a := (attachment{record.Spec.Attacher, v.attachment.handle}); !mounted[a] && !slices.Contains(lingering, a) {
			lingering = append(lingering, a)
			counts[a.driver]++
		}
	}
	for _, a := range r.attachments {
		if limit, limited := site.Host.Limits[a.driver]; limited && !mounted[a] {
			if counts[a.driver]++; counts[a.driver] > limit {
				return a.driver
			}
		}
	}
	return ""
}

func isDisk(v *corev1.Volume) bool {
	return v.GCEPersistentDisk != nil || v.AWSElasticBlockStore != nil || v.ISCSI != nil || v.RBD != nil
}

func (r *Request) diskInUse(site *Site) *corev1.Volume {
	for _, disk := range r.disks {
		for neighbour := range site.Neighbours {
			if slices.ContainsFunc(neighbour.disks, func(other *corev1.Volume) bool { return disksClash(disk, other) }) {
				return disk
			}
		}
	}
	return nil
}

func disksClash(a, b *corev1.Volume) bool {
	switch {
	case a.GCEPersistentDisk != nil && b.GCEPersistentDisk != nil:
		x, y := a.GCEPersistentDisk, b.GCEPersistentDisk
		return x.PDName == y.PDName && (!x.ReadOnly || !y.ReadOnly)
	case a.AWSElasticBlockStore != nil && b.AWSElasticBlockStore != nil:
		return a.AWSElasticBlockStore.VolumeID == b.AWSElasticBlockStore.VolumeID
	case a.ISCSI != nil && b.ISCSI != nil:
		return a.ISCSI.IQN == b.ISCSI.IQN && (!a.ISCSI.ReadOnly || !b.ISCSI.ReadOnly)
	case a.RBD != nil && b.RBD != nil:
		x, y := a.RBD, b.RBD
		sameCluster := slices.ContainsFunc(x.CephMonitors, func(monitor string) bool { return slices.Contains(y.CephMonitors, monitor) })
		return sameCluster && x.RBDPool == y.RBDPool && x.RBDImage == y.RBDImage && (!x.ReadOnly || !y.ReadOnly)
	}
	return false
}
