package redact

import (
	"encoding/base64"
	"net/url"
	"strings"

	"github.com/chainwatch/chainwatch/internal/sieve"
)

// longestName bounds the search for the ends of a label.
const longestName = 64

// cues start the things that labelled looks for.
var cues = sieve.AnyCase("pass", "pwd", "secret", "token", "key", "auth", "bearer", "credential", "cookie", "sig", "://", " -u", " -p")

// labelled finds the secrets that only their surroundings give away.
func (f *finder) labelled(spans []span, text string) []span {
	for at := cues.Index(text, 0); at >= 0; at = cues.Index(text, at+1) {
		var s span
		switch {
		case text[at] == ':':
			s = f.urlSecret(text, at+len("://"))
		case text[at] == ' ':
			s = f.shortOption(text, at)
		case strings.HasPrefix(text[at:], "KEY") && strings.HasSuffix(text[:at], "PRIVATE "):
			if rest, ok := strings.CutPrefix(strings.TrimPrefix(text[at+len("KEY"):], " BLOCK"), "-----"); ok && strings.Contains(text[max(0, at-32):at], "BEGIN") {
				s = f.privateKey(text, len(text)-len(rest))
			}
		default:
			s = f.afterLabel(text, at)
		}
		if s.end > 0 {
			spans, at = append(spans, s), s.end-1
		}
	}
	return spans
}

// label is a word that says that a secret follows.
type label struct {
	word, kind string
	// sure means that nearly any value is a secret. Otherwise the value must look random.
	sure bool
}

var labels = [...]label{
	{"password", "password", true}, {"passwd", "password", true}, {"passphrase", "password", true},
	{"pass", "password", false}, {"pwd", "password", false},
	{"secret", "secret", true}, {"credentials", "secret", false}, {"credential", "secret", false},
	{"token", "token", false}, {"bearer", "token", false}, {"authorization", "token", false}, {"auth", "token", false},
	{"cookie", "cookie", false}, {"key", "api-key", false}, {"signature", "token", false}, {"sig", "token", false},
}

// afterLabel returns the secret that the name around the cue introduces, as in
// DB_PASSWORD=x, "apiKey": "x", --token x, Bearer x, or the password is x.
func (f *finder) afterLabel(text string, cue int) span {
	var l label
	for _, candidate := range labels {
		if end := cue + len(candidate.word); candidate.word[0] == text[cue]|0x20 && end < len(text) && strings.EqualFold(text[cue:end], candidate.word) {
			l = candidate
			break
		}
	}
	wordEnd := cue + len(l.word)
	if l.word == "" || is(text[wordEnd], lower) {
		return span{}
	}
	start, end := cue, skip(text[:min(len(text), cue+longestName)], wordEnd, word)
	for start > 0 && cue-start < longestName && is(text[start-1], word) && !escaped(text, start-1) {
		start--
	}
	name := text[start:end]
	v, ok := f.valueAfter(text, end, l, strings.HasPrefix(name, "--"))
	// Test runners print PASS: before a test's name.
	if !ok || strings.Contains(name, markerPrefix) || name == "PASS" && text[end] == ':' {
		return span{}
	}
	inQuery := start > 0 && (text[start-1] == '?' || text[start-1] == '&')
	if l, ok = l.within(text[start:cue], text[wordEnd:end], inQuery); !ok {
		return span{}
	}
	v.setting = v.setting || mix(name)&lower == 0 && !v.prose
	if v.basic {
		if plain, err := base64.StdEncoding.DecodeString(v.text); err == nil && strings.Contains(string(plain), ":") {
			_, password, _ := strings.Cut(string(plain), ":")
			m := f.learn("password", password, 0, 0).markers[0]
			m.Encoding = "base64"
			return marked(m, v.start, v.end)
		}
	}
	if !v.secret(l) {
		return span{}
	}
	if plain, err := url.QueryUnescape(v.text); inQuery && err == nil && strings.Contains(v.text, "%") {
		v.text = plain
	}
	s := f.learn(l.kind, v.text, v.start, v.end)
	s.with = v.requote + s.with + v.requote
	return s
}

