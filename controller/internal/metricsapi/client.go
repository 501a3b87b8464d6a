// Package metricsapi reads the resource, custom and external metrics APIs, in batches.
//
// It decodes the few fields that it needs itself. They are the same in every version of each API, and
// the clients in k8s.io/metrics take no deadline for custom and external metrics.
package metricsapi

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/quantity"
)

// +kubebuilder:rbac:groups=metrics.k8s.io,resources=pods,verbs=list
// +kubebuilder:rbac:groups=custom.metrics.k8s.io,resources=*,verbs=get;list
// +kubebuilder:rbac:groups=external.metrics.k8s.io,resources=*,verbs=get;list

const (
	resourceGroup = "metrics.k8s.io"
	customGroup   = "custom.metrics.k8s.io"
	externalGroup = "external.metrics.k8s.io"
)

// Client reaches the three APIs. It is safe for concurrent use.
type Client struct {
	rest     rest.Interface
	mapper   meta.RESTMapper
	versions sync.Map // The preferred version of each group.
	cache    *cache
}

// New makes no call yet: any of the APIs may be installed later, or never.
// A custom or external metric is read once in each interval.
func New(config *rest.Config, transport *http.Client, mapper meta.RESTMapper, interval time.Duration) (*Client, error) {
	config = rest.CopyConfig(config)
	config.NegotiatedSerializer = scheme.Codecs.WithoutConversion()
	config.ContentType, config.AcceptContentTypes = "application/json", "application/json"
	// The cache's lanes are the limit. A rate limit would turn many scalers into late answers.
	config.QPS, config.RateLimiter = -1, nil
	client, err := rest.UnversionedRESTClientForConfigAndClient(config, transport)
	c := &Client{rest: client, mapper: mapper}
	c.cache = newCache(c.read, interval)
	return c, err
}

// query is one read. It is the key under which the answer is shared.
type query struct {
	group, namespace              string
	resource, name, metric        string
	labelSelector, metricSelector string
}

// answer is a list from any of the APIs.
type answer struct {
	Items []struct {
		PodUsage

		Metadata        objectName `json:"metadata"`
		DescribedObject objectName `json:"describedObject"`
		Value           Quantity   `json:"value"`
	} `json:"items"`
}

type objectName struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// PodUsage is a pod's sample from the resource metrics API.
type PodUsage struct {
	Timestamp  metav1.Time     `json:"timestamp"`
	Window     metav1.Duration `json:"window"`
	Containers []struct {
		Name  string              `json:"name"`
		Usage map[string]Quantity `json:"usage"`
	} `json:"containers"`
}

// Quantity is text that parses as a quantity.
type Quantity string

// UnmarshalJSON reads a string or a number.
func (q *Quantity) UnmarshalJSON(data []byte) error {
	if len(data) > 1 && data[0] == '"' {
		data = data[1 : len(data)-1]
	}
	*q = Quantity(data)
	_, err := quantity.Parse(string(*q))
	return err
}

func (c *Client) read(ctx context.Context, q query) (*indexed, error) {
	version, err := c.version(ctx, q.group)
	if err != nil {
		return nil, err
	}
	request := c.rest.Get().AbsPath("/apis", q.group, version).NamespaceIfScoped(q.namespace, q.namespace != "").Resource(q.resource)
	if q.name != "" {
		request = request.Name(q.name)
	}
	if q.metric != "" {
		request = request.SubResource(q.metric)
	}
	for name, selector := range map[string]string{"labelSelector": q.labelSelector, "metricLabelSelector": q.metricSelector} {
		if selector != "" {
			request = request.Param(name, selector)
		}
	}
	list, err := fetch[answer](ctx, request)
	if err != nil {
		if apierrors.IsNotFound(err) {
			c.versions.Delete(q.group) // The adapter may have been replaced by one of another version.
		}
		return nil, fmt.Errorf("%s: %w", q.group, err)
	}
	return index(list), nil
}

func (c *Client) version(ctx context.Context, group string) (string, error) {
	if known, found := c.versions.Load(group); found {
		return known.(string), nil
	}
	served, err := fetch[metav1.APIGroup](ctx, c.rest.Get().AbsPath("/apis", group))
	if apierrors.IsNotFound(err) {
		return "", fmt.Errorf("the cluster does not serve %s", group)
	} else if err != nil {
		return "", fmt.Errorf("%s: %w", group, err)
	}
	c.versions.Store(group, served.PreferredVersion.Version)
	return served.PreferredVersion.Version, nil
}

func fetch[T any](ctx context.Context, request *rest.Request) (*T, error) {
	result := request.MaxRetries(0).Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	body, _ := result.Raw()
	var decoded T
	if err := json.Unmarshal(body, &decoded); err != nil {
		return nil, fmt.Errorf("malformed answer: %w", err)
	}
	return &decoded, nil
}
