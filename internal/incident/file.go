package incident

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/chainwatch/chainwatch/internal/canonical"
	"github.com/chainwatch/chainwatch/internal/textcut"
	"github.com/chainwatch/chainwatch/schemas"
)

// KeptAlerts is the most alerts that an incident lists.
const KeptAlerts = 10

// Bounds on a File, so that a flood of alerts cannot grow it without end.
const (
	maxIncidents   = 16
	maxAlerts      = KeptAlerts
	maxSessions    = 200
	maxHistory     = 50
	maxReferences  = 40
	maxSources     = 20
	maxSourceBytes = 400
)

// briefFrom is the number of alerts past which an incident is not sent whole with each, unless it changes for the worse.
const briefFrom = 2 * maxAlerts

// File is the state of one session or fleet group: its incidents, oldest first.
// There is more than one when something new happened after a verdict.
type File struct {
	V     int    `json:"v"`
	Cases []Case `json:"cases"`
	// Applied holds the latest alert and triage ids, to drop repeats.
	Applied digests `json:"applied"`
}

// UnmarshalBinary reads a file that was saved as JSON. For one of a later release, the error wraps errors.ErrUnsupported.
func (f *File) UnmarshalBinary(data []byte) error {
	err := json.Unmarshal(data, f)
	if f.V > Version {
		return fmt.Errorf("incident file: its version is %d, and this release reads %d: %w", f.V, Version, errors.ErrUnsupported)
	}
	return err
}

// Case is an incident with what is needed to recognise more of the same.
type Case struct {
	Incident Incident `json:"incident"`
	// Kinds, Members and Sources hold digests of the kinds of alert, the sessions and the sources seen.
	Kinds   digests `json:"kinds"`
	Members digests `json:"members"`
	Sources digests `json:"sources,omitzero"`
	Doubts  []Doubt `json:"doubts,omitempty"`
	// Cleared counts the doubts that the model tier found harmless.
	Cleared int `json:"cleared,omitempty"`
	// Behind counts the brief updates since the last whole one.
	Behind int `json:"behind,omitempty"`
	// Actors holds digests of a group's sessions that had a critical alert.
	Actors digests `json:"actors,omitzero"`
	// Changes lists the latest revisions that made those before them stale. Repeats counts the revisions since, which were more of the same.
	Changes []Change `json:"changes,omitempty"`
	Repeats int      `json:"repeats,omitempty"`
}

// Apply changes the file by one input. It returns nil for a repeat.
// The same inputs in the same order always give the same updates.
func (f *File) Apply(input *Input) *Update {
	f.V = Version
	switch triage := cmp.Or(input.Triage, input.Note); {
	case input.Alert != nil && f.firstTime(input.Alert.ID):
		return f.addAlert(input.Alert)
	case triage != nil && input.Incident != nil && f.firstTime(triage.ID):
		return f.triage(input, triage)
	case input.Flush != "":
		if c := f.caseOf(input.Flush); c != nil && c.Behind > 0 {
			c.Behind = 0
			return &Update{V: Version, Incident: c.Incident.clone(), Before: maps.Clone(c.Incident.Rules)}
		}
	}
	return nil
}

// NeedsFlush reports whether the update just returned is the first of a run of brief ones.
// The caller must then see to it that an Input with Flush follows.
func (f *File) NeedsFlush(update *Update) bool {
	return update.Brief() && f.caseOf(update.Incident.ID).Behind == 1
}

func (f *File) caseOf(id string) *Case {
	if at := slices.IndexFunc(f.Cases, func(c Case) bool { return c.Incident.ID == id }); at >= 0 {
		return &f.Cases[at]
	}
	return nil
}

func (f *File) firstTime(id string) bool { return f.Applied.add(Digest(id)) }

func last[T any](items []T, count int) []T { return items[max(0, len(items)-count):] }

// caseFor picks the incident that an alert joins. A verdict sticks for more of
// the same, but must not hide a different attack later in the session.
func (f *File) caseFor(entry *Entry) *Case {
	for i := range f.Cases {
		if f.Cases[i].covers(entry) {
			return &f.Cases[i]
		}
	}
	if count := len(f.Cases); count > 0 && !f.Cases[count-1].Incident.State.Decided() {
		return &f.Cases[count-1]
	}
	f.Cases = last(append(f.Cases, Case{Incident: Incident{
		V: Version, ID: Digest(entry.Tenant, entry.ID), Tenant: entry.Tenant, Group: entry.Group, State: Suppressed,
		Sessions: []string{}, Rules: map[string]schemas.Severity{}, Opened: ReceivedAt(&entry.Alert),
	}}), maxIncidents)
	return &f.Cases[len(f.Cases)-1]
}

// covers reports whether the case's verdict also holds for an alert.
// A confirmed campaign does not cover a new victim, who needs attention too. To list a definition is not to fall victim.
func (c *Case) covers(entry *Entry) bool {
	if !c.Incident.State.Decided() || !c.Kinds.has(kindOf(entry)) {
		return false
	}
	listed := canonical.IsGroup(entry.Group) && entry.Severity != schemas.Critical
	return c.Incident.State == FalsePositive || listed || c.Members.has(Digest(entry.Session))
}

func kindOf(entry *Entry) string {
	if canonical.IsGroup(entry.Group) {
		// The group stands for the text, under whatever name a client knows its server.
		return Digest(entry.Rule, string(entry.Severity), entry.Evidence.Diff)
	}
	return Digest(entry.Rule, string(entry.Severity), entry.Server, entry.Tool,
		entry.Evidence.Value, entry.Evidence.Text, entry.Evidence.Diff)
}

