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

// keepEnded is how long a suppression stays listed after its end.
const keepEnded = 90 * 24 * time.Hour

// Suppress adds a suppression in the name of the token, or returns the equal one that is in force.
// Unlike SuppressAll it takes an unknown rule, and names the problem: programs may add a suppression before its rule is deployed.
func (d *Desk) Suppress(ctx context.Context, who auth.Token, request SuppressionRequest) (*ListedSuppression, error) {
	saved, err := d.SuppressAll(ctx, who, SuppressionDraft{SuppressionRequest: request, anyRule: true})
	if err != nil {
		return nil, err
	}
	check, done := d.newMatchCheck(ctx)
	defer done()
	problem := check.problem(&saved[0])
	return &ListedSuppression{Suppression: saved[0], InForce: problem == "", Problem: problem}, nil
}

// SuppressAll saves the suppressions of a draft. If one is refused none is saved, and if one cannot be written the new ones are ended again.
// Equal ones that are saved at the same moment get the same id, so the last write wins.
func (d *Desk) SuppressAll(ctx context.Context, who auth.Token, draft SuppressionDraft) (incident.Suppressions, error) {
	plan, err := d.plan(ctx, who, draft)
	if err != nil {
		return nil, err
	}
	if draft.Digest != "" && draft.Digest != digestOf(plan) {
		return nil, invalid("this is no longer what was previewed, so nothing was saved; preview it again")
	}
	saved := make(incident.Suppressions, len(plan))
	for i, p := range plan {
		if saved[i] = p.Suppression; p.Change == unchanged {
			continue
		}
		if err = d.record(ctx, who, p.Tenant, "suppression."+p.Change, p.ID, describeSuppression(&p.Suppression)); err == nil {
			err = d.put(ctx, &saved[i])
		}
		if err != nil {
			d.takeBack(ctx, who, plan[:i+1])
			return nil, err
		}
	}
	for _, old := range d.suppressionsOf(plan[0].Tenant) {
		if time.Since(old.Expires) > keepEnded {
			_ = d.suppressions.Delete(ctx, old.ID) // The next addition tries again.
		}
	}
	return saved, nil
}

// takeBack ends the new suppressions of a plan that failed. It goes on though the request may have been given up.
func (d *Desk) takeBack(ctx context.Context, who auth.Token, plan []PlannedSuppression) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	for _, p := range plan {
		if p.Change == created {
			_, _ = d.EndSuppression(ctx, who, p.ID)
		}
	}
}

// EndSuppression ends a suppression now. One that has ended already stays as it is.
func (d *Desk) EndSuppression(ctx context.Context, who auth.Token, id string) (*incident.Suppression, error) {
	ended, err := d.EndSuppressions(ctx, who, Ending{IDs: []string{id}})
	if err != nil {
		return nil, err
	}
	return &ended[0], nil
}

// Ending names suppressions to end: by their ids, or as those that were copied from an incident or hold its alerts as copies.
type Ending struct {
	IDs  []string `json:"ids,omitzero"`
	Like string   `json:"like,omitzero"`
}

// EndSuppressions ends all that are named, or none if one is unknown. Doing it again finishes what a failure left.
// The duplicates that an earlier release stored end with them, since they would go on holding the same alerts.
func (d *Desk) EndSuppressions(ctx context.Context, who auth.Token, ending Ending) (incident.Suppressions, error) {
	if (len(ending.IDs) == 0) == (ending.Like == "") {
		return nil, invalid("name either suppressions or an incident")
	}
	if err := d.suppressions.Sync(ctx); err != nil {
		return nil, err
	}
	var named incident.Suppressions
	if ending.Like != "" {
		found, err := d.findIncident(ctx, who, ending.Like)
		if err != nil {
			return nil, err
		}
		named = d.holding(found).Copied
	}
	for _, id := range ending.IDs {
		s, found := d.suppression(id)
		if !found || !who.Covers(s.Tenant) {
			return nil, fmt.Errorf("suppression %.40q %w", id, incident.ErrNotFound)
		}
		named = append(named, s)
	}
	now, all := time.Now().UTC(), incident.ParseSuppressions(d.suppressions.All())
	ended, listed := incident.Suppressions{}, map[string]bool{}
	for _, s := range slices.Concat(named, all) {
		twin := func(n incident.Suppression) bool {
			return n.ID == s.ID || n.Tenant == s.Tenant && n.Match == s.Match && n.Expires.After(now) && s.Expires.After(now)
		}
		if listed[s.ID] || !slices.ContainsFunc(named, twin) {
			continue
		}
		if s.Expires.After(now) {
			if err := d.record(ctx, who, s.Tenant, "suppression.end", s.ID, describeSuppression(&s)); err != nil {
				return nil, err
			}
			s.Expires, s.EndedBy = now, who.Name
			if err := d.put(ctx, &s); err != nil {
				return nil, err
			}
		}
		ended, listed[s.ID] = append(ended, s), true
	}
	return ended, nil
}

// describeSuppression leaves out the value, the destinations and the reason, which may be content.
func describeSuppression(s *incident.Suppression) string {
	var parts []string
	for _, field := range s.Fields() {
		switch field.Name {
		case "value":
			parts = append(parts, "one value")
		case "destinations":
			parts = append(parts, "given destinations")
		default:
			parts = append(parts, fmt.Sprintf("%s %.100s", field.Name, field.Value))
		}
	}
	return strings.Join(parts, ", ") + ", until " + s.Expires.Format(time.RFC3339)
}

func (d *Desk) suppression(id string) (s incident.Suppression, found bool) {
	value, found := d.suppressions.Get(id)
	found = found && json.Unmarshal(value, &s) == nil
	return s, found
}

func (d *Desk) suppressionsOf(tenant string) incident.Suppressions {
	return slices.DeleteFunc(incident.ParseSuppressions(d.suppressions.All()), func(s incident.Suppression) bool { return s.Tenant != tenant })
}

func (d *Desk) inForce(tenant string) incident.Suppressions {
	return slices.DeleteFunc(d.suppressionsOf(tenant), func(s incident.Suppression) bool { return !s.Expires.After(time.Now()) })
}

func (d *Desk) put(ctx context.Context, suppression *incident.Suppression) error {
	value, err := json.Marshal(suppression)
	if err != nil {
		return err
	}
	return d.suppressions.Put(ctx, suppression.ID, value)
}
