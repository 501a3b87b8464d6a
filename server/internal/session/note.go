package session

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/groups"
)

const noteVersion = 1

// note is the JSON of a version 1 Note. A field may be added without a new version.
type note struct {
	Learned json.RawMessage `json:"learned,omitempty"`
	// LearnedGzip stands in for Learned where that is too large. A backend that does not know it still reads the writes.
	LearnedGzip []byte `json:"learnedGzip,omitempty"`
	groups.Handover
}

// writeNote returns what a backend would need if this one died while the plan is carried out.
func (s *session) writeNote(plan *plimsollv1.Plan) *plimsollv1.Note {
	if s.dryRun() {
		return nil
	}
	wasWhole := s.notes.trimmed == nil
	text := s.notes.write(s.planner.Learned(), s.hub.writer.Handover(intendedWrites(plan)), s.groups.Groups)
	if warning := s.notes.trimmed; warning != nil && wasWhole {
		s.log.Warn(warning.GetMessage(), "code", warning.GetCode())
	}
	return &plimsollv1.Note{Version: noteVersion, Json: text}
}

// noteWriter makes a session's notes fit their ConfigMap.
type noteWriter struct {
	packed packedLessons
	// trimmed says what the last note lacks, or is nil.
	trimmed *plimsollv1.Reason
}

// write gives the writes room first, since losing one can buy a node twice.
func (w *noteWriter) write(learned string, handover groups.Handover, listed []*plimsollv1.NodeGroup) string {
	var lost []string
	content := note{Handover: handover}
	if len(content.encode()) > largestNote {
		content.Handover = handover.WithoutAlternatives()
	}
	for len(content.encode()) > largestNote {
		content.Writes = content.Writes[:len(content.Writes)/2]
	}
	if count := len(handover.Writes) - len(content.Writes); count > 0 {
		lost = append(lost, reason.Counted(count, "unconfirmed write(s)"))
	}
	if room := largestNote - len(content.encode()) - noteSlack; len(learned) <= room {
		content.Learned = json.RawMessage(learned)
	} else {
		if !w.packed.serves(learned, room) {
			w.packed = packLessons(learned, room, listed)
		}
		content.LearnedGzip = w.packed.gzip
		if w.packed.gzip == nil {
			lost = append(lost, "all that was learned")
		} else if w.packed.groupsLeftOut > 0 {
			lost = append(lost, "what was learned of "+reason.Counted(w.packed.groupsLeftOut, "group(s)"))
		}
	}
	w.trimmed = nil
	if len(lost) > 0 {
		w.trimmed = reason.NoteTrimmed.With("detail", strings.Join(lost, " and "))
	}
	return content.encode()
}

func (n note) encode() string {
	// What was learned is the planner's own JSON, and the times are the clock's or were read from JSON.
	encoded, _ := json.Marshal(n)
	return string(encoded)
}

func intendedWrites(plan *plimsollv1.Plan) (writes []groups.Write) {
	for _, resize := range plan.GetResizes() {
		writes = append(writes, groups.Write{
			Group: resize.GetGroupId(), From: resize.GetFromSize(), To: resize.GetTargetSize(), Certainty: groups.Intended,
			Request: resize.GetRequestId(), Launches: groups.LaunchesOf(resize.GetLaunches()),
		})
	}
	for _, removal := range plan.GetRemovals() {
		if removal.GetStage() == plimsollv1.RemovalStage_REMOVAL_STAGE_DELETE {
			writes = append(writes, groups.Write{Group: removal.GetGroupId(), Instance: removal.GetInstanceId(), Certainty: groups.Intended})
		}
	}
	return writes
}

func readNote(stored *plimsollv1.Note) (content note, err error) {
	switch {
	case stored.GetJson() == "":
		return content, nil
	case stored.GetVersion() != noteVersion:
		return content, fmt.Errorf("its version is %d, and this backend reads version %d", stored.GetVersion(), noteVersion)
	}
	if err := checkJSON(stored.GetJson()); err != nil {
		return content, err
	}
	err = json.Unmarshal([]byte(stored.GetJson()), &content)
	return content, err
}

// restore takes a stored note back. A dry run learns from it, but leaves the groups alone.
func (s *session) restore(stored *plimsollv1.Note) error {
	content, err := readNote(stored)
	if err != nil {
		return err
	}
	if s.isLive() && len(content.Writes) > 0 {
		s.hub.writer.Inherit(content.Handover)
	}
	if content.LearnedGzip != nil {
		if content.Learned, err = decompress(content.LearnedGzip); err != nil {
			return fmt.Errorf("learnedGzip: %w", err)
		}
	}
	if content.Learned == nil {
		return nil
	}
	return s.planner.Restore(string(content.Learned))
}
