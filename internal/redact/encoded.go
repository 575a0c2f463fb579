package redact

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"net/url"
	"strings"
	"unicode/utf8"
)

// codec is an encoding in which each character stands for some bits.
type codec struct {
	name   string
	bits   int
	values [256]int8
	encode func([]byte) string
}

func newCodec(name string, bits int, encode func([]byte) string, alphabets ...string) *codec {
	c := &codec{name: name, bits: bits, encode: encode}
	for i := range c.values {
		c.values[i] = -1
	}
	for _, alphabet := range alphabets {
		for value, char := range []byte(alphabet) {
			c.values[char] = int8(value)
		}
	}
	return c
}

const base62 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

var codecs = [...]*codec{
	newCodec("hex", 4, hex.EncodeToString, "0123456789abcdef", "0123456789ABCDEF"),
	newCodec("base64", 6, base64.StdEncoding.EncodeToString, base62+"+/", base62+"-_"),
}

// decode reads from start for as long as what comes out is text, across the line
// breaks that encoders put in. A name or a digest fails within a few bytes.
func (c *codec) decode(plain []byte, text string, start int) (_ []byte, end int) {
	const shortestWrappedLine = 60
	var pending, held int
	var wrappedPlain, wrappedEnd int
	end = start
	for i, line := start, start; i < len(text); i++ {
		value := c.values[text[i]]
		if value < 0 {
			next := lineBreak(text, i)
			if i-line < shortestWrappedLine || held != 0 || next == i {
				break
			}
			i, line, wrappedPlain, wrappedEnd = next-1, next, len(plain), end
			continue
		}
		pending, held = pending<<c.bits|int(value), held+c.bits
		if held < 8 {
			continue
		}
		held -= 8
		b := byte(pending >> held)
		if b < ' ' && b != '\n' && b != '\r' && b != '\t' || len(plain) < shortestRemembered && !continuesUTF8(plain, b) {
			if wrappedEnd > 0 {
				// This line is something else that follows.
				return plain[:wrappedPlain], wrappedEnd
			}
			break
		}
		if len(plain) == cap(plain) {
			// Doubling leaves less garbage than append's own growth.
			plain = append(make([]byte, 0, min(2*len(plain)+64, len(plain)+len(text)-i)), plain...)
		}
		plain, end = append(plain, b), i+1
	}
	return plain, end
}

// mayOpen looks at the first byte alone, which settles most words of a path or a name.
func (c *codec) mayOpen(text string, start int) bool {
	if len(text)-start < shortestRemembered {
		return false
	}
	first, second := int(c.values[text[start]]), int(c.values[text[start+1]])
	return first|second >= 0 && utf8.RuneStart(byte((first<<c.bits|second)>>(2*c.bits-8)))
}

// continuesUTF8 is a rough test: it looks at one pair of bytes.
func continuesUTF8(text []byte, b byte) bool {
	var last byte
	if len(text) > 0 {
		last = text[len(text)-1]
	}
	if !utf8.RuneStart(b) {
		return last >= utf8.RuneSelf
	}
	return last < 0xc0 && b < 0xf5
}

// encoded returns the encoded stretch at start if it holds a secret, and how far it looked.
func (f *finder) encoded(text string, start, depth int) (span, int) {
	var buffer [64]byte
	looked := start
	for _, c := range codecs {
		if !c.mayOpen(text, start) {
			continue
		}
		plain, end := c.decode(buffer[:0], text, start)
		if f.spend(costWord + 3*(end-start)); len(plain) < shortestRemembered {
			continue
		}
		if !f.spend(2 * costCopy * len(plain)) {
			break
		}
		if clean, markers := f.redact(string(plain), depth+1); len(markers) > 0 && f.spend(4*costCopy*len(clean)+costPass*len(markers)) {
			for stop := min(len(text), end+2); c.bits == 6 && end < stop && text[end] == '='; {
				end++
			}
			return reencoded(c.name, c.encode, clean, markers, start, end), end
		}
		if len(plain) > len(buffer) {
			looked = max(looked, end)
		}
	}
	return span{}, looked
}

// reencoded keeps what else was encoded, which may be an attack, and follows it with the markers in the clear.
func reencoded(encoding string, encode func([]byte) string, clean string, markers []Marker, start, end int) span {
	var parts []string
	if strings.TrimSpace(clean) != markers[0].String() {
		parts = append(parts, encode([]byte(clean)))
	}
	for i := range markers {
		markers[i].Encoding = encoding
		parts = append(parts, markers[i].String())
	}
	return span{start, end, strings.Join(parts, "."), markers}
}

// urlEncoded examines each stretch of unreserved characters that has a percent escape.
func (f *finder) urlEncoded(spans []span, text string, depth int) []span {
	unreserved := func(c byte) bool { return is(c, word) || among(c, ".~+!*") }
	for done := 0; depth < deepestEncoding; {
		n := strings.IndexByte(text[done:], '%')
		if n < 0 || !f.spend(costWord) {
			break
		}
		start, end := done+n, done+n
		if !percentEscape(text, start) {
			done = start + 1
			continue
		}
		for start > done && unreserved(text[start-1]) {
			start--
		}
		if escaped(text, start) {
			start = min(start+escapeLength(text[start:]), end)
		}
		for end < len(text) && (unreserved(text[end]) || percentEscape(text, end)) {
			end++
		}
		if done = end; !f.spend(3*costCue + (costRead+costCopy)*(end-start)) {
			break
		}
		plain, _ := url.QueryUnescape(text[start:end])
		if clean, markers := f.redact(plain, depth+1); len(markers) > 0 && f.spend(8*costCopy*len(clean)) {
			// Markers pass through this encoding unchanged, so they only need to be told of it.
			var renamed strings.Builder
			renamed.Grow(len(clean))
			copied := 0
			for m := range Markers(clean) {
				renamed.WriteString(clean[copied:m.Start])
				if copied = m.End; m.Encoding == "" {
					m.Encoding = "url"
				}
				renamed.WriteString(m.String())
			}
			spans = append(spans, span{start, end, url.QueryEscape(renamed.String() + clean[copied:]), markers})
		}
	}
	return spans
}

func percentEscape(text string, i int) bool {
	digits := &codecs[0].values
	return i+2 < len(text) && text[i] == '%' && digits[text[i+1]] >= 0 && digits[text[i+2]] >= 0
}

// encodesText reports whether a value is base64, hex or URL encoding of several words or of an address.
// Such a value is searched but not replaced, or a label could hide a command from the detectors.
func encodesText(value string) bool {
	if strings.Count(value, "%20") >= 2 || strings.Contains(value, "%2F%2F") {
		return true
	}
	var buffer [256]byte
	value = value[:min(len(value), len(buffer))]
	for _, c := range codecs {
		if !c.mayOpen(value, 0) {
			continue
		}
		plain, end := c.decode(buffer[:0], value, 0)
		if end >= len(value)-3 && (bytes.Count(plain, []byte(" ")) >= 2 || bytes.Contains(plain, []byte("://"))) {
			return true
		}
	}
	return false
}
