package redact

import (
	"strings"
	"unicode/utf8"
)

const (
	shortestValue = 4
	longestValue  = 2048
)

// value is a word that may be a secret.
type value struct {
	text       string
	start, end int
	quoted     bool
	// setting means that it is data by its form: quoted, or in an environment file or a command line.
	// Anything else may be an expression in a program.
	setting bool
	// prose means that words, or punctuation that has other uses, lead up to it.
	prose bool
	// embedded means that it is in a URL's user part or joined to its option, where no host can stand.
	embedded bool
	// operand means that it may be the destination of a program that sends.
	operand bool
	// requote is the quote to put around the marker of a JSON number.
	requote string
}

// valueAt reads the word at i, which follows the quote opener if there is one.
// It stops at white space and before a command, so that no label can hide either from the detectors.
func (f *finder) valueAt(text string, i int, opener string) value {
	v := value{start: i, end: f.wordEnd(text, i)}
	if opener != "" {
		// The other kinds of quote, and a backslash, may be part of it.
		closing, _ := charAt(opener, 0)
		for end, tries, backticks := v.end, 0, 0; tries < 3; tries++ {
			c, next := charAt(text, end)
			if v.quoted = text[end:next] == opener; v.quoted {
				v.end = end
			}
			if c == '`' {
				backticks++ // It takes two to run a command.
			}
			if c == closing || backticks == 2 || !among(c, "'`\\") || c == '\\' && at(text, next) == 'u' {
				break
			}
			end = f.wordEnd(text, next)
		}
	}
	if !v.quoted {
		v.trim(text)
	}
	v.end = beforeCommand(text[:v.end], v.start, v.quoted)
	v.text = unescape(text[v.start:v.end])
	v.operand = at(text, i-len(opener)-1) == ' ' && dotted(v.text) && f.follows(text, i-len(opener), senders)
	return v
}

func (f *finder) wordEnd(text string, start int) int {
	i := start
	for end := min(len(text), start+longestValue+1); i < end; {
		c, next := charAt(text, i)
		if c <= ' ' || is(c, quote) || c == '\\' {
			break
		}
		i = next
	}
	for end := i + utf8.UTFMax; i < min(end, len(text)) && !utf8.RuneStart(text[i]); {
		i++
	}
	// This pays for all that is done to judge the word.
	f.spend(costCue + 3*costRead*(i-start))
	return i
}

// trim takes from an unquoted value the next parameter and the punctuation around it.
func (v *value) trim(text string) {
	text = text[:v.end]
	for i := skip(text, v.start, word); i < v.end; {
		c, after := charAt(text, i)
		next := skip(text, after, word)
		if following, _ := charAt(text, next); among(c, "&;,") && following == '=' || c == '<' && next == after && following == '/' || strings.HasPrefix(text[i:], "]]") {
			v.end = i
		}
		i = next
	}
	v.end = v.start + len(strings.TrimRight(text[v.start:v.end], ",;.:)]}"))
}

// beforeCommand returns where a shell would start another command or open a file in the word that ends text.
// A password may hold the same signs, so what follows one must also look like a name. Between quotes,
// which only seem to enclose the word if the first ends another, it must be a known program or a path.
func beforeCommand(text string, i int, quoted bool) int {
	for i < len(text) {
		c, next := charAt(text, i)
		switch {
		case c == '$' && (among(at(text, next), "({") || strings.HasPrefix(text[next:], "IFS")):
			return i
		case quoted && among(c, ";|&<>`"):
			from := after(text, next, ";|&<>(")
			path := skip(text, after(text, from, "~./"), lower)
			if programs.has(text[from:nameEnd(text, from)]) || strings.Contains(text[from:path], "/") && is(text[path-1], lower) {
				return i
			}
		case among(c, ";|&<>"):
			from := after(text, next, ";|&<>(")
			end := skip(text, from, lower|dash)
			following, _ := charAt(text, skip(text, end, digit))
			named := end > from+1 && (following == 0 || among(following, ";|&<>$/.)"))
			if named || from == len(text) && (from > next || c != '&') || end == from && among(at(text, from), "/~.${'") || programs.has(text[from:nameEnd(text, from)]) {
				return i
			}
		}
		i = next
	}
	return i
}

