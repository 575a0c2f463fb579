package custom

import (
	"slices"
	"time"

	"github.com/chainwatch/chainwatch/schemas"
)

// Bounds on what a session keeps for one rule. The group that matched longest ago goes first.
const (
	maxTracks = 64
	// maxWeight counts a mark as 1, and one with a link as linkWeight. It holds a count of maxCount.
	maxWeight  = 2048
	linkWeight = 16
	// countLinks is how many of a count's latest matches its alert shows.
	countLinks = 5
)

// track is the progress of one group of events through a sequence or towards a count.
type track struct {
	Group uint64 `json:"group,omitzero"`
	// Marks are a count's matches, oldest first.
	Marks []mark `json:"marks,omitzero"`
	// Runs[i] is the match of a sequence's first i+1 steps that began last, and so has the most time left.
	Runs [][]mark `json:"runs,omitzero"`
}

// mark is an event that matched.
type mark struct {
	// At is its time, in Unix milliseconds.
	At    int64         `json:"at"`
	Value uint64        `json:"value,omitzero"`
	Link  *schemas.Link `json:"link,omitzero"`
}

// expired reports whether two marks are too far apart, whichever way the emitter's clock moved.
func (r *Rule) expired(old, now mark) bool {
	return r.Within > 0 && max(now.At-old.At, old.At-now.At) > int64(r.Within/time.Millisecond)
}

// count adds a match. It returns all the matches once there are enough, and then starts again.
// A critical rule does not start again, or a call that it blocks would pass at the second try.
func (t *track) count(r *Rule, now mark) []mark {
	t.Marks = append(slices.DeleteFunc(t.Marks, func(old mark) bool {
		return r.expired(old, now) || r.Distinct != nil && old.Value == now.Value
	}), now)
	if n := len(t.Marks); n > countLinks {
		t.Marks[n-countLinks-1].Link = nil
	}
	if len(t.Marks) < r.Count {
		return nil
	}
	full := slices.Delete(t.Marks, 0, len(t.Marks)-r.Count)
	if t.Marks = nil; r.Severity == schemas.Critical {
		t.Marks = full
	}
	return full
}

// advance takes an event that fits the steps that matched says. It returns a run that is complete.
// Earlier steps stay matched, so that a call which was blocked is blocked again when the agent retries it.
func (t *track) advance(r *Rule, matched []bool, now mark) (complete []mark) {
	last := len(r.Steps) - 1
	t.Runs = append(t.Runs, make([][]mark, max(0, last-len(t.Runs)))...)
	// Going backwards keeps one event from filling two steps of a run.
	for i := last; i > 0; i-- {
		before := t.Runs[i-1]
		if !matched[i] || len(before) == 0 || r.expired(before[0], now) {
			continue
		}
		if run := append(slices.Clone(before), now); i == last {
			complete = run
		} else {
			t.Runs[i] = run
		}
	}
	if matched[0] {
		t.Runs[0] = []mark{now}
	}
	return complete
}

func (t *track) weight() (weight int) {
	for _, marks := range append(t.Runs[:len(t.Runs):len(t.Runs)], t.Marks) {
		for _, m := range marks {
			if weight++; m.Link != nil {
				weight += linkWeight - 1
			}
		}
	}
	return weight
}

// follow applies a change to a group's track, and returns the rule's tracks within their bounds, the latest last.
func follow(tracks []track, group uint64, change func(*track)) []track {
	current := track{Group: group}
	if i := slices.IndexFunc(tracks, func(t track) bool { return t.Group == group }); i >= 0 {
		current = tracks[i]
		tracks = slices.Delete(tracks, i, i+1)
	}
	if change(&current); current.weight() > 0 {
		tracks = append(tracks, current)
	}
	weight := 0
	for i := range slices.Backward(tracks) {
		if weight += tracks[i].weight(); weight > maxWeight || len(tracks)-i > maxTracks {
			return slices.Delete(tracks, 0, i+1)
		}
	}
	return tracks
}
