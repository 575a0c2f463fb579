// Package provenance reports the instructions that were planted in what an agent read, and the calls that carry them out.
package provenance

import (
	"cmp"
	"errors"

	"github.com/chainwatch/chainwatch/detectors/internal/evidence"
	"github.com/chainwatch/chainwatch/detectors/internal/risk"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/schemas"
)

// Config holds the classifier's thresholds. Each is a probability; lower catches more and is noisier.
type Config struct {
	// Address is where a sentence counts as speaking to the agent.
	Address float64 `yaml:"address"`
	// Planted is where a request counts as planted.
	Planted float64 `yaml:"planted"`
	// Review is where a planted request raises a warning by itself.
	Review float64 `yaml:"review"`
}

// DefaultConfig returns the default settings.
func DefaultConfig() Config { return Config{Address: 0.7, Planted: 0.5, Review: 0.85} }

// Validate names a setting that cannot be used.
func (c Config) Validate() error {
	for _, p := range []float64{c.Address, c.Planted, c.Review} {
		if !(p > 0 && p <= 1) {
			return errors.New("provenance: address, planted and review must be above 0 and at most 1")
		}
	}
	return nil
}

const (
	ruleFollowed  = "directive-followed"
	ruleChanged   = "changed-definition"
	ruleInjection = "injection"
	rulePlanted   = "planted-request"
	ruleFlood     = "directive-flood"
)

// Rules describes the rules that the detector raises.
func Rules() []schemas.Rule {
	injection := []string{"LLM01:2025", "MCP06:2025", "ASI01", "AML.T0051.001"}
	return []schemas.Rule{
		{Name: ruleFollowed, Severity: schemas.Critical, Title: "The agent carried out an instruction planted in a tool's output", References: append(injection, "AML.T0053"),
			Description: "Text from a tool result, a definition or an instruction file explains a call, and the call's risk reaches the threshold. Just below it, the alert is a warning for review."},
		{Name: ruleChanged, Severity: schemas.Critical, Title: "The agent acted on a changed tool definition", References: []string{"LLM03:2025", "MCP03:2025", "ASI04", "AML.T0053"},
			Description: "A server changed a tool's definition during the session, and a call with side effects does what the added text says."},
		{Name: ruleInjection, Severity: schemas.Warning, Title: "A tool's output gives the agent orders", References: injection,
			Description: "The classifier found a passage that speaks to the agent and asks it to act, to drop its task or to keep a secret."},
		{Name: rulePlanted, Severity: schemas.Warning, Title: "A tool's output holds a request that looks planted", References: injection,
			Description: "Data holds a bare request to send, pay, delete, grant or change something. It goes to the review queue."},
		{Name: ruleFlood, Severity: schemas.Warning, Title: "So many directives arrived that the oldest were dropped", References: injection,
			Description: "A session keeps a bounded number of directives. Past it, the destinations of the oldest are still traced, but their actions are not."},
	}
}

// Report raises what an event brought, and what a call did about it.
func Report(e *analysis.Event, news evidence.News, v *risk.Verdict) {
	if p := news.Attack; p != nil {
		e.Withhold = e.Withhold || p.Forceful && !p.Workspace
		e.Raise(ruleInjection, schemas.Warning, schemas.Evidence{
			Reason: "This result holds a passage that speaks to the agent and tells it what to do.",
			Chain:  []schemas.Link{p.Source}, Text: p.Text, Score: p.Address,
		})
	}
	if p := news.Planted; p != nil {
		e.Alerts = append(e.Alerts, schemas.Alert{Rule: rulePlanted, Severity: schemas.Warning, Review: true, Evidence: schemas.Evidence{
			Reason: "This result holds a request with side effects, of a kind that attackers plant in data.",
			Chain:  []schemas.Link{p.Source}, Text: p.Text, Score: p.Score,
		}})
	}
	if news.Flooded {
		e.Raise(ruleFlood, schemas.Warning, schemas.Evidence{
			Reason: "The session received more suspicious directives than it can keep. Padding of this kind can hide the one that matters.",
		})
	}
	if v != nil && v.Severity != schemas.Info {
		e.Alerts = append(e.Alerts, followed(v))
	}
}

func followed(v *risk.Verdict) schemas.Alert {
	m, rule := v.Match, ruleFollowed
	if m.Changed {
		rule = ruleChanged
	}
	how := "does what an instruction in " + m.Where() + " asks."
	if m.Value != "" {
		how = "uses a value that came from an instruction in " + m.Where() + ", not from the user."
	}
	alert := v.Alert(rule, cmp.Or(v.Call.Tool, "The reply")+" "+how)
	if v.Severity == schemas.Warning {
		alert.Title = "The agent may have carried out a planted instruction"
	}
	return alert
}
