package desk

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/policy"
)

// How long a triage waits to take effect, and then to show in lists.
const (
	applyTimeout = 20 * time.Second
	storeTimeout = 3 * time.Second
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
	if policy.ValidBlockID(id) {
		block, err := d.Block(ctx, who, id)
		if err != nil {
			return nil, err
		}
		if block.Incident == "" {
			return nil, fmt.Errorf("an incident of the block %s was %w; its session is %.80q", id, incident.ErrNotFound, block.Session)
		}
		id = block.Incident
	}
	if !incident.ValidID(id) {
		return nil, invalid("%.40q is not an incident id, which has 16 hexadecimal digits, or a block's, which has 32", id)
	}
	found, _ := d.recent.get(id)
	if found == nil {
		stored, err := ask(ctx, d, func(ctx context.Context) ([]incident.Incident, error) {
			return collect(d.db.Incidents(ctx, "WHERE id = ?", id))
		})
		if err != nil {
			return nil, err
		}
		if len(stored) > 0 {
			found = &stored[0]
		}
	}
	if found == nil || !who.Covers(found.Tenant) {
		return nil, fmt.Errorf("incident %s %w", id, incident.ErrNotFound)
	}
	return found, nil
}

// Decision is what a person says of an incident.
type Decision struct {
	State incident.State `json:"state"`
	Note  string         `json:"note,omitzero"`
}

// Triage records a decision in the name of the token, and returns the changed incident.
func (d *Desk) Triage(ctx context.Context, who auth.Token, id string, decision Decision) (*incident.Incident, error) {
	triage := incident.Triage{ID: newID(), Incident: id, State: decision.State, By: who.Name, At: time.Now().UTC(), Note: strings.TrimSpace(decision.Note)}
	if err := triage.Validate(); err != nil {
		return nil, err
	}
	found, err := d.findIncident(ctx, who, id)
	if err == nil {
		id, triage.Incident = found.ID, found.ID
		err = d.record(ctx, who, found.Tenant, "incident.triage", id, string(triage.State))
	}
	if err != nil {
		return nil, err
	}
	value, err := json.Marshal(incident.Input{V: incident.Version, At: triage.At, Triage: &triage, Incident: found})
	if err != nil {
		return nil, err
	}
	if err := d.bus.Publish(ctx, bus.Cases, bus.Message{Key: incident.FileKey(new(found.Lead())), Value: value}); err != nil {
		return nil, err
	}
	for late := time.After(applyTimeout); ; {
		found, changed := d.recent.get(id)
		if found != nil && slices.ContainsFunc(found.History, func(t incident.Triage) bool { return t.ID == triage.ID }) {
			d.awaitStored(ctx, found)
			return incidentFor(who, found), nil
		}
		select {
		case <-changed:
		case <-late:
			return nil, errPending
		case <-ctx.Done():
			return nil, errPending
		}
	}
}

// awaitStored gives the store a moment, so that the next list agrees with what the person just did.
func (d *Desk) awaitStored(ctx context.Context, changed *incident.Incident) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	for {
		revision, err := ask(ctx, d, func(ctx context.Context) (revision uint32, _ error) {
			err := d.db.QueryRow(ctx, "SELECT max(revision) FROM incident_log WHERE tenant = ? AND id = ?", changed.Tenant, changed.ID).Scan(&revision)
			return revision, err
		})
		if err != nil || int(revision) >= changed.Revision {
			return
		}
		time.Sleep(40 * time.Millisecond)
	}
}

func newID() string { return strings.ToLower(rand.Text()[:12]) }
