package redact

import (
	"strconv"
	"strings"
)

// Classes of bytes.
const (
	lower = 1 << iota
	upper
	digit
	dash  // - and _
	sign  // + and /
	quote // ", ' and `

	letter = lower | upper
	alnum  = letter | digit
	word   = alnum | dash
	token  = word | sign
)

var classes = func() (table [256]uint8) {
	for class, members := range map[uint8]string{
		lower: "abcdefghijklmnopqrstuvwxyz", upper: "ABCDEFGHIJKLMNOPQRSTUVWXYZ", digit: "0123456789", dash: "-_", sign: "+/", quote: "\"'`",
	} {
		for _, c := range []byte(members) {
			table[c] = class
		}
	}
	return table
}()

func is(c byte, class uint8) bool { return classes[c]&class != 0 }

func among(c byte, set string) bool {
	for i := range len(set) {
		if set[i] == c {
			return true
		}
	}
	return false
}

// at returns the byte at i, or 0 outside the text.
func at(text string, i int) byte {
	if uint(i) < uint(len(text)) {
		return text[i]
	}
	return 0
}

// skip returns the position of the first byte from i on that is not of the class.
func skip(text string, i int, class uint8) int {
	for i < len(text) && is(text[i], class) {
		i++
	}
	return i
}

// nameEnd returns the end of the name that goes on at i.
func nameEnd(text string, i int) int { return skip(text[:min(len(text), i+longestName)], i, word) }

// nameStart returns the start of the name that ends at i.
func nameStart(text string, i int) int {
	for stop := max(0, i-longestName); i > stop && is(text[i-1], word) && !escaped(text, i-1); i-- {
		if i >= 6 && text[i-6] == '\\' && text[i-5] == 'u' {
			break
		}
	}
	return i
}

// mix returns the classes of a token's bytes that occur in text.
func mix(text string) (found uint8) {
	for i := range len(text) {
		found |= classes[text[i]]
	}
	return found & token
}

// hasPrefixFold takes a prefix in lower case.
func hasPrefixFold(text, prefix string) bool {
	if len(text) < len(prefix) {
		return false
	}
	for i := range len(prefix) {
		if c := text[i]; c != prefix[i] && (c|0x20 != prefix[i] || !is(c, upper)) {
			return false
		}
	}
	return true
}

// escaped reports whether the byte at i is the letter of an escape such as \n.
func escaped(text string, i int) bool {
	return i > 0 && text[i-1] == '\\' && among(text[i], "nrtbfu")
}

func escapeLength(text string) int {
	if text[0] == 'u' && len(text) >= 5 {
		return 5
	}
	return 1
}

// afterBackslashes passes over as many backslashes as JSON nested three deep puts before a quote.
func afterBackslashes(text string, i int) int {
	for end := min(len(text), i+7); i < end && text[i] == '\\'; {
		i++
	}
	return i
}

// charAt returns the character at i, or 0 at the end, and the position after it. It reads through the
// escapes of JSON at any depth. A line break that a backslash continues is a space, as is a carriage return.
func charAt(text string, i int) (c byte, next int) {
	if i >= len(text) {
		return 0, i
	}
	if c = text[i]; c == '\\' {
		return escapeAt(text, i)
	} else if c == '\r' {
		c = ' '
	}
	return c, i + 1
}

func escapeAt(text string, i int) (c byte, next int) {
	j := afterBackslashes(text, i)
	switch c, n := at(text, j), j-i; {
	case c == 'n' && n&(n-1) == 0: // each layer of JSON doubles the backslashes
		return '\n', j + 1
	case c == 'n' || c == 'r' || c == '\n':
		return ' ', j + 1
	case c == 't':
		return '\t', j + 1
	case is(c, quote) || c == '/':
		return c, j + 1
	case c == 'u' && j+5 <= len(text) && text[j+1:j+3] == "00":
		// Some encoders write what is special in HTML this way.
		if code, _ := strconv.ParseUint(text[j+3:j+5], 16, 8); among(byte(code), `&+<=>'"`) {
			return byte(code), j + 5
		}
	}
	return '\\', j
}

// charBefore is charAt backwards: it returns the character that ends at i, and where it starts.
func charBefore(text string, i int) (c byte, start int) {
	if i <= 0 {
		return 0, 0
	}
	start = i - 1
	if i >= 6 && text[i-6] == '\\' && text[i-5] == 'u' {
		start = i - 5
	} else if start == 0 || text[start-1] != '\\' {
		c, _ = charAt(text[:i], start)
		return c, start
	}
	for stop := max(0, start-7); start > stop && text[start-1] == '\\'; {
		start--
	}
	if c, next := charAt(text, start); next == i {
		return c, start
	}
	return text[i-1], i - 1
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

// longestGap bounds the white space that is passed over at once.
const longestGap = 64

// after passes over the characters of the set.
func after(text string, i int, set string) int {
	for end := i + longestGap; i < end; {
		c, next := charAt(text, i)
		if !among(c, set) {
			break
		}
		i = next
	}
	return i
}

// before is after, backwards.
func before(text string, i int, set string) int {
	for end := i - longestGap; i > end; {
		c, start := charBefore(text, i)
		if !among(c, set) {
			break
		}
		i = start
	}
	return i
}

func afterSpaces(text string, i int) int { return after(text, i, " \t") }

// quoteAt returns the quote at i with the backslashes that escape it, or nothing.
func quoteAt(text string, i int) string {
	if c, next := charAt(text, i); is(c, quote) {
		return text[i:next]
	}
	return ""
}

// endsLine reports whether only a comment follows i, in its line or in its JSON string.
func endsLine(text string, i int) bool {
	j := afterSpaces(text, i)
	c, _ := charAt(text, j)
	return c == 0 || c == '\n' || c == '#' && j > i || endsString(text, j)
}

// endsString reports whether the quote at i seems to end a JSON string.
func endsString(text string, i int) bool {
	c, next := charAt(text, i)
	following, _ := charAt(text, next)
	return c == '"' && (following == 0 || among(following, `,:}]"`))
}

// startsLine reports whether i is first in its line or in its JSON string.
func startsLine(text string, i int) bool {
	c, _ := charBefore(text, i)
	return c == 0 || c == '\n' || c == '"' || c == '\t' || strings.HasSuffix(text[:i], "→")
}

// afterLineNumber passes over indentation, and the number that file-reading tools put before a line.
func afterLineNumber(text string, i int) int {
	i = afterSpaces(text, i)
	end := skip(text[:min(len(text), i+7)], i, digit)
	for _, gap := range [...]string{"→", "\t", `\t`, `\\t`, ": ", "| "} {
		if end > i && end-i < 7 && strings.HasPrefix(text[end:], gap) {
			return end + len(gap)
		}
	}
	return i
}

// unescape returns a value as it is outside JSON.
func unescape(written string) string {
	if !strings.Contains(written, `\`) {
		return written
	}
	plain := make([]byte, 0, len(written))
	for i := 0; i < len(written); {
		var c byte
		c, i = charAt(written, i)
		plain = append(plain, c)
	}
	return string(plain)
}
