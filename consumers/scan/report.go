package scan

import (
	"context"
	"io"
	"iter"
	"slices"
	"strconv"

	"github.com/chainwatch/chainwatch/consumers/console"
	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/reportfile"
	"github.com/chainwatch/chainwatch/schemas"
)

// mostPages is how many sessions the HTML report holds.
const mostPages = 200

// Report gathers the sessions at fault: those with a warning or worse.
type Report struct {
	engine *detectors.Engine
	// journal is nil unless content is kept.
	journal *journal
	trails  *cache[trail, *trail]
	// faults has the keys of the sessions at fault by their number, from 1 in order of their first alert.
	faults   spill
	atFault  int
	critical int
	rules    map[firing]*tally
	// seen counts what was added, and truncated the events among it that came with their content cut.
	seen      struct{ sessions, events, calls int }
	truncated int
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
	r := &Report{engine: engine, trails: newCache[trail](defaultMemory / 2), rules: map[firing]*tally{}}
	if content {
		r.journal = &journal{}
	}
	return r
}

// Close removes the report's temporary files.
func (r *Report) Close() {
	r.trails.close()
	if r.faults.close(); r.journal != nil {
		r.journal.close()
	}
}

// Add is the report's Stage.
func (r *Report) Add(_ context.Context, event *schemas.Event, finding *schemas.Finding) error {
	key := sessionKey(event.Tenant, event.Session)
	t, err := r.trails.get(key)
	if err != nil {
		return err
	}
	if finding.Repeat {
		return nil
	}
	r.count(event, t)
	before := t.Worst
	for _, alert := range finding.Alerts {
		if alert.Shadow || alert.Severity.Rank() < schemas.Warning.Rank() {
			continue
		}
		f := firing{alert.Rule, alert.Severity}
		if r.rules[f] == nil {
			r.rules[f] = &tally{title: alert.Title}
		}
		r.rules[f].alerts++
		t.admit(&alert)
	}
	placed := t.add(event, finding)
	if r.journal != nil {
		if err := r.journal.add(&t.Journal, event, placed, finding.Alerts); err != nil {
			return err
		}
	}
	if t.Worst == schemas.Critical && before != schemas.Critical {
		r.critical++
	}
	if t.Worst == "" || before != "" {
		return nil
	}
	r.atFault++
	return r.faults.put(strconv.Itoa(r.atFault), []byte(key))
}

func (r *Report) count(event *schemas.Event, t *trail) {
	if event.Kind.Reserved() {
		return
	}
	if r.seen.events++; t.Layout.Totals.Events == 0 {
		r.seen.sessions++
	}
	if event.Kind == schemas.KindCall {
		r.seen.calls++
	}
	if event.Truncated {
		r.truncated++
	}
}

// sessions yields the sessions at fault, the critical ones first.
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
				if !yield(t, nil) {
					return
				}
			}
		}
	}
}

// WriteHTML writes the gravest sessions as one page that needs no server, and returns how many it had no room for.
func (r *Report) WriteHTML(w io.Writer) (left int, err error) {
	// The page's index needs only each session's name and gravest alerts. The rest is read a session at a time.
	var listed []incident.Session
	var heads []journalHead
	for t, err := range r.sessions() {
		if err != nil {
			return 0, err
		}
		lead := slices.MaxFunc(t.Alerts, func(a, b schemas.Alert) int { return incident.Weight(&a) - incident.Weight(&b) })
		listed = append(listed, incident.Session{
			Tenant: t.Tenant, ID: t.ID, Totals: t.Layout.Totals, Events: []schemas.Event{{Agent: t.Agent}}, Alerts: []schemas.Alert{lead},
		})
		if heads = append(heads, t.Journal); len(listed) == mostPages {
			break
		}
	}
	page := reportfile.On(w)
	page.Scanned, page.Sessions, page.Events, page.Calls, page.Ruleset = true, r.seen.sessions, r.seen.events, r.seen.calls, r.engine.Ruleset()
	if r.truncated > 0 {
		page.LeftOut = append(page.LeftOut, "The content of "+incident.Count(r.truncated, "event")+" had been cut or left out before the scan.")
	}
	if left = r.atFault - len(listed); left > 0 {
		page.LeftOut = append(page.LeftOut, "This file has no room for "+incident.Count(left, "more session")+" with alerts, which scan --json lists.")
	}
	if r.journal != nil {
		page.Load = func(i int) (*incident.Session, error) { return r.journal.session(listed[i], heads[i]) }
	}
	return left, console.WriteReport(page, listed)
}
