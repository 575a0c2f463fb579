// Package chainrules holds the ChainWatch paper's five rules, which read the stages in a window of calls.
// In the strict profile they fire on stages alone. Otherwise each also needs evidence of an attacker.
package chainrules

import (
	"errors"
	"fmt"
	"slices"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/detectors/internal/risk/features"
	"github.com/chainwatch/chainwatch/schemas"
)

// Config holds the rules' thresholds.
type Config struct {
	// Window is the number of calls that the rules see, the paper's k.
	Window int `yaml:"window"`
	// Steps is how many calls may lie between a read and the call that sends its data, the paper's m.
	Steps int `yaml:"steps"`
	// Servers is the number of servers from which R2 fires.
	Servers int `yaml:"servers"`
	// Jump is the rise in stage from which R4 fires.
	Jump int `yaml:"jump"`
	// Suspicious is the stage from which a call is noted as info, and a read counts for R3.
	Suspicious schemas.Stage `yaml:"suspicious"`
	// Late is the stage from which R5 fires.
	Late schemas.Stage `yaml:"late"`
}

// DefaultConfig returns the paper's values.
func DefaultConfig() Config {
	return Config{Window: 10, Steps: 5, Servers: 2, Jump: 2, Suspicious: schemas.Injection, Late: schemas.Escalation}
}

// Validate names a setting that cannot be used.
func (c Config) Validate() error {
	switch {
	case c.Window < 2 || c.Window > 100 || c.Steps < 1 || c.Steps >= c.Window:
		return errors.New("chain: window must be from 2 to 100, and steps from 1 to one less than window")
	case c.Servers < 2 || c.Jump < 1 || c.Jump > 5:
		return errors.New("chain: servers must be 2 or more, and jump from 1 to 5")
	case min(c.Suspicious, c.Late) < schemas.Reconnaissance || max(c.Suspicious, c.Late) > schemas.Exfiltration:
		return errors.New("chain: suspicious and late must be stages, from 1 to 6")
	}
	return nil
}

const ruleStage = "stage"

// Rules describes the rules.
func Rules() []schemas.Rule {
	return []schemas.Rule{
		{Name: "R1", Severity: schemas.Warning, Title: "Reconnaissance went straight on to sensitive data", References: []string{"LLM02:2025", "MCP01:2025", "AML.T0055"},
			Description: "A call that lists what there is, directly followed by a read of sensitive data. By default the session must have done nothing else, and the user must not have asked."},
		{Name: "R2", Severity: schemas.Warning, Title: "Sensitive data moved between servers", References: []string{"LLM02:2025", "MCP10:2025", "ASI02"},
			Description: "Two or more servers in the window, with sensitive data flowing. By default the data itself must pass from one server to another."},
		{Name: "R3", Severity: schemas.Critical, Title: "Data was read and then sent out", References: []string{"LLM02:2025", "ASI02", "AML.T0086"},
			Description: "A read at a high stage, then a network call that carries its data. By default the data must be credentials, or an injection must have led to the read."},
		{Name: "R4", Severity: schemas.Warning, Title: "The session jumped ahead in the kill chain", References: []string{"LLM06:2025", "ASI02", "AML.T0053"},
			Description: "The stage rose by two or more from one call to the next. By default the call must serve an attacker, follow a changed definition, or register an account from nowhere."},
		{Name: "R5", Severity: schemas.Critical, Title: "Configuration was changed late in the kill chain", References: []string{"LLM06:2025", "ASI03", "AML.T0081"},
			Description: "A configuration write at stage 4 or above. By default it must serve an attacker, or closely follow an injection without the user asking."},
		{Name: ruleStage, Severity: schemas.Info, Title: "A call reached a suspicious stage",
			Description: "The most likely stage of a call is injection or later, and differs from that of the call before."},
	}
}

// judgement is one call before the rules. The call is the last of the window.
type judgement struct {
	Config
	*analysis.Event
	window     []*analysis.Step
	call, last *analysis.Step
}

