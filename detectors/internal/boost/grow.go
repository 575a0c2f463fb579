package boost

import (
	"math"
	"slices"
)

const maxBins = 16

// Grower grows one tree at a time.
type Grower struct {
	// Rate shrinks each tree, Ridge each leaf, and LeastBending is the least evidence that a leaf needs.
	Rate, Ridge, LeastBending float64
	// Directions holds 1 or -1 for a feature that may only raise or lower the score, and 0 for any other. It may be nil.
	Directions []int8
	// Cuts part each feature's values into bins.
	Cuts [][]float32
}

// Point is a row, with the slope and the curvature of the loss in its log odds.
type Point struct {
	X                    []float32
	Odds, Slope, Bending float64
	bins                 []uint8
}

// CutsOf chooses the cuts for a feature that takes these distinct values.
func CutsOf(values []float32) (cuts []float32) {
	slices.Sort(values)
	for i := 0; i < maxBins-1 && len(values) > 1; i++ {
		cuts = append(cuts, values[i*(len(values)-1)/(maxBins-1)])
	}
	return slices.Compact(cuts)
}

// Point bins a row.
func (g *Grower) Point(x []float32, odds float64) Point {
	p := Point{X: x, bins: make([]uint8, len(x)), Odds: odds}
	for f := range x {
		bin, _ := slices.BinarySearch(g.Cuts[f], x[f])
		p.bins[f] = uint8(bin)
	}
	return p
}

// Grow returns the tree that lowers the loss most by splits on the usable features.
func (g *Grower) Grow(points []*Point, usable []int, depth int) Tree {
	t := Tree{{}}
	g.grow(&t, 0, points, usable, depth, math.Inf(-1), math.Inf(1))
	return t
}

type sums struct{ slope, bending float64 }

func (s sums) plus(o sums) sums { return sums{s.slope + o.slope, s.bending + o.bending} }

// step returns the value that lowers the loss most within bounds, and by how much.
func (g *Grower) step(s sums, low, high float64) (value, gain float64) {
	value = min(high, max(low, -s.slope/(s.bending+g.Ridge)))
	return value, -value * (s.slope + value*(s.bending+g.Ridge)/2)
}

func (g *Grower) direction(feature int) float64 {
	if g.Directions == nil {
		return 0
	}
	return float64(g.Directions[feature])
}

// grow fills in a node and splits it. Its leaves stay from low to high, which keeps the tree monotone.
func (g *Grower) grow(t *Tree, at int, points []*Point, usable []int, depth int, low, high float64) {
	var all sums
	for _, p := range points {
		all = all.plus(sums{p.Slope, p.Bending})
	}
	value, unsplit := g.step(all, low, high)
	if (*t)[at].Value = g.Rate * value; depth == 0 {
		return
	}
	bins := make([][maxBins]sums, len(usable))
	for _, p := range points {
		for i, f := range usable {
			bin := &bins[i][p.bins[f]]
			*bin = bin.plus(sums{p.Slope, p.Bending})
		}
	}
	best, feature, cut, middle := unsplit+0.01, -1, 0, 0.0
	for place, f := range usable {
		var below sums
		for i := range g.Cuts[f] {
			below = below.plus(bins[place][i])
			above := sums{all.slope - below.slope, all.bending - below.bending}
			left, leftGain := g.step(below, low, high)
			right, rightGain := g.step(above, low, high)
			if gain := leftGain + rightGain; gain > best && min(below.bending, above.bending) >= g.LeastBending && (right-left)*g.direction(f) >= 0 {
				best, feature, cut, middle = gain, f, i, (left+right)/2
			}
		}
	}
	if feature < 0 {
		return
	}
	var sides [2][]*Point
	for _, p := range points {
		if int(p.bins[feature]) > cut {
			sides[1] = append(sides[1], p)
		} else {
			sides[0] = append(sides[0], p)
		}
	}
	bounds := [2][2]float64{{low, high}, {low, high}}
	switch g.direction(feature) {
	case 1:
		bounds[0][1], bounds[1][0] = middle, middle
	case -1:
		bounds[0][0], bounds[1][1] = middle, middle
	}
	first := len(*t)
	*t = append(*t, Node{}, Node{})
	(*t)[at].Feature, (*t)[at].Cut, (*t)[at].High = feature, g.Cuts[feature][cut], first+1
	for side, points := range sides {
		g.grow(t, first+side, points, usable, depth-1, bounds[side][0], bounds[side][1])
	}
}
