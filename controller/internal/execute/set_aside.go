package execute

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/sleep"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrecord"
)

// A pod's labels can be written through its status, and its spec cannot, so this right lets no image be changed.
// +kubebuilder:rbac:groups="",resources=pods/status,verbs=patch

const (
	hashLabel = appsv1.DefaultDeploymentUniqueLabelKey
	// putBackEvery is how soon a pod returns to its ReplicaSet once its node's drain is over, and putBackRetry the pause after a failure.
	putBackEvery   = time.Second
	putBackRetry   = 10 * time.Second
	relabelTimeout = 10 * time.Second
)

// unprunable keeps Argo CD from pruning a pod that has lost its owner and has an application's tracking label, as a chart's pods do.
// Each annotation is a list of options, of which the pod may have some of its own. They stay when a surge is undone,
// since the pod has no owner until its ReplicaSet has adopted it.
var unprunable = map[string]string{
	"argocd.argoproj.io/sync-options":    "Prune=false",
	"argocd.argoproj.io/compare-options": "IgnoreExtraneous",
}

// relabel writes the change to a pod's labels and annotations, on condition that the pod has not changed.
func relabel(ctx context.Context, cluster kubernetes.Interface, pod, changed *corev1.Pod) error {
	patch, err := patchBetween(pod, changed)
	if err != nil {
		return err
	}
	_, err = cluster.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}

// setAside is not cut short when its drain is called off: the write could then land after the look that should undo it.
func (e *Executor) setAside(ctx context.Context, pod *corev1.Pod, surge drainrecord.Surge) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), relabelTimeout)
	defer cancel()
	defer e.watchOver(pod)
	record, _ := json.Marshal(surge) // Strings and times always encode.
	aside := pod.DeepCopy()
	metav1.SetMetaDataLabel(&aside.ObjectMeta, hashLabel, drainrecord.SetAside)
	metav1.SetMetaDataAnnotation(&aside.ObjectMeta, drainrecord.SurgeAnnotation, string(record))
	for key, option := range unprunable {
		if own := pod.Annotations[key]; !slices.Contains(strings.Split(own, ","), option) {
			aside.Annotations[key] = strings.TrimPrefix(own+","+option, ",")
		}
	}
	return relabel(ctx, e.Cluster, pod, aside)
}

func (e *Executor) watchOver(pod *corev1.Pod) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.aside[keyOf(pod)] = pod
}

// putBack has a pod's ReplicaSet adopt it again, which then removes one replica, an unready one first.
// A pod whose ReplicaSet has been deleted would have gone with it, and is evicted.
func putBack(ctx context.Context, cluster kubernetes.Interface, pod *corev1.Pod) error {
	surge, aside := drainrecord.ReadSurge(pod)
	if !aside || pod.DeletionTimestamp != nil {
		return nil
	}
	set, err := cluster.AppsV1().ReplicaSets(pod.Namespace).Get(ctx, surge.ReplicaSet, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) || (err == nil && set.DeletionTimestamp != nil):
		return evict(ctx, cluster, pod)
	case err != nil:
		return err
	}
	restored := pod.DeepCopy()
	restored.Labels[hashLabel] = surge.Hash
	delete(restored.Annotations, drainrecord.SurgeAnnotation)
	return relabel(ctx, cluster, pod, restored)
}

func listSetAside(ctx context.Context, cluster kubernetes.Interface) ([]corev1.Pod, error) {
	list, err := cluster.CoreV1().Pods("").List(ctx, metav1.ListOptions{LabelSelector: hashLabel + "=" + drainrecord.SetAside})
	if err != nil {
		return nil, fmt.Errorf("listing the pods that are set aside: %w", err)
	}
	return list.Items, nil
}

// undoSurges puts back each pod that is set aside on a node with no drain, however that drain ended and whoever began it.
func (e *Executor) undoSurges(ctx context.Context) {
	pods, err := listSetAside(ctx, e.Cluster)
	for err != nil && ctx.Err() == nil {
		e.Log.Warn("cannot look for surges to undo", "error", err)
		sleep.For(ctx, putBackRetry)
		pods, err = listSetAside(ctx, e.Cluster)
	}
	for i := range pods {
		e.watchOver(&pods[i])
	}
	for ctx.Err() == nil {
		pause := putBackEvery
		for _, pod := range e.takeUndrained() {
			if err := e.undoSurge(ctx, pod); err != nil && !apierrors.IsNotFound(err) && ctx.Err() == nil {
				e.Log.Warn("cannot undo the surge", "pod", keyOf(pod), "error", err)
				e.watchOver(pod)
				pause = putBackRetry
			}
		}
		sleep.For(ctx, pause)
	}
}

// takeUndrained stops watching over the pods whose nodes are not known to be draining, and returns them.
func (e *Executor) takeUndrained() (pods []*corev1.Pod) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for key, pod := range e.aside {
		if !e.nodes[pod.Spec.NodeName].record.Draining() {
			delete(e.aside, key)
			pods = append(pods, pod)
		}
	}
	return pods
}

func (e *Executor) undoSurge(ctx context.Context, seen *corev1.Pod) error {
	pod, err := e.Cluster.CoreV1().Pods(seen.Namespace).Get(ctx, seen.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	// Just after a start, the watch may not have shown the node yet.
	node, err := e.Cluster.CoreV1().Nodes().Get(ctx, pod.Spec.NodeName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if drainrecord.Read(node).Draining() {
		e.watchOver(pod)
		return nil
	}
	return putBack(ctx, e.Cluster, pod)
}

// ReleasePods undoes every surge, and returns the keys of the pods.
func ReleasePods(ctx context.Context, cluster kubernetes.Interface, dryRun bool) (released []string, err error) {
	pods, err := listSetAside(ctx, cluster)
	for i := range pods {
		pod := &pods[i]
		var failure error
		if !dryRun {
			failure = putBack(ctx, cluster, pod)
		}
		if failure == nil {
			released = append(released, keyOf(pod))
		} else if !apierrors.IsNotFound(failure) {
			err = errors.Join(err, fmt.Errorf("pod %s: %w", keyOf(pod), failure))
		}
	}
	return released, err
}
