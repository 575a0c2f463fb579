package desk

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/chainwatch/chainwatch/internal/auth"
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
}

// Waiting counts the incidents without a verdict, of any age.
type Waiting struct {
	Critical  uint64 `json:"critical" ch:"critical"`
	Warning   uint64 `json:"warning" ch:"warning"`
	Review    uint64 `json:"review" ch:"to_review"`
	Campaigns uint64 `json:"campaigns" ch:"campaigns"`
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

// Share counts the incidents of one rule or agent.
type Share struct {
	Name          string `json:"name" ch:"name"`
	Incidents     uint64 `json:"incidents" ch:"total"`
	FalsePositive uint64 `json:"false_positive" ch:"wrong"`
}

// Summary counts a fleet's traffic and incidents.
func (d *Desk) Summary(ctx context.Context, who auth.Token, tenant string) (*Summary, error) {
	all, err := visible(who, tenant)
	if err != nil {
		return nil, err
	}
	return ask(ctx, d, func(ctx context.Context) (*Summary, error) { return d.summary(ctx, all) })
}

func (d *Desk) summary(ctx context.Context, all condition) (*Summary, error) {
	recent := all
	recent.and("received >= toDateTime(?)", time.Now().Truncate(time.Hour).Add((1-SummaryHours)*time.Hour).Unix())
	serious := recent
	serious.and("severity != 'info'")
	s := &Summary{Hours: []Hour{}, Rules: []Share{}, Agents: []Share{}}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return d.db.QueryRow(ctx, `SELECT countIf(severity = 'critical') AS critical, countIf(severity = 'warning') AS warning,
			countIf(review) AS to_review, countIf("group" != '') AS campaigns FROM incidents `+all.String()+" AND "+active, all.args...).ScanStruct(&s.Waiting)
	})
	group.Go(func() error {
		return d.db.QueryRow(ctx, `SELECT uniqIf(agent, agent != '') AS agents, uniq(tenant, session) AS sessions, countIf(kind = 'call') AS calls
			FROM findings `+recent.String(), recent.args...).ScanStruct(&s.Traffic)
	})
	group.Go(func() error {
		return d.db.Select(ctx, &s.Hours, `SELECT toStartOfHour(received) AS start, count() AS total, countIf(severity = 'critical') AS critical
			FROM incidents `+serious.String()+" GROUP BY start ORDER BY start", serious.args...)
	})
	for column, shares := range map[string]*[]Share{"rule": &s.Rules, "agent": &s.Agents} {
		group.Go(func() error {
			return d.db.Select(ctx, shares, "SELECT toString("+column+`) AS name, count() AS total, countIf(state = 'false_positive') AS wrong
				FROM incidents `+serious.String()+" AND name != '' GROUP BY name ORDER BY total DESC, name LIMIT 6", serious.args...)
		})
	}
	return s, group.Wait()
}
