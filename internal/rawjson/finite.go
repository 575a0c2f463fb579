package rawjson

import "strings"

// Finite replaces the NaN, Infinity and -Infinity that Python writes for numbers by null,
// and reports whether there were any.
func Finite(text string) (string, bool) {
	var out strings.Builder
	copied := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i = StringEnd(text, i) - 1
		case 'N', 'I', '-':
			for _, word := range [...]string{"NaN", "Infinity", "-Infinity"} {
				if strings.HasPrefix(text[i:], word) {
					out.WriteString(text[copied:i])
					out.WriteString("null")
					copied = i + len(word)
					i = copied - 1
					break
				}
			}
		}
	}
	if copied == 0 {
		return text, false
	}
	out.WriteString(text[copied:])
	return out.String(), true
}
