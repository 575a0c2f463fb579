package fleet

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/incident"
)

// IndicatorTable lists the indicators in force, for people. Workers take them from the events log.
const IndicatorTable = "indicators"

// forwardVerdicts tells the fleet what people made of incidents.
func (f Fleet) forwardVerdicts(ctx context.Context, claim *bus.Claim) error {
	return claim.Each(ctx, func(records []bus.Record) error {
		// Nearly all changes are new alerts, and need not be parsed.
		records = slices.DeleteFunc(slices.Clone(records), func(r bus.Record) bool { return !bytes.Contains(r.Value, []byte(`"triage"`)) })
		return decodeEach(ctx, claim, records, func(u *incident.Update) error {
			if u.Triage == nil || !u.Triage.State.Decided() {
				return nil
			}
			i := &u.Incident
			return f.tell(ctx, detectors.Verdict(i.Tenant, i.Group, i.Lead().Session, u.Triage.State == incident.TruePositive, u.At))
		})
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
		erasures, err := f.Bus.Erasures(ctx)
		if err != nil {
			return err
		}
		list := func(indicator *detectors.Indicator) error {
			indicator.Erase(erasures.Set())
			if time.Since(swept) > time.Hour {
				if swept, err = time.Now(), dropExpired(ctx, table); err != nil {
					return err
				}
			}
			if indicator.Withdrawn {
				return table.Delete(ctx, indicator.ID())
			}
			value, err := json.Marshal(listed(*indicator))
			if err != nil {
				return err
			}
			return table.Put(ctx, indicator.ID(), value)
		}
		return claim.Each(ctx, func(records []bus.Record) error {
			if !records[0].IsErasure() {
				return decodeEach(ctx, claim, records, list)
			}
			erased, err := erasures.Noticed(ctx, records[0])
			if err != nil {
				return err
			}
			return eraseListed(ctx, table, erased)
		})
	}
}

// listing is a row of IndicatorTable.
type listing struct {
	detectors.Indicator
	Status string `json:"status"`
}

// listed words an indicator for people, to whom an unconfirmed one expires like any other.
func listed(i detectors.Indicator) listing {
	status := "confirmed"
	if !i.Confirmed() {
		status = "unconfirmed"
	}
	i.Expires, i.Suspected, i.Signature, i.Template = i.End(), time.Time{}, nil, 0
	return listing{i, status}.masked()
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
