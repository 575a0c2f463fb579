package fleet

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/service"
)

const (
	// IndicatorTable lists the indicators in force, for people. Workers take them from the events log.
	IndicatorTable = "indicators"
	// tenantTable lists the tenants that have hosts, which go on getting ticks when all of those are silent.
	tenantTable = "tenants"
	tickEvery   = time.Minute
)

// forwardVerdicts tells the fleet what people made of incidents.
func (f Fleet) forwardVerdicts(ctx context.Context, claim *bus.Claim) error {
	return each(ctx, claim, func(u *incident.Update) error {
		if u.Triage == nil || !u.Triage.State.Decided() {
			return nil
		}
		i := &u.Incident
		return f.tell(ctx, detectors.Verdict(i.Tenant, i.Group, i.Lead().Session, u.Triage.State == incident.TruePositive, u.At))
	})
}

// listIndicators returns what keeps IndicatorTable. Their topic has one partition, so calls do not overlap.
func (f Fleet) listIndicators() func(context.Context, *bus.Claim) error {
	var table *bus.Table
	var swept time.Time
	return func(ctx context.Context, claim *bus.Claim) (err error) {
		if table == nil {
			opened, err := f.Bus.Table(ctx, IndicatorTable)
			if err != nil {
				return err
			}
			table = opened
		}
		return each(ctx, claim, func(indicator *detectors.Indicator) error {
			if time.Since(swept) > time.Hour {
				if swept, err = time.Now(), dropExpired(ctx, table); err != nil {
					return err
				}
			}
			if indicator.Withdrawn {
				return table.Delete(ctx, indicator.ID())
			}
			indicator.Signature = nil
			value, err := json.Marshal(indicator)
			if err != nil {
				return err
			}
			return table.Put(ctx, indicator.ID(), value)
		})
	}
}

func dropExpired(ctx context.Context, table *bus.Table) error {
	for id, value := range table.All() {
		var indicator detectors.Indicator
		if json.Unmarshal(value, &indicator) == nil && time.Now().After(indicator.Expires) {
			if err := table.Delete(ctx, id); err != nil {
				return err
			}
		}
	}
	return nil
}

// tick puts the time into the log, so that the detectors need no clock. The next tick makes up for one that fails.
func (f Fleet) tick(ctx context.Context, heard *sync.Map) error {
	var tenants *bus.Table
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(tickEvery):
		}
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
}

func (f Fleet) tickAll(ctx context.Context, tenants *bus.Table, heard *sync.Map) error {
	for key := range heard.Range {
		if _, listed := tenants.Get(key.(string)); !listed {
			if err := tenants.Put(ctx, key.(string), []byte("{}")); err != nil {
				return err
			}
		}
		heard.Delete(key)
	}
	// A host whose events wait for a worker is not silent.
	now := time.Now().UTC()
	if err := service.CatchUp(ctx, f.Bus, bus.Group{Topic: bus.Events, Name: f.Workers}); err != nil {
		return err
	}
	for tenant := range tenants.All() {
		if err := f.tell(ctx, detectors.Tick(tenant, now)); err != nil {
			return err
		}
	}
	return nil
}
