package document

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	kubejson "sigs.k8s.io/json"
)

// JSON returns the document as JSON, with YAML's scalars read as kubectl reads them.
func (d Document) JSON() ([]byte, error) {
	if d.tree == nil {
		return d.json, nil
	}
	data, err := json.Marshal(valueOf(d.tree))
	if err != nil {
		return nil, fmt.Errorf("line %d: a number is not finite", d.Line)
	}
	return data, nil
}

// WithJSON returns a document with other content, at the same line.
func (d Document) WithJSON(data []byte) Document { return Document{Line: d.Line, json: data} }

// Decode fills a Kubernetes object as strictly as the API server does. An error names the document's line and the key.
func (d Document) Decode(object any) error {
	data, err := d.JSON()
	if err != nil {
		return err
	}
	mistakes, err := kubejson.UnmarshalStrict(data, object)
	if err == nil && len(mistakes) > 0 {
		return fmt.Errorf("line %d: %w", d.Line, mistakes[0])
	} else if err == nil {
		return nil
	}
	// The decoder does not say where a quantity or a time was refused.
	var whole any
	_ = json.Unmarshal(data, &whole)
	path := culprit(whole, func(part any) bool {
		data, _ := json.Marshal(part)
		again := kubejson.UnmarshalCaseSensitivePreserveInts(data, reflect.New(reflect.TypeOf(object).Elem()).Interface())
		return again != nil && again.Error() == err.Error()
	})
	return fmt.Errorf("line %d: %s: %w", d.Line, strings.TrimPrefix(path, "."), err)
}

// culprit returns the path of the part of a value that is enough to make it fail.
func culprit(value any, fails func(any) bool) string {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if alone := func(part any) bool { return fails(map[string]any{key: part}) }; alone(value[key]) && !alone(nil) {
				return "." + key + culprit(value[key], alone)
			}
		}
	case []any:
		for i, item := range value {
			if alone := func(part any) bool { return fails([]any{part}) }; alone(item) && !alone(nil) {
				return fmt.Sprintf("[%d]%s", i, culprit(item, alone))
			}
		}
	}
	return ""
}
