package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Apply applies YAML manifests in order, server-side and strictly. The namespace defaults to "default".
// A CustomResourceDefinition is served by the time that the next manifest is applied.
func (c *Cluster) Apply(ctx context.Context, manifests string) error {
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifests))
	for {
		object := &unstructured.Unstructured{}
		err := decoder.Decode(&object.Object)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case len(object.Object) == 0:
			continue
		}
		if err := c.applyObject(ctx, object); err != nil {
			return fmt.Errorf("apply %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
}

// MustApply is Apply for a test, which fails if a manifest is refused.
func (c *Cluster) MustApply(t testing.TB, manifests string) {
	t.Helper()
	if err := c.Apply(t.Context(), manifests); err != nil {
		t.Fatal(err)
	}
}

func (c *Cluster) applyObject(ctx context.Context, object *unstructured.Unstructured) error {
	namespaced, err := c.Objects.IsObjectNamespaced(object)
	if err != nil {
		return err
	}
	if namespaced && object.GetNamespace() == "" {
		object.SetNamespace(metav1.NamespaceDefault)
	}
	err = c.Objects.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("test"), client.ForceOwnership)
	if err != nil || object.GetKind() != "CustomResourceDefinition" {
		return err
	}
	return c.WaitFor(ctx, func() error { return c.served(object) })
}

// served returns nil once discovery lists the kind that a CustomResourceDefinition defines.
func (c *Cluster) served(definition *unstructured.Unstructured) error {
	resource := schema.ParseGroupResource(definition.GetName())
	// Unless it is asked for a version, the mapper looks for no new one in a group that it knows.
	var version string
	versions, _, _ := unstructured.NestedSlice(definition.Object, "spec", "versions")
	for _, each := range versions {
		if fields, _ := each.(map[string]any); fields["served"] == true {
			version, _ = fields["name"].(string)
		}
	}
	_, err := c.Objects.RESTMapper().KindsFor(resource.WithVersion(version))
	return err
}
