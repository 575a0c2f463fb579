// Package work keeps the cost of reading an input in proportion to its size.
//
// A budget counts work and never time, so that a replay stops at the same place.
// One unit is about one byte read or written once.
package work

import "math"

// Budget is the work that is left for one input. A nil or zero Budget has no limit.
type Budget struct {
	limit, spent     int
	limited, refused bool
}

// New returns a budget of limit units.
func New(limit int) *Budget { return &Budget{limit: limit, limited: true} }

// Spend takes n units and reports true, or takes none if fewer are left.
// The caller then does without that work, and says so in its result.
func (b *Budget) Spend(n int) bool {
	if b == nil {
		return true
	}
	if n > b.Left() {
		b.refused = true
		return false
	}
	b.spent += n
	return true
}

// Refuse notes that work was left undone without asking for it.
func (b *Budget) Refuse() {
	if b != nil {
		b.refused = true
	}
}

// Left is what may still be spent.
func (b *Budget) Left() int {
	if b == nil || !b.limited {
		return math.MaxInt
	}
	return b.limit - b.spent
}

// Low reports whether most of the budget is gone, so that the rest is best kept for what matters most.
func (b *Budget) Low() bool { return b != nil && b.Left() < b.limit/4 }

// Spent is the work counted so far.
func (b *Budget) Spent() int {
	if b == nil {
		return 0
	}
	return b.spent
}

// Exceeded reports whether any work was refused.
func (b *Budget) Exceeded() bool { return b != nil && b.refused }
