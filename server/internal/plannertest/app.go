package plannertest

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// Namespace holds every app.
const Namespace = "default"

// App describes a set of like pods, labelled app=Name and named Name-1, Name-2 and so on.
// By default they belong to a Deployment.
type App struct {
	Name     string
	Replicas int
	// On binds the first pods to these nodes, one pod for each entry, and they count as further replicas.
	On        []string
	Ownership plimsollv1.Ownership

	CPU, Memory string
	Requests    map[string]string
	Selector    map[string]string
	// Tolerates is a taint's key. A DaemonSet tolerates every taint.
	Tolerates string
	// Spread is the topology key of a hard spread with a skew of one.
	Spread string
	// Apart is a topology key in whose domains at most one replica may run.
	Apart string
	// Near is an app in one of whose zones the pods must run.
	Near string
	// Gang puts the pods in a pod group of the app's name, with that minCount.
	Gang int
	// Device gives each pod a claim of its own on one DRA device.
	Device bool
	// Volume gives each pod a bound volume of its own, which outlives it.
	Volume      *corev1.PersistentVolumeSpec
	Annotations map[string]string
	// Edit changes the pod in ways that the fields above do not cover.
	Edit func(*corev1.Pod)
	// UnknownFields are fields of the pod that the controller does not know.
	UnknownFields []string

	// Admit changes the pods as a mutating webhook would. The workload's template stays as written.
	Admit func(*App)

	// Runs makes the app a Job, each of whose pods is done once it has run for that long.
	Runs time.Duration
	// Ordered makes the app a StatefulSet that creates each pod only once those before it are ready.
	Ordered bool
	// Lag is how long the app's controller takes to create a pod that is missing.
	Lag time.Duration
	// Refused has admission turn the pods down with no word in the workload's status, as a StatefulSet has none.
	Refused bool
	// StartUp is how long a pod takes to be ready. One that is NeverReady crashes for ever.
	StartUp    time.Duration
	NeverReady bool

	// Grace is how long a pod takes to end. The default is 5 s.
	Grace time.Duration
	// MaxUnavailable puts the pods under a disruption budget.
	MaxUnavailable *int
	// Unschedulable makes a World's scheduler refuse the pods for a reason that no model knows.
	Unschedulable bool
	// Unevictable makes a World's API server refuse evictions, as a webhook could.
	Unevictable bool

	Forecast        *int32
	Headroom        *plimsollv1.Headroom
	NextRise        *plimsollv1.ScheduledRise
	PredictedRises  []*plimsollv1.ScheduledRise
	CreationFailure string

	class *plimsollv1.PodClass
}

// Spec returns the pod that the app's class stands for.
func (a *App) Spec() *corev1.Pod {
	requests := corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse(cmp.Or(a.CPU, "100m")),
		corev1.ResourceMemory: resource.MustParse(cmp.Or(a.Memory, "64Mi")),
	}
	for name, quantity := range a.Requests {
		requests[corev1.ResourceName(name)] = resource.MustParse(quantity)
	}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Labels: map[string]string{"app": a.Name}, Annotations: a.Annotations},
		Spec: corev1.PodSpec{
			SchedulerName: corev1.DefaultSchedulerName,
			NodeSelector:  a.Selector,
			Containers:    []corev1.Container{{Name: "app", Resources: corev1.ResourceRequirements{Requests: requests}}},
		},
	}
	if a.Runs > 0 {
		pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	}
	a.addPlacementRules(&pod.Spec)
	if a.Gang > 0 {
		pod.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{PodGroupName: new(a.Name)}
	}
	if a.Device {
		pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: deviceRequest, ResourceClaimTemplateName: new(claimTemplate)}}
	}
	if a.Volume != nil {
		pod.Spec.Volumes = []corev1.Volume{{Name: volumeName, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{}}}}
	}
	if a.Edit != nil {
		a.Edit(pod)
	}
	return pod
}

