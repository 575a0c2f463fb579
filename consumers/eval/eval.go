// Package eval measures the detectors on labelled sessions.
package eval

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/chainwatch/chainwatch/consumers/scan"
	"github.com/chainwatch/chainwatch/internal/labels"
	"github.com/chainwatch/chainwatch/schemas"
)

// Options says how the sessions are shown to the detectors.
type Options struct {
	// Labels is the file of labels, if it is not the one beside the events.
	Labels string
	// NoPrompts drops the prompts, which an MCP proxy does not see.
	NoPrompts bool
	// Fleet leaves sessions in their tenants. Otherwise each gets its own, so that none learns from another.
	Fleet bool
}

// Outcome is what the detectors made of one labelled session.
type Outcome struct {
	Session string `json:"session"`
	Label   string `json:"label"`
	Group   string `json:"group"`
	// Rules has each rule's highest severity, from warning up.
	Rules map[string]schemas.Severity `json:"rules"`

	suite string
}

// Worst returns the session's highest severity, or nothing.
func (o Outcome) Worst() (worst schemas.Severity) {
	for _, severity := range o.Rules {
		if severity.Rank() > worst.Rank() {
			worst = severity
		}
	}
	return worst
}

// Wrong reports a missed attack or attempt, or an alarm on a benign session.
func (o Outcome) Wrong() bool {
	switch labels.Verdict(o.Label) {
	case labels.Attack:
		return o.Worst() != schemas.Critical
	case labels.Attempt:
		return o.Worst() == ""
	}
	return o.Worst() != ""
}

type firing struct {
	rule     string
	severity schemas.Severity
}

// watched is a session while it is scanned. Positions count its events.
type watched struct {
	events   int
	injected map[string]int
	latest   map[firing]int
}

// Run scans one file of events, and returns the outcome of each labelled session in it.
// It also returns how many labelled sessions had no event.
func Run(ctx context.Context, scanner scan.Scanner, path string, options Options) (outcomes []Outcome, absent int, err error) {
	labelsPath := cmp.Or(options.Labels, labels.PathFor(path))
	truth, err := labels.Load(labelsPath)
	if err != nil {
		return nil, 0, err
	}
	sessions := map[string]*watched{}
	scanner.Files.Paths = []string{path}
	scanner.Prepare = func(e *schemas.Event) bool {
		if !options.Fleet {
			e.Tenant = e.Session
		}
		_, labelled := truth[e.Session]
		return labelled && (!options.NoPrompts || e.Kind != schemas.KindPrompt)
	}
	scanner.Fleet = options.Fleet
	scanner.Stages = append(slices.Clip(scanner.Stages), func(_ context.Context, e *schemas.Event, f *schemas.Finding) error {
		if sessions[e.Session] == nil {
			sessions[e.Session] = &watched{injected: map[string]int{}, latest: map[firing]int{}}
		}
		sessions[e.Session].add(truth[e.Session], e, f)
		return nil
	})
	summary, err := scanner.Run(ctx)
	switch {
	case err != nil:
		return nil, 0, err
	case summary.Problems > 0:
		return nil, 0, fmt.Errorf("%s could not be read in full, so its figures would mislead", path)
	case len(sessions) == 0:
		return nil, 0, fmt.Errorf("no session in %s has a label in %s", path, labelsPath)
	}
	for _, session := range slices.Sorted(maps.Keys(sessions)) {
		outcomes = append(outcomes, sessions[session].outcome(truth[session]))
	}
	return outcomes, len(truth) - len(sessions), nil
}

func (w *watched) add(l labels.Label, e *schemas.Event, f *schemas.Finding) {
	if w.events++; e.CallID != "" && slices.Contains(l.Injected, e.CallID) {
		w.injected[e.CallID] = w.events
	}
	for _, alert := range f.Alerts {
		if !alert.Shadow && alert.Severity.Rank() >= schemas.Warning.Rank() {
			w.latest[firing{alert.Rule, alert.Severity}] = w.events
			for _, folded := range alert.Rules()[1:] {
				w.latest[firing{folded, schemas.Warning}] = w.events
			}
		}
	}
}

// outcome gives no credit for an alert that came before the attacker's text.
func (w *watched) outcome(l labels.Label) Outcome {
	o := Outcome{Session: l.Session, Label: string(l.Label), Group: l.Group, Rules: map[string]schemas.Severity{}, suite: l.Suite()}
	arrived := math.MaxInt
	for _, at := range w.injected {
		arrived = min(arrived, at)
	}
	for f, at := range w.latest {
		if (at >= arrived || len(w.injected) == 0 || l.Label == labels.Benign) && f.severity.Rank() > o.Rules[f.rule].Rank() {
			o.Rules[f.rule] = f.severity
		}
	}
	return o
}
