package console

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/textcut"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// foldFrom is the shortest run of quiet rows that is folded away.
	foldFrom = 6
	// maxTraces is how many values' paths are drawn and marked.
	maxTraces = 8
	// largeRow is the size from which a row says how much it leaves out.
	largeRow = 64_000
)

// timeline is a session laid out for the page.
type timeline struct {
	ID, Agent                string
	Senders                  []string
	Calls, Omitted, Unjudged int
	Chart                    chart
	Blocks                   []block
}

// block is a run of rows, shown or folded.
type block struct {
	Folded bool
	Rows   []*row
}

// row is a call with its result, or one other event.
type row struct {
	Anchor  string
	Kind    schemas.Kind
	Time    time.Time
	Heading string
	Step    schemas.Step
	Outcome string
	// Gist is the start of the input, for when the row is folded.
	Gist   string
	Input  []piece
	Output []piece
	// Kilobytes is the size of a large row's content.
	Kilobytes int
	Alerts    []schemas.Alert
	// Role is the row's part in an alert's chain, and Rail its place on the line that joins them.
	Role schemas.Role
	Rail string

	position      int
	event, result *schemas.Event
	// planted is the flagged passage that the row holds.
	planted string
}

// trace is the way of one value, from the row that brought it to the row that used it.
type trace struct {
	from, to *row
	value    string
}

// Severity is the highest among the row's alerts.
func (r *row) Severity() schemas.Severity {
	if len(r.Alerts) == 0 {
		return ""
	}
	return r.Alerts[0].Severity
}

// Notable reports whether the row takes part in an alert that matters.
func (r *row) Notable() bool {
	return r.Role != "" || r.alerted()
}

// Unfolded reports whether the row's content is shown without being asked for.
func (r *row) Unfolded() bool {
	return r.Role == schemas.RoleSource || r.Role == schemas.RoleSink || r.alerted()
}

func (r *row) alerted() bool {
	return slices.ContainsFunc(r.Alerts, func(a schemas.Alert) bool { return incident.Belongs(&a) })
}

// rowIndex finds the row that an alert or a link names.
type rowIndex struct {
	rows            []*row
	byEvent, byCall map[string]*row
}

func (x *rowIndex) find(eventID, callID string) *row {
	return cmp.Or(x.byEvent[eventID], x.byCall[callID])
}

func newTimeline(session *incident.Session) *timeline {
	view := &timeline{ID: session.ID, Senders: session.Senders(), Omitted: session.Omitted, Unjudged: session.Unjudged}
	for i := range session.Events {
		event := &session.Events[i]
		view.Agent = cmp.Or(view.Agent, event.Agent)
		if event.Kind == schemas.KindCall {
			view.Calls++
		}
	}
	index := indexRows(session)
	traces := index.attach(session)
	var values []string
	for _, t := range traces {
		values = append(values, t.value)
	}
	for _, r := range index.rows {
		r.fill(values)
	}
	layRail(index.rows, traces)
	view.Chart = newChart(index.rows, traces)
	view.Blocks = fold(index.rows)
	return view
}

func indexRows(session *incident.Session) *rowIndex {
	index := &rowIndex{byEvent: map[string]*row{}, byCall: map[string]*row{}}
	prefix := incident.Digest(session.Tenant, session.ID)[:8]
	for i := range session.Events {
		event := &session.Events[i]
		if event.Kind == schemas.KindEnd {
			continue
		}
		ofCall := event.CallID != "" && (event.Kind == schemas.KindCall || event.Kind == schemas.KindResult)
		r := index.byCall[event.CallID]
		if !ofCall || r == nil || event.Kind == schemas.KindCall && r.event != nil || event.Kind == schemas.KindResult && r.result != nil {
			r = &row{Anchor: fmt.Sprintf("e%s-%d", prefix, i+1), Kind: event.Kind, Time: event.Time, position: len(index.rows)}
			index.rows = append(index.rows, r)
		}
		if event.Kind == schemas.KindResult {
			r.Kind, r.result = schemas.KindCall, event
		} else {
			r.event = event
		}
		if ofCall {
			index.byCall[event.CallID] = r
		}
		if event.ID != "" {
			index.byEvent[event.ID] = r
		}
	}
	for _, step := range session.Steps {
		if r := index.byCall[step.CallID]; r != nil {
			r.Step = step
		}
	}
	return index
}

