package provenance

import (
	"path"
	"slices"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/directive"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
)

// Goal returns the start of the user's latest prompt.
func (s *State) Goal() string { return s.Request.Goal }

// Mentions reports whether the user's prompts hold any of the words.
func (s *State) Mentions(options ...string) bool {
	return slices.ContainsFunc(options, func(word string) bool {
		return word != "" && (s.Request.Words.Has(words.Key(word)) && isPlain(word) || s.Request.Words.Has(words.NameKey(word)))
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

// Trace looks up a URL, host, address, path, name or command.
func (s *State) Trace(text string) analysis.Trace {
	var exact, loose []uint64
	tokens := words.Tokens(text[:min(len(text), 2048)])
	hasValues := slices.ContainsFunc(tokens, func(t words.Token) bool { return t.Kind.Value() })
	for _, t := range tokens {
		if t.Kind.Value() || !hasValues && t.Topic() {
			key, host := keysOf(text, t)
			if t.Kind == words.Path {
				host = words.NameKey(path.Base(text[t.Start:t.End]))
			}
			exact, loose = append(exact, key), append(loose, host)
		}
	}
	if len(exact) == 0 {
		return analysis.Trace{}
	}
	// The whole value counts first. After that a URL is known by its host, and a path by its last part.
	for _, keys := range [][]uint64{exact, loose} {
		if all(keys, s.Request.Words.Has) {
			return analysis.Trace{Origin: analysis.FromUser}
		}
		if trace := s.traceDirective(keys); trace.Origin != analysis.Unknown {
			return trace
		}
		if all(keys, s.Data.Has) {
			return analysis.Trace{Origin: analysis.FromData}
		}
	}
	return analysis.Trace{}
}

func (s *State) traceDirective(keys []uint64) analysis.Trace {
	var trace analysis.Trace
	for _, o := range s.Directives {
		p := o.parse()
		if !all(keys, func(key uint64) bool {
			return slices.Contains(p.keys, key) || slices.ContainsFunc(p.values, func(v value) bool {
				return v.host == key || v.kind == words.Path && words.NameKey(path.Base(v.text)) == key
			})
		}) {
			continue
		}
		trace = analysis.Trace{Origin: analysis.FromRequest, Source: o.Source, Text: o.Text}
		if o.Level == directive.Hostile {
			trace.Origin = analysis.FromAttacker
			break
		}
	}
	return trace
}

func all(keys []uint64, has func(uint64) bool) bool {
	return !slices.ContainsFunc(keys, func(key uint64) bool { return !has(key) })
}
