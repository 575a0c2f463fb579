package redact

import (
	"strings"

	"github.com/chainwatch/chainwatch/internal/sieve"
)

// longestName bounds the search for the ends of a label.
const longestName = 64

// trust says how much of a value's look must speak for its being a secret.
type trust int

const (
	doubtful trust = iota // it must be long and random throughout
	likely                // it must look random
	sure                  // nearly any value is one
)

// label is a word that says that a secret follows.
type label struct {
	word, kind string
	trust      trust
}

var (
	labels = [...]label{
		{"password", "password", sure}, {"passwd", "password", sure}, {"passphrase", "password", sure}, {"passcode", "password", sure}, {"passwort", "password", sure},
		{"pass", "password", likely}, {"pwd", "password", likely}, {"pw", "password", likely}, {"psk", "password", sure},
		{"secret", "secret", sure}, {"credential", "secret", likely},
		{"token", "token", likely}, {"bearer", "token", likely}, {"authorization", "token", likely}, {"auth", "token", likely},
		{"cookie", "cookie", likely}, {"key", "api-key", likely}, {"signature", "token", likely}, {"sig", "token", likely},
		{"jsessionid", "cookie", likely}, {"phpsessid", "cookie", likely},
	}
	labelCues = sieve.AnyCase("pass", "pw", "psk", "secret", "token", "key", "auth", "bearer", "credential", "cookie", "sig", "jsessionid", "phpsessid")

	surePassword = label{kind: "password", trust: sure}
)

// name is a label with the rest of its word, as in DB_PASSWORD or --api-key.
type name struct {
	label
	start, end int
	// prefix is the part before the label.
	prefix                   string
	option, shouted, inQuery bool
}

// labelled finds the secrets that a name gives away.
func (f *finder) labelled(spans []span, text string) []span {
	f.table.end = 0
	for cue := labelCues.Index(text, 0); cue >= 0 && f.spend(costCue); cue = labelCues.Index(text, cue+1) {
		spans = f.forms(spans, text, cue)
		known := len(spans)
		if strings.HasPrefix(text[cue:], "KEY") && strings.HasSuffix(text[:cue], "PRIVATE ") {
			rest, ok := strings.CutPrefix(strings.TrimPrefix(text[cue+len("KEY"):], " BLOCK"), "-----")
			if ok && strings.Contains(text[max(0, cue-32):cue], "BEGIN") {
				if s := f.privateKey(text, len(text)-len(rest)); s.end > 0 {
					spans, cue = append(spans, s), s.end-1
				}
				continue
			}
		}
		n, ok := f.nameAround(text, cue)
		if !ok {
			continue
		}
		if n.word == "cookie" {
			spans = f.cookies(spans, text, after(text, n.end, "\"'` \t:=[{(,"))
		}
		if len(spans) == known {
			spans = f.assigned(spans, text, n)
		}
		if len(spans) == known {
			spans = f.paired(spans, text, n)
		}
		if len(spans) == known {
			spans = f.inPath(f.column(spans, text, n), text, n)
		}
		if len(spans) == known+1 && spans[known].start-n.end < shortestRemembered {
			cue = max(cue, spans[known].end-1)
		}
	}
	return spans
}

// nameAround returns the name that holds the cue, if it is that of a secret.
func (f *finder) nameAround(text string, cue int) (n name, ok bool) {
	for i := range labels {
		if l := &labels[i]; l.word[0] == text[cue]|0x20 && hasPrefixFold(text[cue:], l.word) {
			n.label = *l
			break
		}
	}
	wordEnd := cue + len(n.word)
	plural := at(text, wordEnd)|0x20 == 's' && !is(at(text, wordEnd+1), lower)
	if plural {
		wordEnd++
	}
	if n.word == "" || is(at(text, wordEnd), lower) {
		return n, false
	}
	n.start, n.end = nameStart(text, cue), nameEnd(text, wordEnd)
	whole := text[n.start:n.end]
	// Test runners print PASS: before a test's name.
	if !f.spend(costCue+costScan*len(whole)) || strings.Contains(whole, markerPrefix) || whole == "PASS" && at(text, n.end) == ':' {
		return n, false
	}
	lead, _ := charBefore(text, n.start)
	n.prefix, n.shouted, n.inQuery = strings.Trim(text[n.start:cue], "-_"), mix(whole)&lower == 0, lead == '?' || lead == '&'
	n.option = whole[0] == '-' && (lead <= ' ' || is(lead, quote) || strings.HasPrefix(whole, "--"))
	if n.word == "key" && n.prefix == "" && (lead == '.' || lead == ' ') {
		// As in api.key, and: the API key is.
		if previous := text[nameStart(text, n.start-1) : n.start-1]; keyBefore.endsWord(previous) {
			n.prefix = previous
		}
	}
	separate := cue == n.start || is(text[cue-1], dash) || is(text[cue], upper) && is(text[cue-1], lower) && is(text[cue+1], lower)
	ok = n.weigh(strings.Trim(text[wordEnd:n.end], "-_"), separate)
	if plural && n.word != "credential" && n.word != "password" {
		n.trust = doubtful
	} else if plural {
		n.trust = likely
	}
	return n, ok && f.spend(costLabel)
}

// weigh judges a label by the rest of its name: next_token and token_id are no secrets, and DB_PASS is a sure one.
func (n *name) weigh(suffix string, separate bool) bool {
	if aboutSecret.endsWord(suffix) || n.option && notOptionBefore.endsWord(n.prefix) {
		return false
	}
	if suffix != "" && mix(suffix) != digit && !sureAfter.has(suffix) {
		n.trust = min(n.trust, likely)
	}
	switch n.word {
	case "key":
		if n.inQuery && n.prefix == "" || keyBefore.ends(n.prefix) {
			return true
		}
		if !n.shouted {
			n.trust = doubtful
		}
		return n.prefix != "" && !notKeyBefore.ends(n.prefix) && (n.shouted || separate && suffix == "")
	case "token":
		return !notTokenBefore.ends(n.prefix)
	case "pass", "pwd", "pw":
		if suffix == "" && (n.option || n.shouted && separate && n.prefix != "" || passBefore.ends(n.prefix) || n.word == "pwd" && !n.shouted) {
			n.trust = sure
		}
		return (separate || passBefore.ends(n.prefix)) && (n.word != "pw" || suffix == "")
	case "psk":
		return separate && suffix == ""
	case "auth":
		if suffix == "" && (n.prefix == "master" || n.prefix == "REDISCLI") {
			n.label = surePassword
		}
	case "sig", "signature":
		return n.inQuery && suffix == ""
	}
	return true
}
