package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/schemas"
)

// The workers hold this many of a tenant's indicators. Past it, those nearest to their expiry go.
const (
	maxKnownPlaces = 2048
	maxKnownTexts  = 256
)

// Indicator is the destination or the text of a confirmed attack.
type Indicator struct {
	Tenant string `json:"tenant"`
	// Group is the campaign's.
	Group       string `json:"group"`
	Destination string `json:"destination,omitzero"`
	// Page hashes the very link that the attack used.
	Page      uint32    `json:"page,omitzero"`
	Text      string    `json:"text,omitzero"`
	Signature signature `json:"signature,omitzero"`
	// Session is the one in which the attack was confirmed, and Source is how the attack came there.
	Session string       `json:"session"`
	Source  schemas.Link `json:"source"`
	Expires time.Time    `json:"expires"`
	// Renewed says that only Expires is new.
	Renewed   bool `json:"renewed,omitzero"`
	Withdrawn bool `json:"withdrawn,omitzero"`
	// Deferred says that the workers were not told of it.
	Deferred bool `json:"deferred,omitzero"`
}

// ID is the same for an indicator, its renewals and its withdrawal.
func (i Indicator) ID() string { return fmt.Sprintf("%016x", hash(i.Tenant, i.Destination, i.Text)) }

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
	return i.Destination == other.Destination && (i.Destination != "" || i.Signature.same(other.Signature))
}

func (i *Indicator) holds(at time.Time) bool { return i != nil && !i.Withdrawn && at.Before(i.Expires) }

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
			k.Texts = push(k.Texts, &i, maxKnownTexts)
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
		return cmp.Or(a.Expires.Compare(b.Expires), strings.Compare(a.Destination, b.Destination))
	})
	for _, old := range places[:max(0, len(places)-maxKnownPlaces)] {
		delete(k.Places, old.Destination)
	}
}

// Recognize returns the alerts that an event raises by the indicators, and whether its content should be withheld.
func (d *Detector) Recognize(all Indicators, c *Clues) (alerts []schemas.Alert, withhold bool) {
	k := all[c.tenant]
	if k == nil {
		return nil, false
	}
	var worst *schemas.Alert
	for _, v := range c.visits {
		if i := k.Places[v.Place]; i.holds(c.witness.Received) && !v.Named && (worst == nil || worst.Severity != schemas.Critical) {
			worst = new(d.knownDestination(i, c.witness, v))
		}
	}
	if worst != nil {
		alerts = append(alerts, *worst)
	}
	if i, r := k.find(c.followed, c.witness); i != nil {
		alerts = append(alerts, d.alert(c.tenant, c.witness, ruleKnownText, schemas.Critical, i.Group, schemas.Evidence{
			Reason: c.witness.Tool + " does what a text asks for that is known from a confirmed attack.",
			Chain:  []schemas.Link{r.Source, i.origin(c.witness), c.witness.link(schemas.RoleSink)}, Text: i.Text,
		}))
	}
	i, r := k.find(c.read, c.witness)
	if i != nil && !c.warned {
		alerts = append(alerts, d.alert(c.tenant, c.witness, ruleKnownText, schemas.Warning, i.Group, schemas.Evidence{
			Reason: "This content holds a text that is known from a confirmed attack.",
			Chain:  []schemas.Link{r.Source, i.origin(c.witness)}, Text: i.Text,
		}))
	}
	return alerts, i != nil
}

func (k *known) find(requests []analysis.Request, at *Witness) (*Indicator, analysis.Request) {
	if len(k.Texts) == 0 {
		return nil, analysis.Request{}
	}
	for _, r := range requests {
		wording := sign(r.Text)
		for _, i := range k.Texts {
			if i.Signature.same(wording) && i.holds(at.Received) {
				return i, r
			}
		}
	}
	return nil, analysis.Request{}
}

func (i *Indicator) origin(from *Witness) schemas.Link { return within(i.Source, i.Session, from) }

// knownDestination only warns of reading another page of the site, which may be an honest one with one bad page.
func (d *Detector) knownDestination(i *Indicator, at *Witness, v visit) schemas.Alert {
	severity := schemas.Warning
	if v.Acts || v.Page == i.Page {
		severity = schemas.Critical
	}
	return d.alert(i.Tenant, at, ruleKnownDestination, severity, i.Group, schemas.Evidence{
		Reason: at.Tool + " reaches " + i.Destination + ", where a confirmed attack went, and the user was not seen to name it.",
		Chain:  []schemas.Link{i.origin(at), at.link(schemas.RoleSink)}, Value: i.Destination, ValueKind: kindDestination,
	})
}
