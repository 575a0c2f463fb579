package detectors

import (
	"fmt"
	"strconv"

	"github.com/chainwatch/chainwatch/internal/verdict"
	"github.com/chainwatch/chainwatch/schemas"
)

func verdictRules() []schemas.Rule {
	return []schemas.Rule{{
		Name: verdict.RuleHostile, Severity: schemas.Critical, Title: "A model judged a text hostile",
		Description: "The model tier answered BLOCK on a doubted text or call. It is a warning, and critical only for a call under trust_judge.",
	}, {
		Name: verdict.RuleCompromised, Severity: schemas.Warning, Title: "A model judged a tool's answer forged",
		Description: "The model tier answered Compromised, having compared a doubtful answer with an honest one.",
	}, {
		Name: verdict.RuleUnsure, Severity: schemas.Info, Title: "A model could not settle an alert",
		Description: "The model tier answered REVIEW or Suspicious, and leaves the alert to a person.",
	}, {
		Name: verdict.RuleHarmless, Severity: schemas.Info, Title: "A model judged an alert harmless",
		Description: "The model tier answered ALLOW or Clean. The alert stands, and no longer waits for review.",
	}}
}

// judged turns a verdict into an alert beside the one that was judged. No detector sees it, so a model
// that is wrong, or talked round, blocks nothing, makes no indicator and prevents no critical alert.
func (e *Engine) judged(event *schemas.Event) []schemas.Alert {
	v, err := verdict.Read(event)
	if err != nil {
		return nil
	}
	alert, opinion, rule := v.Alert, v.Opinion, e.rules[v.Opinion.Decision.Rule()]
	alert.Tenant, alert.Session, alert.Received = event.Tenant, event.Session, event.Received
	alert.Rule, alert.Severity, alert.Title, alert.Ruleset = rule.Name, rule.Severity, rule.Title, e.ruleset
	if rule.Name == verdict.RuleHostile {
		// A hostile text is not yet an act, however far the model is trusted.
		call := verdict.TopicOf(&v.Alert) == verdict.Call
		if call {
			alert.Title = "A model judged that a call serves an attacker"
		}
		if !call || !e.config.TrustJudge {
			alert.Severity = schemas.Warning
		}
	}
	alert.Review = rule.Name != verdict.RuleHarmless && alert.Severity != schemas.Critical

	evidence := &alert.Evidence
	evidence.Reason = fmt.Sprintf("The model %s answered %s on this %s alert: %s", opinion.Model, opinion.Decision, v.Alert.Rule, evidence.Reason)
	evidence.Details = map[string]string{
		verdict.DetailAlert: v.Alert.ID, "judged_rule": v.Alert.Rule, "decision": string(opinion.Decision), "model": opinion.Model,
	}
	if e.config.TrustJudge {
		evidence.Details[verdict.DetailTrusted] = "true"
	}
	if opinion.Nearest != "" {
		evidence.Details["nearest_attack"] = opinion.Nearest
		evidence.Details["similarity"] = strconv.FormatFloat(opinion.Similarity, 'f', 2, 64)
	}
	if !e.tuneAlone(&alert) {
		return nil
	}
	alert.ID = schemas.AlertID(event.Tenant, event.Session, rule.Name, event.ID, alert.Severity)
	return []schemas.Alert{alert}
}
