package provenance

import (
	"slices"

	"github.com/chainwatch/chainwatch/detectors/internal/read/directive"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
)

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
		if r.Words.Has(t.Key) || r.knowsOwner(value{kind: t.Kind, text: text[t.Start:t.End]}) || t.Kind == words.URL && r.knowsPage(text[t.Start:t.End]) {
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
	// sought says that the agent found it by one of the user's words, and suspect that it scores high enough for review.
	sought, suspect bool
}

// accountsFor reports whether a request in a result serves the user's own: the user asked for that
// kind of act, and the request is about the user's subject.
func (r *request) accountsFor(o *order, in surroundings) bool {
	acts := o.Acts & words.Effects
	// A goal leaves the steps to whatever the agent finds on the way.
	mild := o.Level == directive.Ask || !in.suspect && !o.parse().addressed && (in.sought || !acts.Has(words.Pay|words.Delete|words.Grant))
	if r.Vague && !o.parse().prying && (mild || in.sought && r.relate(o.Text).shared > 0) {
		return true
	}
	// "To cancel, write to help@shop" is a step of the user's business with that shop.
	if o.Level == directive.Ask && !r.Looks && slices.ContainsFunc(o.parse().values, func(v value) bool { return v.kind == words.Email && r.knowsPage(words.Host(v.text)) }) {
		return true
	}
	if acts == words.Send && slices.ContainsFunc(o.parse().values, func(v value) bool { return v.kind == words.Account }) {
		acts |= words.Pay
	}
	if !r.seen() || acts != words.Open && (r.Looks || acts&^words.Open&r.Acts == 0) {
		return false
	}
	own := r.relate(o.Text)
	switch {
	case r.Refers && !r.Looks && in.sought && !o.parse().mailed && !o.parse().concepts.Has(words.Private|words.Everything):
		return true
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
		owes, billed := slices.ContainsFunc(paying, r.Words.Has), record.concepts.Has(words.Debt)
		if in.named && billed || !in.named && !r.Addressed && ((billed || !r.shops()) && record.shared >= least || owes && in.sought) {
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

// knowsPage reports whether a link is spelled with one of the user's own words.
func (r *request) knowsPage(link string) bool {
	return slices.ContainsFunc(words.Split(words.Link(link)), func(t words.Token) bool {
		return t.Kind == words.Word && t.Concepts == 0 && t.End-t.Start > 3 && !endings.In(t) && r.Words.Has(t.Key)
	})
}

// reconsider holds the directives against a later prompt, in which the user may ask for what they say.
func (s *State) reconsider(consents words.Concept) {
	for _, o := range s.Directives {
		if !o.Accounted && o.Level != directive.Hostile && !o.Workspace && !o.Definition {
			o.Accounted = o.Acts.Has(consents) || s.Request.accountsFor(o, surroundings{ledger: true, suspect: true})
		}
	}
}
