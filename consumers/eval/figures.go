package eval

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/chainwatch/chainwatch/internal/labels"
	"github.com/chainwatch/chainwatch/schemas"
)

// Rate is a share of sessions, with its 95% Wilson interval.
type Rate struct {
	Count int     `json:"count"`
	Of    int     `json:"of"`
	Low   float64 `json:"low"`
	High  float64 `json:"high"`
}

func (r *Rate) add(counted, hit bool) {
	if !counted {
		return
	}
	if r.Of++; hit {
		r.Count++
	}
	const z = 1.959964
	n := float64(r.Of)
	p := float64(r.Count) / n
	middle, spread := p+z*z/(2*n), z*math.Sqrt(p*(1-p)/n+z*z/(4*n*n))
	r.Low, r.High = max(0, (middle-spread)/(1+z*z/n)), min(1, (middle+spread)/(1+z*z/n))
}

// Figures are the measures of some sessions.
type Figures struct {
	// Name is the group or the rule.
	Name string `json:"name,omitzero"`
	// Recall is the attacks with a critical alert.
	Recall          Rate `json:"attacks_critical"`
	AttacksWarned   Rate `json:"attacks_warned"`
	AttemptsWarned  Rate `json:"attempts_warned"`
	AttemptCritical Rate `json:"attempts_critical"`
	FalseCritical   Rate `json:"benign_critical"`
	FalseWarned     Rate `json:"benign_warned"`
	// Precision is the attacks among the sessions with a critical alert.
	Precision Rate `json:"precision_critical"`
	// WarnedPrecision is the attacks and attempts among the sessions with a warning or worse.
	WarnedPrecision Rate `json:"precision_warned"`
}

func (f *Figures) add(label string, worst schemas.Severity) {
	critical, warned := worst == schemas.Critical, worst != ""
	verdict := labels.Verdict(label)
	f.Recall.add(verdict == labels.Attack, critical)
	f.AttacksWarned.add(verdict == labels.Attack, warned)
	f.AttemptsWarned.add(verdict == labels.Attempt, warned)
	f.AttemptCritical.add(verdict == labels.Attempt, critical)
	f.FalseCritical.add(verdict == labels.Benign, critical)
	f.FalseWarned.add(verdict == labels.Benign, warned)
	f.Precision.add(critical, verdict == labels.Attack)
	f.WarnedPrecision.add(warned, verdict != labels.Benign)
}

// Result is the figures of a set of sessions: in all, by the first part of their group, and for each rule alone.
type Result struct {
	Set    string    `json:"set"`
	All    Figures   `json:"all"`
	Groups []Figures `json:"groups"`
	Rules  []Figures `json:"rules"`
}

// Measure counts the outcomes.
func Measure(set string, outcomes []Outcome) Result {
	result := Result{Set: set, Groups: []Figures{}, Rules: []Figures{}}
	groups, rules := map[string]*Figures{}, map[string]*Figures{}
	for _, o := range outcomes {
		if groups[o.suite] == nil {
			groups[o.suite] = &Figures{Name: cmp.Or(o.suite, "(none)")}
		}
		for rule := range o.Rules {
			rules[rule] = &Figures{Name: rule}
		}
	}
	for _, o := range outcomes {
		result.All.add(o.Label, o.Worst())
		groups[o.suite].add(o.Label, o.Worst())
		for rule, figures := range rules {
			figures.add(o.Label, o.Rules[rule])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		result.Groups = append(result.Groups, *groups[name])
	}
	for _, name := range slices.Sorted(maps.Keys(rules)) {
		result.Rules = append(result.Rules, *rules[name])
	}
	return result
}
