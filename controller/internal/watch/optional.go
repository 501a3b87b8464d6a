package watch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/sleep"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/capacity"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/podgroup"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/trim"
)

// +kubebuilder:rbac:groups="",resources=podtemplates,verbs=list;watch
// +kubebuilder:rbac:groups=autoscaling.x-k8s.io,resources=provisioningrequests;capacitybuffers,verbs=list;watch
// +kubebuilder:rbac:groups=scheduling.k8s.io,resources=podgroups;workloads,verbs=list;watch

const (
	// optionalInterval is how often the optional APIs are looked for. That takes one request, and one for each version of theirs that is served.
	optionalInterval = 15 * time.Second
	// optionalPatience bounds each step of starting to follow one. The first snapshot waits for them.
	optionalPatience = 30 * time.Second
)

// lookBackoff paces the looks while discovery fails. Until one succeeds, the backend may be planning without gangs and bookings.
var lookBackoff = wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Cap: optionalInterval, Steps: math.MaxInt}

// optionalAPI is a resource that a cluster may lack, gain or lose, and that the controller may have no right to.
type optionalAPI struct {
	schema.GroupResource

	// versions has the preferred one first.
	versions []string
	// answered is set if the objects name PodTemplates, and get a status.
	answered bool
	// following is nil unless it has been read. It has ended once it can be read no longer.
	following context.Context
	store     toolscache.Store
	ended     chan struct{}
}

// Optional follows pod groups, ProvisioningRequests and CapacityBuffers where the cluster has them. Unlike the other
// kinds, they never keep the watch from vouching for the cluster, but for the first look.
type Optional struct {
	Cluster kubernetes.Interface
	Objects dynamic.Interface
	// DryRun is set if no status will be written.
	DryRun bool
	// Report gets why an API that is there cannot be used, or nil, after each look.
	Report func(error)

	watch     *Watch
	templates optionalAPI
	apis      []*optionalAPI
}

// FollowOptional starts to follow the optional APIs, until the context ends.
func (w *Watch) FollowOptional(ctx context.Context, o *Optional) {
	o.watch, o.templates.GroupResource = w, corev1.Resource("podtemplates")
	o.apis = []*optionalAPI{
		{GroupResource: schema.GroupResource{Group: podgroup.Workloads.Group, Resource: "podgroups"}, versions: []string{"v1beta1", "v1alpha3", "v1alpha2"}},
		{GroupResource: podgroup.Workloads.GroupResource(), versions: []string{podgroup.Workloads.Version}},
		{GroupResource: schema.GroupResource{Group: capacity.Group, Resource: "provisioningrequests"}, versions: []string{"v1", "v1beta1"}, answered: true},
		{GroupResource: schema.GroupResource{Group: capacity.Group, Resource: "capacitybuffers"}, versions: []string{"v1beta1", "v1alpha1"}, answered: true},
	}
	var looked atomic.Bool
	w.change(func() { w.synced["optional"] = looked.Load })
	go func() {
		for backoff := lookBackoff; ctx.Err() == nil; {
			complete, err := o.look(ctx)
			if ctx.Err() == nil {
				o.Report(err)
			}
			looked.Store(true)
			pause := backoff.Step()
			if complete {
				pause, backoff = optionalInterval, lookBackoff
			}
			sleep.For(ctx, pause)
		}
	}()
}

// look starts to follow the APIs that have appeared. It is not complete if the cluster failed to say which it serves.
func (o *Optional) look(ctx context.Context) (complete bool, failure error) {
	// The templates go last, or the requests would be failed for the lack of them.
	for _, api := range append(slices.Clip(o.apis), &o.templates) {
		o.forgetIfEnded(api)
	}
	var groups metav1.APIGroupList
	if err := o.Cluster.Discovery().RESTClient().Get().AbsPath("/apis").Timeout(optionalPatience).Do(ctx).Into(&groups); err != nil {
		o.watch.log.Debug("cannot look for new APIs", "error", err)
		return false, nil
	}
	served := metav1.ExtractGroupVersions(&groups)
	complete = true
	for _, api := range o.apis {
		if api.following != nil {
			continue
		}
		switch version, err := o.bestVersion(ctx, api, served); {
		case err != nil:
			o.watch.log.Debug("cannot look for new APIs", "error", err)
			complete = false
		case version != "":
			failure = errors.Join(failure, o.start(ctx, api, api.WithVersion(version)))
		}
	}
	return complete, failure
}

// bestVersion returns "" if none of the served group versions has the resource.
func (o *Optional) bestVersion(ctx context.Context, api *optionalAPI, served []string) (string, error) {
	for _, version := range api.versions {
		if resource := api.WithVersion(version); slices.Contains(served, resource.GroupVersion().String()) {
			if found, err := serves(ctx, o.Cluster.Discovery(), resource); found || err != nil {
				return version, err
			}
		}
	}
	return "", nil
}

// serves returns an error if the cluster may give another answer the next time.
func serves(ctx context.Context, apis discovery.DiscoveryInterface, resource schema.GroupVersionResource) (bool, error) {
	var list metav1.APIResourceList
	err := apis.RESTClient().Get().AbsPath("/apis", resource.Group, resource.Version).Timeout(optionalPatience).Do(ctx).Into(&list)
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return false, nil
	}
	return slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == resource.Resource }), err
}

