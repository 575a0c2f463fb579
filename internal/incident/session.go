package incident

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/schemas"
)

// A view of a session holds at most this much.
const (
	MaxViewRows   = 500
	MaxViewBytes  = 32 << 20
	MaxViewAlerts = 1000
)

// NearAlerts stands for a page's number, and asks for the rows nearest to the gravest alerts.
const NearAlerts = "alerts"

// Session is a part of what an agent did, and what the detectors made of it.
type Session struct {
	Tenant string `json:"tenant"`
	ID     string `json:"session"`
	// Events are in the order in which they happened.
	Events []schemas.Event `json:"events"`
	// Steps has the latest step of each call.
	Steps  []schemas.Step  `json:"steps"`
	Alerts []schemas.Alert `json:"alerts"`
	// Omitted counts the events that were left out of a long session.
	Omitted int `json:"omitted,omitzero"`
	// Unjudged counts the events that the detectors have not seen: dead letters, and those that still wait for a worker.
	Unjudged int `json:"unjudged,omitzero"`

	Rows   []Row  `json:"rows,omitzero"`
	Totals Totals `json:"totals"`
	// Page is 0 unless the rows are those of one page. At is the number of the row that was asked for, if any.
	Page  int `json:"page,omitzero"`
	Pages int `json:"pages,omitzero"`
	At    int `json:"at,omitzero"`
}

// Row is a call with its result, or one other event.
type Row struct {
	// Number counts the session's rows from 1.
	Number int `json:"number"`
	// Events are positions in the session's Events.
	Events []int         `json:"events"`
	Step   *schemas.Step `json:"step,omitzero"`
	// Repeat marks a second emitter's report of a call or a result.
	Repeat bool `json:"repeat,omitzero"`
}

// Totals describe a whole session, whatever part of it is shown.
type Totals struct {
	Rows   int `json:"rows"`
	Events int `json:"events"`
	Calls  int `json:"calls"`
	// Alerts counts all. Critical and Warning leave out those of rules on trial.
	Alerts   int       `json:"alerts"`
	Critical int       `json:"critical"`
	Warning  int       `json:"warning"`
	First    time.Time `json:"first,omitzero"`
	Last     time.Time `json:"last,omitzero"`
}

// AddAlert counts an alert.
func (t *Totals) AddAlert(alert *schemas.Alert) {
	switch t.Alerts++; {
	case alert.Shadow:
	case alert.Severity == schemas.Critical:
		t.Critical++
	case alert.Severity == schemas.Warning:
		t.Warning++
	}
}

// String gives the counts in words.
func (t Totals) String() string {
	text := Count(t.Calls, "call") + ", " + Count(t.Events, "event") + ", " + Count(t.Alerts, "alert")
	if t.Critical+t.Warning > 0 {
		text += fmt.Sprintf(" (%d critical, %s)", t.Critical, Count(t.Warning, "warning"))
	}
	return text
}

// Count writes a number with its noun.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Clock returns the layout for the time of a row, which has a date if the session spans several days.
func (t Totals) Clock() string {
	if t.First.UTC().Format(time.DateOnly) == t.Last.UTC().Format(time.DateOnly) {
		return time.TimeOnly
	}
	return time.DateTime
}

// Period says when the session ran.
func (t Totals) Period() string {
	if t.First.IsZero() {
		return ""
	}
	return t.First.UTC().Format(time.DateTime) + " to " + t.Last.UTC().Format(t.Clock()) + " UTC"
}

// Add appends an event, and puts it in its row.
func (s *Session) Add(event *schemas.Event, placed Placed) {
	if s.Events = append(s.Events, *event); placed.Row == 0 {
		return
	}
	at, found := slices.BinarySearchFunc(s.Rows, placed.Row, func(r Row, number int) int { return r.Number - number })
	if !found {
		s.Rows = slices.Insert(s.Rows, at, Row{Number: placed.Row, Repeat: placed.Repeat})
	}
	row := &s.Rows[at]
	row.Events = append(row.Events, len(s.Events)-1)
	// A call's own step is final only if its result came first, and then it is the later one.
	if step := placed.Step; step != nil && (row.Step == nil || !row.Step.Final || step.Final && event.Kind == schemas.KindCall) {
		row.Step = placed.Step
	}
}

