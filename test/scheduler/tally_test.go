package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// A tally shows what a run exercised.
type tally struct {
	worlds, probes, fitting, disagreements int
	// By rule: the probes that used it, and those to which adding it changed the scheduler's verdict.
	used, decided map[string]int
	// refused counts nodes by the reason code that Plimsoll gave.
	refused map[string]int
}

func newTally() *tally {
	return &tally{used: map[string]int{}, decided: map[string]int{}, refused: map[string]int{}}
}

func (t *tally) add(p *probe, feasible map[string][]string, ours *plimsollv1.WaitingPods, agreed bool) {
	t.probes++
	t.fitting += len(feasible[p.Name])
	if !agreed {
		t.disagreements++
	}
	for _, name := range p.rules {
		t.used[name]++
	}
	if p.parent != nil && !slices.Equal(feasible[p.Name], feasible[p.parent.Name]) {
		t.decided[p.rules[len(p.rules)-1]]++
	}
	for _, refusal := range ours.Refusals {
		t.refused[refusal.Reason.GetCode()] += len(refusal.Nodes)
	}
}

func (t *tally) idleRules() (names []string) {
	for _, r := range rules() {
		if t.decided[r.name] == 0 {
			names = append(names, r.name)
		}
	}
	return names
}

func (t *tally) String() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "RULE\tPROBES\tDECIDED")
	for _, r := range rules() {
		fmt.Fprintf(table, "%s\t%d\t%d\n", r.name, t.used[r.name], t.decided[r.name])
	}
	fmt.Fprintln(table, "\nREASON\tNODES REFUSED")
	for _, code := range slices.Sorted(maps.Keys(t.refused)) {
		fmt.Fprintf(table, "%s\t%d\n", code, t.refused[code])
	}
	fmt.Fprintf(table, "\n%d probes in %d clusters; %d of %d nodes fit; %d disagreements\n", t.probes, t.worlds, t.fitting, t.probes*nodesPerWorld, t.disagreements)
	_ = table.Flush()
	return text.String()
}
