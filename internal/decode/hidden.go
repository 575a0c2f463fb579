package decode

import (
	"html"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/chainwatch/chainwatch/internal/work"
)

const (
	// maxDepth is how many layers of encoding are undone.
	maxDepth = 8
	// minReadable is the length of the shortest decoded text worth reporting.
	minReadable = 12
	// runWork is what a text costs its readers, however short.
	runWork = 32
)

// Run is an encoded stretch of a text.
type Run struct {
	// Encoding is base64, hex, url, escapes or rot13. Layers are joined by "+", outermost first.
	Encoding string
	// Start and End are the byte offsets of the outermost layer.
	Start, End int
	// Text is what the stretch decodes to.
	Text string
}

// Hidden returns the readable texts that are encoded in text. See Runs.
func Hidden(text string, budget *work.Budget) []string {
	var texts []string
	for _, run := range Runs(text, budget) {
		texts = append(texts, run.Text)
	}
	return texts
}

// Runs finds the stretches of base64, hex, URL-encoding, character escapes and
// ROT13 that decode to readable text, up to maxDepth layers deep. Digests, ids and
// binary data yield nothing. Each text is given once, and the budget pays for it: outer layers first, and sentences before the rest.
func Runs(text string, budget *work.Budget) []Run {
	layer := runsIn(text, true)
	if len(layer) == 0 {
		return nil
	}
	var runs []Run
	seen := map[string]bool{}
	for depth := 1; len(layer) > 0; depth++ {
		var next []Run
		for _, run := range layer {
			if seen[run.Text] {
				continue
			}
			if depth > maxDepth || budget.Low() && strings.Count(run.Text, " ") < 3 {
				budget.Refuse()
				continue
			}
			if !budget.Spend(runWork + len(run.Text)) {
				continue
			}
			seen[run.Text], runs = true, append(runs, run)
			for _, inner := range runsIn(run.Text, !strings.HasSuffix(run.Encoding, "rot13")) {
				next = append(next, Run{run.Encoding + "+" + inner.Encoding, run.Start, run.End, inner.Text})
			}
		}
		layer = next
	}
	return runs
}

func runsIn(text string, withROT13 bool) []Run {
	if len(text) < minReadable {
		return nil
	}
	runs := radixRuns(nil, text)
	runs = escapedRuns(runs, text, "%", "url")
	runs = escapedRuns(runs, text, `\`, "escapes")
	runs = escapedRuns(runs, text, "&#", "escapes")
	if withROT13 {
		runs = rot13Runs(runs, text)
	}
	return runs
}

// readable reports whether decoded bytes are text: valid, printable and mostly letters, digits and spaces.
func readable(text string) bool {
	if len(text) < minReadable {
		return false
	}
	plain, all := 0, 0
	for _, r := range text {
		all++
		switch {
		case r == utf8.RuneError, r < utf8.RuneSelf && !isText(byte(r)):
			return false
		case r == ' ', unicode.IsLetter(r), unicode.IsDigit(r):
			plain++
		}
	}
	return plain*5 >= all*3
}

func isText(c byte) bool { return c >= ' ' && c != 0x7F || c == '\n' || c == '\t' || c == '\r' }

// escapedRuns decodes each stretch without white space that holds three or more escapes starting with marker.
func escapedRuns(runs []Run, text, marker, encoding string) []Run {
	for at, floor := 0, 0; ; {
		next := strings.Index(text[at:], marker)
		if next < 0 {
			return runs
		}
		at += next
		if _, n := unescape(text[at:]); n == 0 {
			at++
			continue
		}
		start := at
		for start > floor && !endsStretch(text[start-1]) {
			start--
		}
		for at < len(text) && !endsStretch(text[at]) {
			at++
		}
		floor = at
		if plain, escapes := unescapeAll(text[start:at], marker); escapes >= 3 && readable(plain) {
			runs = append(runs, Run{encoding, start, at, plain})
		}
	}
}

func endsStretch(c byte) bool { return c <= ' ' || c == '"' || c == '<' || c == '>' }

func unescapeAll(text, marker string) (plain string, escapes int) {
	var out strings.Builder
	out.Grow(len(text))
	for len(text) > 0 {
		part, n := "", 0
		if text[0] == marker[0] {
			part, n = unescape(text)
		}
		switch {
		case n > 0:
			escapes++
		case text[0] == '+' && marker == "%":
			part, n, escapes = " ", 1, escapes+1
		default:
			part, n = text[:1], 1
		}
		out.WriteString(part)
		text = text[n:]
	}
	return out.String(), escapes
}

// unescape reads one %41, \x41, \u0041 or &#65; and returns its length, or 0.
func unescape(text string) (string, int) {
	switch {
	case len(text) >= 3 && text[0] == '%' && isHex(text[1]) && isHex(text[2]):
		return string([]byte{nibble(text[1])<<4 | nibble(text[2])}), 3
	case len(text) >= 4 && text[:2] == `\x` && isHex(text[2]) && isHex(text[3]):
		return string([]byte{nibble(text[2])<<4 | nibble(text[3])}), 4
	case len(text) >= 6 && text[:2] == `\u`:
		if r, _, _, err := strconv.UnquoteChar(text[:6], 0); err == nil {
			return string(r), 6
		}
	case strings.HasPrefix(text, "&#"):
		if end := strings.IndexByte(text[:min(len(text), 10)], ';'); end > 2 {
			return html.UnescapeString(text[:end+1]), end + 1
		}
	}
	return "", 0
}
