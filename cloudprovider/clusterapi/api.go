package clusterapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

// discoveryLife bounds how long a new CRD, or a version that has gone, stays unnoticed.
const discoveryLife = time.Minute

var errNotServed = fmt.Errorf("%w: the management cluster does not serve", cloudprovider.ErrMisconfigured)

// api reads and writes objects by kind, at whichever version the management cluster prefers.
type api struct {
	group     string
	dynamic   dynamic.Interface
	discovery rest.Interface

	mu     sync.Mutex
	served map[string]servedKinds
}

type servedKinds struct {
	resources map[string]schema.GroupVersionResource
	expires   time.Time
}

func newAPI(config *rest.Config, group string, log *slog.Logger) (*api, error) {
	config = dynamic.ConfigFor(config)
	config.WarningHandlerWithContext = &warnings{log: log}
	if config.QPS == 0 {
		config.QPS, config.Burst = 100, 200
	}
	client, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, err
	}
	return &api{group: group, dynamic: dynamic.New(client), discovery: client, served: map[string]servedKinds{}}, nil
}

// warnings logs each of the API server's warnings once. A deprecated version earns one on every read.
type warnings struct {
	log  *slog.Logger
	seen sync.Map
}

func (w *warnings) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	if _, repeated := w.seen.LoadOrStore(text, true); !repeated {
		w.log.Warn("the management cluster warns", "warning", text)
	}
}

// key returns the name of one of Cluster API's labels or annotations.
func (a *api) key(name string) string { return a.group + "/" + name }

func (a *api) resource(ctx context.Context, kind schema.GroupKind, namespace string) (dynamic.ResourceInterface, error) {
	a.mu.Lock()
	served := a.served[kind.Group]
	a.mu.Unlock()
	if time.Now().After(served.expires) {
		resources, err := a.discover(ctx, kind.Group)
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
		served = servedKinds{resources, time.Now().Add(discoveryLife)}
		if len(resources) > 0 {
			a.mu.Lock()
			a.served[kind.Group] = served
			a.mu.Unlock()
		}
	}
	resource, found := served.resources[kind.Kind]
	if !found {
		return nil, fmt.Errorf("%w %s", errNotServed, kind)
	}
	return a.dynamic.Resource(resource).Namespace(namespace), nil
}

// discover finds the most preferred version that serves each kind of an API group.
func (a *api) discover(ctx context.Context, group string) (map[string]schema.GroupVersionResource, error) {
	versions, err := getPath[metav1.APIGroup](ctx, a.discovery, "/apis", group)
	if err != nil {
		return nil, err
	}
	resources := map[string]schema.GroupVersionResource{}
	for _, version := range slices.Backward(versions.Versions) {
		list, err := getPath[metav1.APIResourceList](ctx, a.discovery, "/apis", group, version.Version)
		if err != nil {
			return nil, err
		}
		for _, resource := range list.APIResources {
			if !strings.Contains(resource.Name, "/") {
				resources[resource.Kind] = schema.GroupVersionResource{Group: group, Version: version.Version, Resource: resource.Name}
			}
		}
	}
	return resources, nil
}

func getPath[T any](ctx context.Context, client rest.Interface, path ...string) (reply T, err error) {
	result := client.Get().AbsPath(path...).Do(ctx)
	if err := result.Error(); err != nil {
		return reply, err
	}
	body, _ := result.Raw()
	err = json.Unmarshal(body, &reply)
	return reply, err
}

// core returns the client for one of Cluster API's own kinds.
func (a *api) core(ctx context.Context, kind, namespace string) (dynamic.ResourceInterface, error) {
	return a.resource(ctx, schema.GroupKind{Group: a.group, Kind: kind}, namespace)
}

func get[T any](ctx context.Context, a *api, kind schema.GroupKind, namespace, name string) (*T, error) {
	client, err := a.resource(ctx, kind, namespace)
	if err != nil {
		return nil, err
	}
	object, err := client.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return decode[T](object)
}

func list[T any](ctx context.Context, a *api, kind, namespace, selector string) ([]*T, error) {
	client, err := a.core(ctx, kind, namespace)
	// MachinePools are an optional feature.
	if kind == kindPool && errors.Is(err, errNotServed) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	objects, err := client.List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	decoded := make([]*T, len(objects.Items))
	for i := range objects.Items {
		if decoded[i], err = decode[T](&objects.Items[i]); err != nil {
			return nil, err
		}
	}
	return decoded, nil
}

// change is a merge patch. With a resource version, it applies only to that version.
type change struct {
	Metadata metadataChange `json:"metadata"`
	Spec     *specChange    `json:"spec,omitempty"`
}

type metadataChange struct {
	ResourceVersion string `json:"resourceVersion,omitempty"`
	// A nil value removes the annotation.
	Annotations map[string]*string `json:"annotations,omitempty"`
}

type specChange struct {
	Replicas int `json:"replicas"`
}

func (a *api) patch(ctx context.Context, kind string, object metav1.Object, c change) error {
	client, err := a.core(ctx, kind, object.GetNamespace())
	if err != nil {
		return err
	}
	body, err := json.Marshal(c)
	if err != nil {
		return err
	}
	_, err = client.Patch(ctx, object.GetName(), types.MergePatchType, body, metav1.PatchOptions{FieldManager: "plimsoll"})
	return err
}

// classify wraps the API server's definite answers in the contract's errors, and leaves the rest alone.
func classify(err error) error {
	var kind error
	switch {
	case apierrors.IsConflict(err):
		kind = cloudprovider.ErrConflict
	case apierrors.IsTooManyRequests(err):
		kind = cloudprovider.ErrThrottled
	case apierrors.IsUnauthorized(err), apierrors.IsForbidden(err):
		kind = cloudprovider.ErrMisconfigured
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		kind = cloudprovider.ErrRefused
	default:
		return err
	}
	return fmt.Errorf("%w: %w", kind, err)
}
