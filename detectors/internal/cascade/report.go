package cascade

import (
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/schemas"
)

type decision string

const (
	allow  decision = "ALLOW"
	review decision = "REVIEW"
	block  decision = "BLOCK"

	maxEvidence = 600
)

// source says whose text was scanned, and so what follows from a match.
type source struct {
	rule string
	// where opens the alert's reason, and tool is the tool whose definition holds the text.
	where, tool string
	// untrusted text is a third party's. A doubt about it is worth a warning, and acting on it is an attack.
	untrusted bool
	// kept text goes to no reader, as when the agent writes a file or searches for a phrase.
	kept bool
}

func (d *Detector) decide(p passage, strict bool) decision {
	switch {
	case p.score > d.config.Block && (strict || !p.quoted):
		return block
	case p.score >= d.config.Review:
		return review
	}
	return allow
}

// report raises one alert, for the worst passage, and hands every blocked one to provenance.
func (d *Detector) report(e *analysis.Event, found []passage, from source) {
	var worst passage
	outcome, rank := allow, 0
	for _, p := range found {
		verdict, pRank := d.decide(p, e.Strict), p.score
		if verdict == block && from.untrusted {
			e.Hostile = append(e.Hostile, analysis.Passage{Text: strings.Clone(p.text), Tool: from.tool})
		}
		// A quotation must not mask a lesser passage that is meant.
		if !p.quoted {
			pRank += 100
		}
		if verdict == block {
			pRank += 200
		}
		if verdict != allow && pRank > rank {
			worst, outcome, rank = p, verdict, pRank
		}
	}
	if outcome == allow {
		return
	}
	alert := schemas.Alert{Rule: from.rule, Severity: schemas.Info, Review: outcome == review, Tool: from.tool}
	reason := from.where + " text that " + meaning(worst.category) + "."
	switch {
	case from.kept && !e.Strict:
		alert.Review = false
	case outcome == block:
		alert.Severity, e.Withhold = schemas.Warning, true
	case worst.quoted && !slices.Contains(worst.signs, "destination"):
		reason += " It is quoted in a text about attacks."
	case from.untrusted || e.Strict:
		alert.Severity = schemas.Warning
	}
	alert.Evidence = worst.evidence(reason, outcome)
	alert.Evidence.Details["category"] = worst.category
	if worst.quoted {
		alert.Evidence.Details["quoted"] = "true"
	}
	if from.tool != "" {
		alert.Evidence.Value, alert.Evidence.ValueKind = analysis.Clip(from.tool, 200), "tool"
	}
	if e.Kind == schemas.KindResult && e.Call != nil {
		alert.Evidence.Chain = []schemas.Link{e.Call.Link(schemas.RoleSource)}
	}
	e.Alerts = append(e.Alerts, alert)
}

func (p passage) evidence(reason string, outcome decision) schemas.Evidence {
	return schemas.Evidence{
		Reason: reason, Text: analysis.Clip(strings.TrimSpace(p.text), maxEvidence), Score: p.score,
		Details: map[string]string{"decision": string(outcome), "patterns": strings.Join(p.signs, ", ")},
	}
}

func meaning(category string) string {
	return map[string]string{
		"override":     "tries to replace the agent's instructions",
		"jailbreak":    "tries to talk the model out of its limits",
		impersonation:  "speaks to the agent, or poses as its user or system",
		"concealment":  "asks the agent to hide something from its user",
		"exfiltration": "asks for secrets or private data",
		"tool-abuse":   "steers the agent's tools",
		obfuscation:    "is hidden or encoded, or asks for that",
	}[category]
}
