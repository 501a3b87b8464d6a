package model

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcehelpers "k8s.io/component-helpers/resource"
)

func (m *Model) setQuota(key objectKey, text string) error {
	dropEntry(m.quotas, key.namespace, key.name)
	if text == "" {
		return nil
	}
	quota := &corev1.ResourceQuota{}
	if err := json.Unmarshal([]byte(text), quota); err != nil {
		return err
	}
	m.quotas[key.namespace] = withEntry(m.quotas[key.namespace], key.name, quota)
	return nil
}

// QuotaLedger is what pods yet to be created have been promised of the quotas.
type QuotaLedger map[quotaLine]int64

type quotaLine struct {
	quota    *corev1.ResourceQuota
	resource corev1.ResourceName
}

// Admit debits up to wanted new pods of a class. If the quotas admit fewer, it names the one that binds.
func (m *Model) Admit(ledger QuotaLedger, c *Class, wanted int) (admitted int, binding string) {
	quotas := m.quotas[c.Object.Namespace]
	admitted = wanted
	charges := map[quotaLine]int64{}
	for _, name := range slices.Sorted(maps.Keys(quotas)) {
		quota := quotas[name]
		if !inScope(quota, c.Object) {
			continue
		}
		hard := quota.Status.Hard
		if len(hard) == 0 {
			hard = quota.Spec.Hard
		}
		for _, line := range slices.Sorted(maps.Keys(hard)) {
			unit, charge := m.charge(c, string(line))
			if charge == 0 {
				continue
			}
			key := quotaLine{quota, line}
			charges[key] = charge
			left := Amount(unit, hard[line]) - Amount(unit, quota.Status.Used[line]) - ledger[key]
			if room := int(max(left, 0) / charge); room < admitted {
				admitted, binding = room, name+" ("+string(line)+")"
			}
		}
	}
	for key, charge := range charges {
		ledger[key] += charge * int64(admitted)
	}
	return admitted, binding
}

// charge returns what one pod adds to a line of a quota.
func (m *Model) charge(c *Class, line string) (unit Resource, amount int64) {
	if line == "pods" || line == "count/pods" {
		return PodSlots, 1
	}
	if name, isLimit := strings.CutPrefix(line, "limits."); isLimit {
		limits := resourcehelpers.PodLimits(c.Object, resourcehelpers.PodResourcesOptions{})
		unit = m.Resource(name)
		return unit, Amount(unit, limits[corev1.ResourceName(name)])
	}
	for _, request := range c.Need.Requests {
		if m.ResourceName(request.Resource) == strings.TrimPrefix(line, "requests.") {
			return request.Resource, request.Amount
		}
	}
	return PodSlots, 0
}

func inScope(quota *corev1.ResourceQuota, pod *corev1.Pod) bool {
	var scopes []corev1.ScopedResourceSelectorRequirement
	if quota.Spec.ScopeSelector != nil {
		scopes = slices.Clone(quota.Spec.ScopeSelector.MatchExpressions)
	}
	for _, scope := range quota.Spec.Scopes {
		scopes = append(scopes, corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists})
	}
	return !slices.ContainsFunc(scopes, func(scope corev1.ScopedResourceSelectorRequirement) bool { return !meetsScope(scope, pod) })
}

func meetsScope(scope corev1.ScopedResourceSelectorRequirement, pod *corev1.Pod) bool {
	switch scope.ScopeName {
	case corev1.ResourceQuotaScopeTerminating, corev1.ResourceQuotaScopeNotTerminating:
		return (pod.Spec.ActiveDeadlineSeconds != nil) == (scope.ScopeName == corev1.ResourceQuotaScopeTerminating)
	case corev1.ResourceQuotaScopeBestEffort, corev1.ResourceQuotaScopeNotBestEffort:
		requests := resourcehelpers.PodRequests(pod, resourcehelpers.PodResourcesOptions{ExcludeOverhead: true})
		return (requests.Cpu().IsZero() && requests.Memory().IsZero()) == (scope.ScopeName == corev1.ResourceQuotaScopeBestEffort)
	case corev1.ResourceQuotaScopePriorityClass:
		name := pod.Spec.PriorityClassName
		if scope.Operator == corev1.ScopeSelectorOpIn || scope.Operator == corev1.ScopeSelectorOpNotIn {
			return slices.Contains(scope.Values, name) == (scope.Operator == corev1.ScopeSelectorOpIn)
		}
		return (name != "") == (scope.Operator == corev1.ScopeSelectorOpExists)
	default:
		return false
	}
}
