// Package crds holds the generated CustomResourceDefinition of WorkloadScaler.
package crds

import _ "embed"

// Manifest is the definition, as YAML.
//
//go:embed plimsoll.dev_workloadscalers.yaml
var Manifest string
