package planner_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	pt "github.com/plimsoll-autoscaler/plimsoll/server/internal/plannertest"
)

func runsOnce(pod *corev1.Pod) { pod.Spec.RestartPolicy = corev1.RestartPolicyNever }

func softTainted(w *pt.World) []string {
	return slices.DeleteFunc(w.Nodes(), func(name string) bool {
		return !slices.ContainsFunc(w.Node(name).GetTaints(), func(taint *plimsollv1.Taint) bool { return taint.GetKey() == drainrule.CandidateTaint })
	})
}

func wantDeleted(t *testing.T, w *pt.World, want ...string) {
	t.Helper()
	if got := slices.Sorted(slices.Values(w.Deleted)); !slices.Equal(got, want) {
		t.Errorf("deleted %v, want %v", got, want)
	}
}

func TestNodeOfAJobIsMarkedAndGoesOnceTheJobHasEnded(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 2})
	w.Deploy(pt.App{Name: "one", On: []string{"g-1"}, CPU: "1", Edit: runsOnce}, pt.App{Name: "two", On: []string{"g-2"}, CPU: "1", Edit: runsOnce})
	w.WantRest(6 * hour)
	w.WantReason(reason.PodRunsToCompletion)
	if marked := softTainted(w); !slices.Equal(marked, []string{"g-1"}) || len(w.Plan.GetRemovals()) > 0 {
		t.Fatalf("marked %v and listed %v, want only g-1 marked", marked, w.Plan.GetRemovals())
	}
	w.Deploy(pt.App{Name: "next", Replicas: 1, CPU: "1", Edit: runsOnce})
	w.Run(minute)
	w.Undeploy("one")
	w.Run(wait + minute)
	wantDeleted(t, w, "g-1")
	w.Want("evictions", w.Evicted["two"]+w.Evicted["next"], 0)
}

func TestNodeOfAJobTakesInThePodsOfOthers(t *testing.T) {
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 2})
	w.Deploy(pt.App{Name: "train", On: []string{"g-1"}, Edit: runsOnce}, pt.App{Name: "web", On: []string{"g-2", "g-2"}})
	w.Run(hour)
	wantDeleted(t, w, "g-2")
	w.Want("marked nodes", len(softTainted(w)), 0)
}

func TestNoCheaperNodeIsBoughtForAJobUnlessItMayBeEvicted(t *testing.T) {
	for safe, orders := range map[string]int{"": 0, "true": 1} {
		w := pt.NewWorld(t, pt.Group{ID: "dear", Nodes: 1, Price: 30}, pt.Group{ID: "spot", Price: 10})
		w.Deploy(pt.App{Name: "train", On: w.Nodes(), CPU: "3", Edit: runsOnce, Annotations: map[string]string{drainrule.SafeToEvict: safe}})
		w.Run(hour)
		w.Want("orders", len(w.Orders), orders)
		w.Want("evictions", w.Evicted["train"], orders)
	}
}

func labelIn(key string, values ...string) []corev1.NodeSelectorTerm {
	return []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}}}}
}

func TestBoundVolumeOnANodesDiskKeepsIt(t *testing.T) {
	csi := corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "d", VolumeHandle: "h"}}
	local := corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{}}
	for name, c := range map[string]struct {
		source              corev1.PersistentVolumeSource
		key, value          string
		released, ephemeral bool
		dead, goes          bool
	}{
		"local":                    {source: local, key: pt.Host, value: "g-1"},
		"local, on a dead node":    {source: local, key: pt.Host, value: "g-1", dead: true},
		"local, by a label":        {source: local, key: "example.com/disk", value: "7"},
		"by a driver's node ID":    {source: csi, key: "example.com/node-id", value: "7"},
		"by a key that is unknown": {source: csi, key: "example.com/place", value: "g-1"},
		"in the zone":              {source: csi, key: "topology.example.com/zone", value: "a", goes: true},
		"released":                 {source: local, key: pt.Host, value: "g-1", released: true, goes: true},
		"ephemeral":                {source: local, key: pt.Host, value: "g-1", ephemeral: true, goes: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 1, Labels: map[string]string{c.key: c.value}})
			claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: pt.Namespace, Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "disk"}}
			if c.ephemeral {
				claim.OwnerReferences = []metav1.OwnerReference{{Kind: "Pod", Name: "agent", Controller: new(true)}}
			}
			volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "disk"}, Spec: corev1.PersistentVolumeSpec{
				PersistentVolumeSource: c.source, ClaimRef: &corev1.ObjectReference{Namespace: pt.Namespace, Name: "data"},
				NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: labelIn(c.key, c.value)}},
			}}
			if w.Put(pt.Object(volume)); !c.released {
				w.Put(pt.Object(claim))
			}
			w.SetReady("g-1", !c.dead)
			if !c.goes {
				w.WantRest(2 * hour)
				w.WantReason(reason.NodeHoldsVolume)
				if blocker, _ := w.Planner.DeletionBlocker("g", pt.InstanceID("g-1"), w.Now); !reason.NodeHoldsVolume.Is(blocker) {
					t.Errorf("a deletion on request is blocked by %v", blocker)
				}
				w.Remove(pt.Object(claim), pt.Object(volume))
			}
			w.Run(hour)
			wantDeleted(t, w, "g-1")
		})
	}
}