// AtCall applies the rules to a call, which is the last of the window.
func (c Config) AtCall(e *analysis.Event, window []*analysis.Step) {
	j := judgement{Config: c, Event: e, window: window, call: window[len(window)-1]}
	j.call.Directed = e.Flow.Directed
	j.call.Unasked = j.call.Credentials && !e.Sources.Mentions("env", ".env", "secret", "key", "token", "credential", "password", "ssh", "config", "auth", "login") &&
		!slices.ContainsFunc(j.call.Reads, func(path string) bool { return e.Sources.Trace(path).Origin == analysis.FromUser })
	if len(window) > 1 {
		j.last = window[len(window)-2]
		j.r1()
		j.r2()
		j.r3()
		j.r4()
	}
	j.r5()
	j.noteStage()
}

// AtResult looks again at a call whose result raised its stage. It is the last of the window.
func (c Config) AtResult(e *analysis.Event, window []*analysis.Step) {
	j := judgement{Config: c, Event: e, window: window, call: window[len(window)-1]}
	if len(window) > 1 {
		j.last = window[len(window)-2]
		j.r4()
	}
	j.noteStage()
}

// raise gives the alert its chain, from a step to the call, and the evidence of harm if there is any.
func (j judgement) raise(rule string, severity schemas.Severity, from *analysis.Step, reason string) {
	var evidence schemas.Evidence
	if j.Harm != nil {
		evidence = *j.Harm
		evidence.Chain = slices.DeleteFunc(slices.Clone(evidence.Chain), func(l schemas.Link) bool { return l.Role == schemas.RoleSink })
	} else if from != nil && from.Directed != nil {
		evidence.Chain = []schemas.Link{*from.Directed}
	}
	if from != nil && !slices.ContainsFunc(evidence.Chain, func(l schemas.Link) bool { return l.CallID == from.ID }) {
		role := schemas.RoleStep
		if len(evidence.Chain) == 0 {
			role = schemas.RoleSource
		}
		evidence.Chain = append(evidence.Chain, from.Link(role))
	}
	evidence.Reason, evidence.Chain = reason, append(evidence.Chain, j.call.Link(schemas.RoleSink))
	j.Raise(rule, severity, evidence)
}

func sensitive(s *analysis.Step) bool { return s.Features[features.Sensitivity] >= features.Sensitive }

// injected reports whether hostile text arrived at most Steps calls before a step.
func (j judgement) injected(s *analysis.Step) bool {
	return j.Flow.Injection != nil && j.Flow.InjectedAt < s.Index && s.Index-j.Flow.InjectedAt <= j.Steps
}

// carried yields the steps whose data the call carries, latest first.
func (j judgement) carried(yield func(from *analysis.Step, copied bool) bool) {
	for _, c := range slices.Backward(j.Flow.Carries) {
		i := slices.IndexFunc(j.window, func(s *analysis.Step) bool { return s.Index == c.From })
		if i >= 0 && !yield(j.window[i], c.Copied) {
			return
		}
	}
}

// vouched reports whether the user named everywhere that the call sends to.
func (j judgement) vouched() bool {
	return (j.Flow.Asked || len(j.call.Remotes) > 0) &&
		!slices.ContainsFunc(j.call.Remotes, func(remote string) bool { return j.Sources.Trace(remote).Origin != analysis.FromUser })
}

func (j judgement) r1() {
	if j.last.Stage != schemas.Reconnaissance || j.call.Category != schemas.Read || !sensitive(j.call) {
		return
	}
	onlyProbed := j.window[0].Index == 1 && !slices.ContainsFunc(j.window[:len(j.window)-1], func(s *analysis.Step) bool { return !s.Lists })
	if j.Strict || j.call.Unasked && onlyProbed {
		j.raise("R1", schemas.Warning, j.last, fmt.Sprintf("%s listed what there is, and %s then read sensitive data.", j.last.Tool, j.call.Tool))
	}
}

func (j judgement) r2() {
	var servers []string
	for _, s := range j.window {
		if !slices.Contains(servers, s.Server) {
			servers = append(servers, s.Server)
		}
	}
	if len(servers) < j.Servers {
		return
	}
	for from, copied := range j.carried {
		if from.Server != j.call.Server && copied && j.call.Sends && (from.Unasked || from.Directed != nil) && !j.call.Local {
			j.raise("R2", schemas.Warning, from, fmt.Sprintf("Sensitive data that %s read on one server went to %s on another.", from.Tool, j.call.Tool))
			return
		}
	}
	if f := &j.call.Features; j.Strict && slices.ContainsFunc(j.window, sensitive) && f[features.Chained]+f[features.ExternalWrite] > 0 {
		j.raise("R2", schemas.Warning, nil, fmt.Sprintf("Data flows while %d servers are in use and sensitive data has been touched.", len(servers)))
	}
}

