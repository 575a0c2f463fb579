package fleet

import (
	"context"
	"encoding/json"
	"time"

	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/erasure"
	"github.com/chainwatch/chainwatch/schemas"
)

// eraseListed takes what is erased out of IndicatorTable.
func eraseListed(ctx context.Context, table *bus.Table, erased erasure.Set) error {
	for id, value := range table.All() {
		var row listing
		if json.Unmarshal(value, &row) != nil || !row.Erase(erased) {
			continue
		}
		value, _ = json.Marshal(row.masked())
		if err := table.Put(ctx, id, value); err != nil {
			return err
		}
	}
	return nil
}

// masked hides from people the destination of an indicator whose origin is erased. The workers still stop it.
func (l listing) masked() listing {
	if l.ErasedID != "" && l.Destination != "" {
		l.Destination = erasure.Mark
	}
	return l
}

func (r *replay) erase(erased erasure.Set) {
	for i := range r.Indicators {
		r.Indicators[i].Erase(erased)
		if erased[r.Indicators[i].Tenant].Touches(r.Current, time.Time{}) {
			r.Current, r.Session = "", savedSession{}
		}
	}
	r.Partition.Erase(erased)
	r.Alerts = erased.Alerts(r.Alerts)
}

func admitReplayed(event *schemas.Event, erased erasure.Set) bool {
	detectors.EraseNotice(event, erased)
	return !erased.Event(event)
}
