package redact

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/chainwatch/chainwatch/internal/decode"
	"github.com/chainwatch/chainwatch/internal/sieve"
)

var (
	// wide holds the first bytes of the characters outside ASCII.
	wide    = sieve.NewClass(func(c byte) bool { return c >= 0xc0 })
	escapes = sieve.Exact(`\u`)
)

// disguised examines each word that a model reads otherwise than it is spelt. An invisible character or a
// look-alike letter hides a secret from the other searches, and the detectors would put it together again.
func (f *finder) disguised(spans []span, text string, depth int) []span {
	// Each search goes on from where it last found something, which keeps the cost linear.
	nextWide, nextEscape := -1, -1
	for done := 0; depth < deepestEncoding; {
		if nextWide < done {
			nextWide = orEnd(text, wide.Run(text, done, 1))
		}
		if nextEscape < done {
			nextEscape = orEnd(text, escapes.Index(text, done))
		}
		at := min(nextWide, nextEscape)
		if at == len(text) {
			break
		}
		for at > done && text[at] == '\\' && text[at-1] == '\\' && at > nextEscape-6 {
			at--
		}
		r, size := spelt(text, at)
		// Arrows and boxes fill listings, and disguise nothing.
		if !inWord(r) || r >= 0x2190 && r <= 0x27bf {
			done = at + size
			continue
		}
		start := at
		for start > done && inWord(rune(text[start-1])) {
			start--
		}
		if escaped(text, start) {
			start = min(start+escapeLength(text[start:]), at)
		}
		var word []byte
		for done = start; done < len(text); done += size {
			if r, size = spelt(text, done); !inWord(r) {
				break
			}
			word = utf8.AppendRune(word, r)
		}
		normal, tricks := decode.Inspect(string(word))
		if longestRun(normal) <= longestRun(text[start:done]) {
			continue
		}
		if clean, markers := f.redact(normal, depth+1); len(markers) > 0 {
			spans = append(spans, span{start, done, respelt(clean, markers, tricks), markers})
		}
	}
	return spans
}

func orEnd(text string, at int) int {
	if at < 0 {
		return len(text)
	}
	return at
}

// spelt returns the character at i, which may be an escape in JSON of any depth.
func spelt(text string, i int) (r rune, size int) {
	unit := func(i int) (rune, int) {
		u := afterBackslashes(text, i)
		if u == i || u+5 > len(text) || text[u] != 'u' {
			return 0, i
		}
		value, err := strconv.ParseUint(text[u+1:u+5], 16, 16)
		if err != nil {
			return 0, i
		}
		return rune(value), u + 5
	}
	r, end := unit(i)
	if end == i {
		return utf8.DecodeRuneInString(text[i:])
	}
	if low, after := unit(end); utf16.DecodeRune(r, low) != utf8.RuneError {
		r, end = utf16.DecodeRune(r, low), after
	}
	return r, end - i
}

func inWord(r rune) bool {
	return r >= utf8.RuneSelf || is(byte(r), token) || strings.ContainsRune(".:=@", r)
}

func longestRun(text string) (longest int) {
	for i := 0; i < len(text); i++ {
		end := skip(text, i, token)
		longest, i = max(longest, end-i), end
	}
	return longest
}

// respelt makes a cleaned word fit for a JSON string. What was smuggled stays so, since that is a sign of an attack.
func respelt(clean string, markers []Marker, tricks decode.Tricks) string {
	const tags = 0xe0000
	word := strings.Map(func(r rune) rune {
		if r < ' ' || r == '"' || r == '\\' {
			r = ' '
		}
		if tricks.Smuggled > 0 && r < utf8.RuneSelf {
			r += tags
		}
		return r
	}, clean)
	for i := 0; i < len(markers) && tricks.Smuggled > 0; i++ {
		word += " " + markers[i].String()
	}
	return word
}
