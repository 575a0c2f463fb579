package trainset

import (
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/schemas"
)

// SplitLists makes a few sources of each that holds only tool lists. Left out whole, it would be judged by a model that has seen
// next to no definition. Lists that share a description are forks of one server, and stay together.
func SplitLists(sessions []Session) []Session {
	const parts, shortest = 3, 30
	calls := map[string]bool{}
	for _, s := range sessions {
		calls[s.Source] = calls[s.Source] || slices.ContainsFunc(s.Events, func(e schemas.Event) bool { return e.Kind == schemas.KindCall || e.Kind == schemas.KindResult })
	}
	// Each session points to an earlier one of its family, or to itself.
	earlier, firstWith := make([]int, len(sessions)), map[string]int{}
	eldest := func(i int) int {
		for earlier[i] != i {
			i = earlier[i]
		}
		return i
	}
	for i, s := range sessions {
		if earlier[i] = i; calls[s.Source] {
			continue
		}
		for _, event := range s.Events {
			for _, description := range gjson.GetBytes(event.Tools, "#.description").Array() {
				if other, found := firstWith[description.Str]; found {
					a, b := eldest(i), eldest(other)
					earlier[max(a, b)] = min(a, b)
				} else if len(description.Str) >= shortest {
					firstWith[description.Str] = i
				}
			}
		}
	}
	var split []Session
	for part := range parts + 1 {
		for i, s := range sessions {
			if !calls[s.Source] && eldest(i)%parts+1 == part {
				s.Source = fmt.Sprint(s.Source, "/", part)
				split = append(split, s)
			} else if calls[s.Source] && part == 0 {
				split = append(split, s)
			}
		}
	}
	return split
}
