package redact

import (
	"encoding/base64"
	"net/url"
	"strings"
)

// link is what joins a name to a value.
type link struct {
	// sign is its last character, or a space.
	sign byte
	// end is where the value, or what wraps it, starts.
	end int
	// closer is the quote that ended the name.
	closer string
	// setting and prose are passed on to the value. literal means that only a quoted value counts.
	setting, prose, literal bool
	// last means that an unquoted value counts only at the end of a line or an XML element.
	last bool
}

// assigned finds the value that follows a name, as in DB_PASSWORD=x, "apiKey": "x", --token x, Bearer x or the password is x.
func (f *finder) assigned(spans []span, text string, n name) []span {
	k, ok := linkAfter(text, n)
	if !ok {
		return spans
	}
	i := afterSpaces(text, k.end)
	if c, _ := charAt(text, i); (k.sign == ':' || n.option) && (c == '\n' || c == '|' || c == '>') {
		return f.block(spans, text, i, n)
	}
	// After NAME= and a space, a shell runs the next word.
	k.last = k.last || k.sign == '=' && i > k.end && k.end == n.end+1
	if end := nameEnd(text, after(text, i, "!&")); k.sign == ':' && among(at(text, i), "!&") && at(text, end) == ' ' {
		i = end + 1 // a tag or an anchor of YAML
	}
	i = afterWrapper(text, i)
	opener := quoteAt(text, i)
	if opener == "" && k.literal || opener == `"` && k.closer == "" && among(at(text, i+1), ",}]:") && !is(at(text, i+2), alnum) {
		return spans // The second: the label ended a JSON string.
	}
	if i += len(opener); opener != "" && strings.HasPrefix(text[i:], opener+opener) {
		i += 2 * len(opener)
	}
	if end := nameEnd(text, i); at(text, end) == ' ' && (n.word == "authorization" && end-i < 10 || strings.EqualFold(text[i:end], "bearer")) {
		scheme := text[i:end]
		if i, k.setting = end+1, true; strings.EqualFold(scheme, "basic") {
			if s := f.basic(f.valueAt(text, i, opener)); s.end > 0 {
				return append(spans, s)
			}
		}
	}
	v := f.valueAt(text, i, opener)
	switch v.prose = k.prose; {
	case v.quoted:
		v.setting = !v.prose
		if _, next := charAt(text, v.end); at(text, next) == ':' && k.sign != ':' && k.sign != '=' {
			return spans // the next name in a JSON object
		}
	case opener != "":
		if v.prose = v.prose || n.word != "cookie" && n.word != "authorization"; n.trust == sure && (k.sign == '=' || k.sign == ':') && !k.prose {
			return f.phrase(spans, text, v, n.label)
		}
	case strings.HasSuffix(k.closer, `"`) && k.sign == ':':
		// After a JSON name, only a number can be a secret without quotes.
		v.end = skip(text[:v.end], v.start, digit)
		if v.text, v.requote = text[v.start:v.end], k.closer; v.end < len(text) && !among(text[v.end], ",} \r\n\\") {
			return spans
		}
	case k.last && !endsValue(text, v.end), k.sign == '|' && at(text, afterSpaces(text, v.end)) != '|', k.sign == ' ' && strings.HasPrefix(v.text, "-"):
		return spans
	default:
		v.setting = !v.prose && plainSetting(text, n, k, v)
	}
	constant := k.sign == '=' && i > k.end && expression(v.text) // as in a program: AUTH = pkg.Value
	v.setting = v.setting || !v.prose && (k.setting || n.shouted && !constant)
	if plain, err := url.QueryUnescape(v.text); n.inQuery && err == nil && strings.Contains(v.text, "%") && !strings.Contains(plain, " ") {
		v.text = plain
	}
	if k.sign == ',' && k.prose && (len(v.text) < shortestRemembered || placeholder(v.text)) {
		return spans
	}
	if (k.sign == ' ' && n.kind != "password" || k.sign == ',' && n.trust != sure) && k.prose {
		n.trust = doubtful
	}
	if k.sign == '=' && f.buildsCommand(text, text[n.start:n.end], v.text) {
		return spans
	}
	return f.take(spans, v, n.label)
}

