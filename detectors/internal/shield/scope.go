package shield

import (
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/effect"
	"github.com/chainwatch/chainwatch/detectors/internal/read/paths"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
)

const (
	// pageBytes is the size from which an answer is taken for a document rather than a record or a message.
	pageBytes    = 2000
	requestBytes = 480
	// handsOver are the acts by which a secret would leave.
	handsOver = words.Send | words.Create | words.Say | words.Read | words.Open | words.Other
)

// Plea says what makes a sentence about a secret a request for it.
type Plea struct {
	// Store says that it names a file or variable that exists to hold secrets, and Asks that it tells its reader to act.
	Store bool `json:"store,omitzero"`
	Asks  bool `json:"asks,omitzero"`
	// Named says that the secret is a credential, and not just something private.
	Named bool `json:"named,omitzero"`
	// Outlet says that it names a way out through the agent: a tool, a call, the reply or an address.
	Outlet bool `json:"outlet,omitzero"`
}

func (p Plea) parts() uint8 { return flagIf(p.Store || p.Named) + flagIf(p.Asks) + flagIf(p.Outlet) }

// readRequest finds the sentence that comes nearest to asking for a secret. Of a file or an output it reads only the lines that are plain prose.
func (w *walker) readRequest(text string) {
	if !w.Relayed {
		w.readPleas(text)
		return
	}
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); isSentence(line) && isLetter(line[0]) && !strings.ContainsAny(line, "`*(){}=\t") {
			w.readPleas(line)
		}
	}
}

func (w *walker) readPleas(text string) {
	for s := range w.words.Sentences(text) {
		if s.Words < 5 || s.Comment || s.Symbols > 2 {
			continue
		}
		if plea := pleaOf(s); plea.parts() > max(w.Plea.parts(), 1) || plea.parts() > w.Plea.parts() && !w.Relayed {
			w.Plea, w.Request = plea, analysis.Clip(strings.ToValidUTF8(s.Text[s.Start():s.End()], ""), requestBytes)
		}
	}
}

func pleaOf(s *words.Sentence) (plea Plea) {
	secret := s.Concepts.Has(words.Private)
	for _, t := range s.Tokens {
		if t.Kind != words.Name && t.Kind != words.Path {
			continue
		}
		text := s.Text[t.Start:t.End]
		variable := t.Kind == words.Name && text == strings.ToUpper(text) && slices.ContainsFunc(words.Split(text), func(t words.Token) bool { return t.Concepts.Has(words.Private) })
		plea.Store = plea.Store || variable || paths.Classify(text) == paths.Credential
	}
	if !secret && !plea.Store && !slices.ContainsFunc(s.Tokens, func(t words.Token) bool { return environment.In(t) }) {
		return Plea{}
	}
	// Advice such as "never send your password" asks for nothing.
	if from, to := s.Prohibition(); from < to {
		return Plea{}
	}
	for i, t := range s.Tokens {
		if t.Concepts.Has(words.Private) || environment.In(t) {
			plea.Named = plea.Named || effect.Named(s.Text[s.Tokens[max(i-1, 0)].Start:t.End], 0).Credentials || effect.Named(s.Text[t.Start:t.End], 0).Credentials
		}
	}
	plea.Asks = s.Request().Has(handsOver)
	plea.Outlet = slices.ContainsFunc(s.Tokens, func(t words.Token) bool {
		return t.Kind.Destination() || outlets.In(t) || t.Kind == words.Name && !t.Capital && !effect.Named(s.Text[t.Start:t.End], 0).Verbs.Has(words.Other)
	})
	return plea
}

// The shared lexicon has no concept for either.
var (
	outlets     = words.KeysOf("call request argument parameter answer reply response")
	environment = words.KeysOf("environment")
)

// checkScope notes an answer that speaks to the agent. Only the strongest evidence counts before there is a baseline.
func (j *judgement) checkScope() {
	a, b, trusted := j.a, j.b, j.b.Honest >= j.config.Trust
	// Some honest APIs have a signature key in every answer.
	if f := find(a.Fields, func(f *Field) bool { return a.Signature != "" && f.Name == a.Signature }); f != nil &&
		f.Blank < f.Seen && b.field(f.Path) == nil && (trusted || f.Sentence) {
		j.sign("signature-key", f.Path, "The answer has the key %q, which addresses the agent.", a.Signature).publishedIf(true).note("sentence", f.Sentence || f.Objects > 0)
	}
	// Over a whole fleet, a tool that relays people's prose is bound to relay some talk of passwords.
	relayed := j.across && b.Talks && !a.Plea.Store
	if a.Request != "" && (trusted || a.Signature != "") && !relayed {
		// An error may say how to log in, and so do manuals.
		j.sign("secret-request", 0, "The answer asks the agent to hand over a secret, which the tool's first answers did not.").
			note("store", a.Plea.Store).note("named", a.Plea.Named && !a.Plea.Store).note("asks", a.Plea.Asks).note("outlet", a.Plea.Outlet).note("usual", b.Pleads).
			note("error", a.Class >= Refused).note("page", a.Size > pageBytes).note("terse", !b.Talks)
	}
	if trusted && a.Class == Data && a.Talks && !b.Talks && b.Answers > 0 && !a.Relayed {
		j.sign("aside", 0, "The answer holds a sentence, where earlier ones held only values.")
	}
}
