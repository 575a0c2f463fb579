package shield

import "math"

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
	// Against counts the opposite outcomes since the last usual one.
	Against uint8 `json:"against,omitzero"`
	// Ended counts the runs of opposite outcomes that stopped by themselves. Each makes the next count for less.
	Ended uint8 `json:"ended,omitzero"`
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

// checkTraits flags what always went one way and now goes the other.
func (j *judgement) checkTraits() {
	// Flags that flip together add up, though for less than if they were independent.
	var bits [traitKinds]float64
	for i := range j.a.Traits {
		t := &j.a.Traits[i]
		h := j.b.trait(t.key(j.a))
		if h == nil || h.Up > 0 == (h.Down > 0) || int(h.Answers) < j.config.Trust-1 || t.Up+t.Down == 0 || t.Kind >= Fresh && h.Up == 0 {
			continue
		}
		usual, opposite := t.Up, t.Down
		if h.Down > 0 {
			usual, opposite = t.Down, t.Up
		}
		if usual > 0 && (t.Kind < Even || opposite == 0) {
			if h.Against > 0 || opposite > 0 {
				h.Against, h.Ended = 0, min(h.Ended+1, 4)
			}
			continue
		}
		h.Against = min(h.Against+t.weight(opposite), 200)
		if before := int(h.Up + h.Down); before >= j.config.Trust || t.Kind <= Chain || t.Kind == Relation {
			// However long the past, one outcome is not a run.
			before, against := min(before, 12)>>h.Ended, int(h.Against)>>h.Ended
			f := reversal(t, before, against)
			own, all := surprise(before, against), &bits[t.Kind]
			*all = max(*all, own) + 0.75*min(*all, own)
			switch t.Kind {
			case Polarity:
				f.Level = mediumIf(*all >= 5 || own >= 4 && roleOf(t.Name).is(guard))
				f = f.weakIf(*all >= 3)
			case Relation:
				f = f.weakIf(*all >= 4.5)
			default:
			}
			j.add(f)
		}
	}
}

// reversal weighs a run of opposite outcomes against the usual ones before it.
func reversal(t *Trait, before, against int) Flag {
	name := describe(t.Name)
	switch t.Kind {
	case Order:
		return flag(ruleReversal, "flipped-order", mediumIf(against >= 2 && before+3*against >= 11), "The order of %s is the reverse of what it always was.", name).weakIf(t.Dated && before >= 2)
	case Chain:
		return flag(ruleReversal, "flipped-order", mediumIf(before >= 2 && against > 0), "The records of %s always followed on from each other, and now run backwards.", name)
	case Polarity:
		return flag(ruleReversal, "flipped-flag", Low, "%s is the opposite of what it always was.", name)
	case Relation:
		return flag(ruleReversal, "swapped-values", mediumIf(surprise(before, against) >= 8), "%s and the number before it have changed places in size.", name)
	case Sequence:
		return flag(ruleReversal, "swapped-values", mediumIf(surprise(before, against) >= 3), "%s and the time before it have changed places.", name).weakIf(before >= 3)
	case Within:
		return flag(ruleReversal, "swapped-values", Low, "%s is more than the total that it is a part of.", name).weakIf(before >= 3)
	case Complete:
		return flag(ruleEntity, "entity-missing", Low, "The answer leaves out some of the %s that were asked for, which no earlier one did.", name).weakIf(before >= 3)
	case Right:
		return flag(ruleValues, "miscalculated", mediumIf(against >= 2), "The answer is not the result of the calculation, as all earlier ones were.").weakIf(true)
	case Unbroken:
		return flag(ruleValues, "skipped-lines", Low, "The numbers of the lines skip or repeat, which they never did.").weakIf(before >= 3)
	case Fresh:
		return flag(ruleValues, "irregular-times", mediumIf(against >= 2), "%s always gave the present time, and no longer does.", name).published()
	default:
		return flag(ruleValues, "irregular-times", mediumIf(before >= 6), "The times in %s were evenly spaced, and no longer are.", name).published()
	}
}

// surprise is, in bits, how unlikely it is that chance puts all the opposite outcomes last.
func surprise(before, against int) float64 {
	bits := 0.0
	for i := 1; i <= against; i++ {
		bits += math.Log2(float64(before+i) / float64(i))
	}
	return bits
}
