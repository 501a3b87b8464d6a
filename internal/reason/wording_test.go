package reason

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/plimsoll-autoscaler/plimsoll/internal/dev/golden"
)

var factName = regexp.MustCompile(`\{(\w+)\}`)

// TestWording shows every code as a person would read it. To add one, give any new fact a sample
// in testdata/facts.yaml, run `go test ./internal/reason -update`, and read the change.
func TestWording(t *testing.T) {
	var samples map[string]string
	data, err := os.ReadFile("testdata/facts.yaml")
	if err == nil {
		err = yaml.UnmarshalStrict(data, &samples)
	}
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	for _, kind := range All() {
		var facts []string
		for _, match := range factName.FindAllStringSubmatch(kind.Message+kind.Remedy, -1) {
			sample, found := samples[kind.Code+"."+match[1]]
			if !found {
				if sample, found = samples[match[1]]; !found {
					t.Errorf("testdata/facts.yaml has no sample of %s, which %s names", match[1], kind.Code)
				}
			}
			facts = append(facts, match[1], sample)
		}
		worded := kind.With(facts...)
		fmt.Fprintf(&text, "%s\n  %s\n  %s\n", worded.GetCode(), worded.GetMessage(), worded.GetRemedy())
	}
	golden.Check(t, "testdata/wording.txt", text.String())
}

// Messages are set into longer sentences, and remedies stand alone.
func TestEveryKindKeepsTheForm(t *testing.T) {
	code, clause, sentence := regexp.MustCompile(`^[A-Z]+(_[A-Z]+)*$`), regexp.MustCompile(`^\S.*[^.\s]$`), regexp.MustCompile(`^([A-Z].*\.|\{remedy\})$`)
	seen := map[string]bool{}
	for _, kind := range All() {
		if seen[kind.Code] || !code.MatchString(kind.Code) {
			t.Errorf("the code %q is malformed or used twice", kind.Code)
		}
		seen[kind.Code] = true
		if !clause.MatchString(kind.Message) || !sentence.MatchString(kind.Remedy) {
			t.Errorf("%s needs a message without a full stop, and a remedy in whole sentences: %q, %q", kind.Code, kind.Message, kind.Remedy)
		}
	}
}

func TestNounsAgreeWithTheirCount(t *testing.T) {
	kind := &Kind{Message: "{nodes} more node(s) for {pods} pod(s): {message}"}
	got := kind.With("nodes", "1", "pods", "11", "message", "2 node(s) refused").GetMessage() + "; " + Counted(1, "pod(s)")
	if want := "1 more node for 11 pods: 2 node(s) refused; 1 pod"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFactsAreNeverReadAsTemplates(t *testing.T) {
	kind := &Kind{Message: "pod {pod} has {volume} and {absent}"}
	if got, want := kind.With("pod", "{volume}%s", "volume", "{").GetMessage(), "pod {volume}%s has { and {absent}"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