func (a *App) addPlacementRules(spec *corev1.PodSpec) {
	if a.Tolerates != "" || a.isDaemon() {
		spec.Tolerations = []corev1.Toleration{{Key: a.Tolerates, Operator: corev1.TolerationOpExists}}
	}
	if a.Spread != "" {
		spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
			{MaxSkew: 1, TopologyKey: a.Spread, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: selectApp(a.Name)},
		}
	}
	if a.Apart != "" || a.Near != "" {
		spec.Affinity = &corev1.Affinity{}
	}
	if a.Apart != "" {
		spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: a.Apart, LabelSelector: selectApp(a.Name)}},
		}
	}
	if a.Near != "" {
		spec.Affinity.PodAffinity = &corev1.PodAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: Zone, LabelSelector: selectApp(a.Near)}},
		}
	}
}

func selectApp(name string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
}

// Class returns the app's pod class. The first call fixes it.
func (a *App) Class() *plimsollv1.PodClass {
	if a.class == nil {
		text := marshal(a.Spec())
		a.class = &plimsollv1.PodClass{Id: fmt.Sprintf("%s-%08x", a.Name, crc32.ChecksumIEEE([]byte(text))), PodJson: text, UnknownFields: a.UnknownFields}
	}
	return a.class
}

func (a *App) ownership() plimsollv1.Ownership {
	return cmp.Or(a.Ownership, plimsollv1.Ownership_OWNERSHIP_REPLICATED)
}

func (a *App) isDaemon() bool { return a.Ownership == plimsollv1.Ownership_OWNERSHIP_DAEMON_SET }

// Key returns the key of the app's workload, or "" if its pods have none.
func (a *App) Key() string {
	switch a.ownership() {
	case plimsollv1.Ownership_OWNERSHIP_REPLICATED:
		return a.kind() + "/" + Namespace + "/" + a.Name
	case plimsollv1.Ownership_OWNERSHIP_DAEMON_SET:
		return "DaemonSet/" + Namespace + "/" + a.Name
	default:
		return ""
	}
}

func (a *App) kind() string {
	switch {
	case a.Runs > 0:
		return "Job"
	case a.Ordered:
		return "StatefulSet"
	}
	return "Deployment"
}

// Workload returns the app's workload as it stands.
func (a *App) Workload() *plimsollv1.Workload {
	workload := &plimsollv1.Workload{
		Key: a.Key(), ClassId: a.Class().GetId(), TemplateClassId: a.Class().GetId(), SpecifiedReplicas: int32(a.Replicas),
		ForecastReplicas: a.Forecast, Headroom: a.Headroom, NextRise: a.NextRise, PredictedRises: a.PredictedRises, CreationFailure: a.CreationFailure,
	}
	if a.Runs > 0 {
		workload.SpecifiedReplicas = 0
	}
	return workload
}

// PodName returns the name of the app's nth pod, counting from 1.
func (a *App) PodName(n int) string { return a.Name + "-" + strconv.Itoa(n) }

// Pod returns the app's nth pod on a node, or unbound if the node is "".
func (a *App) Pod(n int, node string, created time.Time) *plimsollv1.Pod {
	name := a.PodName(n)
	pod := &plimsollv1.Pod{
		Key: Namespace + "/" + name, Uid: fmt.Sprintf("%08x-0000-4000-8000-%012x", crc32.ChecksumIEEE([]byte(a.Name)), n),
		ClassId: a.Class().GetId(), NodeName: node, Ownership: a.ownership(), Workload: a.Key(), CreateTime: timestamppb.New(created),
	}
	if a.Device {
		pod.ResourceClaims = map[string]string{deviceRequest: name}
	}
	if a.Volume != nil {
		pod.VolumeClaims = map[string]string{volumeName: name}
	}
	return pod
}

// Refuse marks a pod as the scheduler does when no node takes it.
func Refuse(pod *plimsollv1.Pod, now time.Time) {
	pod.UnschedulableTime, pod.SchedulerMessage = timestamppb.New(now), "no node is available"
}