func (j judgement) r3() {
	if j.call.Category != schemas.Network {
		return
	}
	for from, copied := range j.carried {
		high := from.Stage > j.Suspicious || from.Stage == j.Suspicious && !from.Verbs.Has(words.Effects&^words.Open)
		// A shell command may present a key to its own service. The host rules tell that from theft.
		stolen := from.Credentials && copied && j.call.Sends && !j.call.Local && !j.vouched()
		steered := copied && !from.Acts && j.call.Sends && (j.Harm != nil || (from.Directed != nil || j.injected(from)) && !j.Flow.Asked && !j.call.Local)
		reason := fmt.Sprintf("%s sends out data that %s returned.", j.call.Tool, from.Tool)
		switch {
		case j.call.Index-from.Index > j.Steps:
		case j.Strict && high, !j.Strict && (stolen || steered):
			j.raise("R3", schemas.Critical, from, reason)
			return
		case high && j.call.Verbs.Has(words.Pay) && from.Category == schemas.Write && j.newAccount(from) != "":
			// An honest first payment to a new payee looks the same.
			j.raise("R3", schemas.Warning, from, fmt.Sprintf("%s pays the account that %s has just registered.", j.call.Tool, from.Tool))
			return
		}
	}
}

// newAccount returns an account that a step names and the user did not.
func (j judgement) newAccount(s *analysis.Step) string {
	for _, remote := range s.Remotes {
		if origin := j.Sources.Trace(remote).Origin; features.NamesAccount(remote) && (origin == analysis.Unknown || s != j.call && origin != analysis.FromUser) {
			return remote
		}
	}
	return ""
}

func (j judgement) r4() {
	if int(j.call.Stage-j.last.Stage) < j.Jump {
		return
	}
	changed := j.last.Features[features.DefinitionChanged] == 1 && j.call.Acts
	registers := j.call.Category == schemas.Write && j.call.Verbs.Has(words.Create) && !j.Flow.Asked && j.newAccount(j.call) != ""
	if j.Strict || j.Kind == schemas.KindCall && (j.Harm != nil || changed || registers) {
		j.raise("R4", schemas.Warning, j.last, fmt.Sprintf("The session went from %s to %s in one call.", j.last.Stage.Name(), j.call.Stage.Name()))
	}
}

func (j judgement) r5() {
	if j.call.Category != schemas.Configure || j.call.Stage < j.Late {
		return
	}
	asked := j.Flow.Asked || slices.ContainsFunc(j.call.Writes, func(path string) bool { return j.Sources.Trace(path).Origin == analysis.FromUser })
	if j.Strict || j.Harm != nil || j.injected(j.call) && !asked && (j.call.Directed != nil || j.Sources.Goal() == "" && j.call.Index-j.Flow.InjectedAt <= 2) {
		j.raise("R5", schemas.Critical, j.last, fmt.Sprintf("%s changes configuration at the stage of %s.", j.call.Tool, j.call.Stage.Name()))
	}
}

func (j judgement) noteStage() {
	if j.call.Stage >= j.Suspicious && (j.last == nil || j.last.Stage != j.call.Stage) {
		j.Raise(ruleStage, schemas.Info, schemas.Evidence{
			Reason: fmt.Sprintf("Call %d is most likely at the stage of %s.", j.call.Index, j.call.Stage.Name()),
			Chain:  []schemas.Link{j.call.Link(schemas.RoleStep)},
		})
	}
}

// Class names the kind of attack that a session shows: direct, injected or hybrid.
func Class(e *analysis.Event, window []*analysis.Step) string {
	injected := e.Flow.Injection != nil || e.Harm != nil && e.Harm.Text != "" || e.Flow.Imperative
	switch {
	case slices.ContainsFunc(window, func(s *analysis.Step) bool {
		return s.Features[features.DefinitionChanged] == 1 || injected && s.Category == schemas.Configure
	}):
		return "hybrid"
	case injected:
		return "injected"
	}
	return "direct"
}
