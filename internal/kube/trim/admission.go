package trim

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/runtime"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"
)

const defaultTolerationSeconds = 300

// admission predicts what the API server's defaults and built-in admission plugins add to a new pod.
type admission struct {
	priorities map[string]*schedulingv1.PriorityClass
	runtimes   map[string]*nodev1.RuntimeClass
	// limitRanges is keyed by namespace, then by name.
	limitRanges map[string]map[string]*corev1.LimitRange
}

// update stores or forgets a trimmed object.
func (a *admission) update(object runtime.Object, present bool) {
	switch o := object.(type) {
	case *schedulingv1.PriorityClass:
		a.priorities = put(a.priorities, o.Name, o, present)
	case *nodev1.RuntimeClass:
		a.runtimes = put(a.runtimes, o.Name, o, present)
	case *corev1.LimitRange:
		ranges := put(a.limitRanges[o.Namespace], o.Name, o, present)
		a.limitRanges = put(a.limitRanges, o.Namespace, ranges, len(ranges) > 0)
	}
}

// put sets or deletes an entry in a map that may be nil.
func put[K comparable, V any](entries map[K]V, key K, value V, present bool) map[K]V {
	if present {
		return with(entries, key, value)
	}
	delete(entries, key)
	return entries
}

// admit changes a pod, which must share no memory with another, into what the API server would store.
func (a *admission) admit(pod *corev1.Pod) {
	spec := &pod.Spec
	spec.SchedulerName = cmp.Or(spec.SchedulerName, corev1.DefaultSchedulerName)
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			a.defaultResources(pod.Namespace, &containers[i].Resources)
		}
	}
	defaultPodRequests(pod)
	a.setPriority(spec)
	for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		if !slices.ContainsFunc(spec.Tolerations, func(t corev1.Toleration) bool {
			return (t.Key == key || t.Key == "") && (t.Effect == corev1.TaintEffectNoExecute || t.Effect == "")
		}) {
			toleration := tolerate(key, corev1.TaintEffectNoExecute)
			toleration.TolerationSeconds = new(int64(defaultTolerationSeconds))
			spec.Tolerations = append(spec.Tolerations, toleration)
		}
	}
	a.applyRuntime(spec)
}

func (a *admission) defaultResources(namespace string, resources *corev1.ResourceRequirements) {
	resources.Requests = fillIn(resources.Requests, resources.Limits)
	ranges := a.limitRanges[namespace]
	for _, name := range slices.Sorted(maps.Keys(ranges)) {
		for _, limit := range ranges[name].Spec.Limits {
			if limit.Type != corev1.LimitTypeContainer {
				continue
			}
			// A LimitRange that was never stored lacks its own defaults, which follow this order.
			for _, defaults := range []corev1.ResourceList{limit.DefaultRequest, limit.Default, limit.Max, limit.Min} {
				resources.Requests = fillIn(resources.Requests, defaults)
			}
			resources.Limits = fillIn(fillIn(resources.Limits, limit.Default), limit.Max)
		}
	}
}

// defaultPodRequests gives a pod with pod-level limits the requests of its containers, or else those limits.
func defaultPodRequests(pod *corev1.Pod) {
	resources := pod.Spec.Resources
	if resources == nil || len(resources.Limits) == 0 {
		return
	}
	summed := resourcehelper.AggregateContainerRequests(pod, resourcehelper.PodResourcesOptions{})
	resources.Requests = fillIn(fillIn(resources.Requests, pick(summed, corev1.ResourceCPU, corev1.ResourceMemory)), resources.Limits)
}

// fillIn adds the defaults that a map lacks.
func fillIn[K comparable, V any](entries, defaults map[K]V) map[K]V {
	for key, value := range defaults {
		if _, set := entries[key]; !set {
			entries = with(entries, key, value)
		}
	}
	return entries
}

func (a *admission) setPriority(spec *corev1.PodSpec) {
	class := a.priorities[spec.PriorityClassName]
	if spec.PriorityClassName == "" {
		for _, candidate := range a.priorities {
			if candidate.GlobalDefault && (class == nil || cmp.Or(cmp.Compare(candidate.Value, class.Value), cmp.Compare(candidate.Name, class.Name)) < 0) {
				class = candidate
			}
		}
	}
	if class == nil {
		class = &schedulingv1.PriorityClass{}
	}
	spec.PriorityClassName = cmp.Or(spec.PriorityClassName, class.Name)
	spec.Priority = cmp.Or(spec.Priority, &class.Value)
	spec.PreemptionPolicy = cmp.Or(spec.PreemptionPolicy, class.PreemptionPolicy, new(corev1.PreemptLowerPriority))
}

func (a *admission) applyRuntime(spec *corev1.PodSpec) {
	class := a.runtimes[ptr.Deref(spec.RuntimeClassName, "")]
	if class == nil {
		return
	}
	if class.Overhead != nil {
		spec.Overhead = class.Overhead.PodFixed
	}
	if class.Scheduling != nil {
		spec.NodeSelector = fillIn(spec.NodeSelector, class.Scheduling.NodeSelector)
		addTolerations(spec, class.Scheduling.Tolerations...)
	}
}

// addDaemonTolerations adds what the DaemonSet controller adds to each of its pods.
func addDaemonTolerations(spec *corev1.PodSpec) {
	addTolerations(spec,
		tolerate(corev1.TaintNodeNotReady, corev1.TaintEffectNoExecute),
		tolerate(corev1.TaintNodeUnreachable, corev1.TaintEffectNoExecute),
		tolerate(corev1.TaintNodeDiskPressure, corev1.TaintEffectNoSchedule),
		tolerate(corev1.TaintNodeMemoryPressure, corev1.TaintEffectNoSchedule),
		tolerate(corev1.TaintNodePIDPressure, corev1.TaintEffectNoSchedule),
		tolerate(corev1.TaintNodeUnschedulable, corev1.TaintEffectNoSchedule))
	if spec.HostNetwork {
		addTolerations(spec, tolerate(corev1.TaintNodeNetworkUnavailable, corev1.TaintEffectNoSchedule))
	}
}

func addTolerations(spec *corev1.PodSpec, tolerations ...corev1.Toleration) {
	for _, toleration := range tolerations {
		if !slices.ContainsFunc(spec.Tolerations, func(t corev1.Toleration) bool { return t.MatchToleration(&toleration) }) {
			spec.Tolerations = append(spec.Tolerations, toleration)
		}
	}
}

func tolerate(key string, effect corev1.TaintEffect) corev1.Toleration {
	return corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect}
}
