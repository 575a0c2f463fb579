package scan

import (
	"encoding/json"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

// journal keeps all events whole in a temporary file, since only a later alert tells which of them are evidence.
// A session's records are chained from its last to its first.
type journal struct{ spill }

// extent is a stretch of the journal.
type extent struct{ Place, Size uint64 }

// thread is what a session needs to find its records and to add one.
type thread struct {
	Last extent
	// Alerts counts those in the journal, by the rank of their severity.
	Alerts [4]int
}

// record describes one event. Its compressed JSON and its step lie apart, since few are read again.
type record struct {
	Before, Body, Step extent
	ID, CallID         string
	Size               uint64
	Row                int
	Alerts             []schemas.Alert `json:",omitzero"`
}

func (j *journal) add(t *thread, event *schemas.Event, placed incident.Placed, alerts []schemas.Alert) (err error) {
	body := event.AppendJSON(nil)
	r := record{Before: t.Last, ID: event.ID, CallID: event.CallID, Size: uint64(len(body)), Row: placed.Row}
	for _, alert := range alerts {
		if kept := &t.Alerts[alert.Severity.Rank()]; *kept < incident.MaxViewAlerts {
			r.Alerts, *kept = append(r.Alerts, alert), *kept+1
		}
	}
	if r.Body, err = j.write(s2.Encode(nil, body)); err != nil {
		return err
	}
	if r.Step, err = j.writeJSON(placed.Step); err != nil {
		return err
	}
	t.Last, err = j.writeJSON(r)
	return err
}

func (j *journal) writeJSON(value any) (extent, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return extent{}, err
	}
	return j.write(data)
}

func (j *journal) readJSON(at extent, value any) error {
	data, err := j.read(at.Place, at.Size)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, value)
}

func (j *journal) write(data []byte) (extent, error) {
	place, err := j.append(data)
	return extent{place, uint64(len(data))}, err
}

// walk visits a session's records, the latest first.
func (j *journal) walk(t thread, visit func(*record)) error {
	for at := t.Last; at.Size > 0; {
		var r record
		if err := j.readJSON(at, &r); err != nil {
			return err
		}
		visit(&r)
		at = r.Before
	}
	return nil
}

// session returns the rows and alerts that the console would choose. It walks the records three times rather than hold them all.
func (j *journal) session(listed incident.Session, t thread) (*incident.Session, error) {
	session := &incident.Session{Tenant: listed.Tenant, ID: listed.ID, Totals: listed.Totals}
	if err := j.walk(t, func(r *record) { session.Alerts = append(session.Alerts, r.Alerts...) }); err != nil {
		return nil, err
	}
	slices.Reverse(session.Alerts)
	slices.SortStableFunc(session.Alerts, func(a, b schemas.Alert) int { return b.Severity.Rank() - a.Severity.Rank() })
	session.Alerts = session.Alerts[:min(len(session.Alerts), incident.MaxViewAlerts)]

	var named, index incident.RowIndex
	for _, link := range session.Named() {
		named.Add(link.EventID, link.CallID, 1)
	}
	err := j.walk(t, func(r *record) {
		if named.Find(r.ID, "")+named.Find("", r.CallID) > 0 {
			index.Add(r.ID, r.CallID, r.Row)
		}
	})
	if err != nil {
		return nil, err
	}

	rows, sizes := session.NearestRows(&index), map[int]uint64{}
	for _, row := range rows {
		sizes[row] = 0
	}
	var records []*record
	err = j.walk(t, func(r *record) {
		if _, near := sizes[r.Row]; near {
			records, sizes[r.Row] = append(records, r), sizes[r.Row]+r.Size
		}
	})
	fitting := incident.Fitting(rows, func(row int) uint64 { return sizes[row] })
	for _, r := range slices.Backward(records) {
		if err == nil && fitting[r.Row] {
			err = j.load(session, r)
		}
	}
	return session, err
}

func (j *journal) load(session *incident.Session, r *record) error {
	var event schemas.Event
	body, err := j.read(r.Body.Place, r.Body.Size)
	if err == nil {
		body, err = s2.Decode(nil, body)
	}
	if err == nil {
		err = json.Unmarshal(body, &event)
	}
	placed := incident.Placed{Row: r.Row}
	if err == nil {
		err = j.readJSON(r.Step, &placed.Step)
	}
	session.Add(&event, placed)
	return err
}
