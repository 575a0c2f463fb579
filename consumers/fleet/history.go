package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/pause"
	"github.com/chainwatch/chainwatch/internal/service"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// maxCandidates bounds the sessions, latest first, that one search replays, and maxEvents each replay.
	maxCandidates = 200
	maxEvents     = 5000
	// storeWait bounds the wait for the store, which under steady load may never have nothing to read.
	storeWait = 30 * time.Second
	// A search reads all of a tenant's events. Resting this many times as long keeps a wave of attacks from taking over ClickHouse.
	restFactor = 9
)

// searchHistory looks for the earlier victims of each new indicator. While ClickHouse is away, the log keeps them.
func (f Fleet) searchHistory(ctx context.Context, claim *bus.Claim) error {
	var rested time.Time
	return each(ctx, claim, func(indicator *detectors.Indicator, published time.Time) error {
		if indicator.Withdrawn || indicator.Renewed || time.Now().After(indicator.Expires) {
			return nil
		}
		waiting, cancel := context.WithDeadline(ctx, published.Add(storeWait))
		_ = service.CatchUp(waiting, f.Bus, bus.Group{Topic: bus.Events, Name: f.Store})
		cancel()
		if !pause.For(ctx, time.Until(rested)) {
			return ctx.Err()
		}
		started := time.Now()
		if err := f.search(ctx, indicator); err != nil {
			return fmt.Errorf("search history for an indicator: %w", err)
		}
		rested = time.Now().Add(restFactor * time.Since(started))
		return nil
	})
}

// search lets ClickHouse find the sessions that may match, and the detectors say which do.
func (f Fleet) search(ctx context.Context, indicator *detectors.Indicator) error {
	content := "concat(result, tools, instructions, text)"
	if indicator.Destination != "" {
		content = "args"
	}
	query, args := "SELECT session FROM event_log WHERE tenant = ? AND session != ?", []any{indicator.Tenant, indicator.Session}
	for _, needle := range indicator.Needles() {
		query, args = query+" AND positionCaseInsensitive("+content+", ?) > 0", append(args, needle)
	}
	var candidates []struct {
		Session string `ch:"session"`
	}
	query += fmt.Sprintf(" GROUP BY session ORDER BY max(received) DESC LIMIT %d", maxCandidates)
	if err := f.DB.Select(ctx, &candidates, query, args...); err != nil {
		return err
	}
	if len(candidates) == maxCandidates {
		f.Log.Warn().Str("tenant", indicator.Tenant).Str("group", indicator.Group).Int("searched", maxCandidates).
			Msg("more stored sessions may match an indicator than are searched")
	}
	body, err := json.Marshal(indicator)
	if err != nil {
		return err
	}
	var partition detectors.Session
	if err := f.Engine.Notice(&partition, &schemas.Event{Kind: detectors.KindIndicator, Tenant: indicator.Tenant, Args: body}); err != nil {
		return err
	}
	sessions := make([]string, len(candidates))
	for i, c := range candidates {
		sessions[i] = c.Session
	}
	alerts, err := f.replay(ctx, &partition, indicator, sessions)
	if err != nil {
		return err
	}
	return f.report(ctx, f.Engine.Recall(indicator, alerts, time.Now().UTC()))
}

func (f Fleet) report(ctx context.Context, outcome detectors.Outcome) error {
	for _, s := range outcome.Sightings {
		if err := f.tell(ctx, s); err != nil {
			return err
		}
	}
	var messages []bus.Message
	for _, alert := range outcome.Alerts {
		message, err := alertMessage(alert)
		if err != nil {
			return err
		}
		messages = append(messages, message)
	}
	return f.Bus.Publish(ctx, bus.Events, messages...)
}

// replay judges sessions as a worker would have, had it known the indicator then. An alert that a worker did raise has the same id.
func (f Fleet) replay(ctx context.Context, partition *detectors.Session, indicator *detectors.Indicator, sessions []string) (alerts []schemas.Alert, _ error) {
	if len(sessions) == 0 {
		return nil, nil
	}
	var state detectors.Session
	var current string
	clause := fmt.Sprintf("WHERE tenant = ? AND session IN ? ORDER BY session, log_offset LIMIT %d BY session", maxEvents)
	for event, err := range f.DB.Events(ctx, clause, indicator.Tenant, sessions) {
		if err != nil {
			return nil, err
		}
		if event.Session != current {
			state, current = detectors.Session{}, event.Session
		}
		for _, alert := range f.observe(partition, &state, &event) {
			if alert.Group == indicator.Group {
				alerts = append(alerts, alert)
			}
		}
	}
	return alerts, nil
}

// observe outlasts an event that the detectors fail on. The workers have made a dead letter of it.
func (f Fleet) observe(partition, state *detectors.Session, event *schemas.Event) []schemas.Alert {
	defer func() {
		if cause := recover(); cause != nil {
			f.Log.Error().Str("session", event.Session).Msgf("the detectors failed on a stored event: %v", cause)
		}
	}()
	finding, _ := f.Engine.ObserveInFleet(partition, state, event)
	return finding.Alerts
}
