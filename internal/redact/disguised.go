package redact

import (
	"iter"
	"slices"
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
	if !f.hasDisguise(text) || !f.spend(costCopy*len(text)) {
		return spans
	}
	plain, copied := make([]byte, 0, len(text)), 0
	for c := range f.unusual(text, true) {
		plain, copied = append(append(plain, text[copied:c.start]...), f.read(c.r)...), c.end
	}
	known := len(spans)
	spans = f.search(spans, asString(append(plain, text[copied:]...)), depth)
	f.place(spans[known:], text)
	if f.stopped() {
		return spans[:known]
	}
	return spans
}

// place moves spans that were found without the disguises to where they are in text.
func (f *finder) place(spans []span, text string) {
	if len(spans) == 0 {
		return
	}
	positions := make([]*int, 0, 2*len(spans))
	for i := range spans {
		positions = append(positions, &spans[i].start, &spans[i].end)
	}
	slices.SortFunc(positions, func(a, b *int) int { return *a - *b })
	shift := 0
	for c := range f.unusual(text, true) {
		end := c.start - shift + len(f.read(c.r))
		for ; len(positions) > 0 && *positions[0] < end; positions = positions[1:] {
			*positions[0] = min(*positions[0]+shift, c.start)
		}
		if shift = c.end - end; len(positions) == 0 {
			return
		}
	}
	for _, p := range positions {
		*p += shift
	}
}

// hasDisguise reports whether a word is disguised, which few are.
func (f *finder) hasDisguise(text string) bool {
	const firstTag = 0xe0000
	for c := range f.unusual(text, f.escapes) {
		left, right := at(text, c.start-1), at(text, c.end)
		if c.r == '’' && is(left, letter) && is(right, lower) {
			continue // an apostrophe
		}
		inWord := is(left, token) || is(right, token)
		if c.r >= firstTag || inWord && (text[c.start] == '\\' && unicode.Is(unicode.Latin, c.r) || c.r > 0x24f && len(f.read(c.r)) < 2) {
			return true
		}
	}
	return false
}

// character is one of a text, with the place where it is spelt.
type character struct {
	r          rune
	start, end int
}

// unusual yields the characters that may be part of a disguise: those outside ASCII, and if asked, those that are escaped.
func (f *finder) unusual(text string, escaped bool) iter.Seq[character] {
	return func(yield func(character) bool) {
		// Each search goes on from where it last found something, which keeps the cost linear.
		nextWide, nextEscape := -1, -1
		if !escaped {
			nextEscape = len(text)
		}
		for done := 0; ; {
			cost := costWord
			if nextWide < done && at(text, done) >= 0xc0 {
				nextWide = done
			} else if nextWide < done {
				nextWide, cost = orEnd(text, wide.Run(text, done, 1)), 2*costWord
			}
			if nextEscape < done {
				nextEscape, cost = orEnd(text, escapes.Index(text, done)), costCue
			}
			i := min(nextWide, nextEscape)
			if i == len(text) || !f.spend(cost) {
				return
			}
			for i > done && text[i] == '\\' && text[i-1] == '\\' && i > nextEscape-6 {
				i--
			}
			r, size := spelt(text, i)
			done = i + size
			// Arrows and boxes fill listings, and an escaped sign is part of the JSON.
			harmless := r >= 0x2190 && r <= 0x27bf || r < utf8.RuneSelf && !is(byte(r), token)
			if !harmless && !yield(character{r, i, done}) {
				return
			}
		}
	}
}

// read returns what a character counts as within a Latin word: nothing, an ASCII character that cannot end a JSON string, or itself.
func (f *finder) read(r rune) string {
	const mostCached = 8192
	f.spend(costWord)
	as, known := f.reads[r]
	if known {
		return as
	}
	f.spend(costLabel)
	as = decode.Normalize("a" + string(r) + "a")
	if as = as[1 : len(as)-1]; len(as) > 1 || as == `"` || as == `\` || as == "\n" || r >= utf8.RuneSelf && r <= 0x24f && unicode.IsLetter(r) {
		as = string(r)
	}
	if f.reads == nil || len(f.reads) == mostCached {
		f.reads = map[rune]string{}
	}
	f.reads[r] = as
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
