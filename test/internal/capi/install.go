// Package capi makes a test cluster into a management cluster, with Cluster API's own CRDs and
// either its own controllers or a stand-in that is quick to build.
package capi

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/tool"
)

var (
	// Current is the API as it ships.
	Current = schema.GroupVersion{Group: "cluster.x-k8s.io", Version: "v1beta2"}
	// Old has the v1beta1 schemas. A group of its own lets it share a cluster with Current, and no conversion webhook.
	Old = schema.GroupVersion{Group: "old.cluster.x-k8s.io", Version: "v1beta1"}

	infrastructure = schema.GroupVersion{Group: "infrastructure.cluster.x-k8s.io", Version: "v1"}
)

const infrastructureCRD = `
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: %[2]ss.infrastructure.cluster.x-k8s.io
  labels: {cluster.x-k8s.io/v1beta2: v1}
spec:
  group: infrastructure.cluster.x-k8s.io
  names: {kind: %[1]s, plural: %[2]ss}
  scope: Namespaced
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

// install applies the CRDs of the pinned module whose file names match, at one version.
func install(t testing.TB, c *cluster.Cluster, api schema.GroupVersion, patterns ...string) {
	t.Helper()
	folder := filepath.Join(tool.ModuleFolder(t, "tools/clusterapi", "sigs.k8s.io/cluster-api"), "core/config/crd/bases")
	for _, pattern := range patterns {
		c.InstallCRDs(t, filepath.Join(folder, pattern+".yaml"), func(crd *apiextensionsv1.CustomResourceDefinition) { keepOnly(api, crd) })
	}
}

func installInfrastructure(t testing.TB, c *cluster.Cluster) {
	t.Helper()
	for _, kind := range []string{"TestMachine", "TestMachineTemplate"} {
		c.MustApply(t, fmt.Sprintf(infrastructureCRD, kind, strings.ToLower(kind)))
	}
}

func keepOnly(api schema.GroupVersion, crd *apiextensionsv1.CustomResourceDefinition) {
	crd.Spec.Versions = slices.DeleteFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Name != api.Version })
	only := &crd.Spec.Versions[0]
	only.Storage, only.Deprecated, only.DeprecationWarning = true, false, nil
	crd.Spec.Group = strings.Replace(crd.Spec.Group, Current.Group, api.Group, 1)
	crd.Name = crd.Spec.Names.Plural + "." + crd.Spec.Group
}
