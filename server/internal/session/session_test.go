package session

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"os"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/provider/groupcheck"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/groups"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/metrics"
)

// Streams are tested through the API, in package server. These tests cover what cannot be reached from there.

func newHub() *Hub {
	log, counts := slog.New(slog.DiscardHandler), metrics.New()
	return NewHub(groups.NewWriter(sim.New(sim.Config{}), log, counts), Settings{Planning: config.DefaultPlanning()}, log, counts)
}

func startSession(t *testing.T, h *Hub, hello *plimsollv1.Hello) *session {
	t.Helper()
	s, err := h.newSession(&plimsollv1.SyncRequest{Message: &plimsollv1.SyncRequest_Hello{Hello: hello}}, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	s.start()
	return s
}

func noteOfVersion1(t testing.TB) string {
	t.Helper()
	var compact bytes.Buffer
	stored, err := os.ReadFile("testdata/note-1.json")
	if err != nil || json.Compact(&compact, stored) != nil {
		t.Fatal("cannot read the note: ", err)
	}
	return compact.String()
}

func TestANoteOfVersion1IsStillReadAndWritten(t *testing.T) {
	stored := &plimsollv1.Note{Version: 1, Json: noteOfVersion1(t)}
	if content, err := readNote(stored); err != nil || content.encode() != stored.GetJson() {
		t.Errorf("got %s, %v", content.encode(), err)
	}
	for execution, want := range map[plimsollv1.Execution][3]int32{
		plimsollv1.Execution_EXECUTION_APPLY:   {1, 1, 3},
		plimsollv1.Execution_EXECUTION_DRY_RUN: {2, 0, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			h := newHub()
			s := startSession(t, h, &plimsollv1.Hello{Note: stored, Execution: execution})
			listed, err := h.writer.List(t.Context())
			if err != nil || len(s.warnings) > 0 {
				t.Fatal(err, s.warnings)
			}
			if got := [3]int32{listed[0].GetTargetSize(), listed[1].GetTargetSize(), listed[2].GetTargetSize()}; got != want {
				t.Errorf("%v: the targets are %v, want %v", execution, got, want)
			}
			s.setGroups()
			s.plan()
			if report, err := s.planner.Report(&plimsollv1.GetPlanRequest{}); err != nil || report.GetGroups()[0].GetNewNodeRoom()["cpu"] != "8" {
				t.Errorf("%v: what was learned is lost: %v, %v", execution, report, err)
			}
		})
	}
}

func TestAClusterJustPastTheObjectLimitIsRefused(t *testing.T) {
	h := newHub()
	h.mostObjects = 2
	s := startSession(t, h, &plimsollv1.Hello{})
	for i, want := range []wire.Reason{"", "", wire.LimitExceeded} {
		err := s.apply(&plimsollv1.ClusterChanges{Nodes: []*plimsollv1.Node{{Name: strings.Repeat("n", i+1)}}})
		if wire.ReasonOf(err) != want {
			t.Errorf("node %d: got %v", i+1, err)
		}
	}
}

func TestOneSnapshotTooManyIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHub()
		for _, want := range []wire.Reason{"", wire.RateLimited} {
			h.whatIfs.turns <- struct{}{}
			if _, err := h.GetPlan(t.Context(), &plimsollv1.GetPlanRequest{Snapshot: &plimsollv1.Snapshot{}}); wire.ReasonOf(err) != want {
				t.Errorf("with %d under way: got %v", len(h.whatIfs.turns), err)
			}
		}
	})
}

func TestNestingCountsOnlyBracketsOutsideStrings(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for text, allowed := range map[string]bool{
		nested(deepestJSON) + nested(deepestJSON): true,
		nested(deepestJSON + 1):                   false,
		`"\"` + nested(deepestJSON+1) + `"`:       true,
		`"\\"` + nested(deepestJSON+1):            false,
	} {
		if err := checkJSON(text); (err == nil) != allowed {
			t.Errorf("%.10s: got %v", text, err)
		}
	}
}

func TestOnlyAPatchIsNoSkew(t *testing.T) {
	for other, want := range map[string]bool{"v1.2.0": false, "1.2.9": false, "": false, "v1.3.3": true, "v1.20.3": true, "devel": true} {
		if got := skewed(other, "v1.2.3"); got != want {
			t.Errorf("%q: got %v", other, got)
		}
	}
}

func FuzzNote(f *testing.F) {
	f.Add(noteOfVersion1(f))
	f.Add(`{"backend":"b","writes":[{"group":"general","from":2,"to":-4}]}`)
	f.Fuzz(func(t *testing.T, stored string) {
		h := newHub()
		s := startSession(t, h, &plimsollv1.Hello{Note: &plimsollv1.Note{Version: 1, Json: stored}})
		if err := s.endSnapshot(t.Context()); err != nil {
			t.Fatal(err)
		}
		s.plan()
		for _, group := range s.groups.Groups {
			if err := groupcheck.Group(group); err != nil {
				t.Error(err)
			}
		}
		if _, err := readNote(s.note); err != nil {
			t.Error(err)
		}
	})
}
