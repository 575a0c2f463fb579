package policy

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// MaxLift is the longest that a lift may last, and how long it stays listed after its end.
	MaxLift = 30 * 24 * time.Hour
	// maxLifts bounds a tenant's lifts in force.
	maxLifts = 10_000
)

// Subject is what a lift lets through: one step, by one person on one machine, in any session.
type Subject struct {
	Tenant string `json:"tenant"`
	User   string `json:"user,omitzero"`
	Host   string `json:"host,omitzero"`
	// Verified keeps a lift for a verified person from those who only claim the name.
	Verified    bool   `json:"verified,omitzero"`
	Fingerprint string `json:"fingerprint"`
}

// SubjectOf returns the subject of a finding that blocks or asks.
func SubjectOf(f *schemas.Finding) Subject {
	return Subject{f.Tenant, f.User, f.Host, f.Verified, f.Fingerprint}
}

func (s Subject) key() string {
	return incident.Digest(s.Tenant, s.User, s.Host, fmt.Sprint(s.Verified), s.Fingerprint)
}

// Lift lets the retry of a blocked step pass, for a time. The step's alerts are raised as before.
type Lift struct {
	V int `json:"v"`
	// ID follows from the subject, so lifting a step twice gives one lift.
	ID string `json:"id"`
	Subject
	// Block is the id in the message that the agent got.
	Block   string    `json:"block"`
	Reason  string    `json:"reason,omitzero"`
	By      string    `json:"by"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires"`
	// EndedBy names who ended the lift early. Expires then says when.
	EndedBy string `json:"ended_by,omitzero"`
}

// InForce reports whether the lift has yet to end.
func (l *Lift) InForce() bool { return time.Now().Before(l.Expires) }

// NewLift returns a lift that begins now, or says why there can be none.
func NewLift(subject Subject, block, reason, by string, span time.Duration) (*Lift, error) {
	now := time.Now().UTC()
	switch {
	case subject.Fingerprint == "":
		return nil, fmt.Errorf("%w: an earlier release made this block, and kept too little to know its retry: try the step again, and lift the new block", incident.ErrInvalid)
	case span > MaxLift:
		return nil, fmt.Errorf("%w: a lift must expire within %d days; for longer, tune the rule", incident.ErrInvalid, MaxLift/(24*time.Hour))
	}
	return &Lift{V: version, ID: subject.key(), Subject: subject, Block: block, Reason: reason, By: by, Created: now, Expires: now.Add(span)},
		checkText("the reason", reason)
}

// Lift returns the lift of an id, or nil. One that cannot be read lifts nothing.
func (b *Book) Lift(id string) *Lift {
	var lift Lift
	if row, ok := b.lifts.Get(id); !ok || json.Unmarshal(row, &lift) != nil || lift.V != version {
		return nil
	}
	return &lift
}

// LiftOf returns the lift in force for a subject, or nil.
func (b *Book) LiftOf(subject Subject) *Lift {
	if lift := b.Lift(subject.key()); lift != nil && lift.Subject == subject && lift.InForce() {
		return lift
	}
	return nil
}

// Lifts lists the lifts of all tenants, the one that ends last first.
func (b *Book) Lifts() []Lift {
	all := []Lift{}
	for id := range b.lifts.All() {
		if lift := b.Lift(id); lift != nil {
			all = append(all, *lift)
		}
	}
	slices.SortFunc(all, func(a, b Lift) int { return cmp.Or(b.Expires.Compare(a.Expires), cmp.Compare(a.ID, b.ID)) })
	return all
}

// PutLift adds or changes a lift.
func (b *Book) PutLift(ctx context.Context, lift *Lift) error {
	inForce := 0
	for _, old := range b.Lifts() {
		if time.Since(old.Expires) > MaxLift {
			_ = b.lifts.Delete(ctx, old.ID) // The next lift tries again.
		} else if old.InForce() && old.Tenant == lift.Tenant && old.ID != lift.ID {
			inForce++
		}
	}
	if inForce >= maxLifts && lift.InForce() {
		return fmt.Errorf("%w: the tenant has %d lifts in force; end one first", incident.ErrInvalid, maxLifts)
	}
	row, err := json.Marshal(lift)
	if err != nil {
		return err
	}
	return b.lifts.Put(ctx, lift.ID, row)
}
