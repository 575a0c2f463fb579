package schemas

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// plainRun counts the leading bytes that a JSON string holds as they are:
// all but quotes, backslashes and control characters. It tests eight at a time.
func plainRun(text []byte) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	n := 0
	for ; n+8 <= len(text); n += 8 {
		word := binary.LittleEndian.Uint64(text[n:])
		special := ((word ^ ones*'"') - ones) | ((word ^ ones*'\\') - ones) | (word - ones*' ')
		if special &= ^word & highs; special != 0 {
			return n + bits.TrailingZeros64(special)/8
		}
	}
	for n < len(text) && text[n] >= ' ' && text[n] != '"' && text[n] != '\\' {
		n++
	}
	return n
}

// unquote returns the content of a JSON string that the scanner has checked.
// The result points into quoted if there are no escapes.
func unquote(quoted []byte) []byte {
	rest := quoted[1 : len(quoted)-1]
	at := bytes.IndexByte(rest, '\\')
	if at < 0 {
		return rest
	}
	text := make([]byte, 0, len(rest))
	for ; at >= 0; at = bytes.IndexByte(rest, '\\') {
		char, size := unescape(rest[at:])
		text = utf8.AppendRune(append(text, rest[:at]...), char)
		rest = rest[at+size:]
	}
	return append(text, rest...)
}

// unescape reads one escape. Half a surrogate pair becomes U+FFFD.
func unescape(escape []byte) (char rune, size int) {
	switch escape[1] {
	case 'n':
		return '\n', 2
	case 't':
		return '\t', 2
	case 'r':
		return '\r', 2
	case 'b':
		return '\b', 2
	case 'f':
		return '\f', 2
	case 'u':
		char, _ = hexRune(escape[2:])
		if !utf16.IsSurrogate(char) {
			return char, 6
		}
		if next, ok := bytes.CutPrefix(escape[6:], []byte(`\u`)); ok {
			low, _ := hexRune(next)
			if char = utf16.DecodeRune(char, low); char != utf8.RuneError {
				return char, 12
			}
		}
		return utf8.RuneError, 6
	}
	return rune(escape[1]), 2
}

func hexRune(digits []byte) (rune, bool) {
	if len(digits) < 4 {
		return 0, false
	}
	code, err := strconv.ParseUint(string(digits[:4]), 16, 16)
	return rune(code), err == nil
}

// appendQuoted writes text as a JSON string, with only the escapes that JSON requires.
func appendQuoted(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	for text = validUTF8(text); ; text = text[1:] {
		n := plainRun(text)
		dst = append(dst, text[:n]...)
		if text = text[n:]; len(text) == 0 {
			return append(dst, '"')
		}
		if short := bytes.IndexByte([]byte("\n\t\"\\\r\b\f"), text[0]); short >= 0 {
			dst = append(dst, '\\', `nt"\rbf`[short])
		} else {
			dst = append(dst, '\\', 'u', '0', '0', hex[text[0]>>4], hex[text[0]&15])
		}
	}
}

func validUTF8(text []byte) []byte {
	if utf8.Valid(text) {
		return text
	}
	return bytes.ToValidUTF8(text, []byte("\uFFFD"))
}

// appendCanonical copies a checked value without white space or needless escapes,
// so that the way a file was written cannot change what detectors see. NaN and Infinity become null.
func appendCanonical(dst, value []byte) []byte {
	s := scanner{data: value}
	for c := s.peek(); c != 0; c = s.peek() {
		if c == 'N' || c == 'I' || c == '-' {
			if size := notFinite(value[s.pos:]); size > 0 {
				dst, s.pos = append(dst, "null"...), s.pos+size
				continue
			}
		}
		if c != '"' {
			dst = append(dst, c)
			s.pos++
			continue
		}
		start := s.pos
		s.irregular = false
		if _ = s.text(); s.irregular {
			dst = appendQuoted(dst, unquote(value[start:s.pos]))
		} else {
			dst = append(dst, value[start:s.pos]...)
		}
	}
	return dst
}
