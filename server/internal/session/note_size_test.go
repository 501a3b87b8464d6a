package session

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/groups"
)

// lessonsOf returns lessons for so many groups, each with that many labels that do not compress.
func lessonsOf(count, digests int) string {
	entries := make([]string, count)
	for i := range entries {
		labels := fmt.Sprintf(`"eks.amazonaws.com/nodegroup":"group-%d","kubernetes.io/arch":"amd64","kubernetes.io/os":"linux",`+
			`"node.kubernetes.io/instance-type":"m%d.large","topology.kubernetes.io/zone":"eu-west-1a"`, i, i%50)
		for d := range digests {
			labels += fmt.Sprintf(`,"digest-%d":"%x"`, d, sha256.Sum256(fmt.Append(nil, i, "/", d)))
		}
		design := `{"labels":{` + labels + `},"allocatable":{"cpu":"7910m","ephemeral-storage":"100Gi","memory":"31Gi","pods":"110"}}`
		entries[i] = fmt.Sprintf(`"group-%d":{"seen":%s,"basis":%s}`, i, design, design)
	}
	return `{"groups":{` + strings.Join(entries, ",") + `}}`
}

// restoredGroups returns the groups of which a backend that starts from the note knows something.
func restoredGroups(t *testing.T, text string) map[string]json.RawMessage {
	t.Helper()
	if len(text) > largestNote {
		t.Errorf("the note has %d bytes", len(text))
	}
	s := startSession(t, newHub(), &plimsollv1.Hello{Note: &plimsollv1.Note{Version: 1, Json: text}})
	var learned struct{ Groups map[string]json.RawMessage }
	if err := json.Unmarshal([]byte(s.planner.Learned()), &learned); err != nil || len(s.warnings) > 0 {
		t.Fatal(err, s.warnings)
	}
	return learned.Groups
}

func TestWhatWasLearnedOfTheMostGroupsFitsTheNote(t *testing.T) {
	const most = 10_000
	var w noteWriter
	text := w.write(lessonsOf(most, 0), groups.Handover{Backend: "b", Writes: []groups.Write{{Group: "general", To: 3, Certainty: groups.Intended}}}, nil)
	restored := restoredGroups(t, text)
	if len(restored) != most || !strings.Contains(string(restored["group-9999"]), "7910m") || w.trimmed != nil {
		t.Errorf("%d groups came back, with warning %v", len(restored), w.trimmed)
	}
	// These are the fields that the first release reads.
	var older struct {
		Learned json.RawMessage
		Writes  []groups.Write
	}
	if err := json.Unmarshal([]byte(text), &older); err != nil || older.Learned != nil || len(older.Writes) != 1 {
		t.Errorf("an older backend would read %v, %v", older, err)
	}
}

func TestANoteThatCannotFitKeepsTheEmptyGroupsAndSaysSo(t *testing.T) {
	const count = 1000
	var listed []*plimsollv1.NodeGroup
	for i := 1; i < count; i += 2 {
		listed = append(listed, &plimsollv1.NodeGroup{Id: fmt.Sprint("group-", i), Instances: []*plimsollv1.Instance{{Id: "i"}}})
	}
	var w noteWriter
	restored := restoredGroups(t, w.write(lessonsOf(count, 20), groups.Handover{}, listed))
	if want := fmt.Sprint("what was learned of ", count-len(restored), " groups"); !reason.NoteTrimmed.Is(w.trimmed) || w.trimmed.GetFacts()["detail"] != want {
		t.Errorf("the warning is %v, want one of %s", w.trimmed, want)
	}
	for _, populated := range listed {
		maps.DeleteFunc(restored, func(id string, _ json.RawMessage) bool { return id == populated.GetId() })
	}
	if len(restored) != count/2 {
		t.Errorf("%d of the %d empty groups came back", len(restored), count/2)
	}
	if w.write(lessonsOf(1, 0), groups.Handover{}, listed); w.trimmed != nil {
		t.Errorf("the warning outlasts its cause: %v", w.trimmed)
	}
}

func TestWritesThatCannotFitAreHalvedAndReported(t *testing.T) {
	var handover groups.Handover
	for range 1000 {
		handover.Writes = append(handover.Writes, groups.Write{Group: strings.Repeat("g", 1000), To: 1, Certainty: groups.Intended})
	}
	var w noteWriter
	text := w.write(lessonsOf(2000, 0), handover, nil)
	kept, err := readNote(&plimsollv1.Note{Version: 1, Json: text})
	if err != nil || len(kept.Writes) != 500 || w.trimmed.GetFacts()["detail"] != "500 unconfirmed writes" || len(restoredGroups(t, text)) != 2000 {
		t.Errorf("%d writes, %v, %v", len(kept.Writes), w.trimmed, err)
	}
}

func TestLaunchesLoseTheirAlternativesBeforeAWriteIsLost(t *testing.T) {
	launch := groups.Launch{Count: 1, Offerings: strings.Fields("first" + strings.Repeat(" an-alternative/eu-west-1a/spot", 60))}
	var handover groups.Handover
	for range 1000 {
		handover.Writes = append(handover.Writes, groups.Write{Group: "g", To: 1, Certainty: groups.Intended, Launches: []groups.Launch{launch}})
	}
	var w noteWriter
	kept, err := readNote(&plimsollv1.Note{Version: 1, Json: w.write("{}", handover, nil)})
	if err != nil || len(kept.Writes) != 1000 || strings.Join(kept.Writes[999].Launches[0].Offerings, " ") != "first" {
		t.Errorf("%d writes, %v", len(kept.Writes), err)
	}
	if len(handover.Writes[0].Launches[0].Offerings) != 61 {
		t.Error("the writer's own launches were cut")
	}
}
