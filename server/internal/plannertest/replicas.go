package plannertest

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// deployment is an app and its pods.
type deployment struct {
	// App is as admitted, and template is the class of its pods as written.
	App
	template *plimsollv1.PodClass
	// lowered is what a pod requests, if admission has lowered that.
	lowered map[string]string

	spec     *corev1.Pod
	affinity nodeaffinity.RequiredNodeAffinity
	// requests are in thousandths.
	requests map[corev1.ResourceName]int64
	pods     []*replica
	serial   int
	// creating is when the app's controller gets round to the missing pods. It is zero while none is missing.
	creating time.Time
	// budgetStatus is what the disruption budget last said: evictions allowed, healthy pods and expected pods.
	budgetStatus *[3]int
}

type replica struct {
	app    *deployment
	number int
	key    string
	host   *host
	device int
	// nominated is the node that the controller has nominated it for.
	nominated *host
	// queued is set once a paced scheduler knows of it, and tried is the chances that it has had.
	queued bool
	tried  int
	ready  bool
	// readyChanged is when it was bound, or last became ready or ceased to be.
	readyChanged time.Time
	ending, gone bool
	// aside is set once a surge has taken the pod out of its ReplicaSet.
	aside bool
	// abandoned is set once a drain no longer waits for the pod, as no kubelet has confirmed its end.
	abandoned bool
	// waited is for how long on end some group could have run it.
	waited time.Duration
}

func (r *replica) waiting() bool { return r.host == nil }
func (r *replica) running() bool { return r.host != nil && !r.ending }

// Deploy creates apps. Their pods appear, and are scheduled, once the world runs.
func (w *World) Deploy(apps ...App) {
	w.t.Helper()
	for _, app := range apps {
		template, written := app.Class(), app.Spec()
		if app.Admit != nil {
			app.class = nil
			app.Admit(&app)
		}
		d := &deployment{App: app, template: template, spec: app.Spec(), requests: map[corev1.ResourceName]int64{corev1.ResourcePods: 1000}}
		d.lowered = loweredRequests(written, d.spec)
		d.affinity = nodeaffinity.GetRequiredNodeAffinity(d.spec)
		for name, quantity := range resourcehelper.PodRequests(d.spec, resourcehelper.PodResourcesOptions{}) {
			d.requests[name] = quantity.MilliValue()
		}
		d.Replicas += len(d.On)
		w.logf("deploy %s: %s", d.Name, d.describe())
		w.apps = append(w.apps, d)
		w.cluster.classes.put(template.GetId(), template)
		w.cluster.classes.put(d.Class().GetId(), d.Class())
		if d.Gang > 0 {
			w.Put(Object(PodGroup(d.Name, d.Gang)))
		}
		w.Edit(d.Name, func(*App) {})
		for _, node := range d.On {
			if w.hosts[node] == nil {
				w.t.Fatalf("there is no node %q", node)
			}
			w.bind(w.createPod(d, LongAgo), w.hosts[node])
		}
	}
}

// describe tells a failed test's reader what the app is.
func (d *deployment) describe() string {
	var traits []string
	value := reflect.ValueOf(d.App)
	for _, field := range reflect.VisibleFields(value.Type()) {
		if trait := value.FieldByIndex(field.Index); field.IsExported() && field.Name != "Name" && !trait.IsZero() {
			traits = append(traits, fmt.Sprintf("%s=%v", field.Name, reflect.Indirect(trait)))
		}
	}
	return strings.Join(traits, " ")
}

// Fill takes all the CPU of empty nodes with pods that may not be evicted.
func (w *World) Fill(nodes ...string) {
	w.t.Helper()
	for _, node := range nodes {
		w.Deploy(App{
			Name: "filler-" + node, On: []string{node}, CPU: fmt.Sprintf("%dm", w.hosts[node].room[corev1.ResourceCPU]),
			Annotations: map[string]string{drainrule.SafeToEvict: "false"},
		})
	}
}

func (w *World) app(name string) *deployment {
	w.t.Helper()
	for _, d := range w.apps {
		if d.Name == name {
			return d
		}
	}
	w.t.Fatalf("there is no app %q", name)
	return nil
}

// Edit changes an app's counts and behaviour. What its pods look like is fixed.
func (w *World) Edit(name string, change func(*App)) {
	d := w.app(name)
	before := d.Replicas
	if change(&d.App); d.Replicas != before {
		w.logf("scale %s from %d to %d", name, before, d.Replicas)
	}
	w.publish(d)
	w.stale = w.stale || !w.cluster.changed()
}

// Scale sets an app's replica count.
func (w *World) Scale(name string, replicas int) {
	w.Edit(name, func(app *App) { app.Replicas = replicas })
}

// Undeploy deletes an app and all its pods at once.
func (w *World) Undeploy(name string) {
	w.logf("undeploy %s", name)
	d := w.app(name)
	for _, r := range slices.Clone(d.pods) {
		w.removePod(r)
	}
	w.Remove(Object(Budget(name, 0)), Object(PodGroup(name, 0)))
	w.cluster.workloads.remove(d.Key())
	w.cluster.classes.remove(d.template.GetId())
	w.cluster.classes.remove(d.Class().GetId())
	w.apps = slices.DeleteFunc(w.apps, func(other *deployment) bool { return other == d })
}

// EditPod changes the record of the pod of that name, if it exists.
func (w *World) EditPod(name string, change func(*plimsollv1.Pod)) {
	w.cluster.pods.edit(Namespace+"/"+name, change)
}

// replicate does the work of the replica, DaemonSet and disruption controllers.
func (w *World) replicate() {
	for _, d := range w.apps {
		if d.isDaemon() {
			w.runDaemon(d)
		} else {
			w.runReplicas(d)
		}
		if d.MaxUnavailable != nil {
			w.runBudget(d)
		}
	}
}

