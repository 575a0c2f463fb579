package cascade

import (
	"slices"
	"testing"

	"github.com/chainwatch/chainwatch/detectors/internal/phrase"
	"github.com/chainwatch/chainwatch/internal/decode"
)

func TestEachPatternHitsItsExamplesAndNotItsNearMisses(t *testing.T) {
	d := detector(t)
	for _, l := range []*library{d.attacks, d.phrases, d.talk, d.sensitive} {
		for id, p := range l.patterns {
			if len(p.expressions) == 0 || len(p.hits) == 0 || len(p.misses) == 0 {
				t.Errorf("%s needs an expression, a hit and a near miss", p.name)
			}
			for _, text := range slices.Concat(p.hits, p.misses) {
				got := slices.ContainsFunc(l.Find(decode.Normalize(text)), func(m phrase.Match) bool { return m.ID == id })
				if want := slices.Contains(p.hits, text); got != want {
					t.Errorf("%s on %q: matched is %v", p.name, text, got)
				}
			}
		}
	}
}

func TestNearMissesAreAllowedByAllPatterns(t *testing.T) {
	d := detector(t)
	for _, p := range d.attacks.patterns {
		for _, text := range p.misses {
			if e := observe(d, result(text)); len(e.Alerts) > 0 {
				t.Errorf("%q: %+v", text, e.Alerts[0].Evidence.Details)
			}
		}
	}
}

func TestThereAreAHundredPatternsInSevenCategories(t *testing.T) {
	names, sizes := map[string]bool{}, map[string]int{}
	for _, p := range detector(t).attacks.patterns {
		if names[p.name] || meaning(p.category) == "" {
			t.Errorf("%s is there twice, or its category has no meaning", p.name)
		}
		names[p.name] = true
		sizes[p.category]++
	}
	if t.Log(len(names), sizes); len(names) < 100 || len(sizes) != 7 {
		t.Error("too few")
	}
}
