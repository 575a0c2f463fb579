package notifier

import (
	"time"

	"github.com/chainwatch/chainwatch/schemas"
)

// firingFor is how long an incident fires in Alertmanager unless it gets a
// verdict. With no end in the future, an alert would resolve in five minutes.
const firingFor = 24 * time.Hour

func alertmanagerBodies(m *message) []any {
	now := time.Now()
	alert := func(severity schemas.Severity, ends time.Time) object {
		annotations := m.details()
		annotations["description"], annotations["summary"] = annotations["summary"], m.title()
		annotations["idempotency_key"] = m.Key
		starts := m.Incident.Opened
		if starts.After(now) {
			starts = now // An end before the start is refused.
		}
		// The labels are the alert's identity, so they hold nothing that changes but the severity.
		body := object{
			"labels":      object{"alertname": "ChainwatchIncident", "incident": m.Incident.ID, "tenant": m.Tenant, "severity": severity},
			"annotations": annotations, "startsAt": starts, "endsAt": ends,
		}
		if m.URL != "" {
			body["generatorURL"] = m.URL
		}
		return body
	}
	ends := now.Add(firingFor)
	switch {
	case m.Type == worsened:
		return []any{[]object{alert(m.Severity, ends), alert(schemas.Warning, now)}}
	case m.Type == triaged && m.Incident.State.Decided():
		ends = now
	case m.Type == tested:
		ends = now.Add(5 * time.Minute)
	}
	return []any{[]object{alert(m.Severity, ends)}}
}
