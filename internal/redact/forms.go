package redact

import (
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/internal/sieve"
)

// form is a command, a statement or a call that holds a secret. rules.txt explains how they are written.
type form struct {
	kind     string
	programs []string
	steps    []step
	// piped forms are tried only where a pipe follows, since echo is so common.
	piped bool
}

// step matches a word: one of its literals, or a secret, or a secret that is joined to a literal.
type step struct {
	// literals may also be one of *, -* and ...
	literals []string
	// open means that the word goes on after the literal.
	open bool
	// secret is any, quoted, odd, random or cookies.
	secret string
	// from and to are the signs within the word that the secret lies between, if any.
	from, to string
}

func parseForm(words []string) *form {
	f := &form{kind: words[0]}
	if words = words[1:]; slices.Contains(words, ":") {
		colon := slices.Index(words, ":")
		f.programs, words = words[:colon], words[colon+1:]
	}
	f.piped = slices.Contains(words, "|")
	for _, w := range words {
		var s step
		if open := strings.LastIndexByte(w, '<'); open >= 0 && strings.Contains(w[open:], ">") {
			s.secret, s.to, _ = strings.Cut(w[open+1:], ">")
			w, s.from, _ = strings.Cut(w[:open], "*")
			s.open = true
		} else if len(w) > 2 {
			w, s.open = strings.CutSuffix(w, "*")
		}
		if s.literals = strings.FieldsFunc(w, func(r rune) bool { return r == '|' }); w == "|" {
			s.literals = []string{w}
		}
		f.steps = append(f.steps, s)
	}
	return f
}

// start is a word that a form starts with, and where in it the search finds it.
type start struct {
	literal string
	cue     int
	*form
}

func startKey(text string) byte { return (at(text, 0)|0x20)*31 + (at(text, 1) | 0x20) }

var (
	wordCues = sieve.AnyCase(ruleLines("cues")[0]...)
	// formsByStart has the forms by the first two bytes of their option or their cue.
	formsByStart = func() (table [256][]start) {
		for _, words := range ruleLines("form") {
			f := parseForm(words)
			for _, literal := range f.steps[0].literals {
				s, text := start{literal: literal, form: f}, literal
				if len(f.steps) > 1 && len(f.steps[1].literals) > 0 {
					text += " " + f.steps[1].literals[0]
				}
				if literal[0] != '-' {
					if s.cue = wordCues.Index(text, 0); s.cue < 0 {
						s.cue = labelCues.Index(text, 0)
					}
				}
				if s.cue < 0 {
					panic("redact: rules.txt has no cue for " + literal)
				}
				starts := []string{text[s.cue:]}
				if strings.HasPrefix(literal, cluster) {
					starts = strings.Fields("-a -b -c -d -e -f -g -h -i -j -k -l -m -n -o -p -q -r -s -t -u -v -w -x -y -z -4 -6")
				}
				for _, start := range starts {
					table[startKey(start)] = append(table[startKey(start)], s)
				}
			}
		}
		return table
	}()
)

// worded finds the forms that start with neither an option nor a label.
func (f *finder) worded(spans []span, text string) []span {
	for i := wordCues.Index(text, 0); i >= 0 && f.spend(costCue); i = wordCues.Index(text, i+1) {
		spans = f.forms(spans, text, i)
	}
	return spans
}

// forms appends the secret of each form whose option or cue is at i.
func (f *finder) forms(spans []span, text string, i int) []span {
	for _, s := range formsByStart[startKey(text[i:])] {
		spans = f.form(spans, text, i, s)
	}
	return spans
}

func (f *finder) form(spans []span, text string, i int, s start) []span {
	if i -= s.cue; i < 0 || !f.spend(costWord) {
		return spans
	}
	if n := literalLength(text[i:], s.literal, s.steps[0].open); n == 0 || !s.steps[0].open && among(at(text, i+n), ":.") {
		return spans
	}
	if s.piped && !strings.Contains(text[i:min(len(text), i+4*longestName)], "|") {
		return spans
	}
	v, secret, ok := f.match(text, i, s.steps)
	if !ok {
		return spans
	}
	// Another program in the same command may take a port after the same option.
	port := strings.Trim(v.text, "0123456789:.") == "" && (len(v.text) <= 5 || strings.Contains(v.text, ":"))
	if port || !v.quoted && v.text[0] == '-' || plainOptions.has(text[i:v.end]) || s.programs != nil && !f.follows(text, i, s.programs) {
		return spans
	}
	if end := i + len(s.literal); at(text, end) == '=' && f.buildsCommand(text, text[nameStart(text, end):end], v.text) {
		return spans
	}
	l := label{kind: s.kind, trust: sure}
	switch secret {
	case "cookies":
		return f.cookies(spans, text, v.start)
	case "odd":
		v.prose = true
	case "random":
		l.trust = likely
	default:
		v.setting = true
	}
	return f.take(spans, v, l)
}

// cluster starts a literal that stands for a short option with any others before it.
const cluster = "-+"

// literalLength returns how much of the start of text the literal matches.
func literalLength(text, literal string, open bool) int {
	const longestCluster = 10
	if last, ok := strings.CutPrefix(literal, cluster); ok {
		if end := skip(text[:min(len(text), longestCluster)], 1, alnum); at(text, 0) == '-' && text[end-1] == last[0] && !is(at(text, end), word) {
			return end
		}
	} else if hasLiteral(text, literal, open) {
		return len(literal)
	}
	return 0
}

func hasLiteral(text, literal string, open bool) bool {
	return (strings.HasPrefix(text, literal) || literal[0] != '-' && hasPrefixFold(text, literal) && mix(literal)&upper == 0) &&
		(open || !is(literal[len(literal)-1], word) || !is(at(text, len(literal)), word))
}

