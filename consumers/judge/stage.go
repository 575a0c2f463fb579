package judge

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/model"
	"github.com/chainwatch/chainwatch/internal/verdict"
	"github.com/chainwatch/chainwatch/schemas"
)

// rest is how long a scan goes on without a server that has failed it.
const rest = 5 * time.Minute

// Stage returns a stage for a scan, which adds to each finding the alerts that its verdicts would raise in the pipeline.
// A failing model fails no scan: skipped is told of each alert that gets no verdict.
func (j *Judge) Stage(engine *detectors.Engine, skipped func(error)) func(context.Context, *schemas.Event, *schemas.Finding) error {
	var failure error
	var resume time.Time
	return func(ctx context.Context, _ *schemas.Event, finding *schemas.Finding) error {
		for _, alert := range verdict.Band(finding) {
			q, ok := j.questionOn(&alert)
			if !ok {
				continue
			}
			if time.Now().Before(resume) {
				skipped(fmt.Errorf("alert %s: %w", alert.ID, failure))
				continue
			}
			event, err := j.decide(ctx, &alert, q)
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			if err != nil {
				var refusal *model.StatusError
				answered := errors.Is(err, model.ErrBadAnswer) || errors.As(err, &refusal)
				if !answered || unavailable(err) {
					failure, resume = err, time.Now().Add(rest)
				}
				skipped(fmt.Errorf("alert %s: %w", alert.ID, err))
				continue
			}
			event.Received = finding.Received
			finding.Alerts = append(finding.Alerts, engine.Observe(new(detectors.Session), &event).Alerts...)
		}
		return nil
	}
}
