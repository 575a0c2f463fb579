package clickhouse

import (
	"context"
	"iter"

	"github.com/chainwatch/chainwatch/internal/audit"
)

// InsertAudit stores entries of the audit log. Storing one again is harmless.
func (db *DB) InsertAudit(ctx context.Context, entries []Logged[audit.Entry]) error {
	return insert(ctx, db, "audit_log", &auditRow{}, entries)
}

// Audit reads the view `audit`, as Events does.
func (db *DB) Audit(ctx context.Context, clauses string, args ...any) iter.Seq2[audit.Entry, error] {
	return read(ctx, db, "audit", &auditRow{audit.Entry{V: audit.Version}}, clauses, args)
}

type auditRow struct{ audit.Entry }

func (r *auditRow) columns() []column {
	return []column{
		{"tenant", &r.Tenant}, {"received", &r.Time}, {"id", &r.ID}, {"actor", &r.Actor}, {"actor_id", &r.ActorID},
		{"role", (*string)(&r.Role)}, {"action", &r.Action}, {"subject", &r.Subject}, {"detail", &r.Detail},
	}
}

func (r *auditRow) set(logged Logged[audit.Entry]) error {
	r.Entry = logged.Record
	_, r.Time = storableTimes(r.Time, r.Time)
	return nil
}

func (r *auditRow) get() (audit.Entry, error) { return r.Entry, nil }
