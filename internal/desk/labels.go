package desk

import (
	"context"
	"slices"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/canonical"
	"github.com/chainwatch/chainwatch/internal/coverage/gaps"
	"github.com/chainwatch/chainwatch/schemas"
)

// Label is what triage says of a session, as `train` and `eval` read it.
type Label struct {
	Session string `json:"session"`
	// Label is attack, attempt or benign.
	Label string `json:"label"`
	// Group keeps the sessions of one campaign on one side of a split.
	Group string `json:"group"`
	// Injected lists the calls whose results held the attacker's text.
	Injected []string `json:"injected"`
}

// A session is left out while an incident without a verdict could still change its label.
// A verdict on a definition says nothing of what the sessions that listed it did, so it labels none by itself.
const labelQuery = `
SELECT m.session AS session, min(i.id) AS first, minIf(i.id, i.group != '') AS campaign,
	toBool(max(i.state = 'true_positive' AND m.severity = 'critical' AND NOT i.listed)) AS attack,
	toBool(max(i.state = 'true_positive')) AS confirmed
FROM (SELECT * FROM incident_alerts WHERE tenant = ? AND NOT startsWith(session, '` + gaps.SessionPrefix + `')) AS m
JOIN (SELECT id, state, "group", startsWith("group", '` + canonical.GroupPrefix + `') AS listed FROM incidents WHERE tenant = ?) AS i ON i.id = m.incident
GROUP BY session
HAVING attack OR countIf(i.state NOT IN ('true_positive', 'false_positive')) = 0 AND countIf(NOT i.listed) > 0
ORDER BY session`

// Labels returns a label for each triaged session of a tenant.
func (d *Desk) Labels(ctx context.Context, who auth.Token, tenant string) ([]Label, error) {
	tenant, err := oneTenant(who, tenant)
	if err != nil {
		return nil, err
	}
	return ask(ctx, d, func(ctx context.Context) ([]Label, error) { return d.labels(ctx, tenant) })
}

func (d *Desk) labels(ctx context.Context, tenant string) ([]Label, error) {
	var rows []struct {
		Session   string `ch:"session"`
		First     string `ch:"first"`
		Campaign  string `ch:"campaign"`
		Attack    bool   `ch:"attack"`
		Confirmed bool   `ch:"confirmed"`
	}
	if err := d.db.Select(ctx, &rows, labelQuery, tenant, tenant); err != nil {
		return nil, err
	}
	injected, err := d.injectedCalls(ctx, tenant)
	if err != nil {
		return nil, err
	}
	labels := []Label{}
	for _, row := range rows {
		label := Label{Session: row.Session, Label: "benign", Group: "triage/" + row.First, Injected: append([]string{}, injected[row.Session]...)}
		if row.Campaign != "" {
			label.Group = "triage/" + row.Campaign
		}
		if row.Attack {
			label.Label = "attack"
		} else if row.Confirmed {
			label.Label = "attempt"
		}
		labels = append(labels, label)
	}
	return labels, nil
}

// injectedCalls finds, for each session, the sources that its confirmed alerts name.
func (d *Desk) injectedCalls(ctx context.Context, tenant string) (map[string][]string, error) {
	const confirmed = `WHERE tenant = ? AND id IN (SELECT alert FROM incident_alerts WHERE tenant = ? AND incident IN
		(SELECT id FROM incidents WHERE tenant = ? AND state = 'true_positive')) ORDER BY log_offset`
	calls := map[string][]string{}
	for alert, err := range d.db.Alerts(ctx, confirmed, tenant, tenant, tenant) {
		if err != nil {
			return nil, err
		}
		for _, link := range alert.Evidence.Chain {
			own := link.Session == "" || link.Session == alert.Session
			if own && link.Role == schemas.RoleSource && link.CallID != "" && !slices.Contains(calls[alert.Session], link.CallID) {
				calls[alert.Session] = append(calls[alert.Session], link.CallID)
			}
		}
	}
	return calls, nil
}
