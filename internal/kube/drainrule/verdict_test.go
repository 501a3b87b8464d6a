package drainrule_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/amount"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

func TestJudge(t *testing.T) {
	const (
		bare       = plimsollv1.Ownership_OWNERSHIP_NONE
		replicated = plimsollv1.Ownership_OWNERSHIP_REPLICATED
		custom     = plimsollv1.Ownership_OWNERSHIP_CUSTOM
	)
	type marks = map[string]string
	now := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	onDisk := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
	inMemory := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}}
	once, retried := corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever}, corev1.PodSpec{RestartPolicy: corev1.RestartPolicyOnFailure}
	tolerant := corev1.PodSpec{Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}}
	down := drainrule.Pod{Ownership: replicated, NodeDown: true}
	for name, c := range map[string]struct {
		pod       drainrule.Pod
		policy    drainrule.Policy
		namespace string
		marks     marks
		volume    corev1.VolumeSource
		spec      corev1.PodSpec
		want      drainrule.Verdict
		why       *reason.Kind
	}{
		"replica":                      {pod: drainrule.Pod{Ownership: replicated}, want: drainrule.Evict},
		"bare":                         {pod: drainrule.Pod{Ownership: bare}, why: reason.PodHasNoController},
		"of unknown ownership":         {why: reason.PodHasNoController},
		"bare and safe":                {pod: drainrule.Pod{Ownership: bare}, marks: marks{drainrule.SafeToEvict: "true"}, want: drainrule.Evict},
		"orphaned":                     {pod: drainrule.Pod{Ownership: plimsollv1.Ownership_OWNERSHIP_MISSING}, why: reason.PodControllerMissing},
		"custom controller":            {pod: drainrule.Pod{Ownership: custom}, why: reason.PodHasCustomController},
		"trusted custom controller":    {pod: drainrule.Pod{Ownership: custom}, policy: drainrule.Policy{EvictCustomControllerPods: true}, want: drainrule.Evict},
		"mirror":                       {pod: drainrule.Pod{Ownership: plimsollv1.Ownership_OWNERSHIP_MIRROR}, want: drainrule.Ignore},
		"annotated as a daemon":        {pod: drainrule.Pod{Ownership: custom}, marks: marks{drainrule.DaemonSetPod: "true"}, want: drainrule.Ignore},
		"terminating":                  {pod: drainrule.Pod{Ownership: bare, GraceEnds: now.Add(-drainrule.TerminationSlack)}, want: drainrule.Await},
		"stuck terminating":            {pod: drainrule.Pod{Ownership: bare, GraceEnds: now.Add(-time.Minute)}, want: drainrule.Ignore},
		"until completion":             {pod: drainrule.Pod{Ownership: replicated}, marks: marks{drainrule.SafeToEvict: "on-completion"}, why: reason.PodNotEvictable},
		"safe but not to disrupt":      {marks: marks{drainrule.SafeToEvict: "true", drainrule.DoNotDisrupt: "true"}, why: reason.PodNotEvictable},
		"local data":                   {pod: drainrule.Pod{Ownership: replicated}, volume: onDisk, why: reason.PodHasLocalStorage},
		"local data in memory":         {pod: drainrule.Pod{Ownership: replicated}, volume: inMemory, want: drainrule.Evict},
		"expendable local data":        {pod: drainrule.Pod{Ownership: replicated}, volume: onDisk, marks: marks{drainrule.SafeToEvictLocalVolumes: "logs, data"}, want: drainrule.Evict},
		"injected scratch":             {pod: drainrule.Pod{Ownership: replicated, InjectedVolumes: []string{"data"}}, volume: onDisk, want: drainrule.Evict},
		"data beside injected scratch": {pod: drainrule.Pod{Ownership: replicated, InjectedVolumes: []string{"envoy"}}, volume: onDisk, why: reason.PodHasLocalStorage},
		"local data by the setting":    {pod: drainrule.Pod{Ownership: replicated}, policy: drainrule.Policy{EvictLocalStoragePods: true}, volume: onDisk, want: drainrule.Evict},
		"job":                          {pod: drainrule.Pod{Ownership: replicated}, spec: once, why: reason.PodRunsToCompletion},
		"job that restarts in place":   {pod: drainrule.Pod{Ownership: replicated}, spec: retried, why: reason.PodRunsToCompletion},
		"job in an old snapshot":       {pod: drainrule.Pod{Ownership: replicated, OfJob: true}, why: reason.PodRunsToCompletion},
		"step of a trusted workflow":   {pod: drainrule.Pod{Ownership: custom}, policy: drainrule.Policy{EvictCustomControllerPods: true}, spec: once, why: reason.PodRunsToCompletion},
		"job that says it may go":      {pod: drainrule.Pod{Ownership: replicated}, spec: once, marks: marks{drainrule.SafeToEvict: "true"}, want: drainrule.Evict},
		"job on a dead node":           {pod: down, spec: once, want: drainrule.Evict},
		"tolerant on a dead node":      {pod: down, spec: tolerant, want: drainrule.Ignore},
		"forbidden on a dead node":     {pod: down, spec: tolerant, marks: marks{drainrule.SafeToEvict: "false"}, why: reason.PodNotEvictable},
		"sent to a dead node":          {pod: drainrule.Pod{Ownership: replicated, NodeDown: true, Health: plimsollv1.PodHealth_POD_HEALTH_NOT_STARTED}, want: drainrule.Ignore},
		"young system pod":             {pod: drainrule.Pod{Ownership: replicated, Created: now}, namespace: "kube-system", why: reason.YoungSystemPod},
		"budgeted system pod":          {pod: drainrule.Pod{Ownership: replicated, Created: now, Budgeted: true}, namespace: "kube-system", want: drainrule.Evict},
		"old system pod":               {pod: drainrule.Pod{Ownership: replicated}, namespace: "kube-system", want: drainrule.Evict},
		"old system pod, forbidden":    {pod: drainrule.Pod{Ownership: replicated}, namespace: "kube-system", marks: marks{drainrule.SafeToEvict: "false"}, why: reason.PodNotEvictable},
	} {
		t.Run(name, func(t *testing.T) {
			c.spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: c.volume}}
			c.pod.Marks = drainrule.ReadMarks(&corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Annotations: c.marks},
				Spec:       c.spec,
			})
			if c.why != nil {
				c.want = drainrule.Block
			}
			if got, why := c.policy.Judge(&c.pod, now); got != c.want || (c.why != nil && !c.why.Is(why)) {
				t.Errorf("got verdict %d (%s), want %d (%v)", got, why.GetCode(), c.want, c.why)
			}
		})
	}
}

func TestBudgetFor(t *testing.T) {
	for _, c := range []struct {
		limit string
		nodes int
		want  drainrule.Budget
	}{
		{"10%", 3, drainrule.Budget{Evicting: 1, Total: 10}},
		{"10%", 201, drainrule.Budget{Evicting: 21, Total: 21}},
		{"2", 500, drainrule.Budget{Evicting: 2, Total: 10}},
		{"0", 500, drainrule.Budget{}},
	} {
		limit, err := amount.Parse(c.limit)
		if got := drainrule.BudgetFor(limit, c.nodes); err != nil || got != c.want {
			t.Errorf("%s of %d nodes: got %v, %v, want %v", c.limit, c.nodes, got, err, c.want)
		}
	}
}
