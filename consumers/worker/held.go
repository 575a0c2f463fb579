package worker

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/holds"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

// A partition waits for the suppressions for heldTimeout at most. After a failure, none waits for heldRetry.
const heldTimeout, heldRetry = 5 * time.Second, time.Minute

// heldFilter keeps from the fleet an attack all of whose alerts are held, so that it joins no campaign and makes no indicator.
// Deciding here, and not in the fleet stage, puts the decision in that stage's log.
type heldFilter struct {
	table *holds.Table
	log   zerolog.Logger
	// failed is when the table last could not be read, in Unix seconds.
	failed atomic.Int64
}

// unlessHeld returns the condition for sending a sighting that rests on these alerts.
func (h *heldFilter) unlessHeld(alerts []schemas.Alert) func(context.Context) bool {
	if len(alerts) == 0 {
		return nil
	}
	raised := time.Now()
	return func(ctx context.Context) bool {
		all := h.suppressions(ctx, raised)
		return slices.ContainsFunc(alerts, func(alert schemas.Alert) bool { return all.Hold(&alert) == nil })
	}
}

// suppressions makes do with those that it knows while the table cannot be read: detection matters more than a campaign too many.
func (h *heldFilter) suppressions(ctx context.Context, asOf time.Time) incident.Suppressions {
	if time.Since(time.Unix(h.failed.Load(), 0)) > heldRetry {
		soon, cancel := context.WithTimeout(ctx, heldTimeout)
		defer cancel()
		if _, err := h.table.AsOf(soon, asOf); err != nil && ctx.Err() == nil {
			h.failed.Store(time.Now().Unix())
			h.log.Warn().Err(err).Msg("the suppressions cannot be read, so held alerts may open campaigns")
		}
	}
	return h.table.Known()
}
