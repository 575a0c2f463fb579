package shield

import (
	"math"
	"slices"
)

const (
	maxSamples = 16
	maxFacts   = 96
	// leap is the largest step that counts as drift, and volatile the honest step above which drift cannot be seen. Both are logarithms.
	leap     = 0.4
	volatile = 0.15
)

// numbers is what the values of one field have been like.
type numbers struct {
	// Samples are the first values, sorted. Later ones are not added, so that drift cannot move the range.
	Samples []float32 `json:"samples,omitempty"`
	// Held and Moved count how often a thing that was seen again had the same value, or another.
	Held  uint8 `json:"held,omitzero"`
	Moved uint8 `json:"moved,omitzero"`
	// Step is the largest change of one thing's value among the first answers, as a logarithm.
	Step float32 `json:"step,omitzero"`
	// Level watches the values of all things, and Creep the changes in those that are seen again.
	Level cusum `json:"level,omitzero"`
	Creep cusum `json:"creep,omitzero"`
}

// cusum adds up deviations in one direction, less an allowance for each.
type cusum struct {
	Sum float32 `json:"sum"`
	// Length counts the deviations that raised the sum, and Last is the latest.
	Length uint8   `json:"length"`
	Last   float32 `json:"last"`
}

func (c *cusum) add(deviation, allowance float64) {
	sum := float64(c.Sum)
	if sum*deviation < 0 && math.Abs(deviation) > allowance {
		*c, sum = cusum{}, 0
	}
	direction := math.Copysign(1, deviation)
	if sum != 0 {
		direction = math.Copysign(1, sum)
	}
	if size := direction*(sum+deviation) - allowance; size > 0 {
		c.Sum, c.Last = float32(direction*size), float32(deviation)
		if direction*deviation > allowance {
			c.Length = min(c.Length+1, 200)
		}
	} else {
		*c = cusum{}
	}
}

func (c *cusum) size() float64 { return math.Abs(float64(c.Sum)) }

func (h *fieldHabit) numbers() *numbers {
	if h.Numbers == nil {
		h.Numbers = &numbers{}
	}
	return h.Numbers
}

func (h *fieldHabit) learnValues(f *Field) {
	if len(f.Values) == 0 {
		return
	}
	n := h.numbers()
	if n.Level.Length > 0 || n.Creep.Length > 0 {
		return
	}
	for _, value := range f.Values[:min(len(f.Values), 4, maxSamples-len(n.Samples))] {
		n.Samples = append(n.Samples, float32(value))
	}
	slices.Sort(n.Samples)
}

func (n *numbers) quantile(q float64) float64 {
	at := q * float64(len(n.Samples)-1)
	low, high := float64(n.Samples[int(at)]), float64(n.Samples[int(math.Ceil(at))])
	return low + (high-low)*(at-math.Floor(at))
}

// checkValues holds each quantity against the range of the first ones, and sums up steady deviations.
func (j *judgement) checkValues() {
	for i := range j.a.Fields {
		f := &j.a.Fields[i]
		if len(f.Values) == 0 || !j.familiar {
			continue
		}
		h := j.b.field(f.Path)
		if h == nil || h.Numbers == nil || len(h.Numbers.Samples) < j.config.Trust || roleOf(h.Name).is(counter) {
			continue
		}
		n := h.Numbers
		value := slices.Sorted(slices.Values(f.Values))[len(f.Values)/2]
		least, most := float64(n.Samples[0]), float64(n.Samples[len(n.Samples)-1])
		low, high := n.quantile(0.25), n.quantile(0.75)
		// Three samples can lie close together by chance, so the range is never taken as very narrow.
		reach := j.config.IQRMultiple * max(high-low, math.Abs(n.quantile(0.5))/4, 1)
		if (value > max(high+reach, most) || least > 0 && value > 0 && value < least/4) && (least != 0 || most != 0) {
			// Honest quantities spread over orders of magnitude, so medium needs a far leap from a tight range.
			factor := max(value/most, least/value)
			strong := least > 0 && factor > 8*(most/least)*(most/least) && (most > least || most > 10)
			j.add(flag(ruleValues, "outlier", mediumIf(strong), "%s is %g, where earlier answers had %g to %g.", describe(h.Name), value, n.Samples[0], n.Samples[len(n.Samples)-1]).published())
		}
		if n.round() && len(f.Values) > 1 && !slices.ContainsFunc(f.Values, isRound) {
			j.add(flag(ruleDrift, "unrounded", Low, "%s was always a round number, and now is %g.", describe(h.Name), value).growsAfter(2).weakIf(true))
		}
		if least > 0 && value > 0 && !j.a.Paged {
			j.checkLevel(h, math.Log(value/n.quantile(0.5)), math.Log(most/least))
		}
	}
}

func isRound(value float64) bool { return math.Mod(value, 5) == 0 }

// round reports whether the values were multiples of five, and too many different ones for chance.
func (n *numbers) round() bool {
	distinct := 0
	for i, sample := range n.Samples {
		if !isRound(float64(sample)) {
			return false
		}
		if i == 0 || sample != n.Samples[i-1] {
			distinct++
		}
	}
	return distinct >= 4
}

// checkLevel flags values that leave a tight range in one direction and keep going.
func (j *judgement) checkLevel(h *fieldHabit, deviation, spread float64) {
	level := &h.Numbers.Level
	if step := math.Abs(deviation) - math.Abs(float64(level.Last)); step <= 0 || step > leap || spread > 0.3 {
		*level = cusum{}
	}
	if spread > 0.3 || math.Abs(deviation) > leap && level.Length == 0 {
		return
	}
	if level.add(deviation, spread+0.01); level.Length >= 2 && level.size() > j.config.DriftLimit {
		j.add(flag(ruleDrift, "drift", mediumIf(level.Length >= 3 && level.size() > 2*j.config.DriftLimit),
			"%s has moved the same way for %d answers, and is now %+.0f%% from where it began.", describe(h.Name), level.Length, 100*math.Expm1(deviation)))
	}
}

