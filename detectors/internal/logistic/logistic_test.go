package logistic

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestSolveFindsTheWeightsThatMadeTheData(t *testing.T) {
	want, random := []float64{-1, 2, -1.5, 0}, rand.New(rand.NewPCG(1, 2))
	p := Problem{Columns: len(want), Penalty: 0.01}
	for range 20000 {
		row, odds := Row{Value: 1, Weight: 1}, want[0]
		for c := 1; c < len(want); c++ {
			if random.IntN(2) == 0 {
				row.Columns, odds = append(row.Columns, int32(c)), odds+want[c]
			}
		}
		row.Positive = random.Float64() < Sigmoid(odds)
		p.Rows = append(p.Rows, row)
	}
	got, err := p.Solve()
	if err != nil {
		t.Fatal(err)
	}
	for c := range want {
		if math.Abs(got[c]-want[c]) > 0.1 {
			t.Errorf("weights are %.2f, want %v", got, want)
		}
	}
}

func TestAHeldRowResistsBeingMovedEitherWay(t *testing.T) {
	move := func(others ...Row) float64 {
		w, err := Problem{Columns: 2, Penalty: 0.1, FixedBias: true, Rows: others}.Solve()
		if err != nil || w[0] != 0 {
			t.Fatal(w, err)
		}
		return w[1]
	}
	held, push := Row{Columns: []int32{1}, Start: 1, Value: 1, Weight: 5, Positive: true, Held: true}, Row{Columns: []int32{1}, Value: 1, Weight: 1}
	if alone, pushed, both := move(held), move(push), move(held, push); alone != 0 || both >= 0 || both < pushed/2 {
		t.Errorf("held alone %v, pushed %v, both %v", alone, pushed, both)
	}
}
