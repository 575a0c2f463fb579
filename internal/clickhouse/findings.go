package clickhouse

import (
	"context"
	"encoding/json"
	"iter"
	"math"

	"github.com/chainwatch/chainwatch/schemas"
)

// InsertFindings stores findings with their alerts and targets. Storing one again is harmless.
// Of several findings on one event the first is kept, together with the alerts of all.
func (db *DB) InsertFindings(ctx context.Context, findings []Logged[schemas.Finding]) error {
	var alerts []Logged[schemas.Alert]
	fresh := make([]Logged[schemas.Finding], 0, len(findings))
	for _, finding := range findings {
		// The product's own events are no agent's activity, and count only if they revise a call.
		if f := &finding.Record; !f.Repeat && (!f.Kind.Reserved() || f.Step != nil) {
			fresh = append(fresh, finding)
		}
		for _, alert := range finding.Record.Alerts {
			if alert.Received.IsZero() {
				alert.Received = finding.Record.Received
			}
			alerts = append(alerts, Logged[schemas.Alert]{Record: alert, Offset: finding.Offset})
		}
	}
	// Alerts go first, so that whoever sees a finding can read its alerts.
	if err := insert(ctx, db, "alert_log", &alertRow{}, alerts); err != nil {
		return err
	}
	if err := db.insertTargets(ctx, fresh); err != nil {
		return err
	}
	return insert(ctx, db, "finding_log", &indexedRow{}, fresh)
}

// indexedRow is a finding that says whether its targets are stored.
type indexedRow struct {
	findingRow
	indexed bool
}

func (r *indexedRow) columns() []column {
	return append(r.findingRow.columns(), column{"indexed", &r.indexed})
}

func (r *indexedRow) set(logged Logged[schemas.Finding]) error {
	r.indexed = logged.Record.Targets != nil || logged.Record.Kind.Reserved()
	return r.findingRow.set(logged)
}

// Findings reads the view `findings`, as Events does. The findings come without their alerts and targets.
func (db *DB) Findings(ctx context.Context, clauses string, args ...any) iter.Seq2[schemas.Finding, error] {
	return read(ctx, db, "findings", &findingRow{}, clauses, args)
}

// Alerts reads the view `alerts`, as Events does.
func (db *DB) Alerts(ctx context.Context, clauses string, args ...any) iter.Seq2[schemas.Alert, error] {
	return read(ctx, db, "alerts", &alertRow{}, clauses, args)
}

type findingRow struct {
	schemas.Finding
	step     schemas.Step
	alerts   uint16
	index    uint32
	stage    uint8
	features []float64
	offset   uint64
}

func (r *findingRow) columns() []column {
	return []column{
		{"tenant", &r.Tenant}, {"session", &r.Session}, {"event_id", &r.EventID}, {"kind", (*string)(&r.Kind)},
		{"time", &r.Time}, {"received", &r.Received}, {"agent", &r.Agent}, {"host", &r.Host}, {"user", &r.User},
		{"token", &r.Token}, {"verified", &r.Verified}, {"block", &r.Block}, {"ask", &r.Ask}, {"fingerprint", &r.Fingerprint}, {"alerts", &r.alerts},
		{"index", &r.index}, {"call_id", &r.step.CallID}, {"server", &r.step.Server}, {"tool", &r.step.Tool},
		{"summary", &r.step.Summary}, {"category", (*string)(&r.step.Category)}, {"stage", &r.stage},
		{"confidence", &r.step.Confidence}, {"features", &r.features}, {"final", &r.step.Final},
		{"log_offset", &r.offset},
	}
}

func (r *findingRow) set(logged Logged[schemas.Finding]) error {
	f := logged.Record
	*r = findingRow{Finding: f, alerts: uint16(min(len(f.Alerts), math.MaxUint16)), offset: logged.Offset}
	r.Time, r.Received = storableTimes(f.Time, f.Received)
	if f.Step != nil {
		r.step, r.index, r.stage, r.features = *f.Step, uint32(f.Step.Index), uint8(f.Step.Stage), f.Step.Features[:]
	}
	return nil
}

func (r *findingRow) get() (schemas.Finding, error) {
	f := r.Finding
	f.V = schemas.Version
	if len(r.features) > 0 {
		f.Step = new(r.step)
		f.Step.Index, f.Step.Stage = int(r.index), schemas.Stage(r.stage)
		copy(f.Step.Features[:], r.features)
	}
	return f, nil
}

type alertRow struct {
	schemas.Alert
	version  uint16
	stage    uint8
	evidence string
	offset   uint64
}

func (r *alertRow) columns() []column {
	return []column{
		{"tenant", &r.Tenant}, {"severity", (*string)(&r.Severity)}, {"session", &r.Session}, {"id", &r.ID}, {"v", &r.version},
		{"time", &r.Time}, {"received", &r.Received}, {"agent", &r.Agent}, {"host", &r.Host}, {"user", &r.User},
		{"token", &r.Token}, {"verified", &r.Verified}, {"event_id", &r.EventID}, {"call_id", &r.CallID}, {"server", &r.Server}, {"tool", &r.Tool},
		{"rule", &r.Rule}, {"title", &r.Title}, {"ruleset", &r.Ruleset}, {"stage", &r.stage}, {"class", &r.Class},
		{"references", &r.References}, {"review", &r.Review}, {"shadow", &r.Shadow}, {"group", &r.Group},
		{"score", &r.Score}, {"evidence", &r.evidence}, {"log_offset", &r.offset},
	}
}

func (r *alertRow) set(logged Logged[schemas.Alert]) error {
	a := logged.Record
	evidence, err := json.Marshal(a.Evidence)
	*r = alertRow{Alert: a, version: uint16(a.V), stage: uint8(a.Stage), evidence: string(evidence), offset: logged.Offset}
	r.Time, r.Received = storableTimes(a.Time, a.Received)
	return err
}

func (r *alertRow) get() (schemas.Alert, error) {
	a := r.Alert
	a.V, a.Stage = int(r.version), schemas.Stage(r.stage)
	if len(a.References) == 0 {
		a.References = nil
	}
	err := json.Unmarshal([]byte(r.evidence), &a.Evidence)
	return a, err
}
