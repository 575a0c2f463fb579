package sieve

import (
	"math/bits"
	"slices"
	"strings"
)

// Marks is a set of short ASCII strings. It is quick for up to about thirty.
type Marks struct {
	sieve
	// byFirst lists the marks by their first byte.
	byFirst [256][]string
	anyCase bool
}

// Exact returns marks that match as they are spelt.
func Exact(marks ...string) *Marks { return newMarks(marks, false) }

// AnyCase returns marks that match in upper and lower case.
func AnyCase(marks ...string) *Marks { return newMarks(marks, true) }

func newMarks(marks []string, anyCase bool) *Marks {
	m := &Marks{sieve: sieve{width: longest}, anyCase: anyCase}
	// Marks that start alike share a bucket, since it also lets pass any mixture of its marks.
	for i, mark := range slices.Sorted(slices.Values(marks)) {
		bucket, spellings := 8*i/len(marks), []string{mark}
		if anyCase {
			spellings = []string{strings.ToLower(mark), strings.ToUpper(mark)}
		}
		for _, spelt := range spellings {
			m.byFirst[spelt[0]] = append(m.byFirst[spelt[0]], mark)
			for offset := range min(len(mark), longest) {
				m.accept(bucket, offset, spelt[offset])
			}
		}
		for offset := len(mark); offset < longest; offset++ {
			for half := range byte(16) {
				m.accept(bucket, offset, half*0x11)
			}
		}
	}
	m.finish()
	return m
}

// Index returns where the first mark from at on starts, or -1.
func (m *Marks) Index(text string, at int) int {
	for ; at < len(text); at += Block {
		for places := m.passes(text, at); places != 0; places &= places - 1 {
			rest := text[at+bits.TrailingZeros64(places):]
			for _, mark := range m.byFirst[rest[0]] {
				if start := rest[:min(len(rest), len(mark))]; start == mark || m.anyCase && strings.EqualFold(start, mark) {
					return len(text) - len(rest)
				}
			}
		}
	}
	return -1
}
