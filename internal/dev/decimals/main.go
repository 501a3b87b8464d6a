// Command decimals lets the quantities of a generated CRD be written as decimal numbers.
//
// An HPA accepts `tolerance: 0.05`, so a converted one must too. A CRD can say "number or string" only by
// leaving the type out, and controller-gen has no marker for validating such a field.
package main

import (
	"fmt"
	"os"
	"strings"

	"sigs.k8s.io/yaml"
)

func main() {
	for _, path := range os.Args[1:] {
		if err := rewrite(path); err != nil {
			fmt.Fprintln(os.Stderr, "decimals:", err)
			os.Exit(1)
		}
	}
}

func rewrite(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var crd map[string]any
	if err := yaml.Unmarshal(data, &crd); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	widen(crd)
	if data, err = yaml.Marshal(crd); err != nil {
		return err
	}
	return os.WriteFile(path, append([]byte("---\n"), data...), 0o644)
}

func widen(node any) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			widen(item)
		}
	case map[string]any:
		for _, child := range node {
			widen(child)
		}
		format, _ := node["format"].(string)
		if !strings.HasSuffix(format, "quantity") {
			return
		}
		delete(node, "format")
		delete(node, "type")
		node["x-kubernetes-preserve-unknown-fields"] = true
		// Each keyword judges only values of its own type: the pattern strings, the minimum numbers.
		node["minimum"], node["exclusiveMinimum"] = 0, format == "positive-quantity"
		// No list, object or boolean passes these.
		node["minItems"], node["maxItems"], node["minProperties"], node["maxProperties"] = 1, 0, 1, 0
		node["not"] = map[string]any{"enum": []bool{true, false}}
	}
}
