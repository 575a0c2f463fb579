package notifier

import (
	"cmp"

	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/textcut"
	"github.com/chainwatch/chainwatch/schemas"
)

// pagerDuty is a routing key of the Events API, version 2.
type pagerDuty string

// bodies gives each severity of an incident its own dedup key, because a
// trigger that joins an open alert pages nobody.
func (p pagerDuty) bodies(m *message) []any {
	event := func(action string, severity schemas.Severity) object {
		dedup := m.Key
		if m.Incident != nil {
			dedup = "chainwatch-" + m.Incident.ID + "-" + string(severity)
		}
		return object{"routing_key": string(p), "event_action": action, "dedup_key": dedup}
	}
	if m.Type == triaged {
		switch state := m.Incident.State; {
		case state.Decided():
			return []any{event("resolve", m.Severity)}
		case state == incident.Acknowledged:
			return []any{event("acknowledge", m.Severity)}
		}
	}
	payload := object{
		"summary": textcut.Clip(m.title(), 1024), "source": "chainwatch", "severity": m.Severity,
		"timestamp": m.Time, "group": inert(m.Tenant, 80), "custom_details": m.details(),
	}
	if m.Incident != nil {
		lead := m.Incident.Lead()
		payload["summary"] = textcut.Clip(m.title()+". "+inert(m.Incident.Summary, 900), 1024)
		payload["source"], payload["class"] = cmp.Or(inert(cmp.Or(lead.Host, lead.Agent), 120), "chainwatch"), lead.Rule
	}
	trigger := event("trigger", m.Severity)
	trigger["payload"] = payload
	if m.URL != "" {
		trigger["links"] = []object{{"href": m.URL, "text": "Open in chainwatch"}}
	}
	if m.Type == worsened {
		return []any{trigger, event("resolve", schemas.Warning)}
	}
	return []any{trigger}
}
