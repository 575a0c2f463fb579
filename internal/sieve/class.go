package sieve

import (
	"math/bits"
	"slices"
)

// Class is a set of bytes.
type Class struct{ sieve }

// NewClass returns the bytes that member accepts. In a table of 16 rows by 16, they may make up to eight different rows.
func NewClass(member func(byte) bool) *Class {
	c := &Class{sieve{width: 1}}
	var kinds [][]byte
	for high := range byte(16) {
		var row []byte
		for low := range byte(16) {
			if member(high<<4 | low) {
				row = append(row, low)
			}
		}
		bucket := slices.IndexFunc(kinds, func(kind []byte) bool { return slices.Equal(kind, row) })
		if bucket < 0 && row != nil {
			bucket, kinds = len(kinds), append(kinds, row)
		}
		for _, low := range row {
			c.accept(bucket, 0, high<<4|low)
		}
	}
	if len(kinds) > 8 {
		panic("sieve: the class has more than eight different rows")
	}
	c.finish()
	return c
}

// Members has a bit for each member among the Block bytes from at on, the first lowest.
func (c *Class) Members(text string, at int) uint64 { return c.passes(text, at) }

// Run returns where the first run of length members from at on starts, or -1. The length is at most half a Block.
func (c *Class) Run(text string, at, length int) int {
	for ; at+length <= len(text); at += Block - length + 1 {
		starts := c.passes(text, at)
		for covered := 1; covered < length; covered *= 2 {
			starts &= starts >> (min(covered, length-covered) & 63)
		}
		if starts != 0 {
			return at + bits.TrailingZeros64(starts)
		}
	}
	return -1
}
