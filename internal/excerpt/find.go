package excerpt

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/chainwatch/chainwatch/internal/decode"
)

// span is a stretch of a text. One that was not found is empty.
type span struct{ start, end int }

func (s span) found() bool { return s.end > s.start }

// finder finds in one text what alerts quote of it.
type finder struct {
	text, lower string
	// letters is the text's skeleton, once it has been needed.
	letters *string
	// quotes has the skeleton of each quotation that has been needed.
	quotes map[string]string
}

func newFinder(text string) *finder { return (&finder{quotes: map[string]string{}}).in(text) }

// in returns a finder of the same quotations in another text.
func (f *finder) in(text string) *finder {
	return &finder{text: text, lower: lowerASCII(text), quotes: f.quotes}
}

func (f *finder) skeletonOf(quote string) string {
	if _, known := f.quotes[quote]; !known {
		f.quotes[quote] = skeleton(quote)
	}
	return f.quotes[quote]
}

// exact finds a quotation from an offset on, but for its case and the marks of a cut.
func (f *finder) exact(quote string, from int) span {
	if quote = strings.TrimSpace(strings.Trim(quote, "…")); len(quote) > len(f.lower)-from {
		return span{}
	}
	at := strings.Index(f.lower[from:], lowerASCII(quote))
	if at < 0 {
		return span{}
	}
	return span{from + at, from + at + len(quote)}
}

// whole also finds a quotation that was normalised, or whose spaces and signs were changed.
func (f *finder) whole(quote string) span {
	// shortest is the fewest letters that are unlikely to match by chance.
	const shortest = 8
	if s := f.exact(quote, 0); s.found() {
		return s
	}
	if letters := f.skeletonOf(quote); len(letters) >= shortest {
		return f.bare(letters, len(letters))
	}
	return span{}
}

// part finds the first stretch that the text has of a quotation, which may join sentences or fields from several places.
func (f *finder) part(quote string) span {
	const stretch, tries = 32, 16
	letters := f.skeletonOf(quote)
	for at := 0; at+stretch <= len(letters) && at < stretch*tries; at += stretch {
		if s := f.bare(letters[at:], stretch); s.found() {
			return s
		}
	}
	return span{}
}

// bare finds the first n of some letters in the text's skeleton, and goes on for as long as the rest agree.
func (f *finder) bare(letters string, n int) (s span) {
	if f.letters == nil {
		f.letters = new(skeleton(f.text))
	}
	at := strings.Index(*f.letters, letters[:n])
	if at < 0 {
		return span{}
	}
	for rest := (*f.letters)[at:]; n < min(len(letters), len(rest)) && rest[n] == letters[n]; {
		n++
	}
	passed := 0
	for word, bare := range words(f.text) {
		if passed <= at {
			s.start = word.start
		}
		if passed += len(bare); passed >= at+n {
			s.end = word.end
			break
		}
	}
	return s
}

// skeleton is what normalising and tidying leave unchanged of a text: its letters and digits as a model reads them, in lower case.
func skeleton(text string) string {
	var letters strings.Builder
	letters.Grow(len(text))
	for _, bare := range words(text) {
		letters.WriteString(bare)
	}
	return letters.String()
}

// words yields each word of a text with its skeleton. A long word comes in pieces.
func words(text string) iter.Seq2[span, string] {
	const longest = 256
	inWord := func(c byte) bool { return c >= utf8.RuneSelf || c-'0' < 10 || c|0x20-'a' < 26 }
	bare := func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}
	return func(yield func(span, string) bool) {
		for start := 0; start < len(text); {
			end := start
			for end < len(text) && inWord(text[end]) && (end-start < longest || !utf8.RuneStart(text[end])) {
				end++
			}
			if end > start && !yield(span{start, end}, strings.Map(bare, decode.Normalize(text[start:end]))) {
				return
			}
			start = max(end, start+1)
		}
	}
}

// boundary moves an offset back to the start of a character.
func boundary(text string, at int) int {
	if at >= len(text) {
		return len(text)
	}
	for floor := max(0, at-utf8.UTFMax); at > floor && !utf8.RuneStart(text[at]); {
		at--
	}
	return at
}

// lowerASCII keeps every offset, which strings.ToLower does not.
func lowerASCII(text string) string {
	var lower strings.Builder
	lower.Grow(len(text))
	for _, c := range []byte(text) {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		lower.WriteByte(c)
	}
	return lower.String()
}
