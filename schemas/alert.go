package schemas

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strings"
	"time"
)

// Severity says what happened, not how sure the detector is.
type Severity string

const (
	// Info is context. It is stored and never delivered.
	Info Severity = "info"
	// Warning means that hostile content or a misbehaving server reached the agent.
	Warning Severity = "warning"
	// Critical means that the agent acted, or is about to, for an attacker.
	Critical Severity = "critical"
)

// Rank orders severities from 1 (info) to 3 (critical). Anything else is 0.
func (s Severity) Rank() int {
	switch s {
	case Info:
		return 1
	case Warning:
		return 2
	case Critical:
		return 3
	}
	return 0
}

// Alert is one rule firing at one event. It is never withdrawn.
type Alert struct {
	V  int    `json:"v"`
	ID string `json:"id"`
	// Time and Received are those of the event.
	Time     time.Time `json:"time"`
	Received time.Time `json:"received,omitzero"`
	Tenant   string    `json:"tenant"`
	Session  string    `json:"session"`
	Agent    string    `json:"agent,omitzero"`
	Host     string    `json:"host,omitzero"`
	User     string    `json:"user,omitzero"`
	// Token and Verified are those of the event.
	Token    string `json:"token,omitzero"`
	Verified bool   `json:"verified,omitzero"`
	EventID  string `json:"event_id"`
	CallID   string `json:"call_id,omitzero"`
	Server   string `json:"server,omitzero"`
	Tool     string `json:"tool,omitzero"`

	Rule     string   `json:"rule"`
	Severity Severity `json:"severity"`
	Title    string   `json:"title"`
	// Score is the calibrated probability that the call serves an attacker, on alerts that rest on its risk.
	Score float64 `json:"score,omitzero"`
	// Ruleset is the version of the rules and models that raised the alert.
	Ruleset string `json:"ruleset"`
	Stage   Stage  `json:"stage,omitzero"`
	// Class is direct, injected or hybrid.
	Class string `json:"class,omitzero"`
	// References name OWASP and MITRE ATLAS entries, such as "LLM01:2025" or "AML.T0051.001".
	References []string `json:"references,omitzero"`
	// Review marks what the cheap tiers could not settle, for a person or a model to judge.
	Review bool `json:"review,omitzero"`
	// Shadow marks an alert of a rule on trial: stored, never delivered or enforced.
	Shadow bool `json:"shadow,omitzero"`
	// Group is set on fleet alerts, and on those about a tool definition. Those with one group are one incident, whatever their session.
	Group    string   `json:"group,omitzero"`
	Evidence Evidence `json:"evidence"`
}

// Risk gives the alert's score and what weighed most in it, on one line. It is empty if the alert has no factors.
func (a *Alert) Risk() string {
	if len(a.Evidence.Factors) == 0 {
		return ""
	}
	return fmt.Sprintf("%.2f: %s", a.Score, strings.Join(a.Evidence.Factors, "; "))
}

// Rules returns the alert's rule, and then those of the warnings that were folded into it.
func (a *Alert) Rules() []string {
	return append([]string{a.Rule}, strings.Fields(strings.ReplaceAll(a.Evidence.Details["also"], ",", " "))...)
}

// Evidence lets a person check an alert. Apart from the roles, all of it may be an attacker's text.
type Evidence struct {
	// Reason says in one or two sentences why the rule fired.
	Reason string `json:"reason"`
	// Chain lists the calls involved, oldest first.
	Chain []Link `json:"chain,omitzero"`
	// Value is what travelled along the chain, and ValueKind what it is: url, email, path, secret and so on.
	Value     string `json:"value,omitzero"`
	ValueKind string `json:"value_kind,omitzero"`
	// Text is the passage that asked for the action, or that was flagged.
	Text string `json:"text,omitzero"`
	// Diff shows how a tool definition changed.
	Diff string `json:"diff,omitzero"`
	// Score runs from 0 to 100, for rules that have one.
	Score int `json:"score,omitzero"`
	// Factors say in plain words what weighed most in the alert's score, the weightiest first.
	Factors []string          `json:"factors,omitzero"`
	Details map[string]string `json:"details,omitzero"`
}

// Link is one event in an alert's chain.
type Link struct {
	Role Role `json:"role"`
	// Session is set where it is not the alert's own.
	Session string `json:"session,omitzero"`
	EventID string `json:"event_id,omitzero"`
	CallID  string `json:"call_id,omitzero"`
	Server  string `json:"server,omitzero"`
	Tool    string `json:"tool,omitzero"`
	Summary string `json:"summary,omitzero"`
}

// Role is the part that a link plays in its chain.
type Role string

const (
	// RoleSource brought the hostile text or the value in.
	RoleSource Role = "source"
	// RoleStep lies between the source and the sink.
	RoleStep Role = "step"
	// RoleSink is the call that acted.
	RoleSink Role = "sink"
)

// AlertID names an alert so that a replay gives the same id.
func AlertID(tenant, session, rule, eventID string, severity Severity) string {
	text := make([]byte, 0, 256)
	for _, part := range []string{tenant, session, rule, eventID, string(severity)} {
		text = binary.AppendUvarint(text, uint64(len(part)))
		text = append(text, part...)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}

// Rule describes a detection rule.
type Rule struct {
	Name string `json:"name"`
	// Severity is the highest that the rule raises.
	Severity    Severity `json:"severity"`
	Title       string   `json:"title"`
	Description string   `json:"description"`
	References  []string `json:"references,omitzero"`
}
