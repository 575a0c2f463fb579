package redact

import (
	_ "embed"
	"slices"
	"strings"
)

//go:embed rules.txt
var rulesText string

// ruleLines returns the words of each line of rules.txt that starts with the given ones, without those.
func ruleLines(head string) (lines [][]string) {
	for line := range strings.Lines(rulesText) {
		if rest, ok := strings.CutPrefix(line, head+" "); ok {
			lines = append(lines, strings.Fields(rest))
		}
	}
	if lines == nil {
		panic("redact: rules.txt has no " + head)
	}
	return lines
}

// list is a set of lower-case words, by their last byte, that match in any case.
type list [32][]string

func newList(name string) *list {
	var l list
	for _, w := range slices.Concat(ruleLines("list " + name)...) {
		l[w[len(w)-1]&31] = append(l[w[len(w)-1]&31], w)
	}
	return &l
}

func (l *list) has(text string) bool { return text != "" && l.longestEnding(text) == len(text) }

func (l *list) ends(text string) bool { return text != "" && l.longestEnding(text) > 0 }

// endsWord is ends for a whole word of a name, as in token_at and tokenAt but not token_format.
func (l *list) endsWord(text string) bool {
	if text == "" {
		return false
	}
	start := len(text) - l.longestEnding(text)
	return start < len(text) && (start == 0 || !is(text[start-1], letter) || is(text[start], upper) && is(text[start-1], lower))
}

func (l *list) longestEnding(text string) (n int) {
	for _, w := range l[text[len(text)-1]&31] {
		if len(w) > n && len(w) <= len(text) && hasPrefixFold(text[len(text)-len(w):], w) {
			n = len(w)
		}
	}
	return n
}

var (
	tokenPaths      = newList("token-path")
	aboutSecret     = newList("about")
	sureAfter       = newList("sure-after")
	keyBefore       = newList("key-before")
	notKeyBefore    = newList("not-key-before")
	notTokenBefore  = newList("not-token-before")
	passBefore      = newList("pass-before")
	notOptionBefore = newList("not-option-before")
	nameFields      = newList("name-field")
	valueFields     = newList("value-field")
	recipients      = newList("recipient")
	setters         = newList("setter")
	wrappers        = newList("wrapper")
	placeholders    = newList("placeholder")
	plainOptions    = newList("option")
	programs        = newList("program")
	endings         = newList("ending")
	tokenPrefixes   = newList("token-prefix")
	senders         = slices.Concat(ruleLines("list sender")...)
	sessionCookies  = slices.Concat(ruleLines("list session-cookie")...)
	secretPaths     = ruleLines("path")
)
