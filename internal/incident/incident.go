// Package incident holds what the on-call parts share: incidents, triage and
// suppressions, the rules by which they change, and their formats on the bus.
package incident

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/verdict"
	"github.com/chainwatch/chainwatch/schemas"
)

// Version is the version of every stored format in this package.
const Version = 1

// SuppressionTable is the bus table of suppressions, by id.
const SuppressionTable = "suppressions"

var (
	// ErrInvalid marks a request that is wrong in itself. Sending it again will not help.
	ErrInvalid = errors.New("invalid request")
	// ErrNotFound marks something that does not exist in the caller's tenant.
	ErrNotFound = errors.New("not found")
)

// State says how far an incident has been dealt with.
type State string

// The states of an incident. A person may set any but Suppressed.
const (
	Open          State = "open"
	Acknowledged  State = "acknowledged"
	TruePositive  State = "true_positive"
	FalsePositive State = "false_positive"
	// Suppressed is the state of an incident all of whose alerts were held.
	Suppressed State = "suppressed"
)

// Decided reports whether the state is a verdict.
func (s State) Decided() bool { return s == TruePositive || s == FalsePositive }

// Incident is the related alerts of one session, or of one fleet group.
type Incident struct {
	V      int    `json:"v"`
	ID     string `json:"id"`
	Tenant string `json:"tenant"`
	// Revision grows by one with every change.
	Revision int   `json:"revision"`
	State    State `json:"state"`
	// Severity, Title, Summary, Agent and Review come from the leading alert, unless the model tier has cleared it.
	Severity schemas.Severity `json:"severity"`
	Title    string           `json:"title"`
	Summary  string           `json:"summary"`
	Agent    string           `json:"agent,omitzero"`
	Group    string           `json:"group,omitzero"`
	// Sessions lists the first sessions involved, and SessionCount counts all.
	Sessions     []string `json:"sessions"`
	SessionCount int      `json:"session_count"`
	// Sources lists the first servers and tools through which a group's content came, and SourceCount counts all.
	Sources     []string `json:"sources,omitzero"`
	SourceCount int      `json:"source_count,omitzero"`
	// Rules gives the highest severity of each rule, among the alerts that were not held.
	Rules      map[string]schemas.Severity `json:"rules"`
	References []string                    `json:"references,omitzero"`
	// Review puts the incident in the review queue, until a verdict or a graver alert settles it.
	Review bool `json:"review,omitzero"`
	// Opened and Updated are when the first and the last alert were received.
	Opened  time.Time `json:"opened"`
	Updated time.Time `json:"updated"`
	// Alerts holds the most telling alerts, the leading one first. AlertCount counts all.
	Alerts     []Entry `json:"alerts"`
	AlertCount int     `json:"alert_count"`
	HeldCount  int     `json:"held_count"`
	// KindCount counts the alerts that are not more of the same. It is 0 where an earlier release filed the last alert.
	KindCount int `json:"kind_count,omitzero"`
	// History lists the latest decisions, and Notes the latest notes that came without one, oldest first.
	History []Triage `json:"history,omitzero"`
	Notes   []Triage `json:"notes,omitzero"`
}

// Lead returns the alert that speaks for the incident.
func (i *Incident) Lead() schemas.Alert {
	if len(i.Alerts) == 0 {
		return schemas.Alert{}
	}
	return i.Alerts[0].Alert
}

// Source names the servers and tools through which the hostile content came: a group's, or else the leading alert's.
func (i *Incident) Source() string {
	if len(i.Sources) == 0 {
		return sourceOf(new(i.Lead()))
	}
	return i.someSources(maxSources)
}

func (i *Incident) someSources(limit int) string {
	named := i.Sources[:min(len(i.Sources), limit)]
	text := strings.Join(named, ", ")
	if more := i.SourceCount - len(named); more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}

func sourceOf(alert *schemas.Alert) string {
	for _, link := range alert.Evidence.Chain {
		if link.Role == schemas.RoleSource {
			return ToolName(link.Server, link.Tool)
		}
	}
	return ToolName(alert.Server, alert.Tool)
}

// Kinds returns one alert for each different Match among the incident's alerts.
func (i *Incident) Kinds() []Entry {
	var kinds []Entry
	for _, entry := range i.Alerts {
		if !slices.ContainsFunc(kinds, func(old Entry) bool { return MatchOf(&old.Alert) == MatchOf(&entry.Alert) }) {
			kinds = append(kinds, entry)
		}
	}
	return kinds
}

