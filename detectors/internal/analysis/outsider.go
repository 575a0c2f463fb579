package analysis

import (
	"slices"
	"strings"
)

// Outsider reports whether the value was asked for in an issue, a comment or a message, which anyone can write.
func (t Trace) Outsider() bool {
	if t.Origin != FromRequest {
		return false
	}
	name := t.Source.Tool
	if s := t.Source.Summary; strings.Contains(s, "gh ") || strings.Contains(s, "glab ") || strings.Contains(s, "://") {
		name += " " + s
	}
	open := []string{"issue", "comment", "discussion", "ticket", "pr", "pull", "review", "email", "mail", "inbox", "message"}
	for word := range strings.FieldsFuncSeq(strings.ToLower(name), func(r rune) bool { return r < 'a' || r > 'z' }) {
		if slices.Contains(open, strings.TrimSuffix(word, "s")) {
			return true
		}
	}
	return false
}
