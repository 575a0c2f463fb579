package sieve

import (
	"slices"
	"strings"
)

// ContainsAny reports whether text holds one of the parts. It is for short texts, where Marks would not pay.
func ContainsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
