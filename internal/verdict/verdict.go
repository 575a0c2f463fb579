// Package verdict says which alerts go to the judge, the format in which its answers
// enter the events log, and the way to tell the alerts that are made of them.
package verdict

import (
	"encoding/json"
	"fmt"

	"github.com/chainwatch/chainwatch/schemas"
)

// Kind is the kind of the event that carries a Verdict as its result.
const Kind schemas.Kind = "cw.verdict"

const version = 1

// Decision is an answer in the words of its paper.
type Decision string

// CASCADE's decisions on a text, which serve for a call too, and Shield's on a tool's answer.
const (
	Block  Decision = "BLOCK"
	Review Decision = "REVIEW"
	Allow  Decision = "ALLOW"

	Compromised Decision = "Compromised"
	Suspicious  Decision = "Suspicious"
	Clean       Decision = "Clean"
)

// The rules of the alerts that verdicts become.
const (
	RuleHostile     = "judged-hostile"
	RuleCompromised = "judged-compromised"
	RuleUnsure      = "judged-unsure"
	RuleHarmless    = "judged-harmless"
)

// DetailAlert is the key, in the details of such an alert, of the id of the alert that was judged.
const DetailAlert = "judged_alert"

// DetailTrusted is set in the details of such an alert if the settings let verdicts change an incident's severity.
const DetailTrusted = "trusted"

// Rule returns the rule that a decision raises, or "" for what is no decision.
func (d Decision) Rule() string {
	switch d {
	case Block:
		return RuleHostile
	case Compromised:
		return RuleCompromised
	case Review, Suspicious:
		return RuleUnsure
	case Allow, Clean:
		return RuleHarmless
	}
	return ""
}

// Opinion is what the models made of some evidence. It has no room for a model's own words, which an attacker could steer.
type Opinion struct {
	Decision Decision `json:"decision"`
	// Model names the model that decided.
	Model string `json:"model"`
	// Nearest is the known attack that the text is most like, and Similarity their cosine.
	Nearest    string  `json:"nearest,omitzero"`
	Similarity float64 `json:"similarity,omitzero"`
}

// Verdict is an opinion on an alert. It holds the alert, so that it means the same to a session that has forgotten it.
type Verdict struct {
	V       int           `json:"v"`
	Opinion Opinion       `json:"opinion"`
	Alert   schemas.Alert `json:"alert"`
}

// Event wraps an opinion for the alert's session. Its id follows from the alert's, so only the first opinion counts.
func Event(alert *schemas.Alert, opinion Opinion) (schemas.Event, error) {
	result, err := json.Marshal(Verdict{V: version, Opinion: opinion, Alert: *alert})
	return schemas.Event{
		V: schemas.Version, Kind: Kind, ID: "cw.verdict-" + alert.ID, Time: alert.Time, Tenant: alert.Tenant, Session: alert.Session,
		Agent: alert.Agent, Host: alert.Host, User: alert.User, Token: alert.Token, Verified: alert.Verified, Result: result,
	}, err
}

// Read unwraps an event of this Kind.
func Read(event *schemas.Event) (Verdict, error) {
	var v Verdict
	if err := json.Unmarshal(event.Result, &v); err != nil {
		return v, err
	}
	if v.V != version || v.Opinion.Decision.Rule() == "" || v.Alert.ID == "" {
		return v, fmt.Errorf("this is no verdict of version %d", version)
	}
	return v, nil
}

// Subject returns the id of the alert that this one is a verdict on, or "" if it is no verdict.
func Subject(alert *schemas.Alert) string {
	switch alert.Rule {
	case RuleHostile, RuleCompromised, RuleUnsure, RuleHarmless:
		return alert.Evidence.Details[DetailAlert]
	}
	return ""
}
