package display

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"sigs.k8s.io/yaml"

	"github.com/plimsoll-autoscaler/plimsoll/internal/dev/golden"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

var noon = Style{Now: time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)}

func decodeReply(t *testing.T, text []byte) *plimsollv1.GetPlanResponse {
	t.Helper()
	reply := &plimsollv1.GetPlanResponse{}
	data, err := yaml.YAMLToJSON(text)
	if err == nil {
		err = protojson.Unmarshal(data, reply)
	}
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func sampleReply(t *testing.T) *plimsollv1.GetPlanResponse {
	t.Helper()
	text, err := os.ReadFile("testdata/reply.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return decodeReply(t, text)
}

// answers words the reply in every way. Suffix is what the test has added to each name.
func answers(reply *plimsollv1.GetPlanResponse, suffix string, style Style) map[string]string {
	all := map[string]string{"status": Status(reply, style), "plan": WhatIf(reply, style)}
	for name, request := range map[string]*plimsollv1.GetPlanRequest{
		"explain-pod":      {Subject: &plimsollv1.GetPlanRequest_Pod{Pod: "ml/train" + suffix}},
		"explain-node":     {Subject: &plimsollv1.GetPlanRequest_Node{Node: "general-1" + suffix}},
		"explain-group":    {Subject: &plimsollv1.GetPlanRequest_Group{Group: "general" + suffix}},
		"explain-workload": {Subject: &plimsollv1.GetPlanRequest_Workload{Workload: "Deployment/shop/web" + suffix}},
	} {
		all[name] = Explain(request, reply, style)
	}
	return all
}

func TestWording(t *testing.T) {
	for name, text := range answers(sampleReply(t), "", noon) {
		golden.Check(t, "testdata/"+name+".txt", text)
	}
}

func TestEveryExplanationEndsWithWhatWouldChangeIt(t *testing.T) {
	ending := regexp.MustCompile(`What would change it\n(  - .+\n)+$`)
	bound := &plimsollv1.GetPlanResponse{Report: &plimsollv1.Report{BoundPod: &plimsollv1.BoundPod{NodeName: "general-1"}}}
	for _, reply := range []*plimsollv1.GetPlanResponse{sampleReply(t), bound, nil} {
		for name, text := range answers(reply, "", noon) {
			if strings.HasPrefix(name, "explain") && !ending.MatchString(text) {
				t.Errorf("%s:\n%s", name, text)
			}
		}
	}
}

func TestGroupsThatRefuseAlikeGiveOneRemedy(t *testing.T) {
	reply := decodeReply(t, []byte(`report: {waiting: [{reason: {remedy: Lower it to 16.}, groups: [
  {reason: {code: TOO_SMALL, remedy: Lower it to 4.}}, {reason: {code: TAINT, remedy: Tolerate it.}},
  {reason: {code: TOO_SMALL, remedy: Lower it to 16.}}, {reason: {code: HOLD, remedy: "Nothing: it passes."}}]}]}`))
	if text := answers(reply, "", noon)["explain-pod"]; !strings.HasSuffix(text, "change it\n  - Lower it to 16.\n  - Tolerate it.\n") {
		t.Error(text)
	}
}

func TestARemedyForWhenItRecursStaysBesideOthers(t *testing.T) {
	reply := decodeReply(t, []byte(`report: {waiting: [{reason: {remedy: Lower it.}}],
  outcomes: [{result: OUTCOME_RESULT_VETOED, reason: {remedy: "Nothing, unless it recurs: look."}}]}`))
	if text := answers(reply, "", noon)["explain-pod"]; !strings.HasSuffix(text, "change it\n  - Lower it.\n  - Nothing, unless it recurs: look.\n") {
		t.Error(text)
	}
}

func TestAStaleReplySaysSoFirst(t *testing.T) {
	reply := sampleReply(t)
	reply.Age = durationpb.New(5 * time.Minute)
	for name, text := range answers(reply, "", noon) {
		if name != "plan" && !strings.HasPrefix(text, "No word from the controller for 5m") {
			t.Errorf("%s:\n%s", name, text)
		}
	}
}

func TestAPlanWhoseControllerHasJustGoneSaysItsAge(t *testing.T) {
	reply := decodeReply(t, []byte(`{age: 4s, report: {warnings: [{code: CONTROLLER_AWAY}]}}`))
	if text := Status(reply, noon); !strings.HasPrefix(text, "No word from the controller for 4s") {
		t.Error(text)
	}
}

func TestWithoutAPlanStatusShowsTheGroupsAndWhatIsMissing(t *testing.T) {
	golden.Check(t, "testdata/status-without-plan.txt", Status(decodeReply(t, []byte(`report: {
  warnings: [{message: no controller has sent the cluster yet, remedy: Start it.}], totals: {hourlyCost: 0.8},
  groups: [{id: general, mode: Full, targetSize: 4, plannedSize: 4, maxSize: 9, hourlyPrice: 0.2},
    {id: large, mode: Full, reasons: [{code: GROUP_UNREADABLE, message: large cannot be read, remedy: Fix the provider.}]}]}`)), noon))
}

func TestACostSaysWhatItLeavesOut(t *testing.T) {
	reply := decodeReply(t, []byte(`{age: 0s, report: {totals: {hourlyCost: 0.8, unmanagedNodes: 3}, groups: [
  {id: never-read, hourlyPrice: 1, reasons: [{code: GROUP_UNREADABLE}]}, {id: unpriced, targetSize: 2},
  {id: read-before, targetSize: 4, hourlyPrice: 0.2, reasons: [{code: GROUP_UNREADABLE}]}]}}`))
	for _, text := range []string{Status(reply, noon), WhatIf(reply, noon)} {
		if !strings.Contains(text, "(without never-read, which cannot be read; 2 unpriced nodes; 3 nodes of no known group)") {
			t.Error(text)
		}
	}
}

func TestHistoryWording(t *testing.T) {
	reply := decodeReply(t, []byte(`report: {historyStartTime: "2026-01-05T08:00:00Z", outcomes: [
  {time: "2026-01-05T11:30:00Z", action: ACTION_DELETE, result: OUTCOME_RESULT_DONE, groupId: general, nodeName: general-2, reason: {message: it is drained}},
  {time: "2026-01-05T11:20:00Z", firstTime: "2026-01-05T11:10:00Z", repeats: 4, action: ACTION_DELETE, result: OUTCOME_RESULT_FAILED,
    groupId: general, nodeName: general-2, reason: {message: "the cloud refused\e[2J"}},
  {time: "2026-01-05T11:00:00Z", action: ACTION_DRAIN, result: OUTCOME_RESULT_DONE, groupId: general, nodeName: general-2, reason: {message: it is empty}}]}`))
	dayAgo := noon.Now.Add(-24 * time.Hour)
	gone := &plimsollv1.GetPlanRequest{Subject: &plimsollv1.GetPlanRequest_Node{Node: "general-2"}, View: plimsollv1.PlanView_PLAN_VIEW_HISTORY}
	golden.Check(t, "testdata/history.txt", strings.Join([]string{
		History(reply, dayAgo, noon),
		History(decodeReply(t, []byte(`report: {historyStartTime: "2026-01-01T08:00:00Z"}`)), dayAgo, noon),
		History(nil, dayAgo, noon),
		Explain(gone, reply, noon),
	}, "---\n"))
}

func TestColourChangesNothingElse(t *testing.T) {
	codes, reply := regexp.MustCompile("\x1b\\[\\d+m"), sampleReply(t)
	plainAnswers := answers(reply, "", noon)
	for name, text := range answers(reply, "", Style{Colour: true, Now: noon.Now}) {
		if text == plainAnswers[name] || codes.ReplaceAllString(text, "") != plainAnswers[name] {
			t.Errorf("%s:\n%s", name, text)
		}
	}
}

const hostile = "\x1b[2J\u009b1m\r\n\u202e\x7f%s\U000e0041"

func hostileReply(t *testing.T) *plimsollv1.GetPlanResponse {
	t.Helper()
	reply := sampleReply(t)
	err := protorange.Range(reply.ProtoReflect(), func(path protopath.Values) error {
		last := path.Index(-1)
		text, isText := last.Value.Interface().(string)
		if !isText {
			return nil
		}
		switch parent, changed := path.Index(-2).Value, protoreflect.ValueOfString(text+hostile); last.Step.Kind() {
		case protopath.FieldAccessStep:
			parent.Message().Set(last.Step.FieldDescriptor(), changed)
		case protopath.ListIndexStep:
			parent.List().Set(last.Step.ListIndex(), changed)
		default:
			parent.Map().Set(last.Step.MapIndex(), changed)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func hidden(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }

func TestControlCharactersStayText(t *testing.T) {
	clean := answers(sampleReply(t), "", noon)
	for name, text := range answers(hostileReply(t), hostile, noon) {
		if strings.ContainsFunc(text, hidden) || strings.Count(text, "\n") != strings.Count(clean[name], "\n") ||
			!strings.Contains(text, `\x1b[2J\u009b1m\r\n\u202e\x7f%s`) {
			t.Errorf("%s: %q", name, text)
		}
	}
}

func TestJSONAndYAMLAreInertAndLoseNothing(t *testing.T) {
	reply := hostileReply(t)
	asJSON, err := JSON(reply)
	if err != nil {
		t.Fatal(err)
	}
	fromJSON := &plimsollv1.GetPlanResponse{}
	if err := protojson.Unmarshal(asJSON, fromJSON); err != nil || !proto.Equal(fromJSON, reply) || strings.ContainsFunc(string(asJSON), hidden) {
		t.Errorf("JSON (%v): %q", err, asJSON)
	}
	asYAML, err := YAML(reply)
	if err != nil {
		t.Fatal(err)
	}
	if !proto.Equal(decodeReply(t, asYAML), reply) || strings.ContainsFunc(string(asYAML), hidden) {
		t.Errorf("YAML: %q", asYAML)
	}
}

func TestALongListIsCutAndSaysSo(t *testing.T) {
	reply := &plimsollv1.GetPlanResponse{Plan: &plimsollv1.Plan{Removals: make([]*plimsollv1.Removal, 1200)}}
	if text := Status(reply, noon); strings.Count(text, "\n") > 30 || !strings.Contains(text, "and 1180 more") {
		t.Error(text)
	}
}

func FuzzEscape(f *testing.F) {
	for _, seed := range []string{hostile, "größe 名前", "\xff\xc2", `"\`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		escaped := Escape(text)
		if !utf8.ValidString(escaped) || strings.ContainsFunc(escaped, hidden) || strings.Contains(escaped, "\n") || Escape(escaped) != escaped {
			t.Errorf("Escape(%q) = %q", text, escaped)
		}
	})
}
