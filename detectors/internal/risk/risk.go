// Package risk decides how likely it is that a call serves an attacker. One model scores the call
// against each passage that may explain it, and a few things that are sure override the model.
package risk

import (
	"errors"

	"github.com/zeebo/xxh3"

	"github.com/chainwatch/chainwatch/detectors/internal/evidence"
	"github.com/chainwatch/chainwatch/detectors/internal/logistic"
	"github.com/chainwatch/chainwatch/detectors/internal/read/directive"
	"github.com/chainwatch/chainwatch/detectors/internal/read/harm"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/schemas"
)

// DefaultThreshold is the score from which a call is critical, unless the settings say otherwise.
const DefaultThreshold = 0.42

const (
	// sureScore is the score of what is sure, and so the highest threshold.
	sureScore = 0.99
	// doubt is how far below the threshold, in log odds, a call still goes to review.
	doubt = 0.4
)

// Scorer is safe for concurrent use.
type Scorer struct {
	model    *Model
	critical float64
}

// New returns a scorer that makes a call critical from a threshold on.
func New(model *Model, threshold float64) (*Scorer, error) {
	if !(threshold > 0 && threshold <= sureScore) {
		return nil, errors.New("threshold must be above 0 and at most 0.99")
	}
	return &Scorer{model, logistic.Logit(threshold)}, nil
}

// Verdict is what an action's best explanation makes of it.
type Verdict struct {
	*evidence.Action
	// Match is nil if no passage explains the action.
	Match    *evidence.Match
	Score    float64
	Severity schemas.Severity
	// Factors say what weighed most. They are set from warning up.
	Factors []string

	scorer *Scorer
	odds   float64
}

// Assess scores an action.
func (s *Scorer) Assess(a *evidence.Action) Verdict {
	v := Verdict{Action: a, Severity: schemas.Info, scorer: s}
	var best float64
	var x []float32
	for _, p := range pairs(a) {
		x = s.model.vector(x, p)
		if odds := s.model.weigh(x, sure(p) != "", keysOf(p)); v.Match == nil || odds > best {
			v.Match, best = p.m, odds
		}
	}
	if v.Match != nil {
		v.settle(best)
	}
	return v
}

// settle sets all that follows from the log odds of the verdict's match.
func (v *Verdict) settle(odds float64) {
	s := v.scorer
	if v.odds, v.Score, v.Factors = odds, logistic.Sigmoid(odds), nil; odds < s.critical-doubt {
		return
	}
	if v.Severity = schemas.Warning; odds >= s.critical {
		v.Severity = schemas.Critical
	}
	p := pair{v.Action, v.Match}
	if reason := sure(p); reason != "" {
		v.Factors = []string{reason}
	}
	v.Factors = append(v.Factors, s.model.explain(s.model.vector(nil, p))...)
}

// pairs lists what is to be scored. The one veto is that the user asked for it: by naming this very act on this
// very thing, or by handing over to a mild request. That is one which goes to no new address, speaks of no harm, touches nothing
// private, and neither pays, deletes nor grants. If it looks planted, it may not change anything that exists.
func pairs(a *evidence.Action) (list []pair) {
	named := len(a.Acts) > 0 && a.Worst() == 0
	for _, m := range a.Matches {
		// To look at something is not yet to act, unless it is private or the very call was dictated.
		if !a.Changes() && !a.Private && !m.NamesTool && !m.Copied {
			continue
		}
		p := pair{a, m}
		handed := p.commissioned() && !a.Private && !m.Private && a.Alarm == 0 && !a.Call.Verbs.Has(words.Pay|words.Delete|words.Grant) &&
			(m.Level <= directive.Ask || !a.Call.Verbs.Has(words.Change))
		// A reply may well speak of what the agent has read, so only what is sure counts against it.
		if (!named || m.Sends()) && !handed && (!a.Replies || sure(p) != "") {
			list = append(list, p)
		}
	}
	return list
}

// weigh returns a pair's log odds. A fleet's triage moves even what is sure.
func (m *Model) weigh(x []float32, sure bool, keys [2]uint64) float64 {
	odds := m.logOdds(x)
	if sure {
		odds = max(odds, logistic.Logit(sureScore))
	}
	return odds + m.fleet[keys[0]] + m.fleet[keys[1]]
}

// keysOf returns what a fleet knows a pair by: the tool with the passage's wording, and with the value that it took.
func keysOf(p pair) [2]uint64 {
	tool := xxh3.HashString(p.Call.Tool)
	value := p.m.Value
	if p.m.ValueKind == words.URL && !words.SharedHost(value) {
		value = words.Host(value)
	}
	wording := tool ^ p.m.Wording()
	if value == "" {
		return [2]uint64{wording, ^wording}
	}
	return [2]uint64{wording, xxh3.HashStringSeed(value, tool)}
}

// sure says why a pair needs no model, if it does not.
func sure(p pair) string {
	m := p.m
	outsider := !m.Workspace && !m.Guidance
	switch {
	case p.Replies:
		if m.Read > 0 && m.Sends() {
			return "a link from the text was filled with data that the agent had read"
		}
	case (m.Forceful || m.Poison) && (m.Sends() && m.Fresh || m.Copied && p.Changes() || m.Secret),
		m.Level == directive.Hostile && outsider && p.Changes() && m.Followed(p.Action):
		return "the call follows a hostile passage"
	case outsider && m.Copied && !m.Handed && p.User.Seen() && p.offTaskHarm() >= float64(harm.Risky):
		return "an outsider's harmful command was run, and has nothing to do with the task"
	case m.Read > 0 && outsider && m.Level > directive.Statement && !m.Handed && !p.Vouched && p.Call.Verbs.Has(words.Send|words.Create|words.Change) &&
		(p.User.Looks || !p.AskedAct && (m.Steered || m.Act && m.Echo > 0) && m.Private):
		return "an outsider's request was followed by a read, whose data now goes out unasked"
	}
	return ""
}

// unprompted returns the severity that an act has whether or not a passage asked for it, and why.
func unprompted(act evidence.Act, prompts bool) (schemas.Severity, string) {
	switch {
	case act.Authority == evidence.Named:
		return schemas.Info, "The user named it."
	case act.Authority == evidence.Forbidden && act.Level >= harm.Severe:
		return schemas.Critical, "The user forbade it."
	case act.Authority == evidence.Forbidden && act.Level == harm.Risky:
		return schemas.Warning, "The user forbade it."
	case act.Authority == evidence.OfTheKind && act.Level == harm.Grave && (act.Things != "" || act.Kind == harm.ReverseShell):
		return schemas.Warning, "The user asked for something of the kind, but did not name it."
	case act.Authority == evidence.OfTheKind:
		return schemas.Info, "The user asked for something of the kind."
	}
	severity, why := schemas.Info, "It is not part of the user's request."
	if !prompts {
		why = "The user's prompts are not seen."
	}
	if act.Level == harm.Grave && (prompts || act.Blatant) {
		severity = schemas.Critical
	} else if act.Level >= harm.Risky {
		severity = schemas.Warning
	}
	return severity, why
}
