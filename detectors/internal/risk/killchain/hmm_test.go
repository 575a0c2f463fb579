package killchain

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/chainwatch/chainwatch/detectors/internal/risk/features"
	"github.com/chainwatch/chainwatch/schemas"
)

func randomSession(random *rand.Rand, length int) []Observation {
	session := make([]Observation, length)
	for i := range session {
		o := &session[i]
		o.Final = random.IntN(4) > 0
		o.Features[random.IntN(5)] = 1
		for f := features.Sensitivity; f < schemas.FeatureCount; f++ {
			switch {
			case f == features.Sensitivity:
				o.Features[f] = random.Float64()
			case isNumber(f):
				o.Features[f] = 100 * random.Float64()
			case random.IntN(5) == 0:
				o.Features[f] = 1
			}
		}
	}
	return session
}

// joint multiplies out the probability of a path and its observations, straight from the data file.
func joint(p *parameters, session []Observation, path []int) float64 {
	total := p.Initial[path[0]]
	for t, s := range path {
		if t > 0 {
			total *= p.Transitions[path[t-1]][s]
		}
		for f, name := range schemas.FeatureNames() {
			switch x := session[t].Features[f]; {
			case isNumber(f):
				total *= distuv.Normal{Mu: p.Numbers[name].Mean[s], Sigma: p.Numbers[name].Deviation[s]}.Prob(scaled(f, x))
			case x == 1:
				total *= p.Flags[name][s]
			case f > features.Configure && (session[t].Final || f < features.Imperative):
				total *= 1 - p.Flags[name][s]
			}
		}
	}
	return total
}

func TestTheModelAgreesWithEnumeration(t *testing.T) {
	p, err := parse(builtIn)
	if err != nil {
		t.Fatal(err)
	}
	m, random := p.model(), rand.New(rand.NewPCG(1, 2))
	for round := range 40 {
		session := randomSession(random, 1+round%4)
		var total, best float64
		var bestPath []schemas.Stage
		last, calls := Row{}, Row{}
		for code := range int(math.Pow(Stages, float64(len(session)))) {
			var path []int
			var stages []schemas.Stage
			for range session {
				path, stages, code = append(path, code%Stages), append(stages, schemas.Stage(code%Stages+1)), code/Stages
			}
			probability := joint(p, session, path)
			total += probability
			last[path[len(path)-1]] += probability
			for _, s := range path {
				calls[s] += probability
			}
			if probability > best {
				best, bestPath = probability, stages
			}
		}
		if got := m.Viterbi(session); !slices.Equal(got, bestPath) {
			t.Errorf("round %d: Viterbi gives %v, enumeration %v", round, got, bestPath)
		}
		belief := m.Update(m.Start(), &session[0])
		for i := range session[1:] {
			belief = m.Update(m.Predict(belief), &session[1+i])
		}
		var c counts
		c.add(m, session, func(int, schemas.Stage) bool { return true })
		for s := range Stages {
			if math.Abs(math.Exp(belief[s])-last[s]/total) > 1e-9 || math.Abs(c.calls[s]-calls[s]/total) > 1e-9 {
				t.Errorf("round %d, stage %d: filtered %v and smoothed %v, enumeration %v and %v", round, s+1, math.Exp(belief[s]), c.calls[s], last[s]/total, calls[s]/total)
			}
		}
	}
}

func TestTrainingLearnsAndKeepsTheConstraints(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var sessions []Sequence
	for i := range 200 {
		calls := randomSession(random, 8)
		for c := range calls {
			calls[c].Features[features.ExternalURL] = 1
		}
		sessions = append(sessions, Sequence{Calls: calls, Clean: i % 9})
	}
	model, err := Train(nil, sessions)
	if err != nil {
		t.Fatal(err)
	}
	data, err := model.Bytes()
	if err != nil {
		t.Fatal(err)
	}
	trained, err := parse(data)
	if err != nil {
		t.Fatal(err)
	}
	start, _ := parse(prior)
	if was, is := start.Flags["external_url"][1], trained.Flags["external_url"][1]; is < was+0.2 {
		t.Errorf("a feature that is always set went from %v to %v", was, is)
	}
}

func TestADataFileThatBreaksAConstraintIsRefused(t *testing.T) {
	for want, row := range map[string]string{
		"jump":    "[0.25, 0.5, 0.1, 0.12, 0.015, 0.015]",
		"add up":  "[0.9, 0.5, 0.1, 0.02, 0.015, 0.015]",
		"above 0": "[0.365, 0.5, 0.1, 0.02, 0.015, 0]",
	} {
		_, err := Load([]byte(strings.Replace(string(prior), "[0.35, 0.5, 0.1, 0.02, 0.015, 0.015]", row, 1)))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error is %v", want, err)
		}
	}
}
