package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-viper/mapstructure/v2"
	"k8s.io/apimachinery/pkg/api/resource"
	kubejson "sigs.k8s.io/json"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/quantity"
)

// Decode fills settings from each of a file's documents in turn, by their JSON tags. What the documents leave out
// or empty keeps its value. An error names the key, and an unknown key is one.
func Decode(data []byte, settings any) error {
	documents, err := Read(data)
	for i := 0; err == nil && i < len(documents); i++ {
		err = documents[i].override(settings)
	}
	return err
}

func (d Document) override(settings any) error {
	value, err := d.value()
	if err != nil {
		return err
	}
	if _, ok := value.(map[string]any); !ok {
		return fmt.Errorf("line %d: the document must be keys and values", d.Line)
	}
	var keys mapstructure.Metadata
	decoder, err := mapstructure.NewDecoder(&mapstructure.DecoderConfig{
		Result: settings, Metadata: &keys, TagName: "json", Squash: true, DecodeHook: readSetting,
		MatchName: func(key, field string) bool { return key == field },
	})
	if err == nil {
		err = decoder.Decode(value)
	}
	if first, ok := errors.AsType[*mapstructure.DecodeError](err); ok {
		return fmt.Errorf("%s: %w", first.Name(), first.Unwrap())
	} else if err == nil && len(keys.Unused) > 0 {
		return fmt.Errorf("unknown key %q", slices.Min(keys.Unused))
	}
	return err
}

func (d Document) value() (value any, err error) {
	if d.tree != nil {
		return valueOf(d.tree), nil
	}
	if repeated, _ := kubejson.UnmarshalStrict(d.json, new(any)); len(repeated) > 0 {
		return nil, repeated[0]
	}
	decoder := json.NewDecoder(bytes.NewReader(d.json))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}

// readSetting converts what a file holds to what a setting takes.
func readSetting(from, to reflect.Value) (any, error) {
	value, parsed := from.Interface(), reflect.New(to.Type())
	_, readsItself := parsed.Interface().(json.Unmarshaler)
	kind, nested := to.Kind(), from.Kind() == reflect.Map || from.Kind() == reflect.Slice
	switch {
	case kind == reflect.Pointer:
		return value, nil
	case kind == reflect.String && !nested:
		return fmt.Sprint(value), nil // As written, so that a label of 1.10 or no needs no quotes.
	case kind == reflect.Struct && from.Kind() == reflect.Map && !readsItself:
		return value, nil
	case nested && kind == from.Kind():
		to.SetZero() // A later document replaces a list or a map whole.
		return value, checkEntries(value, to.Type().Elem())
	}
	text, err := json.Marshal(value)
	if err != nil {
		return nil, fmt.Errorf("%v is not a finite number", value)
	}
	if to.Type() == reflect.TypeFor[resource.Quantity]() {
		return quantity.Parse(strings.Trim(string(text), `"`))
	} else if readsItself && text[0] != '"' {
		text = strconv.AppendQuote(nil, string(text)) // A duration then says that it lacks its unit.
	}
	err = json.Unmarshal(text, parsed.Interface())
	if _, wrongType := errors.AsType[*json.UnmarshalTypeError](err); wrongType {
		err = fmt.Errorf("must be %s, not %.40s", wanted(kind), text)
	}
	return parsed.Elem().Interface(), err
}

// checkEntries refuses an empty limit or count, which would read as zero.
func checkEntries(value any, element reflect.Type) error {
	entries, _ := value.(map[string]any)
	for key, entry := range entries {
		if entry == nil && element.Kind() != reflect.String {
			return fmt.Errorf("%q has no value", key)
		}
	}
	return nil
}

func wanted(kind reflect.Kind) string {
	if strings.Contains(kind.String(), "int") {
		return "a whole number that fits " + kind.String()
	}
	return map[reflect.Kind]string{
		reflect.Bool: "true or false", reflect.Float64: "a number such as 1.5", reflect.String: "text",
		reflect.Slice: "a list", reflect.Map: "keys and values", reflect.Struct: "keys and values",
	}[kind]
}