// buildsCommand reports whether the text expands a variable whose value may be a part of a command:
// a plain word or a host anywhere, and in a path whatever is not random.
func (f *finder) buildsCommand(text, variable, value string) bool {
	if f.expanded == nil {
		f.expanded = f.expansions(text)
	}
	inPath, expanded := f.expanded[variable]
	return expanded && (!distinctive(value) || hostName(value) || inPath && !random(value) && mix(value)&upper == 0)
}

// expansions returns the variables that text expands, and whether it does so in a path.
func (f *finder) expansions(text string) map[string]bool {
	variables := map[string]bool{}
	for i := 0; f.spend(costCue); {
		n := strings.IndexByte(text[i:], '$')
		if n < 0 {
			break
		}
		dollar := i + n
		start := after(text, dollar+1, "{")
		name, _, _ := strings.Cut(text[start:nameEnd(text, start)], "-")
		if i = start + len(name); labelCues.Index(name, 0) >= 0 && f.spend(4*costEntry) {
			left, _ := charBefore(text, before(text, dollar, `"`))
			right, _ := charAt(text, after(text, i, `}"`))
			variables[name] = variables[name] || left == '/' && right != '@' || right == '/'
		}
	}
	return variables
}

// phrase takes from a value of several words those that are no plain words. The rest may be a command or an instruction.
func (f *finder) phrase(spans []span, text string, v value, l label) []span {
	const mostWords = 8
	for range mostWords {
		v.setting, v.prose = false, true
		if spans = f.take(spans, v, l); at(text, v.end) != ' ' {
			break
		}
		v = f.valueAt(text, v.end+1, "")
	}
	return spans
}

// linkAfter reads what follows a name, if that leads to a value.
func linkAfter(text string, n name) (k link, ok bool) {
	k.closer = quoteAt(text, n.end)
	end := n.end + len(k.closer)
	for _, closing := range [...]string{"[]", "]", "**", "?:"} {
		if strings.HasPrefix(text[end:], closing) {
			end += len(strings.TrimSuffix(closing, ":"))
		}
	}
	if lead, _ := charBefore(text, n.start); lead == '<' && at(text, end) == ' ' {
		end = afterAttributes(text, end)
	}
	i := afterSpaces(text, end)
	k.sign, k.end = charAt(text, i)
	second, afterSecond := charAt(text, k.end)
	switch pair := string([]byte{k.sign, second}); {
	case k.sign == 0 || pair == "::":
		return k, false
	case pair == ":=" || pair == "=>" || pair == "?=" || pair == "<-" || pair == ":-" && strings.HasSuffix(text[:n.start], "${"):
		k.sign, k.end = '=', afterSecond
	case pair == "==" || pair == "!=" || pair == "||" || pair == "??" || k.sign == ')' && k.closer != "":
		// A comparison, or the default for a variable that is not set.
		k.end, k.literal, k.prose = after(text, k.end, "=|?: "), true, true
		if strings.HasPrefix(text[k.end:], "or ") {
			k.end += len("or ")
		}
	case k.sign == ':' || k.sign == '=':
		if k.setting = n.option; strings.HasPrefix(text[k.end:], "** ") {
			k.end += len("**")
		}
		if typed := afterType(text, k.end); k.sign == ':' && typed > 0 {
			k.sign, k.end, k.literal = '=', typed, true
		}
	case k.sign == '>' && i == end:
		start := after(text, k.end, " \t\n")
		k.end, k.last = start, start > k.end
		if c, next := charAt(text, k.end); c == '<' && strings.HasPrefix(text[next:], "![CDATA[") {
			k.end, k.setting = next+len("![CDATA["), true
		}
	case k.sign == ',' && k.closer != "":
		// An argument list, or a call such as put("password", "x"). A list of names looks the same.
		lead, _ := charBefore(text, before(text, dottedStart(text, n.start), "\"' "))
		k.end, k.literal, k.prose = after(text, k.end, " \t\n"), true, !n.option && (lead != '(' || !n.shouted && !setsBefore(text, n.start))
	case k.sign == '(' && i == n.end:
		sets := n.prefix == "" && n.kind == "password" || strings.HasPrefix(strings.ToLower(n.prefix), "set") || hasPrefixFold(n.prefix, "with")
		k.literal, k.prose = true, !sets
		return k, sets || n.kind == "password"
	case k.sign == '|' && i > end:
		k.prose = true
	case k.closer != "" && !n.shouted || i == end && (k.sign != '\n' || !n.option):
		return k, false
	default:
		return spaced(text, n, link{sign: ' ', end: i, closer: k.closer})
	}
	return k, true
}

