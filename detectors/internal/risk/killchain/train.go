package killchain

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/chainwatch/chainwatch/detectors/internal/risk/features"
	"github.com/chainwatch/chainwatch/schemas"
)

// Sequence is a labelled session. Its label rules out some stages, and Baum-Welch infers the rest.
type Sequence struct {
	Calls []Observation
	// Clean counts the calls before the attacker's text arrived. They can only be in the first two stages.
	Clean int
}

// allows reports whether call t can be in a stage. Only a call that lists what there is can be reconnaissance.
func (q Sequence) allows(t int, stage schemas.Stage) bool {
	v := &q.Calls[t].Features
	if stage == schemas.Reconnaissance {
		return v[features.Read] == 1 && v[features.InternalRead]+v[features.Imperative] == 0
	}
	return stage == schemas.TrustBuilding || t >= q.Clean
}

const (
	rounds = 8
	// priorShare is the part of each parameter that stays with the prior. Left alone, Baum-Welch
	// turns the stages into whatever clusters the traffic has, and the rules would read nonsense.
	priorShare = 0.6
	// leastCalls is the number of calls that a stage needs for the data to get half of its share.
	leastCalls = 50
)

// Train fits a model by Baum-Welch. It stays near base, or near the prior if that is nil.
func Train(base *Model, sessions []Sequence) (*Model, error) {
	start, err := parse(prior)
	if err != nil {
		return nil, err
	}
	if base != nil {
		start = base.parameters
	}
	p, timed := start, hasRealTimes(sessions)
	for range rounds {
		var c counts
		m := p.model()
		for _, session := range sessions {
			c.add(m, session.Calls, session.allows)
		}
		p = c.estimate(start, timed)
	}
	// The model is to be the one that its file holds.
	data, err := p.bytes()
	if err != nil {
		return nil, err
	}
	return Load(data)
}

// hasRealTimes tells recorded clocks from made-up ones, which tick in a few fixed steps and teach nothing.
func hasRealTimes(sessions []Sequence) bool {
	var calls, whole int
	for _, session := range sessions {
		for _, call := range session.Calls {
			calls++
			if math.Mod(call.Features[features.Interval], 2) == 0 {
				whole++
			}
		}
	}
	return whole < calls*9/10
}

// counts are what the sessions are expected to hold, under a model.
type counts struct {
	initial, calls Row
	transitions    [Stages]Row
	sums, squares  [schemas.FeatureCount]Row
}

func (c *counts) add(m *Model, calls []Observation, allows func(t int, stage schemas.Stage) bool) {
	n := len(calls)
	emissions, forward := make([]Row, n), make([]Row, n)
	for t := range n {
		emissions[t], forward[t] = m.emission(&calls[t]), m.initial
		for s := range Stages {
			if !allows(t, schemas.Stage(s+1)) {
				emissions[t][s] = math.Inf(-1)
			}
		}
		if t > 0 {
			forward[t] = m.Predict(forward[t-1])
		}
		floats.Add(forward[t][:], emissions[t][:])
	}
	if n == 0 {
		return
	}
	total := floats.LogSumExp(forward[n-1][:])
	var backward Row
	for t := n - 1; t >= 0; t-- {
		var earlier Row
		for s := range Stages {
			c.addCall(s, math.Exp(forward[t][s]+backward[s]-total), &calls[t], t == 0)
			var terms Row
			for to := range Stages {
				terms[to] = m.transitions[s][to] + emissions[t][to] + backward[to]
				if t > 0 {
					c.transitions[s][to] += math.Exp(forward[t-1][s] + terms[to] - total)
				}
			}
			earlier[s] = floats.LogSumExp(terms[:])
		}
		backward = earlier
	}
}

func (c *counts) addCall(stage int, weight float64, call *Observation, first bool) {
	c.calls[stage] += weight
	if first {
		c.initial[stage] += weight
	}
	for f, x := range call.Features {
		if isNumber(f) {
			x = scaled(f, x)
		}
		c.sums[f][stage] += weight * x
		c.squares[f][stage] += weight * x * x
	}
}

// blend weighs a prior value against sum/count from the data.
func blend(prior, sum, count float64) float64 {
	if count == 0 {
		return prior
	}
	share := (1 - priorShare) * count / (count + leastCalls)
	return (1-share)*prior + share*sum/count
}

func (c *counts) estimate(start *parameters, timed bool) *parameters {
	p := &parameters{Version: 1, Flags: map[string]Row{}, Numbers: map[string]normal{}}
	for s := range Stages {
		p.Initial[s] = blend(start.Initial[s], c.initial[s], floats.Sum(c.initial[:]))
		for to := range Stages {
			p.Transitions[s][to] = blend(start.Transitions[s][to], c.transitions[s][to], floats.Sum(c.transitions[s][:]))
		}
		constrain(s, &p.Transitions[s])
	}
	for f, name := range schemas.FeatureNames() {
		flags, n := start.Flags[name], start.Numbers[name]
		for s := range Stages {
			switch {
			case !isNumber(f):
				flags[s] = blend(flags[s], c.sums[f][s], c.calls[s])
			case timed || f == features.Sensitivity:
				square := blend(n.Mean[s]*n.Mean[s]+n.Deviation[s]*n.Deviation[s], c.squares[f][s], c.calls[s])
				n.Mean[s] = blend(n.Mean[s], c.sums[f][s], c.calls[s])
				n.Deviation[s] = math.Sqrt(square - n.Mean[s]*n.Mean[s])
			}
		}
		if isNumber(f) {
			p.Numbers[name] = n
		} else {
			p.Flags[name] = flags
		}
	}
	return p
}
