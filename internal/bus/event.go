package bus

import (
	"cmp"
	"fmt"

	"github.com/chainwatch/chainwatch/schemas"
)

// Event reads a record of the events log. What a direct publisher left out is
// filled in from the record, so that every consumer and every replay agree on it.
func (r Record) Event() (schemas.Event, error) {
	var e schemas.Event
	if err := e.UnmarshalJSON(r.Value); err != nil {
		return e, err
	}
	e.V, e.Tenant = schemas.Version, cmp.Or(e.Tenant, schemas.DefaultTenant)
	if e.ID == "" {
		e.ID = fmt.Sprintf("log-%d-%d", r.Partition, r.Offset)
	}
	if e.Received.IsZero() {
		e.Received = r.Time.UTC()
	}
	if e.Time.IsZero() {
		e.Time = e.Received
	}
	return e, nil
}
