package watch

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/trim"
)

// unpacking is a cache that holds its pods packed, and hands them out as corev1.Pods.
type unpacking struct{ cache.Cache }

func (c unpacking) pods(ctx context.Context) (toolscache.Indexer, error) {
	informer, err := c.GetInformer(ctx, &corev1.Pod{})
	if err != nil {
		return nil, err
	}
	return informer.(toolscache.SharedIndexInformer).GetIndexer(), nil
}

func (c unpacking) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	pod, isPod := object.(*corev1.Pod)
	if !isPod {
		return c.Cache.Get(ctx, key, object, options...)
	}
	pods, err := c.pods(ctx)
	if err != nil {
		return err
	}
	packed, found, err := pods.GetByKey(key.String())
	if err != nil || !found {
		return errors.Join(err, apierrors.NewNotFound(corev1.Resource("pods"), key.Name))
	}
	packed.(*trim.PackedPod).Unpack(&corev1.Pod{}).DeepCopyInto(pod)
	return nil
}

func (c unpacking) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	podList, isPods := list.(*corev1.PodList)
	if !isPods {
		return c.Cache.List(ctx, list, options...)
	}
	wanted := (&client.ListOptions{}).ApplyOptions(options)
	if wanted.FieldSelector != nil || wanted.Limit > 0 {
		return errors.New("cached pods can be listed only by namespace and labels")
	}
	pods, err := c.pods(ctx)
	if err != nil {
		return err
	}
	var packed []any
	if wanted.Namespace == "" {
		packed = pods.List()
	} else if packed, err = pods.ByIndex(toolscache.NamespaceIndex, wanted.Namespace); err != nil {
		return err
	}
	podList.Items = make([]corev1.Pod, 0, len(packed))
	for _, item := range packed {
		var pod corev1.Pod
		item.(*trim.PackedPod).Unpack(&pod)
		if wanted.LabelSelector == nil || wanted.LabelSelector.Matches(labels.Set(pod.Labels)) {
			podList.Items = append(podList.Items, pod)
		}
	}
	if shared := wanted.UnsafeDisableDeepCopy; shared == nil || !*shared {
		podList.Items = podList.DeepCopy().Items
	}
	return nil
}
