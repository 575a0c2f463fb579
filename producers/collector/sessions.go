package collector

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/schemas"
)

// A session belongs to the person who first wrote to it. An event for another's session cannot be told from one whose
// session has the same name by chance, and refusing it would let anybody silence a session by taking its name first.
// So it is diverted: stored and judged in a session whose name ends in divertMark and a suffix that only its sender gets.
const divertMark = "~cw-"

const divertedCause = `field "session": the session is another's, so the event is stored in one of its sender's own, whose name ends in `

// senderOf returns who a stamped event is from.
func senderOf(e *schemas.Event) bus.Owner {
	sum := sha256.Sum256([]byte(e.Tenant + "\x00" + e.User))
	return bus.Owner{Name: binary.BigEndian.Uint64(sum[:]), Verified: e.Verified}
}

// suffixOf is one for all who are not verified, as they cannot be told apart.
func suffixOf(sender bus.Owner) string {
	if !sender.Verified {
		return divertMark + "unverified"
	}
	return fmt.Sprintf("%s%016x", divertMark, sender.Name)
}

// mayWrite reports whether a sender may add to a session. owner counts only if the session's name has no mark.
func mayWrite(sender, owner bus.Owner, session string) bool {
	if strings.Contains(session, divertMark) {
		return strings.HasSuffix(session, suffixOf(sender))
	}
	return sender == owner || !sender.Verified && !owner.Verified
}

// storedName is a session's name after redaction, which is the one that can be owned.
func (c *Collector) storedName(e *schemas.Event) string {
	return c.tokens.Redactor(e.Tenant).ID(e.Session)
}

// place gives each stamped event its session, and returns the suffix of each that it diverted.
// It comes before redaction, or a stranger could teach the redactor to mask any word of a session.
func (c *Collector) place(ctx context.Context, events []schemas.Event, anywhere bool) (suffixes []string, err error) {
	type writer struct {
		tenant, session, user string
		verified              bool
	}
	type answer struct {
		session string
		sender  bus.Owner
		// bid indexes the owners, or is negative for a name that is not to be had.
		bid int
	}
	var bids []bus.Bid
	known, answers := map[writer]*answer{}, make([]*answer, len(events))
	for i := range events {
		e := &events[i]
		w := writer{e.Tenant, e.Session, e.User, e.Verified}
		if known[w] == nil {
			a := &answer{c.storedName(e), senderOf(e), -1}
			if known[w] = a; !strings.Contains(a.session, divertMark) {
				a.bid, bids = len(bids), append(bids, bus.Bid{Key: bus.SessionKey(e.Tenant, a.session), Owner: a.sender})
			}
		}
		answers[i] = known[w]
	}
	owners, err := c.owners.Settle(ctx, bids)
	if err != nil {
		return nil, c.brokerRefused(ctx, err)
	}
	suffixes = make([]string, len(events))
	for i, a := range answers {
		var owner bus.Owner
		if a.bid >= 0 {
			owner = owners[a.bid]
		}
		e := &events[i]
		if e.Session = a.session; anywhere || mayWrite(a.sender, owner, a.session) {
			continue
		}
		suffixes[i] = suffixOf(a.sender)
		setAttr(e, schemas.AttrClaimedSession, a.session)
		e.Session += suffixes[i]
		c.metrics.diverted.Inc()
		c.log.Warn().Str("tenant", e.Tenant).Str("token", e.Token).Str("suffix", suffixes[i]).
			Msg("an event named another's session, and is stored in one of its sender's own")
	}
	return suffixes, nil
}

// redactUnplaced is redact for an event whose session is settled later. It leaves the memory of another's session alone.
func (c *Collector) redactUnplaced(e *schemas.Event) {
	session, sender := c.storedName(e), senderOf(e)
	owner, owned := c.owners.Known(bus.SessionKey(e.Tenant, session))
	if !owned {
		owner = sender
	}
	if e.Session = session; !mayWrite(sender, owner, session) {
		e.Session += suffixOf(sender)
	}
	c.redact(e)
	e.Session = session
}
