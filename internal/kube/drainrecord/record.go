// Package drainrecord keeps the controller's record of a removal on the Node itself, so that a restart loses nothing.
package drainrecord

import (
	"encoding/json"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
)

// Annotation is the key of the record.
const Annotation = "plimsoll.dev/removal"

const version = 1

// Phase is how far a removal has come.
type Phase string

// The phases.
const (
	Waiting  Phase = "Waiting"
	Evicting Phase = "Evicting"
	Drained  Phase = "Drained"
	Deleting Phase = "Deleting"
)

// Phases lists them in order.
var Phases = []Phase{Waiting, Evicting, Drained, Deleting}

// Record is a removal that the controller has begun. The zero value is no removal.
type Record struct {
	Phase    Phase     `json:"phase"`
	Group    string    `json:"group,omitempty"`
	Instance string    `json:"instance,omitempty"`
	Started  time.Time `json:"started"`
	// Excluded is when the node was excluded from load balancers. While it is set, the node has the label for that.
	Excluded time.Time `json:"excluded,omitzero"`
}

// Draining reports whether the node carries the hard taint.
func (r Record) Draining() bool { return r.Phase != "" && r.Phase != Waiting }

// Taint returns the one taint that the record accounts for. Its value tells it from another autoscaler's.
func (r Record) Taint() corev1.Taint {
	value := strconv.FormatInt(r.Started.Unix(), 10)
	if r.Phase == Waiting {
		return corev1.Taint{Key: drainrule.CandidateTaint, Value: value, Effect: corev1.TaintEffectPreferNoSchedule}
	}
	return corev1.Taint{Key: drainrule.DrainTaint, Value: value, Effect: corev1.TaintEffectNoSchedule}
}

// Owns reports whether the taint is the one that the record accounts for.
func (r Record) Owns(taint corev1.Taint) bool {
	ours := r.Taint()
	return r.Phase != "" && taint.MatchTaint(&ours) && taint.Value == ours.Value
}

// stored may gain fields. A new phase or version would be no record to the controller that a rollback brings back.
type stored struct {
	Version int `json:"version"`
	Record
	// ReplacedLabel is the user's value of the load balancers' label, where that did not exclude the node.
	ReplacedLabel string `json:"replacedLabel,omitempty"`
}

// Read returns a node's record. One that is damaged, or of another version, counts as none.
func Read(node *corev1.Node) Record { return read(node).Record }

func read(node *corev1.Node) stored {
	text, found := node.Annotations[Annotation]
	var s stored
	if !found || json.Unmarshal([]byte(text), &s) != nil || s.Version != version || !plausible(s.Started) || !slices.Contains(Phases, s.Phase) {
		return stored{}
	}
	if !plausible(s.Excluded) {
		s.Excluded = time.Time{}
	}
	s.Started, s.Excluded = s.Started.UTC(), s.Excluded.UTC()
	return s
}

func plausible(t time.Time) bool { return t.Unix() >= 0 && t.UTC().Year() <= 9999 }

// Write replaces the node's record, and the taint and label that go with it. The zero Record clears them all.
func Write(node *corev1.Node, record Record) {
	old := read(node)
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, old.Owns)
	restoreLabel(node, old.ReplacedLabel)
	if record.Phase == "" {
		delete(node.Annotations, Annotation)
		return
	}
	s := stored{Version: version, Record: record}
	s.Started, s.Excluded = s.Started.UTC().Truncate(time.Second), s.Excluded.UTC()
	node.Spec.Taints = append(node.Spec.Taints, s.Taint())
	if !s.Excluded.IsZero() {
		s.ReplacedLabel = setLabel(node)
	}
	text, _ := json.Marshal(s) // Strings and times always encode.
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, Annotation, string(text))
}
