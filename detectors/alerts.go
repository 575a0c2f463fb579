package detectors

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/chainrules"
	"github.com/chainwatch/chainwatch/detectors/internal/guards"
	"github.com/chainwatch/chainwatch/schemas"
)

// warningsKept is how many of its latest warnings a session does not repeat, at least.
const warningsKept = 128

// finishAlerts completes what the detectors and the user's own rules raised. It sets apart the warnings that say nothing new.
func (e *Engine) finishAlerts(s *Session, a *analysis.Event, own []schemas.Alert) (alerts, repeated []schemas.Alert) {
	groupDefinitions(s, a)
	builtin := a.Alerts
	if !a.Strict {
		builtin = fold(builtin)
	}
	for _, alert := range append(slices.Clip(builtin), own...) {
		alert.ID = schemas.AlertID(a.Tenant, a.Session, alert.Rule, a.ID, alert.Severity)
		// An event has one alert of a rule and severity, or one for each definition.
		if slices.ContainsFunc(alerts, func(kept schemas.Alert) bool { return kept.ID == alert.ID && kept.Group != alert.Group }) {
			alert.ID = schemas.AlertID(a.Tenant, a.Session, alert.Rule, a.ID+"\x00"+alert.Group, alert.Severity)
		}
		if slices.ContainsFunc(alerts, func(kept schemas.Alert) bool { return kept.ID == alert.ID }) {
			continue
		}
		alert.V, alert.Time, alert.Received, alert.Tenant, alert.Session = schemas.Version, a.Time, a.Received, a.Tenant, a.Session
		alert.Agent, alert.Host, alert.User, alert.EventID, alert.CallID = a.Agent, a.Host, a.User, a.ID, a.CallID
		alert.Token, alert.Verified = a.Token, a.Verified
		alert.Server, alert.Tool = cmp.Or(alert.Server, a.Server), cmp.Or(alert.Tool, a.Tool)
		if a.Step != nil {
			alert.Server, alert.Tool, alert.Stage = cmp.Or(alert.Server, a.Step.Server), cmp.Or(alert.Tool, a.Step.Tool), a.Step.Stage
		}
		again := alert.Severity == schemas.Warning && s.warnedBefore(&alert)
		if alert.Evidence = analysis.RedactQuotes(alert.Evidence); again {
			repeated = append(repeated, alert)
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
	return alerts, repeated
}

// telling ranks the rules that describe one call, or one text, from the one that says most. It is 0 for any other.
func telling(rule string) int {
	order := [...]string{
		"R4", "R2", "R1", "planted-request", "hostile-text", "injection", "directive-followed", "changed-definition",
		"agent-config-change", "persistence", "disruption", "defence-weakened", "destruction", "download-and-run", "reverse-shell",
		"R5", "credential-exfiltration", guards.RuleCredentials, guards.RuleContacts, guards.RuleScheduler, "R3",
	}
	return slices.Index(order[:], rule) + 1
}

// fold lets the most severe and telling alert speak for the warnings that tell the same story. Its details name them.
// A critical alert is never folded away, since people route and search by its rule.
func fold(alerts []schemas.Alert) []schemas.Alert {
	tells := func(a schemas.Alert) bool { return !a.Shadow && a.Severity != schemas.Info && telling(a.Rule) > 0 }
	if len(alerts) < 2 || !slices.ContainsFunc(alerts, tells) {
		return alerts
	}
	story := slices.DeleteFunc(slices.Clone(alerts), func(a schemas.Alert) bool { return !tells(a) })
	slices.SortStableFunc(story, func(a, b schemas.Alert) int {
		return cmp.Or(b.Severity.Rank()-a.Severity.Rank(), telling(b.Rule)-telling(a.Rule))
	})
	kept, also := story[:1], []string{}
	for _, other := range story[1:] {
		if other.Severity == schemas.Critical {
			kept = append(kept, other)
		} else if other.Rule != story[0].Rule && !slices.Contains(also, other.Rule) {
			also = append(also, other.Rule)
		}
	}
	if lead := &kept[0].Evidence; len(also) > 0 {
		details := map[string]string{"also": strings.Join(also, ", ")}
		maps.Copy(details, lead.Details)
		lead.Details = details
	}
	// An alert has its stage, so a note of that adds nothing.
	return append(kept, slices.DeleteFunc(slices.Clone(alerts), func(a schemas.Alert) bool { return tells(a) || a.Rule == "stage" && a.Severity == schemas.Info })...)
}

// noteHarm marks a call whose risk has made an alert critical, for the fleet and the alerts' class.
func noteHarm(a *analysis.Event) {
	if i := slices.IndexFunc(a.Alerts, func(alert schemas.Alert) bool { return alert.Severity == schemas.Critical && alert.Score > 0 }); i >= 0 {
		a.Harm = new(a.Alerts[i].Evidence)
	}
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
	if alert.Group != "" {
		key = xxh3.HashStringSeed(alert.Group, key)
	}
	warned := s.state.Warned.Has(key)
	s.state.Warned.Add(key, warningsKept)
	return warned
}
