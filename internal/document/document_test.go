package document_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/plimsoll-autoscaler/plimsoll/internal/document"
)

type group struct {
	Match  string            `json:"match"`
	Price  *float64          `json:"hourlyPrice,omitempty"`
	Spot   bool              `json:"spot"`
	Count  int32             `json:"count"`
	Labels map[string]string `json:"labels"`
}

type settings struct {
	Name   string  `json:"name"`
	Groups []group `json:"groups"`
}

const clean = `name: æ/ø
groups:
  - match: a
    hourlyPrice: 0.5
    spot: true
    labels: {version: "1.10"}
`

func decodeAll(text string) (result settings, err error) {
	err = document.Decode([]byte(text), &result)
	return result, err
}

func wide(t *testing.T, order unicode.Endianness, mark unicode.BOMPolicy) string {
	t.Helper()
	text, err := unicode.UTF16(order, mark).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestFilesAsPeopleSaveThemReadAlike(t *testing.T) {
	want := settings{Name: "æ/ø", Groups: []group{{Match: "a", Price: new(0.5), Spot: true, Labels: map[string]string{"version": "1.10"}}}}
	for name, text := range map[string]string{
		"clean":               clean,
		"CRLF":                strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                  strings.ReplaceAll(clean, "\n", "\r"),
		"byte-order mark":     "\uFEFF" + clean,
		"joined marked files": "\uFEFF---\n\uFEFF" + clean,
		"UTF-16":              wide(t, unicode.LittleEndian, unicode.UseBOM),
		"UTF-16, big-endian":  wide(t, unicode.BigEndian, unicode.UseBOM),
		"empty documents":     "---\n# nothing\n---\n" + clean + "---\n...\n",
		"several documents":   strings.Replace(clean, "groups", "---\ngroups", 1),
		"unquoted":            strings.NewReplacer(`"`, "", "true", "yes").Replace(clean),
		"merge keys":          "name: æ/ø\ngroups: [{<<: [{match: b, spot: true}, {hourlyPrice: .5}], match: a, labels: {version: 1.10}}]",
		"flow style":          "{name: æ/ø, groups: [{match: a, hourlyPrice: 0.5, spot: true, labels: {version: '1.10'}}]}",
		"JSON stream":         `{"name":"\u00e6\/ø"} null` + "\n\t" + `{"groups":[{"match":"a","hourlyPrice":5e-1,"spot":true,"labels":{"version":"1.10"}}]}`,
	} {
		if got, err := decodeAll(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestALaterDocumentReplacesListsAndMapsWhole(t *testing.T) {
	var got struct {
		Group  group   `json:"group"`
		Groups []group `json:"groups"`
	}
	const text = "{group: {match: a, count: 2, labels: {old: 1}}, groups: [{match: a, spot: true}, {match: b}]}\n---\n" +
		"{group: {match: ~, count: 1e1, labels: {new: no, empty: }}, groups: [{match: 007}]}"
	err := document.Decode([]byte(text), &got)
	if want := (group{Match: "a", Count: 10, Labels: map[string]string{"new": "no", "empty": ""}}); err != nil ||
		!reflect.DeepEqual(got.Group, want) || !reflect.DeepEqual(got.Groups, []group{{Match: "007"}}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestErrorsNameThePlaceAndTheCause(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 8))
	}
	for text, want := range map[string]string{
		"groups:\n- match: a\n  hourly_prise: 1":   `unknown key "groups[0].hourly_prise"`,
		"{}\n{\"groups\": [\n{\"Match\": \"a\"}]}": `unknown key "groups[0].Match"`,
		"name: a\nname: b":                         `line 2: mapping key "name" already defined at line 1`,
		"{\"name\": \"a\",\n\"name\": \"b\"}":      `duplicate field "name"`,
		"name: [a]":                                `name: must be text, not ["a"]`,
		"groups:\n  match: a":                      "groups: must be a list",
		"groups: [3]":                              "groups[0]: must be keys and values, not 3",
		"groups:\n- count: 1.5":                    "groups[0].count: must be a whole number",
		"groups:\n- count: 3000000000":             "groups[0].count: must be a whole number that fits int32",
		"groups:\n- hourlyPrice: 1,5":              `groups[0].hourlyPrice: must be a number such as 1.5, not "1,5"`,
		"groups:\n- hourlyPrice: .nan":             "groups[0].hourlyPrice: .nan is not a finite number",
		"groups:\n\t- match: a":                    "spaces, not tabs",
		"{\n\"name\": \"a\"\n\"groups\": []}":      "line 3: invalid character",
		"{\n\"name\": ":                            "the JSON is cut off",
		"name:\u00a0a\ngroups: []":                 "no-break spaces",
		"```yaml\nname: a\n```":                    "Markdown fence",
		"just words":                               "line 1: the document must be keys and values",
		"a: &a [*a]":                               "contains itself",
		bomb:                                       "excessive aliasing",

		wide(t, unicode.LittleEndian, unicode.IgnoreBOM): "save the file as UTF-8",
	} {
		if _, err := decodeAll(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %s", text, err, want)
		}
	}
}

func TestJSONReadsScalarsAsKubectlDoes(t *testing.T) {
	documents, err := document.Read([]byte("# first\n\n{on: yes, b: 'yes', 1: 0x10, d: 2026-01-02, e: ~, f: [1.5, 500m, &g {}, *g]}"))
	if err != nil || len(documents) != 1 || documents[0].Line != 3 {
		t.Fatalf("got %+v, %v", documents, err)
	}
	const want = `{"1":16,"b":"yes","d":"2026-01-02","e":null,"f":[1.5,"500m",{},{}],"on":true}`
	if got, err := documents[0].JSON(); err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{clean, `{"groups":[{"count":1}]} []`, "a: &a {b: 1}\nc: {<<: *a}", "\xff\xfea\x00:\x00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		documents, _ := document.Read(data)
		for _, d := range documents {
			if encoded, err := d.JSON(); err == nil && !json.Valid(encoded) {
				t.Errorf("invalid JSON: %s", encoded)
			}
			_ = d.Decode(&settings{})
		}
		_ = document.Decode(data, &settings{})
	})
}
