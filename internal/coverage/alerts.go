package coverage

import (
	"cmp"
	"context"
	"encoding/json"
	"strconv"
	"time"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/coverage/gaps"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	moment  = "2006-01-02 15:04 UTC"
	ruleset = "coverage-1"
)

// name is the machine in a sentence.
func (r *row) name() string {
	if r.User == "" {
		return r.Host
	}
	return r.Host + " (" + r.User + ")"
}

// occasion stands for the version of the row in which gaps were found. Another collector, or this one after a failed
// write, starts from the same version and gives the alerts the same ids, of which every sink keeps the first.
func (r *row) occasion(now time.Time) string {
	since := cmp.Or(r.CheckedIn, r.Forgotten, now.Truncate(day))
	return incident.Digest(r.id(), strconv.FormatBool(r.Verified), since.Format(time.RFC3339Nano))
}

// raise sends alerts through the events log, where a worker applies the rule file to them.
// Each occasion is a session of its own, so that neither an open incident nor an old verdict swallows the next.
func (in *Intake) raise(ctx context.Context, r *row, tokenName string, found []gap, now time.Time) error {
	if len(found) == 0 {
		return nil
	}
	var messages []bus.Message
	for _, g := range found {
		rule, session := gaps.Named(g.rule), gaps.SessionPrefix+r.occasion(now)
		if g.rule == gaps.Overdue {
			// The check-in that ends the silence starts from the same version.
			session += ".overdue"
		}
		alert := schemas.Alert{
			V: schemas.Version, Time: now, Received: now, Tenant: r.Tenant, Session: session, EventID: "cw.check-in",
			Agent: g.agent, Host: r.Host, User: r.User, Token: tokenName, Verified: r.Verified,
			Rule: rule.Name, Severity: rule.Severity, Title: rule.Title, Ruleset: ruleset,
			Evidence: schemas.Evidence{Reason: g.reason, Value: r.Host, ValueKind: "host", Details: map[string]string{gaps.MachineDetail: r.id()}},
		}
		alert.ID = schemas.AlertID(r.Tenant, session, rule.Name, g.agent, rule.Severity)
		args, err := json.Marshal(alert)
		if err != nil {
			return err
		}
		event := schemas.Event{Tenant: r.Tenant, Session: session, Kind: schemas.KindLate, Args: args}
		messages = append(messages, bus.Message{Key: bus.SessionKey(r.Tenant, session), Value: event.AppendJSON(nil)})
	}
	return in.bus.Publish(ctx, bus.Events, messages...)
}