// take appends the value's span if it is a secret, given its label.
func (f *finder) take(spans []span, v value, l label) []span {
	if !v.secret(l) {
		return spans
	}
	s := f.learn(l.kind, v.text, v.start, v.end)
	s.with = v.requote + s.with + v.requote
	return append(spans, s)
}

func (v value) secret(l label) bool {
	return len(v.text) >= shortestValue && len(v.text) <= longestValue && v.likely(l) && !reference(v.text) && !v.address(l) && !instruction(v.text)
}

func (v value) likely(l label) bool {
	text := v.text
	switch {
	case !v.setting && expression(text):
		return false
	case l.trust == doubtful:
		return issuedAtRandom(text)
	case l.trust == likely:
		return random(text) || l.kind == "password" && len(text) >= shortestRemembered && distinctive(text) ||
			len(text) >= 10 && mix(text)&digit != 0 && mix(text)&letter != 0 && (v.setting || !v.prose && generated(text)) &&
				!placeholder(text) && !strings.Contains(text[:3], "0x")
	case v.prose:
		return len(text) >= 6 && distinctive(text)
	case mix(text)&digit != 0:
		return v.setting || len(text) >= 6
	}
	return !placeholder(text) && (v.setting && mix(text)&letter != 0 || distinctive(text))
}

