package judge

import (
	"bytes"
	"context"
	"encoding/json"
	"time"

	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/verdict"
	"github.com/chainwatch/chainwatch/schemas"
)

// Group is the judges' consumer group on the findings log.
const Group = "judges"

// The first and the longest wait for a server that is unavailable.
const (
	firstPause   = 250 * time.Millisecond
	longestPause = 30 * time.Second
)

// Run judges the alerts in the findings log, and puts its verdicts in the events log, until ctx ends.
// The log is its queue: while the model is away, it keeps its place there.
func (j *Judge) Run(ctx context.Context, b *bus.Bus, log zerolog.Logger) error {
	erasures, open := b.AwaitErasures(ctx)
	if !open {
		return nil
	}
	return b.ConsumeInBulk(ctx, bus.Findings, Group, role{j, b, log, erasures}.own)
}

type role struct {
	*Judge
	bus      *bus.Bus
	log      zerolog.Logger
	erasures *bus.Erasures
}

func (r role) own(ctx context.Context, claim *bus.Claim) error {
	return claim.Each(ctx, func(records []bus.Record) error {
		for _, record := range records {
			// Nearly all findings have nothing to review, and need not be parsed.
			if !bytes.Contains(record.Value, []byte(`"review"`)) {
				continue
			}
			if err := r.take(ctx, record); err != nil {
				return err
			}
			// A batch can be minutes of a model's work, which a restart should not repeat.
			if err := claim.Commit(ctx, record.Offset); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r role) take(ctx context.Context, record bus.Record) error {
	var finding schemas.Finding
	if err := json.Unmarshal(record.Value, &finding); err != nil {
		r.log.Error().Err(err).Int("partition", record.Partition).Int64("offset", record.Offset).Msg("a finding cannot be read")
		return nil
	}
	finding.Alerts = r.erasures.Set().Alerts(finding.Alerts)
	for _, alert := range verdict.Band(&finding) {
		q, ok := r.questionOn(&alert)
		if !ok {
			continue
		}
		event, err := r.await(ctx, &alert, q)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			r.metrics.unjudged.Inc()
			r.log.Warn().Err(err).Str("alert", alert.ID).Msg("the model gave no verdict: the alert is left to a person")
			continue
		}
		if err := r.bus.Publish(ctx, bus.Events, bus.Message{Key: bus.SessionKey(event.Tenant, event.Session), Value: event.AppendJSON(nil)}); err != nil {
			return err
		}
	}
	return nil
}

// await asks for as long as the server is unavailable.
func (r role) await(ctx context.Context, alert *schemas.Alert, q question) (schemas.Event, error) {
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		event, err := r.decide(ctx, alert, q)
		if !unavailable(err) {
			return event, err
		}
		if pause == firstPause {
			r.log.Warn().Err(err).Msg("the model is unavailable: verdicts wait, and alerts do not")
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return event, ctx.Err()
		}
	}
}
