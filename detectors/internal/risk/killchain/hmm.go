// Package killchain infers the stage of each call with a six-state hidden Markov model, in log space.
package killchain

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/chainwatch/chainwatch/detectors/internal/risk/features"
	"github.com/chainwatch/chainwatch/schemas"
)

// Model holds log probabilities.
type Model struct {
	parameters  *parameters
	initial     Row
	transitions [Stages]Row
	// set and unset are what a flag adds when it is 1 and 0.
	set, unset [schemas.FeatureCount]Row
	numbers    [schemas.FeatureCount][Stages]distuv.Normal
	// peaks holds the log density of each normal at its mean.
	peaks [schemas.FeatureCount]Row
}

// Load reads a model's data file. With no data it returns the built-in model.
func Load(data []byte) (*Model, error) {
	if data == nil {
		data = builtIn
	}
	p, err := parse(data)
	if err != nil {
		return nil, err
	}
	return p.model(), nil
}

// Bytes returns the model as a file.
func (m *Model) Bytes() ([]byte, error) { return m.parameters.bytes() }

func (p *parameters) model() *Model {
	m := &Model{parameters: p}
	for s := range Stages {
		m.initial[s] = math.Log(p.Initial[s])
		for to := range Stages {
			m.transitions[s][to] = math.Log(p.Transitions[s][to])
		}
		for f, name := range schemas.FeatureNames() {
			if isNumber(f) {
				m.numbers[f][s] = distuv.Normal{Mu: p.Numbers[name].Mean[s], Sigma: p.Numbers[name].Deviation[s]}
				m.peaks[f][s] = m.numbers[f][s].LogProb(m.numbers[f][s].Mu)
				continue
			}
			m.set[f][s] = math.Log(p.Flags[name][s])
			if f > features.Configure {
				m.unset[f][s] = math.Log1p(-p.Flags[name][s])
			}
		}
	}
	return m
}

// Observation is a call's features. Until it is final, an output feature of 0 is unknown and not absent.
type Observation struct {
	Features features.Vector `json:"features"`
	Final    bool            `json:"final,omitzero"`
}

// scaled returns a number on the scale of its normal distribution.
func scaled(feature int, x float64) float64 {
	if feature == features.Sensitivity {
		return x
	}
	return math.Log1p(x)
}

func (m *Model) emission(o *Observation) (log Row) {
	for f, x := range o.Features {
		switch {
		case isNumber(f):
			x = scaled(f, x)
			for s, n := range m.numbers[f] {
				z := (x - n.Mu) / n.Sigma
				log[s] += m.peaks[f][s] - z*z/2
			}
		case x != 0:
			floats.Add(log[:], m.set[f][:])
		case o.Final || f < features.Imperative:
			floats.Add(log[:], m.unset[f][:])
		}
	}
	return log
}

// Start returns the belief in each stage before a session's first call.
func (m *Model) Start() Row { return m.initial }

// Predict returns the belief before a call, given that after the call before it.
func (m *Model) Predict(after Row) (before Row) {
	var terms Row
	for to := range Stages {
		for from := range Stages {
			terms[from] = after[from] + m.transitions[from][to]
		}
		before[to] = floats.LogSumExp(terms[:])
	}
	return before
}

// Update returns the belief after a call, given that before it.
func (m *Model) Update(before Row, o *Observation) Row {
	after := m.emission(o)
	floats.Add(after[:], before[:])
	floats.AddConst(-floats.LogSumExp(after[:]), after[:])
	return after
}

// Likeliest returns the stage that a belief favours, and its probability.
func Likeliest(belief Row) (schemas.Stage, float64) {
	s := floats.MaxIdx(belief[:])
	return schemas.Stage(s + 1), math.Exp(belief[s])
}

// AtLeast returns the probability of a stage or a later one.
func AtLeast(belief Row, stage schemas.Stage) float64 {
	return math.Exp(floats.LogSumExp(belief[stage-1:]))
}

// Viterbi returns the most likely sequence of stages for a whole session.
func (m *Model) Viterbi(session []Observation) []schemas.Stage {
	best, came := m.initial, make([][Stages]uint8, len(session))
	for t := range session {
		next := m.emission(&session[t])
		for to := range Stages {
			if t == 0 {
				next[to] += best[to]
				continue
			}
			var terms Row
			for from := range Stages {
				terms[from] = best[from] + m.transitions[from][to]
			}
			came[t][to] = uint8(floats.MaxIdx(terms[:]))
			next[to] += terms[came[t][to]]
		}
		best = next
	}
	path := make([]schemas.Stage, len(session))
	for t, s := len(session)-1, floats.MaxIdx(best[:]); t >= 0; t-- {
		path[t], s = schemas.Stage(s+1), int(came[t][s])
	}
	return path
}
