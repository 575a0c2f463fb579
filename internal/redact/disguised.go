package redact

import (
	"iter"
	"sort"
	"strconv"
	"unicode"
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

// disguised searches the text again as a model reads it. An invisible character or a look-alike
// letter hides a secret from the other searches, and the detectors would put it together again.
func (f *finder) disguised(spans []span, text string, depth int) []span {
	v := view{text: text}
	if !v.needed() {
		return spans
	}
	v.fill()
	for _, s := range f.search(nil, string(v.plain), depth) {
		s.start, s.end = v.place(s.start), v.place(s.end)
		spans = append(spans, s)
	}
	return spans
}

// view is a text without its disguises.
type view struct {
	text  string
	plain []byte
	// seams holds the position after each changed character, in plain and in text.
	seams [][2]int32
	reads map[rune]string
}

// place returns where a position of the view is in the text.
func (v *view) place(at int) int {
	i := sort.Search(len(v.seams), func(i int) bool { return int(v.seams[i][0]) > at })
	if i == 0 {
		return at
	}
	return at + int(v.seams[i-1][1]-v.seams[i-1][0])
}

// needed reports whether a word is disguised, which few are.
func (v *view) needed() bool {
	const firstTag = 0xe0000
	text := v.text
	for c := range unusual(text) {
		inWord := c.start > 0 && is(text[c.start-1], token) || c.end < len(text) && is(text[c.end], token)
		escapedLetter := text[c.start] == '\\' && unicode.Is(unicode.Latin, c.r)
		if c.r >= firstTag || inWord && (escapedLetter || c.r > 0x24f && len(v.read(c.r)) < 2) {
			return true
		}
	}
	return false
}

func (v *view) fill() {
	copied := 0
	for c := range unusual(v.text) {
		v.plain = append(append(v.plain, v.text[copied:c.start]...), v.read(c.r)...)
		v.seams, copied = append(v.seams, [2]int32{int32(len(v.plain)), int32(c.end)}), c.end
	}
	v.plain = append(v.plain, v.text[copied:]...)
}

// character is one of a text, with the place where it is spelt.
type character struct {
	r          rune
	start, end int
}

// unusual yields the characters that may be part of a disguise: those outside ASCII, and those that are escaped.
func unusual(text string) iter.Seq[character] {
	return func(yield func(character) bool) {
		// Each search goes on from where it last found something, which keeps the cost linear.
		nextWide, nextEscape := -1, -1
		for done := 0; ; {
			if nextWide < done {
				nextWide = orEnd(text, wide.Run(text, done, 1))
			}
			if nextEscape < done {
				nextEscape = orEnd(text, escapes.Index(text, done))
			}
			at := min(nextWide, nextEscape)
			if at == len(text) {
				return
			}
			for at > done && text[at] == '\\' && text[at-1] == '\\' && at > nextEscape-6 {
				at--
			}
			r, size := spelt(text, at)
			done = at + size
			// Arrows and boxes fill listings, and an escaped sign is part of the JSON.
			harmless := r >= 0x2190 && r <= 0x27bf || r < utf8.RuneSelf && !is(byte(r), token)
			if !harmless && !yield(character{r, at, done}) {
				return
			}
		}
	}
}

// read returns what a character counts as within a Latin word: nothing, an ASCII character that cannot end a JSON string, or itself.
func (v *view) read(r rune) string {
	const mostRemembered = 1024
	as, known := v.reads[r]
	if known {
		return as
	}
	as = decode.Normalize("a" + string(r) + "a")
	if as = as[1 : len(as)-1]; len(as) > 1 || as == `"` || as == `\` || as == "\n" || r >= utf8.RuneSelf && r <= 0x24f && unicode.IsLetter(r) {
		as = string(r)
	}
	if v.reads == nil || len(v.reads) == mostRemembered {
		v.reads = map[rune]string{}
	}
	v.reads[r] = as
	return as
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
