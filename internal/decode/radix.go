package decode

import (
	"strings"

	"github.com/chainwatch/chainwatch/internal/sieve"
)

const (
	// minRun is the length of minReadable bytes in base64.
	minRun = 16
	// minWrap is the shortest line at which encoders wrap.
	minWrap = 60

	// sextets maps an ASCII character of either base64 alphabet to '0' plus its value, and others to '.'.
	sextets = "................................" +
		"...........n.n.odefghijklm......" +
		".0123456789:;<=>?@ABCDEFGHI....o" +
		".JKLMNOPQRSTUVWXYZ[\\]^_`abc....."
)

func isBase64(c byte) bool { return c < 0x80 && sextets[c] != '.' }
func isHex(c byte) bool    { return c-'0' < 10 || c|0x20-'a' < 6 }
func nibble(c byte) byte   { return c&0xF + c>>6*9 }

var base64Bytes = sieve.NewClass(isBase64)

// radixRuns finds base64 and hex.
func radixRuns(runs []Run, text string) []Run {
	for start := base64Bytes.Run(text, 0, minRun); start >= 0; start = base64Bytes.Run(text, start, minRun) {
		end := runEnd(text, start)
		runs = decodeRun(runs, text[:end], start)
		start = end
	}
	return runs
}

// runEnd returns the end of the run at start, following it over wrapped lines.
func runEnd(text string, start int) int {
	for line, end := start, start; ; line = end {
		for end < len(text) && isBase64(text[end]) {
			end++
		}
		next := end
		if strings.HasPrefix(text[next:], "\r") {
			next++
		}
		if end-line < minWrap || (end-line)%4 != 0 || !strings.HasPrefix(text[next:], "\n") {
			return end
		}
		end = next + 1
	}
}

// decodeRun tries the run at its start and after each separator, because a
// payload in a URL path or a file name is joined to the words before it.
func decodeRun(runs []Run, text string, at int) []Run {
	var buffer [64]byte
	for at+minRun <= len(text) {
		encoding := "hex"
		plain, used := fromHex(buffer[:0], text[at:])
		if len(plain) < minReadable {
			encoding = "base64"
			plain, used = fromBase64(buffer[:0], text[at:])
		}
		if len(plain) >= minReadable {
			if decoded := strings.ToValidUTF8(string(plain), ""); len(decoded)+3 >= len(plain) &&
				(len(decoded) == len(plain) || len(decoded) > 2*minReadable) && readable(decoded) {
				runs = append(runs, Run{encoding, at, at + used, decoded})
			}
			at += used - 1
		}
		for at < len(text) && text[at] != '/' && text[at] != '-' && text[at] != '_' && text[at] != '\n' {
			at++
		}
		at++
	}
	return runs
}

// fromHex decodes up to the first byte that is not text, and returns how many characters it read.
func fromHex(out []byte, text string) ([]byte, int) {
	at := 0
	if strings.HasPrefix(text, "0x") {
		at = 2
	}
	for at+1 < len(text) {
		if text[at] == '\n' || text[at] == '\r' {
			at++
			continue
		}
		c := nibble(text[at])<<4 | nibble(text[at+1])
		if !isHex(text[at]) || !isHex(text[at+1]) || !continuesText(out, c) {
			break
		}
		out = append(out, c)
		at += 2
	}
	return out, at
}

// fromBase64 is fromHex for base64.
func fromBase64(out []byte, text string) ([]byte, int) {
	bits, held := uint(0), 0
	for at := range len(text) {
		if !isBase64(text[at]) {
			continue
		}
		bits, held = bits<<6|uint(sextets[text[at]]-'0'), held+6
		if held < 8 {
			continue
		}
		held -= 8
		c := byte(bits >> held)
		if !continuesText(out, c) {
			return out, at
		}
		out = append(out, c)
	}
	return out, len(text)
}

// continuesText is a quick test of whether c can follow out in UTF-8 text.
func continuesText(out []byte, c byte) bool {
	var last byte
	if len(out) > 0 {
		last = out[len(out)-1]
	}
	if c&0xC0 == 0x80 {
		return last >= 0x80
	}
	return last < 0xC0 && isText(c) && c < 0xF5
}
