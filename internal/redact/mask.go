package redact

import (
	"strings"
	"unsafe"
)

// wordBreaks are the bytes that mask leaves between words.
var wordBreaks = func() (table [256]bool) {
	for c := range table {
		table[c] = c <= ' ' || among(byte(c), "\"'`\\,;|&(){}[]<>=:./@~")
	}
	return table
}()

// mask stands in for the search when that runs out of budget or fails. In one pass, it overwrites
// with stars every word that is not plain, and plain ones that stand where a value would.
// Commands, most of an address and of prose, markers and the structure of JSON stay.
func mask(text string) string {
	var out []byte
	previous, gap := "", 0
	for i := 0; i < len(text); {
		if wordBreaks[text[i]] && !unicodeEscape(text, i) {
			if i++; text[i-1] == '\\' && among(at(text, i), `nrtbf`) {
				i++
			}
			continue
		}
		start := i
		for i < len(text) && (!wordBreaks[text[i]] || unicodeEscape(text, i)) {
			if text[i] == '\\' {
				i = afterBackslashes(text, i)
			}
			i++
		}
		if with := cover(text[start:i], previous, text[gap:start], text[i:]); with != 0 {
			if out == nil {
				out = []byte(text)
			}
			for j := start; j < i; j++ {
				if with == '*' || is(out[j], digit) {
					out[j] = with
				}
			}
		}
		previous, gap = text[start:i], i
	}
	if out == nil {
		return text
	}
	return unsafe.String(unsafe.SliceData(out), len(out))
}

// unicodeEscape reports whether a whole \u escape starts at i. Masking a part of one would break its JSON.
func unicodeEscape(text string, i int) bool {
	return text[i] == '\\' && at(text, i-1) != '\\' && at(text, afterBackslashes(text, i)) == 'u'
}

// cover returns the byte to write over a word, or 0 to leave it.
func cover(w, previous, gap, rest string) byte {
	if number(w) {
		if digits(w) < shortestValue {
			return 0
		}
		return '1' // Outside a string, stars would not be JSON.
	}
	if !plainWord(w) {
		if m, ok := markerAt(w, 0); ok && m.End == len(w) || programs.has(w) {
			return 0
		}
		return '*'
	}
	if len(w) < shortestValue || strings.HasPrefix(w, "--") {
		return 0
	}
	if w[0] == '-' {
		return '*' // as in -ppassword
	}
	last := at(gap, len(gap)-1)
	inAddress := last == '/' && strings.HasSuffix(gap, "//") || last == '.' || last == '@' || at(rest, 0) == '.' && !wordBreaks[at(rest, 1)] || at(rest, 0) == '@' && is(last, quote)
	if inAddress || strings.HasPrefix(rest, `":`) {
		return 0
	}
	value := strings.ContainsAny(gap, `=:>"'`) || at(rest, 0) == '@' || at(previous, 0) == '-' || labelCues.Index(previous, 0) >= 0
	if !value || programs.has(w) || placeholders.has(w) {
		return 0
	}
	return '*'
}

// number reports whether w is a JSON number, or the part of one on either side of its point.
func number(w string) bool {
	end := skip(w, len(w)-len(strings.TrimPrefix(w, "-")), digit)
	if end > 0 && end < len(w) && w[end]|0x20 == 'e' {
		if end++; among(at(w, end), "+-") {
			end++
		}
		end = skip(w, end, digit)
	}
	return end == len(w) && is(w[end-1], digit)
}

// plainWord reports whether w is lower-case words but for a first capital, a short option, or a word of another script.
func plainWord(w string) bool {
	const longestWord, firstDisguise = 16, 0xef // full-width and mathematical letters, and tags
	if w[0] >= 0x80 {
		for i := range len(w) {
			if w[i] < 0x80 || w[i] >= firstDisguise {
				return false
			}
		}
		return true
	}
	if len(w) < shortestValue {
		return mix(w)&digit == 0
	}
	for i, run := 0, 0; i < len(w); i++ {
		if run++; is(w[i], dash) {
			run = 0
		} else if run > longestWord || !is(w[i], lower) && (i > 0 || !is(w[i], upper)) {
			return false
		}
	}
	return true
}
