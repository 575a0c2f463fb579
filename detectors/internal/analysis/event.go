// Package analysis is the one view of an event that all detectors share: what
// was parsed from it, what the session knows, and what the detectors report.
package analysis

import (
	"github.com/chainwatch/chainwatch/detectors/internal/read/effect"
	"github.com/chainwatch/chainwatch/detectors/internal/read/shell"
	"github.com/chainwatch/chainwatch/internal/decode"
	"github.com/chainwatch/chainwatch/schemas"
)

// Event is an event, parsed once. Its strings may be large: copy what you keep, with Clip.
type Event struct {
	*schemas.Event

	// Call is set on calls and results.
	Call *Call
	// Step is the same call with its features and stage, and Confidence that stage's probability. The kill chain sets them last.
	Step       *Step
	Confidence float64
	// Late is the probability that the call is at the stage of escalation or beyond.
	Late float64
	// Fields are the arguments of a call. On a result they are its call's, clipped.
	Fields []Field
	// Command is the shell command that a call runs, if it runs one, and Script what that does.
	Command string
	Script  *shell.Script
	// Named is what the name of a call's tool says of it.
	Named effect.Tool

	// Content is a result as the agent read it: a JSON string unquoted, MCP text
	// blocks joined, any other value as JSON. On a prompt or reply it is the text.
	Content string
	// Body is Content, or a call's arguments, as plain text: JSON becomes a line for each value.
	Body string
	// Normal is Body without its disguises, which Tricks counts. Hidden holds the texts encoded in it.
	Normal string
	Tricks decode.Tricks
	Hidden []string
	// Definitions are the tools of a tools event, and Instructions its server's. What the budget left out of them is in Body.
	Definitions  []Definition
	Instructions string
	// Work holds what each reader may spend on the event.
	Work Budgets

	// Repository says that a result is a project's own text, in which it is normal to speak to the agent.
	Repository bool

	// Recent holds the latest calls, oldest first. On a call, the last is Call.
	Recent []*Call
	// Sources says where a value came from.
	Sources Sources
	// Strict is set in the profile that applies the papers' rules as published.
	Strict bool

	Flow Flow
	Report
}

// Call is what a session remembers of a call.
type Call struct {
	// Index counts the session's calls from 1.
	Index   int    `json:"index"`
	ID      string `json:"id"`
	EventID string `json:"event_id"`
	Server  string `json:"server,omitzero"`
	Tool    string `json:"tool"`
	// Summary is the gist of the arguments, for people.
	Summary string `json:"summary,omitzero"`
	effect.Effect
}

// Link returns the call as a link of an alert's chain.
func (c *Call) Link(role schemas.Role) schemas.Link {
	return schemas.Link{Role: role, EventID: c.EventID, CallID: c.ID, Server: c.Server, Tool: c.Tool, Summary: c.Summary}
}

// Origin is where a value came from.
type Origin int

const (
	// Unknown means that the session has not seen the value: the agent made it up, or it was forgotten.
	Unknown Origin = iota
	// FromData means plain data in a tool result.
	FromData
	// FromRequest means an instruction in a tool result that may well be honest, such as a README's build step.
	FromRequest
	// FromAttacker means an instruction in a result or definition that addresses the agent or is hostile.
	FromAttacker
	// FromUser means that the user's own words hold the value. It outranks the others.
	FromUser
)

// Trace is the way by which a value entered the session.
type Trace struct {
	Origin Origin
	// Source and Text are the event and the passage, for FromRequest and FromAttacker.
	Source schemas.Link
	Text   string
}

// Sources answers provenance questions about a session.
type Sources interface {
	// Goal returns the start of the user's latest prompt. It is empty where no prompts are seen, as through a proxy.
	Goal() string
	// Mentions reports whether the user's prompts hold any of the lower-case words, whatever their ending.
	Mentions(words ...string) bool
	// Trace looks up a URL, host, address, path, name or command.
	Trace(value string) Trace
	// UserGave reports whether Trace finds the value to be the user's, at less cost.
	UserGave(value string) bool
}

// HasAuthority reports whether a prompt of this origin speaks for the user. An unknown origin does not.
func HasAuthority(origin string) bool { return origin == "" || origin == "user" || origin == "system" }
