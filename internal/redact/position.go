package redact

import (
	"net/url"
	"strings"

	"github.com/chainwatch/chainwatch/internal/sieve"
)

var (
	// The sieve has eight buckets, and only the first two of these share one. Marks that short must not share otherwise.
	punctuationCues = sieve.Exact("://", " -", `"-`, "'-", "@", "$", ":AA", ":*:", `\u`)
	portBytes       = sieve.NewClass(func(c byte) bool { return c == ':' || is(c, digit) })
)

// punctuated finds the secrets that punctuation gives away. It also notes a \u escape, which spares the search for disguises a pass.
func (f *finder) punctuated(spans []span, text string) []span {
	f.escapes = false
	for i := punctuationCues.Index(text, 0); i >= 0 && f.spend(costCue); i = punctuationCues.Index(text, i+1) {
		switch c := text[i]; {
		case c == '@':
			spans = f.beforeHost(spans, text, i)
		case c == '\\':
			f.escapes = true
		case c == '$':
			spans = f.hash(spans, text, i)
		case c != ':':
			spans = f.forms(spans, text, i+1)
		case text[i+1] == '/':
			spans = f.address(spans, text, i+len("://"))
		case text[i+1] == '*':
			spans = f.pgpass(spans, text, i, i+len(":*"))
		default:
			spans = f.botToken(spans, text, i)
		}
	}
	return spans
}

// address finds the password and the tokens of the URL whose authority starts at i.
func (f *finder) address(spans []span, text string, i int) []span {
	const longestAddress = 512
	end := i
	for stop := min(len(text), i+longestAddress); end < stop; {
		c, next := charAt(text, end)
		if c <= ' ' || is(c, quote) || c == '\\' || c == '<' || c == '>' || c == ':' && strings.HasPrefix(text[next:], "//") {
			break
		}
		end = next
	}
	f.spend(costScan * (end - i))
	authority, _, _ := strings.Cut(text[i:end], "/")
	if user, rest, found := strings.Cut(authority, ":"); found && !strings.Contains(rest, "@") && skip(rest, 0, digit) < len(rest) && mix(user)&letter != 0 && !strings.ContainsAny(user, ".[$") && !strings.ContainsAny(rest, "${%") {
		// It is no port, so it may be a password with a slash in it.
		authority = text[i : i+max(len(authority), strings.IndexByte(text[i:end], '@')+1)]
	}
	if sign := strings.LastIndexByte(authority, '@'); sign >= 0 {
		user, password, _ := strings.Cut(authority[:sign], ":")
		if !strings.ContainsAny(user, "?#") {
			v := decoded(password, i+sign)
			// A browser ends the authority at these, and what came before is then the host.
			v.embedded = !strings.ContainsAny(password, "/?#")
			spans = f.take(spans, v, surePassword)
			spans = f.take(spans, decoded(user, i+len(user)), label{kind: "token", trust: doubtful})
		}
	}
	return f.path(spans, text[:end], i, i+len(authority))
}

// decoded returns the part of a URL that ends at end.
func decoded(written string, end int) value {
	v := value{start: end - len(written), end: end, setting: true}
	if beforeCommand(written, 0, false) == len(written) {
		v.text = unescape(written)
	}
	if plain, err := url.PathUnescape(v.text); err == nil && strings.Count(plain, " ") < 2 {
		v.text = plain
	}
	return v
}

// path finds tokens in the path that starts at i and ends the text.
func (f *finder) path(spans []span, text string, host, i int) []span {
	announced := false
	for (at(text, i) == '/' || at(text, i) == ':' && announced) && f.spend(costWord) {
		start := i + 1
		for i = start; i < len(text) && (is(text[i], word) || among(text[i], ".=~@%+")); {
			i++
		}
		part := strings.TrimRight(text[start:i], ".")
		if len(part) >= 16 && f.spend(3*costRead*len(part)) && random(part) {
			l := label{kind: f.secretPath(text[host:start]), trust: likely}
			if l.kind == "" && announced {
				l = label{kind: "token", trust: doubtful}
			}
			v := value{text: part, start: start, end: start + len(part)}
			if first, rest, _ := strings.Cut(part, "-"); l.kind == "" && tokenPrefixes.has(first) && skip(rest, 0, alnum) == len(rest) {
				l, v.text, v.start = label{kind: "token", trust: likely}, rest, v.end-len(rest)
			}
			if l.kind != "" {
				spans = f.take(spans, v, l)
			}
		}
		// The announcement holds over a short id, as in /reset/MQ/x and /bot12345:x.
		announced = tokenPaths.endsWord(part) || announced && len(part) < 12 && (mix(part)&lower == 0 || len(part) < 3) || strings.HasPrefix(part, "bot") && digits(part) > 5
	}
	for _, code := range [...]string{"?code=", "&code=", "u0026code="} {
		if n := strings.Index(text[i:], code); n >= 0 {
			spans = f.take(spans, f.valueAt(text, i+n+len(code), ""), label{kind: "token", trust: doubtful})
		}
	}
	return spans
}

// inPath finds the token in a path without a host, as in a server's log: /token/x.
func (f *finder) inPath(spans []span, text string, n name) []span {
	if at(text, n.end) != '/' || at(text, n.start-1) != '/' || n.word == "auth" {
		return spans
	}
	end := n.end + 1
	for end < n.end+2*longestName && (is(at(text, end), word) || at(text, end) == '.') {
		end++
	}
	f.spend(costPass + costRead*(end-n.end))
	return f.path(spans, text[:end], n.start, n.start-1)
}

// secretPath returns the kind of secret that follows the start of an address, if it is known for one.
func (f *finder) secretPath(start string) string {
	f.spend(costLabel + costRead*len(start))
	for _, rule := range secretPaths {
		for _, prefix := range rule[1:] {
			if strings.Contains(start, prefix) {
				return rule[0]
			}
		}
	}
	return ""
}

