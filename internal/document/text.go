package document

import (
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Files that were joined have byte-order marks in the middle.
var unixLines = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\uFEFF", "")

// Text returns a user's file as UTF-8 with Unix line ends. It reads UTF-16 as Windows writes it, with a byte-order mark.
func Text(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // What cannot be read is replaced.
	return []byte(unixLines.Replace(string(text)))
}
