package policy

import (
	"cmp"
	"regexp"
	"time"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/schemas"
)

// kindLifted is the kind of the record, in a session, that a lift let a step pass.
const kindLifted schemas.Kind = "lifted"

var (
	blockID      = regexp.MustCompile(`^[0-9a-f]{32}$`)
	endingWithID = regexp.MustCompile(` ([0-9a-f]{32})\)$`)
)

// ValidBlockID reports whether text has the form of the id in a block's message.
func ValidBlockID(text string) bool { return blockID.MatchString(text) }

// BlockID returns the id with which a finding's reason ends. An earlier release gave none to withheld content.
func BlockID(reason string) string {
	if match := endingWithID.FindStringSubmatch(reason); match != nil {
		return match[1]
	}
	return ""
}

// Verdict says what an emitter is to do about a finding. It also returns the lift that let it pass, if one did.
// Without a mode from the server, an emitter that asks for a verdict means to block.
func (b *Book) Verdict(token auth.Token, f *schemas.Finding, consoleURL string) (schemas.Verdict, *Lift) {
	reason := cmp.Or(f.Block, f.Ask)
	if reason == "" {
		return schemas.Verdict{}, nil
	}
	p, _ := b.For(token) // An emitter that asks still has a policy that enforces.
	if p.Mode == schemas.ModeWatch || p.Mode == schemas.ModeAsk && f.Kind != schemas.KindCall {
		return schemas.Verdict{}, nil
	}
	if lift := b.LiftOf(SubjectOf(f)); lift != nil {
		return schemas.Verdict{}, lift
	}
	if id := BlockID(reason); id != "" && consoleURL != "" {
		reason += ". Details: " + consoleURL + "/console/blocks/" + id
	}
	if p.Contact != "" {
		reason += " | Contact: " + p.Contact
	}
	return schemas.Verdict{Block: f.Block != "", Ask: f.Ask != "" || p.Mode == schemas.ModeAsk, Reason: reason}, nil
}

// Record is the event that says, in the finding's session, that the lift let it pass.
func (l *Lift) Record(f *schemas.Finding, callID string) schemas.Event {
	now := time.Now().UTC()
	return schemas.Event{
		V: schemas.Version, Kind: kindLifted, ID: "lifted:" + BlockID(cmp.Or(f.Block, f.Ask)), Time: now, Received: now,
		Tenant: f.Tenant, Session: f.Session, Agent: f.Agent, Host: f.Host, User: f.User, Token: f.Token, Verified: f.Verified, CallID: callID,
		Attrs: map[string]string{"event_id": f.EventID, "lift": l.ID, "by": l.By},
	}
}
