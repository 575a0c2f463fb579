package desk

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/incident"
)

const (
	// maxActive bounds a tenant's suppressions, since each alert is compared with all.
	maxActive = 1000
	// keepEnded is how long a suppression stays listed after its end.
	keepEnded = 90 * 24 * time.Hour
)

// SuppressionRequest asks for a new suppression.
type SuppressionRequest struct {
	Tenant string `json:"tenant,omitzero"`
	incident.Match
	Reason string `json:"reason"`
	// For is how long it lasts, such as 12h or 30d.
	For string `json:"for"`
}

// Suppressions lists suppressions, the one that ends last first.
func (d *Desk) Suppressions(who auth.Token, tenant string) ([]incident.Suppression, error) {
	if tenant != "" && !who.Covers(tenant) {
		return nil, errForbidden
	}
	all := slices.DeleteFunc(incident.ParseSuppressions(d.suppressions.All()), func(s incident.Suppression) bool {
		return !who.Covers(s.Tenant) || tenant != "" && s.Tenant != tenant
	})
	return all, nil
}

// Suppress adds a suppression in the name of the token.
func (d *Desk) Suppress(ctx context.Context, who auth.Token, request SuppressionRequest) (*incident.Suppression, error) {
	tenant, err := oneTenant(who, request.Tenant)
	if err != nil {
		return nil, err
	}
	if request.For == "" {
		return nil, invalid("a suppression needs `for`, a length of time such as 12h or 30d")
	}
	span, err := incident.ParseSpan(request.For)
	if err != nil {
		return nil, err
	}
	now := time.Now().UTC()
	added := &incident.Suppression{
		V: incident.Version, ID: newID(), Tenant: tenant, Match: request.Match,
		Reason: strings.TrimSpace(request.Reason), By: who.Name, Created: now, Expires: now.Add(span),
	}
	if err := added.Validate(); err != nil {
		return nil, err
	}
	existing, err := d.Suppressions(who, tenant)
	if err != nil {
		return nil, err
	}
	if len(existing) >= maxActive && existing[maxActive-1].Expires.After(now) {
		return nil, invalid("the tenant has %d suppressions in force; end one first", maxActive)
	}
	if err := d.record(ctx, who, tenant, "suppression.create", added.ID, describeSuppression(added)); err != nil {
		return nil, err
	}
	for _, old := range existing {
		if now.Sub(old.Expires) > keepEnded {
			_ = d.suppressions.Delete(ctx, old.ID) // The next addition tries again.
		}
	}
	return added, d.put(ctx, added)
}

// EndSuppression ends a suppression now. One that has ended already stays as it is.
func (d *Desk) EndSuppression(ctx context.Context, who auth.Token, id string) (*incident.Suppression, error) {
	if err := d.suppressions.Sync(ctx); err != nil {
		return nil, err
	}
	var ended incident.Suppression
	if value, ok := d.suppressions.Get(id); !ok || json.Unmarshal(value, &ended) != nil || !who.Covers(ended.Tenant) {
		return nil, fmt.Errorf("suppression %.40q %w", id, incident.ErrNotFound)
	}
	now := time.Now().UTC()
	if !ended.Expires.After(now) {
		return &ended, nil
	}
	if err := d.record(ctx, who, ended.Tenant, "suppression.end", ended.ID, describeSuppression(&ended)); err != nil {
		return nil, err
	}
	ended.Expires, ended.EndedBy = now, who.Name
	return &ended, d.put(ctx, &ended)
}

// describeSuppression leaves out the value and the reason, which may be content.
func describeSuppression(s *incident.Suppression) string {
	var parts []string
	for _, field := range s.Fields() {
		switch {
		case field.Value == "":
		case field.Name == "value":
			parts = append(parts, "one value")
		default:
			parts = append(parts, fmt.Sprintf("%s %.100s", field.Name, field.Value))
		}
	}
	return strings.Join(parts, ", ") + ", until " + s.Expires.Format(time.RFC3339)
}

func (d *Desk) put(ctx context.Context, suppression *incident.Suppression) error {
	value, err := json.Marshal(suppression)
	if err != nil {
		return err
	}
	return d.suppressions.Put(ctx, suppression.ID, value)
}
