// Package installed reaches the backend that the chart has installed in a cluster, with only a kubeconfig.
//
// Requests go through the API server's service proxy. They carry a short-lived token of a service account that has no
// rights, which shows the backend that RBAC allows them. The user's own credential goes no further than the API server.
package installed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

const (
	// UsualNamespace is where the manual installs the chart.
	UsualNamespace = "plimsoll"
	// readerLabels select the Service for readers. The service account and the Role have its name.
	readerLabels = "app.kubernetes.io/name=plimsoll,app.kubernetes.io/component=reader"
)

// Find returns the backend of the first of the namespaces that has one. An empty namespace stands for all.
func Find(ctx context.Context, config *rest.Config, namespaces ...string) (*Backend, error) {
	web, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	core, err := corev1client.NewForConfigAndClient(config, web)
	if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	service, err := findService(ctx, core, namespaces)
	if err != nil {
		return nil, err
	}
	proxy := core.RESTClient().Get().Namespace(service.Namespace).Resource("services").Name("https:" + service.Name + ":https").SubResource("proxy").URL()
	proxy.RawQuery = ""
	return &Backend{namespace: service.Namespace, name: service.Name, proxy: proxy, core: core, web: web}, nil
}

func findService(ctx context.Context, core corev1client.ServicesGetter, namespaces []string) (*corev1.Service, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	missing := errors.New("the cluster has no backend that admits readers: install the chart with backend.clusterReaders, " +
		"name its namespace with --plimsoll-namespace, or reach a backend elsewhere with --backend")
	for i, namespace := range namespaces {
		list, err := core.Services(namespace).List(ctx, metav1.ListOptions{LabelSelector: readerLabels})
		switch {
		case apierrors.IsForbidden(err) && i == 0:
			missing = lacksRight(err, namespace, "plimsoll-reader")
		case apierrors.IsForbidden(err):
		case err != nil:
			return nil, fmt.Errorf("cannot ask the kubeconfig's cluster for its backend: %w; for a backend elsewhere, pass --backend or --insecure", err)
		case len(list.Items) == 1:
			return &list.Items[0], nil
		case len(list.Items) > 1:
			return nil, several(list.Items)
		}
	}
	return nil, missing
}

func several(services []corev1.Service) error {
	var names []string
	for _, service := range services {
		names = append(names, service.Namespace+"/"+service.Name)
	}
	slices.Sort(names)
	return fmt.Errorf("the cluster has several backends (%s): choose one with --plimsoll-namespace or --backend", strings.Join(names, ", "))
}

// lacksRight follows the API server's words, which name the user and the right, with how to get it.
func lacksRight(err error, namespace, role string) error {
	return fmt.Errorf("%w\nAn administrator can grant that: kubectl -n %s create rolebinding NAME --role %s --user USER", err, namespace, role)
}
