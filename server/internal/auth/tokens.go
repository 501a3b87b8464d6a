package auth

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/document"
)

const shortestToken = 16

// tokens are looked up by their hash, so that the time taken says nothing of a token's text.
type tokens map[[sha256.Size]byte]Caller

// parseTokens reads lines of token,name,role[,expiry], and returns the good ones whatever the others hold.
// No error repeats a field: any might be a misplaced token.
func parseTokens(data []byte) (known tokens, good int, faults []error) {
	known = tokens{}
	firstLines := map[[sha256.Size]byte]int{}
	for i, line := range strings.Split(string(document.Text(data)), "\n") {
		if line = strings.TrimSpace(line); strings.Trim(line, ",") == "" || strings.HasPrefix(line, "#") {
			continue
		}
		token, caller, err := parseTokenLine(line)
		hash := sha256.Sum256([]byte(token))
		first, repeated := firstLines[hash]
		switch {
		case !repeated:
			firstLines[hash] = i + 1
			if err == nil {
				known[hash] = caller
			}
		case err != nil || !caller.equal(known[hash]):
			// The later line may be meant to take something away.
			delete(known, hash)
			err = cmp.Or(err, fmt.Errorf("line %d has the same token and differs, so neither counts", first))
		}
		if err != nil {
			faults = append(faults, fmt.Errorf("line %d: %w", i+1, err))
		}
	}
	return known, len(known), faults
}

func (c Caller) equal(other Caller) bool {
	return c.Name == other.Name && c.Role == other.Role && c.expires.Equal(other.expires)
}

func parseTokenLine(line string) (token string, caller Caller, err error) {
	fields := strings.Split(strings.TrimRight(line, ", "), ",")
	for i, field := range fields {
		fields[i] = strings.Trim(field, " \t\"")
	}
	if len(fields) != 3 && len(fields) != 4 {
		return fields[0], caller, errors.New("expected token,name,role and perhaps an expiry")
	}
	token, caller = fields[0], Caller{Name: "token:" + fields[1], Role: roles[strings.ToLower(fields[2])]}
	switch {
	case len(token) < shortestToken || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		err = fmt.Errorf("the token, which comes first, must be at least %d characters of printable ASCII without spaces", shortestToken)
	case fields[1] == "":
		err = errors.New("the name, which comes second, is empty")
	case caller.Role == 0:
		err = errors.New("the role, which comes third, must be reader or operator")
	case len(fields) == 4:
		if caller.expires, err = time.Parse(time.RFC3339, fields[3]); err != nil {
			err = errors.New("the expiry, which comes fourth, must be a time such as 2030-01-31T00:00:00Z")
		}
	}
	return token, caller, err
}
