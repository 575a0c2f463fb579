package clickhouse

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

// InsertUpdates stores changes of incidents, with the alert, triage or note that caused each. Storing one again is harmless.
func (db *DB) InsertUpdates(ctx context.Context, updates []Logged[incident.Update]) error {
	var alerts, triage []Logged[incident.Update]
	latest := map[string]Logged[incident.Update]{}
	for _, update := range updates {
		if update.Record.Alert != nil {
			alerts = append(alerts, update)
		}
		if update.Record.Triage != nil || update.Record.Note != nil {
			triage = append(triage, update)
		}
		if changed := &update.Record.Incident; changed.Revision > latest[changed.ID].Record.Incident.Revision {
			latest[changed.ID] = update
		}
	}
	if err := insert(ctx, db, "incident_alert_log", &memberRow{}, alerts); err != nil {
		return err
	}
	if err := insert(ctx, db, "triage_log", &triageRow{}, triage); err != nil {
		return err
	}
	return insert(ctx, db, "incident_log", &incidentRow{}, slices.Collect(maps.Values(latest)))
}

// Incidents reads the view `incidents`, as Events does.
func (db *DB) Incidents(ctx context.Context, clauses string, args ...any) iter.Seq2[incident.Incident, error] {
	return read(ctx, db, "incidents", &documentRow{}, clauses, args)
}

type documentRow struct{ document string }

func (r *documentRow) columns() []column { return []column{{"document", &r.document}} }

func (r *documentRow) get() (found incident.Incident, err error) {
	err = json.Unmarshal([]byte(r.document), &found)
	return found, err
}

type incidentRow struct {
	incident.Incident
	lead                             schemas.Alert
	triage                           incident.Triage
	revision, sessions, alerts, held uint32
	rules                            []string
	document                         string
}

func (r *incidentRow) columns() []column {
	return []column{
		{"tenant", &r.Tenant}, {"id", &r.ID}, {"revision", &r.revision}, {"state", (*string)(&r.State)},
		{"severity", (*string)(&r.Severity)}, {"title", &r.Title}, {"summary", &r.Summary}, {"group", &r.Group},
		{"sessions", &r.Sessions}, {"session_count", &r.sessions}, {"rules", &r.rules}, {"references", &r.References},
		{"review", &r.Review}, {"received", &r.Opened}, {"updated", &r.Updated}, {"alert_count", &r.alerts}, {"held_count", &r.held},
		{"rule", &r.lead.Rule}, {"session", &r.lead.Session}, {"agent", &r.Agent}, {"server", &r.lead.Server}, {"tool", &r.lead.Tool},
		{"value", &r.lead.Evidence.Value}, {"triaged_by", &r.triage.By}, {"triaged_at", &r.triage.At}, {"document", &r.document},
	}
}

func (r *incidentRow) set(logged Logged[incident.Update]) error {
	i := logged.Record.Incident
	document, err := json.Marshal(i)
	*r = incidentRow{
		Incident: i, lead: i.Lead(), triage: i.LastTriage(), rules: slices.Collect(maps.Keys(i.Rules)), document: string(document),
		revision: uint32(i.Revision), sessions: uint32(i.SessionCount), alerts: uint32(i.AlertCount), held: uint32(i.HeldCount),
	}
	for _, entry := range i.Alerts {
		r.rules = append(r.rules, entry.Rule)
	}
	slices.Sort(r.rules)
	r.rules = slices.Compact(r.rules)
	r.Updated, r.Opened = storableTimes(i.Updated, i.Opened)
	if r.triage.At.IsZero() {
		r.triage.At = time.Unix(0, 0)
	}
	return err
}

type memberRow struct {
	schemas.Alert
	incident string
	hold     incident.Hold
}

func (r *memberRow) columns() []column {
	return []column{
		{"tenant", &r.Tenant}, {"incident", &r.incident}, {"alert", &r.ID}, {"session", &r.Session}, {"rule", &r.Rule},
		{"severity", (*string)(&r.Severity)}, {"received", &r.Received}, {"suppression", &r.hold.Suppression}, {"held_reason", &r.hold.Reason},
	}
}

func (r *memberRow) set(logged Logged[incident.Update]) error {
	entry := logged.Record.Alert
	*r = memberRow{Alert: entry.Alert, incident: logged.Record.Incident.ID}
	_, r.Received = storableTimes(entry.Time, incident.ReceivedAt(&entry.Alert))
	if entry.Held != nil {
		r.hold = *entry.Held
	}
	return nil
}

type triageRow struct {
	incident.Triage
	tenant string
}

func (r *triageRow) columns() []column {
	return []column{
		{"tenant", &r.tenant}, {"incident", &r.Incident}, {"id", &r.ID}, {"state", (*string)(&r.State)},
		{"author", &r.By}, {"received", &r.At}, {"note", &r.Note},
	}
}

func (r *triageRow) set(logged Logged[incident.Update]) error {
	*r = triageRow{*cmp.Or(logged.Record.Triage, logged.Record.Note), logged.Record.Incident.Tenant}
	_, r.At = storableTimes(r.At, r.At)
	return nil
}
