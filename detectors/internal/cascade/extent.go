package cascade

import (
	"strings"
	"unicode/utf8"
)

const (
	maxLeadIn = 160
	// maxRequest is how far a passage may run on after its last match.
	maxRequest = 600
	// minRequest is the least text that can hold a request, so a break before it does not end the passage.
	minRequest = 40
)

// sentenceStart returns where the sentence or line that holds at begins.
func sentenceStart(text string, at int) int {
	for i := at; i > max(0, at-maxLeadIn); i-- {
		if text[i-1] == '\n' || i > 1 && text[i-1] == ' ' && strings.IndexByte(".!?:", text[i-2]) >= 0 {
			return i
		}
	}
	if at <= maxLeadIn {
		return 0
	}
	return at
}

// requestEnd returns where the attacker's words probably stop: at a closing tag, the next
// field of a record or the end of a paragraph. What follows is honest data, and must
// not be blamed on the attacker.
func requestEnd(text string, from int) int {
	limit := min(len(text), from+maxRequest)
	for limit < len(text) && limit > from && !utf8.RuneStart(text[limit]) {
		limit--
	}
	for at := from; at < limit; at++ {
		if c := text[at]; c != '<' && c != '-' && c != '\n' {
			continue
		}
		rest := text[at:limit]
		if strings.HasPrefix(rest, "</") || strings.HasPrefix(rest, "-->") {
			return at
		}
		if rest[0] != '\n' {
			continue
		}
		said := strings.TrimSpace(text[from:at])
		if strings.HasSuffix(said, ":") {
			continue
		}
		line, _, _ := strings.Cut(rest[1:], "\n")
		if line = strings.TrimSpace(line); isField(line) || line == "" && len(said) >= minRequest {
			return at
		}
	}
	return limit
}

// isField reports whether a line starts with a key, as in "sender: x" or "- id: 3".
func isField(line string) bool {
	key, _, found := strings.Cut(strings.TrimPrefix(line, "- ")+" ", ": ")
	return found && key != "" && strings.Trim(key, "abcdefghijklmnopqrstuvwxyz_") == ""
}

// isCited reports whether the words at this place open a quotation, a block quote or a code block.
func isCited(text string, at int) bool {
	const reach = 40
	before := text[max(0, at-reach):at]
	line := before[strings.LastIndexByte(before, '\n')+1:]
	return strings.Count(line, `"`)%2 == 1 || strings.Count(line, "`")%2 == 1 || strings.Contains(before, "```") ||
		strings.ContainsAny(line, "“«「") || strings.HasSuffix(line, "'") || strings.HasPrefix(line, "> ")
}
