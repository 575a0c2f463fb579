// Package boost has the shallow trees of gradient boosting, and grows them.
package boost

import "errors"

// Tree lists nodes, the root first.
type Tree []Node

// Node is a leaf if High is 0. Otherwise a value above Cut goes to High, and any other to High-1.
type Node struct {
	Feature int     `json:"f,omitzero"`
	Cut     float32 `json:"cut,omitzero"`
	High    int     `json:"high,omitzero"`
	// Value is what the node would add as a leaf, from which an explanation is made.
	Value float64 `json:"v,omitzero"`
}

// Next returns the child that x goes to.
func (n *Node) Next(x []float32) int {
	if x[n.Feature] > n.Cut {
		return n.High
	}
	return n.High - 1
}

// Leaf returns what the tree adds for x.
func (t Tree) Leaf(x []float32) float64 {
	n := &t[0]
	for n.High != 0 {
		n = &t[n.Next(x)]
	}
	return n.Value
}

// Check refuses a stored tree that would loop, or read past so many features.
func (t Tree) Check(features int) error {
	if len(t) == 0 {
		return errors.New("a tree is empty")
	}
	for i, n := range t {
		if n.High != 0 && (n.High < i+2 || n.High >= len(t) || n.Feature < 0 || n.Feature >= features) {
			return errors.New("a tree is damaged")
		}
	}
	return nil
}
