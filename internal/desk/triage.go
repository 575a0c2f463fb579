package desk

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/audit"
	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/incident"
)

// How long a triage waits to take effect, and then to show in lists.
const (
	applyTimeout = 20 * time.Second
	storeTimeout = 3 * time.Second
)

// Decision is what a person says of an incident. Without a State it only adds the note.
type Decision struct {
	State incident.State `json:"state,omitzero"`
	Note  string         `json:"note,omitzero"`
	// Revision, if set, is the one that the person saw.
	Revision *int `json:"revision,omitzero"`
}

// Target is an incident, with the revision that a person saw if that is to be checked.
type Target struct {
	ID       string `json:"id"`
	Revision *int   `json:"revision,omitzero"`
}

// ParseTarget reads ID or ID@REVISION.
func ParseTarget(text string) (Target, error) {
	id, number, checked := strings.Cut(text, "@")
	if !checked {
		return Target{ID: id}, nil
	}
	revision, err := strconv.Atoi(number)
	if err != nil {
		return Target{}, invalid("the revision %.40q is not a number", number)
	}
	return Target{id, &revision}, nil
}

// Batch is one decision on many incidents.
type Batch struct {
	Incidents []Target       `json:"incidents"`
	State     incident.State `json:"state,omitzero"`
	Note      string         `json:"note,omitzero"`
}

// BatchResult has each incident of a batch in one of its lists, in the order asked, with only its leading alert.
type BatchResult struct {
	Applied []incident.Incident `json:"applied"`
	Refused []Refused           `json:"refused"`
}

// Refused is an incident of a batch that was not changed, with the answer that it would have had alone.
type Refused struct {
	ID     string `json:"id"`
	Status int    `json:"status"`
	Error  string `json:"error"`
	// News and Incident are set as in a StaleError.
	News     []string           `json:"news,omitzero"`
	Incident *incident.Incident `json:"incident,omitzero"`
}

// StaleError refuses a decision on a revision that no longer shows what the decision would cover.
type StaleError struct {
	// News says in sentences what has changed since, and Incident is how it stands now.
	News     []string
	Incident *incident.Incident
}

func (e *StaleError) Error() string {
	return fmt.Sprintf("the incident has changed and is at revision %d, so nothing was saved", e.Incident.Revision)
}

// attempt is a decision on one incident, on its way. Once err is set, the later steps pass it by.
type attempt struct {
	Target
	triage incident.Triage
	// incident is as it was found, and then as the decision left it.
	incident *incident.Incident
	err      error
}

// Triage records a decision in the name of the token, and returns the changed incident. The error may be a *StaleError.
func (d *Desk) Triage(ctx context.Context, who auth.Token, id string, decision Decision) (*incident.Incident, error) {
	attempts, err := d.decide(ctx, who, Batch{[]Target{{id, decision.Revision}}, decision.State, decision.Note})
	if err == nil {
		err = attempts[0].err
	}
	if err != nil {
		return nil, err
	}
	return incidentFor(who, attempts[0].incident), nil
}

// TriageAll is Triage for up to MaxLimit incidents, each of which is changed or refused by itself.
func (d *Desk) TriageAll(ctx context.Context, who auth.Token, batch Batch) (BatchResult, error) {
	attempts, err := d.decide(ctx, who, batch)
	result := BatchResult{Applied: []incident.Incident{}, Refused: []Refused{}}
	for _, a := range attempts {
		if a.err == nil {
			result.Applied = append(result.Applied, leadOnly(*incidentFor(who, a.incident)))
			continue
		}
		refused := Refused{ID: a.ID}
		refused.Status, refused.Error = Explain(a.err)
		if stale, ok := errors.AsType[*StaleError](a.err); ok {
			refused.News, refused.Incident = stale.News, new(leadOnly(*stale.Incident))
		}
		result.Refused = append(result.Refused, refused)
	}
	return result, err
}

// decide takes all incidents through each step together, so that a batch waits no longer than one incident.
func (d *Desk) decide(ctx context.Context, who auth.Token, batch Batch) ([]*attempt, error) {
	triage := incident.Triage{State: batch.State, By: who.Name, At: time.Now().UTC(), Note: strings.TrimSpace(strings.ReplaceAll(batch.Note, "\r\n", "\n"))}
	if err := triage.Validate(); err != nil {
		return nil, err
	}
	ids, err := batch.ids()
	if err != nil {
		return nil, err
	}
	found, errs := d.findIncidents(ctx, who, ids)
	attempts := make([]*attempt, len(ids))
	for i, target := range batch.Incidents {
		if triage.ID = newID(); errs[i] == nil {
			triage.Incident = found[i].ID
		}
		attempts[i] = &attempt{target, triage, found[i], errs[i]}
	}
	if sent := alive(attempts); len(sent) > 0 {
		if err := d.apply(ctx, who, sent); err != nil {
			return nil, err
		}
	}
	d.awaitStored(ctx, alive(attempts))
	return attempts, nil
}

