package scan

import (
	"context"

	"github.com/chainwatch/chainwatch/schemas"
)

// pass takes an event and its finding through the stages, and counts its alerts.
func (s Scanner) pass(ctx context.Context, event *schemas.Event, finding *schemas.Finding, summary *Summary) error {
	for _, stage := range s.Stages {
		if err := stage(ctx, event, finding); err != nil {
			return err
		}
	}
	for i := range finding.Alerts {
		if alert := &finding.Alerts[i]; !alert.Shadow {
			summary.Alerts[alert.Severity]++
		}
	}
	return nil
}

// passLate reports the fleet's alerts about earlier events, each with an event of the product's own in its session.
func (s Scanner) passLate(ctx context.Context, alerts []schemas.Alert, summary *Summary) error {
	for _, alert := range alerts {
		f := schemas.LateFinding(alert)
		event := schemas.Event{
			Tenant: f.Tenant, Session: f.Session, ID: f.EventID, Kind: f.Kind, Time: f.Time, Received: f.Received, Agent: f.Agent, Host: f.Host, User: f.User,
		}
		if err := s.pass(ctx, &event, &f, summary); err != nil {
			return err
		}
	}
	return nil
}
