package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/crds"
)

type schema = apiextensionsv1.JSONSchemaProps

func writeScaler(p *page) error {
	var definition apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal([]byte(crds.Manifest), &definition); err != nil {
		return err
	}
	version := definition.Spec.Versions[0]
	root := version.Schema.OpenAPIV3Schema
	p.blockf("# WorkloadScaler\n\n%s", prose(root.Description))
	p.blockf("Its `apiVersion` is `%s/%s`. [Workloads](../workloads.md) has examples, and `kubectl explain workloadscaler` has this text.", definition.Spec.Group, version.Name)
	for _, part := range []string{"spec", "status"} {
		p.blockf("## %s", part)
		p.table("Field", "Type", "Meaning")
		writeProperties(p, "", root.Properties[part])
	}
	return nil
}

func writeProperties(p *page, prefix string, parent schema) {
	for _, name := range slices.Sorted(maps.Keys(parent.Properties)) {
		field, path := parent.Properties[name], prefix+name
		kind := schemaType(field)
		if slices.Contains(parent.Required, name) {
			kind += ", required"
		}
		p.row(code(path), kind, prose(field.Description)+schemaRules(field))
		if field.Items != nil {
			field, path = *field.Items.Schema, path+"[]"
		}
		if !isLabelSelector(field) {
			writeProperties(p, path+".", field)
		}
	}
}

func isLabelSelector(s schema) bool {
	_, has := s.Properties["matchExpressions"]
	return has
}

func schemaType(s schema) string {
	switch {
	case len(s.Enum) > 0:
		var values []string
		for _, value := range s.Enum {
			values = append(values, code(strings.Trim(string(value.Raw), `"`)))
		}
		return strings.Join(values, " or ")
	case s.Items != nil:
		return "list of " + schemaType(*s.Items.Schema)
	case isLabelSelector(s):
		return "label selector"
	case s.Format == "date-time":
		return "time"
	case s.XIntOrString && (s.Pattern == "" || strings.Contains(s.Pattern, "%")):
		return "count or percentage"
	case s.Type == "":
		return "quantity"
	default:
		return s.Type
	}
}

func schemaRules(s schema) (rules string) {
	switch {
	case s.Minimum != nil && s.Maximum != nil:
		rules = fmt.Sprintf(" From %.0f to %.0f.", *s.Minimum, *s.Maximum)
	case s.Minimum != nil:
		rules = fmt.Sprintf(" At least %.0f.", *s.Minimum)
	}
	if s.Default != nil {
		rules += " The default is " + code(strings.Trim(string(s.Default.Raw), `"`)) + "."
	}
	return rules
}
