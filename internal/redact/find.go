package redact

import (
	"cmp"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/internal/sieve"
)

// deepestEncoding is how many layers of encoding are opened.
const deepestEncoding = 3

// finder redacts the texts of one event. A text may be JSON, or JSON inside
// JSON, so every search takes a backslash as the start of an escape.
type finder struct {
	*Redactor
	tenant string
	memory *Memory
	learnt bool
	// valueBytes counts what was read after labels.
	valueBytes int
}

// span is a stretch of text and what replaces it.
type span struct {
	start, end int
	with       string
	markers    []Marker
}

// redact returns text without its secrets, and the markers that it put in.
// Of two secrets that overlap, a pass takes one, so it goes on until a pass finds nothing.
func (f *finder) redact(text string, depth int) (_ string, markers []Marker) {
	const mostPasses = 4
	for range mostPasses {
		var found []Marker
		if text, found = f.pass(text, depth); len(found) == 0 {
			break
		}
		markers = append(markers, found...)
	}
	return text, markers
}

func (f *finder) pass(text string, depth int) (string, []Marker) {
	if len(text) < shortestRemembered {
		return text, nil
	}
	spans := f.disguised(f.search(nil, text, depth), text, depth)
	if len(spans) == 0 {
		return text, nil
	}
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Or(a.start-b.start, b.end-a.end) })
	earlier := slices.Collect(Markers(text))

	var out strings.Builder
	var markers []Marker
	done := 0
	for _, s := range spans {
		for len(earlier) > 0 && earlier[0].End <= s.start {
			earlier = earlier[1:]
		}
		if s.start < done || len(earlier) > 0 && earlier[0].Start <= s.start {
			continue
		}
		out.WriteString(text[done:s.start])
		out.WriteString(s.with)
		markers, done = append(markers, s.markers...), s.end
	}
	out.WriteString(text[done:])
	return out.String(), markers
}

// search appends what looks secret. Of two equal spans the first found wins, so the more telling searches come first.
func (f *finder) search(spans []span, text string, depth int) []span {
	spans = f.runs(spans, text, depth)
	spans = f.urlEncoded(spans, text, depth)
	spans = f.labelled(spans, text)
	return f.remembered(spans, text)
}

func (f *finder) fingerprint(secret string) string {
	letters := f.sum(f.tenant, secret)[:fingerprintLength]
	for i, b := range letters {
		letters[i] = fingerprintLetters[b&15]
	}
	return string(letters)
}

func (f *finder) secret(kind, secret string, start, end int) span {
	return marked(Marker{Kind: kind, Fingerprint: f.fingerprint(secret)}, start, end)
}

func marked(m Marker, start, end int) span { return span{start, end, m.String(), []Marker{m}} }

// runs examines each long run of the characters that tokens, base64 and hex are made of.
func (f *finder) runs(spans []span, text string, depth int) []span {
	shortest := 16
	if !f.memory.Empty() {
		shortest = shortestRemembered * 4 / 3
	}
	for start := tokenBytes.Run(text, 0, shortest); start >= 0; start = tokenBytes.Run(text, start, shortest) {
		spans, start = f.run(spans, text, start, depth)
	}
	return spans
}

// run tries each word of a run as the start of a secret, and returns the run's end.
func (f *finder) run(spans []span, text string, i, depth int) ([]span, int) {
	if escaped(text, i) {
		i += escapeLength(text[i:])
	}
	// A failed attempt is not made again on the text that it has covered, which keeps the cost linear.
	shapeFrom, decodeFrom := i, i
	for i < len(text) && is(text[i], token) {
		var s span
		if i >= shapeFrom {
			s, shapeFrom = f.shaped(text, i)
		}
		if s.end == 0 && i >= decodeFrom && depth < deepestEncoding {
			s, decodeFrom = f.encoded(text, i, depth)
		}
		if s.end > 0 {
			spans, i = append(spans, s), s.end
			if s.markers[0].Kind == "aws-key" {
				spans = f.awsSecretAfter(spans, text, i)
			}
			continue
		}
		i = skip(text, i, alnum)
		i = skip(text, i, token&^alnum)
	}
	return spans, max(i, decodeFrom)
}

// Classes of bytes.
const (
	lower = 1 << iota
	upper
	digit
	dash // - and _
	sign // + and /

	letter = lower | upper
	alnum  = letter | digit
	word   = alnum | dash
	token  = word | sign
)

var classes = func() (table [256]uint8) {
	for class, members := range map[uint8]string{
		lower: "abcdefghijklmnopqrstuvwxyz", upper: "ABCDEFGHIJKLMNOPQRSTUVWXYZ", digit: "0123456789", dash: "-_", sign: "+/",
	} {
		for _, c := range []byte(members) {
			table[c] = class
		}
	}
	return table
}()

var tokenBytes = sieve.NewClass(func(c byte) bool { return is(c, token) })

func is(c byte, class uint8) bool { return classes[c]&class != 0 }

// skip returns the position of the first byte from i on that is not of the class.
func skip(text string, i int, class uint8) int {
	for i < len(text) && is(text[i], class) {
		i++
	}
	return i
}

// mix returns the classes that occur in text.
func mix(text string) (found uint8) {
	for i := range len(text) {
		found |= classes[text[i]]
	}
	return found
}

// escaped reports whether the byte at i is the letter of an escape such as \n.
func escaped(text string, i int) bool {
	return i > 0 && text[i-1] == '\\' && strings.IndexByte("nrtbfu", text[i]) >= 0
}

func escapeLength(text string) int {
	if text[0] == 'u' && len(text) >= 5 {
		return 5
	}
	return 1
}

// lineBreak returns the position after the line break at i, plain or escaped, or i if there is none.
func lineBreak(text string, i int) int {
	for _, c := range [...]struct{ plain, escape byte }{{'\r', 'r'}, {'\n', 'n'}} {
		j := afterBackslashes(text, i)
		if j < len(text) && (j == i && text[j] == c.plain || j > i && text[j] == c.escape) {
			i = j + 1
		}
	}
	return i
}

// afterBackslashes passes over as many backslashes as JSON nested three deep puts before a quote.
func afterBackslashes(text string, i int) int {
	for end := min(len(text), i+7); i < end && text[i] == '\\'; {
		i++
	}
	return i
}