func (o *Optional) start(ctx context.Context, api *optionalAPI, resource schema.GroupVersionResource) error {
	if !api.answered {
		return o.follow(ctx, api, resource)
	}
	if err := o.mayAnswer(ctx, api); err != nil {
		return err
	}
	if o.templates.following == nil {
		if err := o.follow(ctx, &o.templates, o.templates.WithVersion("v1")); err != nil {
			return err
		}
	}
	return o.follow(o.templates.following, api, resource)
}

// mayAnswer keeps nodes from being bought for a request that could never be told so.
func (o *Optional) mayAnswer(ctx context.Context, api *optionalAPI) error {
	if o.DryRun {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, optionalPatience)
	defer cancel()
	review, err := o.Cluster.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: "patch", Group: api.Group, Resource: api.Resource, Subresource: "status",
		}},
	}, metav1.CreateOptions{})
	if err == nil && !review.Status.Allowed {
		err = errors.New("it is forbidden")
	}
	if err != nil {
		return fmt.Errorf("patching the status of %s: %w", api.GroupResource, err)
	}
	return nil
}

// follow returns once the objects have been read. It then keeps them up to date for as long as they are served and may be read.
func (o *Optional) follow(ctx context.Context, api *optionalAPI, resource schema.GroupVersionResource) error {
	ctx, end := context.WithCancelCause(ctx)
	var read atomic.Bool
	objects := o.Objects.Resource(resource)
	store, informer := toolscache.NewInformerWithOptions(toolscache.InformerOptions{
		ObjectType: &unstructured.Unstructured{}, Transform: o.decode,
		ListerWatcher: &toolscache.ListWatch{
			WatchFuncWithContext: objects.Watch,
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				list, err := objects.List(ctx, options)
				if err != nil && (!read.Load() || apierrors.IsNotFound(err) || apierrors.IsForbidden(err)) {
					end(err)
				}
				return list, err
			},
		},
		Handler: toolscache.ResourceEventHandlerFuncs{
			AddFunc: func(object any) { o.replace(nil, object) }, UpdateFunc: o.replace, DeleteFunc: func(object any) { o.replace(object, nil) },
		},
	})
	ended := make(chan struct{})
	api.following, api.store, api.ended = ctx, store, ended
	go func() {
		defer close(ended)
		informer.RunWithContext(ctx)
	}()
	impatience := time.AfterFunc(optionalPatience, func() { end(context.DeadlineExceeded) })
	defer impatience.Stop()
	if !toolscache.WaitFor(ctx, "", informer.HasSyncedChecker()) {
		o.forgetIfEnded(api)
		return fmt.Errorf("reading %s: %w", api.GroupResource, context.Cause(ctx))
	}
	read.Store(true)
	o.watch.log.Info("following an optional API", "resource", api.String(), "version", resource.Version)
	return nil
}

func (o *Optional) forgetIfEnded(api *optionalAPI) {
	if api.following == nil || api.following.Err() == nil {
		return
	}
	<-api.ended
	for _, object := range api.store.List() {
		o.replace(object, nil)
	}
	api.following, api.store = nil, nil
}

// decoded is what an informer holds of an object: its name, and the trimmed objects that it stands for.
type decoded struct {
	metav1.PartialObjectMetadata

	objects []runtime.Object
}

func (o *Optional) decode(object any) (any, error) {
	whole, isWhole := object.(*unstructured.Unstructured)
	if !isWhole {
		return object, nil
	}
	result := &decoded{}
	result.Namespace, result.Name, result.ResourceVersion = whole.GetNamespace(), whole.GetName(), whole.GetResourceVersion()
	typed, err := typedObjects(whole)
	if err != nil {
		o.watch.log.Warn("an object is malformed, and is left alone", "kind", whole.GetKind(), "namespace", result.Namespace, "name", result.Name, "error", err)
		return result, nil
	}
	for _, each := range typed {
		result.objects = append(result.objects, trim.Object(each))
	}
	return result, nil
}

func typedObjects(whole *unstructured.Unstructured) (objects []runtime.Object, err error) {
	data, err := whole.MarshalJSON()
	if err != nil {
		return nil, err
	}
	if kind := whole.GroupVersionKind(); podgroup.Holds(kind) {
		groups, err := podgroup.Read(kind, data)
		for _, group := range groups {
			objects = append(objects, group)
		}
		return objects, err
	}
	object := cmp.Or[runtime.Object](capacity.New(whole.GroupVersionKind()), &corev1.PodTemplate{})
	return []runtime.Object{object}, json.Unmarshal(data, object)
}

// replace takes nil for an object that was not there, or is no longer.
func (o *Optional) replace(old, latest any) {
	if missed, ok := old.(toolscache.DeletedFinalStateUnknown); ok {
		old = missed.Obj
	}
	o.watch.change(func() {
		if d, ok := old.(*decoded); ok {
			for _, object := range d.objects {
				o.watch.cluster.Delete(object)
			}
		}
		if d, ok := latest.(*decoded); ok {
			for _, object := range d.objects {
				o.watch.cluster.Set(object)
			}
		}
	})
}

// Request returns the trimmed ProvisioningRequest or CapacityBuffer with a workload's key, or nil.
func (w *Watch) Request(key string) runtime.Object {
	kind, rest, _ := strings.Cut(key, "/")
	namespace, name, _ := strings.Cut(rest, "/")
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.cluster.Request(kind, namespace, name)
}

// Template returns a trimmed PodTemplate, or nil.
func (w *Watch) Template(namespace, name string) *corev1.PodTemplate {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.cluster.Template(namespace, name)
}
