package trim

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// What admission webhooks do shows only in how a pod differs from the template that it was made from.

// InjectedVolumes returns the emptyDir volumes on disk that came to a whole or trimmed pod with a sidecar.
func (c *Cluster) InjectedVolumes(pod *corev1.Pod) (names []string) {
	if !slices.ContainsFunc(pod.Spec.Volumes, isScratch) {
		return nil
	}
	o := c.owners[controllerOf(pod)]
	if o == nil || o.finished || !o.madeCurrent(pod.CreationTimestamp.Unix(), pod.Labels) {
		return nil
	}
	written := &o.template.Spec
	if len(pod.Spec.InitContainers)+len(pod.Spec.Containers) <= len(written.InitContainers)+len(written.Containers) {
		return nil
	}
	for _, volume := range pod.Spec.Volumes {
		if isScratch(volume) && !slices.ContainsFunc(written.Volumes, func(own corev1.Volume) bool { return own.Name == volume.Name }) {
			names = append(names, volume.Name)
		}
	}
	return names
}

func isScratch(volume corev1.Volume) bool {
	return volume.EmptyDir != nil && volume.EmptyDir.Medium != corev1.StorageMediumMemory
}

// admittedRequests returns what the owner's next pod will request, if that is less of anything than its template does.
// A pod that was resized in place is no evidence: the next one starts over.
func (c *Cluster) admittedRequests(o *owner, template *corev1.Pod) map[string]string {
	maker := c.makerOf(o)
	pod := c.newestPod(maker.ref)
	if pod == nil || pod.edited || !maker.isCurrent(pod) {
		return nil
	}
	admitted := resourcehelper.PodRequests(pod.shape, resourcehelper.PodResourcesOptions{})
	lowered := false
	for name, written := range resourcehelper.PodRequests(template, resourcehelper.PodResourcesOptions{}) {
		if request := admitted[name]; request.Cmp(written) < 0 {
			admitted[name], lowered = request, true
		}
	}
	if !lowered {
		return nil
	}
	return Quantities(admitted)
}
