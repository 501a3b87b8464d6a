package scheduler

import (
	"context"
	"fmt"
	"reflect"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// store writes the world to the API server. Pods go first, because their claims need their UIDs.
func store(ctx context.Context, api client.Client, w *world) error {
	if err := each(w.pods, func(pod *corev1.Pod) error { return create(ctx, api, pod) }); err != nil {
		return err
	}
	uids := map[string]types.UID{}
	for _, pod := range w.pods {
		uids[pod.Name] = pod.UID
	}
	return each(w.objects, func(object client.Object) error {
		owners := object.GetOwnerReferences()
		for i := range owners {
			owners[i].UID = uids[owners[i].Name]
		}
		return create(ctx, api, object)
	})
}

// create stores an object with its status. One with a deletion time is left terminating.
func create(ctx context.Context, api client.Client, object client.Object) error {
	terminating := object.GetDeletionTimestamp() != nil
	if terminating {
		object.SetDeletionTimestamp(nil)
		object.SetFinalizers([]string{"example.com/hold"})
	}
	created := object.DeepCopyObject().(client.Object)
	err := api.Create(ctx, created)
	object.SetUID(created.GetUID())
	// Only a Node is created with its status.
	if _, isNode := object.(*corev1.Node); err == nil && !isNode {
		if status := statusOf(object); status.IsValid() && !status.IsZero() {
			statusOf(created).Set(status)
			err = api.Status().Update(ctx, created)
		}
	}
	if err == nil && terminating {
		err = api.Delete(ctx, created, client.GracePeriodSeconds(3600))
	}
	if err != nil {
		return fmt.Errorf("create %T %s: %w", object, object.GetName(), err)
	}
	return nil
}

func statusOf(object client.Object) reflect.Value {
	return reflect.ValueOf(object).Elem().FieldByName("Status")
}

// load reads back every object that scheduling depends on, with the API server's defaults.
func load(ctx context.Context, api client.Client) ([]runtime.Object, error) {
	var objects []runtime.Object
	lists := []client.ObjectList{
		&corev1.NamespaceList{}, &corev1.NodeList{}, &corev1.PodList{}, &corev1.PersistentVolumeList{}, &corev1.PersistentVolumeClaimList{},
		&storagev1.StorageClassList{}, &storagev1.CSINodeList{}, &storagev1.CSIDriverList{}, &storagev1.CSIStorageCapacityList{}, &storagev1.VolumeAttachmentList{},
	}
	if hasDevices() {
		lists = append(lists, &resourcev1.DeviceClassList{}, &resourcev1.ResourceSliceList{}, &resourcev1.ResourceClaimList{}, &resourcev1.ResourceClaimTemplateList{})
	}
	for _, list := range lists {
		if err := api.List(ctx, list); err != nil {
			return nil, err
		}
		items, err := meta.ExtractList(list)
		if err != nil {
			return nil, err
		}
		objects = append(objects, items...)
	}
	return objects, nil
}

// erase removes what load returned, but for the namespaces.
func erase(ctx context.Context, api client.Client, objects []runtime.Object) error {
	return each(objects, func(stored runtime.Object) error {
		if _, isNamespace := stored.(*corev1.Namespace); isNamespace {
			return nil
		}
		object := stored.DeepCopyObject().(client.Object)
		if len(object.GetFinalizers()) > 0 {
			if err := api.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))); err != nil {
				return err
			}
		}
		return client.IgnoreNotFound(api.Delete(ctx, object, client.GracePeriodSeconds(0)))
	})
}

func each[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(8)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}
