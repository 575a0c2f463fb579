package desk

import (
	"context"
	"fmt"
	"slices"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/policy"
)

// Incident returns one incident, by its id or that of a block, which the caller must not change.
func (d *Desk) Incident(ctx context.Context, who auth.Token, id string) (*incident.Incident, error) {
	found, err := d.findIncident(ctx, who, id)
	if err == nil {
		err = d.recordRead(ctx, who, found.Tenant, "incident.read", found.ID, "")
	}
	if err != nil {
		return nil, err
	}
	return incidentFor(who, found), nil
}

// findIncident is Incident for the desk's own use: it gives the content, and records nothing.
func (d *Desk) findIncident(ctx context.Context, who auth.Token, id string) (*incident.Incident, error) {
	found, errs := d.findIncidents(ctx, who, []string{id})
	return found[0], errs[0]
}

// findIncidents gives an incident or an error for each id. It asks ClickHouse only for those that have not changed lately.
func (d *Desk) findIncidents(ctx context.Context, who auth.Token, ids []string) ([]*incident.Incident, []error) {
	found, errs := make([]*incident.Incident, len(ids)), make([]error, len(ids))
	ids = slices.Clone(ids)
	var missing []string
	for i := range ids {
		if ids[i], errs[i] = d.incidentID(ctx, who, ids[i]); errs[i] == nil {
			if found[i] = d.recent.get(ids[i]); found[i] == nil {
				missing = append(missing, ids[i])
			}
		}
	}
	var stored map[string]*incident.Incident
	var err error
	if len(missing) > 0 {
		where, _ := visible(who, "")
		stored, err = ask(ctx, d, func(ctx context.Context) (map[string]*incident.Incident, error) { return d.stored(ctx, where, missing) })
	}
	for i, id := range ids {
		if errs[i] == nil && found[i] == nil {
			found[i], errs[i] = stored[id], err
		}
		if errs[i] == nil && (found[i] == nil || !who.Covers(found[i].Tenant)) {
			found[i], errs[i] = nil, fmt.Errorf("incident %s %w", id, incident.ErrNotFound)
		}
	}
	return found, errs
}

// incidentID checks an incident's id, or finds it by that of a block.
func (d *Desk) incidentID(ctx context.Context, who auth.Token, id string) (string, error) {
	if policy.ValidBlockID(id) {
		block, err := d.Block(ctx, who, id)
		if err != nil {
			return "", err
		}
		if block.Incident == "" {
			return "", fmt.Errorf("an incident of the block %s was %w; its session is %.80q", id, incident.ErrNotFound, block.Session)
		}
		id = block.Incident
	}
	if !incident.ValidID(id) {
		return "", invalid("%.40q is not an incident id, which has 16 hexadecimal digits, or a block's, which has 32", id)
	}
	return id, nil
}

// stored reads incidents from ClickHouse, by id.
func (d *Desk) stored(ctx context.Context, where condition, ids []string) (map[string]*incident.Incident, error) {
	byID := map[string]*incident.Incident{}
	if len(ids) == 0 {
		return byID, nil
	}
	where.and("id IN ?", ids)
	for found, err := range d.db.Incidents(ctx, where.String(), where.args...) {
		if err != nil {
			return nil, err
		}
		byID[found.ID] = &found
	}
	return byID, nil
}
