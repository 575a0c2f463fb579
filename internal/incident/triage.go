package incident

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
	"unicode/utf8"
)

// MaxNote is the longest note, in characters.
const MaxNote = 2000

// Triage is one person's decision on an incident. Without a State it is only a note.
type Triage struct {
	// ID makes a repeat on the bus harmless.
	ID       string    `json:"id"`
	Incident string    `json:"incident"`
	State    State     `json:"state,omitzero"`
	By       string    `json:"by"`
	At       time.Time `json:"at"`
	Note     string    `json:"note,omitzero"`
}

// Validate says what is wrong with the triage, if anything.
func (t *Triage) Validate() error {
	switch {
	case t.State == "" && t.Note == "":
		return fmt.Errorf("%w: there is neither a note nor a state; use open, acknowledged, true_positive or false_positive", ErrInvalid)
	case t.State != "" && t.State != Open && t.State != Acknowledged && !t.State.Decided():
		return fmt.Errorf("%w: state is %.40q; use open, acknowledged, true_positive or false_positive", ErrInvalid, t.State)
	case utf8.RuneCountInString(t.Note) > MaxNote:
		return fmt.Errorf("%w: the note is longer than %d characters", ErrInvalid, MaxNote)
	}
	return nil
}

// Input returns the record that applies the triage to an incident, at a revision or, for 0, at any.
func (t *Triage) Input(on *Incident, revision int) *Input {
	if t.State == "" {
		return &Input{V: Version, At: t.At, Note: t, Incident: on, Revision: revision}
	}
	return &Input{V: Version, At: t.At, Triage: t, Incident: on, Revision: revision}
}

// Answers returns the id of the triage or note that the update applies or refuses, if any.
func (u *Update) Answers() string {
	if u.Refusal != nil {
		return u.Refusal.ID
	}
	return cmp.Or(u.Triage, u.Note, &Triage{}).ID
}

// LastTriage returns the triage that set the state, or the zero value.
func (i *Incident) LastTriage() Triage {
	if len(i.History) == 0 {
		return Triage{}
	}
	return i.History[len(i.History)-1]
}

// Journal returns the decisions and the notes together, oldest first.
func (i *Incident) Journal() []Triage {
	var all []Triage
	notes := i.Notes
	// The decisions keep the order in which they were applied, whatever the servers' clocks said.
	for _, decision := range i.History {
		for len(notes) > 0 && notes[0].At.Before(decision.At) {
			all, notes = append(all, notes[0]), notes[1:]
		}
		all = append(all, decision)
	}
	return append(all, notes...)
}

// triage applies a decision or a note, or refuses it. An incident that the file has forgotten comes back as the oldest.
func (f *File) triage(input *Input, triage *Triage) *Update {
	c := f.caseOf(input.Incident.ID)
	forgotten := c == nil
	if forgotten {
		c = restore(input.Incident)
	}
	i := &c.Incident
	// A file that was restored from a backup is behind the stored incident, which would go on being shown in its place.
	if stored := input.Incident.Revision; stored > i.Revision {
		i.Revision, c.Repeats = stored+1, 0
	}
	update := &Update{V: Version, Before: maps.Clone(i.Rules)}
	if input.Revision != 0 && !c.accepts(input.Revision) {
		update.Incident, update.Refusal = i.clone(), &Refusal{ID: triage.ID, News: c.news(input.Revision)}
		return update
	}
	if input.Triage != nil {
		i.State, i.History, update.Triage = triage.State, last(append(i.History, *triage), maxHistory), triage
	} else {
		i.Notes, update.Note = last(append(i.Notes, *triage), maxHistory), triage
	}
	i.Revision++
	c.changed(Change{By: triage.By, State: triage.State})
	update.Incident = i.clone()
	if forgotten {
		f.Cases = slices.Insert(last(f.Cases, maxIncidents-1), 0, *c)
	}
	return update
}

func restore(seen *Incident) *Case {
	c := &Case{Incident: seen.clone()}
	for i := range seen.Alerts {
		c.Kinds.add(kindOf(&seen.Alerts[i]))
	}
	for _, session := range seen.Sessions {
		c.Members.add(Digest(session))
	}
	for _, source := range seen.Sources {
		c.Sources.add(Digest(source))
	}
	return c
}
