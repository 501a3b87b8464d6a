package scheduler

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
)

const (
	widgets   corev1.ResourceName = "example.com/widget"
	hugePages corev1.ResourceName = "hugepages-2Mi"
)

var resourceRules = []rule{
	{name: "container requests", residents: 0.3, apply: func(w *world, d *draft) {
		d.Spec.Containers = append(d.Spec.Containers, container("second", w.requests(d)))
	}},
	{name: "limits without requests", residents: 0.1, apply: func(w *world, d *draft) {
		d.Spec.Containers = append(d.Spec.Containers, container("limited", corev1.ResourceRequirements{Limits: w.requests(d).Requests}))
	}},
	{name: "init container", residents: 0.15, apply: func(w *world, d *draft) {
		w.insertInit(d, container("init", w.requests(d)))
	}},
	{name: "sidecar", residents: 0.15, apply: func(w *world, d *draft) {
		w.insertInit(d, sidecar("sidecar", w.requests(d)))
	}},
	{name: "sidecar beside an init container", after: []string{"init container"}, residents: 0.5, apply: func(w *world, d *draft) {
		w.insertInit(d, sidecar("proxy", w.requests(d)))
	}},
	{name: "overhead", residents: 0.1, apply: func(w *world, d *draft) {
		d.Spec.Overhead = w.requests(d).Requests
	}},
	{name: "pod-level requests", since: 34, residents: 0.15, apply: func(w *world, d *draft) {
		d.Spec.Resources = new(w.requests(d))
		delete(d.Spec.Resources.Requests, pick(w, corev1.ResourceCPU, corev1.ResourceMemory, "neither"))
	}},
	{name: "extended resources", residents: 0.25, apply: func(w *world, d *draft) {
		amounts := corev1.ResourceList{widgets: quantity(w.IntN(3), "")}
		d.Spec.Containers = append(d.Spec.Containers, container("widgets", corev1.ResourceRequirements{Limits: amounts}))
	}},
	{name: "huge pages and ephemeral storage", residents: 0.15, apply: func(w *world, d *draft) {
		amounts := corev1.ResourceList{corev1.ResourceMemory: quantity(256, "Mi")}
		amounts[pick(w, hugePages, corev1.ResourceEphemeralStorage)] = quantity(1+w.IntN(3), "Gi")
		d.Spec.Containers = append(d.Spec.Containers, container("scratch", corev1.ResourceRequirements{Limits: amounts}))
	}},
}

// requests returns round amounts, so that pods often fit exactly, and sometimes just over one.
// Bound pods ask for less, to leave room.
func (w *world) requests(d *draft) corev1.ResourceRequirements {
	most := 12
	if d.Spec.NodeName != "" {
		most = 3
	}
	return requests(250*w.IntN(most+1)+pick(w, 0, 0, 0, 1), 512*w.IntN(most+1))
}

func requests(millicores, mebibytes int) corev1.ResourceRequirements {
	return corev1.ResourceRequirements{Requests: corev1.ResourceList{
		corev1.ResourceCPU: quantity(millicores, "m"), corev1.ResourceMemory: quantity(mebibytes, "Mi"),
	}}
}

func container(name string, resources corev1.ResourceRequirements) corev1.Container {
	return corev1.Container{Name: name, Image: "none", Resources: resources}
}

func sidecar(name string, resources corev1.ResourceRequirements) corev1.Container {
	c := container(name, resources)
	c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	return c
}

// insertInit picks a place, because an init container runs beside only the sidecars before it.
func (w *world) insertInit(d *draft, c corev1.Container) {
	d.Spec.InitContainers = slices.Insert(d.Spec.InitContainers, w.IntN(len(d.Spec.InitContainers)+1), c)
}

// coverContainers raises pod-level requests to what the containers need, as the API server demands.
func coverContainers(pod *corev1.Pod) {
	if pod.Spec.Resources == nil {
		return
	}
	defaulted := pod.DeepCopy()
	for i := range defaulted.Spec.Containers {
		if resources := &defaulted.Spec.Containers[i].Resources; resources.Requests == nil {
			resources.Requests = resources.Limits
		}
	}
	for name, needed := range resourcehelper.AggregateContainerRequests(defaulted, resourcehelper.PodResourcesOptions{}) {
		if own, set := pod.Spec.Resources.Requests[name]; set && own.Cmp(needed) < 0 {
			pod.Spec.Resources.Requests[name] = needed
		}
	}
}

// canCompareResize leaves out pods of several containers on 1.37, which adds their amounts up more leniently than we do.
func canCompareResize(pod *corev1.Pod) bool {
	if cluster.AtLeast(37) {
		return len(pod.Spec.Containers)+len(pod.Spec.InitContainers) == 1
	}
	return cluster.AtLeast(33)
}

// beginResize gives a running pod a status whose resources differ from those of its spec.
func (w *world) beginResize(pod *corev1.Pod) {
	status := func(c corev1.Container) corev1.ContainerStatus {
		actual := requests(250*w.IntN(8), 512*w.IntN(6))
		allocated := pick(w, actual, actual, requests(250*w.IntN(8), 512*w.IntN(6)))
		return corev1.ContainerStatus{Name: c.Name, Image: c.Image, Resources: &actual, AllocatedResources: allocated.Requests}
	}
	pod.Status.Phase = corev1.PodRunning
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{status(pod.Spec.Containers[0])}
	for _, c := range pod.Spec.InitContainers {
		if c.RestartPolicy != nil {
			pod.Status.InitContainerStatuses = append(pod.Status.InitContainerStatuses, status(c))
		}
	}
	if reason := pick(w, "", corev1.PodReasonDeferred, corev1.PodReasonInfeasible); reason != "" {
		pod.Spec.Containers[0].Resources = requests(pick(w, 250, 3000), 512)
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodResizePending, Status: corev1.ConditionTrue, Reason: reason}}
	}
}