func (w *World) runBudget(d *deployment) {
	status := [...]int{d.evictionsAllowed(), d.healthy(), d.Replicas}
	if d.budgetStatus == nil || *d.budgetStatus != status {
		budget := Budget(d.Name, status[0])
		budget.Status.CurrentHealthy, budget.Status.ExpectedPods = int32(status[1]), int32(status[2])
		budget.Status.DesiredHealthy = int32(d.desiredHealthy())
		w.Put(Object(budget))
		d.budgetStatus = &status
	}
}

func (d *deployment) healthy() int {
	return count(d.pods, func(r *replica) bool { return r.ready && !r.ending })
}

func (d *deployment) desiredHealthy() int   { return max(0, d.Replicas-*d.MaxUnavailable) }
func (d *deployment) evictionsAllowed() int { return max(0, d.healthy()-d.desiredHealthy()) }

func (w *World) runDaemon(d *deployment) {
	for _, name := range w.names {
		if h := w.hosts[name]; h.holds(d) == 0 && d.selects(h) {
			w.bind(w.createPod(d, w.Now), h)
		}
	}
}

func (w *World) runReplicas(d *deployment) {
	for range w.creatable(d) {
		w.createPod(d, w.Now)
	}
	surplus := count(d.pods, func(r *replica) bool { return !r.ending && !r.aside }) - d.Replicas
	for _, isVictim := range []func(*replica) bool{(*replica).waiting, (*replica).running} {
		for i := len(d.pods) - 1; i >= 0 && surplus > 0; i-- {
			if isVictim(d.pods[i]) && !d.pods[i].aside {
				w.endPod(d.pods[i])
				surplus--
			}
		}
	}
}

// creatable returns how many pods the app's controller creates now.
func (w *World) creatable(d *deployment) int {
	// A StatefulSet's pod, and so any with a volume, is replaced only once it has gone.
	missing := d.Replicas - count(d.pods, func(r *replica) bool { return (!r.ending && !r.aside) || d.Ordered || d.Volume != nil })
	if d.Ordered {
		missing = min(missing, 1)
		if next := d.freeOrdinal(); slices.ContainsFunc(d.pods, func(r *replica) bool { return r.number < next && (!r.ready || r.ending) }) {
			missing = 0
		}
	}
	if missing <= 0 || d.Refused || d.CreationFailure != "" {
		d.creating = time.Time{}
		return 0
	}
	if d.creating.IsZero() && d.Lag > 0 {
		d.creating = w.Now.Add(d.Lag)
		w.after(d.Lag, func() {})
	}
	if d.creating.After(w.Now) {
		return 0
	}
	d.creating = time.Time{}
	return missing
}

func (d *deployment) freeOrdinal() int {
	ordinal := 1
	for slices.ContainsFunc(d.pods, func(r *replica) bool { return r.number == ordinal }) {
		ordinal++
	}
	return ordinal
}

func (w *World) createPod(d *deployment, created time.Time) *replica {
	d.serial++
	r := &replica{app: d, number: d.serial}
	if d.Ordered || d.Volume != nil {
		r.number = d.freeOrdinal()
	}
	if d.Volume != nil {
		w.Put(boundVolume(d.PodName(r.number), d.Volume)...)
	}
	pod := d.Pod(r.number, "", created)
	r.key = pod.GetKey()
	d.pods = append(d.pods, r)
	if d.Ordered {
		slices.SortFunc(d.pods, func(a, b *replica) int { return a.number - b.number })
	}
	w.cluster.pods.put(r.key, pod)
	if len(d.pods) == 1 || d.Ordered {
		w.publish(d)
	}
	if d.Device {
		w.Put(Object(Claim(pod, 0)))
	}
	return r
}

// startPod runs a pod that has just been bound.
func (w *World) startPod(r *replica) {
	d := r.app
	if d.StartUp == 0 {
		w.setPodReady(r, !d.NeverReady && !r.host.silent)
	} else {
		w.setPodReady(r, false)
		w.after(d.StartUp, func() { w.setPodReady(r, !d.NeverReady && !r.host.silent) })
	}
	if d.Runs > 0 {
		w.after(d.Runs, func() {
			if !r.ending && !r.host.silent && !r.gone {
				d.Replicas--
				w.removePod(r)
			}
		})
	}
}

// endPod deletes a pod gracefully. Its kubelet must confirm that, or it stays for as long as its Node.
func (w *World) endPod(r *replica) {
	if r.waiting() {
		w.removePod(r)
		return
	}
	r.ending = true
	grace := cmp.Or(r.app.Grace, 5*time.Second)
	w.cluster.pods.edit(r.key, func(pod *plimsollv1.Pod) { pod.DeleteTime = timestamppb.New(w.Now.Add(grace)) })
	w.after(grace, func() {
		if !r.host.silent {
			w.removePod(r)
			return
		}
		w.after(drainrule.TerminationSlack+time.Second, func() { r.abandoned, w.stale = true, true })
	})
}

func (w *World) removePod(r *replica) {
	if r.gone {
		return
	}
	r.gone = true
	same := func(other *replica) bool { return other == r }
	r.app.pods = slices.DeleteFunc(r.app.pods, same)
	if r.host != nil {
		r.host.pods = slices.DeleteFunc(r.host.pods, same)
	}
	if r.app.Device {
		w.Remove(Object(Claim(w.cluster.pods.live[r.key], 0)))
	}
	w.cluster.pods.remove(r.key)
	if len(r.app.pods) == 0 || r.app.Ordered {
		w.publish(r.app)
	}
}
