package desk

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/canonical"
	"github.com/chainwatch/chainwatch/internal/destinations"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

// maxActive bounds a tenant's suppressions, since each alert is compared with all.
const maxActive = 1000

// SuppressionRequest asks for a new suppression.
type SuppressionRequest struct {
	Tenant string `json:"tenant,omitzero"`
	incident.Match
	Reason string `json:"reason"`
	// For is how long it lasts, such as 12h or 30d.
	For string `json:"for"`
}

// SuppressionDraft asks for one suppression by its fields, or for one for each different alert of an incident.
type SuppressionDraft struct {
	SuppressionRequest
	// Like is the incident, and Alerts, if set, are the ids of those of its alerts that are meant.
	Like   string   `json:"like,omitzero"`
	Alerts []string `json:"alerts,omitzero"`
	// AnyAgent and AnyValue leave those fields out of the copies.
	AnyAgent bool `json:"any_agent,omitzero"`
	AnyValue bool `json:"any_value,omitzero"`
	// Digest, if set, is that of a preview. Nothing else is then saved.
	Digest string `json:"digest,omitzero"`

	// anyRule accepts a rule that the workers do not have.
	anyRule bool
}

// What saving does with a planned suppression.
const (
	created   = "create"
	extended  = "extend"
	unchanged = "none"
)

// PlannedSuppression is a suppression as it would be saved.
type PlannedSuppression struct {
	incident.Suppression
	// Change is create, or for one that is in force already extend or none.
	Change string `json:"change"`
	// Warning says that it holds more or less than one would expect.
	Warning string `json:"warning,omitzero"`
}

// plan works out what a draft comes to, for the preview and for saving alike. It gives one suppression or more, and changes nothing.
func (d *Desk) plan(ctx context.Context, who auth.Token, draft SuppressionDraft) (plan []PlannedSuppression, err error) {
	if draft.For == "" {
		return nil, invalid("a suppression needs `for`, a length of time such as 12h or 30d")
	}
	span, err := incident.ParseSpan(draft.For)
	if err != nil {
		return nil, err
	}
	if draft.Like != "" {
		plan, err = d.copies(ctx, who, draft)
	} else {
		plan, err = d.typed(ctx, who, draft)
	}
	if err == nil {
		err = d.suppressions.Sync(ctx)
	}
	if err != nil {
		return nil, err
	}
	now, active := time.Now().UTC(), d.inForce(plan[0].Tenant)
	room := maxActive - len(active)
	for i := range plan {
		p := &plan[i]
		p.V, p.Reason, p.By, p.Created, p.Expires, p.Sole = incident.Version, strings.TrimSpace(draft.Reason), who.Name, now, now.Add(span), true
		if err := p.Validate(); err != nil {
			return nil, err
		}
		at := slices.IndexFunc(active, func(s incident.Suppression) bool { return s.Match == p.Match })
		switch {
		case at < 0 && room <= 0:
			return nil, invalid("the tenant may have %d suppressions in force; end some first", maxActive)
		case at < 0:
			p.ID, p.Change, room = d.freeID(&p.Suppression), created, room-1
		case p.Expires.Sub(active[at].Expires) > min(time.Minute, span/10): // A second click is no wish for more time.
			p.Suppression, p.Change = active[at], extended
			p.Expires = now.Add(span)
		default:
			p.Suppression, p.Change = active[at], unchanged
		}
	}
	return plan, nil
}

// freeID gives every process the same id for the same match, and a new one once that has ended.
// The hash is keyed, since a role that sees no content sees the id, and could else confirm a guess.
func (d *Desk) freeID(s *incident.Suppression) string {
	for round := 0; ; round++ {
		mac := hmac.New(sha256.New, d.tokens.RedactionKey(s.Tenant))
		fmt.Fprintf(mac, "suppression %d %q", round, s.Fields())
		id := strings.ToLower(base32.StdEncoding.EncodeToString(mac.Sum(nil))[:12])
		if old, taken := d.suppression(id); !taken || old.Match == s.Match && old.Expires.After(s.Created) {
			return id
		}
	}
}

func digestOf(plan []PlannedSuppression) string {
	var parts []string
	for _, p := range plan {
		parts = append(parts, fmt.Sprintf("%q %q", p.Tenant, p.Fields()))
	}
	slices.Sort(parts)
	return incident.Digest(parts...)
}

// copies takes the matches from an incident's stored alerts, so that no form or terminal alters them.
func (d *Desk) copies(ctx context.Context, who auth.Token, draft SuppressionDraft) (plan []PlannedSuppression, _ error) {
	if draft.Match != (incident.Match{}) || draft.Tenant != "" {
		return nil, invalid("give either `like` or the tenant and the fields to match")
	}
	found, err := d.Incident(ctx, who, draft.Like)
	if err != nil {
		return nil, err
	}
	for _, id := range draft.Alerts {
		if !slices.ContainsFunc(found.Alerts, func(e incident.Entry) bool { return e.ID == id }) {
			return nil, invalid("the incident has changed, and no longer keeps the alert %.40q; look at it again", id)
		}
	}
	for _, entry := range found.Alerts {
		if draft.Alerts != nil && !slices.Contains(draft.Alerts, entry.ID) {
			continue
		}
		p := PlannedSuppression{Suppression: incident.Suppression{Tenant: found.Tenant, Like: found.ID, Match: incident.MatchOf(&entry.Alert)}}
		switch {
		case draft.AnyValue:
			p.Rule, p.Value, p.Destinations = entry.Rule, "", ""
		case p.Value == "":
			p.Warning = fmt.Sprintf("This %.60s alert has no value, text or destination to tell it from others, so all that equal the other fields are held.", entry.Rule)
		case entry.Rule == "campaign" && len(plan) == 0:
			p.Warning = "This holds only the campaign's alerts. Each session's own still page: suppress one session's incident to hold both."
		}
		if entry.Severity == schemas.Critical && !canonical.IsGroup(entry.Group) {
			p.Attack = incident.Digest(entry.Evidence.Text)
		}
		if draft.AnyAgent {
			p.Agent = ""
		}
		if !slices.ContainsFunc(plan, func(old PlannedSuppression) bool { return old.Match == p.Match }) {
			plan = append(plan, p)
		}
	}
	if len(plan) == 0 {
		return nil, invalid("choose at least one alert to suppress")
	}
	return plan, nil
}

// typed takes a match as a person wrote it.
func (d *Desk) typed(ctx context.Context, who auth.Token, draft SuppressionDraft) ([]PlannedSuppression, error) {
	tenant, err := oneTenant(who, strings.TrimSpace(draft.Tenant))
	if err != nil {
		return nil, err
	}
	if draft.Alerts != nil || draft.AnyAgent || draft.AnyValue {
		return nil, invalid("`alerts`, `any_agent` and `any_value` need `like`")
	}
	check, done := d.newMatchCheck(ctx)
	defer done()
	m := check.mend(tenant, draft.Match)
	// Leaving such a field out would hold more than was meant.
	if len(m.Fields()) < len(draft.Fields()) {
		return nil, invalid("a field to match holds only white space")
	}
	if !draft.anyRule && check.rules.Lack(m.Rule) && !check.seen(tenant, "rule", m.Rule) {
		return nil, invalid("there is no rule %.60q; the nearest are %s", m.Rule, strings.Join(check.rules.Nearest(m.Rule), ", "))
	}
	if m.Destinations != "" {
		m.Destinations = cmp.Or(destinations.Of(strings.Split(string(m.Destinations), ",")), m.Destinations)
	}
	return []PlannedSuppression{{Suppression: incident.Suppression{Tenant: tenant, Match: m}}}, nil
}
