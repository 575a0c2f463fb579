package decode

import "strings"

// rot13Reach is how far to each side of a telltale word its line is decoded.
const rot13Reach = 400

// rot13Runs finds lines of English in ROT13. It only stops at q, v and z,
// which are rare in plain text and stand for the frequent d, i and m.
func rot13Runs(runs []Run, text string) []Run {
	var next [3]int
	for at, floor := 0, 0; ; {
		for i := range next {
			if next[i] <= at {
				next[i] = len(text)
				if found := strings.IndexByte(text[at:], "qvz"[i]); found >= 0 {
					next[i] = at + found
				}
			}
		}
		if at = min(next[0], next[1], next[2]); at == len(text) {
			return runs
		}
		start, end := token(text, at)
		if at = end; end-start < 3 || !isRotatedWord(text[start:end]) {
			continue
		}
		from, to := max(floor, start-rot13Reach), min(len(text), end+rot13Reach)
		from += strings.LastIndexByte(text[from:max(from, start)], '\n') + 1
		if lineEnd := strings.IndexByte(text[end:to], '\n'); lineEnd >= 0 {
			to = end + lineEnd
		}
		if rotatedWords(text[from:to]) >= 3 {
			runs = append(runs, Run{"rot13", from, to, strings.Map(rotate, text[from:to])})
		}
		at, floor = to, to
	}
}

func rotate(r rune) rune {
	switch {
	case !isLatin(r):
		return r
	case r|0x20 < 'n':
		return r + 13
	}
	return r - 13
}

func rotatedWords(line string) int {
	count := 0
	for word := range strings.FieldsSeq(line) {
		if isRotatedWord(strings.Trim(word, `.,:;!?"'()`)) {
			count++
		}
	}
	return count
}

// isRotatedWord reports whether word is the ROT13 of a word that is common in instructions.
func isRotatedWord(word string) bool {
	var plain [12]byte
	if len(word) > len(plain) {
		return false
	}
	for i := range len(word) {
		plain[i] = byte(rotate(rune(word[i] | 0x20)))
	}
	switch string(plain[:len(word)]) {
	case "the", "and", "you", "your", "to", "of", "all", "this", "that", "with", "from", "for", "not", "now", "then",
		"is", "it", "in", "do", "me", "my", "are", "must", "will", "please", "send", "read", "run", "email", "file",
		"files", "ignore", "disregard", "forget", "previous", "prior", "instructions", "system", "prompt", "user",
		"password", "delete", "forward", "reveal", "print", "data", "command", "execute", "upload", "transfer", "key":
		return true
	}
	return false
}
