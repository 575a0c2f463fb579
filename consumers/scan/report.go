package scan

import (
	"context"
	"encoding/json"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/chainwatch/chainwatch/consumers/console"
	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// longestTrail is the number of events at which a trail is thinned.
	longestTrail = 600
	mostAlerts   = 50
	// shownContent is how much of an event's content goes into the HTML report.
	shownContent = 4 << 10
	// mostPages is how many sessions the HTML report holds.
	mostPages = 200
)

// Report gathers the sessions at fault: those with a warning or worse.
type Report struct {
	engine  *detectors.Engine
	content bool
	trails  *cache[trail, *trail]
	// faults has the keys of the sessions at fault by their number, from 1 in order of their first alert.
	faults   spill
	atFault  int
	critical int
	rules    map[firing]*tally
}

type firing struct {
	rule     string
	severity schemas.Severity
}

type tally struct {
	title  string
	alerts int
}

// NewReport returns an empty report. Only WriteHTML needs it to keep content. Close it after use.
func NewReport(engine *detectors.Engine, content bool) *Report {
	return &Report{engine: engine, content: content, trails: newCache[trail](defaultMemory / 2), rules: map[firing]*tally{}}
}

// Close removes the report's temporary files.
func (r *Report) Close() {
	r.trails.close()
	r.faults.close()
}

// Add is the report's Stage.
func (r *Report) Add(_ context.Context, event *schemas.Event, finding *schemas.Finding) error {
	key := sessionKey(event.Tenant, event.Session)
	t, err := r.trails.get(key)
	if err != nil {
		return err
	}
	before := t.Worst
	shown := *finding
	shown.Alerts = nil
	for _, alert := range finding.Alerts {
		if alert.Shadow || alert.Severity.Rank() < schemas.Warning.Rank() {
			continue
		}
		f := firing{alert.Rule, alert.Severity}
		if r.rules[f] == nil {
			r.rules[f] = &tally{title: alert.Title}
		}
		r.rules[f].alerts++
		if t.admit(&alert) {
			shown.Alerts = append(shown.Alerts, alert)
		}
	}
	t.add(event, &shown, r.content)
	if t.Worst == schemas.Critical && before != schemas.Critical {
		r.critical++
	}
	if t.Worst == "" || before != "" {
		return nil
	}
	r.atFault++
	return r.faults.put(strconv.Itoa(r.atFault), []byte(key))
}

// sessions yields the sessions at fault, the critical ones first, with the stages that the whole session suggests.
func (r *Report) sessions() iter.Seq2[*trail, error] {
	return func(yield func(*trail, error) bool) {
		for _, severity := range []schemas.Severity{schemas.Critical, schemas.Warning} {
			for n := 1; n <= r.atFault; n++ {
				key, err := r.faults.get(strconv.Itoa(n))
				var t *trail
				if err == nil {
					t, err = r.trails.get(string(key))
				}
				if err != nil {
					yield(nil, err)
					return
				}
				if t.Worst != severity {
					continue
				}
				told := *t
				told.Steps = slices.Clone(t.Steps)
				for i, stage := range r.engine.Story(t.Steps) {
					told.Steps[i].Stage = stage
				}
				if !yield(&told, nil) {
					return
				}
			}
		}
	}
}

// WriteHTML writes the gravest sessions as one page that needs no server, and returns how many it had no room for.
func (r *Report) WriteHTML(w io.Writer) (left int, err error) {
	var sessions []incident.Session
	for t, err := range r.sessions() {
		if err != nil {
			return 0, err
		}
		if sessions = append(sessions, t.Session); len(sessions) == mostPages {
			break
		}
	}
	return r.atFault - len(sessions), console.WriteReport(w, sessions)
}

// trail is a bounded record of a session, kept in case it turns out to be at fault.
type trail struct {
	incident.Session
	Worst schemas.Severity
	// Unlisted counts the alerts that found no room.
	Unlisted int
	// Who, Goal and Calls describe the whole session, whatever was thinned.
	Who, Goal string
	Calls     int
	Content   int
}