func (c *Case) add(entry *Entry) *Update {
	incident := &c.Incident
	before, state, severity, review := maps.Clone(incident.Rules), incident.State, incident.Severity, incident.Review
	newKind := c.Kinds.add(kindOf(entry))
	if newKind {
		incident.KindCount++
	}
	incident.KindCount = max(incident.KindCount, len(c.Kinds.list))
	acted := entry.Group != "" && entry.Severity == schemas.Critical && c.Actors.add(Digest(entry.Session))
	c.addSession(entry.Session)
	if entry.Group != "" {
		for _, link := range entry.Evidence.Chain {
			c.addSession(link.Session)
		}
		c.addSource(sourceOf(&entry.Alert))
	}
	incident.AlertCount++
	if received := ReceivedAt(&entry.Alert); received.After(incident.Updated) {
		incident.Updated = received
	}
	if entry.Held != nil {
		incident.HeldCount++
	} else {
		incident.raise(entry)
	}
	references := slices.Concat(incident.References, entry.References)
	slices.Sort(references)
	incident.References = last(slices.Compact(references), maxReferences)
	incident.keep(entry)
	c.noteDoubt(entry)
	incident.Revision++
	brief := incident.AlertCount > briefFrom && incident.State == state && maps.Equal(before, incident.Rules)
	if brief && !newKind && !acted && incident.Severity == severity && incident.Review == review {
		// Were each of these to make a revision stale, nobody could close a busy campaign.
		c.Repeats++
	} else {
		change := Change{Rule: entry.Rule, Severity: entry.Severity, Acted: acted}
		if incident.Severity.Rank() > severity.Rank() {
			change.From = severity
		}
		c.changed(change)
	}
	if brief {
		c.Behind++
		return &Update{V: Version, Incident: Incident{V: Version, ID: incident.ID, Tenant: incident.Tenant}, Alert: entry}
	}
	c.Behind = 0
	return &Update{V: Version, Incident: incident.clone(), Before: before, Alert: entry}
}

func (c *Case) addSession(session string) {
	if session == "" || !c.Members.add(Digest(session)) {
		return
	}
	c.Incident.SessionCount++
	if len(c.Incident.Sessions) < maxSessions {
		c.Incident.Sessions = append(c.Incident.Sessions, session)
	}
}

func (c *Case) addSource(source string) {
	i := &c.Incident
	if i.SourceCount == 0 {
		// An earlier release kept no sources but those in the alerts.
		for _, entry := range i.Alerts {
			c.countSource(sourceOf(&entry.Alert))
		}
	}
	c.countSource(source)
}

func (c *Case) countSource(source string) {
	if source = clipSource(source); source == "" || !c.Sources.add(Digest(source)) {
		return
	}
	c.Incident.SourceCount++
	if len(c.Incident.Sources) < maxSources {
		c.Incident.Sources = append(c.Incident.Sources, source)
	}
}

func clipSource(source string) string { return textcut.Clip(source, maxSourceBytes) }

// raise takes account of an alert that no suppression held.
func (i *Incident) raise(entry *Entry) {
	// Whoever acknowledged a warning has not seen the critical that follows.
	worse := entry.Severity.Rank() > Highest(i.Rules, nil).Rank()
	if i.State == Suppressed || i.State == Acknowledged && worse {
		i.State = Open
	}
	if entry.Severity.Rank() > i.Rules[entry.Rule].Rank() {
		i.Rules[entry.Rule] = entry.Severity
	}
	// A route that names a rule must hear of it, though another alert spoke for it.
	for _, rule := range entry.Rules()[1:] {
		if i.Rules[rule] != schemas.Critical && entry.Severity != schemas.Info {
			i.Rules[rule] = schemas.Warning
		}
	}
}

// keep files the alert among the most telling ones, and lets the first speak for the incident.
func (i *Incident) keep(entry *Entry) {
	i.Alerts = append(i.Alerts, *entry)
	slices.SortStableFunc(i.Alerts, func(a, b Entry) int { return weight(&b) - weight(&a) })
	i.Alerts = i.Alerts[:min(len(i.Alerts), maxAlerts)]
	i.reword()
}

// weight puts delivered alerts before held ones.
func weight(entry *Entry) int {
	if entry.Held == nil {
		return Weight(&entry.Alert) + 16
	}
	return Weight(&entry.Alert)
}

// Weight says how telling an alert is: severe before mild, then a traced value before none.
func Weight(alert *schemas.Alert) int {
	total := alert.Severity.Rank() * 4
	if alert.Evidence.Value != "" {
		total += 2
	}
	if len(alert.Evidence.Chain) > 1 {
		total++
	}
	return total
}

func (i *Incident) clone() Incident {
	copied := *i
	copied.Rules = map[string]schemas.Severity{}
	maps.Copy(copied.Rules, i.Rules)
	copied.Alerts = slices.Clone(i.Alerts)
	return copied
}

// Highest returns the highest severity of the named rules, or of all when none is named.
func Highest(rules map[string]schemas.Severity, names []string) schemas.Severity {
	var highest schemas.Severity
	for rule, severity := range rules {
		if severity.Rank() > highest.Rank() && (len(names) == 0 || slices.Contains(names, rule)) {
			highest = severity
		}
	}
	return highest
}