// Distinct returns the listed alerts but for those that are more of the same.
func (i *Incident) Distinct() []Entry {
	var kinds digests
	return slices.DeleteFunc(slices.Clone(i.Alerts), func(entry Entry) bool { return !kinds.add(kindOf(&entry)) })
}

// ListsEveryKind reports whether the alerts that are only counted are known to be more of those that are listed.
func (i *Incident) ListsEveryKind() bool {
	return i.AlertCount <= len(i.Alerts) || i.KindCount == len(i.Distinct())
}

// LeadWith makes one alert the only one listed, and words the incident after it.
func (i *Incident) LeadWith(entry *Entry) {
	i.Alerts = []Entry{*entry}
	i.reword()
}

func (i *Incident) reword() {
	lead := i.Lead()
	i.Severity, i.Title, i.Agent, i.Review = lead.Severity, lead.Title, lead.Agent, lead.Review
	i.Summary = summarize(i)
}

// Entry is an alert as part of an incident.
type Entry struct {
	schemas.Alert
	// Held is set when a suppression kept the alert from being delivered.
	Held *Hold `json:"held,omitzero"`
}

// Hold says why an alert was not delivered.
type Hold struct {
	Suppression string `json:"suppression"`
	Reason      string `json:"reason"`
}

// maxNote is the longest reason of a suppression, in bytes.
const maxNote = 2000

// Input is one record of the incident stage's log: an alert, a triage or a note.
type Input struct {
	V int `json:"v"`
	// At is when the record was written, by a server's clock.
	At     time.Time `json:"at"`
	Alert  *Entry    `json:"alert,omitzero"`
	Triage *Triage   `json:"triage,omitzero"`
	// Note is a triage without a state. It has a field of its own, since an earlier release would take it for a decision.
	Note *Triage `json:"note,omitzero"`
	// Incident comes with a triage or a note, and stands in for a file that has expired.
	Incident *Incident `json:"incident,omitzero"`
	// Revision, if set, is the one that the person saw. If that is stale, the triage or note is refused.
	Revision int `json:"revision,omitzero"`
	// Flush, in place of all these, asks for an incident that has had brief updates, by its id.
	Flush string `json:"flush,omitzero"`
}

// Update reports one change of an incident. One of Alert, Triage and Note is its cause, unless it follows brief updates.
type Update struct {
	V        int      `json:"v"`
	Incident Incident `json:"incident"`
	// At is that of the input which made the change.
	At time.Time `json:"at"`
	// Before is Incident.Rules before the change. It lets each route tell,
	// without state of its own, whether the incident got worse for it.
	Before map[string]schemas.Severity `json:"before,omitzero"`
	Alert  *Entry                      `json:"alert,omitzero"`
	Triage *Triage                     `json:"triage,omitzero"`
	Note   *Triage                     `json:"note,omitzero"`
	// Refusal is set on an update that changes nothing, and only answers a triage or a note.
	Refusal *Refusal `json:"refusal,omitzero"`
}

// Brief reports whether the update only says which incident an alert joined. Its Incident has
// an id and a tenant, and the revision 0, which no reader takes for news. A whole one follows.
func (u *Update) Brief() bool { return u.Incident.Revision == 0 }

// Belongs reports whether an alert is part of an incident.
func Belongs(alert *schemas.Alert) bool {
	return !alert.Shadow && (alert.Review || alert.Severity.Rank() >= schemas.Warning.Rank() || verdict.Subject(alert) != "")
}

// FileKey names the File that an alert goes to.
func FileKey(alert *schemas.Alert) string {
	if alert.Group != "" {
		return alert.Tenant + "\x00group\x00" + alert.Group
	}
	return alert.Tenant + "\x00session\x00" + alert.Session
}

var idPattern = regexp.MustCompile(`^[0-9a-f]{16}$`)

// ValidID reports whether text has the form of an incident id.
func ValidID(text string) bool { return idPattern.MatchString(text) }

// Digest hashes parts into 16 hexadecimal digits.
func Digest(parts ...string) string {
	var text []byte
	for _, part := range parts {
		text = binary.AppendUvarint(text, uint64(len(part)))
		text = append(text, part...)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}
