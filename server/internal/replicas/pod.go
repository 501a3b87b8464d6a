package replicas

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/quantity"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// group is how far a pod's sample is trusted.
type group int

const (
	groupReady group = iota
	groupUnready
	groupMissing
	groupIgnored
	groupUnlisted
	groupCount
)

func (c *calculation) groupOf(m metric, pod *plimsollv1.Replica, sampled bool) group {
	switch phase := pod.GetPhase(); {
	case phase == plimsollv1.ReplicaPhase_REPLICA_PHASE_UNLISTED:
		return groupUnlisted
	case pod.GetDeleteTime() != nil || phase == plimsollv1.ReplicaPhase_REPLICA_PHASE_FAILED:
		return groupIgnored
	case phase == plimsollv1.ReplicaPhase_REPLICA_PHASE_PENDING:
		return groupUnready
	case !sampled:
		return groupMissing
	case m.GetResource().GetName() == "cpu" && c.isWarmingUp(pod):
		return groupUnready
	default:
		return groupReady
	}
}

// isWarmingUp tells whether a pod's CPU sample may show its start-up instead of its load.
func (c *calculation) isWarmingUp(pod *plimsollv1.Replica) bool {
	if pod.GetReadiness() == plimsollv1.Readiness_READINESS_UNREPORTED {
		return true
	}
	unready := pod.GetReadiness() == plimsollv1.Readiness_READINESS_UNREADY
	started, changed := pod.GetStartTime().AsTime(), cmp.Or(pod.GetReadyChangeTime(), pod.GetStartTime()).AsTime()
	if c.now.Sub(started) >= c.cpuStartup {
		return unready && changed.Sub(started) < c.readinessPeriod
	}
	sampled := c.now
	if pod.GetSampleTime() != nil {
		sampled = pod.GetSampleTime().AsTime()
	}
	return unready || sampled.Sub(changed) < pod.GetSampleWindow().AsDuration()
}

// sampleOf returns a pod's usage or value in milli-units, and whether it has one.
func sampleOf(m metric, pod *plimsollv1.Replica) (sum int64, sampled bool, err error) {
	source := m.GetResource()
	if source == nil {
		text, found := pod.GetValues()[m.GetPods().GetName()]
		if !found {
			return 0, false, nil
		}
		if sum, err = quantity.Milli(text); err != nil {
			return 0, false, fmt.Errorf("values[%q]: %w", m.GetPods().GetName(), err)
		}
		return sum, true, nil
	}
	for i, container := range pod.GetContainers() {
		if len(container.GetUsage()) == 0 || !covers(source, container) {
			continue
		}
		usage, found, err := amountIn(container.GetUsage(), source.GetName())
		if err != nil {
			return 0, false, fmt.Errorf("containers[%d].usage%w", i, err)
		}
		if !found {
			return 0, false, nil
		}
		sum, sampled = plus(sum, usage), true
	}
	return sum, sampled, nil
}

// requestOf returns the request that a pod's usage is measured against, in milli-units.
func requestOf(pod *plimsollv1.Replica, source *plimsollv1.ResourceMetric) (int64, error) {
	if source.GetContainer() == "" && hasPodLevelRequests(pod) {
		return podLevelRequest(pod, source.GetName())
	}
	var sum int64
	matched := false
	for i, container := range pod.GetContainers() {
		role := container.GetRole()
		if role == plimsollv1.ContainerRole_CONTAINER_ROLE_INIT || role == plimsollv1.ContainerRole_CONTAINER_ROLE_EPHEMERAL || !covers(source, container) {
			continue
		}
		request, found, err := amountIn(container.GetRequests(), source.GetName())
		if err != nil {
			return 0, fmt.Errorf("containers[%d].requests%w", i, err)
		}
		if !found {
			return 0, metricError(fmt.Sprintf("container %q of %s has no %s request", container.GetName(), describe(pod), source.GetName()))
		}
		sum, matched = plus(sum, request), true
	}
	if !matched && source.GetContainer() != "" {
		return 0, metricError(fmt.Sprintf("%s has no container %q", describe(pod), source.GetContainer()))
	}
	return sum, nil
}

// podLevelRequest is the pod's own request or, for a resource that it leaves to its containers, the scheduler's figure.
func podLevelRequest(pod *plimsollv1.Replica, name string) (int64, error) {
	if request, found, err := amountIn(pod.GetRequests(), name); err != nil {
		return 0, fmt.Errorf("requests%w", err)
	} else if found && isPodLevel(name) {
		return request, nil
	}
	var running, sidecars, starting int64
	named := false
	for i, container := range pod.GetContainers() {
		request, found, err := amountIn(container.GetRequests(), name)
		if err != nil {
			return 0, fmt.Errorf("containers[%d].requests%w", i, err)
		}
		named = named || found
		switch container.GetRole() {
		case plimsollv1.ContainerRole_CONTAINER_ROLE_EPHEMERAL:
		case plimsollv1.ContainerRole_CONTAINER_ROLE_INIT:
			starting = max(starting, plus(sidecars, request))
		case plimsollv1.ContainerRole_CONTAINER_ROLE_SIDECAR:
			sidecars = plus(sidecars, request)
		default:
			running = plus(running, request)
		}
	}
	if !named {
		return 0, metricError(fmt.Sprintf("neither %s nor its containers have a %s request", describe(pod), name))
	}
	return max(plus(running, sidecars), starting), nil
}

func hasPodLevelRequests(pod *plimsollv1.Replica) bool {
	for name := range pod.GetRequests() {
		if isPodLevel(name) {
			return true
		}
	}
	return false
}

func isPodLevel(resource string) bool {
	return resource == "cpu" || resource == "memory" || strings.HasPrefix(resource, "hugepages-")
}

func covers(source *plimsollv1.ResourceMetric, container *plimsollv1.ReplicaContainer) bool {
	return source.GetContainer() == "" || source.GetContainer() == container.GetName()
}

// amountIn reads one resource of a list. Its error continues the path of the list's field.
func amountIn(list map[string]string, name string) (milli int64, found bool, err error) {
	text, found := list[name]
	if !found {
		return 0, false, nil
	}
	if milli, err = quantity.Milli(text); err != nil {
		return 0, false, fmt.Errorf("[%q]: %w", name, err)
	}
	if milli < 0 {
		return 0, false, fmt.Errorf("[%q]: %s is below zero", name, text)
	}
	return milli, true, nil
}

func describe(pod *plimsollv1.Replica) string {
	if pod.GetName() == "" {
		return "a pod"
	}
	return "pod " + pod.GetName()
}
