package console

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/excerpt"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/textcut"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// The bytes shown around each piece of evidence in a quiet row and in a notable one. Up to three times as much is shown whole.
	shortExcerpt = 400
	longExcerpt  = 1200
	gistBytes    = 160
	// maxQuotes is how many passages, and how many values, are looked for in one row.
	maxQuotes = 8
	// A file holds the whole content of a quiet row up to largeRow bytes, and of a notable one as long as it has room.
	largeRow = 64_000
)

// row is a call with its result, or one other event.
type row struct {
	Anchor string
	Kind   schemas.Kind
	Time   time.Time
	// Clock is the time as it is shown.
	Clock                 string
	Heading, Server, Tool string
	Step                  schemas.Step
	Outcome               string
	Repeat                bool
	// Gist is the start of the input, for when the row is folded.
	Gist     string
	Sections []section
	// Address leads to the row's own page. A file has none.
	Address string
	Alerts  []schemas.Alert
	// Badges name the row's parts in alerts' chains, and Rail its place on the line that joins them.
	Badges []incident.Part
	Rail   string
	// Gap counts the rows before this one that are not drawn.
	Gap int

	number int
	events []*schemas.Event
	// chained says that the row is in an alert's chain, and asked that a link led to it.
	chained, asked bool
	evidence       excerpt.Evidence
}

// section is the content of one of a row's events.
type section struct {
	Label string
	excerpt.Excerpt
	// Full is all the content, where a file has room for it beside the excerpt.
	Full      *excerpt.Excerpt
	Kilobytes int
	Truncated bool
}

func newRow(session *incident.Session, laid incident.Row) *row {
	r := &row{number: laid.Number, Repeat: laid.Repeat, asked: laid.Number == session.At}
	if laid.Step != nil {
		r.Step = *laid.Step
	}
	for _, at := range laid.Events {
		event := &session.Events[at]
		if r.events = append(r.events, event); event.Kind == schemas.KindCall {
			slices.Reverse(r.events) // Its result may have come first.
		}
		r.Server, r.Tool, r.Outcome = cmp.Or(r.Server, event.Server), cmp.Or(r.Tool, event.Tool), cmp.Or(event.Outcome, r.Outcome)
		if event.IsError {
			r.Outcome = cmp.Or(r.Outcome, "error")
		}
	}
	first := r.events[0]
	r.Kind, r.Time, r.Clock = first.Kind, first.Time, first.Time.UTC().Format(session.Totals.Clock())
	switch r.Kind {
	case schemas.KindCall, schemas.KindResult:
		r.Server, r.Tool = cmp.Or(r.Server, r.Step.Server), cmp.Or(r.Tool, r.Step.Tool)
		r.Kind, r.Heading = schemas.KindCall, cmp.Or(incident.ToolName(r.Server, r.Tool), "unnamed tool")
	case schemas.KindPrompt:
		r.Heading = "Prompt from the " + cmp.Or(first.Origin, "user")
	case schemas.KindReply:
		r.Heading = "Reply of the agent"
	case schemas.KindTools:
		r.Heading, r.Gist = "Tool list of "+cmp.Or(first.Server, "a server"), toolNames(first)
	case schemas.KindEnd:
		r.Heading = "End of the session"
	default:
		r.Heading = string(first.Kind)
	}
	return r
}

// toolNames lists as many as a gist has room for.
func toolNames(list *schemas.Event) string {
	var names []string
	size := 0
	gjson.ParseBytes(list.Tools).ForEach(func(_, tool gjson.Result) bool {
		if name := tool.Get("name"); name.Exists() {
			names, size = append(names, name.Str), size+len(name.Str)+len(", ")
		}
		return size <= gistBytes+len(", ")
	})
	return strings.Clone(textcut.Clip(strings.Join(names, ", "), gistBytes))
}

// Severity is the highest among the row's alerts.
func (r *row) Severity() schemas.Severity {
	if len(r.Alerts) == 0 {
		return ""
	}
	return r.Alerts[0].Severity
}

// Notable reports whether the row takes part in an alert that matters.
func (r *row) Notable() bool { return r.chained || r.alerted() }

// Unfolded reports whether the row's content is shown without being asked for.
func (r *row) Unfolded() bool { return r.asked || r.Notable() }

func (r *row) alerted() bool {
	return slices.ContainsFunc(r.Alerts, func(a schemas.Alert) bool { return incident.Belongs(&a) })
}

func (r *row) addBadge(part incident.Part) {
	if part.Badge != "" && !slices.Contains(r.Badges, part) {
		r.Badges = append(r.Badges, part)
	}
}

func addQuote(quotes []string, quote string) []string {
	if quote == "" || len(quotes) == maxQuotes || slices.Contains(quotes, quote) {
		return quotes
	}
	return append(quotes, quote)
}

// fill lays out the row's content, and returns how much of a file's room that took.
func (r *row) fill(in medium, room int) (used int) {
	for _, event := range r.events {
		text := excerpt.Content(event)
		s := section{Truncated: event.Truncated, Kilobytes: (len(text) + 999) / 1000}
		if event.Kind == schemas.KindResult {
			s.Label = "Result"
		} else if r.Gist == "" {
			r.Gist = strings.Clone(textcut.Clip(text, gistBytes))
		}
		switch {
		case in.whole, len(text) <= 3*shortExcerpt, r.Unfolded() && len(text) <= 3*longExcerpt:
			s.Excerpt = r.evidence.Whole(text)
		case r.Unfolded():
			s.Excerpt = r.evidence.Around(text, longExcerpt)
		default:
			s.Excerpt = r.evidence.Plain(text, shortExcerpt)
		}
		if s.Partial && used+len(text) <= room && (r.Unfolded() || len(text) <= largeRow) {
			s.Full, used = new(r.evidence.Whole(text)), used+len(text)
		}
		if text != "" || s.Truncated {
			r.Sections = append(r.Sections, s)
		}
	}
	return used
}

// EventID is the id of the row's first event.
func (r *row) EventID() string { return r.events[0].ID }
