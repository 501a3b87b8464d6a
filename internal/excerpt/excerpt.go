// Package excerpt fits text of any length and origin into a field of limited size.
package excerpt

import (
	"fmt"
	"strings"
)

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

// List joins the first few names, and counts the rest.
func List(names []string, most int) string {
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}
