package clickhouse

import (
	"context"
	"encoding/json"
	"iter"

	"github.com/chainwatch/chainwatch/schemas"
)

// InsertEvents stores events, and adds their tool lists to the inventory. Storing one again is harmless.
func (db *DB) InsertEvents(ctx context.Context, events []Logged[schemas.Event]) error {
	if err := db.insertListings(ctx, events); err != nil {
		return err
	}
	return insert(ctx, db, "event_log", &listedRow{}, events)
}

// listedRow is an event that the inventory knows of.
type listedRow struct{ eventRow }

func (r *listedRow) columns() []column {
	return append(r.eventRow.columns(), column{"listed", new(true)})
}

// Events reads the view `events`. The clauses follow its name, as in "WHERE session = ? ORDER BY log_offset".
func (db *DB) Events(ctx context.Context, clauses string, args ...any) iter.Seq2[schemas.Event, error] {
	return read(ctx, db, "events", &eventRow{}, clauses, args)
}

type eventRow struct {
	schemas.Event
	version, partition         uint16
	offset                     uint64
	args, result, tools, extra string
}

func (r *eventRow) columns() []column {
	return []column{
		{"tenant", &r.Tenant}, {"session", &r.Session}, {"id", &r.ID}, {"v", &r.version}, {"kind", (*string)(&r.Kind)},
		{"time", &r.Time}, {"received", &r.Received},
		{"agent", &r.Agent}, {"host", &r.Host}, {"user", &r.User}, {"token", &r.Token}, {"verified", &r.Verified}, {"cwd", &r.Cwd}, {"source", &r.Source},
		{"subagent", &r.Subagent}, {"parent_session", &r.ParentSession}, {"seq", &r.Seq},
		{"text", &r.Text}, {"origin", &r.Origin},
		{"call_id", &r.CallID}, {"server", &r.Server}, {"server_id", &r.ServerID}, {"tool", &r.Tool},
		{"args", &r.args}, {"result", &r.result}, {"is_error", &r.IsError}, {"outcome", &r.Outcome},
		{"tools", &r.tools}, {"instructions", &r.Instructions},
		{"truncated", &r.Truncated}, {"attrs", &r.Attrs}, {"extra", &r.extra},
		{"log_partition", &r.partition}, {"log_offset", &r.offset},
	}
}

func (r *eventRow) set(logged Logged[schemas.Event]) error {
	e := logged.Record
	*r = eventRow{
		Event: e, version: uint16(max(e.V, 1)), partition: uint16(logged.Partition), offset: logged.Offset,
		args: string(e.Args), result: string(e.Result), tools: string(e.Tools),
	}
	r.Time, r.Received = storableTimes(e.Time, e.Received)
	if len(e.Extra) == 0 {
		return nil
	}
	extra, err := json.Marshal(e.Extra)
	r.extra = string(extra)
	return err
}

func (r *eventRow) get() (schemas.Event, error) {
	e := r.Event
	e.V, e.Args, e.Result, e.Tools = int(r.version), rawJSON(r.args), rawJSON(r.result), rawJSON(r.tools)
	if len(e.Attrs) == 0 {
		e.Attrs = nil
	}
	if r.extra == "" {
		return e, nil
	}
	err := json.Unmarshal([]byte(r.extra), &e.Extra)
	return e, err
}

func rawJSON(text string) json.RawMessage {
	if text == "" {
		return nil
	}
	return json.RawMessage(text)
}