func platform(os, arch string) map[string]string {
	return map[string]string{corev1.LabelOSStable: os, corev1.LabelArchStable: arch}
}

func TestPodMovesOnlyToAPlatformThatItNamesOrRunsOn(t *testing.T) {
	bothArchitectures := func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: labelIn(corev1.LabelArchStable, "amd64", "arm64")},
		}}
	}
	arm := platform("linux", "arm64")
	for name, c := range map[string]struct {
		other    map[string]string
		app      pt.App
		crashing string
		gone     int
	}{
		"windows":                  {other: platform("windows", "amd64"), app: pt.App{On: []string{"g-1", "g-2"}}},
		"arm":                      {other: arm, app: pt.App{On: []string{"g-1", "g-2"}}},
		"arm, which it names":      {other: arm, app: pt.App{On: []string{"g-1", "g-2"}, Edit: bothArchitectures}, gone: 2},
		"arm, where it runs":       {other: arm, app: pt.App{On: []string{"g-1", "g-2", "other-1"}}, gone: 2},
		"arm, where it crashes":    {other: arm, app: pt.App{On: []string{"g-1", "g-2", "other-1"}}, crashing: "web-3"},
		"arm, which it keeps from": {other: arm, app: pt.App{On: []string{"g-1", "g-2"}, Selector: platform("linux", "amd64")}, gone: 1},
	} {
		t.Run(name, func(t *testing.T) {
			w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 2, Labels: platform("linux", "amd64")}, pt.Group{ID: "other", Nodes: 1, Min: 1, Labels: c.other})
			c.app.Name = "web"
			w.Deploy(c.app)
			w.EditPod(c.crashing, func(pod *plimsollv1.Pod) { pod.Health = plimsollv1.PodHealth_POD_HEALTH_UNREADY })
			w.Run(hour)
			if w.Want("deletions", len(w.Deleted), c.gone); c.gone == 0 {
				w.WantReason(reason.PlatformUnproven)
			}
		})
	}
}

func TestReplacementPassesOverACheaperArchitecture(t *testing.T) {
	w := pt.NewWorld(t,
		pt.Group{ID: "old", Nodes: 1, Price: 1, Labels: platform("linux", "amd64")},
		pt.Group{ID: "new", Price: 0.8, Labels: platform("linux", "amd64")}, pt.Group{ID: "arm", Price: 0.5, Labels: platform("linux", "arm64")})
	w.Deploy(pt.App{Name: "web", On: w.Nodes(), CPU: "3"})
	w.Run(2 * hour)
	w.WantSizes(pt.Sizes{"new": 1})
	w.Want("orders", len(w.Orders), 1)
}

