package document

import (
	"encoding/json"
	"strings"

	"go.yaml.in/yaml/v3"
)

// literal is an unquoted YAML scalar that looks like a number or a boolean.
type literal struct {
	written string
	value   any
}

func (l literal) String() string               { return l.written }
func (l literal) MarshalJSON() ([]byte, error) { return json.Marshal(l.value) }

// oldBooleans are those of YAML 1.1, which Kubernetes follows.
var oldBooleans = map[string]bool{"y": true, "yes": true, "on": true, "n": false, "no": false, "off": false}

// valueOf returns a tree as JSON's maps, lists and strings, and literals. Read has checked that it decodes.
func valueOf(node *yaml.Node) any {
	switch tag := node.ShortTag(); {
	case node.Kind == yaml.AliasNode:
		return valueOf(node.Alias)
	case node.Kind == yaml.MappingNode:
		var entries map[string]yaml.Node
		_ = node.Decode(&entries)
		values := make(map[string]any, len(entries))
		for key, entry := range entries {
			values[key] = valueOf(&entry)
		}
		return values
	case node.Kind == yaml.SequenceNode:
		values := make([]any, len(node.Content))
		for i, item := range node.Content {
			values[i] = valueOf(item)
		}
		return values
	case tag == "!!null":
		return nil
	case tag == "!!bool" || tag == "!!int" || tag == "!!float":
		l := literal{written: node.Value}
		_ = node.Decode(&l.value)
		return l
	}
	if value, is := oldBooleans[strings.ToLower(node.Value)]; is && node.Style == 0 {
		return literal{node.Value, value}
	}
	return node.Value
}