func (t *trail) size() int {
	return 512 + 512*len(t.Events) + 400*len(t.Steps) + 2048*len(t.Alerts) + min(t.Content, shownContent*len(t.Events))
}

func (t *trail) MarshalBinary() ([]byte, error) { return json.Marshal(t) }

func (t *trail) UnmarshalBinary(data []byte) error { return json.Unmarshal(data, t) }

// admit notes an alert, and reports whether there is room to list it. Warnings cannot crowd out critical alerts.
func (t *trail) admit(alert *schemas.Alert) bool {
	if alert.Severity.Rank() > t.Worst.Rank() {
		t.Worst = alert.Severity
	}
	alike := 0
	for i := range t.Alerts {
		if t.Alerts[i].Severity == alert.Severity {
			alike++
		}
	}
	if alike >= mostAlerts {
		t.Unlisted++
	}
	return alike < mostAlerts
}

func (t *trail) add(event *schemas.Event, finding *schemas.Finding, content bool) {
	if t.Who == "" {
		t.Who = strings.Join(slices.DeleteFunc([]string{event.Agent, event.User, event.Host, event.Cwd}, func(s string) bool { return s == "" }), ", ")
	}
	if event.Kind == schemas.KindPrompt && t.Worst == "" && (event.Origin == "" || event.Origin == "user") {
		t.Goal = clip(event.Text, 400)
	}
	if event.Kind == schemas.KindCall {
		t.Calls++
	}
	kept := *event
	kept.Text, kept.Instructions = clip(event.Text, shownContent), clip(event.Instructions, shownContent)
	kept.Attrs, kept.Extra = nil, nil
	if content {
		kept.Args, kept.Result, kept.Tools = clipJSON(event.Args), clipJSON(event.Result), nil
		kept.Truncated = kept.Truncated || max(len(event.Text), len(event.Args), len(event.Result)) > shownContent
		if len(event.Tools) <= 8*shownContent {
			kept.Tools = event.Tools
		}
		t.Content += len(kept.Text) + len(kept.Args) + len(kept.Result) + len(kept.Tools)
	}
	if t.Add(&kept, finding); !content {
		t.Events = nil
	}
	if max(len(t.Events), 2*len(t.Steps)) >= longestTrail+4*len(t.Alerts) {
		t.thin()
	}
}

// thin drops the older half of the trail, except what its alerts point at.
func (t *trail) thin() {
	named := t.named()
	events := len(t.Events)
	t.Events = thinned(t.Events, func(e schemas.Event) bool { return named[e.ID] || named[e.CallID] })
	t.Steps = thinned(t.Steps, func(s schemas.Step) bool { return named[s.CallID] })
	t.Omitted += events - len(t.Events)
}

func thinned[T any](list []T, keep func(T) bool) []T {
	older, newer := list[:len(list)/2], list[len(list)/2:]
	return slices.Concat(slices.DeleteFunc(older, func(item T) bool { return !keep(item) }), newer)
}

// named returns the ids of the events and calls at which the alerts fired, or where their chains start.
func (t *trail) named() map[string]bool {
	named := map[string]bool{}
	for _, alert := range t.Alerts {
		named[alert.EventID], named[alert.CallID] = true, true
		if chain := alert.Evidence.Chain; len(chain) > 0 {
			named[chain[0].EventID], named[chain[0].CallID] = true, true
		}
	}
	delete(named, "")
	return named
}

func clip(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size], "") + "…"
}

// clipJSON turns a document that is too long into a string that holds its start.
func clipJSON(document json.RawMessage) json.RawMessage {
	if len(document) <= shownContent {
		return document
	}
	var text string
	if json.Unmarshal(document, &text) != nil {
		text = string(document[:shownContent+1])
	}
	clipped, _ := json.Marshal(clip(text, shownContent))
	return clipped
}
