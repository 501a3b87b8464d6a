// Package kubeconfig finds the way to a cluster as kubectl does.
package kubeconfig

import (
	"errors"
	"fmt"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// ErrNone means that no path was given and that there is nothing in the usual places.
var ErrNone = errors.New("kubeconfig: none found")

// Load returns the connection, and the namespace of the pod or of the kubeconfig's context.
// Without a path it tries $KUBECONFIG, ~/.kube/config and the pod's service account.
func Load(path string) (config *rest.Config, namespace string, err error) {
	return LoadContext(path, "")
}

// LoadContext is Load for a context other than the current one, if it names one.
func LoadContext(path, context string) (config *rest.Config, namespace string, err error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules, rules.WarnIfAllMissing = path, nil, false
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: context})
	if config, err = loader.ClientConfig(); err == nil {
		namespace, _, err = loader.Namespace()
	}
	switch {
	case clientcmd.IsEmptyConfig(err) && path != "":
		return nil, "", fmt.Errorf("kubeconfig: %s names no cluster in its current context", path)
	case clientcmd.IsEmptyConfig(err):
		return nil, "", ErrNone
	case err != nil:
		return nil, "", fmt.Errorf("kubeconfig: %w", err)
	}
	return config, namespace, nil
}
