package redact

import (
	"encoding/base64"
	"encoding/hex"
	"strings"
	"unicode"
	"unicode/utf8"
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
// with stars every word that is not plain, and plain ones that stand where a secret would.
//
// An attacker can bring it about with padding, so it judges each word by itself and its neighbours.
// Commands, addresses, prose that is bare, encoded or disguised, markers and the structure of JSON stay.
func mask(text string) string { return maskAt(text, 0) }

// masker is one pass of mask over a text that lies under depth layers of encoding.
type masker struct {
	text  string
	depth int
	// out is nil until something changes.
	out []byte
	// previous is the last word, and gap where it ended.
	previous string
	gap      int
	// named and decoded are how far it has looked for an address and for an encoding, which keeps the cost linear.
	named, decoded int
	inAddress      bool
	// lastCue and nextCue place the labels on either side.
	lastCue, nextCue int
	buffer           []byte
}

func maskAt(text string, depth int) string {
	m := masker{text: text, depth: depth, lastCue: -recordReach, nextCue: -recordReach}
	for i := 0; i < len(text); {
		if n := breakLength(text, i); n > 0 {
			i += n
			continue
		}
		end := m.encoded(i)
		if end == i {
			for end < len(text) && (is(text[end], word) || breakLength(text, end) == 0) {
				if text[end] == '\\' {
					end = afterBackslashes(text, end)
				}
				end++
			}
			m.cover(i, end)
		}
		m.previous, m.gap, i = text[i:end], end, end
	}
	if m.out == nil {
		return text
	}
	return unsafe.String(unsafe.SliceData(m.out), len(m.out))
}

// breakLength returns the length of the break between words at i, or 0.
func breakLength(text string, i int) int {
	switch c, digits := text[i], &codecs[0].values; {
	case c == '%' && percentEscape(text, i) && wordBreaks[byte(digits[text[i+1]])<<4|byte(digits[text[i+2]])]:
		return len("%20")
	case !wordBreaks[c]:
		return 0
	case unicodeEscape(text, i):
		if sign, next := charAt(text, i); sign != '\\' && wordBreaks[sign] {
			return next - i
		}
		return 0
	case c == '\\' && among(at(text, i+1), `nrtbf`):
		return len(`\n`)
	}
	return 1
}

// unicodeEscape reports whether a whole \u escape starts at i. Masking a part of one would break its JSON.
func unicodeEscape(text string, i int) bool {
	return text[i] == '\\' && at(text, i-1) != '\\' && at(text, afterBackslashes(text, i)) == 'u'
}

func (m *masker) set(i int, c byte) {
	if m.out == nil {
		m.out = []byte(m.text)
	}
	m.out[i] = c
}

// cover overwrites a word that may be a secret.
func (m *masker) cover(start, end int) {
	const longestPort = 5
	w := m.text[start:end]
	if start >= m.named {
		m.inAddress = m.address(start)
	}
	switch {
	case number(w):
		if n := digits(w); n > longestPort || n >= shortestValue && m.inSecretsPlace(start, end) {
			for i := start; i < end; i++ {
				if is(m.text[i], digit) {
					m.set(i, '1') // Outside a string, stars would not be JSON.
				}
			}
		}
	case !m.stays(start, end):
		for i := start; i < end; i++ {
			m.set(i, '*')
		}
	}
}

func (m *masker) stays(start, end int) bool {
	const longestScheme, longestPart = 8, 12
	w, rest := m.text[start:end], m.text[end:]
	if m.inAddress && !random(w) && !generated(w) || len(w) <= longestScheme && strings.HasPrefix(rest, "://") {
		return true
	}
	if w[0] == '-' && len(w) >= shortestValue {
		return w[1]|0x20 != 'p' && (plainWord(w) || len(w) <= longestScheme && skip(w, 1, letter) == len(w)) || plainOptions.has(w)
	}
	// A part of a path may hold digits, as id_ed25519 does.
	inPath := at(m.text, start-1) == '/' && len(w) <= longestPart && skip(w, 0, lower|digit|dash) == len(w) && at(rest, 0) != '@'
	if inPath || plainWord(w) || m.plainInDisguise(w) {
		return len(w) < shortestValue || strings.HasPrefix(rest, `":`) || !m.inSecretsPlace(start, end) || programs.has(w) || placeholders.has(w)
	}
	marker, ok := markerAt(w, 0)
	return ok && marker.End == len(w) || programs.has(w)
}

// inSecretsPlace reports whether the word follows a label or a password's option, is a value near a label, or follows a user's name.
func (m *masker) inSecretsPlace(start, end int) bool {
	const reach = 48
	for m.nextCue < start {
		m.lastCue, m.nextCue = m.nextCue, orEnd(m.text, labelCues.Index(m.text, max(0, m.nextCue+1)))
	}
	gap, previous := m.text[m.gap:start], m.previous
	if beforeHost := at(m.text, end) == '@'; beforeHost || among(at(m.text, start-1), "/.") {
		return beforeHost
	}
	return m.lastCue >= m.gap-len(previous) || m.lastCue >= start-reach && strings.ContainsAny(unescape(gap), `=:>"'`) ||
		gap == ":" || previous == "BY" || len(previous) == 2 && previous[0] == '-' && among(previous[1], "pPawN")
}

// address reports whether a host, an email address or a file name starts at i.
func (m *masker) address(i int) bool {
	text := m.text
	end := i
	for end < len(text) && (is(text[end], word) || text[end] == '.' || text[end] >= utf8.RuneSelf) {
		end++
	}
	m.named = end
	name, inURL := strings.TrimRight(text[i:end], "."), strings.HasSuffix(text[:i], "://")
	switch {
	case text[i] == '-':
		return false
	case at(text, end) == '@':
		// After these it is a password or a token, and otherwise a mailbox.
		return !among(at(text, i-1), ":/&")
	case len(name) < len("a.bc") || strings.IndexByte(name, '.') < 0:
		return false
	}
	return inURL || knownEnding(name) && at(text, i-1) != ':'
}

// encoded masks within the base64 or hex of a text that starts at i, and returns its end, or i if there is none.
func (m *masker) encoded(i int) int {
	if i < m.decoded || m.depth == deepestEncoding || skip(m.text[:min(len(m.text), i+shortestRun)], i, token) < i+shortestRun {
		return i
	}
	for _, c := range codecs {
		if !c.mayOpen(m.text, i) {
			continue
		}
		var end int
		m.buffer, end = c.decode(m.buffer[:0], m.text, i)
		m.decoded = max(m.decoded, end)
		if end < i+shortestRun || is(at(m.text, end), token) || !utf8.Valid(m.buffer) {
			continue
		}
		plain := asString(m.buffer)
		// One word may be a password, unless it itself encodes a text.
		if !strings.Contains(plain, " ") && !encodesText(plain) {
			continue
		}
		if masked := maskAt(plain, m.depth+1); masked != plain {
			m.reencode(c, masked, i, end)
		}
		return end
	}
	return i
}

// reencode writes over the characters that now stand for other bits, which keeps the alphabet and the line breaks.
func (m *masker) reencode(c *codec, masked string, i, end int) {
	encode := base64.RawStdEncoding.EncodeToString
	if c.bits == 4 {
		encode = hex.EncodeToString
	}
	for _, char := range []byte(encode([]byte(masked))) {
		if i = lineBreak(m.text, i); i < end && c.values[m.text[i]] != c.values[char] {
			m.set(i, char)
		}
		i++
	}
}

// plainInDisguise reports whether a word with escapes or characters outside ASCII would stay if it were spelt as it is read.
func (m *masker) plainInDisguise(w string) bool {
	const firstKana, lastHangul, firstTag = 0x3040, 0xd7ff, 0xe0000
	if m.depth == deepestEncoding || !strings.ContainsFunc(w, func(r rune) bool { return r == '\\' || r >= utf8.RuneSelf }) {
		return false
	}
	read := m.buffer[:0]
	for i := 0; i < len(w); {
		r, size := spelt(w, i)
		switch i += size; {
		case r < utf8.RuneSelf || r >= firstTag && r < firstTag+utf8.RuneSelf:
			read = append(read, byte(r))
		case r >= firstKana && r <= lastHangul: // These have no case, and most text outside ASCII is spared the tables.
		case unicode.IsLower(r):
			read = append(read, 'a')
		case unicode.IsUpper(r):
			read = append(read, 'A')
		case unicode.IsDigit(r):
			read = append(read, '0')
		case unicode.IsPunct(r) || unicode.IsSpace(r):
			read = append(read, ' ')
		}
	}
	m.buffer = read
	return maskAt(asString(read), m.depth+1) == asString(read)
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

// plainWord reports whether w is short and has no digit, or is made of words: in lower case, in capitals, or each with a first capital.
func plainWord(w string) bool {
	const longestWord, shortestHump = 16, 3
	if len(w) < shortestValue {
		return mix(w)&digit == 0
	}
	w = strings.TrimRight(strings.TrimLeft(w, "$#*"), "!?*")
	for i := skip(w, 0, dash); i < len(w); {
		capitals := skip(w, i, upper)
		end := skip(w, capitals, lower)
		joined := is(at(w, i-1), letter) || is(at(w, end), letter)
		if end == i || end-i > longestWord || capitals > i+1 && end > capitals || joined && end-i < shortestHump {
			return false
		}
		i = skip(w, end, dash)
	}
	return true
}