// literalAt returns the end of the step's literal, if it is the next word or sign from i on.
func (s *step) literalAt(text string, i int) (end int, ok bool) {
	if among(s.literals[0][0], "(,[)") {
		i = after(text, i, "\"' \t\n")
	} else if i, ok = nextWord(text, i); !ok {
		return i, false
	}
	for _, literal := range s.literals {
		if n := literalLength(text[i:], literal, s.open); n > 0 {
			return i + n, true
		}
		// Some encoders of JSON escape these signs.
		if among(literal[0], "<>") {
			if end := after(text, i, literal); unescape(text[i:end]) == literal {
				return end, true
			}
		}
	}
	return i, false
}

// match follows the steps from i on, and returns the word that stands in the secret's place.
func (f *finder) match(text string, i int, steps []step) (v value, secret string, ok bool) {
	const mostSkipped = 12
	for n := range steps {
		s := &steps[n]
		if !f.spend(3 * costCue) {
			return v, "", false
		}
		switch {
		case len(s.literals) == 0 && s.secret == "quoted" && steps[n-1].literals[0] != "*" && is(at(text, i-1), letter) && quoteAt(text, i) != "":
			ok = false // two items of a list, such as the names "password" and "host"
		case len(s.literals) == 0:
			i, ok = nextWord(text, after(text, i, "="))
		case s.literals[0] == "*":
			i, ok = f.afterWord(text, i)
		case s.literals[0] == "-*":
			for range mostSkipped {
				if next, found := nextWord(text, i); found && text[next] == '-' {
					i, _ = f.afterWord(text, i)
				} else {
					break
				}
			}
		case s.literals[0] == "...":
			for skipped := 0; ok && skipped < mostSkipped && f.spend(4*costCue); skipped++ {
				if _, found := steps[n+1].literalAt(text, i); found {
					break
				}
				i, ok = f.afterWord(text, i)
			}
		default:
			if i, ok = s.literalAt(text, i); ok && s.open && s.secret == "" {
				i = f.wordEnd(text, i)
			}
		}
		if ok && s.secret != "" {
			v, ok = f.secretWord(text, i, s)
			i, secret = v.end, s.secret
		}
		if !ok {
			return v, "", false
		}
	}
	return v, secret, true
}

// secretWord reads the part of the word at i that the step calls secret.
func (f *finder) secretWord(text string, i int, s *step) (v value, ok bool) {
	opener := ""
	if c, start := charBefore(text, i); is(c, quote) {
		opener = text[start:i]
	}
	if s.secret == "quoted" && opener == "" {
		return v, false
	}
	if s.from != "" {
		end := f.wordEnd(text, i)
		if c, next := charAt(text, end); c == '\\' {
			end = f.wordEnd(text, next) // DOMAIN\user
		}
		n := strings.Index(text[i:end], s.from)
		if n < 0 {
			return v, false
		}
		i += n + len(s.from)
	}
	if inner := quoteAt(text, i); inner != "" && inner != opener && !endsString(text, i) {
		i, opener = i+len(inner), inner
	}
	v = f.valueAt(text, i, opener)
	v.embedded = slices.Contains(s.literals, "-p")
	if n := strings.LastIndex(text[v.start:v.end], s.to); s.to != "" && n >= 0 {
		v.end = v.start + n
		v.text = unescape(text[v.start:v.end])
	}
	// A quoted word before a colon is the next name in a JSON object.
	isName := v.quoted && strings.HasPrefix(text[v.end:], opener+":")
	return v, v.end > v.start && !isName && (v.quoted || s.secret != "quoted")
}

// nextWord returns the start of the next word, if the command or argument list has one.
func nextWord(text string, i int) (int, bool) {
	listed := false
	for end := i + 2*longestGap; i < end; {
		c, next := charAt(text, i)
		switch {
		case among(c, ",(["):
			listed = true
		case c == '\n' && startsItem(text, next):
			next = afterSpaces(text, afterLineNumber(text, next)) + len("- ")
		case c == '\n' && !listed || c == 0 || among(c, ";&)]}"):
			return i, false
		case c > ' ' && !is(c, quote):
			return i, true
		}
		i = next
	}
	return i, false
}

// afterWord passes over the next word.
func (f *finder) afterWord(text string, i int) (int, bool) {
	start, ok := nextWord(text, i)
	if f.spend(costCue + 2*costRead*(start-i)); !ok {
		return start, false
	}
	end := f.wordEnd(text, start)
	if opener, _ := charBefore(text, start); !is(opener, quote) || quoteAt(text, end) == "" {
		if n := strings.IndexAny(text[start:end], ",;"); n >= 0 {
			end = start + n
		}
	}
	return end, end > start
}

// follows reports whether one of the programs comes before i in the same command or argument list.
func (f *finder) follows(text string, i int, programs []string) bool {
	const reach = 400
	lead, _ := charBefore(text, i)
	listed, inQuotes := is(lead, quote) || strings.HasSuffix(text[:i], "- "), false
	for end := i - reach; i > end && f.spend(2*costRead); {
		c, start := charBefore(text, i)
		switch {
		case c == 0 || !listed && (c == '\n' || !inQuotes && among(c, ";|&")):
			return false
		case is(c, quote):
			inQuotes = !inQuotes
		case is(c, word) && start == i-1:
			start = min(start, nameStart(text, i))
			w := text[start:i]
			whole := !among(at(text, i), "./:") || hasPrefixFold(text[i:], ".exe")
			if f.spend(costWord + len(w) + len(programs)); whole && slices.ContainsFunc(programs, func(p string) bool { return len(p) == len(w) && hasPrefixFold(w, p) }) {
				return true
			}
		}
		i = start
	}
	return false
}
