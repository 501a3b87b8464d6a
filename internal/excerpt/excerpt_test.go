package excerpt

import "testing"

func TestOf(t *testing.T) {
	for name, c := range map[string]struct {
		text  string
		limit int
		want  string
	}{
		"empty":                    {"", 0, ""},
		"exact fit":                {"quota", 5, "quota"},
		"one byte over":            {"quotas", 5, "qu..."},
		"cut inside a character":   {"a€€€", 9, "a€..."},
		"cut between characters":   {"€€€€", 9, "€€..."},
		"stray bytes take no room": {"quo\xff\xfeta", 5, "quota"},
		"room for the mark alone":  {"quota", 3, "..."},
		"no room for the mark":     {"quota", 2, ""},
		"negative limit":           {"quota", -1, ""},
	} {
		t.Run(name, func(t *testing.T) {
			got := Of(c.text, c.limit)
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			if again := Of(got, c.limit); again != got {
				t.Errorf("a second cut turns %q into %q", got, again)
			}
		})
	}
}
