package notifier

import (
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

// ocsfBodies writes a Detection Finding of OCSF 1.8.0. A SIEM searches by exact values, so they are not defanged.
func ocsfBodies(m *message) []any {
	const (
		class                  = 2004
		create, update, closed = 1, 2, 3
	)
	activity := create
	switch {
	case m.Type == triaged && m.Incident.State.Decided():
		activity = closed
	case m.Type == triaged || m.Type == worsened:
		activity = update
	}
	lead := m.Incident.Lead()
	info := object{
		"uid": m.Incident.ID, "title": m.Incident.Title, "desc": m.Incident.Summary, "created_time": m.Incident.Opened.UnixMilli(),
		"analytic": object{"name": lead.Rule, "type_id": 1, "version": lead.Ruleset},
	}
	if m.URL != "" {
		info["src_url"] = m.URL
	}
	finding := object{
		"category_uid": 2, "class_uid": class, "activity_id": activity, "type_uid": class*100 + activity,
		"time": m.Time.UnixMilli(), "message": m.Incident.Summary, "is_alert": true, "finding_info": info,
		"severity_id": map[schemas.Severity]int{schemas.Warning: 3, schemas.Critical: 5}[m.Severity],
		"status_id":   map[incident.State]int{incident.Open: 1, incident.Acknowledged: 2, incident.FalsePositive: 3, incident.TruePositive: 4}[m.Incident.State],
		"metadata": object{
			"version": "1.8.0", "uid": m.Key, "tenant_uid": m.Tenant,
			"product": object{"name": "chainwatch", "vendor_name": "chainwatch"},
		},
		"evidences": []object{{"data": lead.Evidence}},
		"unmapped": object{
			"state": m.Incident.State, "sessions": m.Incident.Sessions, "references": m.Incident.References,
			"agent": lead.Agent, "host": lead.Host, "user": lead.User, "token": lead.Token, "verified": lead.Verified,
			"server": lead.Server, "tool": lead.Tool,
		},
	}
	if note := m.Incident.LastTriage().Note; note != "" {
		finding["comment"] = note
	}
	return []any{finding}
}
