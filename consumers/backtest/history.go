package backtest

import (
	"context"
	"fmt"
	"slices"

	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/incident"
)

// A batch is closed once it has passed one of these. Its names go into a query, whose text ClickHouse limits.
const (
	batchSessions  = 500
	batchEvents    = 20_000
	batchNameBytes = 48 << 10
)

// batch names some sessions of one tenant.
type batch struct {
	tenant            string
	sessions          []string
	events, nameBytes int
}

// batches counts in the report the sessions whose names are too long to ask for.
func (b Backtest) batches(ctx context.Context, report *Report) ([]*batch, error) {
	rows, err := b.DB.Query(ctx, `SELECT tenant, session, toInt64(count()) FROM event_log
		WHERE received >= ? AND (? = '' OR tenant = ?) AND (? = '' OR session = ?) GROUP BY tenant, session ORDER BY tenant, session`,
		b.Since, b.Tenant, b.Tenant, b.Session, b.Session)
	if err != nil {
		return nil, fmt.Errorf("list the sessions: %w", err)
	}
	defer rows.Close()
	var batches []*batch
	var open *batch
	for rows.Next() {
		var tenant, name string
		var events int64
		if err := rows.Scan(&tenant, &name, &events); err != nil {
			return nil, err
		}
		if len(name) > clickhouse.MaxSessionName {
			report.Incomplete++
			continue
		}
		if open == nil || open.tenant != tenant || len(open.sessions) >= batchSessions || open.events >= batchEvents || open.nameBytes >= batchNameBytes {
			open = &batch{tenant: tenant}
			batches = append(batches, open)
		}
		open.sessions, open.events, open.nameBytes = append(open.sessions, name), open.events+int(events), open.nameBytes+len(name)
	}
	return batches, rows.Err()
}

const inBatch = "WHERE tenant = ? AND session IN ? "

// replay reads findings before alerts, which are stored in the other order. A finding's alerts are then never missing.
func (b Backtest) replay(ctx context.Context, batch *batch) ([]*session, error) {
	list, named := make([]*session, len(batch.sessions)), map[string]*session{}
	for i, name := range batch.sessions {
		list[i] = &session{name: batch.tenant + "/" + name, judged: map[string]int{}, compared: map[string]bool{}, triage: map[string]incident.State{}}
		named[name] = list[i]
	}
	var name, id string
	var index uint32
	var state incident.State
	err := b.each(ctx, "SELECT session, event_id, `index` FROM findings "+inBatch, batch, []any{&name, &id, &index}, func() {
		named[name].judged[id] = int(index)
	})
	if err != nil {
		return nil, err
	}
	for alert, err := range b.DB.Alerts(ctx, inBatch+"ORDER BY log_offset, id", batch.tenant, batch.sessions) {
		if err != nil {
			return nil, err
		}
		named[alert.Session].stored = append(named[alert.Session].stored, alert)
	}
	verdicts := "SELECT a.session, a.alert, i.state FROM (SELECT tenant, session, alert, incident FROM incident_alerts " + inBatch + `) AS a
		JOIN (SELECT tenant, id, state FROM incidents WHERE state IN ('true_positive', 'false_positive')) AS i
		ON a.tenant = i.tenant AND a.incident = i.id`
	if err := b.each(ctx, verdicts, batch, []any{&name, &id, (*string)(&state)}, func() { named[name].triage[id] = state }); err != nil {
		return nil, err
	}
	outlines, err := b.DB.Outlines(ctx, batch.tenant, batch.sessions, 0)
	if err != nil {
		return nil, err
	}
	// An event that no worker has judged may be one that kills the process, and is not even fetched.
	outlines = slices.DeleteFunc(outlines, func(o clickhouse.Outline) bool {
		if !o.Judged && !o.Repeat {
			named[o.Session].skipped = append(named[o.Session].skipped, o.ID)
		}
		return !o.Judged
	})
	var current *replay
	for event, err := range b.DB.Outlined(ctx, batch.tenant, outlines) {
		if err != nil {
			return nil, err
		}
		if s := named[event.Session]; current == nil || current.session != s {
			current = &replay{session: s, engine: b.Engine}
		}
		current.take(&event)
	}
	return list, nil
}

// each scans the rows of a query about a batch, and calls take after each.
func (b Backtest) each(ctx context.Context, query string, batch *batch, into []any, take func()) error {
	rows, err := b.DB.Query(ctx, query, batch.tenant, batch.sessions)
	if err != nil {
		return fmt.Errorf("read the history: %w", err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		take()
	}
	return rows.Err()
}
