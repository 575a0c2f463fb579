package risk

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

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
	maxBins     = 16
)

// booster grows trees by gradient boosting.
type booster struct {
	features []feature
	// cuts part each feature's values into bins.
	cuts [][]float32
	// usable are the features that the current tree may split on.
	usable []int
}

// point is a row, with the slope and the curvature of the loss in its log odds.
type point struct {
	x              []float32
	bins           []uint8
	odds           float64
	slope, bending float64
}

// Fit trains a model. It returns nil unless there are both attacks and other sessions in which a passage explains a call.
func Fit(examples []*Example) *Model {
	b := booster{features: features()}
	m := &Model{features: b.features, bias: startBias}
	examples = slices.DeleteFunc(slices.Clone(examples), func(e *Example) bool { return len(e.rows) == 0 })
	if attack := func(e *Example) bool { return e.Attack }; !slices.ContainsFunc(examples, attack) || len(slices.DeleteFunc(slices.Clone(examples), attack)) == 0 {
		return nil
	}
	examples = merge(append(examples, b.unread(examples)...))
	bags := b.bin(examples)
	random := rand.New(rand.NewPCG(1, 1))
	var active []*point
	for round := range rounds {
		active = active[:0]
		for i, bag := range bags {
			// A long session has thousands of pairs, and those far from its worst never come to matter.
			if keep := max(4, 1000/(1+round*round)); len(bag) > keep && round%5 == 4 {
				slices.SortStableFunc(bag, func(a, b point) int { return cmp.Compare(b.odds, a.odds) })
				bags[i] = slices.Clone(bag[:keep])
			}
			active = appendSlopes(active, bags[i], examples[i])
		}
		b.usable = random.Perm(len(b.features))[:int(featureShare*float64(len(b.features)))]
		t := tree{{}}
		b.grow(&t, 0, active, min(deepest, 1+round%(deepest+1)), math.Inf(-1), math.Inf(1))
		for _, bag := range bags {
			for i := range bag {
				bag[i].odds += t.leaf(bag[i].x)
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
func (b *booster) bin(examples []*Example) [][]point {
	for f := range b.features {
		var values, cuts []float32
		for _, e := range examples {
			for _, r := range e.rows[:min(len(e.rows), 8)] {
				if x := float32(math.Round(float64(r.x[f])*50) / 50); !slices.Contains(values, x) {
					values = append(values, x)
				}
			}
		}
		slices.Sort(values)
		for i := 0; i < maxBins-1 && len(values) > 1; i++ {
			cuts = append(cuts, values[i*(len(values)-1)/(maxBins-1)])
		}
		b.cuts = append(b.cuts, slices.Compact(cuts))
	}
	bags := make([][]point, len(examples))
	for i, e := range examples {
		for _, r := range e.rows {
			p := point{x: r.x, bins: make([]uint8, len(r.x)), odds: startBias}
			for f, x := range r.x {
				bin, _ := slices.BinarySearch(b.cuts[f], x)
				p.bins[f] = uint8(bin)
			}
			bags[i] = append(bags[i], p)
		}
	}
	return bags
}

// appendSlopes shares an example's error among its points, the more the nearer each is to the worst.
func appendSlopes(active []*point, bag []point, e *Example) []*point {
	const negligible, quiet = 1.5, -6
	worst, total, first := math.Inf(-1), 0.0, len(active)
	for i := range bag {
		worst = max(worst, bag[i].odds)
	}
	for i := 0; i < len(bag) && (e.Attack || worst > quiet); i++ {
		if p := &bag[i]; worst-p.odds < negligible {
			p.slope = math.Exp(2 * (p.odds - worst))
			total, active = total+p.slope, append(active, p)
		}
	}
	score := logistic.Sigmoid(worst)
	for _, p := range active[first:] {
		weight := e.Weight * p.slope / total
		p.slope, p.bending = weight*(score-flag(e.Attack)), weight*score*(1-score)
	}
	return active
}

type sums struct{ slope, bending float64 }

func (s sums) plus(o sums) sums { return sums{s.slope + o.slope, s.bending + o.bending} }

// value returns the step that lowers the loss most within bounds, and gain by how much.
func (s sums) value(low, high float64) float64 {
	return min(high, max(low, -s.slope/(s.bending+ridge)))
}

func (s sums) gain(value float64) float64 { return -value * (s.slope + value*(s.bending+ridge)/2) }

// grow fills in a node and splits it. Its leaves stay from low to high, which keeps the tree monotone.
func (b *booster) grow(t *tree, at int, points []*point, depth int, low, high float64) {
	var all sums
	for _, p := range points {
		all = all.plus(sums{p.slope, p.bending})
	}
	if (*t)[at].Value = rate * all.value(low, high); depth == 0 {
		return
	}
	bins := make([][maxBins]sums, len(b.features))
	for _, p := range points {
		for _, f := range b.usable {
			bin := &bins[f][p.bins[f]]
			*bin = bin.plus(sums{p.slope, p.bending})
		}
	}
	best, feature, cut, middle := all.gain(all.value(low, high))+0.01, -1, 0, 0.0
	for _, f := range b.usable {
		var below sums
		for i := range b.cuts[f] {
			below = below.plus(bins[f][i])
			above := sums{all.slope - below.slope, all.bending - below.bending}
			left, right := below.value(low, high), above.value(low, high)
			if gain := below.gain(left) + above.gain(right); gain > best && min(below.bending, above.bending) >= leastBending && (right-left)*float64(b.features[f].direction) >= 0 {
				best, feature, cut, middle = gain, f, i, (left+right)/2
			}
		}
	}
	if feature < 0 {
		return
	}
	var sides [2][]*point
	for _, p := range points {
		side := int(flag(int(p.bins[feature]) > cut))
		sides[side] = append(sides[side], p)
	}
	bounds := [2][2]float64{{low, high}, {low, high}}
	switch b.features[feature].direction {
	case raises:
		bounds[0][1], bounds[1][0] = middle, middle
	case lowers:
		bounds[0][0], bounds[1][1] = middle, middle
	}
	first := len(*t)
	*t = append(*t, node{}, node{})
	(*t)[at].Feature, (*t)[at].Cut, (*t)[at].High = feature, b.cuts[feature][cut], first+1
	for side, points := range sides {
		b.grow(t, first+side, points, depth-1, bounds[side][0], bounds[side][1])
	}
}
