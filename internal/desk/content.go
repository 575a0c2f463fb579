package desk

import (
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/coverage/gaps"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

// This file says what is left of a record for a role that may not read content. Each function copies
// the fields that it names and no others, so a field that is added later stays hidden until it is named here.

// hidden stands in for a group, which may be a hash that confirms a guess at the content.
const hidden = "hidden"

func readsContent(who auth.Token) bool { return who.Can(auth.Read) }

func incidentFor(who auth.Token, i *incident.Incident) *incident.Incident {
	if readsContent(who) {
		return i
	}
	bareTriage := func(t incident.Triage) incident.Triage {
		bare := incident.Triage{ID: t.ID, Incident: t.Incident, State: t.State, By: t.By, At: t.At}
		// Another person's note may quote what they read.
		if t.By == who.Name {
			bare.Note = t.Note
		}
		return bare
	}
	bare := &incident.Incident{
		V: i.V, ID: i.ID, Tenant: i.Tenant, Revision: i.Revision, State: i.State, Severity: i.Severity, Title: i.Title, Agent: i.Agent,
		Group: bareGroup(i.Group), Sessions: i.Sessions, SessionCount: i.SessionCount, Sources: i.Sources, SourceCount: i.SourceCount,
		Rules: i.Rules, References: i.References, Review: i.Review, Opened: i.Opened, Updated: i.Updated,
		AlertCount: i.AlertCount, HeldCount: i.HeldCount,
		Alerts: each(i.Alerts, func(entry incident.Entry) incident.Entry {
			bare := incident.Entry{Alert: alertFor(who, entry.Alert)}
			if entry.Held != nil {
				bare.Held = &incident.Hold{Suppression: entry.Held.Suppression, Reason: "by a suppression"}
			}
			return bare
		}),
		History: each(i.History, bareTriage), Notes: each(i.Notes, bareTriage),
	}
	worded := *bare
	worded.LeadWith(&incident.Entry{Alert: bare.Lead()})
	bare.Summary = worded.Summary
	return bare
}

func alertFor(who auth.Token, a schemas.Alert) schemas.Alert {
	// An alert about a machine holds only what the list of machines does.
	if readsContent(who) || gaps.Machine(a) != "" {
		return a
	}
	chain := each(a.Evidence.Chain, func(l schemas.Link) schemas.Link {
		return schemas.Link{Role: l.Role, Session: l.Session, EventID: l.EventID, CallID: l.CallID, Server: l.Server, Tool: l.Tool}
	})
	return schemas.Alert{
		V: a.V, ID: a.ID, Time: a.Time, Received: a.Received, Tenant: a.Tenant, Session: a.Session,
		Agent: a.Agent, Host: a.Host, User: a.User, Token: a.Token, Verified: a.Verified,
		EventID: a.EventID, CallID: a.CallID, Server: a.Server, Tool: a.Tool,
		Rule: a.Rule, Severity: a.Severity, Title: a.Title, Score: a.Score, Ruleset: a.Ruleset, Stage: a.Stage, Class: a.Class,
		References: a.References, Review: a.Review, Shadow: a.Shadow, Group: bareGroup(a.Group),
		Evidence: schemas.Evidence{Reason: bareReason(&a), Chain: chain, ValueKind: a.Evidence.ValueKind, Score: a.Evidence.Score},
	}
}

// bareReason names the tools, in place of a reason that may quote them.
func bareReason(a *schemas.Alert) string {
	var tools []string
	for _, link := range append(slices.Clip(a.Evidence.Chain), schemas.Link{Server: a.Server, Tool: a.Tool}) {
		if name := incident.ToolName(link.Server, link.Tool); name != "" && !slices.Contains(tools, name) {
			tools = append(tools, name)
		}
	}
	if len(tools) == 0 {
		return "The content is hidden."
	}
	return "It concerns " + strings.Join(tools, ", ") + ". The content is hidden."
}

func bareGroup(group string) string {
	if group == "" {
		return ""
	}
	return hidden
}

func indicatorsFor(who auth.Token, all []Indicator) []Indicator {
	if readsContent(who) {
		return all
	}
	return each(all, func(i Indicator) Indicator {
		return Indicator{Status: i.Status, ConfirmedBy: i.ConfirmedBy, Expires: i.Expires, Text: hidden}
	})
}

// each keeps a nil slice nil and an empty one empty, which JSON tells apart.
func each[T any](all []T, change func(T) T) []T {
	changed := slices.Clone(all)
	for i := range changed {
		changed[i] = change(changed[i])
	}
	return changed
}
