package fleet

import (
	"context"
	"sync"
	"time"

	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/pause"
	"github.com/chainwatch/chainwatch/internal/service"
)

const (
	// tenantTable lists the tenants that have hosts, which go on getting ticks when all of those are silent.
	tenantTable = "tenants"
	tickEvery   = time.Minute
)

// beats is what this process has heard of hosts.
type beats struct {
	mu sync.Mutex
	// tenants are those heard since the last tick.
	tenants map[string]bool
	latest  time.Time
}

func (b *beats) add(tenant string, received time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.tenants == nil {
		b.tenants = map[string]bool{}
	}
	if b.tenants[tenant] = true; received.After(b.latest) {
		b.latest = received
	}
}

func (b *beats) take() (tenants map[string]bool, latest time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	tenants, b.tenants = b.tenants, nil
	return tenants, b.latest
}

// tick puts the time into the log, so that the detectors need no clock. The next tick makes up for one that fails.
func (f Fleet) tick(ctx context.Context, heard *beats) error {
	var tenants *bus.Table
	for pause.For(ctx, tickEvery) {
		var err error
		if tenants == nil {
			if tenants, err = f.Bus.Table(ctx, tenantTable); err != nil {
				tenants = nil
			}
		}
		if err == nil {
			err = f.tickAll(ctx, tenants, heard)
		}
		if err != nil && ctx.Err() == nil {
			f.Log.Warn().Err(err).Msg("cannot check for silent hosts")
		}
	}
	return nil
}

func (f Fleet) tickAll(ctx context.Context, tenants *bus.Table, heard *beats) error {
	active, latest := heard.take()
	for tenant := range active {
		if _, listed := tenants.Get(tenant); !listed {
			if err := tenants.Put(ctx, tenant, []byte("{}")); err != nil {
				return err
			}
		}
	}
	// A host whose events wait for a worker is not silent, so with a backlog the time is that of the latest beat.
	now := time.Now().UTC()
	backlog, err := service.Backlog(ctx, f.Bus, bus.Group{Topic: bus.Events, Name: f.Workers})
	if err != nil || backlog > 0 && latest.IsZero() {
		return err
	}
	if backlog > 0 && latest.Before(now) {
		now = latest
	}
	for tenant := range tenants.All() {
		if err := f.tell(ctx, detectors.Tick(tenant, now)); err != nil {
			return err
		}
	}
	return nil
}
