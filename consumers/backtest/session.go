package backtest

import (
	"slices"

	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/canonical"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/verdict"
	"github.com/chainwatch/chainwatch/schemas"
)

// What can become of an alert.
const (
	appears  = "appears"
	vanishes = "vanishes"
	changes  = "changes"
)

// Change is an alert on which the history and the replay differ.
type Change struct {
	V int `json:"v"`
	// Change is appears, vanishes, or changes for another severity or shadow.
	Change string `json:"change"`
	// Triage is true_positive or false_positive if the alert's incident was judged, or for a new alert, its session.
	Triage string `json:"triage,omitzero"`
	// Before was stored, and After is from the replay.
	Before *schemas.Alert `json:"before,omitzero"`
	After  *schemas.Alert `json:"after,omitzero"`
}

// session is what was stored of one, and what its replay gave.
type session struct {
	name string
	// skipped holds the events that have no stored finding: dead letters, and those that still wait for a worker.
	skipped []string
	// judged holds the events that have a stored finding, each with the index of its step.
	judged map[string]int
	// compared holds those of them that were replayed.
	compared         map[string]bool
	stored, replayed []schemas.Alert
	// triage holds the verdicts, by alert.
	triage map[string]incident.State
	// broken says that the replay did not see what the worker saw.
	broken bool
}

// replay holds the detectors' state, which is dropped at the session's last event.
type replay struct {
	*session
	engine *detectors.Engine
	state  detectors.Session
	// stepped is set at the first call.
	stepped bool
}

func (r *replay) take(event *schemas.Event) {
	index, judged := r.judged[event.ID]
	// An event may have been judged since the findings were read.
	if r.broken || !judged {
		return
	}
	defer func() { r.broken = recover() != nil || r.broken }()
	f := r.engine.Observe(&r.state, event)
	switch {
	case f.Repeat:
	// A dead letter left no trace in the worker's state, so the calls' numbers agree unless something else is missing.
	case (!r.stepped || len(r.skipped) > 0) && f.Step != nil && f.Step.Index != index:
		r.broken = true
	default:
		r.compared[event.ID], r.replayed, r.stepped = true, append(r.replayed, f.Alerts...), r.stepped || f.Step != nil
	}
}

func (s *session) complete() bool { return !s.broken && len(s.compared) > 0 }

// replayable returns the stored alerts that a replay of this one session can give.
func (s *session) replayable() []schemas.Alert {
	return slices.DeleteFunc(slices.Clone(s.stored), func(a schemas.Alert) bool {
		return a.Group != "" && !canonical.IsGroup(a.Group) || a.Evidence.Details[verdict.DetailAlert] != "" || !s.compared[a.EventID]
	})
}

// overall is the session's triage, in which a true positive outweighs the rest.
func (s *session) overall() (overall incident.State) {
	for _, state := range s.triage {
		if overall != incident.TruePositive {
			overall = state
		}
	}
	return overall
}

// compare pairs alerts by id, and the rest by event and rule. It returns those that are the same, and the changes.
func (s *session) compare(stored []schemas.Alert) (same []*schemas.Alert, list []Change) {
	type place struct{ event, rule string }
	fresh, partner, taken := map[place][]*schemas.Alert{}, make([]*schemas.Alert, len(stored)), map[*schemas.Alert]bool{}
	for i, a := range s.replayed {
		fresh[place{a.EventID, a.Rule}] = append(fresh[place{a.EventID, a.Rule}], &s.replayed[i])
	}
	for _, exact := range []bool{true, false} {
		for i, before := range stored {
			for _, after := range fresh[place{before.EventID, before.Rule}] {
				if partner[i] == nil && !taken[after] && (!exact || after.ID == before.ID) {
					partner[i], taken[after] = after, true
				}
			}
		}
	}
	for i, after := range partner {
		switch before, triage := &stored[i], string(s.triage[stored[i].ID]); {
		case after == nil:
			list = append(list, Change{schemas.Version, vanishes, triage, before, nil})
		case after.Severity != before.Severity || after.Shadow != before.Shadow:
			list = append(list, Change{schemas.Version, changes, triage, before, after})
		default:
			same = append(same, after)
		}
	}
	triage := string(s.overall())
	for i := range s.replayed {
		if after := &s.replayed[i]; !taken[after] {
			list = append(list, Change{schemas.Version, appears, triage, nil, after})
		}
	}
	return same, list
}

// loudness ranks the gravest alert that would be delivered. It is 0 if there is none.
func loudness(alerts []schemas.Alert) (rank int) {
	for _, a := range alerts {
		if !a.Shadow && a.Severity != schemas.Info {
			rank = max(rank, a.Severity.Rank())
		}
	}
	return rank
}
