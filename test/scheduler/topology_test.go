package scheduler

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	appLabel      = "app"
	revisionLabel = "revision"
	noisyLabel    = "noisy"
	// indexLabel differs between replicas, so it travels apart from a pod's class.
	indexLabel = appsv1.PodIndexLabel
)

var apps = []string{"web", "db", "cache"}

const namespaces = `
{apiVersion: v1, kind: Namespace, metadata: {name: red, labels: {team: shop, resource.kubernetes.io/admin-access: "true"}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: green, labels: {team: shop, resource.kubernetes.io/admin-access: "true"}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: blue, labels: {team: ops, resource.kubernetes.io/admin-access: "true"}}}
`

var topologyRules = []rule{
	{name: "spread", apply: func(w *world, d *draft) {
		w.spread(d, pick(w, zoneLabel, zoneLabel, zoneLabel, hostLabel))
	}},
	{name: "spread over a second key", after: []string{"spread"}, apply: func(w *world, d *draft) {
		w.spread(d, rackLabel)
		d.Spec.TopologySpreadConstraints[1].WhenUnsatisfiable = pick(w, corev1.DoNotSchedule, corev1.DoNotSchedule, corev1.ScheduleAnyway)
	}},
	{name: "spread: minDomains", after: []string{"spread", "spread: nodeTaintsPolicy"}, apply: func(w *world, d *draft) {
		d.Spec.TopologySpreadConstraints[0].MinDomains = new(pick[int32](w, 3, 4, 5, 20))
	}},
	{name: "spread: matchLabelKeys", after: []string{"spread"}, apply: func(_ *world, d *draft) {
		if constraint := &d.Spec.TopologySpreadConstraints[0]; constraint.LabelSelector != nil {
			constraint.MatchLabelKeys = []string{revisionLabel, "absent"}
		}
	}},
	{name: "spread: nodeAffinityPolicy", after: []string{"node affinity", "spread"}, apply: func(_ *world, d *draft) {
		d.Spec.TopologySpreadConstraints[0].NodeAffinityPolicy = new(corev1.NodeInclusionPolicyIgnore)
	}},
	{name: "spread: nodeTaintsPolicy", after: []string{"spread"}, apply: func(_ *world, d *draft) {
		d.Spec.TopologySpreadConstraints[0].NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor)
	}},

	{name: "pod affinity", residents: 0.05, apply: func(w *world, d *draft) {
		affinityOf(d).PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution = w.affinityTerms(d)
	}},
	{name: "pod affinity: the first of its kind", after: []string{"pod affinity"}, apply: func(w *world, d *draft) {
		d.Labels["kind"] = "new"
		for i := range attractions(d) {
			attractions(d)[i].LabelSelector = withLabel("kind", pick(w, "new", "new", "new", "other"))
		}
	}},
	{name: "pod affinity: other namespaces", after: []string{"pod affinity"}, apply: func(w *world, d *draft) {
		w.widen(&attractions(d)[0])
	}},
	{name: "pod anti-affinity", residents: 0.05, apply: func(w *world, d *draft) {
		repel(d, w.affinityTerms(d)...)
	}},
	{name: "pod anti-affinity: other namespaces", after: []string{"pod anti-affinity"}, residents: 0.3, apply: func(w *world, d *draft) {
		w.widen(&repulsions(d)[0])
	}},
	{name: "pod anti-affinity: label keys", since: 31, after: []string{"pod anti-affinity"}, residents: 0.3, apply: func(w *world, d *draft) {
		if term := &repulsions(d)[0]; term.LabelSelector != nil {
			*pick(w, &term.MatchLabelKeys, &term.MismatchLabelKeys) = []string{revisionLabel}
		}
	}},
	{name: "anti-affinity of other pods", residents: 0.12, apply: func(w *world, d *draft) {
		if d.Spec.NodeName == "" && d.Status.NominatedNodeName == "" {
			d.Labels[noisyLabel] = "true"
			return
		}
		term := corev1.PodAffinityTerm{TopologyKey: pick(w, hostLabel, hostLabel, rackLabel, zoneLabel), LabelSelector: withLabel(noisyLabel, "true")}
		if w.chance(0.6) {
			w.widen(&term)
		}
		repel(d, term)
	}},
}

func (w *world) spread(d *draft, key string) {
	d.Spec.TopologySpreadConstraints = append(d.Spec.TopologySpreadConstraints, corev1.TopologySpreadConstraint{
		TopologyKey: key, MaxSkew: pick[int32](w, 1, 1, 2, 2, 3), WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: w.podSelector(d),
	})
}

func (w *world) affinityTerms(d *draft) []corev1.PodAffinityTerm {
	var terms []corev1.PodAffinityTerm
	for range pick(w, 1, 1, 2) {
		key := pick(w, hostLabel, hostLabel, rackLabel, rackLabel, zoneLabel)
		terms = append(terms, corev1.PodAffinityTerm{TopologyKey: key, LabelSelector: w.podSelector(d)})
	}
	return terms
}

func (w *world) widen(term *corev1.PodAffinityTerm) {
	if w.chance(0.4) {
		term.Namespaces = some(w, 2, "red", "green", "blue")
	}
	if term.Namespaces == nil || w.chance(0.3) {
		term.NamespaceSelector = pick(w, &metav1.LabelSelector{}, withLabel("team", "shop"), withLabel("team", "ops"), withLabel(corev1.LabelMetadataName, "red"))
	}
}

// podSelector mostly selects the pod's own kind. Nil selects nothing, and an empty one all or, for spread, nothing.
func (w *world) podSelector(d *draft) *metav1.LabelSelector {
	expression := func(key string, operator metav1.LabelSelectorOperator, values ...string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key, Operator: operator, Values: values}}}
	}
	switch {
	case w.chance(0.45):
		return withLabel(appLabel, d.Labels[appLabel])
	case w.chance(0.15):
		return pick(w, nil, &metav1.LabelSelector{})
	}
	return pick(w,
		withLabel(appLabel, pick(w, apps...)),
		withLabel(indexLabel, pick(w, "0", "1")),
		expression(appLabel, pick(w, metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn), some(w, 2, apps...)...),
		expression(appLabel, metav1.LabelSelectorOpExists),
		expression(noisyLabel, metav1.LabelSelectorOpDoesNotExist))
}

func withLabel(key, value string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{key: value}}
}

func repel(d *draft, terms ...corev1.PodAffinityTerm) {
	required := &affinityOf(d).PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	*required = append(*required, terms...)
}

// addPreferences adds what must make no difference.
func (w *world) addPreferences(d *draft) {
	terms := []corev1.WeightedPodAffinityTerm{{Weight: 1, PodAffinityTerm: w.affinityTerms(d)[0]}}
	affinityOf(d).PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution = terms
	affinityOf(d).PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution = terms
	affinityOf(d).NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution = []corev1.PreferredSchedulingTerm{
		{Weight: 1, Preference: w.nodeSelector().NodeSelectorTerms[0]},
	}
}

func attractions(d *draft) []corev1.PodAffinityTerm {
	return d.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

func repulsions(d *draft) []corev1.PodAffinityTerm {
	return d.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}
