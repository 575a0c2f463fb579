package desk

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

// A view of a session holds at most this much. Events gives all of it.
const (
	maxEvents = 1000
	maxBytes  = 32 << 20
	maxAlerts = 1000
	ofSession = "WHERE tenant = ? AND session = ?"
)

// Session returns what an agent did. Of a long session it gives the events nearest to the gravest alerts.
// They count against the desk's memory until ctx ends.
func (d *Desk) Session(ctx context.Context, who auth.Token, tenant, id string) (*incident.Session, error) {
	tenant, err := oneTenant(who, tenant)
	if err != nil {
		return nil, err
	}
	session, err := ask(ctx, d, func(asking context.Context) (*incident.Session, error) {
		session, shown, err := d.outline(asking, tenant, id)
		if err != nil {
			return nil, err
		}
		var size int64
		for _, o := range shown {
			size += int64(o.Size)
		}
		if err := d.memory.Acquire(asking, size); err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { d.memory.Release(size) })
		return session, d.fill(asking, session, shown)
	})
	if err == nil {
		err = d.recordRead(ctx, who, tenant, "session.read", id, "")
	}
	if err != nil {
		return nil, err
	}
	return sessionFor(who, session), nil
}

// outline returns a session with its alerts, and the events to show of it.
func (d *Desk) outline(ctx context.Context, tenant, id string) (_ *incident.Session, shown []clickhouse.Outline, err error) {
	if len(id) > clickhouse.MaxSessionName {
		return nil, nil, invalid("a session whose id is longer than %d KiB cannot be read", clickhouse.MaxSessionName>>10)
	}
	session := &incident.Session{Tenant: tenant, ID: id, Steps: []schemas.Step{}}
	gravest := fmt.Sprintf("%s ORDER BY indexOf(['critical', 'warning', 'info'], severity), log_offset, id LIMIT %d", ofSession, maxAlerts)
	if session.Alerts, err = collect(d.db.Alerts(ctx, gravest, tenant, id)); err != nil {
		return nil, nil, err
	}
	all, err := d.db.Outlines(ctx, tenant, []string{id}, 0)
	if err != nil {
		return nil, nil, err
	}
	if len(all) == 0 {
		return nil, nil, fmt.Errorf("session %.80q %w in tenant %.80q", id, incident.ErrNotFound, tenant)
	}
	for _, o := range all {
		if !o.Judged && !o.Repeat {
			session.Unjudged++
		}
	}
	for _, at := range slices.Sorted(slices.Values(choose(all, session))) {
		shown = append(shown, all[at])
	}
	session.Omitted = len(all) - len(shown)
	return session, shown, nil
}

func (d *Desk) fill(ctx context.Context, session *incident.Session, shown []clickhouse.Outline) (err error) {
	if session.Events, err = collect(d.db.Outlined(ctx, session.Tenant, shown)); err != nil {
		return err
	}
	calls := map[string]bool{}
	for _, event := range session.Events {
		calls[event.CallID] = true
	}
	for finding, err := range d.db.Findings(ctx, ofSession+" AND `index` > 0 ORDER BY `index`, final DESC LIMIT 1 BY `index`", session.Tenant, session.ID) {
		if err != nil {
			return err
		}
		if finding.Step != nil && calls[finding.Step.CallID] {
			session.Steps = append(session.Steps, *finding.Step)
		}
	}
	return nil
}

// choose starts from the events that alerts name, and the session's first, and widens until a bound is met.
func choose(all []clickhouse.Outline, session *incident.Session) (chosen []int) {
	byEvent, byCall := map[string]int{}, map[string][]int{}
	for i, event := range all {
		byEvent[event.ID] = i
		if event.CallID != "" {
			byCall[event.CallID] = append(byCall[event.CallID], i)
		}
	}
	var queue []int
	for _, alert := range session.Alerts {
		for _, link := range slices.Concat([]schemas.Link{{EventID: alert.EventID, CallID: alert.CallID}}, alert.Evidence.Chain) {
			if !incident.Belongs(&alert) || link.Session != "" && link.Session != session.ID {
				continue
			}
			if at, found := byEvent[clickhouse.OutlineID(link.EventID)]; found {
				queue = append(queue, at)
			}
			call := clickhouse.OutlineID(link.CallID)
			queue = append(queue, byCall[call]...)
			delete(byCall, call)
		}
	}
	queue = append(queue, 0)
	var size uint64
	for met := make([]bool, len(all)); len(queue) > 0 && len(chosen) < maxEvents; queue = queue[1:] {
		at := queue[0]
		if at < 0 || at >= len(all) || met[at] {
			continue
		}
		met[at], queue = true, append(queue, at-1, at+1)
		if size+all[at].Size <= maxBytes {
			chosen, size = append(chosen, at), size+all[at].Size
		}
	}
	return chosen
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
