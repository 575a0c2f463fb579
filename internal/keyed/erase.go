package keyed

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/erasure"
)

// erase takes an erasure's notice. It saves the states, rewrites the saved ones, and forgets those in memory.
// The notice is committed last, so a crash repeats all of it.
func (p *partition[In, S]) erase(ctx context.Context, notice bus.Record) error {
	erased, err := p.erasures.Noticed(ctx, notice)
	if err != nil {
		return err
	}
	if err := p.checkpointNow(ctx); err != nil {
		return err
	}
	names := []string{bus.StateName(statePrefix + Shared)}
	if !p.EraseOnlyShared {
		if names, err = p.store.Names(ctx); err != nil {
			return err
		}
		for p.recent.Len() > 0 {
			p.drop(p.recent.Back().Value.(*entry[S]))
		}
	}
	all, rewriting := errgroup.WithContext(ctx)
	all.SetLimit(16)
	for _, name := range names {
		if name != bus.StateName(crashKey) && rewriting.Err() == nil {
			all.Go(func() error { return p.rewrite(rewriting, name, notice.Offset, erased) })
		}
	}
	if err := errors.Join(all.Wait(), ctx.Err()); err != nil {
		return err
	}
	if p.shared, err = p.load(ctx, Shared); err != nil {
		return err
	}
	p.offset = notice.Offset
	return p.checkpointNow(ctx)
}

// rewrite saves a state anew if Erase changes it. One that cannot be read may hold anything, and begins again as it would at its next use.
func (p *partition[In, S]) rewrite(ctx context.Context, name string, offset int64, erased erasure.Set) error {
	p.claim.Hold(nil)
	stored, err := p.store.LoadNamed(ctx, name)
	if err == nil && len(stored.Value) == 0 || err != nil && !errors.Is(err, bus.ErrCorrupt) {
		return err
	}
	var value []byte
	if err == nil {
		err = p.guard(func() (err error) {
			state := new(S)
			if err = unmarshal(stored.Value, state); err == nil {
				p.Erase(state, erased)
				value, err = marshal(state)
			}
			return err
		})
	}
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		return fmt.Errorf("%w: %w", bus.ErrNewer, err)
	case err != nil:
		p.metrics.reset.Inc()
		p.log.Error().Err(err).Str("state", name).Msg("a state is unusable, and begins again")
	case bytes.Equal(value, stored.Value):
		return nil
	}
	// With the notice's offset, no former owner's copy can take its place.
	stored.Value, stored.Offset = value, max(stored.Offset, offset)
	return p.store.Save(ctx, stored)
}
