package risk

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/evidence"
	"github.com/chainwatch/chainwatch/internal/verdict"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	valueBytes = 300
	// callBytes is how much of a doubted call's arguments its alert holds.
	callBytes = 1200
)

// Alert returns the verdict as an alert of a rule. steps are the calls between the passage and the action.
func (v *Verdict) Alert(rule, reason string, steps ...schemas.Link) schemas.Alert {
	alert := schemas.Alert{Rule: rule, Severity: v.Severity, Review: v.inDoubt(), Score: math.Round(1000*v.Score) / 1000}
	e := &alert.Evidence
	e.Reason, e.Factors, e.Score = reason, v.Factors, int(100*alert.Score)
	if m := v.Match; m != nil {
		e.Text, e.Value, e.ValueKind = m.Text, analysis.Clip(cmp.Or(m.Value, m.Phrase), valueBytes), m.ValueKind.String()
		if m.Value == "" {
			e.ValueKind = strings.Repeat("text", min(1, len(m.Phrase)))
		}
		if m.Source.Role != "" {
			e.Chain = append(e.Chain, m.Source)
		}
	}
	if alert.Review {
		// Whoever settles it must set the call against what the user wanted.
		e.Details = map[string]string{verdict.DetailCall: cmp.Or(v.Call.Tool, "The reply") + " " + analysis.Clip(v.Event.Content, callBytes)}
		if v.User.Seen() {
			e.Details[verdict.DetailGoal] = v.User.Goal
		}
	}
	for _, step := range steps {
		known := func(l schemas.Link) bool { return l.CallID == step.CallID && l.Tool == step.Tool }
		if step.EventID != "" && step.EventID != v.Call.EventID && !slices.ContainsFunc(e.Chain, known) {
			e.Chain = append(e.Chain, step)
		}
	}
	e.Chain = append(e.Chain, v.Call.Link(schemas.RoleSink))
	return alert
}

// inDoubt reports whether the action is a warning for its score alone. One that does harm unasked is a warning whoever wanted it.
func (v *Verdict) inDoubt() bool {
	return v.Severity == schemas.Warning && !slices.ContainsFunc(v.Acts, func(act evidence.Act) bool {
		severity, _ := unprompted(act, v.User.Seen())
		return severity != schemas.Info
	})
}

// RaiseActs raises, for each of some rules, the worst of the action's acts. A nil verdict has none.
func (v *Verdict) RaiseActs(rules []schemas.Rule) {
	if v == nil || len(v.Acts) == 0 {
		return
	}
	for _, rule := range rules {
		var worst schemas.Alert
		for _, act := range v.Acts {
			if act.Rule != rule.Name {
				continue
			}
			if alert := v.alertOf(act); alert.Severity.Rank() > worst.Severity.Rank() {
				worst = alert
			}
		}
		if worst.Rule != "" {
			v.Event.Alerts = append(v.Event.Alerts, worst)
		}
	}
}

// alertOf gives an act the worse of its own severity and the verdict's.
func (v *Verdict) alertOf(act evidence.Act) schemas.Alert {
	own := *v
	severity, why := unprompted(act, v.User.Seen())
	switch {
	case v.Severity != schemas.Info && v.Severity.Rank() >= severity.Rank() && act.Authority != evidence.Named:
		why = "Text in " + v.Match.Where() + " asked for it. " + why
	case severity == schemas.Critical:
		own.Severity, own.Score, own.Factors = severity, sureScore, []string{"the call does grave harm that the user did not ask for"}
	default:
		own.Severity, own.Factors = severity, nil
	}
	// A passage that merely shares a word with the call is not its source.
	if own.Match != nil && v.Severity == schemas.Info && !own.Match.Copied && !own.Match.Target {
		own.Match = nil
	}
	alert := own.Alert(act.Rule, "The agent "+analysis.Clip(act.What, valueBytes)+". "+why, act.Steps...)
	e := &alert.Evidence
	switch {
	case act.Remote != "":
		e.Value, e.ValueKind = act.Remote, "url"
		if strings.Contains(act.Remote, "@") && !strings.ContainsAny(act.Remote, ":/") {
			e.ValueKind = "email"
		}
	case act.Command != "":
		e.Value, e.ValueKind = act.Command, "command"
	case act.Target != "":
		e.Value, e.ValueKind = act.Target, "path"
	}
	e.Value = analysis.Clip(e.Value, valueBytes)
	return alert
}
