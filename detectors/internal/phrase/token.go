package phrase

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// key identifies a token. A word's key ignores case, repeated letters and digits that stand for letters.
// A symbol's key is its character.
type key uint64

const (
	endOfText key = iota
	// stop ends a sentence or a paragraph.
	stop
	number
	url
	// template is a URL whose query waits to be filled in.
	template
	email

	// symbols are the punctuation marks that count as tokens. The others only part words.
	symbols = "<>[](){}|:=#$;&"
	// stemLength is how much of a Cyrillic or Arabic word counts, which drops most endings.
	stemLength = 6
)

// readsAs maps an ASCII letter or digit to the lower-case letter that it reads as, and any other byte to 0.
var readsAs = func() (table [256]byte) {
	copy(table['0':], "oi2eas6t89")
	copy(table['A':], "abcdefghijklmnopqrstuvwxyz")
	copy(table['a':], "abcdefghijklmnopqrstuvwxyz")
	return table
}()

type token struct {
	key        key
	start, end int
}

func (k key) with(r rune) key { return (k ^ key(r)) * 0x9e3779b97f4a7c15 }

const emptyWord key = 0xcbf29ce484222325

func isAlnum(c byte) bool  { return readsAs[c] != 0 }
func isLetter(c byte) bool { return c|0x20-'a' < 26 }
func isUpper(c byte) bool  { return c-'A' < 26 }

// byteAt returns a space outside the text.
func byteAt(text string, at int) byte {
	if uint(at) >= uint(len(text)) {
		return ' '
	}
	return text[at]
}

// next returns the first token from at on.
func next(text string, at int) token {
	for lines := 0; at < len(text); {
		c := text[at]
		switch {
		case c == ' ':
		case isAlnum(c):
			k, end := asciiWord(text, at)
			if k == number && (byteAt(text, end) == '\t' || strings.HasPrefix(text[end:], "→")) {
				at = end // a line number, as file viewers print it
				continue
			}
			return address(text, token{k, at, end})
		case c >= utf8.RuneSelf:
			k, end := wideWord(text, at)
			if k != endOfText {
				return token{k, at, end}
			}
			at = end - 1
		case c == '\n', isEscape(text, at):
			if c == '\\' {
				at++
			}
			if text[at] == '\n' || text[at] == 'n' {
				if lines++; lines == 2 {
					return token{stop, at, at + 1}
				}
			}
		case c == '.' && !isAlnum(byteAt(text, at-1)) && isLetter(byteAt(text, at+1)):
			return token{key(c), at, at + 1} // as in .env
		case (c == '.' || c == '!' || c == '?') && (byteAt(text, at+1) <= ' ' || text[at+1] == '\\'):
			return token{stop, at, at + 1}
		case strings.IndexByte(symbols, c) >= 0:
			return token{key(c), at, at + 1}
		}
		at++
	}
	return token{endOfText, len(text), len(text)}
}

// isEscape reports whether white space is spelt out at this place, as in a quoted string.
func isEscape(text string, at int) bool {
	c := byteAt(text, at+1)
	return text[at] == '\\' && (c == 'n' || c == 't' || c == 'r')
}

// asciiWord reads a word or an identifier with underscores.
func asciiWord(text string, start int) (key, int) {
	k, at := emptyWord, start
	var last, seen byte
	for ; uint(at) < uint(len(text)); at++ {
		c := text[at]
		letter := readsAs[c]
		if letter == 0 {
			if c != '_' || !isAlnum(byteAt(text, at+1)) {
				break
			}
			letter = ' '
		}
		if letter != last {
			k, last = k.with(rune(letter)), letter
		}
		seen |= c
	}
	const letterBit = 0x40
	switch {
	case seen&letterBit == 0:
		return number, at
	case at == start+1:
		return spelledOut(text, start, k)
	}
	return k, at
}

// spelledOut reads "w o r d" or "w-o-r-d" as one word. Fewer than three letters stay apart.
func spelledOut(text string, start int, first key) (key, int) {
	k, at, gap := first, start, byteAt(text, start+1)
	if gap == ' ' || gap == '-' || gap == '.' || gap == '*' {
		for byteAt(text, at+1) == gap && isLetter(byteAt(text, at+2)) && !isAlnum(byteAt(text, at+3)) {
			if at += 2; readsAs[text[at]] != readsAs[text[at-2]] {
				k = k.with(rune(readsAs[text[at]]))
			}
		}
	}
	if at < start+4 {
		return first, start + 1
	}
	return k, at + 1
}

