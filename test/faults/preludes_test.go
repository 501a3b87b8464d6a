package faults

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// This file sets the stage for the causes of replacement that need one.

// leastMaxAge is twice the config file's provisionTimeout.
const leastMaxAge = 48 * time.Second

const noEvictions = `
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: load}
spec: {maxUnavailable: 0, selector: {matchLabels: {app: load}}}`

// forbidEvictions fills the nodes with pods whose budget allows no eviction.
func (r *rig) forbidEvictions() (group, node string, undo func()) {
	r.scale(podsPerNode*nodesFor(r.replicas) - 1)
	r.awaitSettled()
	r.cluster.MustApply(r.t, noEvictions)
	budgets := r.cluster.Client.PolicyV1().PodDisruptionBudgets(corev1.NamespaceDefault)
	group, node, _ = r.drawVictim()
	return group, node, func() { r.must(budgets.Delete(r.t.Context(), "load", metav1.DeleteOptions{})) }
}

// awaitOldNode returns the oldest node but the anchor's, once a maxAge can apply to it.
func (r *rig) awaitOldNode() (group, node string, undo func()) {
	anchor, err := r.cluster.Client.CoreV1().Pods(corev1.NamespaceDefault).Get(r.t.Context(), "anchor", metav1.GetOptions{})
	r.must(err)
	var nodes corev1.NodeList
	r.must(r.cluster.Objects.List(r.t.Context(), &nodes))
	others := slices.DeleteFunc(nodes.Items, func(n corev1.Node) bool { return n.Name == anchor.Spec.NodeName })
	oldest := slices.MinFunc(others, func(a, b corev1.Node) int { return cmp.Compare(a.CreationTimestamp.Unix(), b.CreationTimestamp.Unix()) })
	time.Sleep(time.Until(oldest.CreationTimestamp.Add(leastMaxAge * 9 / 10)))
	group, _, _ = strings.Cut(oldest.Name, "-")
	return group, oldest.Name, func() { r.configureGroup("") }
}

// fallBack has east stand in with one node for west, which outranks it and is over its quota.
func (r *rig) fallBack() (group, node string, undo func()) {
	r.scale(podsPerNode*minNodes - 1)
	r.awaitSettled()
	before := r.cloud.group("east").Instances
	r.configureGroup("{match: west, priority: 1}")
	r.must(r.cloud.sim.SetFaults("west", sim.Faults{Quota: true}))
	r.scale(podsPerNode*(minNodes+1) - 1)
	r.cloud.allow(1) // The trials of west are refused, and use none of this up.
	r.await("east stands in", r.podsSettled)
	added := slices.DeleteFunc(r.cloud.group("east").Instances, func(i cloudprovider.Instance) bool { return i.ID == before[0].ID })
	return "east", added[0].ID, func() { r.configureGroup("") }
}

// configureGroup replaces what it last added to the settings by group, and waits until the backend has read that.
func (r *rig) configureGroup(entry string) {
	const mark = "# This is the last entry.\n"
	old, err := os.ReadFile(r.configPath)
	r.must(err)
	text, _, _ := strings.Cut(string(old), mark)
	// A match that no group has shows in the backend's settings which version they are of.
	version := fmt.Sprint("version-", time.Now().UnixNano())
	text += fmt.Sprintf("%s    - {match: %s}\n    - %s\n", mark, version, cmp.Or(entry, "{match: none}"))
	r.must(os.WriteFile(r.configPath+".new", []byte(text), 0o600))
	r.must(os.Rename(r.configPath+".new", r.configPath))
	r.await("the backend reads its settings", func() error {
		reply, err := r.backend.Client.GetPlan(r.t.Context(), &plimsollv1.GetPlanRequest{View: plimsollv1.PlanView_PLAN_VIEW_SNAPSHOT})
		if !strings.Contains(reply.GetSnapshot().GetSettingsJson(), version) {
			return errors.Join(errors.New("it has the old ones"), err)
		}
		return nil
	})
}
