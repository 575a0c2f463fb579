package store

import (
	"context"
	"slices"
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
	return unerased(s, admitFinding, s.insertTargets)(ctx, findings)
}

// insertTargets takes back what was erased during the insert. An erasure waits for the commits of other inserts, but this one has none.
func (s *Store) insertTargets(ctx context.Context, findings []clickhouse.Logged[schemas.Finding]) error {
	inserted := s.db.InsertTargets(ctx, findings)
	// An insert that failed or was stopped may still have stored its rows, so the first check outlasts a shutdown.
	steady, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	for err := s.deleteErased(steady, findings); err != nil; err = s.deleteErased(ctx, findings) {
		s.log.Warn().Err(err).Msg("cannot yet check the filled-in targets against the erasures")
		if !pause.For(ctx, time.Second) {
			return err
		}
	}
	return inserted
}

func (s *Store) deleteErased(ctx context.Context, findings []clickhouse.Logged[schemas.Finding]) error {
	if err := s.erasures.Sync(ctx); err != nil {
		return err
	}
	erased := s.erasures.Set()
	return s.db.DeleteTargets(ctx, slices.DeleteFunc(slices.Clone(findings), func(f clickhouse.Logged[schemas.Finding]) bool { return admitFinding(&f.Record, erased) }))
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
