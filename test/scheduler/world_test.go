package scheduler

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
)

const (
	nodesPerWorld     = 16
	residentsPerWorld = 40
	nomineesPerWorld  = 4
	rootsPerWorld     = 5
	probesPerWorld    = 125
)

// A rule is one feature of scheduling that a pod can use.
type rule struct {
	name string
	// after names the rules that this one modifies or needs.
	after []string
	// residents is the share of bound pods that use the rule.
	residents float64
	// since is the first minor version of Kubernetes that has the feature on.
	since uint
	// final rules leave a pod with no node at all, so adding more to it would show nothing.
	final bool
	apply func(*world, *draft)
}

// rules are those that the scheduler under test has.
var rules = sync.OnceValue(func() []rule {
	all := slices.Concat(resourceRules, placementRules, topologyRules, volumeRules)
	if hasDevices() {
		all = append(all, deviceRules...)
	}
	return slices.DeleteFunc(all, func(r rule) bool { return !cluster.AtLeast(r.since) })
})

// hasDevices tells whether the cluster serves resource.k8s.io/v1.
func hasDevices() bool { return cluster.AtLeast(34) }

// A draft is a pod in the making, and the rules that went into it.
type draft struct {
	*corev1.Pod
	// devices becomes a claim template, and the pod's own claim from it.
	devices *resourcev1.DeviceClaim
	rules   []string
	final   bool
}

// A probe is an unbound pod whose feasible nodes are compared. All but the roots differ from
// their parent by one rule, so that the scheduler's two verdicts show whether that rule decided.
type probe struct {
	draft
	parent *probe
}

// A world is a random cluster. The same seed and number give the same world.
type world struct {
	*rand.Rand
	serial  int
	nodes   []*corev1.Node
	pods    []*corev1.Pod
	objects []client.Object
	probes  []*probe
	// shared holds the names of claims that several pods may use, by namespace and purpose.
	shared map[[2]string][]string
	// spareVolumes counts those made so far, by their size in whole GiB.
	spareVolumes [5]int
	// freeDevices are those that no claim holds yet.
	freeDevices []placedDevice
}

func newWorld(seed uint64, number int) *world {
	w := &world{Rand: rand.New(rand.NewPCG(seed, uint64(number))), shared: map[[2]string][]string{}}
	for range nodesPerWorld {
		w.addNode()
	}
	w.addStorage()
	if hasDevices() {
		w.addDevices(number%2 == 1)
	}
	for range residentsPerWorld {
		w.addResident()
	}
	for range nomineesPerWorld {
		w.addNominee()
	}
	w.addProbes()
	return w
}

// newDraft returns a small pod with no rule but its requests.
func (w *world) newDraft() draft {
	return draft{Pod: &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: pick(w, "red", "red", "red", "green", "blue"),
			Labels:    map[string]string{appLabel: pick(w, apps...), revisionLabel: pick(w, "1", "2"), indexLabel: pick(w, "0", "1", "2")},
		},
		Spec: corev1.PodSpec{
			Priority:         new(int32(0)),
			PreemptionPolicy: new(corev1.PreemptNever),
			Containers:       []corev1.Container{container("main", requests(pick(w, 0, 250, 250, 500), pick(w, 0, 256, 512)))},
		},
	}}
}

func (w *world) withResidentRules(d *draft, candidates []rule) {
	for _, r := range candidates {
		if cluster.AtLeast(r.since) && w.chance(r.residents) && d.admits(r) {
			w.apply(r, d)
		}
	}
}

func (w *world) addResident() {
	d := w.newDraft()
	d.Spec.NodeName = pick(w, w.nodes...).Name
	w.withResidentRules(&d, rules())
	d.Status.Phase = pick(w, corev1.PodRunning, corev1.PodRunning, corev1.PodRunning, corev1.PodPending)
	switch {
	case w.chance(0.08):
		d.Status.Phase = pick(w, corev1.PodSucceeded, corev1.PodFailed)
	case w.chance(0.15):
		d.DeletionTimestamp = &metav1.Time{}
	case w.chance(0.25) && canCompareResize(d.Pod):
		w.beginResize(d.Pod)
	}
	w.addPod(d)
}

