// Package excerpt fits text of any length and origin into a field of limited size.
package excerpt

import "strings"

const ellipsis = "..."

// Of returns at most limit bytes of the text, and marks a cut with "...". With no room for that, it returns "".
// It drops bytes that are not UTF-8, since a single one keeps a protobuf message from being sent.
func Of(text string, limit int) string {
	text = strings.ToValidUTF8(text, "")
	switch {
	case len(text) <= limit:
		return text
	case limit < len(ellipsis):
		return ""
	}
	// The cut may split a character.
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}
