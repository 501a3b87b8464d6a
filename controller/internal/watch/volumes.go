package watch

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const byNode = "spec.nodeName"

// Volumes tells from the cache where volumes are attached. The API server cannot list attachments by node.
type Volumes struct{ cache client.Reader }

// NewVolumes indexes the cache's attachments.
func NewVolumes(ctx context.Context, objects cache.Cache) (Volumes, error) {
	return Volumes{objects}, objects.IndexField(ctx, &storagev1.VolumeAttachment{}, byNode, func(object client.Object) []string {
		return []string{object.(*storagev1.VolumeAttachment).Spec.NodeName}
	})
}

// AttachedTo returns a node's PersistentVolumes. An inline volume goes by the name of its attachment.
func (v Volumes) AttachedTo(ctx context.Context, node string) (volumes []string, err error) {
	var attachments storagev1.VolumeAttachmentList
	err = v.cache.List(ctx, &attachments, client.MatchingFields{byNode: node})
	for _, attachment := range attachments.Items {
		volumes = append(volumes, cmp.Or(ptr.Deref(attachment.Spec.Source.PersistentVolumeName, ""), attachment.Name))
	}
	return volumes, err
}

// BoundTo returns a claim's volume, or "".
func (v Volumes) BoundTo(ctx context.Context, name types.NamespacedName) (string, error) {
	var claim corev1.PersistentVolumeClaim
	err := v.cache.Get(ctx, name, &claim)
	return claim.Spec.VolumeName, client.IgnoreNotFound(err)
}
