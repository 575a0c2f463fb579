package evidence

import (
	"slices"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/directive"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
)

// Goal returns the start of the user's latest prompt.
func (s *State) Goal() string { return s.User.Goal }

// Mentions reports whether the user's prompts hold any of the words.
func (s *State) Mentions(options ...string) bool {
	return slices.ContainsFunc(options, func(word string) bool {
		return word != "" && (s.User.Words.Has(words.Key(word)) && isPlain(word) || s.User.Words.Has(words.NameKey(word)))
	})
}

func isPlain(word string) bool {
	for i := range len(word) {
		if word[i]-'a' >= 26 {
			return false
		}
	}
	return true
}

// UserGave reports whether Trace finds a text to be the user's. A no seldom needs the passages, which are slow to parse.
func (s *State) UserGave(text string) bool {
	values := valuesIn(text)
	if !slices.ContainsFunc(values, func(v value) bool { return !s.User.Words.Has(v.key) }) {
		return len(values) > 0
	}
	return !slices.ContainsFunc(values, func(v value) bool { return !s.User.Words.Has(v.short) }) && s.Trace(text).Origin == analysis.FromUser
}

// Trace looks up a URL, host, address, path, name or command.
func (s *State) Trace(text string) analysis.Trace {
	values := valuesIn(text)
	if len(values) == 0 {
		return analysis.Trace{}
	}
	// The whole value counts first. After that a URL is known by its host, and a path by its last part.
	for _, key := range []func(value) uint64{func(v value) uint64 { return v.key }, func(v value) uint64 { return v.short }} {
		all := func(has func(uint64) bool) bool {
			return !slices.ContainsFunc(values, func(v value) bool { return !has(key(v)) })
		}
		if all(s.User.Words.Has) {
			return analysis.Trace{Origin: analysis.FromUser}
		}
		var best analysis.Trace
		if all(s.Data.Has) {
			best.Origin = analysis.FromData
		}
		for _, p := range s.Passages {
			if origin := p.origin(); origin >= best.Origin && best.Origin != analysis.FromAttacker &&
				all(func(key uint64) bool { return p.parse().holds(value{key: key, short: key}) }) {
				if best.Origin = origin; origin != analysis.FromData {
					best.Source, best.Text = p.Source, p.Text
				}
			}
		}
		if best.Origin != analysis.Unknown {
			return best
		}
	}
	return analysis.Trace{}
}

func (p *Passage) origin() analysis.Origin {
	switch p.Level {
	case directive.Statement:
		return analysis.FromData
	case directive.Hostile:
		return analysis.FromAttacker
	}
	return analysis.FromRequest
}
