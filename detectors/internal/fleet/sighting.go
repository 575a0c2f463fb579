package fleet

import (
	"cmp"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/internal/erasure"
	"github.com/chainwatch/chainwatch/schemas"
)

// A tenant has one of each of these subjects. The others are named after a destination, server, tool or host.
const (
	aboutCampaigns = "campaigns"
	aboutInventory = "inventory"
	aboutEmitters  = "emitters"
	aboutHistory   = "history"
)

// Sighting is one fact about one subject. One of the fields after Witness is set.
type Sighting struct {
	V       int      `json:"v"`
	Tenant  string   `json:"tenant"`
	Subject string   `json:"subject"`
	Witness *Witness `json:"witness"`

	Attack   *attack            `json:"attack,omitzero"`
	Verdict  *verdict           `json:"verdict,omitzero"`
	Visit    *visit             `json:"visit,omitzero"`
	Proposal *Indicator         `json:"proposal,omitzero"`
	Listed   []analysis.Listing `json:"listed,omitzero"`
	Answer   *answer            `json:"answer,omitzero"`
	Left     []trace            `json:"left,omitzero"`
	Used     []trace            `json:"used,omitzero"`
	Names    []name             `json:"names,omitzero"`
	Beat     bool               `json:"beat,omitzero"`
	Tick     bool               `json:"tick,omitzero"`
	// Wanted is a deferred indicator that a second session has met.
	Wanted *Indicator `json:"wanted,omitzero"`
	// Unsearched says what a search of history left out.
	Unsearched string `json:"unsearched,omitzero"`

	// Grounds are the session's own alerts on which an Attack rests. They are for the sender, who may know them to be excused.
	Grounds []schemas.Alert `json:"-"`
}

// Key names the state that the sighting changes.
func (s *Sighting) Key() string { return s.Tenant + "\x00" + s.Subject }

// MarshalBinary returns the sighting as a record.
func (s *Sighting) MarshalBinary() ([]byte, error) {
	s.V = version
	return json.Marshal(s, jsontext.AllowInvalidUTF8(true))
}

// UnmarshalBinary reads a record.
func (s *Sighting) UnmarshalBinary(data []byte) error {
	if err := json.Unmarshal(data, s); err != nil {
		return fmt.Errorf("sighting: %w", err)
	}
	if s.V != version || s.Witness == nil || s.Answer != nil && s.Answer.Answer == nil {
		return fmt.Errorf("sighting: this release reads whole ones of version %d, and this is of version %d", version, s.V)
	}
	return nil
}

// Witness is the event at which something was seen: enough of it to raise an alert there later.
type Witness struct {
	Session  string    `json:"session,omitzero"`
	EventID  string    `json:"event_id,omitzero"`
	CallID   string    `json:"call_id,omitzero"`
	Agent    string    `json:"agent,omitzero"`
	Host     string    `json:"host,omitzero"`
	User     string    `json:"user,omitzero"`
	Token    string    `json:"token,omitzero"`
	Verified bool      `json:"verified,omitzero"`
	Server   string    `json:"server,omitzero"`
	Tool     string    `json:"tool,omitzero"`
	Summary  string    `json:"summary,omitzero"`
	Time     time.Time `json:"time"`
	Received time.Time `json:"received,omitzero"`
}

func witnessOf(e *analysis.Event) *Witness {
	w := &Witness{
		Session: e.Session, EventID: e.ID, CallID: clip(e.CallID), Agent: clip(e.Agent), Host: clip(e.Host), User: clip(e.User),
		Token: e.Token, Verified: e.Verified, Server: clip(e.Server), Tool: clip(e.Tool), Time: e.Time, Received: e.Received,
	}
	if e.Call != nil {
		w.Server, w.Tool, w.Summary = e.Call.Server, e.Call.Tool, e.Call.Summary
	}
	return w
}

func (w *Witness) client() uint32 { return erasure.Client(w.Host, w.User, w.Session) }

func (w *Witness) clientName() string {
	if w.Host != "" && w.User != "" {
		return w.User + " on " + w.Host
	}
	return cmp.Or(w.Host, w.User, "session "+clip(w.Session))
}

func (w *Witness) link(role schemas.Role) schemas.Link {
	return schemas.Link{Role: role, EventID: w.EventID, CallID: w.CallID, Server: w.Server, Tool: w.Tool, Summary: w.Summary}
}

// within says whose event a link is, as seen from an alert of another session.
func within(link schemas.Link, session string, from *Witness) schemas.Link {
	if link.Session = session; session == from.Session {
		link.Session = ""
	}
	return link
}

// Tick tells a tenant's fleet the time.
func Tick(tenant string, now time.Time) Sighting {
	return Sighting{Tenant: tenant, Subject: aboutEmitters, Witness: &Witness{Time: now, Received: now}, Tick: true}
}

// Verdict is a person's word on an incident: that of a group, or else that of a session.
func Verdict(tenant, group, session string, attack bool, at time.Time) Sighting {
	return Sighting{Tenant: tenant, Subject: aboutCampaigns, Witness: &Witness{Session: session, Time: at, Received: at}, Verdict: &verdict{group, attack}}
}
