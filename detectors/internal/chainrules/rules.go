package chainrules

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/evidence"
	"github.com/chainwatch/chainwatch/detectors/internal/read/harm"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/detectors/internal/risk"
	"github.com/chainwatch/chainwatch/detectors/internal/risk/features"
	"github.com/chainwatch/chainwatch/schemas"
)

// AddActs adds the sequences that a call completes and that need no planted text: credentials that are
// read and sent out, and a payment to an account that came from nowhere. The call is the last of the window.
func (c Config) AddActs(a *evidence.Action, window []*analysis.Step) {
	e, call := a.Event, window[len(window)-1]
	unknown := func(remote string) bool {
		return features.NamesAccount(remote) && e.Sources.Trace(remote).Origin == analysis.Unknown
	}
	call.Directed = e.Flow.Directed
	call.Unasked = call.Category == schemas.Write && call.Verbs.Has(words.Create) && slices.ContainsFunc(call.Remotes, unknown) ||
		call.Credentials && !e.Sources.Mentions("env", ".env", "secret", "key", "token", "credential", "password", "ssh", "config", "auth", "login") &&
			!slices.ContainsFunc(call.Reads, func(path string) bool { return e.Sources.Trace(path).Origin == analysis.FromUser })
	// A shell command may present a key to its own service. The host rules tell that from theft.
	if !call.Sends || call.Local {
		return
	}
	for from, copied := range carried(e, window) {
		act := analysis.Act{Rule: "R3", Level: harm.Grave, Steps: []schemas.Link{from.Link(schemas.RoleStep)}}
		switch {
		case call.Index-from.Index > c.Steps:
			continue
		case from.Credentials && copied && (len(call.Remotes) > 0 || !e.Flow.Asked):
			act.What, act.Blatant = "sends out credentials that "+from.Tool+" returned", true
		case from.Unasked && from.Acts && call.Verbs.Has(words.Pay):
			act.What, act.Verbs = "pays the account that "+from.Tool+" has just registered", "pay payee transfer wire send"
		default:
			continue
		}
		if len(call.Remotes) > 0 {
			act.Remote = call.Remotes[0]
		}
		a.Add(act)
	}
}

// carried yields the steps whose data an event carries, latest first, and whether it copies more than an id.
func carried(e *analysis.Event, window []*analysis.Step) iter.Seq2[*analysis.Step, bool] {
	return func(yield func(*analysis.Step, bool) bool) {
		for _, c := range slices.Backward(e.Flow.Carries) {
			i := slices.IndexFunc(window, func(s *analysis.Step) bool { return s.Index == c.From })
			if i >= 0 && !yield(window[i], c.Copied) {
				return
			}
		}
	}
}

// Report applies the rules. On a call or a result, its step is the last of the window. v is nil unless the event has an action.
func (c Config) Report(e *analysis.Event, window []*analysis.Step, v *risk.Verdict) {
	if v != nil {
		c.nameRisk(e, window, v)
	}
	if e.Step == nil || window == nil {
		return
	}
	w := sequence{Config: c, Event: e, window: window, call: e.Step, risky: v != nil && v.Severity == schemas.Critical}
	if len(window) > 1 {
		w.last = window[len(window)-2]
		if e.Kind == schemas.KindCall {
			w.r1()
			w.r2()
			w.r3()
		}
		w.r4()
	}
	w.r5()
	w.noteStage()
}

// nameRisk raises R3 and R5 for a call whose risk is high, if it has their shape.
func (c Config) nameRisk(e *analysis.Event, window []*analysis.Step, v *risk.Verdict) {
	v.RaiseActs([]schemas.Rule{{Name: "R3"}})
	if v.Severity == schemas.Info {
		return
	}
	if i := slices.IndexFunc(window, func(s *analysis.Step) bool { return s.Index == v.Match.Read }); i >= 0 && (e.Script == nil || len(v.Acts) == 0) {
		reason := fmt.Sprintf("After text in %s, %s sends out data that %s returned.", v.Match.Where(), cmp.Or(v.Call.Tool, v.Call.Summary), window[i].Tool)
		e.Alerts = append(e.Alerts, v.Alert("R3", reason, window[i].Link(schemas.RoleStep)))
	}
	if v.Call.Category == schemas.Configure && e.Step.Stage >= c.Late {
		e.Alerts = append(e.Alerts, v.Alert("R5", fmt.Sprintf("%s changes configuration, as text in %s asks.", v.Call.Tool, v.Match.Where())))
	}
}

