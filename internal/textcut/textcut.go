// Package textcut bounds the size of a text.
package textcut

import "unicode/utf8"

// Clip cuts text to at most limit bytes, between characters, and marks the cut.
// Stored hashes of tool definitions depend on where it cuts.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	const mark = "…"
	end := max(0, limit-len(mark))
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + mark
}
