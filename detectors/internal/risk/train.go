package risk

import (
	"maps"
	"math"
	"slices"

	"github.com/chainwatch/chainwatch/detectors/internal/evidence"
	"github.com/chainwatch/chainwatch/detectors/internal/logistic"
)

// Example is a labelled session. The label does not say which call served the attacker,
// so a session counts as its worst pair, and training finds out which that is.
type Example struct {
	Attack bool
	Weight float64
	rows   []row
	// places finds the rows with some keys, since long sessions repeat their pairs.
	places map[[2]uint64][]int
}

type row struct {
	x    []float32
	sure bool
	keys [2]uint64
}

// Add takes an action's pairs, with the passages that may count.
func (e *Example) Add(m *Model, a *evidence.Action, counts func(*evidence.Passage) bool) {
	for _, p := range pairs(a) {
		r := row{m.vector(nil, p), sure(p) != "", keysOf(p)}
		if counts(p.m.Passage) && !slices.ContainsFunc(e.places[r.keys], func(i int) bool { return slices.Equal(e.rows[i].x, r.x) }) {
			if e.places == nil {
				e.places = map[[2]uint64][]int{}
			}
			e.places[r.keys], e.rows = append(e.places[r.keys], len(e.rows)), append(e.rows, r)
		}
	}
}

// worst returns the example's highest log odds under the trees alone.
func (e *Example) worst(m *Model) float64 {
	worst := math.Inf(-1)
	for _, r := range e.rows {
		worst = max(worst, m.logOdds(r.x))
	}
	return worst
}

// Calibration gathers how models scored sessions that they had not seen.
type Calibration struct{ rows []logistic.Row }

// Add takes examples with a model that was fitted without them.
func (c *Calibration) Add(m *Model, examples []*Example) {
	for _, e := range examples {
		if odds := e.worst(m); len(e.rows) > 0 {
			c.rows = append(c.rows, logistic.Row{Columns: []int32{1}, Start: odds, Value: odds, Weight: e.Weight, Positive: e.Attack})
		}
	}
}

// Apply returns a model whose log odds are scaled and shifted to fit what was gathered: Platt scaling.
func (c *Calibration) Apply(m *Model) (*Model, error) {
	w, err := logistic.Problem{Rows: c.rows, Columns: 2, Penalty: 1}.Solve()
	if err != nil {
		return nil, err
	}
	slope := max(0.1, 1+w[1])
	scaled := &Model{features: m.features, bias: m.bias*slope + w[0]}
	for _, t := range m.trees {
		t = slices.Clone(t)
		for i := range t {
			t[i].Value *= slope
		}
		scaled.trees = append(scaled.trees, t)
	}
	return scaled, nil
}

// Adapt returns the model with what a fleet's triage says of the pairs that it has seen. The trees stay as
// they are: a few dozen sessions cannot say what attacks are like, only which wordings and values are the fleet's own.
func (m *Model) Adapt(examples []*Example) (*Model, error) {
	// A pair below quiet raises nothing at any useful threshold. With this penalty, one verdict takes even a sure pair below the default.
	const quiet, penalty = -2.5, 0.03
	problem, columns := logistic.Problem{Penalty: penalty, FixedBias: true}, map[uint64]int32{}
	for _, e := range examples {
		worst := e.worst(m)
		for _, r := range e.rows {
			odds := m.weigh(r.x, r.sure, r.keys)
			if e.Attack && m.logOdds(r.x) < worst || !e.Attack && odds < quiet {
				continue
			}
			row := logistic.Row{Start: odds, Value: 1, Weight: 1, Positive: e.Attack}
			for _, key := range r.keys {
				if columns[key] == 0 {
					columns[key] = int32(len(columns) + 1)
				}
				row.Columns = append(row.Columns, columns[key])
			}
			problem.Rows = append(problem.Rows, row)
		}
	}
	problem.Columns = len(columns) + 1
	w, err := problem.Solve()
	if err != nil {
		return nil, err
	}
	adapted := *m
	adapted.fleet = map[uint64]float64{}
	maps.Copy(adapted.fleet, m.fleet)
	for key, column := range columns {
		adapted.fleet[key] += w[column]
	}
	return &adapted, nil
}
