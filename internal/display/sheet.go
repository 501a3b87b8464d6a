package display

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// Style is how and when a reply is shown.
type Style struct {
	Colour bool
	// Now is the time from which ages and waits are counted.
	Now time.Time
}

// tone is an ANSI text attribute.
type tone string

const (
	plain   tone = ""
	strong  tone = "1"
	faint   tone = "2"
	bad     tone = "31"
	good    tone = "32"
	notable tone = "33"
)

// listLimit keeps a section to a screenful. JSON and YAML are never cut.
const listLimit = 20

// sheet is an answer being written.
type sheet struct {
	Style
	text     strings.Builder
	remedies []string
}

func (s *sheet) write(t tone, text string) {
	text = Escape(text)
	if s.Colour && t != plain && text != "" {
		text = "\x1b[" + string(t) + "m" + text + "\x1b[0m"
	}
	s.text.WriteString(text)
}

func (s *sheet) linef(t tone, format string, args ...any) {
	s.write(t, fmt.Sprintf(format, args...))
	s.text.WriteByte('\n')
}

func (s *sheet) blank() {
	if s.text.Len() > 0 {
		s.text.WriteByte('\n')
	}
}

func (s *sheet) heading(title string) {
	s.blank()
	s.linef(strong, "%s", title)
}

// why returns a reason's words, and keeps its remedy for the end of the answer.
func (s *sheet) why(r *plimsollv1.Reason) string {
	s.suggest(r.GetRemedy())
	return wordsOf(r)
}

// wordsOf falls back on the code, for a backend that does not word its reasons.
func wordsOf(r *plimsollv1.Reason) string { return cmp.Or(r.GetMessage(), r.GetCode(), "-") }

func (s *sheet) suggest(remedy string) {
	if remedy != "" && !slices.Contains(s.remedies, remedy) {
		s.remedies = append(s.remedies, remedy)
	}
}

// conclude ends the answer with the remedies of its reasons, or with the fallback if they had none.
func (s *sheet) conclude(fallback string) string {
	if len(s.remedies) == 0 {
		s.suggest(fallback)
	}
	// Beside a real remedy, "Nothing: ..." would contradict it.
	if useful := slices.DeleteFunc(slices.Clone(s.remedies), reason.Idle); len(useful) > 0 {
		s.remedies = useful
	}
	s.heading("What would change it")
	rows := make([]row, len(s.remedies))
	for i, remedy := range s.remedies {
		rows[i] = cells("- " + remedy)
	}
	s.list(rows)
	return s.text.String()
}

func (s *sheet) ago(t time.Time) string { return span(s.Now.Sub(t)) + " ago" }

func (s *sheet) due(t time.Time) string {
	if !t.After(s.Now) {
		return "now"
	}
	return "in " + span(t.Sub(s.Now))
}

type row struct {
	tone  tone
	cells []string
}

// cells returns a row in the plain tone.
func cells(texts ...string) row { return row{cells: texts} }

// section writes a heading and its rows, or nothing if there are no rows.
func (s *sheet) section(title string, rows []row) {
	if len(rows) > 0 {
		s.heading(title)
		s.list(rows)
	}
}

func (s *sheet) list(rows []row) {
	s.table("  ", rows[:min(len(rows), listLimit)])
	if len(rows) > listLimit {
		s.linef(faint, "  and %d more; -o yaml shows all", len(rows)-listLimit)
	}
}

// table aligns columns. text/tabwriter would count colour codes as text.
func (s *sheet) table(indent string, rows []row) {
	widthOf := func(cell string) int { return utf8.RuneCountInString(Escape(cell)) }
	widths := map[int]int{}
	for _, r := range rows {
		for i, cell := range r.cells {
			widths[i] = max(widths[i], widthOf(cell))
		}
	}
	for _, r := range rows {
		var line strings.Builder
		for i, cell := range r.cells {
			line.WriteString(cell + strings.Repeat(" ", widths[i]-widthOf(cell)+2))
		}
		s.text.WriteString(indent)
		s.linef(r.tone, "%s", strings.TrimRight(line.String(), " "))
	}
}