// within weighs a label by the rest of its name: max_token and token_id are no secrets, and DB_PASS is a sure one.
func (l label) within(before, after string, inQuery bool) (label, bool) {
	shouted := before != "" && mix(before)&lower == 0 && mix(before)&upper != 0
	separate := before == "" || is(before[len(before)-1], dash)
	before, after = strings.ToLower(strings.Trim(before, "-_")), strings.ToLower(strings.Trim(after, "-_"))
	if after != "" {
		l.sure = l.sure && (mix(after) == digit || oneOf(after, "key access_key confirmation confirm"))
		if endsWithOneOf(after, "id ids name file path dir url uri hash sha sha256 digest type ref arn version prefix header fingerprint at count env") {
			return l, false
		}
	}
	switch l.word {
	case "key":
		return l, inQuery && before == "" || endsWithOneOf(before, "api access private secret account signing encryption master license subscription auth app client service") ||
			shouted && !endsWithOneOf(before, "public pub cache primary foreign sort partition idempotency gpg")
	case "token":
		return l, !endsWithOneOf(before, "page next prev continuation sync pagination cursor idempotency progress cancel cancellation resume")
	case "pass", "pwd":
		l.sure = shouted && separate && after == ""
		return l, separate || endsWithOneOf(before, "db user admin")
	case "sig", "signature":
		return l, inQuery && after == ""
	}
	return l, true
}

// urlSecret returns the password of the URL whose authority starts at i, or the secret part of a chat webhook.
func (f *finder) urlSecret(text string, i int) span {
	for _, hook := range [...]string{"hooks.slack.com/services/", "discord.com/api/webhooks/"} {
		if strings.HasPrefix(text[i:], hook) {
			end := skip(text, i+len(hook), token)
			start := i + strings.LastIndexByte(text[i:end], '/') + 1
			if secret := text[start:end]; len(secret) >= 20 && issued(secret) {
				return f.learn("webhook", secret, start, end)
			}
		}
	}
	authority := text[i:min(len(text), i+256)]
	if n := strings.IndexAny(authority, "/ \t\r\n\\\"'`<>"); n >= 0 {
		authority = authority[:n]
	}
	at := strings.LastIndexByte(authority, '@')
	colon := strings.IndexByte(authority[:max(at, 0)], ':')
	if colon < 0 || strings.ContainsAny(authority[:colon], "?#") {
		return span{}
	}
	return f.password(authority[colon+1:at], i+colon+1, true)
}

// shortOption returns the password in curl -u user:password, mysql -ppassword and sshpass -p password.
func (f *finder) shortOption(text string, at int) span {
	command := text[max(0, at-120):at]
	start := at + len(" -u")
	switch option := text[at:start]; {
	case option == " -u" && strings.Contains(command, "curl "):
		start = len(text) - len(strings.TrimLeft(text[start:], ` "'\`))
		user := strings.IndexAny(text[start:min(len(text), start+longestName)], ": \"\\")
		if user < 0 || text[start+user] != ':' {
			return span{}
		}
		start += user + 1
	case option == " -p" && strings.HasSuffix(command, "sshpass"):
		start = len(text) - len(strings.TrimLeft(text[start:], ` '`))
	case option == " -p" && strings.Contains(command[strings.LastIndexAny(command, ";|&\n\\")+1:], "mysql"):
		start = len(text) - len(strings.TrimPrefix(text[start:], `'`))
	default:
		return span{}
	}
	return f.password(text[start:f.valueEnd(text, start)], start, false)
}

func (f *finder) password(written string, start int, inURL bool) span {
	secret := written
	if plain, err := url.PathUnescape(written); inURL && err == nil {
		secret = plain
	}
	if !(value{text: secret, setting: true}).secret(label{kind: "password", sure: true}) {
		return span{}
	}
	return f.learn("password", secret, start, start+len(written))
}

func oneOf(text, words string) bool {
	for w := range strings.SplitSeq(words, " ") {
		if text == w {
			return true
		}
	}
	return false
}

func endsWithOneOf(text, words string) bool {
	for w := range strings.SplitSeq(words, " ") {
		if strings.HasSuffix(text, w) {
			return true
		}
	}
	return false
}
