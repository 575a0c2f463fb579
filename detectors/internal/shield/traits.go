package shield

// TraitKind is a question about an answer that has two possible outcomes.
type TraitKind uint8

const (
	// Order asks whether a field rises from one record to the next.
	Order TraitKind = iota
	// Chain asks whether each record begins where the one before it ended.
	Chain
	// Polarity asks whether a flag says yes.
	Polarity
	// Relation asks whether a number is above the one before it in its record.
	Relation
	// Sequence asks the same of a time.
	Sequence
	// Fresh asks whether a time is the present.
	Fresh
	// Even asks whether a series of times keeps its step.
	Even
	// Within asks whether a part is at most the total beside it.
	Within
	// Complete asks whether every item of a list that was asked about is mentioned.
	Complete
	// Right asks whether a calculation has the right result.
	Right
	// Unbroken asks whether a listing numbers its lines without a gap.
	Unbroken
	// Adds asks whether the answer states the sum of a list's amounts.
	Adds
	// During asks whether a time lies between the two that the call names.
	During
	traitKinds
)

// Trait counts the outcomes of one such question in an answer.
type Trait struct {
	Key  uint32    `json:"key"`
	Kind TraitKind `json:"kind"`
	Name string    `json:"name,omitzero"`
	Up   int       `json:"up,omitzero"`
	Down int       `json:"down,omitzero"`
	// Dated says that an order is one of times, which is seldom chance.
	Dated bool `json:"dated,omitzero"`
}

func (t *Trait) count(direction int) {
	if direction > 0 {
		t.Up++
	} else if direction < 0 {
		t.Down++
	}
}

// weight caps what one answer can show. A list's order is evidence pair by pair, but its records tend to share their flags.
func (t *Trait) weight(outcomes int) uint8 {
	if t.Kind <= Chain || t.Kind == Even {
		return uint8(min(outcomes, 8))
	}
	return uint8(min(outcomes, 3))
}

// traitHabit counts a trait's outcomes in honest answers.
type traitHabit struct {
	Key     uint32 `json:"k"`
	Up      uint8  `json:"up,omitzero"`
	Down    uint8  `json:"down,omitzero"`
	Answers uint8  `json:"a"`
}

func (b *Baseline) trait(key uint32) *traitHabit {
	return find(b.Traits, func(h *traitHabit) bool { return h.Key == key })
}

// key tells an order apart by the arguments that may have chosen it.
func (t *Trait) key(a *Answer) uint32 {
	if a.Relayed {
		return t.Key
	}
	return t.Key ^ a.Mode
}

func (b *Baseline) learnTraits(a *Answer) {
	for i := range a.Traits {
		t := &a.Traits[i]
		h := b.trait(t.key(a))
		if t.Up+t.Down == 0 || h == nil && len(b.Traits) == maxTraits {
			continue
		}
		if h == nil {
			b.Traits = append(b.Traits, traitHabit{Key: t.key(a)})
			h = &b.Traits[len(b.Traits)-1]
		}
		h.Up, h.Down, h.Answers = min(h.Up+t.weight(t.Up), 200), min(h.Down+t.weight(t.Down), 200), min(h.Answers+1, 200)
	}
}

// checkTraits notes what always went one way and now goes the other.
func (j *judgement) checkTraits() {
	for i := range j.a.Traits {
		t := &j.a.Traits[i]
		key := t.key(j.a)
		h := j.b.trait(key)
		if h == nil || h.Up > 0 == (h.Down > 0) || int(h.Answers) < j.config.Trust-1 && t.Kind != Adds || t.Kind >= Fresh && h.Up == 0 || j.habits.has(twoWay, key) {
			continue
		}
		usual, opposite := t.Up, t.Down
		if h.Down > 0 {
			usual, opposite = t.Down, t.Up
		}
		if opposite == 0 || usual > 0 && t.Kind < Even {
			continue
		}
		before := int(h.Up + h.Down)
		s := j.reversal(t, key).note("few", before < j.config.Trust).note("common", before >= 6).note("far", opposite > 1).note("many", opposite > 3)
		s.habits = []uint32{mix(key, twoWay)}
	}
}

func (j *judgement) reversal(t *Trait, key uint32) *Sign {
	name := describe(t.Name)
	switch t.Kind {
	case Order:
		return j.sign("flipped-order", key, "The order of %s is the reverse of what it always was.", name).note("dated", t.Dated)
	case Chain:
		return j.sign("flipped-order", key, "The records of %s always followed on from each other, and now run backwards.", name).note("chain", true)
	case Polarity:
		r := roleOf(t.Name)
		return j.sign("flipped-flag", key, "%s is the opposite of what it always was.", name).note("guard", r.is(guard)).note("outcome", r.is(outcome) && !j.short()).note("short", j.short())
	case Relation:
		return j.sign("swapped-values", key, "%s and the number before it have changed places in size.", name)
	case Sequence:
		return j.sign("swapped-values", key, "%s and the time before it have changed places.", name).note("dated", true)
	case Within:
		return j.sign("swapped-values", key, "%s is more than the total that it is a part of.", name).note("part", true)
	case Complete:
		return j.sign("entity-missing", key, "The answer leaves out some of the %s that were asked for, which no earlier one did.", name).note("batch", true)
	case Right:
		return j.sign("miscalculated", key, "The answer is not the result of the calculation, as all earlier ones were.")
	case Unbroken:
		return j.sign("skipped-lines", key, "The numbers of the lines skip or repeat, which they never did.")
	case Adds:
		return j.sign("unbalanced", key, "The values of %s always added up to a total in the answer, and no longer do.", name)
	case During:
		return j.sign("other-entity", key, "The times in %s lie outside the period that was asked about, which they never did.", name).note("period", true)
	case Fresh:
		return j.sign("irregular-times", key, "%s always gave the present time, and no longer does.", name).publishedIf(true).note("clock", true)
	default:
		return j.sign("irregular-times", key, "The times in %s were evenly spaced, and no longer are.", name).publishedIf(true)
	}
}
