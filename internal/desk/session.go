package desk

import (
	"context"
	"fmt"
	"iter"
	"net/url"
	"slices"
	"strconv"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	maxBytes  = incident.MaxViewBytes
	ofSession = "WHERE tenant = ? AND session = ?"
	gravest   = ofSession + " ORDER BY indexOf(['critical', 'warning', 'info'], severity), log_offset, id"
)

// ErrNoRow says that a session is stored, but not the event or call that was asked for.
var ErrNoRow = fmt.Errorf("that event or call is %w in the session", incident.ErrNotFound)

// Session returns a part of what an agent did, which counts against the desk's memory until ctx ends.
// The API's OpenAPI file describes the query.
func (d *Desk) Session(ctx context.Context, who auth.Token, query url.Values) (*incident.Session, error) {
	at, err := placeIn(query)
	if err != nil {
		return nil, err
	}
	page, pick := query.Get("page"), (*outline).nearestEvents
	switch number, _ := strconv.Atoi(page); {
	case page != "" && at != place{}:
		return nil, invalid("ask for a page, or for an event or a call, but not for both")
	case at != place{}:
		pick = func(o *outline) ([]int, error) { return o.pageOf(at) }
	case page == incident.NearAlerts:
		pick = (*outline).nearestRows
	case number > 0:
		pick = func(o *outline) ([]int, error) { return o.page(number) }
	case page != "":
		return nil, invalid("page is %.40q, not a number from 1 or %q", page, incident.NearAlerts)
	}
	return d.readSession(ctx, who, query, pick)
}

// SessionRow is Session for one call with its result, or one other event.
func (d *Desk) SessionRow(ctx context.Context, who auth.Token, query url.Values) (*incident.Session, error) {
	at, err := placeIn(query)
	if err != nil {
		return nil, err
	}
	if at == (place{}) {
		return nil, invalid("name the row by event, call or call_id")
	}
	return d.readSession(ctx, who, query, func(o *outline) ([]int, error) { return o.row(at) })
}

// readSession reads the events whose positions pick gives.
func (d *Desk) readSession(ctx context.Context, who auth.Token, query url.Values, pick func(*outline) ([]int, error)) (*incident.Session, error) {
	tenant, err := oneTenant(who, query.Get("tenant"))
	if err != nil {
		return nil, err
	}
	id := query.Get("id")
	session, err := ask(ctx, d, func(asking context.Context) (*incident.Session, error) {
		o, err := d.outline(asking, tenant, id)
		if err != nil {
			return nil, err
		}
		shown, err := pick(o)
		if err != nil {
			return nil, err
		}
		var size int64
		for _, at := range shown {
			size += int64(o.events[at].Size)
		}
		if err := d.memory.Acquire(asking, size); err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { d.memory.Release(size) })
		return o.session, d.fill(asking, o, slices.Sorted(slices.Values(shown)))
	})
	if err == nil {
		err = d.recordRead(ctx, who, tenant, "session.read", id, "")
	}
	if err != nil {
		return nil, err
	}
	return sessionFor(who, session), nil
}

// outline reads all of a session but its content.
func (d *Desk) outline(ctx context.Context, tenant, id string) (*outline, error) {
	if len(id) > clickhouse.MaxSessionName {
		return nil, invalid("a session whose id is longer than %d KiB cannot be read", clickhouse.MaxSessionName>>10)
	}
	events, err := d.db.Outlines(ctx, tenant, []string{id}, 0)
	if err != nil {
		return nil, err
	}
	if len(events) == 0 {
		return nil, fmt.Errorf("session %.80q %w in tenant %.80q", id, incident.ErrNotFound, tenant)
	}
	session := &incident.Session{Tenant: tenant, ID: id, Events: []schemas.Event{}, Steps: []schemas.Step{}}
	if session.Alerts, err = collect(d.db.Alerts(ctx, gravest+" LIMIT ?", tenant, id, incident.MaxViewAlerts)); err != nil {
		return nil, err
	}
	if session.Totals.Alerts, session.Totals.Critical, session.Totals.Warning, err = d.db.AlertCounts(ctx, tenant, id); err != nil {
		return nil, err
	}
	steps := map[string]*schemas.Step{}
	for finding, err := range d.db.Findings(ctx, ofSession+" AND `index` > 0 ORDER BY `index`, final DESC, log_offset DESC", tenant, id) {
		if err != nil {
			return nil, err
		}
		steps[clickhouse.OutlineID(finding.EventID)] = finding.Step
		if step, n := finding.Step, len(session.Steps); step != nil && (n == 0 || session.Steps[n-1].Index != step.Index) {
			session.Steps = append(session.Steps, *step)
		}
	}
	return newOutline(session, events, steps), nil
}

