package events

import (
	"testing"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

func TestASentenceEndsWithItsRemedyIfThereIsAnythingToDo(t *testing.T) {
	for remedy, want := range map[string]string{
		"Raise the maximum.":               "it waits. Raise the maximum.",
		"Nothing, unless it recurs: look.": "it waits. Nothing, unless it recurs: look.",
		"Nothing: the room is kept.":       "it waits",
	} {
		if got := Sentence(&plimsollv1.Reason{Message: "it waits", Remedy: remedy}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
