// Package document reads users' YAML and JSON files: manifests as kubectl does, and settings more forgivingly.
package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Document is one YAML or JSON document that is not empty.
type Document struct {
	// Line is where the document starts, counted from 1.
	Line int
	// A document is held as it came, so that a large JSON file is never turned into a tree.
	tree *yaml.Node
	json []byte
}

// Read splits a file into its documents and leaves out the empty ones. Errors name their line.
func Read(data []byte) ([]Document, error) {
	text := Text(data)
	// YAML cannot stand in for this: it takes neither all of JSON's escapes nor values in a row, as jq writes them.
	documents, jsonErr := readJSON(text)
	if jsonErr == nil {
		return documents, nil
	}
	documents, err := readYAML(text)
	if err != nil && bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return nil, jsonErr
	}
	return documents, err
}

func readJSON(text []byte) ([]Document, error) {
	var values []json.RawMessage
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		var value json.RawMessage
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return locate(values, text, 1), nil
		} else if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, fmt.Errorf("line %d: %w", 1+bytes.Count(text[:max(syntax.Offset-1, 0)], []byte("\n")), err)
		} else if err != nil {
			return nil, errors.New("the JSON is cut off")
		}
		values = append(values, value)
	}
}

// locate finds the lines of values that were copied from a text, in order.
func locate(values []json.RawMessage, text []byte, line int) (documents []Document) {
	for _, value := range values {
		before, after, _ := bytes.Cut(text, value)
		line += bytes.Count(before, []byte("\n"))
		if string(value) != "null" {
			documents = append(documents, Document{Line: line, json: value})
		}
		text, line = after, line+bytes.Count(value, []byte("\n"))
	}
	return documents
}

func readYAML(text []byte) (documents []Document, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var file yaml.Node
		var content any
		if err = decoder.Decode(&file); err == nil {
			// This refuses repeated keys, and aliases that loop or explode.
			err = file.Decode(&content)
		}
		switch {
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil:
			return nil, syntaxError(err, text)
		case content != nil:
			documents = append(documents, Document{Line: file.Content[0].Line, tree: file.Content[0]})
		}
	}
}

func syntaxError(err error, text []byte) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if list, ok := errors.AsType[*yaml.TypeError](err); ok {
		message = list.Errors[0]
	}
	// The parser's own words seldom point to what pasting and saving leave behind.
	for _, trap := range [][2]string{
		{"\n\t", "YAML is indented with spaces, not tabs"},
		{"\u00a0", "the file has no-break spaces, which YAML takes for text"},
		{"```", "the file has a Markdown fence"},
		{"\x00", "save the file as UTF-8"},
	} {
		if bytes.Contains(text, []byte(trap[0])) {
			message += " (" + trap[1] + ")"
		}
	}
	return errors.New(message)
}

// List returns the items of the list under a top-level key, or for "" those of the document itself.
// Each item has its own line.
func (d Document) List(key string) (items []Document, err error) {
	if d.tree == nil {
		var values []json.RawMessage
		err = listIn(json.RawMessage(d.json), key, &values, func(value json.RawMessage, into any) error { return json.Unmarshal(value, into) })
		items = locate(values, d.json, d.Line)
	} else {
		var nodes []yaml.Node
		err = listIn(*d.tree, key, &nodes, func(node yaml.Node, into any) error { return node.Decode(into) })
		for _, node := range nodes {
			items = append(items, Document{Line: node.Line, tree: &node})
		}
	}
	if err != nil {
		return nil, fmt.Errorf("line %d: %s must be a list", d.Line, key)
	}
	return items, nil
}

func listIn[T any](value T, key string, items *[]T, decode func(T, any) error) error {
	if key == "" {
		return decode(value, items)
	}
	var entries map[string]T
	if err := decode(value, &entries); err != nil {
		return err
	}
	return decode(entries[key], items)
}