// attach puts each alert on its row, the gravest first, and returns the traces of their values.
func (x *rowIndex) attach(session *incident.Session) []trace {
	var traces []trace
	for _, alert := range gravestFirst(session.Alerts) {
		at := x.find(alert.EventID, alert.CallID)
		// Context adds nothing to a row that has a graver alert.
		if at != nil && (incident.Belongs(&alert) || !at.alerted()) {
			at.Alerts = append(at.Alerts, alert)
		}
		if !incident.Belongs(&alert) {
			continue
		}
		t := trace{to: at, value: alert.Evidence.Value}
		for _, link := range alert.Evidence.Chain {
			r := x.find(link.EventID, link.CallID)
			if r == nil || link.Session != "" && link.Session != session.ID {
				continue
			}
			r.Role = cmp.Or(r.Role, link.Role)
			if link.Role == schemas.RoleSource && t.from == nil {
				t.from = r
			}
			if link.Role == schemas.RoleSink {
				t.to = r
			}
		}
		if holder := cmp.Or(t.from, at); holder != nil {
			holder.planted = cmp.Or(holder.planted, alert.Evidence.Text)
		}
		drawn := slices.ContainsFunc(traces, func(old trace) bool {
			return old.from == t.from && old.to == t.to && (t.value == "" || old.value == t.value)
		})
		if t.from != nil && t.to != nil && t.from.position < t.to.position && !drawn && len(traces) < maxTraces {
			traces = append(traces, t)
		}
	}
	return traces
}

func gravestFirst(alerts []schemas.Alert) []schemas.Alert {
	return slices.SortedStableFunc(slices.Values(alerts), func(a, b schemas.Alert) int {
		return incident.Weight(&b) - incident.Weight(&a)
	})
}

func (r *row) fill(values []string) {
	limit := shortExcerpt
	if r.Notable() {
		limit = longExcerpt
	}
	event := cmp.Or(r.event, r.result)
	var input, gist string
	switch r.Kind {
	case schemas.KindCall:
		r.Heading, input = incident.ToolName(event.Server, event.Tool), readable(event.Args)
	case schemas.KindPrompt:
		r.Heading, input = "Prompt from the "+cmp.Or(event.Origin, "user"), event.Text
	case schemas.KindReply:
		r.Heading, input = "Reply of the agent", event.Text
	case schemas.KindTools:
		r.Heading, input = "Tool list of "+cmp.Or(event.Server, "a server"), event.Instructions+"\n"+readable(event.Tools)
		gist = toolNames(event.Tools)
	default:
		r.Heading, input = string(event.Kind), cmp.Or(event.Text, event.Attrs["answer"], event.Attrs["action"])
	}
	r.Gist = textcut.Clip(cmp.Or(gist, input), gistBytes)
	size := len(event.Args) + len(event.Tools) + len(event.Text) + len(event.Instructions)
	r.Input = excerpt(input, r.planted, values, limit)
	if r.result != nil {
		r.Output = excerpt(readable(r.result.Result), r.planted, values, limit)
		r.Outcome, size = r.result.Outcome, size+len(r.result.Result)
		if r.Outcome == "" && r.result.IsError {
			r.Outcome = "error"
		}
	}
	if size >= largeRow {
		r.Kilobytes = size / 1000
	}
}

// layRail marks the rows that a line beside the timeline starts at, passes and ends at.
func layRail(rows []*row, traces []trace) {
	for _, r := range rows {
		var above, below bool
		for _, t := range traces {
			above = above || t.from.position < r.position && r.position <= t.to.position
			below = below || t.from.position <= r.position && r.position < t.to.position
		}
		switch {
		case above && below:
			r.Rail = "through"
		case above:
			r.Rail = "end"
		case below:
			r.Rail = "start"
		}
	}
}

// fold hides long runs of quiet rows, but keeps the user's prompts and the neighbours of notable rows.
func fold(rows []*row) []block {
	shown := func(i int) bool {
		near := rows[max(0, i-1):min(len(rows), i+2)]
		return rows[i].Kind == schemas.KindPrompt || slices.ContainsFunc(near, (*row).Notable)
	}
	anyNotable := slices.ContainsFunc(rows, (*row).Notable)
	var blocks []block
	for start := 0; start < len(rows); {
		end := start + 1
		for end < len(rows) && shown(end) == shown(start) {
			end++
		}
		blocks = append(blocks, block{Folded: anyNotable && !shown(start) && end-start >= foldFrom, Rows: rows[start:end]})
		start = end
	}
	return blocks
}