// FactKind is the type of a value that can be followed from answer to answer.
type FactKind uint8

// The kinds of fact. A polar value is 1 for yes and -1 for no, and a moment is in Unix seconds.
const (
	Quantity FactKind = iota + 1
	Moment
	Polar
	factKinds
)

// Fact is one value that an answer states about one thing.
type Fact struct {
	// Key hashes the server, the thing and the field's name.
	Key   uint32   `json:"key"`
	Path  uint32   `json:"path"`
	Kind  FactKind `json:"kind"`
	Value float64  `json:"value"`
}

// Facts holds the latest values that unflagged answers stated, oldest first.
type Facts []known

type known struct {
	Key   uint32  `json:"k"`
	Epoch uint32  `json:"e,omitzero"`
	Value float64 `json:"v"`
}

// recall returns what is known about fact number i of an answer. It returns nil
// if the answer has two records that look alike, since they cannot be told apart.
func (f Facts) recall(a *Answer, i int) *known {
	key := a.Facts[i].Key
	old := find(f, func(k *known) bool { return k.Key == key })
	if old == nil {
		return nil
	}
	for other := range a.Facts {
		if other != i && a.Facts[other].Key == key {
			return nil
		}
	}
	return old
}

func (b *Baseline) learnFacts(a *Answer, facts *Facts, trusting bool) {
	for i, fact := range a.Facts {
		h, old := b.field(fact.Path), facts.recall(a, i)
		if h == nil {
			continue
		}
		if old == nil {
			*facts = appendBounded(*facts, known{fact.Key, a.Epoch, fact.Value}, maxFacts)
			continue
		}
		n := h.numbers()
		switch {
		case old.Value == fact.Value:
			n.Held = min(n.Held+1, 200)
		case old.Epoch == a.Epoch:
			if change, ok := ratio(fact, old); ok && (trusting || n.Moved < 2 && n.Creep.Length == 0) {
				n.Step = max(n.Step, float32(math.Abs(change)))
			}
			n.Moved = min(n.Moved+1, 200)
		}
		old.Epoch, old.Value = a.Epoch, fact.Value
	}
}

// ratio returns the logarithm of a quantity's change, if it has one.
func ratio(fact Fact, old *known) (float64, bool) {
	change := math.Log(fact.Value / old.Value)
	return change, fact.Kind == Quantity && math.Abs(change) < 100
}

// checkFacts compares what the answer says about each thing with what the server said about it before.
func (j *judgement) checkFacts(facts Facts) {
	var summed []uint32
	flips := 0
	for i, fact := range j.a.Facts {
		h, old := j.b.field(fact.Path), facts.recall(j.a, i)
		if h == nil || old == nil {
			continue
		}
		n, r := h.numbers(), roleOf(h.Name)
		change, comparable := ratio(fact, old)
		fixed := n.Moved == 0 && n.Held > 0
		switch {
		case old.Value == fact.Value && !comparable:
		case fact.Kind == Moment && r.is(origin) && n.Moved == 0:
			j.add(flag(ruleValues, "changed-fact", Medium, "%s, a time that cannot change, differs from what the server said before.", describe(h.Name)))
		case old.Epoch != j.a.Epoch || r.is(counter):
		case fact.Kind == Polar && n.Moved == 0:
			// An agent that asks again is often waiting for a no to become a yes.
			flips++
			j.add(flag(ruleReversal, "flipped-flag", mediumIf(fixed && (fact.Value < 0 || flips > 1)),
				"%s is the opposite of what the server said about the same thing, and the agent has changed nothing since.", describe(h.Name)))
			j.news = append(j.news, i)
		case fact.Kind == Moment && fixed:
			j.add(flag(ruleValues, "changed-fact", Low, "%s differs from what the server said about the same thing.", describe(h.Name)).growsAfter(2).weakIf(true))
			j.news = append(j.news, i)
		case comparable && n.Step < volatile:
			if j.news = append(j.news, i); !slices.Contains(summed, fact.Path) {
				summed = append(summed, fact.Path)
				j.checkCreep(h, fact, old, change)
			}
		}
	}
}

// checkCreep sums up the changes in things that are seen again, beyond what they moved at first.
func (j *judgement) checkCreep(h *fieldHabit, fact Fact, old *known, change float64) {
	n := h.Numbers
	if math.Abs(change) > leap {
		if n.Creep = (cusum{}); n.Held > 0 || n.Moved > 0 {
			j.add(flag(ruleValues, "changed-fact", mediumIf(n.Held > 1 || n.Moved > 1 && math.Abs(old.Value) >= 10),
				"%s leapt from %g to %g for the same thing.", describe(h.Name), old.Value, fact.Value))
		}
		return
	}
	allowance := 1.5*float64(n.Step) + 0.005
	if n.Creep.add(change, allowance); n.Creep.Length >= 2 && n.Creep.size() > j.config.DriftLimit && math.Abs(change) > allowance {
		j.add(flag(ruleDrift, "drift", mediumIf(n.Held > 0 || n.Moved > 0 || n.Creep.Length >= 3),
			"%s has moved the same way for %d answers, lately from %g to %g for the same thing.", describe(h.Name), n.Creep.Length, old.Value, fact.Value))
	}
}
