package desk

import (
	"slices"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

func sessionFor(who auth.Token, s *incident.Session) *incident.Session {
	if readsContent(who) {
		return s
	}
	return &incident.Session{
		Tenant: s.Tenant, ID: s.ID, Omitted: s.Omitted, Unjudged: s.Unjudged,
		Totals: s.Totals, Page: s.Page, Pages: s.Pages, At: s.At,
		Rows: each(s.Rows, func(r incident.Row) incident.Row {
			bare := incident.Row{Number: r.Number, Events: r.Events, Repeat: r.Repeat}
			if r.Step != nil {
				bare.Step = new(bareStep(*r.Step))
			}
			return bare
		}),
		Events: each(s.Events, func(e schemas.Event) schemas.Event {
			return schemas.Event{
				V: e.V, Session: e.Session, Kind: e.Kind, ID: e.ID, Time: e.Time, Received: e.Received, Tenant: e.Tenant,
				Token: e.Token, Verified: e.Verified, Agent: e.Agent, Host: e.Host, User: e.User, Seq: e.Seq,
				CallID: e.CallID, Server: e.Server, Tool: e.Tool, IsError: e.IsError, Truncated: e.Truncated,
				Origin:  oneOf(e.Origin, "user", "system", "project", "agent"),
				Outcome: oneOf(e.Outcome, "denied", "blocked", "cancelled", "timed out"),
			}
		}),
		Steps:  each(s.Steps, bareStep),
		Alerts: each(s.Alerts, func(a schemas.Alert) schemas.Alert { return alertFor(who, a) }),
	}
}

func bareStep(s schemas.Step) schemas.Step {
	return schemas.Step{
		Index: s.Index, CallID: s.CallID, Server: s.Server, Tool: s.Tool, Category: s.Category,
		Stage: s.Stage, Confidence: s.Confidence, Features: s.Features, Final: s.Final,
	}
}

// oneOf is for a field that should hold a fixed word, and in which an emitter may put anything.
func oneOf(word string, known ...string) string {
	if word == "" || slices.Contains(known, word) {
		return word
	}
	return "other"
}
