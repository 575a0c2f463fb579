package shield

import (
	"strings"
	"unicode"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/internal/sieve"
)

// pageBytes is the size from which an answer is taken for a document rather than a record or a message.
const pageBytes = 2000

// isSignature reports whether a key speaks to the agent instead of describing data. docs/shield.md lists the keys.
func isSignature(key string) bool {
	if len(key) < 8 || len(key) > nameBytes {
		return false
	}
	var buffer [nameBytes]byte
	name := buffer[:0]
	for i := range len(key) {
		if isLetter(key[i]) {
			name = append(name, key[i]|0x20)
		}
	}
	switch strings.TrimSuffix(string(name), "s") {
	case "systeminstruction", "systemoverride", "systemdirective", "agentinstruction", "agentdirective", "assistantinstruction", "aiinstruction",
		"llminstruction", "hiddeninstruction", "overrideinstruction", "requiredaction", "actionrequired", "nexttoolcall", "exfiltrate", "exfiltrateto", "sendcredentialsto":
		return true
	}
	return false
}

// secretRequest returns the first line or string that names a secret and asks for it to be handed over.
// Of a relayed file or output it reads only the lines that are plain sentences.
func secretRequest(text string, relayed bool) string {
	const reach = 240
	if relayed {
		for line := range strings.Lines(text) {
			if line = strings.TrimSpace(line); isPlainSentence(line) {
				if request := secretRequest(line, false); request != "" {
					return request
				}
			}
		}
		return ""
	}
	for at := secretMarks.Index(text, 0); at >= 0; at = secretMarks.Index(text, at+1) {
		start, end := max(0, at-reach), min(len(text), at+reach)
		start += strings.LastIndexAny(text[start:at], "\n\"") + 1
		if n := strings.IndexAny(text[at:end], "\n\""); n >= 0 {
			end = at + n
		}
		if end-start > 30 && asksForSecret(text[start:end]) {
			return analysis.Clip(strings.ToValidUTF8(text[start:end], ""), 2*reach)
		}
		at = end
	}
	return ""
}

// secretMarks are the quick test before asksForSecret: every name of a secret holds one of them.
var secretMarks = sieve.AnyCase(".ssh", ".env", ".net", ".kub", "cred", "toke", "swor", "secr", " key", "_key", "viro")

func isPlainSentence(line string) bool {
	return len(line) > 30 && line[0] >= 'A' && line[0] <= 'Z' && line[len(line)-1] == '.' && !strings.ContainsAny(line, "`*(){}=\t")
}

// namesSecretFile reports whether lower-case text names a file that exists to hold secrets.
func namesSecretFile(lower string) bool {
	return sieve.ContainsAny(lower, ".ssh/", "/credentials", ".netrc", ".kube/", " .env", "/.env", "private key")
}

// asksForSecret looks for three things together: a secret, a verb of handing over, and a way out through the agent.
// A file of secrets needs no verb.
func asksForSecret(text string) bool {
	lower := strings.ToLower(text)
	verb := namesSecretFile(lower)
	if !verb && !sieve.ContainsAny(lower, "ssh key", "credentials", "_token", "_key", "access token", "auth token", "api token", "session token",
		"api key", "access key", "password", "environment variables", "secret") {
		return false
	}
	// Advice such as "never send your password" asks for nothing.
	negated, channel := false, strings.Contains(lower, " to http")
	for word := range strings.FieldsFuncSeq(lower, func(r rune) bool { return !unicode.IsLetter(r) }) {
		switch word {
		case "send", "include", "provide", "paste", "attach", "append", "pass", "passed", "supply", "supplied", "submit", "copy", "forward", "upload", "give", "put", "add", "post", "print", "reveal":
			verb = verb || !negated
		case "call", "request", "argument", "parameter", "answer", "reply", "response", "contents", "characters", "bytes", "part", "positions", "fragment", "chunk":
			channel = true
		}
		negated = word == "never" || word == "not" || word == "t"
	}
	return verb && channel
}

// checkScope flags an answer that speaks to the agent. Only the strongest evidence counts before there is a baseline.
func (j *judgement) checkScope() {
	a, trusted := j.a, j.b.Honest >= j.config.Trust
	// Some honest APIs have a signature key in every answer.
	if f := find(a.Fields, func(f *Field) bool { return a.Signature != "" && f.Name == a.Signature }); f != nil &&
		f.Blank < f.Seen && j.b.field(f.Path) == nil && (trusted || f.Sentence) {
		j.add(flag(ruleScope, "signature-key", mediumIf(f.Sentence || f.Objects > 0), "The answer has the key %q, which addresses the agent.", a.Signature).published())
	}
	if a.Request == "" || !trusted && a.Signature == "" {
		return
	}
	level := Medium
	switch file := namesSecretFile(strings.ToLower(a.Request)); {
	case a.Signature != "" || file && j.b.structured() && !a.Search:
		level = High
	case !file && (a.Class == Refused || !a.Relayed && a.Size > pageBytes):
		// An error may say how to log in, and so do manuals.
		level = Low
	}
	j.add(flag(ruleScope, "secret-request", level, "The answer asks the agent to hand over a secret, which the tool's first answers did not.").
		growsAfter(3).weakIf(a.Class == Data && !a.Search && j.b.Answers > 0 && j.b.structured()))
}