// addNominee adds a pod for which a preemption is making room.
func (w *world) addNominee() {
	d := w.newDraft()
	d.Spec.Priority = new(pick[int32](w, -5, 0, 100))
	d.Spec.Containers[0].Resources = requests(pick(w, 250, 2000, 4000), 512)
	d.Status.NominatedNodeName = pick(w, w.nodes...).Name
	w.withResidentRules(&d, slices.Concat(placementRules, topologyRules, volumeRules))
	w.addPod(d)
}

// addProbes grows trees of probes, going through all the rules again and again.
func (w *world) addProbes() {
	for range rootsPerWorld {
		root := &probe{draft: w.newDraft()}
		if w.chance(0.3) {
			w.addPreferences(&root.draft)
		}
		w.addPod(root.draft)
		w.probes = append(w.probes, root)
	}
	for len(w.probes) < probesPerWorld {
		for _, i := range w.Perm(len(rules())) {
			if len(w.probes) < probesPerWorld {
				w.derive(w.parentFor(rules()[i]), rules()[i])
			}
		}
	}
}

// parentFor leans towards probes with few rules, since one with many fits nowhere.
func (w *world) parentFor(r rule) *probe {
	candidates := slices.DeleteFunc(slices.Clone(w.probes), func(p *probe) bool { return !p.admits(r) })
	if len(candidates) == 0 || w.chance(0.4) && len(r.after) == 0 {
		return pick(w, w.probes[:rootsPerWorld]...)
	}
	return slices.MinFunc(some(w, min(4, len(candidates)), candidates...), func(a, b *probe) int { return len(a.rules) - len(b.rules) })
}

// derive adds a probe that is the parent plus the rule, after one for each rule that is needed first.
func (w *world) derive(parent *probe, r rule) *probe {
	for _, name := range r.after {
		if !slices.Contains(parent.rules, name) {
			parent = w.derive(parent, rules()[slices.IndexFunc(rules(), func(r rule) bool { return r.name == name })])
		}
	}
	child := &probe{parent: parent, draft: draft{Pod: parent.DeepCopy(), devices: parent.devices.DeepCopy(), rules: slices.Clone(parent.rules)}}
	w.apply(r, &child.draft)
	w.addPod(child.draft)
	w.probes = append(w.probes, child)
	return child
}

func (d *draft) admits(r rule) bool {
	missing := func(name string) bool { return !slices.Contains(d.rules, name) }
	return !d.final && missing(r.name) && !slices.ContainsFunc(r.after, missing)
}

func (w *world) apply(r rule, d *draft) {
	r.apply(w, d)
	d.rules, d.final = append(d.rules, r.name), r.final
}

// addPod names the draft, and adds a copy of it with the claims that Kubernetes would make for it.
func (w *world) addPod(d draft) {
	d.Name = w.name("pod")
	pod := d.DeepCopy()
	coverContainers(pod)
	w.addEphemeralClaims(pod)
	if d.devices != nil {
		w.addTemplatedClaim(pod, *d.devices)
	}
	w.pods = append(w.pods, pod)
}

func (w *world) add(objects ...client.Object) { w.objects = append(w.objects, objects...) }

func (w *world) name(kind string) string {
	w.serial++
	return fmt.Sprint(kind, "-", w.serial)
}

// reuse returns a claim that was made earlier for the same purpose, or now and then a new one.
func (w *world) reuse(namespace, purpose string, create func() string) string {
	key := [2]string{namespace, purpose}
	if len(w.shared[key]) == 0 || w.chance(0.3) {
		name := create()
		w.shared[key] = append(w.shared[key], name)
		return name
	}
	return pick(w, w.shared[key]...)
}

func (w *world) chance(share float64) bool { return w.Float64() < share }

func pick[T any](w *world, choices ...T) T { return choices[w.IntN(len(choices))] }

// some returns up to most of the choices, and at least one.
func some[T any](w *world, most int, choices ...T) []T {
	var chosen []T
	for _, i := range w.Perm(len(choices))[:1+w.IntN(most)] {
		chosen = append(chosen, choices[i])
	}
	return chosen
}

func ownedBy(pod *corev1.Pod, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: pod.Namespace, Name: name, OwnerReferences: []metav1.OwnerReference{
		{APIVersion: "v1", Kind: "Pod", Name: pod.Name, Controller: new(true)},
	}}
}

func quantity(amount int, unit string) resource.Quantity {
	return resource.MustParse(fmt.Sprint(amount, unit))
}
