package scan

import (
	"encoding/binary"
	"encoding/json"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

// journal keeps all events whole in a temporary file, since only a later alert tells which of them are evidence.
// A session's records are a linked list, from its last to its first, and so are its alerts.
type journal struct {
	spill
	// These are reused from event to event.
	plain, packed []byte
}

// extent is a stretch of the journal.
type extent struct{ Place, Size uint64 }

// journalHead is what a session needs to find its records and to add one.
type journalHead struct {
	Last, LastAlert extent
	// Alerts counts those in the journal, by the rank of their severity.
	Alerts [4]int
}

// record indexes one event. It is binary, since all of a session's are read again, and few of the parts that they point to.
type record struct {
	before extent
	// event is compressed JSON, of size bytes when unpacked. step is JSON, or empty.
	event, step extent
	size, row   uint64
	id, callID  string
}

type alertRecord struct {
	Before extent
	Alert  schemas.Alert
}

// drawnStep leaves out of a step's JSON its features, which are costly to write and which no report shows.
type drawnStep struct {
	*schemas.Step
	Features struct{} `json:"features,omitzero"`
}

func (r *record) numbers() [8]*uint64 {
	return [...]*uint64{&r.before.Place, &r.before.Size, &r.event.Place, &r.event.Size, &r.step.Place, &r.step.Size, &r.size, &r.row}
}

func (r *record) encode(data []byte) []byte {
	for _, number := range r.numbers() {
		data = binary.AppendUvarint(data, *number)
	}
	return append(append(binary.AppendUvarint(data, uint64(len(r.id))), r.id...), r.callID...)
}

func (r *record) decode(data []byte) {
	next := func() uint64 {
		number, size := binary.Uvarint(data)
		data = data[size:]
		return number
	}
	for _, number := range r.numbers() {
		*number = next()
	}
	idSize := next()
	r.id, r.callID = string(data[:idSize]), string(data[idSize:])
}

func (j *journal) add(head *journalHead, event *schemas.Event, placed incident.Placed, alerts []schemas.Alert) (err error) {
	j.plain = event.AppendJSON(j.plain[:0])
	j.packed = s2.Encode(j.packed[:cap(j.packed)], j.plain)
	r := record{before: head.Last, size: uint64(len(j.plain)), row: uint64(placed.Row), id: event.ID, callID: event.CallID}
	r.event, err = j.write(j.packed)
	if placed.Step != nil && err == nil {
		r.step, err = j.writeJSON(drawnStep{Step: placed.Step})
	}
	for _, alert := range alerts {
		if count := &head.Alerts[alert.Severity.Rank()]; *count < incident.MaxViewAlerts && err == nil {
			head.LastAlert, err = j.writeJSON(alertRecord{head.LastAlert, alert})
			*count++
		}
	}
	if err == nil {
		head.Last, err = j.write(r.encode(j.plain[:0]))
	}
	return err
}

func (j *journal) write(data []byte) (extent, error) {
	place, err := j.append(data)
	return extent{place, uint64(len(data))}, err
}

func (j *journal) writeJSON(value any) (extent, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return extent{}, err
	}
	return j.write(data)
}

// readJSON leaves the value alone if the extent is empty.
func (j *journal) readJSON(at extent, value any) error {
	if at.Size == 0 {
		return nil
	}
	data, err := j.read(at.Place, at.Size)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, value)
}

// walk visits a session's records, the latest first.
func (j *journal) walk(head journalHead, visit func(record)) error {
	for r := (record{before: head.Last}); r.before.Size > 0; {
		data, err := j.read(r.before.Place, r.before.Size)
		if err != nil {
			return err
		}
		r.decode(data)
		visit(r)
	}
	return nil
}

// session returns the rows and alerts that the console would choose. It walks the records twice rather than hold them all.
func (j *journal) session(listed incident.Session, head journalHead) (_ *incident.Session, err error) {
	session := &incident.Session{Tenant: listed.Tenant, ID: listed.ID, Totals: listed.Totals}
	if session.Alerts, err = j.gravestAlerts(head); err != nil {
		return nil, err
	}
	index, err := j.index(head, session.Named())
	if err != nil {
		return nil, err
	}
	return session, j.loadRows(head, session, session.NearestRows(index))
}

func (j *journal) gravestAlerts(head journalHead) (all []schemas.Alert, _ error) {
	for at := head.LastAlert; at.Size > 0; {
		var r alertRecord
		if err := j.readJSON(at, &r); err != nil {
			return nil, err
		}
		all, at = append(all, r.Alert), r.Before
	}
	slices.Reverse(all)
	slices.SortStableFunc(all, func(a, b schemas.Alert) int { return b.Severity.Rank() - a.Severity.Rank() })
	return all[:min(len(all), incident.MaxViewAlerts)], nil
}

// index finds the rows of some links.
func (j *journal) index(head journalHead, links []schemas.Link) (*incident.RowIndex, error) {
	var wanted, index incident.RowIndex
	for _, link := range links {
		wanted.Add(link.EventID, link.CallID, 1)
	}
	return &index, j.walk(head, func(r record) {
		if wanted.Find(r.id, "")+wanted.Find("", r.callID) > 0 {
			index.Add(r.id, r.callID, int(r.row))
		}
	})
}

// loadRows adds to a session as many of the rows as it has room for.
func (j *journal) loadRows(head journalHead, session *incident.Session, rows []int) error {
	sizes := map[int]uint64{}
	for _, row := range rows {
		sizes[row] = 0
	}
	var records []record
	err := j.walk(head, func(r record) {
		if _, wanted := sizes[int(r.row)]; wanted {
			records = append(records, r)
			sizes[int(r.row)] += r.size
		}
	})
	fitting := incident.Fitting(rows, func(row int) uint64 { return sizes[row] })
	for _, r := range slices.Backward(records) {
		if err == nil && fitting[int(r.row)] {
			err = j.loadEvent(session, r)
		}
	}
	return err
}

func (j *journal) loadEvent(session *incident.Session, r record) error {
	var event schemas.Event
	body, err := j.read(r.event.Place, r.event.Size)
	if err == nil {
		body, err = s2.Decode(nil, body)
	}
	if err == nil {
		err = json.Unmarshal(body, &event)
	}
	placed := incident.Placed{Row: int(r.row)}
	if err == nil {
		err = j.readJSON(r.step, &placed.Step)
	}
	session.Add(&event, placed)
	return err
}