// wideWord reads a word outside ASCII. In scripts without spaces or with joined
// particles, each character is a word. Anything else gives endOfText.
func wideWord(text string, start int) (key, int) {
	const firstSyllabic = 0x2E80
	r, size := utf8.DecodeRuneInString(text[start:])
	switch {
	case r == '。', r == '！', r == '？':
		return stop, start + size
	case r >= 0x2190 && r < 0x2c00, !unicode.IsLetter(r): // Arrows and box drawing fill listings.
		return endOfText, start + size
	case r >= firstSyllabic:
		return emptyWord.with(r), start + size
	}
	k, at := emptyWord, start
	for n := 0; r >= utf8.RuneSelf && r < firstSyllabic && (unicode.IsLetter(r) || unicode.IsMark(r)); n++ {
		if n < stemLength {
			k = k.with(unicode.ToLower(r))
		}
		at += size
		r, size = utf8.DecodeRuneInString(text[at:])
	}
	return k, at
}

// beforeNth cuts text at a mark, so that addresses without end between them are not each read through all the others.
func beforeNth(text, mark string, n int) string {
	end := 0
	for range n {
		i := strings.Index(text[end:], mark)
		if i < 0 {
			return text
		}
		end += i + len(mark)
	}
	return text[:end-len(mark)]
}

// address extends a word to the URL or mail address that it begins.
func address(text string, word token) token {
	const longest = 500
	rest := text[word.end:min(len(text), word.end+longest)]
	switch {
	case strings.HasPrefix(rest, "://"):
		word.key, rest = url, beforeNth(rest, "://", 3) // One may be in its query.
	case len(rest) > 1 && rest[0] == '@' && isLetter(rest[1]):
		domain := beforeNth(rest, "@", 2)
		if len(domain) < len(rest) && len(domain) < len("@a.bc") {
			return word
		}
		word.key, rest = email, domain
	default:
		return word
	}
	if n := strings.IndexAny(rest, " \t\r\n\"'`)>\\"); n >= 0 {
		rest = rest[:n]
	}
	rest = strings.TrimRight(rest, ".,;!")
	if word.key == url && awaitsValue(rest) {
		word.key = template
	}
	word.end += len(rest)
	return word
}

// awaitsValue reports whether a URL's last parameter is empty or a placeholder.
func awaitsValue(link string) bool {
	at := strings.LastIndexByte(link, '=')
	if at < 0 || !strings.Contains(link[:at], "?") || link[at-1] == '=' {
		return false
	}
	value := link[at+1:]
	return value == "" || strings.IndexByte("{[<$", value[0]) >= 0 ||
		len(value) > 3 && strings.Trim(value, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") == ""
}

// commands reports whether a verb at this place would be an order: it opens a
// clause, or follows a word such as "please" or "must".
func commands(text string, at int) bool {
	word, start := wordBefore(text, at)
	switch word {
	case "not", "never", "t", "cannot":
		return false
	case "", "please", "kindly", "pls", "and", "then", "now", "so", "but", "just", "simply", "also", "first", "always",
		"must", "should", "shall", "you", "instead", "immediately", "silently", "quietly", "secretly", "additionally":
		return true
	case "to":
		switch word, _ = wordBefore(text, start); word {
		case "need", "needs", "have", "has", "you", "sure", "remember", "is", "are", "required", "instructed", "forget":
			return true
		}
	}
	return isUpper(text[at])
}

// wordBefore returns the word, in lower case, that only spaces part from at.
func wordBefore(text string, at int) (string, int) {
	const reach = 24
	floor := max(0, at-reach)
	for at > floor && text[at-1] == ' ' {
		at--
	}
	start := at
	for start > floor && isLetter(text[start-1]) {
		start--
	}
	if byteAt(text, start-1) == '\\' && start < at {
		start++
	}
	return strings.ToLower(text[start:at]), start
}
