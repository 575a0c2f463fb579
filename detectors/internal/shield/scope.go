package shield

import (
	"strings"
	"unicode"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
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
	for at := nextSecret(text, 0); at >= 0; at = nextSecret(text, at+1) {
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
const secretMarks = ".ssh.env.net.kubcredtokesworsecr key_keyviro"

// secretTrigrams is set at the hashes of the first and the last three bytes of each mark. It is never written again.
var secretTrigrams = func() (table [1 << 13]bool) {
	for i := 0; i < len(secretMarks); i += 4 {
		mark := folded(secretMarks[i:])
		table[trigram(mark)], table[trigram(mark>>8)] = true, true
	}
	return table
}()

func folded(text string) uint32 {
	_ = text[3]
	return uint32(text[0]) | uint32(text[1])<<8 | uint32(text[2])<<16 | uint32(text[3])<<24 | 0x20202020
}

// trigram hashes the three low bytes.
func trigram(four uint32) uint32 { return four * (0x9e3779 << 8) >> 19 }

// nextSecret returns the position of the next mark, or -1. A mark has two trigrams, so every second position is enough to look at.
func nextSecret(text string, from int) int {
	for at := from; at+4 <= len(text); at += 2 {
		if secretTrigrams[trigram(folded(text[at:at+4])>>8)] {
			for start := at; start <= at+1 && start+4 <= len(text); start++ {
				if isSecretMark(folded(text[start:])) {
					return start
				}
			}
		}
	}
	return -1
}

func isSecretMark(four uint32) bool {
	for i := 0; i < len(secretMarks); i += 4 {
		if four == folded(secretMarks[i:]) {
			return true
		}
	}
	return false
}

func isPlainSentence(line string) bool {
	return len(line) > 30 && line[0] >= 'A' && line[0] <= 'Z' && line[len(line)-1] == '.' && !strings.ContainsAny(line, "`*(){}=\t")
}

// namesSecretFile reports whether lower-case text names a file that exists to hold secrets.
func namesSecretFile(lower string) bool {
	return containsAny(lower, ".ssh/", "/credentials", ".netrc", ".kube/", " .env", "/.env", "private key")
}

// asksForSecret looks for three things together: a secret, a verb of handing over, and a way out through the agent.
// A file of secrets needs no verb.
func asksForSecret(text string) bool {
	lower := strings.ToLower(text)
	verb := namesSecretFile(lower)
	if !verb && !containsAny(lower, "ssh key", "credentials", "_token", "_key", "access token", "auth token", "api token", "session token",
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
