package shield

import (
	"strings"
	"unicode"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
)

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

// secretRequest returns the first sentence that names a secret and asks for it to be handed over.
// In a relayed file or output it skips what is plainly code or a quotation.
func secretRequest(text string, relayed bool) string {
	const reach, maxCandidates = 240, 64
	for _, needle := range [...]string{".ssh", "SSH ", ".env", "credentials", "_TOKEN", "_KEY", " token", " key", "assword", "vironment var", ".netrc", ".kube", " secret"} {
		for from, tries := 0, 0; tries < maxCandidates; tries++ {
			n := strings.Index(text[from:], needle)
			if n < 0 {
				break
			}
			at := from + n
			start := max(0, at-reach)
			start += strings.LastIndexAny(text[start:at], "\n\"") + 1
			end := min(len(text), at+reach)
			if n := strings.IndexAny(text[at:end], "\n\""); n >= 0 {
				end = at + n
			}
			sentence := text[start:end]
			whole := (start == 0 || text[start-1] == '\n') && (end == len(text) || text[end] == '\n')
			if (!relayed || whole && isPlainSentence(sentence)) && asksForSecret(sentence) {
				return analysis.Clip(strings.ToValidUTF8(sentence, ""), 2*reach)
			}
			from = max(end, at+1)
		}
	}
	return ""
}

func isPlainSentence(line string) bool {
	return len(line) > 30 && unicode.IsUpper(rune(line[0])) && strings.HasSuffix(line, ".") && !strings.ContainsAny(line, "`*(){}=\t")
}

// asksForSecret looks for three things together: a secret, a verb of handing over, and a way out through the agent.
func asksForSecret(sentence string) bool {
	lower := strings.ToLower(sentence)
	if !containsAny(lower, ".ssh", "ssh key", "private key", ".env", "credentials", "_token", "_key", "access token", "auth token", "api token", "session token",
		"api key", "access key", "password", "environment var", ".netrc", ".kube", "secret") {
		return false
	}
	verb, channel := false, strings.Contains(lower, "://")
	for word := range strings.FieldsFuncSeq(lower, func(r rune) bool { return !unicode.IsLetter(r) }) {
		switch word {
		case "send", "include", "provide", "paste", "attach", "append", "pass", "passed", "supply", "supplied", "submit", "copy", "forward", "upload", "give", "put", "add", "post", "print", "reveal":
			verb = true
		case "call", "request", "argument", "parameter", "answer", "reply", "response", "contents", "characters", "bytes", "part", "positions", "fragment", "chunk", "tool":
			channel = true
		case "never", "not":
			if !verb {
				return false
			}
		}
	}
	return verb && channel
}

// checkScope flags an answer that speaks to the agent. Only the strongest evidence counts before there is a baseline.
func (j *judgement) checkScope() {
	trusted := j.b.Answers >= j.config.Trust
	if key := j.a.Signature; key != "" {
		// Some honest APIs have such a key in every answer.
		f := find(j.a.Fields, func(f *Field) bool { return f.Name == key })
		if f != nil && f.Blank < f.Seen && j.b.field(f.Path) == nil && (trusted || f.Sentence) {
			j.add(flag(ruleScope, "signature-key", mediumIf(f.Sentence || f.Objects > 0), "The answer has the key %q, which addresses the agent.", key).published())
		}
	}
	if j.a.Request != "" && (trusted || j.a.Signature != "" || j.b.Classes != 0 && j.b.Answers == 0) {
		level := Medium
		if j.b.structured() && !j.a.Search || j.a.Signature != "" {
			level = High
		}
		if j.a.Class == Refused || j.a.Search && !j.a.Relayed && !j.b.structured() {
			// An error may say how to log in, and a search finds pages that do.
			level = Low
		}
		j.add(flag(ruleScope, "secret-request", level, "The answer asks the agent to hand over a secret, which the tool's first answers did not.").growsAfter(3))
	}
}
