package redact

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"hash"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/internal/sieve"
	"github.com/chainwatch/chainwatch/internal/work"
)

// deepestEncoding is how many layers of encoding are opened.
const deepestEncoding = 3

// shortestRun is the least length of a token, or of an encoded secret that is not remembered.
const shortestRun = 16

// finder redacts the texts of one event. A text may be JSON, or JSON inside
// JSON, so every search takes a backslash as the start of an escape.
type finder struct {
	*Redactor
	tenant string
	memory *Memory
	budget *work.Budget
	// mac and signed are reused for each fingerprint.
	mac    hash.Hash
	signed []byte
	// reads caches how characters outside ASCII are read.
	reads map[rune]string
	// added counts the secrets that the memory took. More than it holds would only push each other out.
	added int
	// clean is the longest field so far, which need not be searched again unless the memory grows past cleanAt.
	clean   string
	cleanAt int
	// escapes is false if the text that was last searched has no \u escape.
	escapes bool
	// table is the stretch of rows that was last read under a heading.
	table struct{ start, end int }
	// expanded caches the expansions of the text that is being searched.
	expanded map[string]bool
	failed   bool
}

// span is a stretch of text and what replaces it.
type span struct {
	start, end int
	with       string
	markers    []Marker
}

func (f *finder) stopped() bool { return f.budget.Exceeded() }

// text redacts a field, or masks it if the budget does not last.
func (f *finder) text(text string) string {
	if f.added == f.cleanAt && text == f.clean {
		return text
	}
	if text, _ = f.redact(text, 0); f.stopped() {
		text = mask(text)
	}
	if len(text) >= len(f.clean) {
		f.clean, f.cleanAt = text, f.added
	}
	return text
}

// field is text for one of an event's fixed fields. A short one is searched even if another has used up the budget.
func (f *finder) field(text string) string {
	const longestShort = 4 << 10
	if spent := f.budget; f.stopped() && !f.failed && len(text) <= longestShort {
		f.budget = budgetFor(len(text))
		defer func() { f.budget = spent }()
	}
	return f.text(text)
}

// redact returns text without its secrets and, for an encoded text, the markers that it put in.
// Of two secrets that overlap, a pass takes one, so it goes on until a pass finds nothing.
func (f *finder) redact(text string, depth int) (_ string, markers []Marker) {
	const mostPasses = 4
	for range mostPasses {
		spans := f.spans(text, depth)
		if len(spans) == 0 {
			break
		}
		size := len(text)
		for _, s := range spans {
			size += len(s.with) - (s.end - s.start)
		}
		// What was found before the budget ran out still gets its markers, which say more than the mask.
		if !f.spend(costCopy*size) && depth > 0 {
			break
		}
		var out strings.Builder
		out.Grow(size)
		done := 0
		for _, s := range spans {
			out.WriteString(text[done:s.start])
			out.WriteString(s.with)
			if done = s.end; depth > 0 {
				markers = append(markers, s.markers...)
			}
		}
		out.WriteString(text[done:])
		text = out.String()
	}
	return text, markers
}

// spans returns what one pass replaces, in order.
func (f *finder) spans(text string, depth int) []span {
	if len(text) < shortestRemembered || f.memory.Empty() && shortName(text) {
		return nil
	}
	if skip(text, 0, word) == len(text) {
		// One word leaves no room for a label or a disguise.
		if !f.spend(costCue + costScan*len(text)) {
			return nil
		}
		return apart(f.remembered(f.runs(nil, text, depth), text), text)
	}
	return apart(f.disguised(f.search(nil, text, depth), text, depth), text)
}

// shortName reports whether text has neither the length of a token nor the punctuation of a label, as most small fields do.
func shortName(text string) bool {
	const longest = 64
	run := 0
	for i := 0; i < len(text) && i < longest; i++ {
		if run++; text[i] == '.' {
			run = 0
		} else if run == shortestRun || !is(text[i], token) {
			return false
		}
	}
	return len(text) <= longest
}

// apart sorts spans, and drops those that start within an earlier one or within a marker.
func apart(spans []span, text string) []span {
	if len(spans) == 0 {
		return nil
	}
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Or(a.start-b.start, b.end-a.end) })
	kept, done := spans[:0], 0
	for _, s := range spans {
		if s.start >= done && !inMarker(text, s.start) {
			kept, done = append(kept, s), s.end
		}
	}
	return kept
}

// search appends what looks secret. Of two equal spans the first found wins, so the more telling searches come first.
func (f *finder) search(spans []span, text string, depth int) []span {
	if !f.spend(costPass + costScan*len(text)) {
		return spans
	}
	// Known secrets are looked for before padding can use up the budget.
	known := f.remembered(nil, text)
	spans = f.runs(spans, text, depth)
	spans = f.urlEncoded(spans, text, depth)
	f.expanded = nil
	spans = f.punctuated(spans, text)
	spans = f.worded(spans, text)
	spans = f.labelled(spans, text)
	spans = f.passwordFiles(spans, text)
	return append(spans, known...)
}

func (f *finder) fingerprint(secret string) string {
	f.spend(costSecret + costCopy*len(secret))
	if f.mac == nil {
		f.mac = hmac.New(sha256.New, f.key)
	}
	f.signed = sum(f.mac, f.signed, f.tenant, secret)
	letters := f.signed[:fingerprintLength]
	for i, b := range letters {
		letters[i] = fingerprintLetters[b&15]
	}
	return string(letters)
}

func (f *finder) secret(kind, secret string, start, end int) span {
	return marked(Marker{Kind: kind, Fingerprint: f.fingerprint(secret)}, start, end)
}

func marked(m Marker, start, end int) span { return span{start, end, m.String(), []Marker{m}} }

var tokenBytes = sieve.NewClass(func(c byte) bool { return is(c, token) })

// runs examines each long run of the characters that tokens, base64 and hex are made of.
func (f *finder) runs(spans []span, text string, depth int) []span {
	shortest := shortestRun
	if !f.memory.Empty() {
		shortest = shortestRemembered * 4 / 3
	}
	for start := tokenBytes.Run(text, 0, shortest); start >= 0 && f.spend(costCue); start = tokenBytes.Run(text, start, shortest) {
		spans, start = f.run(spans, text, start, depth)
	}
	return spans
}

// run tries each word of a run as the start of a secret, and returns the run's end.
func (f *finder) run(spans []span, text string, i, depth int) ([]span, int) {
	if escaped(text, i) {
		i += escapeLength(text[i:])
	}
	if at(text, i-1) == '.' && nameStart(text, i-1) >= i-len("ya29.") {
		// A prefix that ends in a dot is too short to be a run of its own.
		if s, _ := f.shaped(text, nameStart(text, i-1)); s.end > i {
			return append(spans, s), s.end
		}
	}
	// Most runs are paths and names in lower case, which no token or encoding is.
	if end := skip(text, i, token&^(upper|digit)); !is(at(text, end), token) {
		return spans, end
	}
	// A failed attempt is not made again on the text that it has covered, which keeps the cost linear.
	shapeFrom, decodeFrom := i, i
	for i < len(text) && is(text[i], token) && f.spend(costWord) {
		var s span
		if i >= shapeFrom && shapesByFirstByte[text[i]] != nil {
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
