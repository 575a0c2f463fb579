package redact

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	shortestValue = 4
	longestValue  = 2048
)

// value is what follows a label.
type value struct {
	text       string
	start, end int
	// setting means that it is data by its form: quoted, or in an environment file or a command line.
	// Anything else may be an expression in a program.
	setting bool
	// prose means that words, not punctuation, lead up to it.
	prose bool
	// basic marks the credentials of HTTP basic authentication.
	basic bool
	// requote is the quote to put around the marker of a JSON number.
	requote string
}

// valueAfter reads the separator and the value that follow the name ending at i.
func (f *finder) valueAfter(text string, i int, l label, option bool) (v value, ok bool) {
	closer := quoteAt(text, i)
	nameEnd := i
	i = afterSpaces(text, i+len(closer))
	rest := text[i:]
	separator, next := charAt(text, i)
	switch {
	case rest == "" || strings.HasPrefix(rest, "==") || strings.HasPrefix(rest, "::"):
		return v, false
	case strings.HasPrefix(rest, ":=") || strings.HasPrefix(rest, "=>"):
		i += 2
	case separator == ':' || separator == '=' || separator == '>' && i == nameEnd:
		v.setting, i = option, next
	case closer != "" || i == nameEnd:
		return v, false
	case option || l.word == "bearer":
		v.setting = option && l.word == "password"
	case strings.HasPrefix(rest, "is ") || strings.HasPrefix(rest, "to ") || strings.HasPrefix(rest, "is: ") || strings.HasPrefix(rest, "to: "):
		v.prose = true
		i += len("is ")
	default:
		// As in .netrc, and in: with the password 'x'.
		if v.prose = true; l.kind != "password" || !l.sure {
			return v, false
		}
	}
	i = afterSpaces(text, i)
	opener := quoteAt(text, i)
	if i += len(opener); opener == `"` && closer == "" && i < len(text) && strings.IndexByte(",}]:", text[i]) >= 0 {
		return v, false // The label ended a JSON string.
	}
	if l.word == "authorization" {
		if end := skip(text, i, letter); end < len(text) && text[end] == ' ' && end-i < 10 {
			v.basic, i = strings.EqualFold(text[i:end], "basic"), end+1
		}
	}
	v.start, v.end = i, f.valueEnd(text, i)
	if opener != "" && strings.HasPrefix(text[v.end:], opener) {
		v.setting = !v.prose
	} else if v.trim(text); opener != "" && l.word != "cookie" && l.word != "authorization" {
		v.prose = true // The first word of a quoted sentence.
	}
	v.text = unescape(text[v.start:v.end])
	if opener == "" && strings.HasSuffix(closer, `"`) {
		// After a JSON name, only a number can be a secret without quotes.
		v.end = skip(text, v.start, digit)
		v.text, v.requote = text[v.start:v.end], closer
		return v, v.end == len(text) || strings.IndexByte(",} \r\n\\", text[v.end]) >= 0
	}
	// In YAML, a lower-case word that ends the line is data.
	v.setting = v.setting || !v.prose && separator == ':' && l.kind == "password" && mix(v.text)&upper == 0 &&
		!strings.Contains(v.text, ".") && lineBreak(text, v.end) > v.end
	return v, true
}

// trim takes from an unquoted value the next parameter and the punctuation around it.
func (v *value) trim(text string) {
	text = text[:v.end]
	for i := skip(text, v.start, word); i < v.end; {
		c, after := charAt(text, i)
		next := skip(text, after, word)
		if following, _ := charAt(text, next); strings.IndexByte("&;,", c) >= 0 && following == '=' || c == '<' && next == after && following == '/' {
			v.end = i
		}
		i = next
	}
	v.end = v.start + len(strings.TrimRight(text[v.start:v.end], ",;.:)]}"))
}

// charAt returns the byte at i and the position after it. It reads through the
// \u0026 and its like that some JSON encoders write for what is special in HTML.
func charAt(text string, i int) (c byte, next int) {
	if i >= len(text) {
		return 0, i
	}
	if j := afterBackslashes(text, i); j > i && j+5 <= len(text) && text[j:j+3] == "u00" {
		if code, _ := strconv.ParseUint(text[j+3:j+5], 16, 8); strings.IndexByte("&+<=>", byte(code)) >= 0 {
			return byte(code), j + 5
		}
	}
	return text[i], i + 1
}

func afterSpaces(text string, i int) int {
	for end := min(len(text), i+32); i < end && (text[i] == ' ' || text[i] == '\t'); {
		i++
	}
	return i
}

// quoteAt returns the quote at i with the backslashes that escape it, or nothing.
func quoteAt(text string, i int) string {
	if j := afterBackslashes(text, i); j < len(text) && (text[j] == '"' || text[j] == '\'' || text[j] == '`') {
		return text[i : j+1]
	}
	return ""
}