// beforeHost finds the password in an address without a scheme: user:password@tcp(host) or user:password@host:port.
func (f *finder) beforeHost(spans []span, text string, sign int) []span {
	if !strings.Contains(text[max(0, sign-2*longestName):sign], ":") {
		return spans
	}
	host := sign + 1
	for host < sign+longestName && (is(at(text, host), word) || at(text, host) == '.') {
		host++
	}
	network := text[sign+1 : host]
	driver := at(text, host) == '(' && (network == "" || strings.HasPrefix(network, "tcp") || network == "unix" || network == "cloudsql") || network == "" && at(text, host) == '/'
	located := network != "sha256" && mix(network) != 0 && (at(text, host) == ':' && is(at(text, host+1), digit) || at(text, host) == '/' && mix(network)&letter != 0)
	if f.spend(costScan * len(network)); !driver && !located && !strings.Contains(network, ".") {
		return spans
	}
	start := sign
	for start > sign-2*longestName {
		if start > 1 && is(text[start-1], alnum) && is(text[start-2], alnum) && at(text, start-6) != '\\' {
			start--
			continue
		}
		c, previous := charBefore(text, start)
		if c <= ' ' || is(c, quote) {
			break
		}
		start = previous
	}
	f.spend(2 * costRead * (sign - start))
	user, password, _ := strings.Cut(text[start:sign], ":")
	if user == "" || password == "" || !driver && recipients.endsWord(user) || !driver && !located && !generated(password) || strings.Contains(text[start:sign], "://") || !driver && strings.Contains(password, "/") {
		return spans
	}
	v := decoded(password, sign)
	v.prose = !driver
	return f.take(spans, v, surePassword)
}

// passwordFiles looks for the port in a line of .pgpass, and for the expiry in a line of a cookie jar.
func (f *finder) passwordFiles(spans []span, text string) []span {
	const shortest = len(":5432:")
	for i := portBytes.Run(text, 0, shortest); i >= 0 && f.spend(costCue); i = portBytes.Run(text, i, shortest) {
		if c, tab := charBefore(text, i); c == '\t' && (strings.HasSuffix(text[:tab], "TRUE") || strings.HasSuffix(text[:tab], "FALSE")) {
			cookie := afterSpaces(text, skip(text, i, digit))
			v := f.valueAt(text, afterSpaces(text, f.wordEnd(text, cookie)), "")
			spans = f.take(spans, v, label{kind: "cookie", trust: likely})
		}
		for i = skip(text, i, digit); at(text, i) == ':' && f.spend(costRead); {
			colon := i
			if i = skip(text, i+1, digit); at(text, i) == ':' && (i-colon == 5 || i-colon == 6) {
				spans = f.pgpass(spans, text, colon, i)
			}
		}
	}
	return spans
}

// pgpass takes the last field of host:port:database:user:password, given the colons around the port.
func (f *finder) pgpass(spans []span, text string, colon, i int) []span {
	usual := text[colon+1] == '*' || strings.Contains(text[colon:i], "43")
	for range 2 {
		end := nameEnd(text, i+1)
		for end < i+longestName && among(at(text, end), "*.@") {
			end = nameEnd(text, end+1)
		}
		if f.spend(costCue + end - i); at(text, end) != ':' || text[i+1:end] != "*" && mix(text[i+1:end])&letter == 0 {
			return spans
		}
		i = end
	}
	host := colon
	for host > colon-2*longestName && among(at(text, host-1), "*.") || host > colon-2*longestName && nameStart(text, host) < host {
		host = min(host-1, nameStart(text, host))
	}
	// An IPv6 address, an ARN and the like have more fields.
	if f.spend(costRead * (colon - host)); host == colon || at(text, host-1) == ':' {
		return spans
	}
	v := f.valueAt(text, i+1, "")
	if c, _ := charAt(text, v.end); !endsLine(text, v.end) && !is(c, quote) && c != ' ' || strings.Count(v.text, ":") > 1 {
		return spans
	}
	v.setting, v.prose = usual, !usual
	return f.take(spans, v, surePassword)
}

// hash takes a password's hash, as in /etc/shadow and .htpasswd, since guesses can be tested against it.
func (f *finder) hash(spans []span, text string, i int) []span {
	if !passwordHash(text[i:]) {
		return spans
	}
	end := i
	for end < i+256 && (is(at(text, end), alnum|sign) || among(at(text, end), "$.=,")) {
		end++
	}
	f.spend(costRead * (end - i))
	hash := strings.TrimRight(text[i:end], ",")
	if last := hash[strings.LastIndexByte(hash, '$')+1:]; len(last) < 22 || !issuedAtRandom(last) || strings.Contains(hash, "REDACTED") || strings.Contains(hash, "$IFS") {
		return spans
	}
	return append(spans, f.secret("password", hash, i, i+len(hash)))
}

func passwordHash(text string) bool {
	end := skip(text[:min(len(text), 10)], 1, lower|digit)
	if text[0] != '$' || at(text, end) != '$' {
		return false
	}
	switch text[1:end] {
	case "1", "5", "6", "y", "2a", "2b", "2y", "apr1", "argon2i", "argon2id":
		return true
	}
	return false
}

// botToken takes the secret half of a Telegram bot's token, which follows its number and a colon.
func (f *finder) botToken(spans []span, text string, colon int) []span {
	end := nameEnd(text, colon+1)
	secret := text[colon+1 : end]
	if colon < 6 || digits(text[colon-6:colon]) < 6 || len(secret) < 30 || !issued(secret) {
		return spans
	}
	return append(spans, f.learn("token", secret, colon+1, end))
}
