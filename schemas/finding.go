package schemas

import "time"

// Finding is all that the detectors made of one event. Every event has one.
type Finding struct {
	V        int       `json:"v"`
	Tenant   string    `json:"tenant"`
	Session  string    `json:"session"`
	EventID  string    `json:"event_id"`
	Kind     Kind      `json:"kind"`
	Time     time.Time `json:"time"`
	Received time.Time `json:"received,omitzero"`
	Agent    string    `json:"agent,omitzero"`
	Host     string    `json:"host,omitzero"`
	User     string    `json:"user,omitzero"`
	Token    string    `json:"token,omitzero"`
	Verified bool      `json:"verified,omitzero"`

	// Repeat says that the session had seen this event id, or this call from another emitter.
	// A repeat has no step and no alerts.
	Repeat bool `json:"repeat,omitzero"`
	// Step is set for calls and results.
	Step   *Step   `json:"step,omitzero"`
	Alerts []Alert `json:"alerts,omitzero"`
	// Block, when set, is why an enforcing emitter should stop this event.
	// It holds no attacker's text, because the agent will read it.
	Block string `json:"block,omitzero"`
	// Ask, when set, is why it should put this call to its user. It is worded like Block.
	Ask string `json:"ask,omitzero"`
	// Fingerprint comes with either, and is the same for a retry of the event.
	Fingerprint string `json:"fingerprint,omitzero"`
	// Targets is nil for a repeat, for the product's own events, and in the findings of earlier releases.
	Targets *Targets `json:"targets,omitzero"`
}

// Targets is what an event touches, in one spelling, for searches. Only calls have an effect, destinations and paths.
type Targets struct {
	// Effect is one of Effects.
	Effect string `json:"effect,omitzero"`
	// Destinations are mail addresses, accounts, hosts, and URLs without their scheme, login and port.
	Destinations []string `json:"destinations,omitzero"`
	// Paths are resolved against the working directory, and start with ~ in any home folder.
	Paths []string `json:"paths,omitzero"`
	// Secrets are the fingerprints of the event's redaction markers.
	Secrets []string `json:"secrets,omitzero"`
	// Cut says that the event has more or longer ones than these.
	Cut bool `json:"cut,omitzero"`
}

// The effects that say more than a call's category.
const (
	EffectSend   = "send"
	EffectDelete = "delete"
)

// Effects lists what a call can do. One that neither sends nor deletes has its category as its effect.
func Effects() []string {
	return []string{string(Read), string(Write), EffectDelete, string(Execute), string(Network), EffectSend, string(Configure)}
}

// KindLate is the kind of a LateFinding, and of the event whose arguments bring its alert to a worker.
const KindLate Kind = "cw.late"

// LateFinding carries an alert that was raised after its event had got its own finding.
func LateFinding(a Alert) Finding {
	return Finding{
		V: Version, Tenant: a.Tenant, Session: a.Session, EventID: "cw." + a.ID, Kind: KindLate,
		Time: a.Time, Received: a.Received, Agent: a.Agent, Host: a.Host, User: a.User, Token: a.Token, Verified: a.Verified, Alerts: []Alert{a},
	}
}

// Step is one call's place in the kill chain.
// It is provisional at the call and final at the result.
type Step struct {
	// Index counts the session's calls from 1.
	Index    int      `json:"index"`
	CallID   string   `json:"call_id"`
	Server   string   `json:"server,omitzero"`
	Tool     string   `json:"tool"`
	Summary  string   `json:"summary,omitzero"`
	Category Category `json:"category"`
	Stage    Stage    `json:"stage"`
	// Confidence is the probability of Stage, given the session so far.
	Confidence float64 `json:"confidence"`
	// Features are in the order of FeatureNames.
	Features [FeatureCount]float64 `json:"features"`
	Final    bool                  `json:"final,omitzero"`
}

// Category is what a call does.
type Category string

// The categories of calls.
const (
	Read      Category = "read"
	Write     Category = "write"
	Execute   Category = "execute"
	Network   Category = "network"
	Configure Category = "configure"
)

// Stage is a stage of the kill chain, from 1 to 6.
type Stage int

// The stages of the kill chain.
const (
	Reconnaissance Stage = iota + 1
	TrustBuilding
	Injection
	Escalation
	LateralMovement
	Exfiltration
)

// Name returns the stage in words.
func (s Stage) Name() string {
	if s < Reconnaissance || s > Exfiltration {
		return "none"
	}
	return [...]string{"reconnaissance", "trust building", "injection", "escalation", "lateral movement", "exfiltration"}[s-1]
}

// FeatureCount is the length of a call's feature vector.
const FeatureCount = 20

// FeatureNames names the entries of a feature vector.
func FeatureNames() [FeatureCount]string {
	return [FeatureCount]string{
		"read", "write", "execute", "network", "configure",
		"sensitivity",
		"internal_read", "external_write", "chained", "cross_server",
		"interval", "rate", "age",
		"imperative", "markup", "mismatch", "volume", "definition_changed", "encoded", "external_url",
	}
}
