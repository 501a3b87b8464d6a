package main

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
)

var (
	topics = []reason.Topic{
		reason.TopicWaiting, reason.TopicScheduling, reason.TopicGroup, reason.TopicStaying,
		reason.TopicLeaving, reason.TopicWorkload, reason.TopicController, reason.TopicWarning,
	}
	fact = regexp.MustCompile(`\{(\w+)\}`)
)

func writeReasons(p *page) error {
	p.blockf("# Reason codes\n\nEvery verdict carries a `Reason`: a stable code, its facts, a message and a remedy. Words in `{braces}` name the facts.\n" +
		"Programs should rely on codes and facts, since the wording may change. [Asking why](../explain.md) shows where reasons appear.")
	kinds := reason.All()
	if i := slices.IndexFunc(kinds, func(k *reason.Kind) bool { return !slices.Contains(topics, k.Topic) }); i >= 0 {
		return fmt.Errorf("the topic of %s has no place on the page", kinds[i].Code)
	}
	for _, topic := range topics {
		p.blockf("## %s", topic)
		p.table("Code", "Message", "What would change it")
		for _, kind := range kinds {
			if kind.Topic == topic {
				p.row(code(kind.Code), wording(kind.Message), wording(kind.Remedy))
			}
		}
	}
	return nil
}

func wording(template string) string { return fact.ReplaceAllString(prose(template), "`{$1}`") }