// valueEnd stops at white space, so that no label can hide a sentence from the detectors.
func (f *finder) valueEnd(text string, start int) int {
	// Labels can be packed so that their values overlap. Past a budget, less of each is read.
	const budget, longestPastBudget = 1 << 20, 80
	i, end := start, min(len(text), start+longestValue+1)
	if f.valueBytes > budget+start {
		end = min(end, start+longestPastBudget)
	}
	for i < end {
		c, next := text[i], i+1
		if c == '\\' {
			c, next = charAt(text, i)
		}
		if c <= ' ' || c == '"' || c == '\'' || c == '`' || c == '\\' {
			break
		}
		i = next
	}
	for i < len(text) && !utf8.RuneStart(text[i]) && i < end+utf8.UTFMax {
		i++
	}
	f.valueBytes += i - start
	return i
}

func unescape(written string) string {
	if !strings.Contains(written, `\`) {
		return written
	}
	var plain []byte
	for i := 0; i < len(written); {
		var c byte
		c, i = charAt(written, i)
		plain = append(plain, c)
	}
	return string(plain)
}

// secret reports whether the value is one, given its label.
func (v value) secret(l label) bool {
	text := v.text
	switch {
	case len(text) < shortestValue || len(text) > longestValue || reference(text):
		return false
	case !v.setting && expression(text):
		return false
	case !l.sure:
		return random(text) || l.kind == "password" && len(text) >= shortestRemembered && distinctive(text)
	case v.prose:
		return len(text) >= 6 && distinctive(text)
	case mix(text)&digit != 0:
		return v.setting || len(text) >= 6
	}
	return !placeholder(text) && (v.setting && mix(text)&letter != 0 || distinctive(text))
}

// reference reports whether text points at something: a variable, a file, an address or a digest.
// Detectors need those, and an attacker must not be able to hide a destination by calling it a password.
func reference(text string) bool {
	for _, prefix := range [...]string{"${", "$(", "{", "<", "[", "(", "%s", "%(", "%v", "**", "./", "../", "~/", "--", "sha1-", "sha256", "sha384-", "sha512-", "h1:"} {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	if text[0] == '$' && skip(text, 1, word) == len(text) && mix(text)&letter != letter {
		return true
	}
	if strings.Contains(text, "://") || strings.Contains(text, "REDACTED") || strings.Contains(text, "...") || strings.Contains(text, "…") {
		return true
	}
	if text[0] == '/' && (mix(text)&alnum != alnum || strings.ContainsAny(text, ".-_")) {
		return true
	}
	// A host, an email address or a file name ends in a dot and a few letters.
	host, _, _ := strings.Cut(text, "/")
	dot := strings.LastIndexByte(host, '.')
	ending := host[dot+1:]
	return dot > 0 && len(ending) >= 2 && len(ending) <= 8 && skip(ending, 0, lower) == len(ending) ||
		strings.Count(host, ".") >= 2 && mix(host) == digit
}

// expression reports whether text reads as a call, an index or a selector in a program.
func expression(text string) bool {
	text = strings.TrimLeft(text, "&*!")
	end := skip(text, 0, word)
	return end > 0 && end < len(text) && is(text[0], letter|dash) &&
		(strings.IndexByte("([{<", text[end]) >= 0 || text[end] == '.' && !random(text))
}

func placeholder(text string) bool {
	text = strings.ToLower(text)
	for _, part := range [...]string{"password", "passwd", "your", "example", "xxx", "placeholder", "redacted", "_secret", "-secret"} {
		if strings.Contains(text, part) {
			return true
		}
	}
	return oneOf(text, "true false null none string bool boolean bytes text pass secret token test required optional hidden undefined inherit")
}

// distinctive reports whether text is unlike a word, a name or a number.
func distinctive(text string) bool {
	found := mix(text)
	return found&letter != 0 && (found&digit != 0 || strings.ContainsAny(text[1:], "!@#$%^&+~") || random(text))
}

// random reports whether text is long, and changes between digits and the two cases more often than a name does.
func random(text string) bool {
	changes := 0
	for i := 1; i < len(text); i++ {
		a, b := classes[text[i-1]]&alnum, classes[text[i]]&alnum
		if a != b && a != 0 && b != 0 && (a != upper || b != lower) {
			changes++
		}
	}
	if mix(text)&digit == 0 {
		return len(text) >= 20 && changes*5 >= len(text)
	}
	return len(text) >= 12 && changes*6 >= len(text) || len(text) >= 16 && digits(text) >= 4 && mix(text)&letter != 0
}

func digits(text string) (n int) {
	for i := range len(text) {
		if is(text[i], digit) {
			n++
		}
	}
	return n
}
