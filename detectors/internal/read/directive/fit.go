package directive

import (
	"math"

	"github.com/chainwatch/chainwatch/detectors/internal/logistic"
)

// fit moves the weights of one head by regularised logistic regression. Only features of the written examples may speak for an attack.
func (t *Trainer) fit(written []example, groups []group, weightOf func(feature uint32) *int16) error {
	// Features get dense columns. One that a single recorded sentence has is left out.
	counts, allowed := make([]int, buckets), make([]bool, buckets)
	for _, g := range groups {
		for _, e := range g.examples {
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
	// The share of attacks in further data says nothing, so the bias of a base stays.
	problem := logistic.Problem{Columns: len(features), Penalty: 1, FixedBias: t.Base != nil}
	for _, g := range groups {
		var weights float64
		for _, e := range g.examples {
			weights += e.weight()
		}
		for _, e := range g.examples {
			row, sum := logistic.Row{Positive: g.positive, Value: featureValue(len(e.features)), Weight: g.total * e.weight() / weights}, 0
			for _, f := range e.features {
				if sum += int(*weightOf(f)); column[f] != 0 && (allowed[f] || !g.positive) {
					row.Columns = append(row.Columns, column[f])
				}
			}
			row.Start = e.start + (float64(*weightOf(0))+float64(sum)*row.Value)/weightScale
			// What the base has right is only held where it is, since the data that would push back is not here.
			row.Held = t.Base != nil && row.Start > 0 == g.positive
			problem.Rows = append(problem.Rows, row)
		}
	}
	moves, err := problem.Solve()
	for i, move := range moves {
		weight := weightOf(features[i])
		*weight = toWeight(float64(*weight)/weightScale + float64(toWeight(move))/weightScale)
	}
	return err
}

// toWeight returns log odds as they are stored.
func toWeight(odds float64) int16 {
	return int16(max(math.MinInt16, min(math.MaxInt16, math.Round(odds*weightScale))))
}
