package quantity

import (
	"math"
	"strings"
	"testing"
)

func TestMilli(t *testing.T) {
	for text, want := range map[string]int64{
		"0": 0, "2": 2000, "0.5": 500, "1n": 1, "1500001n": 2, "-1500001n": -2, "1Ki": 1_024_000, "1e-999": 1, "8Pi": 8 << 50 * 1000,
		"9223372036854775806m": math.MaxInt64 - 1, "9223372036854776": math.MaxInt64, "1E": math.MaxInt64, "8Ei": math.MaxInt64,
		"1e999": math.MaxInt64, "-1e999": -math.MaxInt64, "0e999": 0,
	} {
		if got, err := Milli(text); got != want || err != nil {
			t.Errorf("Milli(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "one", "1 ", "1e1000", "1e-999999999", "1e99999999999999999999", strings.Repeat("9", 65)} {
		if got, err := Milli(text); err == nil {
			t.Errorf("Milli(%q) = %d, want an error", text, got)
		}
	}
}

func FuzzMilli(f *testing.F) {
	for _, seed := range []string{"500m", "-1.5Gi", "12e-3", "9223372036854775807"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := Milli(text)
		if err != nil {
			return
		}
		parsed, _ := Parse(text)
		want := min(max(parsed.AsApproximateFloat64()*1000, -math.MaxInt64), math.MaxInt64)
		if math.Abs(float64(got)-want) > 1+math.Abs(want)*1e-9 {
			t.Errorf("Milli(%q) = %d, want about %g", text, got, want)
		}
	})
}
