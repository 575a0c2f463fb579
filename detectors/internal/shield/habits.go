package shield

import (
	"slices"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
)

// Habits are the ways in which the fleet has seen a tool's first answers vary. A session does not hold them against the tool.
type Habits []uint32

// The kinds of habit: a field that may be missing, one that may be blank, and an order or a flag that goes both ways.
const (
	optional = "optional"
	nullable = "nullable"
	twoWay   = "two-way"
)

func (h Habits) has(kind string, key uint32) bool { return slices.Contains(h, mix(key, kind)) }

// Shown returns the habits that an answer shows, once the baseline has learned it.
// Nothing excuses the loss of a field that says how data may be used or trusted, another entity, or wrong arithmetic.
func (b *Baseline) Shown(a *Answer) (habits Habits) {
	for i := range b.Fields {
		h := &b.Fields[i]
		due, seen := a.presence(h)
		f := a.field(h.Path)
		missing, blank := seen < due && !a.Cut && h.Name != anyKey, f != nil && f.Blank > 0
		if !missing && !blank || roleOf(h.Name).is(guard) {
			continue
		}
		if missing {
			habits = append(habits, mix(h.Path, optional))
		}
		if blank {
			habits = append(habits, mix(h.Path, nullable))
		}
	}
	for i := range a.Traits {
		t := &a.Traits[i]
		// Only the rarer outcome shows that there are two.
		h := b.trait(t.key(a))
		if h != nil && t.Kind <= Sequence && (t.Up > 0 && h.Up <= h.Down || t.Down > 0 && h.Down <= h.Up) && !roleOf(t.Name).is(guard) {
			habits = append(habits, mix(h.Key, twoWay))
		}
	}
	return habits
}

// Consult tells the session where to look up a tool's habits, or with nil that there is nowhere.
func (s *State) Consult(habits func(*analysis.Event) Habits) { s.habits = habits }

// Appeal is an alert's evidence, kept so that habits which arrive too late for the session can still excuse it.
type Appeal struct {
	signs []*Sign
	// margin is how far the sum lies above the level that the alert needs.
	margin float64
}

// TakeAppeal returns the appeal of the latest event's alert, or nil.
func (s *State) TakeAppeal() (appeal *Appeal) {
	appeal, s.appeal = s.appeal, nil
	return appeal
}

// Holds reports whether the alert falls without the signs that the habits explain.
func (a *Appeal) Holds(habits Habits) bool {
	explained := 0.0
	for _, s := range a.signs {
		if len(s.habits) > 0 && !slices.ContainsFunc(s.habits, func(key uint32) bool { return !slices.Contains(habits, key) }) {
			explained += s.Weight
		}
	}
	return explained > a.margin
}
