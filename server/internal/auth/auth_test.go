package auth

import (
	"crypto/sha256"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
)

const secret = "0123456789abcdef"

func TestTokenFilesAsPeopleSaveThem(t *testing.T) {
	want := Caller{Name: "token:ci", Role: Operator}
	for _, text := range []string{
		secret + ",ci,operator",
		"\uFEFF# token,name,role\r\n\r\n" + secret + ",ci,operator\r\n",
		secret + ",ci,operator\n" + secret + ",ci,operator\n",
		secret + ", ci, Operator,\n,,,\n",
		`"` + secret + `","ci","operator"`,
	} {
		if known, _, err := parseTokens([]byte(text)); err != nil || len(known) != 1 || known[sha256.Sum256([]byte(secret))] != want {
			t.Errorf("%q: got %v, %v", text, known, err)
		}
	}
	known, _, err := parseTokens([]byte(secret + ",ci,reader,2030-01-31T01:00:00+01:00"))
	if expires := known[sha256.Sum256([]byte(secret))].expires; err != nil || !expires.Equal(time.Date(2030, 1, 31, 0, 0, 0, 0, time.UTC)) {
		t.Errorf("got %v, %v", expires, err)
	}
}

func TestTokenErrorsNameTheLineAndNeverRepeatIt(t *testing.T) {
	for text, want := range map[string]string{
		secret:                           "line 1: expected token,name,role",
		"\n" + secret[1:] + ",ci,reader": "line 2: the token",
		secret + ",,reader":              "line 1: the name",
		secret + ",ci," + secret:         "line 1: the role",
		secret + ",ci,reader," + secret:  "line 1: the expiry",
		secret + ",a,operator\n" + secret + ",a,operator,yesterday": "line 2: the expiry",
		secret + ",a,reader\n" + secret + ",b,operator\n":           "line 2: line 1 has the same token",
	} {
		const other = "another-token-that-is-good"
		known, _, faults := parseTokens([]byte(text + "\n" + other + ",other,reader"))
		if len(faults) != 1 || !strings.HasPrefix(faults[0].Error(), want) || strings.Contains(faults[0].Error(), secret[1:]) {
			t.Errorf("%q: got %v, want %s", text, faults, want)
		}
		if len(known) != 1 || known[sha256.Sum256([]byte(other))].Role != Reader {
			t.Errorf("%q: it grants %v, want only the good line", text, known)
		}
	}
}

func TestAnOperatorJustPastItsRateIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate, err := NewGate(Settings{Insecure: true})
		admitted := -1
		for ; err == nil; admitted++ {
			err = gate.Admit(Caller{Name: "controller", Role: Operator}, Operator)
		}
		if admitted != 40_000 || wire.ReasonOf(err) != wire.RateLimited {
			t.Errorf("after %d calls: %v", admitted, err)
		}
	})
}

func FuzzParseTokens(f *testing.F) {
	f.Add([]byte("# tokens\n" + secret + ",ci,operator,2030-01-31T00:00:00Z\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		known, _, _ := parseTokens(data)
		for hash, caller := range known {
			if hash == sha256.Sum256(nil) || caller.Role != Reader && caller.Role != Operator {
				t.Errorf("got %v", caller)
			}
		}
	})
}