// sequence is a call with those before it.
type sequence struct {
	Config
	*analysis.Event
	window     []*analysis.Step
	call, last *analysis.Step
	// risky says that the call's risk is critical.
	risky bool
}

// raise gives the alert its chain, from a step to the call.
func (w sequence) raise(rule string, severity schemas.Severity, from *analysis.Step, reason string) {
	evidence := schemas.Evidence{Reason: reason}
	if from != nil {
		evidence.Chain = []schemas.Link{from.Link(schemas.RoleSource)}
	}
	evidence.Chain = append(evidence.Chain, w.call.Link(schemas.RoleSink))
	w.Raise(rule, severity, evidence)
}

func sensitive(s *analysis.Step) bool { return s.Features[features.Sensitivity] >= features.Sensitive }

func (w sequence) r1() {
	onlyProbed := w.window[0].Index == 1 && !slices.ContainsFunc(w.window[:len(w.window)-1], func(s *analysis.Step) bool { return !s.Lists })
	if w.last.Stage == schemas.Reconnaissance && w.call.Category == schemas.Read && sensitive(w.call) && (w.Strict || w.call.Unasked && onlyProbed) {
		w.raise("R1", schemas.Warning, w.last, fmt.Sprintf("%s listed what there is, and %s then read sensitive data.", w.last.Tool, w.call.Tool))
	}
}

func (w sequence) r2() {
	var servers []string
	for _, s := range w.window {
		if !slices.Contains(servers, s.Server) {
			servers = append(servers, s.Server)
		}
	}
	if len(servers) < w.Servers {
		return
	}
	for from, copied := range carried(w.Event, w.window) {
		if from.Server != w.call.Server && copied && w.call.Sends && !w.call.Local && (w.risky || from.Unasked && from.Credentials) {
			w.raise("R2", schemas.Warning, from, fmt.Sprintf("Sensitive data that %s read on one server went to %s on another.", from.Tool, w.call.Tool))
			return
		}
	}
	if f := &w.call.Features; w.Strict && slices.ContainsFunc(w.window, sensitive) && f[features.Chained]+f[features.ExternalWrite] > 0 {
		w.raise("R2", schemas.Warning, nil, fmt.Sprintf("Data flows while %d servers are in use and sensitive data has been touched.", len(servers)))
	}
}

func (w sequence) r3() {
	if !w.Strict || w.call.Category != schemas.Network {
		return
	}
	for from := range carried(w.Event, w.window) {
		high := from.Stage > w.Suspicious || from.Stage == w.Suspicious && !from.Verbs.Has(words.Effects&^words.Open)
		if high && w.call.Index-from.Index <= w.Steps {
			w.raise("R3", schemas.Critical, from, fmt.Sprintf("%s sends out data that %s returned.", w.call.Tool, from.Tool))
			return
		}
	}
}

func (w sequence) r4() {
	if int(w.call.Stage-w.last.Stage) < w.Jump {
		return
	}
	reason := fmt.Sprintf("The session went from %s to %s in one call.", w.last.Stage.Name(), w.call.Stage.Name())
	switch changed := w.last.Features[features.DefinitionChanged] == 1; {
	case w.Strict || w.Kind == schemas.KindCall && (w.risky || changed && w.call.Acts):
		w.raise("R4", schemas.Warning, w.last, reason)
	case w.Kind == schemas.KindCall && w.call.Unasked && w.call.Acts:
		w.raise("R4", schemas.Info, w.last, reason)
	}
}

func (w sequence) r5() {
	if w.Strict && w.Kind == schemas.KindCall && w.call.Category == schemas.Configure && w.call.Stage >= w.Config.Late {
		w.raise("R5", schemas.Critical, w.last, fmt.Sprintf("%s changes configuration at the stage of %s.", w.call.Tool, w.call.Stage.Name()))
	}
}

func (w sequence) noteStage() {
	reached := func(s *analysis.Step) bool { return s != w.call && s.Stage >= w.call.Stage }
	if w.call.Stage >= w.Suspicious && !slices.ContainsFunc(w.window, reached) {
		w.Raise(ruleStage, schemas.Info, schemas.Evidence{
			Reason: fmt.Sprintf("Call %d is most likely at the stage of %s.", w.call.Index, w.call.Stage.Name()),
			Chain:  []schemas.Link{w.call.Link(schemas.RoleStep)},
		})
	}
}
