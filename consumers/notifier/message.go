package notifier

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

// The types of message.
const (
	opened   = "incident.opened"
	worsened = "incident.worsened"
	triaged  = "incident.triaged"
	digested = "incident.digest"
	tested   = "test"
)

// message is what a route has to say, before a sink's format is chosen. It is the webhook's body.
type message struct {
	V    int    `json:"v"`
	Type string `json:"type"`
	// Key is the same on every attempt, also after a restart.
	Key      string           `json:"id"`
	Time     time.Time        `json:"timestamp"`
	Tenant   string           `json:"tenant"`
	Severity schemas.Severity `json:"severity"`
	URL      string           `json:"url,omitzero"`
	// Incident holds only its leading alert and latest triage. A digest has none.
	Incident *incident.Incident `json:"incident,omitzero"`
	Digest   *digest            `json:"digest,omitzero"`
}

// digest stands for the messages that a storm held back.
type digest struct {
	Count int `json:"count"`
	// Incidents lists the first of them.
	Incidents []headline `json:"incidents"`
}

const maxHeadlines = 20

type headline struct {
	ID    string `json:"id"`
	Title string `json:"title"`
	Agent string `json:"agent,omitzero"`
	URL   string `json:"url,omitzero"`
	incident.Sender
}

// format turns messages into the request bodies of one kind of sink.
type format struct {
	write func(*message) []any
	// digests is set where people read the sink, and triage where it tracks an incident's state.
	digests, triage bool
}

// messageFor returns what a route says about an update, or nil. It depends on
// nothing else, so a replay gives the same message with the same key.
func messageFor(route *Route, update *incident.Update, consoleURL string) *message {
	changed := update.Incident
	// A message lists one alert, and no note but that of its decision.
	changed.KindCount, changed.Notes = 0, nil
	before, now := incident.Highest(update.Before, route.Rules), incident.Highest(changed.Rules, route.Rules)
	if now.Rank() < route.least().Rank() || len(route.Tenants) > 0 && !slices.Contains(route.Tenants, changed.Tenant) {
		return nil
	}
	m := &message{V: incident.Version, Tenant: changed.Tenant, Severity: now, Incident: &changed, URL: link(consoleURL, "/"+changed.ID)}
	switch {
	case update.Triage != nil:
		m.Type, m.Time, m.Key = triaged, update.Triage.At, key(route.Name, changed.ID, update.Triage.ID)
		changed.Alerts, changed.History = changed.Alerts[:min(1, len(changed.Alerts))], []incident.Triage{*update.Triage}
		return m
	case update.Alert == nil || now.Rank() <= before.Rank() || changed.State == incident.FalsePositive:
		return nil
	case before.Rank() < route.least().Rank():
		m.Type = opened
	default:
		m.Type = worsened
	}
	m.Time, m.Key = incident.ReceivedAt(&update.Alert.Alert), key(route.Name, changed.ID, update.Alert.ID)
	// On a route for some rules, the alert that matched speaks, though another may lead the incident.
	changed.LeadWith(update.Alert)
	changed.History = nil
	return m
}

func key(parts ...string) string { return "msg_" + incident.Digest(parts...) }

func link(consoleURL, path string) string {
	if consoleURL == "" {
		return ""
	}
	return strings.TrimRight(consoleURL, "/") + "/console/incidents" + path
}

// title is one line on what happened.
func (m *message) title() string {
	switch m.Type {
	case digested:
		return fmt.Sprintf("%d more %s incidents", m.Digest.Count, m.Severity)
	case worsened:
		return "Now critical: " + inert(m.Incident.Title, 120)
	}
	return inert(m.Incident.Title, 120)
}

// fact is one labelled line of a message.
type fact struct{ name, text string }

// facts lists what a person needs in order to decide. Every text is inert.
func (m *message) facts() []fact {
	if m.Digest != nil {
		var lines []string
		for _, line := range m.Digest.Incidents {
			lines = append(lines, line.ID+" "+inert(line.Title, 80)+" ("+inert(line.Agent, 30)+") "+inert(line.Brief(), 120))
		}
		return []fact{{"tenant", inert(m.Tenant, 80)}, {"incidents", strings.Join(lines, "\n")}}
	}
	lead := m.Incident.Lead()
	about := fact{"session", inert(lead.Session, 120)}
	if id := m.Incident.Machine(); id != "" {
		about = fact{"machine", inert(id, 120)}
	}
	var chain []string
	for _, step := range lead.Evidence.Chain {
		chain = append(chain, incident.ToolName(step.Server, step.Tool))
	}
	facts := []fact{
		{"summary", inert(m.Incident.Summary, 1100)},
		{"identity", inert(incident.SenderOf(&lead).String(), 400)},
		{"chain", inert(strings.Join(chain, " → "), 400)},
		{"value", inert(lead.Evidence.Value, 300)},
		{"untrusted_text", inert(lead.Evidence.Text, 500)},
		{"change", inert(lead.Evidence.Diff, 500)},
		{"score", inert(lead.Risk(), 400)},
		{"rule", inert(lead.Rule, 80)},
		about,
		{"tenant", inert(m.Tenant, 80)},
		{"references", inert(strings.Join(m.Incident.References, ", "), 300)},
		{"incident", m.Incident.ID},
	}
	return slices.DeleteFunc(facts, func(f fact) bool { return f.text == "" })
}

func (m *message) details() map[string]string {
	details := map[string]string{}
	for _, f := range m.facts() {
		details[f.name] = f.text
	}
	return details
}
