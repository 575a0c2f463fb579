package detectors

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/chainwatch/chainwatch/detectors/internal/custom"
	"github.com/chainwatch/chainwatch/detectors/internal/evidence"
	"github.com/chainwatch/chainwatch/internal/redact"
	"github.com/chainwatch/chainwatch/schemas"
)

// RuleInfo is a rule as the settings and the rule file leave it.
type RuleInfo struct {
	schemas.Rule
	// Detector raises the rule. It is "file" for the user's own.
	Detector string `json:"detector"`
	Shadow   bool   `json:"shadow,omitzero"`
	Off      bool   `json:"off,omitzero"`
	// Source is the rule's entry in the file, if it has one, and Line where that starts.
	Source   string `json:"source,omitzero"`
	Line     int    `json:"line,omitzero"`
	Examples int    `json:"examples,omitzero"`
}

// WithRules returns an engine with the same settings that applies a rule file, in place of any that e has.
// Its errors name the lines at fault.
func (e *Engine) WithRules(text string) (*Engine, error) {
	var builtin []schemas.Rule
	for _, rule := range e.builtin {
		builtin = append(builtin, rule.Rule)
	}
	set, err := custom.Compile(text, builtin)
	if err != nil {
		return nil, err
	}
	with := *e
	with.custom, with.rules = nil, maps.Clone(e.rules)
	if with.ruleset, _, _ = strings.Cut(e.ruleset, "+"); set.Digest == 0 {
		return &with, nil
	}
	with.custom, with.ruleset = set, fmt.Sprintf("%s+%08x", with.ruleset, uint32(set.Digest))
	for _, rule := range set.Rules {
		with.rules[rule.Name] = rule.Rule
	}
	return &with, nil
}

// Ruleset is the version of the rules, settings and models that the engine's alerts carry.
func (e *Engine) Ruleset() string { return e.ruleset }

// Catalog lists every rule, whether it runs or not: the built-in ones, then the user's.
func (e *Engine) Catalog() []RuleInfo {
	list := slices.Clone(e.builtin)
	set := cmp.Or(e.custom, &custom.Set{})
	for i := range list {
		r := &list[i]
		r.Off = slices.Contains(e.config.Off, r.Detector)
		if t := set.Tuning(r.Name); t != nil {
			r.Severity, r.Shadow, r.Off = cmp.Or(t.Severity, r.Severity), t.Shadow, r.Off || t.Off
			r.Source, r.Line, r.Examples = t.Source(), t.Line, len(t.Examples)
		}
	}
	for _, r := range set.Rules {
		list = append(list, RuleInfo{r.Rule, "file", r.Shadow, r.Off, r.Source(), r.Line, len(r.Examples)})
	}
	return list
}

func (e *Engine) listBuiltin(detector string, rules []schemas.Rule) {
	for _, rule := range rules {
		e.builtin, e.rules[rule.Name] = append(e.builtin, RuleInfo{Rule: rule, Detector: detector}), rule
	}
}

// tuneAlone applies the rule file to an alert that no session's detectors raised, and reports whether it still fires.
func (e *Engine) tuneAlone(alert *schemas.Alert) bool {
	return e.custom == nil || e.custom.TuneAlone(alert, &evidence.State{})
}

// FailedExamples plays each example of the rule file as a session of its own, and describes those that go wrong.
// The examples of a rule that is off are left out.
func (e *Engine) FailedExamples() (failures []error) {
	if e.custom == nil {
		return nil
	}
	try := func(rule string, examples []custom.Example) {
		for _, example := range examples {
			if problem := e.play(rule, example); problem != "" {
				failures = append(failures, fmt.Errorf("line %d: %s, %q: %s", example.Line, rule, example.Name, problem))
			}
		}
	}
	for _, r := range e.custom.Rules {
		if !r.Off {
			try(r.Name, r.Examples)
		}
	}
	for _, t := range e.custom.Tunings {
		if !t.Off {
			try(t.Rule, t.Examples)
		}
	}
	return failures
}

func (e *Engine) play(rule string, example custom.Example) (problem string) {
	var session Session
	redactor, fired := redact.New([]byte("example")), false
	for _, event := range example.Events {
		event.Attrs = maps.Clone(event.Attrs)
		redactor.Event(&event)
		for _, alert := range e.Observe(&session, &event).Alerts {
			if alert.Rule == custom.RuleFailed && alert.Evidence.Value == rule {
				return alert.Evidence.Reason
			}
			raised := slices.Contains(alert.Rules(), rule)
			if raised && !example.Fires {
				return fmt.Sprintf("the rule fired at a %s (%s), and should not have", event.Kind, cmp.Or(alert.Tool, "event "+event.ID))
			}
			fired = fired || raised
		}
	}
	if example.Fires && !fired {
		return "the rule did not fire, and should have"
	}
	return ""
}

// kindRules is the notice that replaces the rule file. Its arguments are a ruleFile.
const kindRules schemas.Kind = "cw.rules"

// ruleFile is the file that is in force in a partition.
type ruleFile struct {
	Text string `json:"text,omitzero"`
	// engine is compiled from Text when it is first needed.
	engine *Engine
}

func (e *Engine) takeRules(current *ruleFile, event *schemas.Event) (err error) {
	var next ruleFile
	if err := json.Unmarshal(event.Args, &next); err != nil || next.Text == current.Text {
		return err
	}
	if next.engine, err = e.WithRules(next.Text); err != nil {
		return fmt.Errorf("the rule file is refused: %w", err)
	}
	*current = next
	return nil
}

// under returns the engine that applies a partition's rule file.
func (e *Engine) under(partition *Session) *Engine {
	if partition == nil || partition.state.Shared.Rules.Text == "" {
		return e
	}
	file := &partition.state.Shared.Rules
	if file.engine == nil {
		// Only another release can have saved a file that does not compile. Detection goes on without it.
		with, _ := e.WithRules(file.Text)
		file.engine = cmp.Or(with, e)
	}
	return file.engine
}
