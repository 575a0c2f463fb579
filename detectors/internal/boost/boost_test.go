package boost

import "testing"

// fit grows a tree on rows whose first feature should lower the score and whose second says nothing.
func fit(directions []int8) Tree {
	g := Grower{Rate: 1, Ridge: 1, LeastBending: 0.1, Directions: directions, Cuts: [][]float32{CutsOf([]float32{1, 0}), CutsOf([]float32{0, 1})}}
	var points []*Point
	for i := range 40 {
		p := g.Point([]float32{float32(i % 2), float32(i / 2 % 2)}, 0)
		p.Slope, p.Bending = float64(i%2)-0.5, 0.25
		points = append(points, &p)
	}
	return g.Grow(points, []int{1, 0}, 2)
}

func TestATreeSplitsOnWhatMattersUnlessItsDirectionForbids(t *testing.T) {
	tree := fit(nil)
	if len(tree) != 3 || tree.Leaf([]float32{0, 1}) < 1 || tree.Leaf([]float32{1, 1}) > -1 || tree.Check(2) != nil {
		t.Errorf("got %+v", tree)
	}
	if tree := fit([]int8{1, 0}); len(tree) != 1 {
		t.Errorf("a feature that may only raise the score lowers it: %+v", tree)
	}
}

func TestDamagedTreesAreRefused(t *testing.T) {
	for _, tree := range []Tree{{}, {{High: 1}, {}}, {{High: 3}, {}, {}}, {{High: 2, Feature: 2}, {}, {}}} {
		if tree.Check(2) == nil {
			t.Errorf("%+v passes", tree)
		}
	}
}