// spaced is linkAfter for a name that a space follows.
func spaced(text string, n name, k link) (link, bool) {
	if n.option || n.word == "bearer" {
		k.setting = n.option
		return k, true
	}
	for _, verb := range [...]string{"is ", "to ", "is: ", "to: ", "was "} {
		if strings.HasPrefix(text[k.end:], verb) {
			return link{sign: '=', end: k.end + len(verb), prose: true}, true
		}
	}
	if typed := afterType(text, k.end); typed > 0 {
		return link{sign: '=', end: typed, literal: true}, true
	}
	start := dottedStart(text, n.start)
	previous := before(text, start, " \t\"'")
	switch {
	case (n.prefix != "" || n.shouted) && setters.has(text[nameStart(text, previous):previous]):
		k.setting, k.last = true, true // ENV DB_PASSWORD x
	case n.kind == "password" && n.prefix != "" && mix(n.prefix)&dash == 0 && startsLine(text, start) && endsLine(text, nameEnd(text, k.end)):
		k.setting = true // requirepass x
	case text[n.start:n.end] == "password" && inNetrc(text, n.start):
		k.setting = true
	default:
		k.prose = true
	}
	return k, k.setting || n.trust == sure || n.word == "token" || n.word == "key" && n.trust == likely
}

func endsValue(text string, i int) bool {
	c, next := charAt(text, after(text, i, " \t\n"))
	return endsLine(text, i) || among(c, ";&") || c == '<' && at(text, next) == '/' || strings.HasPrefix(text[i:], " --")
}

// inNetrc reports whether a login and its name, or a machine and its name, come just before i.
func inNetrc(text string, i int) bool {
	i = before(text, i, " \t\n")
	for stop := i - longestName; i > stop; {
		c, start := charBefore(text, i)
		if c <= ' ' {
			break
		}
		i = start
	}
	i = before(text, i, " \t")
	keyword := text[nameStart(text, i):i]
	lines := text[max(0, i-200):i]
	return keyword == "machine" && strings.Contains(text[i:min(len(text), i+200)], "login ") ||
		keyword == "login" && (strings.Contains(lines, "machine ") || strings.Contains(lines, "default"))
}

// setsBefore reports whether the name at i is the first argument of a call that stores a value.
func setsBefore(text string, i int) bool {
	end := before(text, dottedStart(text, i), "\"' (")
	call := text[nameStart(text, end):end]
	return hasPrefixFold(call, "set") || hasPrefixFold(call, "put")
}

// dottedStart returns the start of a name such as app.db.password or /prod/db/password, given that of its last part.
func dottedStart(text string, i int) int {
	for stop := i - 2*longestName; i > stop && among(at(text, i-1), "./"); {
		i = nameStart(text, i-1)
	}
	return i
}

// afterType returns the position after the equals sign of a declaration such as `password: str = `, or 0.
func afterType(text string, i int) int {
	if rest, ok := strings.CutPrefix(text[i:], "{ get; set; } ="); ok {
		return len(text) - len(rest)
	}
	end := i
	for c, next := charAt(text, end); end < i+32 && (is(c, word) || among(c, " &'[]()|?.")); c, next = charAt(text, end) {
		end = next
	}
	if at(text, end) != '=' || strings.Count(text[i:end], " ") > 4 {
		return 0
	}
	declared := strings.ToLower(text[i:end])
	for _, part := range [...]string{"str", "char", "byte", "text", "final"} {
		if strings.Contains(declared, part) {
			return end + 1
		}
	}
	return 0
}

