package desk

import (
	"context"
	"time"

	"github.com/chainwatch/chainwatch/internal/auth"
)

// Indicator is a destination or a text that an attack has made known to the fleet.
type Indicator struct {
	// Status is confirmed or unconfirmed.
	Status      string    `ch:"status"`
	ConfirmedBy string    `ch:"confirmed_by"`
	Destination string    `ch:"destination"`
	Text        string    `ch:"text"`
	Expires     time.Time `ch:"expires"`
}

// A session's verdict reaches the campaign that it began, and any that it joined.
const indicatorsQuery = `
SELECT status, confirmed_by, destination, text, expires FROM indicators
WHERE tenant = $1 AND ("group" = $2 OR $2 = '' AND (session = $3 OR "group" IN (
	SELECT "group" FROM alert_log WHERE tenant = $1 AND session = $3 AND rule = 'campaign')))
ORDER BY status DESC, destination = '', destination, text LIMIT 50`

// Indicators lists the first indicators in force that a verdict on an incident bears on.
func (d *Desk) Indicators(ctx context.Context, who auth.Token, id string) ([]Indicator, error) {
	of, err := d.findIncident(ctx, who, id)
	if err != nil {
		return nil, err
	}
	return ask(ctx, d, func(ctx context.Context) (found []Indicator, _ error) {
		err := d.db.Select(ctx, &found, indicatorsQuery, of.Tenant, of.Group, of.Lead().Session)
		return indicatorsFor(who, found), err
	})
}
