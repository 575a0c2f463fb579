package desk

import (
	"context"
	"fmt"
	"time"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/eraser"
	"github.com/chainwatch/chainwatch/internal/erasure"
	"github.com/chainwatch/chainwatch/internal/incident"
)

// followErasures keeps erased content out of the recent incidents until ctx ends.
func (d *Desk) followErasures(ctx context.Context) (err error) {
	if d.erasures, err = d.bus.Erasures(ctx); err != nil {
		return err
	}
	d.recent.erased = d.erasures.Set
	go func() {
		for {
			changed := d.erasures.Changed()
			d.recent.erase()
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
		}
	}()
	return nil
}

// erase replaces the incidents that hold something erased, since readers may have the old ones in hand.
func (r *recent) erase() {
	r.mu.Lock()
	defer r.mu.Unlock()
	erased := r.erased()
	for _, generation := range []map[string]*incident.Incident{r.young, r.older} {
		for id, known := range generation {
			if edited := *known; edited.Erase(erased) {
				if generation[id] = &edited; edited.Gone() {
					delete(generation, id)
				}
			}
		}
	}
}

// Erase queues an erasure in the name of the token. For a dry run it only says what would go.
func (d *Desk) Erase(ctx context.Context, who auth.Token, request erasure.Request) (_ *erasure.Report, err error) {
	if request.Tenant, err = oneTenant(who, request.Tenant); err != nil {
		return nil, err
	}
	action, subject := "erase.user", request.User
	switch {
	case (request.User == "") == (request.Session == ""):
		return nil, invalid("name either a user or a session")
	case request.Tenant == auth.AnyTenant:
		return nil, invalid("an erasure is for one tenant: name it")
	case request.Session != "":
		action, subject = "erase.session", request.Session
	}
	report := &erasure.Report{Tenant: request.Tenant, State: erasure.Planned, Before: time.Now().UTC()}
	if !request.DryRun {
		report.ID, report.State = newID(), erasure.Waiting
		if err := d.record(ctx, who, request.Tenant, action, subject, "erasure "+report.ID); err != nil {
			return nil, err
		}
		return report, eraser.Submit(ctx, d.bus, d.erasures, request, *report)
	}
	plan, err := ask(ctx, d, func(ctx context.Context) (*clickhouse.Plan, error) {
		return d.db.PlanErasure(ctx, request, report.Before)
	})
	if err != nil {
		return nil, err
	}
	report.Counts = plan.Counts
	report.BusExpires, err = eraser.BusExpires(ctx, d.bus)
	return report, err
}

// Erasure says how far an erasure is.
func (d *Desk) Erasure(ctx context.Context, who auth.Token, id string) (*erasure.Report, error) {
	if err := d.erasures.Sync(ctx); err != nil {
		return nil, err
	}
	report, found := d.erasures.Report(id)
	if !found || !who.Covers(report.Tenant) {
		return nil, fmt.Errorf("erasure %.40q %w", id, incident.ErrNotFound)
	}
	return &report, nil
}
