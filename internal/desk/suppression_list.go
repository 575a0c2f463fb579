package desk

import (
	"context"
	"slices"
	"time"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/incident"
)

// ListedSuppression is a suppression with how it fares.
type ListedSuppression struct {
	incident.Suppression
	// InForce is false for one that has ended, or has a Problem, which says why it can never match.
	InForce bool   `json:"in_force"`
	Problem string `json:"problem,omitzero"`
	// Held counts the stored alerts that it has held. It is nil while ClickHouse is away.
	Held *uint64 `json:"held,omitzero"`
}

// Suppressions lists suppressions, the one that ends last first.
func (d *Desk) Suppressions(ctx context.Context, who auth.Token, tenant string) ([]ListedSuppression, error) {
	where, err := visible(who, tenant)
	if err != nil {
		return nil, err
	}
	all := slices.DeleteFunc(incident.ParseSuppressions(d.suppressions.All()), func(s incident.Suppression) bool {
		return !who.Covers(s.Tenant) || tenant != "" && s.Tenant != tenant
	})
	listed := make([]ListedSuppression, len(all))
	if len(all) == 0 {
		return listed, nil
	}
	check, done := d.newMatchCheck(ctx)
	defer done()
	counts, err := d.heldCounts(check.ctx, where)
	for i, s := range all {
		l := &listed[i]
		if l.Suppression = s; err == nil {
			l.Held = new(counts[s.ID])
		}
		if s.Expires.After(time.Now()) {
			l.Problem = check.problem(&s)
			l.InForce = l.Problem == ""
		}
	}
	return listed, nil
}

func (d *Desk) heldCounts(ctx context.Context, where condition) (map[string]uint64, error) {
	where.and("suppression != ''")
	return ask(ctx, d, func(ctx context.Context) (map[string]uint64, error) {
		var rows []struct {
			ID     string `ch:"suppression"`
			Alerts uint64 `ch:"alerts"`
		}
		err := d.db.Select(ctx, &rows, "SELECT suppression, count() AS alerts FROM incident_alerts "+where.String()+" GROUP BY suppression", where.args...)
		counts := map[string]uint64{}
		for _, row := range rows {
			counts[row.ID] = row.Alerts
		}
		return counts, err
	})
}

// Holding is what would become of an incident's alerts if they came now.
type Holding struct {
	// Some and All say how many would be held.
	Some, All bool
	// Copied are the suppressions in force that were made from this incident, or from another and hold its alerts.
	// Typed are the others that hold them. Both are empty for a role that sees no content.
	Copied, Typed incident.Suppressions
}

// Holding needs no ClickHouse for an incident that changed lately, and takes the one that was shown to who.
func (d *Desk) Holding(ctx context.Context, who auth.Token, shown *incident.Incident) Holding {
	if readsContent(who) {
		return d.holding(shown)
	}
	whole, err := d.findIncident(ctx, who, shown.ID)
	if err != nil {
		return Holding{}
	}
	h := d.holding(whole)
	return Holding{Some: h.Some, All: h.All}
}

func (d *Desk) holding(i *incident.Incident) (h Holding) {
	active, held := d.inForce(i.Tenant), 0
	for _, entry := range i.Alerts {
		if active.Hold(&entry.Alert) != nil {
			held++
		}
	}
	for _, s := range active {
		switch holds := slices.ContainsFunc(i.Alerts, func(e incident.Entry) bool { return s.Holds(&e.Alert) }); {
		case s.Like == i.ID || holds && s.Like != "":
			h.Copied = append(h.Copied, s)
		case holds:
			h.Typed = append(h.Typed, s)
		}
	}
	h.Some, h.All = held+len(h.Copied) > 0, held > 0 && held == len(i.Alerts)
	return h
}
