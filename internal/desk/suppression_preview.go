package desk

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// A preview reads the latest previewAlerts that could match, of those that came within previewSpan.
	previewSpan     = 30 * 24 * time.Hour
	previewAlerts   = 10_000
	previewExamples = 10
	// previewTimeout leaves the request time to say that there is no preview.
	previewTimeout = 15 * time.Second
)

// SuppressionPreview says what saving a draft would do.
type SuppressionPreview struct {
	Suppressions []PlannedSuppression `json:"suppressions"`
	// Digest stands for their matches.
	Digest string `json:"digest"`
	// Matched is nil if the stored alerts cannot be read, and Unavailable then says why.
	Matched     *Matched `json:"matched,omitzero"`
	Unavailable string   `json:"unavailable,omitzero"`
}

// Matched counts the stored alerts that suppressions would have held.
type Matched struct {
	// Since is how far back the preview looked. Cut says that there were too many alerts to look further.
	Since time.Time `json:"since"`
	Cut   bool      `json:"cut"`

	Alerts    int `json:"alerts"`
	Criticals int `json:"criticals"`
	Sessions  int `json:"sessions"`
	Incidents int `json:"incidents"`
	// TruePositives counts the incidents with that verdict.
	TruePositives int `json:"true_positives"`
	// Values counts the different values, each with its destinations.
	Values int `json:"values"`
	// Examples begin with the true positives, and then show different values before the same again.
	Examples []MatchedAlert `json:"examples"`
}

// MatchedAlert is an example of what would have been held.
type MatchedAlert struct {
	incident.Match
	Severity schemas.Severity `json:"severity"`
	Session  string           `json:"session"`
	Received time.Time        `json:"received"`
	// Incident and State are empty for an alert that has not joined one yet.
	Incident string         `json:"incident,omitzero"`
	State    incident.State `json:"state,omitzero"`
}

// PreviewSuppressions refuses what SuppressAll would, but for a missing reason.
func (d *Desk) PreviewSuppressions(ctx context.Context, who auth.Token, draft SuppressionDraft) (*SuppressionPreview, error) {
	draft.Reason = cmp.Or(draft.Reason, "none yet")
	plan, err := d.plan(ctx, who, draft)
	if err != nil {
		return nil, err
	}
	if err := d.recordRead(ctx, who, plan[0].Tenant, "suppression.preview", plan[0].ID, describeSuppression(&plan[0].Suppression)); err != nil {
		return nil, err
	}
	preview := &SuppressionPreview{Suppressions: plan, Digest: digestOf(plan)}
	ctx, cancel := context.WithTimeoutCause(ctx, previewTimeout, errSilent)
	defer cancel()
	if preview.Matched, err = ask(ctx, d, func(ctx context.Context) (*Matched, error) { return d.matched(ctx, plan) }); err != nil {
		_, preview.Unavailable = Explain(err)
	}
	return preview, nil
}

// candidates narrows the alerts by their names only. What is held is then decided as the sorter does.
func candidates(all incident.Suppressions, since time.Time) condition {
	var where condition
	where.and("tenant = ? AND received >= toDateTime(?) AND NOT shadow AND (severity != 'info' OR review)", all[0].Tenant, since.Unix())
	var either []string
	var args []any
	for _, s := range all {
		terms := []string{"true"}
		for _, f := range s.Fields() {
			if f.Name != "value" && f.Name != "destinations" {
				terms, args = append(terms, f.Name+" = ?"), append(args, f.Value)
			}
		}
		either = append(either, "("+strings.Join(terms, " AND ")+")")
		if s.Attack != "" {
			either, args = append(either, "has(?, rule)"), append(args, incident.HitRules())
		}
	}
	where.and(strings.Join(either, " OR "), args...)
	return where
}

const filedQuery = `
SELECT m.alert AS alert, m.incident AS incident, i.state AS state
FROM (SELECT alert, incident FROM incident_alerts WHERE tenant = ? AND alert IN (SELECT id FROM alerts %s)) AS m
JOIN (SELECT id, state FROM incidents WHERE tenant = ?) AS i ON i.id = m.incident`

func (d *Desk) matched(ctx context.Context, plan []PlannedSuppression) (*Matched, error) {
	var all incident.Suppressions
	for _, p := range plan {
		all = append(all, p.Suppression)
	}
	m := &Matched{Since: time.Now().Add(-previewSpan).UTC().Truncate(time.Second)}
	where := candidates(all, m.Since)
	latest := fmt.Sprintf("%s ORDER BY received DESC, id LIMIT %d", where, previewAlerts+1)
	var held []*MatchedAlert
	byID, erased, read := map[string]*MatchedAlert{}, d.erasures.Set(), 0
	for alert, err := range d.db.Alerts(ctx, latest, where.args...) {
		if err != nil {
			return nil, err
		}
		if read++; read > previewAlerts {
			m.Since, m.Cut = alert.Received, true
		} else if all.Hold(&alert) != nil && !erased.Alert(&alert) {
			erased.Unquote(&alert)
			example := &MatchedAlert{Match: incident.MatchOf(&alert), Severity: alert.Severity, Session: alert.Session, Received: alert.Received}
			example.Rule, example.Agent, example.Server = alert.Rule, alert.Agent, alert.Server
			held, byID[alert.ID] = append(held, example), example
		}
	}
	var filed []struct {
		Alert    string `ch:"alert"`
		Incident string `ch:"incident"`
		State    string `ch:"state"`
	}
	tenant := []any{all[0].Tenant}
	if err := d.db.Select(ctx, &filed, fmt.Sprintf(filedQuery, latest), slices.Concat(tenant, where.args, tenant)...); err != nil {
		return nil, err
	}
	for _, row := range filed {
		if example := byID[row.Alert]; example != nil {
			example.Incident, example.State = row.Incident, incident.State(row.State)
		}
	}
	m.count(held)
	return m, nil
}

func (m *Matched) count(held []*MatchedAlert) {
	sessions, incidents, values := map[string]bool{}, map[string]bool{}, map[incident.Match]bool{}
	var attacks, novel, others []MatchedAlert
	for _, a := range held {
		value := incident.Match{Value: a.Value, Destinations: a.Destinations}
		newIncident := a.Incident != "" && !incidents[a.Incident]
		switch {
		case newIncident && a.State == incident.TruePositive:
			attacks = append(attacks, *a)
		case !values[value]:
			novel = append(novel, *a)
		case newIncident:
			others = append(others, *a)
		}
		if a.Severity == schemas.Critical {
			m.Criticals++
		}
		if sessions[a.Session], values[value] = true, true; newIncident {
			incidents[a.Incident] = true
		}
	}
	m.Alerts, m.Sessions, m.Incidents, m.TruePositives, m.Values = len(held), len(sessions), len(incidents), len(attacks), len(values)
	examples := slices.Concat(attacks, novel, others)
	m.Examples = append([]MatchedAlert{}, examples[:min(len(examples), previewExamples)]...)
}