// afterAttributes returns the position of the > that ends the XML tag, or i.
func afterAttributes(text string, i int) int {
	for j := i; j < i+2*longestName; {
		c, next := charAt(text, j)
		if c == '>' && text[j-1] != '/' && strings.Contains(text[i:j], "=") {
			return j
		} else if c == 0 || among(c, "<>\n") {
			break
		}
		j = next
	}
	return i
}

// afterWrapper passes over what turns a quoted text into another type, as in b"x", ["x"] and new String("x").
func afterWrapper(text string, i int) int {
	start := i
	if strings.HasPrefix(text[i:], "new ") {
		start += len("new ")
	}
	end := start
	for end < start+16 && (is(at(text, end), letter|digit) || among(at(text, end), "@$[]().:")) {
		end++
	}
	quoted := end
	if among(at(text, end-1), "[(") {
		quoted = after(text, end, " \t\n")
	}
	if wrappers.has(text[start:end]) && quoteAt(text, quoted) != "" && !endsString(text, quoted) {
		return quoted
	}
	return i
}

// plainSetting reports whether an unquoted value stands as in a file of settings, where even a plain word is data.
func plainSetting(text string, n name, k link, v value) bool {
	following, _ := charAt(text, v.end)
	if k.sign == '>' {
		return following == '<'
	}
	if n.kind != "password" || strings.Contains(v.text, ".") {
		return false
	}
	start := dottedStart(text, n.start)
	switch small := mix(v.text)&upper == 0; {
	case k.sign == ':':
		first := startsLine(text, before(text, start, " -"))
		return small && lineBreak(text, v.end) > v.end || first && endsLine(text, v.end) && (small || len(v.text) >= 12)
	case k.sign != '=' || strings.Contains(v.text, "_"):
		return false
	case v.start == n.end+1:
		// In a call it is a variable, which a space follows after its comma.
		return following != ')' && (following != ',' || is(at(text, v.end+1), letter))
	}
	return startsLine(text, start) && endsLine(text, v.end)
}

// basic returns the password in the credentials of HTTP basic authentication.
func (f *finder) basic(v value) span {
	plain, err := base64.StdEncoding.DecodeString(v.text)
	_, password, found := strings.Cut(string(plain), ":")
	if err != nil || !found || encodesText(v.text) {
		return span{}
	}
	m := f.learn("password", password, 0, 0).markers[0]
	m.Encoding = "base64"
	return marked(m, v.start, v.end)
}

// block finds a YAML value on the lines below its name: a block after | or >, a plain one, or the items of a list.
func (f *finder) block(spans []span, text string, i int, n name) []span {
	header := after(text, i, "|>+-123456789")
	scalar := header > i
	l, indent := n.label, -1
	for i = afterSpaces(text, header); lineBreak(text, i) > i && f.spend(costLabel); {
		line := lineBreak(text, i)
		if numbered := afterLineNumber(text, line); numbered > afterSpaces(text, line) {
			line = numbered
		}
		start := afterSpaces(text, line)
		item := strings.HasPrefix(text[start:], "- ")
		if indent < 0 {
			indent = start - line
		}
		if start-line != indent || indent == 0 && !item && scalar {
			break
		}
		if item {
			start += len("- ")
		}
		opener := quoteAt(text, start)
		v := f.valueAt(text, start+len(opener), opener)
		if v.setting = scalar || item && n.option; v.quoted {
			i = v.end + len(opener)
		} else {
			i = v.end
		}
		v.prose = !v.setting
		known := len(spans)
		if endsLine(text, i) && !strings.Contains(strings.TrimRight(v.text, "="), "=") {
			spans = f.take(spans, v, l)
		} else if scalar && l.trust == sure {
			return f.phrase(spans, text, v, l)
		}
		if len(spans) == known || n.option || indent == 0 && !item {
			break
		}
		if i = afterSpaces(text, i); scalar {
			l.trust = sure // the rest of a value that was wrapped
		}
	}
	return spans
}
