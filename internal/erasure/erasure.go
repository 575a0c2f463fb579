// Package erasure says what has been erased, so that every consumer can leave it out. It holds hashes, and no names.
package erasure

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/chainwatch/chainwatch/schemas"
)

// Mark stands where erased text was.
const Mark = "[erased]"

// Kind is that of the events which tell a session, or a partition, to forget.
const Kind schemas.Kind = "cw.erase"

// Erasure covers what a person or some sessions did up to a time. Its names are as Hash gives them.
type Erasure struct {
	Tenant string    `json:"tenant"`
	Before time.Time `json:"before"`
	User   uint64    `json:"user,omitzero"`
	// Sessions go whole. Shared ones hold other people's events too, and lose only User's.
	Sessions []uint64 `json:"sessions,omitzero"`
	Shared   []uint64 `json:"shared,omitzero"`
	// Clients are as Client gives them.
	Clients []uint32 `json:"clients,omitzero"`
}

// Hash is ClickHouse's reinterpretAsUInt64(SHA256(text)).
func Hash(text string) uint64 {
	sum := sha256.Sum256([]byte(text))
	return binary.LittleEndian.Uint64(sum[:])
}

// Client stands for whoever a server would take the caller to be. Without a host or a user, each session is one.
// The fleet's saved states hold these.
func Client(host, user, session string) uint32 {
	if host == "" && user == "" {
		return uint32(xxh3.HashStringSeed(session, 1))
	}
	return uint32(xxh3.HashStringSeed(user, xxh3.HashStringSeed(host, 1)+1))
}

// Set holds erasures by tenant.
type Set map[string]*Scope

// NewSet indexes erasures.
func NewSet(erasures ...Erasure) Set {
	set := Set{}
	for _, e := range erasures {
		s := set[e.Tenant]
		if s == nil {
			s = &Scope{cutoffs{}, cutoffs{}, cutoffs{}, map[uint32]bool{}}
			set[e.Tenant] = s
		}
		if e.User != 0 {
			s.users.add(e.Before, e.User)
		}
		s.sessions.add(e.Before, e.Sessions...)
		s.touched.add(e.Before, slices.Concat(e.Sessions, e.Shared)...)
		for _, client := range e.Clients {
			s.clients[client] = true
		}
	}
	return set
}

// Scope is what has been erased of one tenant. A nil one covers nothing.
type Scope struct {
	users, sessions, touched cutoffs
	clients                  map[uint32]bool
}

type cutoffs map[uint64]time.Time

func (c cutoffs) add(before time.Time, hashes ...uint64) {
	for _, hash := range hashes {
		if before.After(c[hash]) {
			c[hash] = before
		}
	}
}

func (c cutoffs) cover(name string, at time.Time) bool {
	if name == "" || len(c) == 0 {
		return false
	}
	before, found := c[Hash(name)]
	return found && !at.After(before)
}

// Covers reports whether an event is erased. Either clock will do: a spool may deliver it late, and an emitter's may run ahead.
func (s *Scope) Covers(session, user string, at, received time.Time) bool {
	if s == nil {
		return false
	}
	if at.IsZero() || !received.IsZero() && received.Before(at) {
		at = received
	}
	return s.sessions.cover(session, at) || s.users.cover(user, at)
}

// Touches reports whether any of what a session did from a time on is erased.
func (s *Scope) Touches(session string, from time.Time) bool {
	return s != nil && s.touched.cover(session, from)
}

// HasClient reports whether erased events came from a Client.
func (s *Scope) HasClient(client uint32) bool { return s != nil && s.clients[client] }

// Event reports whether an event is erased.
func (set Set) Event(e *schemas.Event) bool {
	return set[e.Tenant].Covers(e.Session, e.User, e.Time, e.Received)
}

// Alert reports whether an alert is erased. If it is not, Unquote may still change it.
func (set Set) Alert(a *schemas.Alert) bool {
	return set[a.Tenant].Covers(a.Session, a.User, a.Time, a.Received)
}

// Alerts returns the alerts that are not erased, without their quotes of what is.
func (set Set) Alerts(alerts []schemas.Alert) (kept []schemas.Alert) {
	for _, alert := range alerts {
		if !set.Alert(&alert) {
			set.Unquote(&alert)
			kept = append(kept, alert)
		}
	}
	return kept
}

// Unquote takes out of an alert what it quotes of erased sessions, and reports whether there was any.
// It leaves the chain that the alert had as it was, since copies of the alert share that.
func (set Set) Unquote(a *schemas.Alert) bool {
	scope, evidence := set[a.Tenant], &a.Evidence
	quotes := func(link schemas.Link) bool { return scope.Touches(link.Session, time.Time{}) }
	if !slices.ContainsFunc(evidence.Chain, quotes) {
		return false
	}
	evidence.Chain = slices.Clone(evidence.Chain)
	for i, link := range evidence.Chain {
		if quotes(link) {
			evidence.Chain[i] = Link(link)
		}
	}
	// The other rules that link sessions take their words from the alert's own.
	switch a.Rule {
	case "secret-relayed":
		evidence.Reason = a.Tool + " sends out a secret that another session on this host took from its store."
	case "planted-file-followed":
		evidence.Reason, evidence.Text = a.Tool+" uses what another session on this host wrote because planted text asked for it.", Mark
	}
	return true
}

// Link returns what is left of a link to an erased event.
func Link(link schemas.Link) schemas.Link { return schemas.Link{Role: link.Role, Summary: Mark} }