// reference reports whether text points at something: a variable, a path, a URL or a digest.
// Detectors need those, and an attacker must not be able to hide a destination by calling it a password.
func reference(text string) bool {
	for _, prefix := range [...]string{"${", "$(", "%s", "%(", "%v", "**", "./", "../", "~/", "@/", "@~", "@.", "--", "sha1-", "sha256", "sha384-", "sha512-", "h1:", "env:", "$env:", "file:", "pass:", "arn:", "id_rsa", "id_ed25519"} {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	// A generated password may start with a bracket too.
	unbracketed := !among(text[len(text)-1], "}>])") && random(text) && strings.ContainsAny(text, "!#^")
	if among(text[0], "{<[(") && !unbracketed && (strings.ContainsAny(text, "}>])") || !issuedAtRandom(text)) {
		return true
	}
	if name := strings.Trim(text[1:], "%"); among(text[0], "$%") && skip(name, 0, word) == len(name) && (mix(name)&letter != letter || mix(name)&digit == 0) {
		return true
	}
	for _, part := range [...]string{"://", "REDACTED", "...", "…", "/.", "****"} {
		if strings.Contains(text, part) && (part != "/." || !passwordHash(text)) {
			return true
		}
	}
	if text[0] == '/' && (mix(text)&alnum != alnum || strings.ContainsAny(text, ".-_")) {
		return true
	}
	// A part of a path would be remembered and then replaced in every path that has it.
	return strings.Contains(text, "/") && mix(text)&upper == 0 && !strings.ContainsAny(text, "!@#$%^&*+=") && !issuedAtRandom(text)
}

// address reports whether the value is taken for a host, an email address or a file name.
// A password may also end in a dot and a word, so an unknown ending gives way to a sure label.
func (v value) address(l label) bool {
	if v.embedded || !dotted(v.text) {
		return false
	}
	return knownEnding(v.text) || ending(v.text) == "" || hostOf(v.text) != v.text || strings.Contains(v.text, "@") ||
		v.operand || v.prose || l.trust != sure || !distinctive(v.text)
}

// dotted reports whether text could name a host or a file.
func dotted(text string) bool {
	host := hostOf(text)
	return ending(host) != "" || strings.Count(host, ".") >= 2 && (mix(host) == digit || len(host) > 24 && changes(host)*8 < len(host))
}

// hostName reports whether text is dotted, and has only the characters of a host's name.
func hostName(text string) bool {
	return dotted(text) && !strings.ContainsFunc(text, func(r rune) bool { return r != '.' && r < utf8.RuneSelf && !is(byte(r), word) })
}

// hostOf cuts off a port, a path and a query.
func hostOf(text string) string {
	host, _, _ := strings.Cut(text, "/")
	host, _, _ = strings.Cut(host, "?")
	if name := strings.TrimRight(host, "0123456789"); strings.HasSuffix(name, ":") {
		return name[:len(name)-1]
	}
	return host
}

// ending returns the few letters of one case that follow the last dot, if there are such.
func ending(name string) string {
	dot := strings.LastIndexByte(name, '.')
	if last := name[dot+1:]; dot > 0 && len(last) >= 2 && len(last) <= 8 && (skip(last, 0, lower) == len(last) || skip(last, 0, upper) == len(last)) {
		return last
	}
	return ""
}

// knownEnding takes any two letters for a country's domain.
func knownEnding(name string) bool {
	last := ending(name)
	return len(last) == 2 || endings.has(last)
}

// instruction reports whether text is a program's name, or a sentence that is written as one word.
func instruction(text string) bool {
	const shortestSentence = 8
	words, letters := 0, 0
	for i := 0; i < len(text); i++ {
		end := skip(text, i, letter)
		if end-i >= 2 && skip(text, i+1, lower) == end && !is(at(text, i-1), digit) && !is(at(text, end), digit) {
			words, letters = words+1, letters+end-i
		}
		i = end
	}
	return words >= shortestSentence && words*12 > len(text) && letters*5 > 3*len(text) || programs.has(text) || encodesText(text)
}

// expression reports whether text reads as a call, an index or a selector in a program.
func expression(text string) bool {
	text = strings.TrimLeft(text, "&*!")
	end := skip(text, 0, word)
	return end > 0 && end < len(text) && is(text[0], letter|dash) &&
		(among(text[end], "([{<") && (digits(text[:end]) == 0 || changes(text[:end]) < 3) || text[end] == '.' && !random(text))
}

func placeholder(text string) bool {
	if strings.ContainsAny(text, "!@#") {
		return false
	}
	text = strings.ToLower(text)
	for _, part := range [...]string{"password", "passwd", "passphrase", "your", "example", "xxx", "placeholder", "redacted", "_secret", "-secret"} {
		if strings.Contains(text, part) {
			return true
		}
	}
	return placeholders.has(text)
}

// distinctive reports whether text is unlike a word, a name or a number.
func distinctive(text string) bool {
	found := mix(text)
	return found&letter != 0 && (found&digit != 0 || strings.ContainsAny(text[1:], "!@#$%^&+~") || random(text))
}

// random reports whether text is long, and changes between digits and the two cases more often than a name does.
func random(text string) bool {
	if mix(text)&digit == 0 {
		return len(text) >= 20 && changes(text)*5 >= len(text)
	}
	return len(text) >= 12 && changes(text)*6 >= len(text) || len(text) >= 16 && digits(text) >= 4 && mix(text)&letter != 0
}

// issuedAtRandom is random for a place where names with dates or versions are common too.
func issuedAtRandom(text string) bool { return len(text) >= 16 && changes(text)*4 >= len(text) }

// generated reports whether a text that may be short mixes both cases and digits as no name does.
func generated(text string) bool {
	return mix(text)&alnum == alnum && (changes(text) >= 4 || strings.ContainsAny(text, "!#$%^*"))
}

func changes(text string) (n int) {
	for i := 1; i < len(text); i++ {
		a, b := classes[text[i-1]]&alnum, classes[text[i]]&alnum
		if a != b && a != 0 && b != 0 && (a != upper || b != lower) {
			n++
		}
	}
	return n
}

func digits(text string) (n int) {
	for i := range len(text) {
		if is(text[i], digit) {
			n++
		}
	}
	return n
}
