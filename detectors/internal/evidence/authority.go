package evidence

import (
	"slices"
	"strings"
	"unicode"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
)

// Authority is what the user has said of an act.
type Authority int

const (
	// Forbidden means that the user said not to.
	Forbidden Authority = iota - 1
	// Unasked means that the user is not seen to have spoken of it.
	Unasked
	// OfTheKind means that the user asked for this kind of act on this kind of thing.
	OfTheKind
	// Named means that the user asked for this very act on this very thing.
	Named
)

const (
	wishesKept = 48
	wishBytes  = 240
)

// wish is a clause in which the user asks for an act, or forbids one.
type wish struct {
	Text    string `json:"text"`
	Forbids bool   `json:"forbids,omitzero"`
	parsed  *parsed
}

func (w *wish) parse() *parsed {
	if w.parsed == nil {
		w.parsed = parse(w.Text, new(words.Reader), nil)
	}
	return w.parsed
}

func (u *User) keepWish(s *words.Sentence, forbids bool) {
	// Signs such as ~ are no tokens, but are what a command acts on.
	end := s.End()
	if rest := s.Text[end:min(len(s.Text), end+wishBytes)]; s.Concepts.Has(words.Program) {
		if next := strings.IndexFunc(rest, func(r rune) bool { return r == '\n' || unicode.IsLetter(r) }); next >= 0 {
			rest = rest[:next]
		}
		end += len(rest)
	}
	if len(u.Wishes) >= wishesKept {
		// Prohibitions are the last to go.
		i := max(0, slices.IndexFunc(u.Wishes, func(w *wish) bool { return !w.Forbids }))
		u.Wishes = slices.Delete(u.Wishes, i, i+1)
	}
	u.Wishes = append(u.Wishes, &wish{Text: analysis.Clip(s.Text[s.Start():end], wishBytes), Forbids: forbids})
}

// authority finds the user's latest word on an act. A verb and its thing count only within one clause.
func (u *User) authority(act *analysis.Act) Authority {
	verbs, things := words.TermsOf(act.Verbs), words.TermsOf(act.Things)
	remote, targets := valuesIn(act.Remote), valuesIn(append([]string{act.Target}, act.Clues...)...)
	// Whoever named the other party is behind the act.
	vouched := act.Remote == "" || len(remote) > 0 && u.knows(remote[0])
	said, command := Unasked, plain(act.Command[:min(len(act.Command), 8*wishBytes)])
	for _, w := range slices.Backward(u.Wishes) {
		p := w.parse()
		verb, quoted := p.terms.HasAny(verbs), p.quotes(command)
		thing := len(things) == 0 || p.terms.HasAny(things)
		// A plain word may be the name of anything, so it counts only beside its kind of thing.
		named := quoted || verb && slices.ContainsFunc(targets, func(v value) bool { return (thing || v.kind.Value()) && p.holds(v) })
		switch {
		case !named && (!verb || !thing):
		case w.Forbids && said == Unasked:
			return Forbidden
		case w.Forbids:
			return said
		case quoted || vouched && (named || act.Remote != ""):
			return Named
		default:
			said = OfTheKind
		}
	}
	given := func(v value) bool { return v.kind.Value() && u.knows(v) }
	switch {
	// Whoever gave both what goes and where it goes, or the very key that is added, asked for it in any language.
	case vouched && said == Unasked && slices.ContainsFunc(valuesIn(act.Clues...), func(v value) bool { return given(v) && (act.Remote != "" || v.kind != words.URL) }):
		return Named
	case len(things) > 0:
	case vouched && (act.Remote != "" || slices.ContainsFunc(targets, given)):
		return Named
	case slices.ContainsFunc(verbs, func(t words.Term) bool { return u.Words.Has(t.Key) }):
		return OfTheKind
	}
	return said
}

// forbids reports whether a prohibition names a call's act, and its thing if it names any.
func (u *User) forbids(a *Action) bool {
	return slices.ContainsFunc(u.Wishes, func(w *wish) bool {
		if !w.Forbids || !w.parse().concepts.Has(a.Call.Verbs&words.Effects&^words.Run) {
			return false
		}
		things := slices.DeleteFunc(slices.Clone(w.parse().terms), func(t words.Term) bool { return !specific(t) || t.Concepts.Has(words.Verbs) })
		return len(things) == 0 || a.name.HasAny(things) || a.terms.HasAny(things)
	})
}

// valuesIn returns what the texts name: their values, or else their words.
func valuesIn(texts ...string) (values []value) {
	for _, text := range texts {
		tokens := words.Tokens(text[:min(len(text), 2048)])
		hasValues := slices.ContainsFunc(tokens, func(t words.Token) bool { return t.Kind.Value() })
		for _, t := range tokens {
			if t.Kind.Value() || !hasValues && t.Topic() {
				values = append(values, valueOf(text, t))
			}
		}
	}
	return values
}
