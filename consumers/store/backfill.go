package store

import (
	"context"
	"time"

	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/pause"
	"github.com/chainwatch/chainwatch/schemas"
)

// backfill gives the inventory and the search what an earlier release stored: at once after an upgrade, and then for as long as one shares the database.
func (s *Store) backfill(ctx context.Context) {
	for s.db.Ready(ctx) != nil {
		if !pause.For(ctx, time.Second/4) {
			return
		}
	}
	for wait := time.Duration(0); pause.For(ctx, wait); {
		started := time.Now()
		if err := s.db.ListOldEvents(ctx); err != nil && ctx.Err() == nil {
			s.log.Warn().Err(err).Msg("the inventory lacks tool lists that an earlier release stored")
		}
		if err := s.db.IndexOldEvents(ctx, s.awaitEvents, s.index); err != nil && ctx.Err() == nil {
			s.log.Warn().Err(err).Msg("the search lacks destinations, paths and secrets that an earlier release stored")
		}
		wait = max(time.Second, 15*s.config.Flush, 10*min(time.Since(started), time.Minute))
	}
}

func (s *Store) awaitEvents(ctx context.Context) error {
	return s.bus.AwaitCommits(ctx, bus.Group{Topic: bus.Events, Name: Group})
}

// index stores the targets that a worker of this release would have found.
func (s *Store) index(ctx context.Context, events []clickhouse.Logged[schemas.Event]) error {
	findings := make([]clickhouse.Logged[schemas.Finding], len(events))
	for i := range events {
		e := &events[i].Record
		findings[i].Record = schemas.Finding{
			Tenant: e.Tenant, Session: e.Session, EventID: e.ID, Kind: e.Kind, Time: e.Time, Received: e.Received,
			Agent: e.Agent, Host: e.Host, User: e.User, Step: &schemas.Step{Server: e.Server, Tool: e.Tool}, Targets: targetsOf(e),
		}
	}
	return unerased(s, admitFinding, s.db.InsertTargets)(ctx, findings)
}

// targetsOf counts an event on which this release's detectors fail as cut. It would otherwise end the process at each start.
func targetsOf(e *schemas.Event) (targets *schemas.Targets) {
	defer func() {
		if recover() != nil {
			targets = &schemas.Targets{Cut: true}
		}
	}()
	return detectors.TargetsOf(e)
}
