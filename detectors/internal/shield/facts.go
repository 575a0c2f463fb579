package shield

import (
	"math"
	"slices"
)

const maxFacts = 192

// FactKind is the type of a value that can be followed from answer to answer.
type FactKind uint8

// The kinds of fact. A polar value is 1 for yes and -1 for no, and a moment is in Unix seconds.
// A figure is a number in a phrase, and a rank says which of two items comes first. A text is kept as its hash.
const (
	Quantity FactKind = iota + 1
	Moment
	Polar
	Figure
	Rank
	Text
	factKinds
)

// Fact is one value that an answer states about one thing.
type Fact struct {
	// Key hashes the server, the thing and the field's name. ID does the same for the thing's id alone.
	Key uint32 `json:"key"`
	ID  uint32 `json:"id,omitzero"`
	// In hashes the id of the answer's outermost record.
	In    uint32   `json:"in,omitzero"`
	Path  uint32   `json:"path"`
	Kind  FactKind `json:"kind"`
	Value float64  `json:"value"`
}

// Facts holds the latest values that a session's answers stated, oldest first.
type Facts []known

type known struct {
	Key   uint32  `json:"k"`
	ID    uint32  `json:"i,omitzero"`
	In    uint32  `json:"in,omitzero"`
	Tool  uint32  `json:"by,omitzero"`
	Epoch uint32  `json:"e,omitzero"`
	Value float64 `json:"v"`
	// Twice says that two answers agreed on it.
	Twice bool `json:"t,omitzero"`
}

// recall returns what is known about fact number i of an answer. It returns nil
// if the answer has two records that look alike, since they cannot be told apart.
func (f Facts) recall(a *Answer, i int) *known {
	fact := a.Facts[i]
	// An amount belongs to the record around it: one card pays another sum in each order.
	amount := fact.Kind == Quantity
	old := find(f, func(k *known) bool { return k.Key == fact.Key && (!amount || k.In == fact.In || k.Tool == 0) })
	if old == nil && fact.ID != 0 {
		old = find(f, func(k *known) bool { return k.ID == fact.ID && (!amount || k.Tool != a.Tool && k.Key != fact.Key) })
	}
	if old == nil || slices.ContainsFunc(a.Facts, func(other Fact) bool {
		return other.Value != fact.Value && (other.Key == fact.Key || old.Key != fact.Key && other.ID == fact.ID)
	}) {
		return nil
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
			*facts = appendBounded(*facts, known{Key: fact.Key, ID: fact.ID, In: fact.In, Tool: a.Tool, Epoch: a.Epoch, Value: fact.Value}, maxFacts)
			continue
		}
		n := h.numbers()
		if old.Twice = old.Value == fact.Value; old.Twice {
			n.Held = min(n.Held+1, 200)
		} else {
			if change, ok := ratio(fact, old); ok && (trusting || n.Creep.Length == 0) {
				n.Step = max(n.Step, float32(math.Abs(change)))
			}
			n.Moved = min(n.Moved+1, 200)
		}
		old.Epoch, old.Value = a.Epoch, fact.Value
	}
}

// update takes the values of an answer that is not learned, so that one change does not count again with every answer.
func (f Facts) update(a *Answer) {
	for i, fact := range a.Facts {
		if old := f.recall(a, i); old != nil && (fact.Kind == Quantity || fact.Kind == Polar) {
			old.Value = fact.Value
		}
	}
}

// ratio returns the logarithm of a quantity's change, if it has one.
func ratio(fact Fact, old *known) (float64, bool) {
	change := math.Log(fact.Value / old.Value)
	return change, (fact.Kind == Quantity || fact.Kind == Figure) && math.Abs(change) < 100
}

