package desk

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"

	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// A page is closed at pageRows or at maxBytes.
	pageRows = 200
	// maxEvents bounds the answer to a request that names no page.
	maxEvents = 1000
)

// outline is a whole session without its content. Its methods pick events, and return their positions.
type outline struct {
	session *incident.Session
	// events and placed have an element for each event.
	events []clickhouse.Outline
	placed []incident.Placed
	index  incident.RowIndex
	// sizes has the bytes of each row, by its number, and starts the number of each page's first row.
	sizes  []uint64
	starts []int
}

// newOutline takes the steps by the ids of their events.
func newOutline(session *incident.Session, events []clickhouse.Outline, steps map[string]*schemas.Step) *outline {
	o := &outline{session: session, events: events, placed: make([]incident.Placed, len(events)), sizes: make([]uint64, len(events)+1), starts: []int{1}}
	layout := incident.Layout{Totals: session.Totals}
	for i, e := range events {
		if !e.Judged && !e.Repeat {
			session.Unjudged++
		}
		o.placed[i] = layout.Place(&schemas.Event{Kind: schemas.Kind(e.Kind), CallID: e.CallID, Time: e.Time}, steps[e.ID], e.Repeat)
		o.index.Add(e.ID, e.CallID, o.placed[i].Row)
		o.sizes[o.placed[i].Row] += e.Size
	}
	var size uint64
	for row := 1; row <= layout.Totals.Rows; row++ {
		if held := row - o.starts[len(o.starts)-1]; held == pageRows || held > 0 && size+o.sizes[row] > maxBytes {
			o.starts, size = append(o.starts, row), 0
		}
		size += o.sizes[row]
	}
	session.Totals, session.Pages = layout.Totals, len(o.starts)
	return o
}

// place names a row by one of its fields.
type place struct {
	event, callID string
	call          int
}

func placeIn(query url.Values) (place, error) {
	at := place{event: query.Get("event"), callID: query.Get("call_id")}
	if call := query.Get("call"); call != "" {
		if at.call, _ = strconv.Atoi(call); at.call < 1 {
			return at, invalid("call is %.40q, not a number from 1", call)
		}
	}
	return at, nil
}

// find notes the row at a place, and its page.
func (o *outline) find(at place) error {
	row := o.index.Find(at.event, at.callID)
	if i := slices.IndexFunc(o.placed, func(p incident.Placed) bool { return p.Step != nil && p.Step.Index == at.call }); i >= 0 && row == 0 {
		row = o.placed[i].Row
	}
	if row == 0 {
		return ErrNoRow
	}
	o.session.At = row
	o.session.Page, _ = slices.BinarySearch(o.starts, row+1)
	return nil
}

func (o *outline) inRows(wanted func(row int) bool) (positions []int) {
	for i, p := range o.placed {
		if p.Row > 0 && wanted(p.Row) {
			positions = append(positions, i)
		}
	}
	return positions
}

func (o *outline) row(at place) ([]int, error) {
	err := o.find(at)
	return o.inRows(func(row int) bool { return row == o.session.At }), err
}

func (o *outline) pageOf(at place) ([]int, error) {
	if err := o.find(at); err != nil {
		return nil, err
	}
	return o.page(o.session.Page)
}

func (o *outline) page(number int) ([]int, error) {
	if number > len(o.starts) {
		return nil, fmt.Errorf("page %d %w: the session's last is %d", number, incident.ErrNotFound, len(o.starts))
	}
	o.session.Page = number
	return o.inRows(func(row int) bool {
		return row >= o.starts[number-1] && (number == len(o.starts) || row < o.starts[number])
	}), nil
}

func (o *outline) nearestRows() ([]int, error) {
	rows := incident.Fitting(o.session.NearestRows(&o.index), func(row int) uint64 { return o.sizes[row] })
	return o.inRows(func(row int) bool { return rows[row] }), nil
}

// nearestEvents starts from the events that alerts name, and the session's first, and widens until a bound is met.
// It may part a call from its result, and stays for the programs that rely on its choice.
func (o *outline) nearestEvents() (chosen []int, _ error) {
	byEvent, byCall := map[string]int{}, map[string][]int{}
	for i, event := range o.events {
		byEvent[event.ID] = i
		if event.CallID != "" {
			byCall[event.CallID] = append(byCall[event.CallID], i)
		}
	}
	var named []int
	for _, link := range o.session.Named() {
		if at, found := byEvent[clickhouse.OutlineID(link.EventID)]; found {
			named = append(named, at)
		}
		call := clickhouse.OutlineID(link.CallID)
		named = append(named, byCall[call]...)
		delete(byCall, call)
	}
	var size uint64
	for at := range incident.Outward(append(named, 0), 0, len(o.events)-1) {
		if size+o.events[at].Size <= maxBytes {
			chosen, size = append(chosen, at), size+o.events[at].Size
		}
		if len(chosen) == maxEvents {
			break
		}
	}
	return chosen, nil
}
