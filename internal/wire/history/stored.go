package history

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	storedVersion = 1
	// largestStored leaves room in the ConfigMap that stores it, which holds 1 MiB.
	largestStored   = 900 << 10
	largestUnzipped = 32 << 20
)

// ErrNewer means that a later release has stored the history, in a version that this one cannot read.
var ErrNewer = errors.New("a later release has stored it")

// stored is the JSON of version 1. A field may be added without a new version.
type stored struct {
	Version  int             `json:"version"`
	Start    time.Time       `json:"start,omitzero"`
	Outcomes []storedOutcome `json:"outcomes"`
}

type storedOutcome struct {
	Time      time.Time         `json:"time"`
	FirstTime time.Time         `json:"firstTime,omitzero"`
	Repeats   int32             `json:"repeats,omitempty"`
	Action    string            `json:"action"`
	Result    string            `json:"result"`
	Group     string            `json:"group,omitempty"`
	Instance  string            `json:"instance,omitempty"`
	Node      string            `json:"node,omitempty"`
	Code      string            `json:"code,omitempty"`
	Facts     map[string]string `json:"facts,omitempty"`
	Message   string            `json:"message,omitempty"`
	Remedy    string            `json:"remedy,omitempty"`
}

// Encode returns the history as gzipped JSON. It forgets the oldest entries until that fits in a ConfigMap.
func (h *History) Encode(now time.Time) ([]byte, error) {
	for {
		outcomes, start := h.Find(Query{}, now)
		content := stored{Version: storedVersion, Start: start.UTC()}
		for i := range outcomes {
			content.Outcomes = append(content.Outcomes, toStored(outcomes[len(outcomes)-1-i]))
		}
		text, err := json.Marshal(content)
		if err != nil {
			return nil, err
		}
		var zipped bytes.Buffer
		writer := gzip.NewWriter(&zipped)
		_, err = writer.Write(text)
		if err = errors.Join(err, writer.Close()); err != nil || (zipped.Len() <= largestStored && len(text) <= largestUnzipped) {
			return zipped.Bytes(), err
		}
		// Aiming a tenth below the limit leaves room for the next outcomes.
		fits := 0.9 * min(largestStored/float64(zipped.Len()), largestUnzipped/float64(len(text)))
		h.mu.Lock()
		h.tidy(now)
		h.forget(len(h.entries) - int(fits*float64(len(h.entries))))
		h.mu.Unlock()
	}
}

// Merge adds what Encode returned. With an error, it adds nothing.
func (h *History) Merge(data []byte, now time.Time) error {
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return err
	}
	var content stored
	err = json.NewDecoder(io.LimitReader(unzipped, largestUnzipped)).Decode(&content)
	switch {
	case content.Version > storedVersion:
		return fmt.Errorf("%w, as version %d", ErrNewer, content.Version)
	case err != nil:
		return err
	case content.Version != storedVersion:
		return errors.New("it has no version")
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, outcome := range content.Outcomes {
		h.entries = append(h.entries, bounded(outcome.message()))
	}
	if !content.Start.IsZero() && (h.start.IsZero() || content.Start.Before(h.start)) {
		h.start = content.Start
	}
	h.tidy(now)
	return nil
}

func toStored(o *plimsollv1.Outcome) storedOutcome {
	why := o.GetReason()
	s := storedOutcome{
		Time: o.GetTime().AsTime(), Repeats: o.GetRepeats(), Action: o.GetAction().String(), Result: o.GetResult().String(),
		Group: o.GetGroupId(), Instance: o.GetInstanceId(), Node: o.GetNodeName(),
		Code: why.GetCode(), Facts: why.GetFacts(), Message: why.GetMessage(), Remedy: why.GetRemedy(),
	}
	if o.GetFirstTime() != nil {
		s.FirstTime = o.GetFirstTime().AsTime()
	}
	return s
}

func (s storedOutcome) message() *plimsollv1.Outcome {
	o := &plimsollv1.Outcome{
		Time: timestamppb.New(s.Time), Repeats: s.Repeats,
		Action: plimsollv1.Action(plimsollv1.Action_value[s.Action]), Result: plimsollv1.OutcomeResult(plimsollv1.OutcomeResult_value[s.Result]),
		GroupId: s.Group, InstanceId: s.Instance, NodeName: s.Node,
		Reason: &plimsollv1.Reason{Code: s.Code, Facts: s.Facts, Message: s.Message, Remedy: s.Remedy},
	}
	if !s.FirstTime.IsZero() {
		o.FirstTime = timestamppb.New(s.FirstTime)
	}
	return o
}