func TestWaitingPodGetsAPlatformThatItIsLikelyToStartOn(t *testing.T) {
	usual, arm, windows := platform("linux", "amd64"), platform("linux", "arm64"), platform("windows", "amd64")
	for name, c := range map[string]struct {
		cheaper map[string]string
		app     pt.App
		most    int32
		want    string
	}{
		"its replica runs on amd64":    {cheaper: arm, app: pt.App{On: []string{"g-1"}, Replicas: 1}, want: "g"},
		"its replica runs on Linux":    {cheaper: windows, app: pt.App{On: []string{"g-1"}, Replicas: 1}, want: "g"},
		"the cluster has only amd64":   {cheaper: arm, app: pt.App{Replicas: 2}, want: "g"},
		"it is new and names no OS":    {cheaper: windows, app: pt.App{Replicas: 2}, want: "g"},
		"it names the architecture":    {cheaper: arm, app: pt.App{Replicas: 1, Selector: arm}, want: "cheaper"},
		"the likely one cannot be had": {cheaper: arm, app: pt.App{Replicas: 2}, most: 1, want: "cheaper"},
	} {
		t.Run(name, func(t *testing.T) {
			w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 1, Max: c.most, Price: 1, Labels: usual}, pt.Group{ID: "cheaper", Price: 0.5, Labels: c.cheaper})
			c.app.Name, c.app.CPU = "web", "3"
			w.Deploy(c.app)
			w.Run(boot + minute)
			w.Want("nodes bought", sum(w.Bought), 1)
			w.Want("nodes bought of "+c.want, w.Bought[c.want], 1)
		})
	}
}

func onHostOf(app string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{TopologyKey: pt.Host, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}},
		}}}
	}
}

func TestPodsThatShareAHostAreNotSplit(t *testing.T) {
	anchor := pt.App{Name: "anchor", On: []string{"x-1"}, CPU: "1500m"}
	for name, apps := range map[string][]pt.App{
		"a pair":          {anchor, {Name: "follower", On: []string{"x-1"}, CPU: "1", Edit: onHostOf("anchor")}},
		"replicas of one": {{Name: "web", On: []string{"x-1", "x-1"}, CPU: "1200m", Edit: onHostOf("web")}},
	} {
		// The scheduler prefers the small, empty node for the first pod, however many others would hold them all.
		for small, listed := range map[string]int{"2": 0, "3": 1} {
			t.Run(name+" and "+small+" cores", func(t *testing.T) {
				w := pt.NewWorld(t, pt.Group{ID: "mid", Nodes: 40, Min: 40, CPU: "8"}, pt.Group{ID: "small", Nodes: 1, Min: 1, CPU: small}, pt.Group{ID: "x", Nodes: 1})
				w.Deploy(pt.App{Name: "filler", On: w.Nodes()[:40], CPU: "4", Memory: "12Gi"})
				w.Deploy(apps...)
				w.Run(minute)
				w.Want("removals", len(w.Plan.GetRemovals()), listed)
			})
		}
	}
}

func TestPairStaysIfASmallNodeScoresNearlyAsWellForItsAnchor(t *testing.T) {
	for used, listed := range map[string]int{"3": 0, "100m": 1} {
		w := pt.NewWorld(t, pt.Group{ID: "mid", Nodes: 1, Min: 1, CPU: "8"}, pt.Group{ID: "small", Nodes: 1, Min: 1, CPU: "2"}, pt.Group{ID: "x", Nodes: 1})
		w.Deploy(pt.App{Name: "filler", On: []string{"mid-1"}, CPU: used},
			pt.App{Name: "anchor", On: []string{"x-1"}, CPU: "1500m"}, pt.App{Name: "follower", On: []string{"x-1"}, CPU: "1", Edit: onHostOf("anchor")})
		w.Run(minute)
		w.Want("removals with "+used+" in use on the larger node", len(w.Plan.GetRemovals()), listed)
	}
}

func TestSpreadPodIsNotCrowdedOutOfItsOnlyZone(t *testing.T) {
	w := pt.NewWorld(t,
		pt.Group{ID: "a", Zone: "a", Nodes: 40, Min: 40}, pt.Group{ID: "b", Zone: "b", Nodes: 1, Min: 1}, pt.Group{ID: "x", Zone: "b", Nodes: 1, CPU: "8"})
	w.Deploy(pt.App{Name: "filler", On: w.Nodes()[:40], CPU: "1", Memory: "8Gi"},
		pt.App{Name: "web", On: []string{"a-1", "x-1"}, CPU: "3", Spread: pt.Zone}, pt.App{Name: "api", On: []string{"x-1"}, CPU: "2"})
	w.Run(minute)
	w.Want("removals", len(w.Plan.GetRemovals()), 0)
	w.WantReason(reason.CouldStrandPod)
}

