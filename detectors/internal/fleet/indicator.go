package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/schemas"
)

// The workers hold this many of a tenant's indicators. Past it, unconfirmed ones go first, and then those nearest to their expiry.
const (
	maxKnownPlaces = 2048
	maxKnownTexts  = 256
)

// What can confirm an indicator.
const (
	byVerdict  = "verdict"
	byEvidence = "evidence"
	bySetting  = "setting"
)

// Indicator is the destination or the text of an attack. A confirmed one blocks, and an unconfirmed one raises the score.
type Indicator struct {
	Tenant string `json:"tenant"`
	// Group is the campaign's.
	Group       string `json:"group"`
	Destination string `json:"destination,omitzero"`
	// Page hashes the very link that the attack used.
	Page      uint32    `json:"page,omitzero"`
	Text      string    `json:"text,omitzero"`
	Signature signature `json:"signature,omitzero"`
	Template  template  `json:"template,omitzero"`
	// Session is the one in which the attack was seen, and Source is how the attack came there.
	Session string       `json:"session"`
	Source  schemas.Link `json:"source"`
	// Since is when the attack was first seen.
	Since time.Time `json:"since,omitzero"`
	// An unconfirmed indicator has Suspected in place of Expires, so a release that knows only confirmed ones takes it for expired.
	Expires   time.Time `json:"expires,omitzero"`
	Suspected time.Time `json:"suspected,omitzero"`
	// ConfirmedBy is verdict, evidence or setting. Earlier releases did not say.
	ConfirmedBy string `json:"confirmed_by,omitzero"`
	// Renewed says that history need not be searched for it, as when only its end is new.
	Renewed   bool `json:"renewed,omitzero"`
	Withdrawn bool `json:"withdrawn,omitzero"`
	// Deferred says that the workers were not told of it.
	Deferred bool `json:"deferred,omitzero"`
	// ErasedID is set once its origin and text are erased, and is the id that it had.
	ErasedID string `json:"erased_id,omitzero"`
}

// ID is the same for an indicator, its renewals and its withdrawal.
func (i Indicator) ID() string {
	return cmp.Or(i.ErasedID, fmt.Sprintf("%016x", hash(i.Tenant, i.Destination, i.Text)))
}

// Needles returns lower-case words that any event which matches the indicator is likely to hold, whatever its escapes and line breaks.
func (i Indicator) Needles() []string {
	if host, _, _ := strings.Cut(i.Destination, "/"); strings.Contains(host, ".") {
		return []string{host}
	} else if host != "" {
		return []string{host[max(0, len(host)-4):]} // An account may be written in groups.
	}
	plain := strings.FieldsFunc(strings.ToLower(i.Text), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	slices.SortStableFunc(plain, func(a, b string) int { return len(b) - len(a) })
	return plain[:min(len(plain), 3)]
}

func (i Indicator) sameAs(other Indicator) bool {
	return i.Destination == other.Destination && (i.Destination != "" || i.Text == other.Text || i.Signature.same(other.Signature))
}

// Confirmed reports whether the indicator blocks for as long as it lasts.
func (i Indicator) Confirmed() bool { return i.Suspected.IsZero() }

// End returns when the indicator lapses.
func (i Indicator) End() time.Time { return later(i.Expires, i.Suspected) }

// last lets the indicator last until a time. It is unconfirmed if nothing confirms it.
func (i *Indicator) last(end time.Time, confirmedBy string) {
	i.Expires, i.Suspected, i.ConfirmedBy = end, time.Time{}, confirmedBy
	if confirmedBy == "" {
		i.Expires, i.Suspected = time.Time{}, end
	}
}

func (i *Indicator) holds(at time.Time) bool {
	return i != nil && !i.Withdrawn && (at.Before(i.Expires) || at.Before(i.Suspected))
}

// fromDefinition reports whether the source names a server or a tool, and no call.
func (i *Indicator) fromDefinition() bool {
	return i.Source.CallID == "" && i.Source.Summary == "" && i.Source.Server+i.Source.Tool != ""
}

func (i *Indicator) blocks(at time.Time) bool { return i.holds(at) && i.Confirmed() }

func unconfirmed(i *Indicator) bool { return !i.Suspected.IsZero() }

// Indicators holds those in force, by tenant. It is stored as JSON. The zero value has none.
type Indicators map[string]*known

type known struct {
	Places map[string]*Indicator `json:"places,omitzero"`
	Texts  []*Indicator          `json:"texts,omitzero"`
	// Swept is when the expired destinations were last dropped.
	Swept time.Time `json:"swept,omitzero"`
}

// Take adds, renews or withdraws an indicator, and drops the tenant's that have expired.
func (all *Indicators) Take(i Indicator, now time.Time) {
	if *all == nil {
		*all = Indicators{}
	}
	k := (*all)[i.Tenant]
	if k == nil {
		k = &known{Places: map[string]*Indicator{}}
		(*all)[i.Tenant] = k
	}
	switch {
	case i.Destination == "":
		k.Texts = slices.DeleteFunc(k.Texts, func(old *Indicator) bool { return old.Text == i.Text || !old.holds(now) })
		if i.holds(now) {
			k.Texts = append(k.Texts, &i)
		}
		if len(k.Texts) > maxKnownTexts {
			at := max(0, slices.IndexFunc(k.Texts, unconfirmed))
			k.Texts = slices.Delete(k.Texts, at, at+1)
		}
	case i.holds(now):
		k.Places[i.Destination] = &i
	default:
		delete(k.Places, i.Destination)
	}
	// A sweep reads all destinations, so some slack spreads its cost over many new ones.
	if len(k.Places) > maxKnownPlaces+maxKnownPlaces/8 || now.Sub(k.Swept) > time.Hour {
		k.sweep(now)
	}
	if len(k.Places)+len(k.Texts) == 0 {
		delete(*all, i.Tenant)
	}
}

func (k *known) sweep(now time.Time) {
	k.Swept = now
	k.Texts = slices.DeleteFunc(k.Texts, func(old *Indicator) bool { return !old.holds(now) })
	maps.DeleteFunc(k.Places, func(_ string, old *Indicator) bool { return !old.holds(now) })
	places := slices.SortedFunc(maps.Values(k.Places), func(a, b *Indicator) int {
		return cmp.Or(a.Expires.Compare(b.Expires), a.Suspected.Compare(b.Suspected), strings.Compare(a.Destination, b.Destination))
	})
	for _, old := range places[:max(0, len(places)-maxKnownPlaces)] {
		delete(k.Places, old.Destination)
	}
}
