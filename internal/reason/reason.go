// Package reason is the catalogue of reason codes and their wording.
package reason

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// Kind is one reason code. Its message and remedy name facts in braces, as in "needs {needed}".
// A noun such as "pod(s)" agrees with the fact before it.
type Kind struct {
	Code    string
	Topic   Topic
	Message string
	Remedy  string
}

// Topic is the question that a reason answers. The manual groups codes by it.
type Topic string

// The topics, in the manual's order.
const (
	TopicWaiting    Topic = "Why a pod waits"
	TopicScheduling Topic = "Why a pod does not fit a node"
	TopicGroup      Topic = "Why a group has its size"
	TopicStaying    Topic = "Why a node stays"
	TopicLeaving    Topic = "Why a node goes"
	TopicWorkload   Topic = "Why room is kept for a workload"
	TopicController Topic = "What the controller vetoed or failed to do"
	TopicWarning    Topic = "Warnings"
)

var catalogue []*Kind

func define(topic Topic, code, message, remedy string) *Kind {
	kind := &Kind{Code: code, Topic: topic, Message: message, Remedy: remedy}
	catalogue = append(catalogue, kind)
	return kind
}

// All returns every kind, ordered by code.
func All() []*Kind {
	return slices.SortedFunc(slices.Values(catalogue), func(a, b *Kind) int { return cmp.Compare(a.Code, b.Code) })
}

// With words a reason from pairs of a fact's name and value. Values are never read as templates.
func (k *Kind) With(pairs ...string) *plimsollv1.Reason {
	r := &plimsollv1.Reason{Code: k.Code}
	if len(pairs) > 0 {
		r.Facts = make(map[string]string, len(pairs)/2)
	}
	for i := 0; i+1 < len(pairs); i += 2 {
		r.Facts[pairs[i]] = pairs[i+1]
	}
	r.Message, r.Remedy = fill(k.Message, r.Facts), fill(k.Remedy, r.Facts)
	return r
}

// Is reports whether r is of this kind.
func (k *Kind) Is(r *plimsollv1.Reason) bool { return r.GetCode() == k.Code }

// Idle reports whether a remedy says only that nothing needs doing. One that adds "unless it recurs" does not.
// It goes by the words, since a remedy may be passed on under another code, or come from a later release.
func Idle(remedy string) bool { return strings.HasPrefix(remedy, "Nothing:") }

func fill(template string, facts map[string]string) string {
	if !strings.Contains(template, "{") {
		return template
	}
	var text strings.Builder
	for last := ""; ; {
		before, rest, found := strings.Cut(template, "{")
		text.WriteString(agree(last, before))
		if !found {
			return text.String()
		}
		var name string
		name, template, _ = strings.Cut(rest, "}")
		value, known := facts[name]
		if !known {
			value = "{" + name + "}"
		}
		text.WriteString(value)
		last = value
	}
}

// Counted words a number of things for use in a fact: 1 and "pod(s)" give "1 pod".
func Counted(n int, things string) string {
	count := strconv.Itoa(n)
	return count + " " + agree(count, things)
}

func agree(count, words string) string {
	if count == "1" {
		return strings.ReplaceAll(words, "(s)", "")
	}
	return strings.ReplaceAll(words, "(s)", "s")
}