func (b *Batch) ids() (ids []string, _ error) {
	if len(b.Incidents) == 0 || len(b.Incidents) > MaxLimit {
		return nil, invalid("choose from 1 to %d incidents", MaxLimit)
	}
	for _, target := range b.Incidents {
		switch {
		case target.Revision != nil && *target.Revision < 1:
			return nil, invalid("the revision is %d, and revisions begin at 1", *target.Revision)
		case slices.Contains(ids, target.ID):
			return nil, invalid("the incident %.40q is named twice", target.ID)
		}
		ids = append(ids, target.ID)
	}
	return ids, nil
}

func alive(attempts []*attempt) []*attempt {
	return slices.DeleteFunc(slices.Clone(attempts), func(a *attempt) bool { return a.err != nil })
}

// apply sends the attempts to the stage that keeps the incidents, which alone can tell whether a revision is stale, and takes its answers.
// One that may be refused enters the audit log as a request first, and as done or refused afterwards.
func (d *Desk) apply(ctx context.Context, who auth.Token, attempts []*attempt) error {
	var entries []audit.Entry
	var messages []bus.Message
	waiting := map[string]*attempt{}
	for _, a := range attempts {
		revision, action := 0, a.action()
		if a.Revision != nil {
			revision, action = *a.Revision, "incident.request"
		}
		value, err := json.Marshal(a.triage.Input(a.incident, revision))
		if err != nil {
			return err
		}
		entries = append(entries, a.entry(who, action))
		messages = append(messages, bus.Message{Key: incident.FileKey(new(a.incident.Lead())), Value: value})
		waiting[a.triage.ID], a.err = a, errPending
		if a.triage.State == "" {
			a.err = errNotePending
		}
	}
	answers, stop := d.recent.await(slices.Collect(maps.Keys(waiting)))
	defer stop()
	if err := audit.Write(ctx, d.bus, entries...); err != nil {
		return err
	}
	if err := d.bus.Publish(ctx, bus.Cases, messages...); err != nil {
		return err
	}
	// A caller who leaves does not end the wait, since the outcome belongs in the audit log.
	var outcomes []audit.Entry
	defer func() { d.recordDone(ctx, outcomes) }()
	late := time.After(applyTimeout)
	for range attempts {
		select {
		case update := <-answers:
			a := waiting[update.Answers()]
			action := a.action()
			if a.incident, a.err = &update.Incident, nil; update.Refusal != nil {
				action, a.err = "incident.refuse", &StaleError{update.Refusal.News, incidentFor(who, a.incident)}
			}
			if a.Revision != nil {
				outcomes = append(outcomes, a.entry(who, action))
			}
		case <-late:
			return nil
		}
	}
	return nil
}

func (a *attempt) action() string {
	if a.triage.State == "" {
		return "incident.note"
	}
	return "incident.triage"
}

func (a *attempt) entry(who auth.Token, action string) audit.Entry {
	return audit.By(who, a.incident.Tenant, action, a.incident.ID, string(a.triage.State))
}

// recordDone writes entries of what cannot be given up any more. Those that the broker does not take wait for it.
func (d *Desk) recordDone(ctx context.Context, entries []audit.Entry) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	if len(entries) == 0 || audit.Write(ctx, d.bus, entries...) == nil {
		return
	}
	for _, entry := range entries {
		_ = d.audit.Note(ctx, entry) // The request is in the log already.
	}
}

// awaitStored gives the store a moment, so that the next list agrees with what the person just did.
func (d *Desk) awaitStored(ctx context.Context, applied []*attempt) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	var tenants, ids []string
	var revisions []int
	for _, a := range applied {
		tenants, ids, revisions = append(tenants, a.incident.Tenant), append(ids, a.incident.ID), append(revisions, a.incident.Revision)
	}
	for len(ids) > 0 {
		stored, err := ask(ctx, d, func(ctx context.Context) (stored uint64, _ error) {
			err := d.db.QueryRow(ctx, "SELECT uniqExact(id) FROM incident_log WHERE tenant IN ? AND id IN ? AND revision >= arrayElement(?, indexOf(?, id))",
				tenants, ids, revisions, ids).Scan(&stored)
			return stored, err
		})
		if err != nil || int(stored) == len(ids) {
			return
		}
		time.Sleep(40 * time.Millisecond)
	}
}

func newID() string { return strings.ToLower(rand.Text()[:12]) }
