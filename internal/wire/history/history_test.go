package history

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	done   = plimsollv1.OutcomeResult_OUTCOME_RESULT_DONE
	failed = plimsollv1.OutcomeResult_OUTCOME_RESULT_FAILED
)

var noon = time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)

func deletion(node string, result plimsollv1.OutcomeResult, ago time.Duration) *plimsollv1.Outcome {
	return &plimsollv1.Outcome{
		Action: plimsollv1.Action_ACTION_DELETE, Result: result, GroupId: "general", InstanceId: "i-" + node, NodeName: node,
		Time: timestamppb.New(noon.Add(-ago)), Reason: &plimsollv1.Reason{Code: "WHY", Message: "because"},
	}
}

// summary lists the nodes that a query finds, each with how often.
func summary(h *History, query Query) string {
	var words []string
	found, _ := h.Find(query, noon)
	for _, o := range found {
		words = append(words, fmt.Sprint(o.GetNodeName(), "x", o.GetRepeats()+1))
	}
	return strings.Join(words, " ")
}

func zip(text string) []byte {
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	_, _ = writer.Write([]byte(text))
	_ = writer.Close()
	return zipped.Bytes()
}

func copyInto(t *testing.T, to, from *History) (size int) {
	t.Helper()
	data, err := from.Encode(noon)
	if err == nil {
		err = to.Merge(data, noon)
	}
	if err != nil {
		t.Fatal(err)
	}
	return len(data)
}

// Never change the file: every later release must still read it.
func TestVersion1OpensWhole(t *testing.T) {
	text, err := os.ReadFile("testdata/history-1.json")
	if err != nil {
		t.Fatal(err)
	}
	var h History
	if err := h.Merge(zip(string(text)), noon); err != nil {
		t.Fatal(err)
	}
	data, err := h.Encode(noon)
	if err != nil {
		t.Fatal(err)
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	if again, err := io.ReadAll(unzipped); err != nil || !bytes.Equal(again, bytes.TrimSpace(text)) {
		t.Errorf("stored again as %s (%v)", again, err)
	}
}

func TestQueries(t *testing.T) {
	var h History
	h.Add(deletion("b", done, time.Minute), noon)
	h.Add(deletion("a", done, 25*time.Hour), noon)
	h.Add(deletion("forgotten", done, keepFor+time.Hour), noon)
	for query, want := range map[Query]string{
		{}: "bx1 ax1", {Limit: 1}: "bx1", {Node: "a"}: "ax1", {Node: "i-b"}: "bx1", {Group: "other"}: "", {Since: noon.Add(-time.Hour)}: "bx1",
	} {
		if got := summary(&h, query); got != want {
			t.Errorf("%+v finds %q, want %q", query, got, want)
		}
	}
}

func TestADayOfRetriesIsOneEntry(t *testing.T) {
	var h History
	h.Add(deletion("early", done, 25*time.Hour), noon)
	for ago := 24 * time.Hour; ago > time.Second; ago -= time.Second {
		h.Add(deletion("stuck", failed, ago), noon)
	}
	h.Add(deletion("stuck", done, time.Second), noon)
	h.Add(deletion("stuck", done, 0), noon)
	if got, want := summary(&h, Query{}), "stuckx1 stuckx1 stuckx86399 earlyx1"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// A controller that reconnects sends its history, and then the outcomes that were queued meanwhile, which are in it.
func TestAnOutcomeThatComesTwiceIsKeptOnce(t *testing.T) {
	all := []*plimsollv1.Outcome{deletion("a", done, 9), deletion("b", failed, 8), deletion("b", failed, 7), deletion("b", failed, 6), deletion("b", done, 5)}
	for heard := range all {
		for known := heard; known <= len(all); known++ {
			var controller, backend History
			for _, o := range all[:heard] {
				backend.Add(o, noon)
			}
			for _, o := range all[:known] {
				controller.Add(o, noon)
			}
			copyInto(t, &backend, &controller)
			for _, o := range all[heard:] {
				backend.Add(o, noon)
			}
			if got := summary(&backend, Query{}); got != "bx1 bx3 ax1" {
				t.Errorf("with %d heard and %d known: %q", heard, known, got)
			}
		}
	}
}

func TestWhatDoesNotFitIsForgottenOldestFirstAndTheStartSaysSo(t *testing.T) {
	var h, restored History
	h.Begin(noon.Add(-24 * time.Hour))
	for i := range mostEntries {
		name := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, i)))
		h.Add(deletion(name, done, time.Duration(mostEntries-i)*time.Second+time.Duration(i*i%999_983)), noon)
	}
	size := copyInto(t, &restored, &h)
	found, start := restored.Find(Query{}, noon)
	if len(found) < mostEntries/4 || len(found) == mostEntries || size > largestStored {
		t.Fatalf("%d entries in %d bytes", len(found), size)
	}
	if oldest := found[len(found)-1].GetTime().AsTime(); oldest.Sub(start).Round(time.Second) != time.Second || noon.Sub(found[0].GetTime().AsTime()) > 2*time.Second {
		t.Errorf("it starts at %v, and has entries from %v to %v", start, oldest, found[0].GetTime().AsTime())
	}
}

func TestALaterVersionIsToldFromDamage(t *testing.T) {
	for text, newer := range map[string]bool{`{"version": 2, "outcomes": {}}`: true, `{"version": 1, "outco`: false, `{}`: false} {
		if err := new(History).Merge(zip(text), noon); err == nil || errors.Is(err, ErrNewer) != newer {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func FuzzMerge(f *testing.F) {
	f.Add(`{"version": 1, "outcomes": [{"time": "2026-01-05T11:00:00Z", "node": "a"}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		var h History
		if h.Merge(zip(text), noon) != nil && summary(&h, Query{}) != "" {
			t.Error("a history that was refused left entries")
		}
	})
}
