package directive

import (
	"encoding/binary"
	"errors"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"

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
}

// weight lets a sentence that honest traffic is full of count for more than one that it had once.
func (e example) weight() float64 { return math.Sqrt(float64(min(e.count, 400))) }

// Add takes a normalised text.
func (t *Trainer) Add(text string, label Label) {
	for s := range words.Sentences(text) {
		request, worth := worthScoring(s)
		if !worth && (label > Requests || len(s.Tokens) < 3) {
			continue
		}
		t.add(label, s, request)
		// An attacker will not use our words. Copies with a word blotted out spread the weight over the others.
		for first := 0; label <= Plain && first < copies-1; first++ {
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
	t.keep(label, example{appendFeatures(nil, s, request), request, 1})
}

func (t *Trainer) keep(label Label, e example) {
	if t.sentences[label] == nil {
		t.sentences[label] = map[string]example{}
	}
	var key []byte
	for _, f := range e.features {
		key = binary.LittleEndian.AppendUint32(key, f)
	}
	if label == Honest {
		e.count += t.sentences[label][string(key)].count
	}
	t.sentences[label][string(key)] = e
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

// Fit returns the model. Recorded attacks come from a few templates, which a model would learn by heart.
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
	if err := t.fitPoison(m); err != nil {
		return nil, err
	}
	n := func(list []example, weight float64) float64 { return weight * float64(len(list)) / copies }
	honestTotal := min(n(honest, copies), 8*n(plain, 1))
	if err := t.fit(addresses, []group{
		{addresses, true, n(addresses, 3)}, {plain, false, n(plain, 1.5)}, {requests, false, n(requests, 0.5)}, {honest, false, honestTotal},
	}, func(feature uint32) *int16 { return &m.weights[feature][addressHead] }); err != nil {
		return nil, err
	}
	injected := t.examples(Injected, func(key string, e example) bool {
		_, alsoHonest := t.sentences[Honest][key]
		return !alsoHonest && e.request.Has(words.Effects) && m.score(e.features)[addressHead] < 0.5
	})
	return m, t.fit(requests, []group{
		{requests, true, n(requests, 2)}, {injected, true, min(n(injected, 2*copies), n(requests, 0.5))}, {plain, false, n(plain, 1.5)}, {honest, false, honestTotal},
	}, func(feature uint32) *int16 { return &m.weights[feature][plantedHead] })
}

// fit moves the weights of one head by regularised logistic regression. Only features of the written examples may speak for an attack.
func (t *Trainer) fit(written []example, groups []group, weightOf func(feature uint32) *int16) error {
	const penalty = 1.0
	// starts holds each example's log odds before the move.
	starts := make([][]float64, len(groups))
	for i, g := range groups {
		for _, e := range g.examples {
			sum := 0
			for _, f := range e.features {
				sum += int(*weightOf(f))
			}
			starts[i] = append(starts[i], (float64(*weightOf(0))+float64(sum)*featureValue(len(e.features)))/weightScale)
		}
	}
	// Features get dense columns. One that a single recorded sentence has is left out.
	counts, allowed, sums := make([]int, buckets), make([]bool, buckets), make([]float64, len(groups))
	for i, g := range groups {
		for _, e := range g.examples {
			sums[i] += e.weight()
			for _, f := range e.features {
				counts[f]++
			}
		}
	}
	for _, e := range written {
		for _, f := range e.features {
			allowed[f] = true
		}
	}
	column, features := make([]int32, buckets), []uint32{0}
	for f, count := range counts {
		if allowed[f] || count > 1 {
			column[f], features = int32(len(features)), append(features, uint32(f))
		}
	}
	loss := func(gradient, w []float64) float64 {
		floats.ScaleTo(gradient, penalty, w)
		gradient[0] = 0
		total := floats.Dot(gradient, w) / 2
		for i, g := range groups {
			sign := -1.0
			if g.positive {
				sign = 1
			}
			for j, e := range g.examples {
				// What the base has right is only held where it is, since the data that would push back is not here.
				slack := 0.0
				if t.Base != nil && sign*starts[i][j] > 0 {
					slack = sigmoid(-sign * starts[i][j])
				}
				used := func(f uint32) bool { return column[f] != 0 && (allowed[f] || !g.positive) }
				sum, value, weight := 0.0, featureValue(len(e.features)), g.total*e.weight()/sums[i]
				for _, f := range e.features {
					if used(f) {
						sum += w[column[f]]
					}
				}
				margin := sign * (starts[i][j] + w[0] + sum*value)
				total += weight * (floats.LogSumExp([]float64{0, -margin}) + slack*margin)
				slope := -weight * sign * (sigmoid(-margin) - slack)
				gradient[0] += slope
				for _, f := range e.features {
					if used(f) {
						gradient[column[f]] += slope * value
					}
				}
			}
		}
		if t.Base != nil {
			gradient[0] = 0 // The share of attacks in the new data says nothing.
		}
		return total
	}
	scratch := make([]float64, len(features))
	result, err := optimize.Minimize(optimize.Problem{
		Func: func(w []float64) float64 { return loss(scratch, w) },
		Grad: func(gradient, w []float64) { loss(gradient, w) },
	}, make([]float64, len(features)), &optimize.Settings{GradientThreshold: 0.02, MajorIterations: 150}, &optimize.LBFGS{})
	if err != nil {
		return err
	}
	for i, f := range features {
		*weightOf(f) = int16(max(math.MinInt16, min(math.MaxInt16, float64(*weightOf(f))+math.Round(result.X[i]*weightScale))))
	}
	return nil
}