func TestSavingDoesNotNarrowASoftSpread(t *testing.T) {
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}
	for name, edit := range map[string]func(*corev1.Pod){
		"constraint": func(pod *corev1.Pod) {
			pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{MaxSkew: 1, TopologyKey: pt.Zone, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: selector}}
		},
		"anti-affinity": func(pod *corev1.Pod) {
			pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{
				{Weight: 100, PodAffinityTerm: corev1.PodAffinityTerm{TopologyKey: pt.Zone, LabelSelector: selector}},
			}}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := pt.NewWorld(t, zonalGroups(2)...)
			maxDrains(w, 10)
			w.Deploy(pt.App{Name: "web", On: w.Nodes(), Edit: edit})
			w.Run(2 * hour)
			w.WantSizes(pt.Sizes{"a": 1, "b": 1, "c": 1})
			w.Want("zones", len(w.Spread("web", pt.Zone)), 3)
			w.WantReason(reason.WouldNarrowZones)
		})
		t.Run(name+", with a zone to spare", func(t *testing.T) {
			w := pt.NewWorld(t, pt.Group{ID: "a", Zone: "a", Nodes: 1}, pt.Group{ID: "b", Zone: "b", Nodes: 1}, pt.Group{ID: "c", Zone: "c", Nodes: 1, Min: 1})
			w.Deploy(pt.App{Name: "web", On: []string{"a-1", "b-1"}, Edit: edit}, pt.App{Name: "bare", On: []string{"c-1"}, CPU: "10m", Memory: "1Mi", Ownership: plimsollv1.Ownership_OWNERSHIP_NONE})
			w.Run(2 * hour)
			w.Want("nodes", len(w.Nodes()), 2)
			w.Want("zones", len(w.Spread("web", pt.Zone)), 2)
		})
	}
}

func TestUnusableNodeIsNoStandInForAGroupsMinimum(t *testing.T) {
	cordon := func(w *pt.World, name string) {
		w.EditNode(name, func(node *plimsollv1.Node) { node.Unschedulable = true })
	}
	for kind, spoil := range map[string]func(*pt.World, string){
		"cordoned": cordon,
		"cordoned, with a pod": func(w *pt.World, name string) {
			w.Deploy(pt.App{Name: "web", On: []string{name}})
			cordon(w, name)
		},
		"under pressure": func(w *pt.World, name string) {
			w.EditNode(name, func(node *plimsollv1.Node) {
				node.Taints = append(node.Taints, &plimsollv1.Taint{Key: corev1.TaintNodeDiskPressure, Effect: "NoSchedule"})
			})
		},
		"unready": func(w *pt.World, name string) { w.SetReady(name, false) },
	} {
		for _, name := range []string{"g-1", "g-2"} {
			t.Run(kind+" "+name, func(t *testing.T) {
				w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 2, Min: 1})
				spoil(w, name)
				w.Run(hour)
				wantDeleted(t, w, name)
				w.Want("orders", len(w.Orders), 0)
			})
		}
	}
	w := pt.NewWorld(t, pt.Group{ID: "g", Nodes: 2, Min: 1})
	w.Fill("g-1")
	cordon(w, "g-1")
	w.WantRest(hour)
}

func TestBrakeAndDrainBudgetCountManagedNodes(t *testing.T) {
	besideUnmanaged := func() *pt.World {
		w := sparseWorld(t, 10, pt.App{Grace: minute})
		for i := range 100 {
			w.AddNode("fargate-"+strconv.Itoa(i), pt.Group{ID: "none", Taint: "fargate"})
		}
		return w
	}
	w := besideUnmanaged()
	for i := range 10 {
		w.SetReady(fmt.Sprint("g-", i+1), false)
	}
	w.WantRest(2 * hour)
	w.WantReason(reason.ClusterUnhealthy)

	w = besideUnmanaged()
	w.Run(minute)
	w.Want("managed nodes", int(w.Plan.GetManagedNodes()), 10)
	w.Run(hour)
	w.Want("most drains at once", w.MostDrains, 1)
	w.WantSizes(pt.Sizes{"g": 1})
}
