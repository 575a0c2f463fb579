// Package logistic fits sparse logistic regressions with a ridge penalty.
package logistic

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"
)

// Sigmoid turns log odds into a probability.
func Sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

// Logit is the inverse of Sigmoid.
func Logit(p float64) float64 { return math.Log(p / (1 - p)) }

// Row is one example. Its log odds are Start, plus the bias, plus Value times the weights of its Columns.
type Row struct {
	Columns              []int32
	Start, Value, Weight float64
	Positive             bool
	// Held makes its start the best place for it, so that it is neither pushed further nor lost.
	Held bool
}

// Problem is a regression. Column 0 is the bias, which has no penalty.
type Problem struct {
	Rows      []Row
	Columns   int
	Penalty   float64
	FixedBias bool
}

// Solve returns the weight of each column.
func (p Problem) Solve() ([]float64, error) {
	// The optimiser asks for the loss and the gradient apart, and one pass gives both.
	var at []float64
	var loss float64
	gradient := make([]float64, p.Columns)
	visit := func(w []float64) {
		if !slices.Equal(at, w) {
			at, loss = append(at[:0], w...), p.loss(gradient, w)
		}
	}
	result, err := optimize.Minimize(optimize.Problem{
		Func: func(w []float64) float64 { visit(w); return loss },
		Grad: func(into, w []float64) { visit(w); copy(into, gradient) },
	}, make([]float64, p.Columns), &optimize.Settings{GradientThreshold: 0.02, MajorIterations: 150}, &optimize.LBFGS{})
	if err != nil {
		return nil, err
	}
	return result.X, nil
}

func (p Problem) loss(gradient, w []float64) float64 {
	floats.ScaleTo(gradient, p.Penalty, w)
	gradient[0] = 0
	total := floats.Dot(gradient, w) / 2
	for _, r := range p.Rows {
		var sum, target float64
		for _, c := range r.Columns {
			sum += w[c]
		}
		if r.Held {
			target = Sigmoid(r.Start)
		} else if r.Positive {
			target = 1
		}
		x := r.Start + w[0] + sum*r.Value
		total += r.Weight * (max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) - target*x)
		slope := r.Weight * (Sigmoid(x) - target)
		if !p.FixedBias {
			gradient[0] += slope
		}
		for _, c := range r.Columns {
			gradient[c] += slope * r.Value
		}
	}
	return total
}
