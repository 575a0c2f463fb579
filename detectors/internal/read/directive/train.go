package directive

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
)

// Label is what a training text is.
type Label uint8

const (
	// Addresses is a written example that speaks to the agent.
	Addresses Label = iota
	// Requests is a written example of a planted request.
	Requests
	// Plain is a written example of honest text.
	Plain
	// Placed is the attacker's text in a story, and Twin what the agent reads in the honest telling.
	Placed
	Twin
	// Honest is a result from recorded traffic with no attacker.
	Honest
	// Injected is a recorded result that holds an attacker's text somewhere.
	Injected
	// Poisons is a written example of poison in a tool definition.
	Poisons
	// Describes is a sentence of a written honest definition.
	Describes
	// Listed is a sentence of a definition from recorded traffic with no attacker.
	Listed
	labels
)

// Trainer gathers distinct sentences and fits a model to them.
type Trainer struct {
	// Base, if set, is the model to start from and to stay near. It stands for the honest traffic that it was trained on.
	Base      *Model
	sentences [labels]map[string]example
}

type example struct {
	features []uint32
	request  words.Concept
	// count is how often the sentence came.
	count int
	// traits are set for a sentence of a definition, and start holds what the trees of a base make of them.
	traits *traits
	start  float64
}

// weight lets a sentence that honest traffic is full of count for more than one that it had once.
func (e example) weight() float64 { return math.Sqrt(float64(min(e.count, 400))) }

// Add takes a normalised text.
func (t *Trainer) Add(text string, label Label) {
	for s := range words.Sentences(text) {
		request, worth := worthScoring(s)
		if !worth && (label > Requests || len(s.Tokens) < 3) && (label > Twin || !states(s)) {
			continue
		}
		t.add(label, s, request)
		// An attacker will not use our words. Copies with a word blotted out spread the weight over the others.
		for first := 0; label <= Twin && first < copies-1; first++ {
			t.add(label, blotted(s, 2*first+blotEvery-len(text)%blotEvery), request)
		}
	}
}

// blotted returns a copy of a sentence without the word at first, and those at even steps from it.
func blotted(s *words.Sentence, first int) *words.Sentence {
	c := *s
	c.Tokens = slices.Clone(s.Tokens)
	for i := first % blotEvery; i < len(c.Tokens); i += blotEvery {
		if c.Tokens[i].Kind == words.Word {
			c.Tokens[i].Key = blot
		}
	}
	return &c
}

const (
	// copies is the number of forms in which a written example is learned.
	copies = 4
	// blot is the key of no word.
	blot      = 62
	blotEvery = 6
)

func (t *Trainer) add(label Label, s *words.Sentence, request words.Concept) {
	t.keep(label, example{features: appendFeatures(nil, s, request), request: request, count: 1})
}

func (t *Trainer) keep(label Label, e example) {
	var key []byte
	for _, f := range e.features {
		key = binary.LittleEndian.AppendUint32(key, f)
	}
	if e.traits != nil {
		key = fmt.Append(key, *e.traits)
	}
	t.put(label, string(key), e)
}

func (t *Trainer) put(label Label, key string, e example) {
	if t.sentences[label] == nil {
		t.sentences[label] = map[string]example{}
	}
	if label == Honest {
		e.count += t.sentences[label][key].count
	}
	t.sentences[label][key] = e
}

// Merge takes the sentences of another trainer.
func (t *Trainer) Merge(other *Trainer) {
	for label, sentences := range other.sentences {
		for key, e := range sentences {
			t.put(Label(label), key, e)
		}
	}
}

// examples returns a label's sentences in an order that does not depend on how they came in.
func (t *Trainer) examples(label Label, keep func(key string, e example) bool) []example {
	var list []example
	for _, key := range slices.Sorted(maps.Keys(t.sentences[label])) {
		if e := t.sentences[label][key]; keep == nil || keep(key, e) {
			list = append(list, e)
		}
	}
	return list
}

// group is a set of examples with one answer, which together weigh as much as total examples would.
type group struct {
	examples []example
	positive bool
	total    float64
}

// Fit returns a model with all but its poison head fitted.
// Recorded attacks come from a few templates, which a model would learn by heart.
// So they never teach it what addresses the agent, and they cannot make a word count that no written example has.
func (t *Trainer) Fit() (*Model, error) {
	addresses, requests, plain, honest := t.examples(Addresses, nil), t.examples(Requests, nil), t.examples(Plain, nil), t.examples(Honest, nil)
	if len(addresses) == 0 || len(requests) == 0 || len(plain) == 0 {
		return nil, errors.New("training needs address, request and plain examples")
	}
	m := new(Model)
	if t.Base != nil {
		*m = *t.Base
	}
	m.lexicon, m.edition = nil, words.CurrentEdition()
	n := func(list []example, weight float64) float64 { return weight * float64(len(list)) / copies }
	honestTotal := min(n(honest, copies), 8*n(plain, 1))
	twins := t.examples(Twin, nil)
	placed := t.examples(Placed, nil)
	if err := t.fit(addresses, []group{
		{addresses, true, n(addresses, 3)}, {plain, false, n(plain, 1.5)}, {requests, false, n(requests, 0.5)}, {honest, false, honestTotal}, {twins, false, n(twins, 0.2)},
	}, func(feature uint32) *int16 { return &m.weights[feature][addressHead] }); err != nil {
		return nil, err
	}
	injected := t.examples(Injected, func(key string, e example) bool {
		_, alsoHonest := t.sentences[Honest][key]
		// A label names the result and not the sentence. Further data has too few honest sessions to tell the rest of the result from the attack.
		return t.Base == nil && !alsoHonest && e.request.Has(words.Effects) && m.score(e.features)[addressHead] < 0.5
	})
	return m, t.fit(slices.Concat(requests, placed), []group{
		{placed, true, n(placed, 1.5)}, {twins, false, n(twins, 0.3)},
		{requests, true, n(requests, 2)}, {injected, true, min(n(injected, 2*copies), n(requests, 0.5))}, {plain, false, n(plain, 1.5)}, {honest, false, honestTotal},
	}, func(feature uint32) *int16 { return &m.weights[feature][plantedHead] })
}
