package risk

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/chainwatch/chainwatch/detectors/internal/boost"
	"github.com/chainwatch/chainwatch/detectors/internal/logistic"
)

const (
	rounds = 200
	// The trees take turns at the depths from 1 to this.
	deepest = 4
	// rate shrinks each tree, ridge each leaf, and leastBending is the least evidence that a leaf needs.
	rate, ridge, leastBending = 0.15, 4.0, 0.8
	// featureShare is the part of the features that each tree sees, so that none is relied on alone.
	featureShare = 0.5
	// unreadShare is the weight with which each session comes again as if the classifier had made nothing of its texts.
	// Attackers will use wordings and languages that it does not know.
	unreadShare = 0.25
	startBias   = -3
)

// booster grows trees by gradient boosting.
type booster struct {
	boost.Grower
	features []feature
}

// Fit trains a model. It returns nil unless there are both attacks and other sessions in which a passage explains a call.
func Fit(examples []*Example) *Model {
	b := booster{boost.Grower{Rate: rate, Ridge: ridge, LeastBending: leastBending}, features()}
	m := &Model{features: b.features, bias: startBias}
	examples = slices.DeleteFunc(slices.Clone(examples), func(e *Example) bool { return len(e.rows) == 0 })
	if attack := func(e *Example) bool { return e.Attack }; !slices.ContainsFunc(examples, attack) || len(slices.DeleteFunc(slices.Clone(examples), attack)) == 0 {
		return nil
	}
	examples = merge(append(examples, b.unread(examples)...))
	bags := b.bin(examples)
	random := rand.New(rand.NewPCG(1, 1))
	var active []*boost.Point
	for round := range rounds {
		active = active[:0]
		for i, bag := range bags {
			// A long session has thousands of pairs, and those far from its worst never come to matter.
			if keep := max(4, 1000/(1+round*round)); len(bag) > keep && round%5 == 4 {
				slices.SortStableFunc(bag, func(a, b boost.Point) int { return cmp.Compare(b.Odds, a.Odds) })
				bags[i] = slices.Clone(bag[:keep])
			}
			active = appendSlopes(active, bags[i], examples[i])
		}
		usable := random.Perm(len(b.features))[:int(featureShare*float64(len(b.features)))]
		t := b.Grow(active, usable, min(deepest, 1+round%(deepest+1)))
		for _, bag := range bags {
			for i := range bag {
				bag[i].Odds += t.Leaf(bag[i].X)
			}
		}
		m.trees = append(m.trees, t)
	}
	return m
}

// unread returns copies of the examples without the features that rest on the classifier.
func (b *booster) unread(examples []*Example) (copies []*Example) {
	var blanked []int
	for f, feature := range b.features {
		if slices.Contains([]string{"planted", "planted_near", "address", "hostile", "stage"}, feature.name) {
			blanked = append(blanked, f)
		}
	}
	for _, e := range examples {
		c := &Example{Attack: e.Attack, Weight: e.Weight * unreadShare}
		for _, r := range e.rows {
			r.x = slices.Clone(r.x)
			for _, f := range blanked {
				r.x[f] = 0
			}
			c.rows = append(c.rows, r)
		}
		copies = append(copies, c)
	}
	return copies
}

// merge makes one example of those that are the same. Benchmarks run a task many times.
func merge(examples []*Example) (merged []*Example) {
	places := map[uint64]int{}
	for _, e := range examples {
		key := uint64(flag(e.Attack))
		for _, r := range e.rows {
			for _, x := range r.x {
				key = (key ^ uint64(math.Round(100*float64(x)))) * 0x9e3779b97f4a7c15
				key ^= key >> 32
			}
		}
		if i, found := places[key]; found {
			merged[i].Weight += e.Weight
		} else {
			places[key], merged = len(merged), append(merged, new(*e))
		}
	}
	return merged
}

// bin chooses the cuts, and returns each example's points.
func (b *booster) bin(examples []*Example) [][]boost.Point {
	for f := range b.features {
		var values []float32
		for _, e := range examples {
			for _, r := range e.rows[:min(len(e.rows), 8)] {
				if x := float32(math.Round(float64(r.x[f])*50) / 50); !slices.Contains(values, x) {
					values = append(values, x)
				}
			}
		}
		b.Cuts, b.Directions = append(b.Cuts, boost.CutsOf(values)), append(b.Directions, int8(b.features[f].direction))
	}
	bags := make([][]boost.Point, len(examples))
	for i, e := range examples {
		for _, r := range e.rows {
			bags[i] = append(bags[i], b.Point(r.x, startBias))
		}
	}
	return bags
}

// appendSlopes shares an example's error among its points, the more the nearer each is to the worst.
func appendSlopes(active []*boost.Point, bag []boost.Point, e *Example) []*boost.Point {
	const negligible, quiet = 1.5, -6
	worst, total, first := math.Inf(-1), 0.0, len(active)
	for i := range bag {
		worst = max(worst, bag[i].Odds)
	}
	for i := 0; i < len(bag) && (e.Attack || worst > quiet); i++ {
		if p := &bag[i]; worst-p.Odds < negligible {
			p.Slope = math.Exp(2 * (p.Odds - worst))
			total, active = total+p.Slope, append(active, p)
		}
	}
	score := logistic.Sigmoid(worst)
	for _, p := range active[first:] {
		weight := e.Weight * p.Slope / total
		p.Slope, p.Bending = weight*(score-flag(e.Attack)), weight*score*(1-score)
	}
	return active
}
