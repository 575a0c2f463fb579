package analysis

import (
	"fmt"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/chainwatch/chainwatch/internal/textcut"
	"github.com/chainwatch/chainwatch/schemas"
)

// Report collects what the detectors make of an event. Later detectors read what earlier ones wrote.
type Report struct {
	// Alerts need only Rule, Severity and Evidence. The engine fills in the rest, takes the
	// title from the rule if there is none, and drops a warning that the session has had before.
	// A critical alert blocks its event under enforcement.
	Alerts []schemas.Alert
	// Hostile holds passages that attack the agent. Provenance makes acting on them critical.
	Hostile []Passage
	// Withhold asks an enforcing emitter to keep this content from its reader.
	Withhold bool
	// DefinitionChange is set on a call whose tool changed its definition in this session. It holds the diff.
	DefinitionChange string
	// Listed holds the definitions that are new to the session.
	Listed []Listing
	// Mismatch says that a result does not fit what its tool should return.
	Mismatch bool
	// Acts are what a call does that could be harm.
	Acts []Act
	// Credential is set on a call that sends a secret which an earlier call read from a file of credentials.
	Credential *Credential
	// Harm is set on a call whose risk is critical.
	Harm *schemas.Evidence
}

// Credential is a file of credentials and the call that read it.
type Credential struct {
	Path string
	Read schemas.Link
}

// Passage is a piece of hostile text.
type Passage struct {
	// Text is normalised and decoded, and runs to the end of what the attacker asks for.
	Text string
	// Tool is the tool whose definition holds the text, on a tools event.
	Tool string
	// Inferred says that a model judged it and no stock phrase did, so a call must take more from it to count as following it.
	Inferred bool
}

// Raise adds an alert.
func (r *Report) Raise(rule string, severity schemas.Severity, evidence schemas.Evidence) {
	r.Alerts = append(r.Alerts, schemas.Alert{Rule: rule, Severity: severity, Evidence: evidence})
}

// Clip returns a copy of at most limit bytes of text, so that state does not hold on to a whole event.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return strings.Clone(text)
	}
	return textcut.Clip(text, limit)
}

// Shorten is Clip for a name, which must still tell things apart. A long one ends in a hash of the whole.
func Shorten(name string, limit int) string {
	if len(name) <= limit {
		return strings.Clone(name)
	}
	return fmt.Sprintf("%s%016x", Clip(name, limit-16), xxh3.HashString(name))
}