// WithRows returns the session, or a copy with rows and totals if it has none, as when an earlier release sent it.
func (s *Session) WithRows() *Session {
	if s.Totals.Events > 0 {
		return s
	}
	steps := map[string][]schemas.Step{}
	for _, step := range s.Steps {
		steps[step.CallID] = append(steps[step.CallID], step)
	}
	laid := *s
	laid.Events = nil
	var layout Layout
	for i := range s.Events {
		var step *schemas.Step
		event := &s.Events[i]
		if waiting := steps[event.CallID]; event.Kind == schemas.KindCall && len(waiting) > 0 {
			step, steps[event.CallID] = &waiting[0], waiting[1:]
		}
		laid.Add(event, layout.Place(event, step, false))
	}
	laid.Totals = layout.Totals
	laid.Totals.Events += s.Omitted
	for i := range s.Alerts {
		laid.Totals.AddAlert(&s.Alerts[i])
	}
	return &laid
}

// Shown returns the number of events in the session's rows.
func (s *Session) Shown() (events int) {
	for _, row := range s.Rows {
		events += len(row.Events)
	}
	return events
}

// Index indexes the rows that the session holds.
func (s *Session) Index() *RowIndex {
	var index RowIndex
	for _, row := range s.Rows {
		for _, at := range row.Events {
			index.Add(s.Events[at].ID, s.Events[at].CallID, row.Number)
		}
	}
	return &index
}

// Holds reports whether a link is to an event of this session.
func (s *Session) Holds(link schemas.Link) bool { return link.Session == "" || link.Session == s.ID }

// Named lists the events of the session at which the alerts that matter fired, and those of their chains.
func (s *Session) Named() (links []schemas.Link) {
	for i := range s.Alerts {
		if alert := &s.Alerts[i]; Belongs(alert) {
			links = append(append(links, schemas.Link{EventID: alert.EventID, CallID: alert.CallID}), alert.Evidence.Chain...)
		}
	}
	return slices.DeleteFunc(links, func(link schemas.Link) bool { return !s.Holds(link) })
}

// NearestRows returns the numbers of as many rows as a view holds: those that alerts name, the session's first, and then their neighbours.
func (s *Session) NearestRows(index *RowIndex) (rows []int) {
	var named []int
	for _, link := range s.Named() {
		named = append(named, index.Find(link.EventID, link.CallID))
	}
	for row := range Outward(append(named, 1), 1, s.Totals.Rows) {
		if rows = append(rows, row); len(rows) == MaxViewRows {
			break
		}
	}
	return rows
}

// Fitting returns the rows that a view has room for, taking them in order. The first always fits.
func Fitting(rows []int, size func(row int) uint64) map[int]bool {
	fitting := map[int]bool{}
	var total uint64
	for i, row := range rows {
		if i == 0 || total+size(row) <= MaxViewBytes {
			fitting[row], total = true, total+size(row)
		}
	}
	return fitting
}

// Outward yields each number from first to last once: the seeds, and then the others by their distance from a seed.
func Outward(seeds []int, first, last int) iter.Seq[int] {
	return func(yield func(int) bool) {
		met := map[int]bool{}
		for queue := slices.Clone(seeds); len(queue) > 0; queue = queue[1:] {
			at := queue[0]
			if at < first || at > last || met[at] {
				continue
			}
			if met[at], queue = true, append(queue, at-1, at+1); !yield(at) {
				return
			}
		}
	}
}

// RowIndex finds the row that an alert or a link names. The zero value is empty.
type RowIndex struct{ byEvent, byCall map[string]int }

// shortID is as much of an id as tells it apart here.
func shortID(id string) string { return id[:min(len(id), 256)] }

// Add notes an event's row.
func (x *RowIndex) Add(eventID, callID string, row int) {
	if x.byEvent == nil {
		x.byEvent, x.byCall = map[string]int{}, map[string]int{}
	}
	earliest := func(rows map[string]int, id string) {
		if id != "" && row > 0 && (rows[id] == 0 || row < rows[id]) {
			rows[id] = row
		}
	}
	earliest(x.byEvent, shortID(eventID))
	earliest(x.byCall, shortID(callID))
}

// Find returns a row's number, or 0.
func (x *RowIndex) Find(eventID, callID string) int {
	row := x.byEvent[shortID(eventID)]
	if row == 0 && NeedsCallID(eventID) {
		return x.byCall[shortID(callID)]
	}
	return row
}

// NeedsCallID reports whether an event's id is missing, or was cut by the detectors.
// Only then is a row found by its call's id, which may have been used again.
func NeedsCallID(eventID string) bool { return eventID == "" || strings.HasSuffix(eventID, "…") }
