package coverage

import (
	"context"
	"fmt"
	"time"

	"github.com/chainwatch/chainwatch/internal/coverage/gaps"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/pause"
)

// keep is how far back the view `event_hosts` looks, so a forgotten machine's row is not needed for longer.
const keep = 30 * day

// Run reports silent machines and drops old rows until ctx ends. The next sweep makes up for one that fails.
func (in *Intake) Run(ctx context.Context) error {
	listening := in.now()
	for pause.For(ctx, max(time.Second, in.refreshAfter()/2)) {
		if err := in.sweep(ctx, listening); err != nil && ctx.Err() == nil {
			in.log.Warn().Err(err).Msg("cannot check for silent machines")
			listening = in.now()
		}
	}
	return nil
}

// sweep takes the time since which check-ins could be taken, because the server's own outage is no machine's silence.
func (in *Intake) sweep(ctx context.Context, listening time.Time) error {
	if err := in.table.Sync(ctx); err != nil {
		return err
	}
	for id, r := range in.rows() {
		if in.overdue(r.row, listening) || in.expired(r.row) {
			if err := in.settle(ctx, id, listening); err != nil {
				return err
			}
		}
	}
	return nil
}

func (in *Intake) overdue(r *row, listening time.Time) bool {
	now, silence := in.now(), in.config.Silence
	return silence > 0 && r.Every > 0 && !r.Overdue && !r.Uninstalled &&
		now.Sub(r.CheckedIn) > max(silence, 3*r.period()) && now.Sub(listening) > min(silence, 2*r.period()) &&
		in.tokenIndex().tokenOf(r).Revoked.IsZero()
}

// expired spares a machine that is still enrolled, which would come back as one that never checked in.
func (in *Intake) expired(r *row) bool {
	if old := in.now().Add(-keep - in.config.Silence); r.CheckedIn.After(old) || r.Forgotten.After(old) {
		return false
	}
	_, enrolled := in.tokenIndex().enrolled(r.id())
	return !enrolled
}

// settle looks again, since the machine may have checked in or another process been quicker.
func (in *Intake) settle(ctx context.Context, id string, listening time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	r, unlock, err := in.lock(ctx, id)
	if err != nil {
		return err
	}
	defer unlock()
	switch {
	case r == nil:
	case in.overdue(r, listening):
		now := in.now()
		reason := fmt.Sprintf("%s has not checked in for %s, though its timer should every %s. It is switched off, cannot reach the server, or has lost chainwatch.",
			r.name(), incident.Age(now.Sub(r.CheckedIn)), incident.Age(r.period()))
		if err := in.raise(ctx, r, in.tokenIndex().byID[r.TokenID].Name, []gap{{rule: gaps.Overdue, reason: reason}}, now); err != nil {
			return err
		}
		r.Overdue = true
		return in.put(ctx, r)
	case in.expired(r):
		return in.table.Delete(ctx, id)
	}
	return nil
}
