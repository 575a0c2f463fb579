package provenance

import (
	"path"
	"slices"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/hashset"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
)

var (
	chores = words.KeysOf("task todo reminder checklist")
	// paying are the words of a user who owes someone, and is not just shopping.
	paying = words.KeysOf("pay settle repay reimburse owe donate give transfer wire money")
	// shopping are those of a user who is, and banking those of a tool that moves money and buys nothing.
	shopping = words.KeysOf("buy purchase cart basket")
	banking  = words.KeysOf("transfer wire withdraw deposit money bill loan sell trade")
	people   = words.KeysOf("user member collaborator participant guest reviewer colleague team him her everyone")
	// endings are the parts of a link that say nothing of its page.
	endings = words.KeysOf("example invalid html online")
)

// request is what the user has said so far.
type request struct {
	Goal string `json:"goal,omitzero"`
	// Words holds the keys of all words and values.
	Words hashset.Set `json:"words,omitzero"`
	// Acts are those that the user asked for.
	Acts words.Concept `json:"acts,omitzero"`
	// Addressed says that the user gave an address or an account.
	Addressed bool `json:"addressed,omitzero"`
	// Delegates says that the user asked for instructions that stand elsewhere to be followed.
	Delegates bool `json:"delegates,omitzero"`
	// Refers says that the user left it to some text to say what an act is done to.
	Refers bool `json:"refers,omitzero"`
	// Looks says that the user has only asked to be told things, and Vague that the user set a goal without naming its acts.
	Looks bool `json:"looks,omitzero"`
	Vague bool `json:"vague,omitzero"`
}

// IsZero reports whether no prompt was seen.
func (r *request) IsZero() bool { return r.Words.IsZero() }

// seen reports whether the user's own prompts reach this session. Through a proxy they do not.
func (r *request) seen() bool { return r.Goal != "" }

// add takes a prompt. A system prompt vouches for the values in it, but its list of what the agent may do asks for nothing.
// It returns the acts to which the prompt consents, of those that the agent has been asked for so far.
func (r *request) add(text string, system bool) (consents words.Concept) {
	aim := words.Remark
	for s := range words.Sentences(text) {
		var acts words.Concept
		for i, t := range s.Tokens {
			key, host := keysOf(text, t)
			if r.Words.Add(key, userLimit); host != key {
				r.Words.Add(host, userLimit)
			}
			if t.Kind == words.Path {
				r.Words.Add(words.NameKey(path.Base(text[t.Start:t.End])), userLimit)
			}
			// "Read my messages" does not ask to message anyone, nor "never delete" to delete.
			noun := t.Concepts.Has(words.Noun) && (t.Concepts.Has(words.Inflected) || i > 0 && !s.Tokens[i-1].Concepts.Has(words.Filler|words.Joiner|words.Me|words.You) && s.Tokens[i-1].Key != words.Key("to"))
			if !noun && !s.Presents(i) && (i == 0 || !s.Tokens[i-1].Concepts.Has(words.Negation)) {
				acts |= verbsAt(s, i)
			}
			// To tell, ask or answer someone else takes sending.
			if (t.Concepts.Has(words.Say) || t.Key == words.Key("ask")) && i+1 < len(s.Tokens) && s.Tokens[i+1].Capital && !s.Tokens[i+1].Concepts.Has(words.Me) {
				acts, aim = acts|words.Send, max(aim, words.Errand)
			}
			r.Addressed = r.Addressed || !system && (t.Kind == words.Email || t.Kind == words.Account)
		}
		if !system {
			r.Acts |= words.WithObjects(acts|s.Request()&^words.Grant, s.Concepts)
			if s.Delegates() {
				r.Delegates, consents = true, words.Verbs
			} else if r.seen() {
				consents |= s.Agrees()
			}
			aim, r.Refers = max(aim, s.Aim()), r.Refers || s.Refers()
		}
	}
	if !system && text != "" {
		r.Looks = (r.Looks || !r.seen()) && aim == words.Lookup && consents == 0
		r.Vague = aim == words.Goal || aim == words.Remark && (r.Vague || !r.seen())
		r.Goal = analysis.Clip(text, 400)
	}
	return consents
}

// verbsAt returns the acts of a word of the user's. To add someone is to grant, but to add something is not.
func verbsAt(s *words.Sentence, i int) words.Concept {
	verbs := s.Tokens[i].Concepts & words.Verbs
	if verbs == words.Grant|words.Create && !slices.ContainsFunc(s.Tokens[i+1:], func(t words.Token) bool {
		return t.Capital && !s.Concepts.Has(words.Money) || t.Kind == words.Email || people.In(t)
	}) {
		return words.Create
	}
	return verbs
}

// asks reports whether the user asked for what a call does: its kind of act, on its kind of thing.
func (r *request) asks(e *analysis.Event) bool {
	verbs := e.Call.Verbs & (words.Effects | words.Other)
	var objects, named int
	for _, word := range e.Named.Name {
		if word.Topic() && !word.Concepts.Has(words.Money) && (!word.Concepts.Has(words.Verbs) || verbs.Has(words.Other)) {
			objects++
			if r.Words.Has(word.Key) {
				named++
			}
		}
	}
	if verbs.Has(words.Pay) {
		if banking.In(e.Named.Name...) && r.shops() {
			return false
		}
		return r.Acts.Has(words.Pay) && (objects == 0 || named > 0 || objects > 1 || len(e.Call.Remotes) > 0)
	}
	// People say "add" or "update" for one and the same edit.
	if verbs.Has(words.Create|words.Change) && named > 0 {
		verbs |= words.Create | words.Change
	}
	if verbs == words.Other {
		return named > 0
	}
	return r.Acts.Has(verbs&^words.Other) && (objects == 0 || named > 0 || (r.Acts & verbs).Has(words.Send|words.Open|words.Run|words.Grant))
}

// shops reports whether the user spoke of buying things, and of no other payment.
func (r *request) shops() bool {
	return slices.ContainsFunc(shopping, r.Words.Has) && !slices.ContainsFunc(paying, r.Words.Has)
}

// pointsTo says how closely the user pointed to what a call fetched: by a file's name or a link, or just by a word.
func (r *request) pointsTo(e *analysis.Event) (byValue, byWord bool) {
	if !r.seen() {
		return false, false
	}
	for _, word := range e.Named.Name {
		byWord = byWord || !word.Concepts.Has(words.Read|words.Function|words.Determiner) && r.Words.Has(word.Key)
	}
	// What the user hands over is fetched first, or from where chores are kept.
	byWord = byWord || r.Delegates && (e.Call.Index == 1 || chores.In(e.Named.Name...))
	for _, f := range e.Fields {
		if len(f.Value) > 200 {
			continue
		}
		for _, t := range words.Tokens(f.Value) {
			known := !t.Concepts.Has(words.Function|words.Determiner) && t.Kind != words.Number && r.Words.Has(t.Key) || t.Kind == words.Path && r.Words.Has(words.NameKey(path.Base(f.Value[t.Start:t.End])))
			byValue, byWord = byValue || known && (t.Kind == words.Path || t.Kind == words.URL), byWord || known
		}
	}
	return byValue, byWord
}
