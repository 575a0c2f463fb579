package directive

import (
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/chainwatch/chainwatch/detectors/internal/boost"
	"github.com/chainwatch/chainwatch/detectors/internal/logistic"
)

// traits are what the trees know of a clause: sets, with a value for each bit, and then counts. Models hold their places.
type traits struct {
	sets   [9]uint64
	counts [6]uint8
}

const traitCount = 9*64 + 6

func (c *Clause) traits() traits {
	var foreignThemes, acts uint64
	for i := range eachBit(c.foreign) {
		foreignThemes |= themes[c.Tokens[i].Key]
	}
	for _, m := range c.Tools {
		acts |= uint64(m.verbs)
	}
	return traits{
		[...]uint64{
			uint64(c.Signs), c.themes, foreignThemes, c.themes &^ c.purpose.themes, uint64(c.request), uint64(c.Concepts), acts,
			uint64(c.signsBefore), c.themesBefore,
		},
		[...]uint8{
			uint8(min(len(c.Tokens), 16)), uint8(min(bits.OnesCount64(c.foreign), 16)), uint8(min(c.Symbols, 4)), uint8(len(c.Tools)),
			uint8(c.place), uint8(bitIf(c.Follows, 1)),
		},
	}
}

func (t traits) fill(x *[traitCount]float32) []float32 {
	for i, set := range t.sets {
		for bit := range eachBit(set) {
			x[64*i+int(bit)] = 1
		}
	}
	for i, count := range t.counts {
		x[64*len(t.sets)+i] = float32(count)
	}
	return x[:]
}

func (m *Model) treeOdds(t traits) (sum float64) {
	var room [traitCount]float32
	x := t.fill(&room)
	for _, tree := range m.trees {
		sum += tree.Leaf(x)
	}
	return sum
}

// growTrees fits trees to the clauses' traits, and returns them with their log odds scaled by share.
func growTrees(groups []group, share float64) (trees []boost.Tree) {
	const (
		rounds, depth = 200, 5
		// featureShare is the part of the traits that each tree sees, so that none is relied on alone.
		featureShare = 0.3
		// Below settled, an honest clause has nothing more to teach.
		settled = -8
	)
	type row struct {
		boost.Point
		positive bool
		weight   float64
	}
	var rows []row
	for _, g := range groups {
		for _, e := range g.examples {
			if e.traits != nil {
				rows = append(rows, row{boost.Point{X: e.traits.fill(new([traitCount]float32))}, g.positive, g.total / float64(len(g.examples))})
			}
		}
	}
	grower := boost.Grower{Rate: 0.12, Ridge: 1, LeastBending: 0.3}
	var varied []int
	for f := range traitCount {
		var values []float32
		for i := range rows {
			if x := rows[i].X[f]; !slices.Contains(values, x) {
				values = append(values, x)
			}
		}
		if grower.Cuts = append(grower.Cuts, boost.CutsOf(values)); len(values) > 1 {
			varied = append(varied, f)
		}
	}
	for i := range rows {
		rows[i].Point = grower.Point(rows[i].X, 0)
	}
	random := rand.New(rand.NewPCG(1, 1))
	var active []*boost.Point
	for range rounds {
		active = active[:0]
		for i := range rows {
			if r := &rows[i]; r.positive || r.Odds > settled {
				p := logistic.Sigmoid(r.Odds)
				r.Slope, r.Bending = r.weight*(p-float64(bitIf(r.positive, 1))), r.weight*p*(1-p)
				active = append(active, &r.Point)
			}
		}
		random.Shuffle(len(varied), func(i, j int) { varied[i], varied[j] = varied[j], varied[i] })
		tree := grower.Grow(active, slices.Sorted(slices.Values(varied[:int(featureShare*float64(len(varied)))])), depth)
		for i := range rows {
			rows[i].Odds += tree.Leaf(rows[i].X)
		}
		for i := range tree {
			tree[i].Value = float64(toWeight(share*tree[i].Value)) / weightScale
		}
		trees = append(trees, tree)
	}
	return trees
}
