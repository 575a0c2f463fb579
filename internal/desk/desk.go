// Package desk is what a person on call can see and do, for the API and the console alike.
// It reads from ClickHouse and writes to the bus, and keeps each token to its tenant.
package desk

import (
	"context"

	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"

	"github.com/chainwatch/chainwatch/internal/audit"
	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/coverage"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/policy"
	"github.com/chainwatch/chainwatch/internal/signin"
)

// Desk is safe for concurrent use. It checks a token's tenant; callers check its role.
type Desk struct {
	db           *clickhouse.DB
	bus          *bus.Bus
	suppressions *bus.Table
	recent       *recent
	tokens       *auth.Tokens
	book         *policy.Book
	machines     *coverage.Registry
	erasures     *bus.Erasures
	audit        *audit.Log
	signIn       *signin.Service
	// memory bounds the events of all sessions that are being shown.
	memory *semaphore.Weighted
}

// Open follows the bus until ctx ends. It does not need ClickHouse to be up.
func Open(ctx context.Context, b *bus.Bus, db *clickhouse.DB) (*Desk, error) {
	table, err := b.Table(ctx, incident.SuppressionTable)
	if err != nil {
		return nil, err
	}
	d := &Desk{db: db, bus: b, suppressions: table, recent: newRecent(), memory: semaphore.NewWeighted(4 * maxBytes)}
	if d.tokens, err = auth.Open(ctx, b); err != nil {
		return nil, err
	}
	quiet := zerolog.Nop()
	if d.book, err = policy.Open(ctx, b, quiet); err != nil {
		return nil, err
	}
	if d.machines, err = coverage.Open(ctx, b, d.tokens, quiet); err != nil {
		return nil, err
	}
	d.audit = audit.NewLog(b, quiet)
	if d.signIn, err = signin.Open(ctx, signin.DefaultConfig(), b, d.tokens, d.audit, quiet); err != nil {
		return nil, err
	}
	if err := d.followErasures(ctx); err != nil {
		return nil, err
	}
	return d, b.Tail(ctx, bus.Incidents, d.recent.note)
}
