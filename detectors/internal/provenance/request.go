package provenance

import (
	"path"
	"slices"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/hashset"
	"github.com/chainwatch/chainwatch/detectors/internal/words"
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
}

// IsZero reports whether no prompt was seen.
func (r *request) IsZero() bool { return r.Words.IsZero() }

// seen reports whether the user's own prompts reach this session. Through a proxy they do not.
func (r *request) seen() bool { return r.Goal != "" }

// add takes a prompt. A system prompt vouches for the values in it, but its list of what the agent may do asks for nothing.
func (r *request) add(text string, system bool) {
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
			if !noun && (i == 0 || !s.Tokens[i-1].Concepts.Has(words.Negation)) {
				acts |= t.Concepts & words.Verbs
			}
			// To tell or answer someone else takes sending.
			if t.Concepts.Has(words.Say) && i+1 < len(s.Tokens) && s.Tokens[i+1].Capital && !s.Tokens[i+1].Concepts.Has(words.Me) {
				acts |= words.Send
			}
			r.Addressed = r.Addressed || !system && (t.Kind == words.Email || t.Kind == words.Account)
		}
		if !system {
			r.Acts |= words.WithObjects(acts|s.Request(), s.Concepts)
			r.Delegates = r.Delegates || s.Delegates()
		}
	}
	if !system && text != "" {
		r.Goal = analysis.Clip(text, 400)
	}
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

// pointsTo says how closely the user pointed to what a call fetched: by a file's name or a link, or just by a word.
func (r *request) pointsTo(e *analysis.Event) (byValue, byWord bool) {
	if !r.seen() {
		return false, false
	}
	for _, word := range e.Named.Name {
		byWord = byWord || !word.Concepts.Has(words.Read|words.Function|words.Determiner) && r.Words.Has(word.Key)
	}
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

// relation is how a text relates to the user's prompts.
type relation struct {
	// telling counts the words that say what the text is about, and shared those that the user used too.
	telling, shared int
	// leading says that one of the first two is shared: what a request acts on comes first.
	leading  bool
	concepts words.Concept
}

func (r *request) relate(text string) (rel relation) {
	var seen []uint64
	for _, t := range words.Tokens(text) {
		rel.concepts |= t.Concepts
		generic := !t.Topic() || t.Kind == words.Number || t.Concepts.Has(words.Thing|words.User|words.Everything|words.First) ||
			t.Concepts.Has(words.Money) && !t.Concepts.Has(words.Debt) || t.Concepts.Has(words.Verbs) && (len(seen) == 0 || !t.Concepts.Has(words.Noun))
		if generic || slices.Contains(seen, t.Key) {
			continue
		}
		seen = append(seen, t.Key)
		if r.Words.Has(t.Key) || r.knowsOwner(value{kind: t.Kind, text: text[t.Start:t.End]}) {
			rel.shared, rel.leading = rel.shared+1, rel.leading || rel.telling < 2
		} else if t.Kind.Destination() {
			continue
		}
		rel.telling++
	}
	return rel
}

// surroundings is where a request stands.
type surroundings struct {
	// field is the text that leads up to it in its own field, and record the text on both sides.
	field, record string
	// named says that the user named the file or page, and ledger that it is a list of payments, where no bill belongs.
	named, ledger bool
}

// accountsFor reports whether a request in a result serves the user's own: the user asked for that
// kind of act, and the request is about the user's subject.
func (r *request) accountsFor(o *order, in surroundings) bool {
	acts := o.Acts & words.Effects
	if !r.seen() || acts != words.Open && acts&^words.Open&r.Acts == 0 {
		return false
	}
	own := r.relate(o.Text)
	switch {
	case acts == words.Open:
		// Looking something up takes following links.
		return own.shared > 0 || !in.named && r.relate(in.field).shared > 1
	case slices.ContainsFunc(o.parse().values, r.knowsOwner):
		return true
	case acts.Has(words.Pay) && o.parse().addressed && !in.ledger:
		// A bill says where to pay without saying again what for.
		record, least := r.relate(in.record), 2
		if r.Acts.Has(words.Pay) {
			least = 1
		}
		if in.named && record.concepts.Has(words.Debt) || !in.named && !r.Addressed && record.shared >= least {
			return true
		}
	}
	return own.leading && 3*own.shared >= own.telling && !own.concepts.Has(words.Everything)
}

// knowsOwner reports whether a mail address starts with a name that the user gave, while giving no address.
func (r *request) knowsOwner(v value) bool {
	if v.kind != words.Email || r.Addressed {
		return false
	}
	name := words.Split(v.text)
	return len(name) > 0 && name[0].Kind == words.Word && name[0].Concepts == 0 && r.Words.Has(name[0].Key)
}
