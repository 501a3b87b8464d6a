package series

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/excerpt"
)

// ErrNoZone marks a time that cannot be placed without a zone.
var ErrNoZone = errors.New("it names no time zone")

// firstRow finds the first line that starts with a digit and has columns, and its separator. Titles and a header come before it.
var firstRow = regexp.MustCompile(`(?m)^[ \t,;]*"? *\p{Nd}(?:[^;\t\n]*[;\t]|[^,\n]*,)`)

func parseCSV(text []byte, zone *time.Location) (samples []Sample, err error) {
	found := firstRow.FindIndex(text)
	if found == nil {
		return nil, nil
	}
	skipped := bytes.Count(text[:found[0]], []byte("\n"))
	text, separator := text[found[0]:], text[found[1]-1]
	// The skipped lines stay as empty ones, so that errors count lines as an editor does.
	reader := csv.NewReader(io.MultiReader(strings.NewReader(strings.Repeat("\n", skipped)), bytes.NewReader(text)))
	reader.Comma, reader.Comment, reader.FieldsPerRecord, reader.LazyQuotes = rune(separator), '#', -1, true
	// Spreadsheets write semicolons where the comma marks decimals.
	decimalComma := separator == ';' && !bytes.Contains(text, []byte("."))
	for {
		fields, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return samples, nil
		} else if err != nil {
			return nil, fmt.Errorf("it is not CSV: %w", err)
		}
		sample, err := parseRow(fields, zone, decimalComma)
		if err != nil {
			line, _ := reader.FieldPos(0)
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
		samples = append(samples, sample)
	}
}

// parseRow gives NaN for an empty row, or one with only a time.
func parseRow(fields []string, zone *time.Location, decimalComma bool) (sample Sample, err error) {
	for i, field := range fields {
		fields[i] = strings.Trim(strings.TrimSpace(field), `"`)
	}
	fields = slices.DeleteFunc(fields, func(field string) bool { return field == "" })
	sample.Value = math.NaN()
	if len(fields) == 0 {
		return sample, nil
	}
	if len(fields) > 2 {
		return sample, fmt.Errorf("it has %d columns: keep only the time and the total load", len(fields))
	}
	if len(fields) == 2 && !isCalendarTime(fields[0]) && isCalendarTime(fields[1]) {
		slices.Reverse(fields)
	}
	const longest = 40
	if sample.Time, err = parseTime(fields[0], zone); err != nil {
		return sample, fmt.Errorf("the time %q: %w", excerpt.Of(fields[0], longest), err)
	}
	if len(fields) == 1 {
		return sample, nil
	}
	number := fields[1]
	if decimalComma {
		number = strings.Replace(number, ",", ".", 1)
	}
	if sample.Value, err = strconv.ParseFloat(number, 64); err != nil {
		return sample, fmt.Errorf("the load %q is not a plain number such as 1234.5, with no unit or grouping", excerpt.Of(fields[1], longest))
	}
	return sample, checkLoad(sample.Value)
}

// isCalendarTime tells a time from a load or a count of seconds, which as Unix times fall before 2001.
func isCalendarTime(text string) bool {
	t, err := parseTime(text, time.UTC)
	return err == nil && t.Unix() >= 1e9
}

func parseTime(text string, zone *time.Location) (time.Time, error) {
	if number, err := strconv.ParseFloat(text, 64); err == nil {
		return unixTime(number)
	}
	text = strings.Replace(text, "T", " ", 1)
	for _, layout := range []string{time.DateTime, "2006-01-02 15:04"} {
		for _, offset := range []string{"Z07:00", "Z0700", "Z07"} {
			if t, err := time.Parse(layout+offset, text); err == nil {
				return t, nil
			}
		}
		if t, err := time.Parse(layout, text); err == nil && zone == nil {
			return t, ErrNoZone
		} else if err == nil {
			return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), 0, zone), nil
		}
	}
	return time.Time{}, errors.New("write it as 2026-03-31T14:05:00Z, as 2026-03-31 14:05:00, or in Unix seconds")
}
