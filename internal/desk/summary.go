package desk

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/incident"
)

// SummaryHours is how far back a Summary looks.
const SummaryHours = 24

// Summary is the state of a fleet.
type Summary struct {
	Waiting Waiting `json:"waiting"`
	// The rest covers the last SummaryHours, and leaves out incidents that are only info.
	Traffic Traffic `json:"traffic"`
	// Hours lists those in which an incident opened.
	Hours  []Hour  `json:"hours"`
	Rules  []Share `json:"rules"`
	Agents []Share `json:"agents"`
	// Filters has, as query strings, the filters that were counted: one for each field of Waiting, and `shares`,
	// which lists the incidents of a Share once its rule or agent is added.
	Filters map[string]string `json:"filters"`
}

// Waiting counts the incidents without a verdict, of any age.
type Waiting struct {
	Critical  uint64 `json:"critical"`
	Warning   uint64 `json:"warning"`
	Review    uint64 `json:"review"`
	Campaigns uint64 `json:"campaigns"`
}

// Traffic counts what agents did. Sessions is an estimate when there are many.
type Traffic struct {
	Agents   uint64 `json:"agents" ch:"agents"`
	Sessions uint64 `json:"sessions" ch:"sessions"`
	Calls    uint64 `json:"calls" ch:"calls"`
}

// Hour counts the incidents that opened in one hour.
type Hour struct {
	Start     time.Time `json:"start" ch:"start"`
	Incidents uint64    `json:"incidents" ch:"total"`
	Critical  uint64    `json:"critical" ch:"critical"`
}

// Share counts the incidents that had an alert lately, of one rule or agent. An incident counts for each of its rules.
type Share struct {
	Name          string `json:"name" ch:"name"`
	Incidents     uint64 `json:"incidents" ch:"total"`
	FalsePositive uint64 `json:"false_positive" ch:"wrong"`
}

// SummaryFilter returns one of a summary's Filters, by its name.
func SummaryFilter(name string) url.Values {
	return map[string]url.Values{
		"critical":  {"state": {"active"}, "severity": {"critical"}},
		"warning":   {"state": {"active"}, "severity": {"warning"}},
		"review":    {"state": {"active"}, "review": {"true"}},
		"campaigns": {"state": {"active"}, "campaign": {"true"}},
		"shares":    {"state": {"all"}, "severity": {"warning,critical"}, "since": {fmt.Sprint(SummaryHours, "h")}},
	}[name]
}

// Summary counts a fleet's traffic and incidents.
func (d *Desk) Summary(ctx context.Context, who auth.Token, tenant string) (*Summary, error) {
	all, err := visible(who, tenant)
	if err != nil {
		return nil, err
	}
	s := &Summary{Hours: []Hour{}, Rules: []Share{}, Agents: []Share{}, Filters: map[string]string{}}
	counted := map[string]condition{}
	for _, name := range []string{"critical", "warning", "review", "campaigns", "shares"} {
		filter := SummaryFilter(name)
		if tenant != "" {
			filter.Set("tenant", tenant)
		}
		s.Filters[name] = filter.Encode()
		if counted[name], _, err = matching(who, filter); err != nil {
			return nil, err
		}
	}
	return ask(ctx, d, func(ctx context.Context) (*Summary, error) { return s, d.summarize(ctx, s, all, counted) })
}

func (d *Desk) summarize(ctx context.Context, s *Summary, all condition, counted map[string]condition) error {
	recent := all
	recent.and("received >= toDateTime(?)", time.Now().Truncate(time.Hour).Add((1-SummaryHours)*time.Hour).Unix())
	serious := recent
	serious.and("severity != 'info'")
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		critical, warning, review, campaigns := counted["critical"], counted["warning"], counted["review"], counted["campaigns"]
		query := fmt.Sprintf("SELECT countIf(%s), countIf(%s), countIf(%s), countIf(%s) FROM incidents %s", critical.test(), warning.test(), review.test(), campaigns.test(), all)
		return d.db.QueryRow(ctx, query, slices.Concat(critical.args, warning.args, review.args, campaigns.args, all.args)...).
			Scan(&s.Waiting.Critical, &s.Waiting.Warning, &s.Waiting.Review, &s.Waiting.Campaigns)
	})
	group.Go(func() error {
		return d.db.QueryRow(ctx, `SELECT uniqIf(agent, agent != '') AS agents, uniq(tenant, session) AS sessions, countIf(kind = 'call') AS calls
			FROM findings `+recent.String(), recent.args...).ScanStruct(&s.Traffic)
	})
	group.Go(func() error {
		return d.db.Select(ctx, &s.Hours, `SELECT toStartOfHour(received) AS start, count() AS total, countIf(severity = 'critical') AS critical
			FROM incidents `+serious.String()+" GROUP BY start ORDER BY start", serious.args...)
	})
	for column, shares := range map[string]*[]Share{"arrayJoin(rules)": &s.Rules, "agent": &s.Agents} {
		group.Go(func() error {
			return d.db.Select(ctx, shares, "SELECT toString("+column+`) AS name, count() AS total, countIf(state = 'false_positive') AS wrong
				FROM incidents `+counted["shares"].String()+" GROUP BY name HAVING name != '' ORDER BY total DESC, name LIMIT 6", counted["shares"].args...)
		})
	}
	return group.Wait()
}

// LatestCritical lists the critical incidents without a verdict, those first whose last critical alert is the newest.
func (d *Desk) LatestCritical(ctx context.Context, who auth.Token, limit int) ([]incident.Incident, error) {
	filter := SummaryFilter("critical")
	where, _, err := matching(who, filter)
	if err != nil {
		return nil, err
	}
	scope, _ := visible(who, "")
	list, err := ask(ctx, d, func(ctx context.Context) ([]incident.Incident, error) {
		var ids []string
		query := fmt.Sprintf(`SELECT groupArray(id) FROM (SELECT id FROM (SELECT id, received FROM incidents %s) AS i
			LEFT JOIN (SELECT incident, max(received) AS latest FROM incident_alert_log %s AND severity = 'critical' AND suppression = '' GROUP BY incident) AS a
			ON a.incident = i.id ORDER BY greatest(latest, received) DESC, id DESC LIMIT %d)`, where, scope, limit)
		if err := d.db.QueryRow(ctx, query, slices.Concat(where.args, scope.args)...).Scan(&ids); err != nil {
			return nil, err
		}
		return d.inOrder(ctx, scope, ids)
	})
	if err != nil {
		return nil, err
	}
	return d.listed(ctx, who, filter, list)
}
