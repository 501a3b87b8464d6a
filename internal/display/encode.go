package display

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// JSON returns the message in protobuf's JSON form, indented. Unlike protojson's output, it is the same every time.
func JSON(message proto.Message) ([]byte, error) {
	compact, err := protojson.Marshal(message)
	if err != nil {
		return nil, err
	}
	var indented bytes.Buffer
	if err := json.Indent(&indented, escapeHidden(compact, jsonEscape), "", "  "); err != nil {
		return nil, err
	}
	indented.WriteByte('\n')
	return indented.Bytes(), nil
}

// YAML returns the message's JSON form as YAML. JSONToYAML would sort the fields, and leave characters that
// reorder a terminal's text in unquoted strings, where they cannot be escaped.
func YAML(message proto.Message) ([]byte, error) {
	compact, err := protojson.Marshal(message)
	if err != nil {
		return nil, err
	}
	var tree yaml.Node
	if err := yaml.Unmarshal(escapeHidden(compact, yamlEscape), &tree); err != nil {
		return nil, err
	}
	loosen(&tree)
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(&tree); err != nil {
		return nil, err
	}
	return escapeHidden(text.Bytes(), yamlEscape), nil
}

// needsNoQuotes leaves out short words, of which YAML 1.1 reads several as booleans.
var needsNoQuotes = regexp.MustCompile(`^([A-Za-z][\w ./,;()'%-]{3,}|id|key|age|cpu|pod)$`)

// loosen turns JSON's brackets into blocks, and drops the quotes that plain words do not need.
func loosen(node *yaml.Node) {
	if node.Kind != yaml.ScalarNode || needsNoQuotes.MatchString(node.Value) {
		node.Style = 0
	}
	for _, child := range node.Content {
		loosen(child)
	}
}

// escapeHidden escapes the characters that a quoted string may hold but a terminal would obey.
func escapeHidden(data []byte, escape func([]byte, rune) []byte) []byte {
	escaped := make([]byte, 0, len(data))
	for _, r := range string(data) {
		if r == '\n' || unicode.IsGraphic(r) {
			escaped = utf8.AppendRune(escaped, r)
		} else {
			escaped = escape(escaped, r)
		}
	}
	return escaped
}

func jsonEscape(text []byte, r rune) []byte {
	for _, unit := range utf16.AppendRune(nil, r) {
		text = fmt.Appendf(text, `\u%04x`, unit)
	}
	return text
}

func yamlEscape(text []byte, r rune) []byte { return fmt.Appendf(text, `\U%08x`, r) }
