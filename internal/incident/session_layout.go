package incident

import (
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/schemas"
)

// maxWaiting is how many rows can wait for their other half. It is more than the detectors keep.
const maxWaiting = 256

// Layout numbers a session's rows and counts its events, in bounded memory. The zero value is ready, and JSON keeps it.
type Layout struct {
	Totals  Totals
	Waiting []half
}

// half is a call without its result, or a result without its call.
type half struct {
	Kind      schemas.Kind
	CallID    string
	Row, Step int
	Repeat    bool
}

// Placed is an event's place in its session. The product's own events have the Row 0.
type Placed struct {
	Row    int
	Step   *schemas.Step
	Repeat bool
}

// Place takes the session's next event, with the step of its finding if it has one.
// The steps say which result answers which call, even where call ids are missing or used again.
func (l *Layout) Place(event *schemas.Event, step *schemas.Step, repeat bool) Placed {
	if event.Kind.Reserved() {
		return Placed{}
	}
	t := &l.Totals
	if t.Events++; t.First.IsZero() || event.Time.Before(t.First) && !event.Time.IsZero() {
		t.First = event.Time
	}
	if event.Time.After(t.Last) {
		t.Last = event.Time
	}
	if event.Kind == schemas.KindCall && !repeat {
		t.Calls++
	}
	if event.Kind == schemas.KindCall || event.Kind == schemas.KindResult {
		this := half{Kind: event.Kind, CallID: strings.Clone(shortID(event.CallID)), Row: t.Rows + 1, Repeat: repeat}
		if step != nil {
			this.Step = step.Index
		}
		for i, other := range slices.Backward(l.Waiting) {
			if this.completes(other) {
				l.Waiting = slices.Delete(l.Waiting, i, i+1)
				return Placed{other.Row, step, repeat}
			}
		}
		l.Waiting = append(l.Waiting[max(0, len(l.Waiting)+1-maxWaiting):], this)
	}
	t.Rows++
	return Placed{t.Rows, step, repeat}
}

func (h half) completes(other half) bool {
	switch {
	case h.Kind == other.Kind, h.CallID != other.CallID, h.Repeat != other.Repeat:
		return false
	case h.Step > 0 && other.Step > 0:
		return h.Step == other.Step
	}
	// Only an id ties a call to a result that came before it.
	return h.CallID != "" || h.Kind == schemas.KindResult
}
