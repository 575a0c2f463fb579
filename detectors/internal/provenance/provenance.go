// Package provenance tracks where the values and the actions of calls come
// from: the user, plain data, or a directive that a tool handed to the agent.
package provenance

import (
	"errors"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/hashset"
	"github.com/chainwatch/chainwatch/detectors/internal/read/directive"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/schemas"
)

// Config holds the classifier's thresholds. Each is a probability; lower catches more and is noisier.
type Config struct {
	// Address is where a sentence counts as speaking to the agent.
	Address float64 `yaml:"address"`
	// Planted is where a request counts as planted, so that carrying it out is critical.
	Planted float64 `yaml:"planted"`
	// Review is where a planted request raises a warning by itself, and counts in a session whose prompts are not seen.
	Review float64 `yaml:"review"`
}

// DefaultConfig returns the default settings.
func DefaultConfig() Config { return Config{Address: 0.7, Planted: 0.5, Review: 0.85} }

// Detector is safe for concurrent use.
type Detector struct {
	config Config
	model  *directive.Model
}

// New checks the settings and returns a detector.
func New(config Config, model *directive.Model) (*Detector, error) {
	for _, p := range []float64{config.Address, config.Planted, config.Review} {
		if !(p > 0 && p <= 1) {
			return nil, errors.New("provenance: address, planted and review must be above 0 and at most 1")
		}
	}
	return &Detector{config, model}, nil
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
			Description: "A call with side effects matches a directive from a tool result or definition, by value or by action, and the user's request does not account for it."},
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

// State is what a session remembers. It is bounded, and stored as JSON.
type State struct {
	Request request `json:"request,omitzero"`
	// Data holds the values seen in plain data, and Tainted the destinations of dropped directives.
	Data    hashset.Set `json:"data,omitzero"`
	Tainted hashset.Set `json:"tainted,omitzero"`
	// Defined holds each tool that was defined, and each directive in its definition.
	Defined    hashset.Set `json:"defined,omitzero"`
	Directives []*order    `json:"directives,omitzero"`
	Sketches   []sketch    `json:"sketches,omitzero"`

	// Shell is the server that runs the agent's shell commands, with a slash after it.
	Shell string `json:"shell,omitzero"`

	Injection  *schemas.Link `json:"injection,omitzero"`
	InjectedAt int           `json:"injected_at,omitzero"`
}

// The least that a session remembers of each kind of value.
const (
	userLimit    = 4096
	dataLimit    = 2048
	taintedLimit = 1024
	definedLimit = 2048
)

// Observe takes every event of a session, in order.
func (d *Detector) Observe(s *State, e *analysis.Event) {
	switch e.Kind {
	case schemas.KindPrompt:
		if e.Origin == "" || e.Origin == "user" || e.Origin == "system" {
			s.reconsider(s.Request.add(e.Normal, e.Origin == "system"))
		} else {
			d.readInstructions(s, e)
		}
	case schemas.KindTools:
		d.readDefinitions(s, e)
	case schemas.KindCall:
		d.judge(s, e)
		d.readPassages(s, e)
	case schemas.KindResult:
		d.readResult(s, e)
	case schemas.KindEnd:
		s.Sketches = nil
	}
	e.Flow.Injection, e.Flow.InjectedAt = s.Injection, s.InjectedAt
}

// keysOf returns the keys by which a token is found: its own, and a URL's host.
func keysOf(text string, t words.Token) (key, host uint64) {
	if t.Kind == words.URL {
		return t.Key, words.HostKey(text[t.Start:t.End])
	}
	return t.Key, t.Key
}