// fill reads the events at some positions, and drops the steps of all others.
func (d *Desk) fill(ctx context.Context, o *outline, shown []int) error {
	session, wanted := o.session, make([]clickhouse.Outline, len(shown))
	for i, at := range shown {
		wanted[i] = o.events[at]
	}
	session.Omitted = len(o.events) - len(shown)
	calls, indexes := map[string]bool{}, map[int]bool{}
	for event, err := range d.db.Outlined(ctx, session.Tenant, wanted) {
		if err != nil {
			return err
		}
		// An event may have expired since it was listed.
		for len(shown) > 1 && o.events[shown[0]].ID != clickhouse.OutlineID(event.ID) {
			shown = shown[1:]
		}
		placed := o.placed[shown[0]]
		session.Add(&event, placed)
		if calls[event.CallID] = true; placed.Step != nil {
			indexes[placed.Step.Index] = true
		}
		shown = shown[min(1, len(shown)-1):]
	}
	session.Steps = slices.DeleteFunc(session.Steps, func(s schemas.Step) bool { return !calls[s.CallID] || session.Page > 0 && !indexes[s.Index] })
	if session.Page == 0 || session.Totals.Alerts <= len(session.Alerts) {
		return nil
	}
	// A page has the alerts of its own rows, even if they are not among the session's gravest.
	index := session.Index()
	for alert, err := range d.db.Alerts(ctx, gravest+" OFFSET ?", session.Tenant, session.ID, len(session.Alerts)) {
		if err != nil || len(session.Alerts) == 2*incident.MaxViewAlerts {
			return err
		}
		if index.Find(alert.EventID, alert.CallID) > 0 {
			session.Alerts = append(session.Alerts, alert)
		}
	}
	return nil
}

// Events yields all that emitters sent of a session, in order. The deadline holds for each few MiB.
func (d *Desk) Events(ctx context.Context, who auth.Token, tenant, id string) (iter.Seq2[schemas.Event, error], error) {
	tenant, err := oneTenant(who, tenant)
	if err != nil {
		return nil, err
	}
	all, err := ask(ctx, d, func(ctx context.Context) ([]clickhouse.Outline, error) {
		return d.db.Outlines(ctx, tenant, []string{id}, 0)
	})
	all = slices.DeleteFunc(all, func(o clickhouse.Outline) bool { return schemas.Kind(o.Kind).Reserved() })
	if len(all) > 0 {
		err = d.recordRead(ctx, who, tenant, "session.export", id, fmt.Sprintf("%d events", len(all)))
	}
	return func(yield func(schemas.Event, error) bool) {
		for page := range clickhouse.Pages(all) {
			events, err := ask(ctx, d, func(ctx context.Context) ([]schemas.Event, error) { return collect(d.db.Outlined(ctx, tenant, page)) })
			if err != nil {
				yield(schemas.Event{}, err)
				return
			}
			for _, event := range events {
				if !yield(event, nil) {
					return
				}
			}
		}
	}, err
}

func collect[T any](records iter.Seq2[T, error]) ([]T, error) {
	all := []T{}
	for record, err := range records {
		if err != nil {
			return nil, err
		}
		all = append(all, record)
	}
	return all, nil
}
