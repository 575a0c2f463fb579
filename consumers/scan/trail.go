package scan

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/internal/excerpt"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// longestTrail is the number of calls at which a trail is thinned.
	longestTrail = 300
	// mostAlerts is how many alerts of one severity a trail lists.
	mostAlerts = 50
)

// trail is a bounded record of a session, kept in case it turns out to be at fault.
type trail struct {
	Tenant, ID, Agent string
	Who, Goal         string
	Worst             schemas.Severity
	Layout            incident.Layout
	// Steps are in the order of their rows.
	Steps  []call
	Alerts []schemas.Alert
	// Unlisted counts the alerts that found no room.
	Unlisted int
	Journal  journalHead
}

// call is a step with its row, and the ids of the events in it.
type call struct {
	schemas.Step
	Row    int
	Events []string
}

func (t *trail) size() int {
	return 1024 + 128*len(t.Layout.Waiting) + 512*len(t.Steps) + 2048*len(t.Alerts)
}

func (t *trail) MarshalBinary() ([]byte, error) { return json.Marshal(t) }

func (t *trail) UnmarshalBinary(data []byte) error { return json.Unmarshal(data, t) }

// admit notes an alert, and lists it if there is room. Warnings cannot crowd out critical alerts.
func (t *trail) admit(alert *schemas.Alert) {
	if alert.Severity.Rank() > t.Worst.Rank() {
		t.Worst = alert.Severity
	}
	alike := 0
	for i := range t.Alerts {
		if t.Alerts[i].Severity == alert.Severity {
			alike++
		}
	}
	if alike < mostAlerts {
		t.Alerts = append(t.Alerts, *alert)
	} else {
		t.Unlisted++
	}
}

func (t *trail) add(event *schemas.Event, finding *schemas.Finding) incident.Placed {
	t.Tenant, t.ID, t.Agent = finding.Tenant, event.Session, cmp.Or(t.Agent, event.Agent)
	if t.Who == "" {
		t.Who = strings.Join(slices.DeleteFunc([]string{event.Agent, event.User, event.Host, event.Cwd}, func(s string) bool { return s == "" }), ", ")
	}
	if event.Kind == schemas.KindPrompt && (t.Worst == "" || t.Goal == "") && (event.Origin == "" || event.Origin == "user") {
		t.Goal = clip(event.Text, 400)
	}
	for i := range finding.Alerts {
		t.Layout.Totals.AddAlert(&finding.Alerts[i])
	}
	placed := t.Layout.Place(event, finding.Step, false)
	if placed.Step == nil {
		return placed
	}
	at, found := t.stepOf(placed.Row)
	// A call may have several results, and is listed once.
	if last := len(t.Steps) - 1; !found && last >= 0 && t.Steps[last].Index == placed.Step.Index {
		at, found = last, true
	}
	if !found {
		t.Steps = slices.Insert(t.Steps, at, call{Row: placed.Row})
	}
	c := &t.Steps[at]
	summary := cmp.Or(c.Summary, excerpt.Summary(event, placed.Step.Summary))
	c.Step, c.Events = *placed.Step, append(c.Events[:min(len(c.Events), 2)], event.ID)
	c.Summary = summary
	if len(t.Steps) >= longestTrail+2*len(t.Alerts) {
		t.thin()
	}
	return placed
}

func (t *trail) stepOf(row int) (at int, found bool) {
	return slices.BinarySearchFunc(t.Steps, row, func(c call, row int) int { return c.Row - row })
}

func (t *trail) index() *incident.RowIndex {
	var index incident.RowIndex
	for _, c := range t.Steps {
		for _, id := range c.Events {
			index.Add(id, c.CallID, c.Row)
		}
	}
	return &index
}

// thin drops the older half of the calls, except those at which alerts fired or their chains start.
func (t *trail) thin() {
	var index *incident.RowIndex
	if len(t.Alerts) > 0 {
		index = t.index()
	}
	named := map[int]bool{}
	for _, alert := range t.Alerts {
		named[index.Find(alert.EventID, alert.CallID)] = true
		if chain := alert.Evidence.Chain; len(chain) > 0 {
			named[index.Find(chain[0].EventID, chain[0].CallID)] = true
		}
	}
	older, newer := t.Steps[:len(t.Steps)/2], t.Steps[len(t.Steps)/2:]
	t.Steps = slices.Concat(slices.DeleteFunc(older, func(c call) bool { return !named[c.Row] }), newer)
}

func clip(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size], "") + "…"
}
