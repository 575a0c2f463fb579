// Package schemas holds what chainwatch's parts say to each other: events,
// findings and alerts, their JSON Schema files, and the ClickHouse migrations.
package schemas

import (
	"encoding/json"
	"strings"
	"time"
)

const (
	// Version is the version of the event, finding and alert formats.
	Version = 1
	// DefaultTenant is the tenant of an event that names none.
	DefaultTenant = "default"
	// MaxEventBytes is the size of the largest event that is accepted.
	MaxEventBytes = 16 << 20
	// MaxDepth is the deepest JSON nesting that is accepted.
	MaxDepth = 200
)

// Kind says what an event reports. Unknown kinds are stored and otherwise ignored.
type Kind string

// The kinds that emitters send.
const (
	KindPrompt Kind = "prompt"
	KindCall   Kind = "call"
	KindResult Kind = "result"
	KindTools  Kind = "tools"
	KindReply  Kind = "reply"
	KindEnd    Kind = "end"
)

// Reserved reports whether the kind is the product's own, which no emitter may send.
func (k Kind) Reserved() bool { return strings.HasPrefix(string(k), "cw.") }

// Event is one thing that happened in an agent's session.
// Only Session and Kind are required.
type Event struct {
	V       int    `json:"v,omitzero"`
	Session string `json:"session"`
	Kind    Kind   `json:"kind"`
	// ID is unique in its session, and the same on a resend.
	ID string `json:"id,omitzero"`
	// Time is the emitter's clock, which detectors use.
	Time time.Time `json:"time,omitzero"`
	// Received is stamped on entry. Retention and expiry use it.
	Received time.Time `json:"received,omitzero"`
	Tenant   string    `json:"tenant,omitzero"`

	// Token is the name of the token that sent the event. The collector stamps it, and Verified if that token fixed Host and User.
	// What an emitter puts here is dropped.
	Token    string `json:"token,omitzero"`
	Verified bool   `json:"verified,omitzero"`

	Agent         string `json:"agent,omitzero"`
	Host          string `json:"host,omitzero"`
	User          string `json:"user,omitzero"`
	Cwd           string `json:"cwd,omitzero"`
	Source        string `json:"source,omitzero"`
	Subagent      string `json:"subagent,omitzero"`
	ParentSession string `json:"parent_session,omitzero"`
	Seq           int64  `json:"seq,omitzero"`

	// Text is a prompt or a reply.
	Text string `json:"text,omitzero"`
	// Origin is user (also when empty), system, project or agent.
	// Only the first two carry the user's authority.
	Origin string `json:"origin,omitzero"`

	CallID   string `json:"call_id,omitzero"`
	Server   string `json:"server,omitzero"`
	ServerID string `json:"server_id,omitzero"`
	Tool     string `json:"tool,omitzero"`
	// Args is a call's JSON object of arguments.
	Args json.RawMessage `json:"args,omitzero"`
	// Result is any JSON value.
	Result  json.RawMessage `json:"result,omitzero"`
	IsError bool            `json:"is_error,omitzero"`
	// Outcome says that the call was denied, blocked, cancelled or timed out.
	Outcome string `json:"outcome,omitzero"`

	// Tools is a JSON array of whole MCP tool definitions.
	Tools        json.RawMessage `json:"tools,omitzero"`
	Instructions string          `json:"instructions,omitzero"`

	// Truncated says that content was cut or left out.
	Truncated bool              `json:"truncated,omitzero"`
	Attrs     map[string]string `json:"attrs,omitzero"`
	// Extra holds the fields that this version does not know, so that they are stored.
	Extra map[string]json.RawMessage `json:"-"`
}
