package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

// GroupLabel names the group on each Node that a Registrar makes.
const GroupLabel = "test.plimsoll.dev/group"

// Machines says which machines exist, for a Registrar.
type Machines struct {
	// List is a Provider's NodeGroups, or the like. While it fails, or a group is unread, Nodes stay.
	List func(context.Context) ([]cloudprovider.NodeGroup, error)
	// LeaveNodes keeps a Node after its instance has gone, as where no cloud controller manager runs.
	LeaveNodes bool
}

// Registrar gives each running instance a Node, and notes the pods that lose theirs.
type Registrar struct {
	cluster  *Cluster
	machines Machines
	// known is keyed by provider ID. Only the registrar's own loop uses it.
	known map[string]*machine
	stop  func()

	mu     sync.Mutex
	killed []string
}

type machine struct {
	group, node string
	// lost is set once the machine or its Node has gone, and its pods have been noted.
	lost bool
}

// Register runs a Registrar until the test ends, and fails the test if a pod lost its node.
func (c *Cluster) Register(t testing.TB, machines Machines) *Registrar {
	r := c.StartRegistrar(t.Context(), machines, t.Logf)
	t.Cleanup(func() {
		r.Stop()
		if killed := r.Killed(); len(killed) > 0 {
			t.Errorf("nodes vanished under pods that were not evicted: %v", killed)
		}
	})
	return r
}

// StartRegistrar runs a Registrar until ctx ends or Stop is called. The API server's refusals go to logf.
func (c *Cluster) StartRegistrar(ctx context.Context, machines Machines, logf func(string, ...any)) *Registrar {
	ctx, cancel := context.WithCancel(ctx)
	var loop sync.WaitGroup
	r := &Registrar{cluster: c, machines: machines, known: map[string]*machine{}, stop: func() { cancel(); loop.Wait() }}
	loop.Go(func() {
		for ctx.Err() == nil {
			if err := r.reconcile(ctx); err != nil && ctx.Err() == nil {
				logf("registrar: %v", err)
			}
			time.Sleep(200 * time.Millisecond)
		}
	})
	return r
}

// Stop returns once the registrar has stopped. Its Nodes stay.
func (r *Registrar) Stop() { r.stop() }

// Killed lists the pods that were neither evicted nor finished when their instance or Node went.
// DaemonSet and static pods do not count.
func (r *Registrar) Killed() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.killed)
}

func (r *Registrar) reconcile(ctx context.Context) error {
	if err := r.noticeDeletedNodes(ctx); err != nil {
		return err
	}
	listCtx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	groups, unreachable := r.machines.List(listCtx)
	for _, group := range groups {
		if unreachable != nil || group.Err != nil {
			continue
		}
		if err := r.reconcileGroup(ctx, group); err != nil {
			return fmt.Errorf("group %s: %w", group.ID, err)
		}
	}
	return nil
}

func (r *Registrar) reconcileGroup(ctx context.Context, group cloudprovider.NodeGroup) error {
	alive := map[string]bool{}
	for _, instance := range group.Instances {
		id := cmp.Or(instance.ProviderID, instance.ID)
		alive[id] = instance.State != cloudprovider.InstanceDeleting
		if instance.State == cloudprovider.InstanceRunning && instance.Failure == nil && r.known[id] == nil {
			if err := r.register(ctx, group, instance.Offering, id); err != nil {
				return err
			}
		}
	}
	for id, m := range r.known {
		if m.group == group.ID && !alive[id] && !m.lost {
			if err := r.retire(ctx, m); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Registrar) register(ctx context.Context, group cloudprovider.NodeGroup, offering, providerID string) error {
	template := *cmp.Or(group.Template, &cloudprovider.NodeTemplate{})
	labels := map[string]string{GroupLabel: dnsLabel(group.ID)}
	maps.Copy(labels, template.Labels)
	template.Labels = labels
	if group.Catalogue != nil {
		if at := slices.IndexFunc(group.Catalogue.Offerings, func(o cloudprovider.Offering) bool { return o.ID == offering }); at >= 0 {
			addOffering(&template, group.Catalogue.Offerings[at])
		}
	}
	name := NodeName(group.ID, providerID)
	if err := r.cluster.AddNode(ctx, name, providerID, template); err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	r.known[providerID] = &machine{group: group.ID, node: name}
	return nil
}

// addOffering gives a node its offering's size and taints, and of its labels only those that a kubelet or a cloud controller sets.
func addOffering(template *cloudprovider.NodeTemplate, offering cloudprovider.Offering) {
	own := cmp.Or(offering.Template, &cloudprovider.NodeTemplate{})
	for key, value := range own.Labels {
		if strings.Contains(key, "kubernetes.io/") {
			template.Labels[key] = value
		}
	}
	allocatable := map[string]string{}
	maps.Copy(allocatable, template.Allocatable)
	maps.Copy(allocatable, own.Allocatable)
	template.Allocatable, template.Taints = allocatable, slices.Concat(template.Taints, own.Taints)
}

func (r *Registrar) noticeDeletedNodes(ctx context.Context) error {
	nodes := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "NodeList"}}
	if err := r.cluster.Objects.List(ctx, nodes); err != nil {
		return err
	}
	present := map[string]bool{}
	for _, node := range nodes.Items {
		present[node.Name] = true
	}
	for _, m := range r.known {
		if !m.lost && !present[m.node] {
			if err := r.retire(ctx, m); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Registrar) retire(ctx context.Context, m *machine) error {
	var pods corev1.PodList
	if err := r.cluster.Objects.List(ctx, &pods, client.MatchingFields{"spec.nodeName": m.node}); err != nil {
		return err
	}
	m.lost = true
	r.mu.Lock()
	for _, pod := range pods.Items {
		if needsItsNode(&pod) {
			r.killed = append(r.killed, fmt.Sprintf("%s/%s on %s", pod.Namespace, pod.Name, m.node))
		}
	}
	r.mu.Unlock()
	if r.machines.LeaveNodes {
		return nil
	}
	return client.IgnoreNotFound(r.cluster.Client.CoreV1().Nodes().Delete(ctx, m.node, metav1.DeleteOptions{}))
}

// needsItsNode does not use the product's drain rules, because it is the check on them.
func needsItsNode(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	return pod.DeletionTimestamp == nil &&
		pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed &&
		(owner == nil || owner.Kind != "DaemonSet") &&
		!metav1.HasAnnotation(pod.ObjectMeta, corev1.MirrorPodAnnotationKey)
}

// NodeName returns the name that a Registrar gives an instance's Node.
func NodeName(group, providerID string) string {
	group, name := dnsLabel(path.Base(group)), dnsLabel(path.Base(providerID))
	if strings.Contains(name, group) {
		return name
	}
	return dnsLabel(group + "-" + name)
}

var notAlphanumeric = regexp.MustCompile(`[^a-z0-9]+`)

func dnsLabel(text string) string {
	text = notAlphanumeric.ReplaceAllString(strings.ToLower(text), "-")
	return strings.Trim(text[max(0, len(text)-63):], "-")
}
