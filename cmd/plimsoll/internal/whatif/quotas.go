package whatif

import (
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelpers "k8s.io/component-helpers/resource"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// refundQuotas takes the removed pods off their quotas, which would otherwise refuse the pods that replace them.
// A quota with scopes may never have counted them, and is left as it is.
func (a *applier) refundQuotas() {
	for _, o := range a.cluster.GetObjects() {
		var quota corev1.ResourceQuota
		if o.GetKind() != plimsollv1.ObjectKind_OBJECT_KIND_RESOURCE_QUOTA || len(a.removed[o.GetNamespace()]) == 0 ||
			decodeStored([]byte(o.GetJson()), &quota) != nil || len(quota.Spec.Scopes) > 0 || quota.Spec.ScopeSelector != nil {
			continue
		}
		for _, class := range a.removed[o.GetNamespace()] {
			refund(quota.Status.Used, decodeClass(a.classes[class]))
		}
		data, _ := json.Marshal(quota) // It was JSON a moment ago.
		o.Json = string(data)
	}
}

func refund(used corev1.ResourceList, pod *corev1.Pod) {
	for line, amount := range used {
		if amount.Sub(charge(pod, string(line))); amount.Sign() < 0 {
			amount = resource.Quantity{}
		}
		used[line] = amount
	}
}

// charge is what a pod adds to a line of a quota.
func charge(pod *corev1.Pod, line string) resource.Quantity {
	if line == "pods" || line == "count/pods" {
		return resource.MustParse("1")
	}
	if name, isLimit := strings.CutPrefix(line, "limits."); isLimit {
		return resourcehelpers.PodLimits(pod, resourcehelpers.PodResourcesOptions{})[corev1.ResourceName(name)]
	}
	return resourcehelpers.PodRequests(pod, resourcehelpers.PodResourcesOptions{})[corev1.ResourceName(strings.TrimPrefix(line, "requests."))]
}
