// Package lazy puts off work that each start of a hook would pay for, and few need.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp compiles a pattern when it is first used. One with long counted repeats takes a good part of a millisecond.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
