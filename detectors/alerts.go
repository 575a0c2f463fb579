package detectors

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/chainrules"
	"github.com/chainwatch/chainwatch/schemas"
)

// warningsKept is how many of its latest warnings a session does not repeat, at least.
const warningsKept = 128

// finishAlerts completes what the detectors and the user's own rules raised. It drops a warning that says nothing new.
func (e *Engine) finishAlerts(s *Session, a *analysis.Event, own []schemas.Alert) []schemas.Alert {
	var alerts []schemas.Alert
	for _, alert := range append(slices.Clip(a.Alerts), own...) {
		alert.ID = schemas.AlertID(a.Tenant, a.Session, alert.Rule, a.ID, alert.Severity)
		if slices.ContainsFunc(alerts, func(kept schemas.Alert) bool { return kept.ID == alert.ID }) {
			continue
		}
		alert.V, alert.Time, alert.Received, alert.Tenant, alert.Session = schemas.Version, a.Time, a.Received, a.Tenant, a.Session
		alert.Agent, alert.Host, alert.User, alert.EventID, alert.CallID = a.Agent, a.Host, a.User, a.ID, a.CallID
		alert.Server, alert.Tool = cmp.Or(alert.Server, a.Server), cmp.Or(alert.Tool, a.Tool)
		if a.Step != nil {
			alert.Server, alert.Tool, alert.Stage = cmp.Or(alert.Server, a.Step.Server), cmp.Or(alert.Tool, a.Step.Tool), a.Step.Stage
		}
		if alert.Severity == schemas.Warning && s.warnedBefore(&alert) {
			continue
		}
		rule := e.rules[alert.Rule]
		alert.Title, alert.Ruleset = cmp.Or(alert.Title, rule.Title), e.ruleset
		if alert.References == nil {
			alert.References = rule.References
		}
		if alert.Severity != schemas.Info {
			alert.Class = chainrules.Class(a, s.window(e.config.Chain.Window))
		}
		alerts = append(alerts, alert)
	}
	return alerts
}

func (s *Session) warnedBefore(alert *schemas.Alert) bool {
	var key uint64
	if alert.Shadow {
		// A rule that leaves its trial has yet to warn anyone.
		key = 1
	}
	for _, part := range []string{alert.Rule, alert.Server, alert.Tool, alert.Evidence.Reason, alert.Evidence.Value, alert.Evidence.Text, alert.Evidence.Diff} {
		key = xxh3.HashStringSeed(part, key)
	}
	warned := s.state.Warned.Has(key)
	s.state.Warned.Add(key, warningsKept)
	return warned
}

// block says why an enforcing emitter should stop the event. The agent reads it, so it holds only our own words.
func (e *Engine) block(alerts []schemas.Alert, withhold bool) string {
	for _, alert := range alerts {
		if alert.Severity == schemas.Critical && !alert.Shadow {
			return fmt.Sprintf("%s (rule %s, alert %s)", cmp.Or(e.rules[alert.Rule].Title, "A rule forbids this"), alert.Rule, alert.ID)
		}
	}
	if withhold {
		return "The content was withheld because it looks hostile or forged"
	}
	return ""
}
