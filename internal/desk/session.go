package desk

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

// A view of a session holds at most this much. Events gives all of it.
const (
	maxEvents = 1000
	maxBytes  = 64 << 20
	maxAlerts = 1000
	ofSession = "WHERE tenant = ? AND session = ?"
)

// Session returns what an agent did. Of a long session it gives the events nearest to the gravest alerts.
func (d *Desk) Session(ctx context.Context, who auth.Token, tenant, id string) (*incident.Session, error) {
	tenant, err := oneTenant(who, tenant)
	if err != nil {
		return nil, err
	}
	session := &incident.Session{Tenant: tenant, ID: id, Steps: []schemas.Step{}}
	gravest := fmt.Sprintf("%s ORDER BY indexOf(['critical', 'warning', 'info'], severity), log_offset, id LIMIT %d", ofSession, maxAlerts)
	if session.Alerts, err = collect(d.db.Alerts(ctx, gravest, tenant, id)); err != nil {
		return nil, err
	}
	var all []outline
	if err := d.db.Select(ctx, &all, `SELECT log_offset, id, call_id, byteSize(text, args, result, tools, instructions) AS size
		FROM events `+ofSession+` ORDER BY log_offset`, tenant, id); err != nil {
		return nil, err
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("session %.80q %w in tenant %.80q", id, incident.ErrNotFound, tenant)
	}
	offsets := choose(all, session)
	session.Omitted = len(all) - len(offsets)
	if session.Events, err = collect(d.db.Events(ctx, ofSession+" AND has(?, log_offset) ORDER BY log_offset", tenant, id, offsets)); err != nil {
		return nil, err
	}
	shown := map[string]bool{}
	for _, event := range session.Events {
		shown[event.CallID] = true
	}
	for finding, err := range d.db.Findings(ctx, ofSession+" AND `index` > 0 ORDER BY `index`, final DESC LIMIT 1 BY `index`", tenant, id) {
		if err != nil {
			return nil, err
		}
		if finding.Step != nil && shown[finding.Step.CallID] {
			session.Steps = append(session.Steps, *finding.Step)
		}
	}
	return session, nil
}

// outline is what it takes to decide whether an event is shown.
type outline struct {
	Offset uint64 `ch:"log_offset"`
	ID     string `ch:"id"`
	CallID string `ch:"call_id"`
	Size   uint64 `ch:"size"`
}

// choose starts from the events that alerts name, and the session's first, and widens until a bound is met.
func choose(all []outline, session *incident.Session) []uint64 {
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
			if at, found := byEvent[link.EventID]; found {
				queue = append(queue, at)
			}
			queue = append(queue, byCall[link.CallID]...)
			delete(byCall, link.CallID)
		}
	}
	queue = append(queue, 0)
	var offsets []uint64
	var size uint64
	for met := make([]bool, len(all)); len(queue) > 0 && len(offsets) < maxEvents; queue = queue[1:] {
		at := queue[0]
		if at < 0 || at >= len(all) || met[at] {
			continue
		}
		met[at], queue = true, append(queue, at-1, at+1)
		if size+all[at].Size <= maxBytes {
			offsets, size = append(offsets, all[at].Offset), size+all[at].Size
		}
	}
	return offsets
}

// Events yields all that emitters sent of a session, in order.
func (d *Desk) Events(ctx context.Context, who auth.Token, tenant, id string) (iter.Seq2[schemas.Event, error], error) {
	tenant, err := oneTenant(who, tenant)
	if err != nil {
		return nil, err
	}
	return d.db.Events(ctx, ofSession+" AND NOT startsWith(kind, 'cw.') ORDER BY log_offset", tenant, id), nil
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