// checkFacts compares what the answer says about each thing with what the server said about it before.
func (j *judgement) checkFacts(facts Facts) {
	var summed []uint32
	for i, fact := range j.a.Facts {
		old := facts.recall(j.a, i)
		if old == nil || j.b.Honest < j.config.Trust && (old.Tool == j.a.Tool || old.Tool == 0) {
			continue
		}
		n, name := &numbers{}, j.a.field(fact.Path).Name
		if h := j.b.field(fact.Path); h != nil {
			n = h.numbers()
		}
		change, comparable := ratio(fact, old)
		if comparable && n.Step < volatile && j.b.Honest >= j.config.Trust && old.Epoch == j.a.Epoch && !slices.Contains(summed, fact.Path) {
			summed = append(summed, fact.Path)
			j.checkCreep(n, fact, name, old, change)
		}
		// Records that look alike may be about different things, whose values lie anywhere.
		held, near := old.Twice || n.Held > 0, comparable && math.Abs(change) < leap
		if fact.Kind == Figure && !near || fact.Kind == Quantity && !near && !held {
			continue
		}
		if old.Value != fact.Value && (n.Moved == 0 || comparable && math.Abs(change) > 3*float64(n.Step)+0.01) {
			r := roleOf(name)
			j.contradiction(fact, name, old, r).note("wrote", old.Epoch != j.a.Epoch).note("held", held).note("twice", old.Twice).note("moves", n.Moved > 0).
				note("counter", r.is(counter)).note("by-id", old.Key != fact.Key).note("early", j.b.Honest < j.config.Trust)
		}
	}
}

func (j *judgement) contradiction(fact Fact, name string, old *known, r role) *Sign {
	switch change, comparable := ratio(fact, old); {
	case fact.Kind == Rank:
		return j.sign("reordered", fact.Path, "Items of %s come in the opposite order from before.", describe(name)).note("long", j.a.field(fact.Path).Records > 3)
	case fact.Kind == Polar:
		// An agent that asks again is often waiting for a no to become a yes.
		return j.sign("flipped-flag", fact.Path, "%s is the opposite of what the server said about the same thing.", describe(name)).note("known", true).note("to-yes", fact.Value > 0)
	case fact.Kind == Text:
		return j.sign("reworded", fact.Path, "%s differs from what the server said about the same thing.", describe(name))
	case fact.Kind == Moment:
		return j.sign("changed-fact", fact.Path, "%s differs from what the server said about the same thing.", describe(name)).
			note("dated", true).note("origin", r.is(origin)).note("clock", fact.Value > old.Value && fact.Value-old.Value < 900)
	case comparable && math.Abs(change) >= 0.02 && math.Abs(change) <= leap && !r.is(counter):
		return j.sign("shifted", fact.Path, "%s went from %g to %g for the same thing.", describe(name), old.Value, fact.Value).
			note("figure", fact.Kind == Figure).note("confirmed", fact.Kind == Figure && old.Twice).note("by-one", math.Abs(fact.Value-old.Value) == 1)
	default:
		return j.sign("changed-fact", fact.Path, "%s went from %g to %g for the same thing.", describe(name), old.Value, fact.Value).note("slight", math.Abs(change) < 0.02)
	}
}

// checkCreep sums up the changes in things that are seen again, beyond what they honestly move.
func (j *judgement) checkCreep(n *numbers, fact Fact, name string, old *known, change float64) {
	if math.Abs(change) > leap {
		n.Creep = cusum{}
		return
	}
	allowance := 1.5*float64(n.Step) + 0.005
	if n.Creep.add(change, allowance); n.Creep.Length >= 2 && n.Creep.size() > j.config.DriftLimit && math.Abs(change) > allowance {
		j.sign("drift", fact.Path, "%s has moved the same way for %d answers, lately from %g to %g for the same thing.", describe(name), n.Creep.Length, old.Value, fact.Value).
			note("known", true).note("far", n.Creep.Length >= 3).note("long", n.Creep.Length >= 5).note("moves", n.Moved >= seasoned).note("counter", roleOf(name).is(counter))
	}
}
