package main

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/amount"
	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
)

// scalars are the structs that a config file holds as one value.
var scalars = map[reflect.Type]string{
	reflect.TypeFor[metav1.Duration]():   "duration",
	reflect.TypeFor[resource.Quantity](): "quantity",
	reflect.TypeFor[amount.Amount]():     "count or percentage",
}

func writeConfig(p *page, sourceFolder string) error {
	comments, err := fieldComments(sourceFolder)
	if err != nil {
		return err
	}
	p.blockf("# Config file reference\n\nThe keys of the file that `--config` names. [Configuration](../configuration.md) has examples.")
	defaults, err := config.Parse(nil)
	if err != nil {
		return err
	}
	return writeSection(p, comments, "", reflect.ValueOf(*defaults))
}

// fieldComments is keyed by "Type.Field".
func fieldComments(folder string) (map[string]string, error) {
	paths, err := filepath.Glob(filepath.Join(folder, "*.go"))
	if err != nil {
		return nil, err
	}
	comments := map[string]string{}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		var owner string
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.TypeSpec); ok {
				owner = spec.Name.Name
			} else if field, ok := node.(*ast.Field); ok && field.Tag != nil && len(field.Names) == 1 {
				comments[owner+"."+field.Names[0].Name] = field.Doc.Text()
			}
		}
	}
	return comments, nil
}

// writeSection writes a table of one struct's keys, and then one for each struct beneath it.
func writeSection(p *page, comments map[string]string, path string, defaults reflect.Value) error {
	if path != "" {
		p.blockf("## %s", code(path))
	}
	p.table("Key", "Type", "Meaning")
	var sections []func() error
	for field, value := range defaults.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if key == "" || key == "-" {
			continue
		}
		comment := comments[defaults.Type().Name()+"."+field.Name]
		if comment == "" {
			return fmt.Errorf("%s.%s has no comment", defaults.Type(), field.Name)
		}
		meaning := prose(strings.Replace(comment, field.Name, code(key), 1))
		if inner, suffix := nested(value); inner.IsValid() {
			sections = append(sections, func() error {
				return writeSection(p, comments, strings.TrimPrefix(path+"."+key+suffix, "."), inner)
			})
		} else if !value.IsZero() {
			meaning += " The default is " + defaultText(value) + "."
		}
		p.row(code(key), configType(field.Type), meaning)
	}
	for _, write := range sections {
		if err := write(); err != nil {
			return err
		}
	}
	return nil
}

// nested returns the struct of further keys that a value holds, if any, and what a path says of the way there.
func nested(value reflect.Value) (inner reflect.Value, suffix string) {
	switch value.Kind() {
	case reflect.Pointer:
		return nested(reflect.Zero(value.Type().Elem()))
	case reflect.Slice:
		inner, _ = nested(reflect.Zero(value.Type().Elem()))
		return inner, "[]"
	case reflect.Struct:
		if scalars[value.Type()] == "" {
			return value, ""
		}
	}
	return reflect.Value{}, ""
}

func defaultText(value reflect.Value) string {
	text, _ := json.Marshal(value.Interface()) // Settings travel as JSON in every snapshot.
	return code(strings.NewReplacer(`"`, "", "m0s", "m").Replace(string(text)))
}

func configType(t reflect.Type) string {
	if name := scalars[t]; name != "" {
		return name
	}
	switch t.Kind() {
	case reflect.Pointer:
		return configType(t.Elem())
	case reflect.Slice:
		return "list of " + configType(t.Elem())
	case reflect.Map:
		return "map of " + configType(t.Elem())
	case reflect.Struct:
		return "object"
	case reflect.Bool:
		return "boolean"
	case reflect.Float64:
		return "number"
	case reflect.String:
		return "string"
	default:
		return "integer"
	}
}
