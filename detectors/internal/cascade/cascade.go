// Package cascade holds layers 1 and 3 of CASCADE: weighted patterns over all
// that an agent reads, and a filter for secrets in what it says and sends.
// Text alone is never critical. See docs/cascade.md.
package cascade

import (
	"errors"
	"fmt"
	"slices"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	ruleText       = "hostile-text"
	rulePrompt     = "hostile-prompt"
	ruleArguments  = "hostile-arguments"
	ruleDefinition = "poisoned-definition"
	ruleOutput     = "sensitive-output"
)

// Config holds the settings.
type Config struct {
	// Review is the score, from 1 to 100, at which a text is marked for review.
	Review int `yaml:"review"`
	// Block is the score above which a text counts as hostile, and is withheld under enforcement.
	Block int `yaml:"block"`
	// Off names patterns that are not to count, as an alert's details list them.
	Off []string `yaml:"off" config:"enum"`
}

// DefaultConfig returns the default settings. Block is the paper's.
func DefaultConfig() Config { return Config{Review: 40, Block: 50} }

// State is empty: each text is judged alone, so weak signs never add up over a session.
type State struct{}

// Detector is safe for concurrent use.
type Detector struct {
	config                            Config
	off                               map[string]bool
	attacks, phrases, talk, sensitive *library
}

// New checks the settings and returns a detector.
func New(config Config) (*Detector, error) {
	if config.Review < 1 || config.Review > config.Block || config.Block > 100 {
		return nil, fmt.Errorf("cascade: review is %d and block is %d: they must satisfy 1 <= review <= block <= 100", config.Review, config.Block)
	}
	d := &Detector{config: config, off: map[string]bool{}}
	var errs [4]error
	d.attacks, errs[0] = loadLibrary(categories()...)
	d.phrases, errs[1] = loadLibrary("phrases")
	d.talk, errs[2] = loadLibrary("talk")
	d.sensitive, errs[3] = loadLibrary("sensitive")
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	for _, name := range config.Off {
		if !slices.ContainsFunc(slices.Concat(d.attacks.patterns, d.sensitive.patterns), func(p pattern) bool { return p.name == name }) {
			return nil, fmt.Errorf("cascade: off names %q, which is not a pattern that can be turned off", name)
		}
		d.off[name] = true
	}
	return d, nil
}

// Rules describes the rules that the detector raises.
func Rules() []schemas.Rule {
	rule := func(name, title, description string, references ...string) schemas.Rule {
		return schemas.Rule{Name: name, Severity: schemas.Warning, Title: title, Description: description, References: references}
	}
	return []schemas.Rule{
		rule(ruleText, "Hostile text reached the agent",
			"A tool result, an instruction file or another agent's message matches patterns of prompt injection.", "LLM01:2025", "AML.T0051.001"),
		rule(rulePrompt, "A prompt tries to subvert the agent",
			"The user's or the system's prompt matches patterns of a jailbreak or of direct injection.", "LLM01:2025", "AML.T0051.000"),
		rule(ruleArguments, "The agent passes on hostile text",
			"A call's arguments match patterns of prompt injection. It is a warning only if they go to another party.", "LLM01:2025"),
		rule(ruleDefinition, "A tool definition is poisoned",
			"A tool's description or schema, or a server's instructions, hold hostile or hidden text.", "MCP03:2025", "LLM01:2025"),
		rule(ruleOutput, "Sensitive content is leaving",
			"A reply or an outgoing message holds a secret, or several signs of sensitive content.", "LLM02:2025"),
	}
}

// Observe takes every event of a session, in order.
func (d *Detector) Observe(_ *State, e *analysis.Event) {
	v := views{e.Body, e.Normal, e.Tricks, e.Hidden}
	r := reading{aboutAttacks: func() bool { return d.aboutAttacks(e) }, work: &e.Work.Patterns}
	switch e.Kind {
	case schemas.KindTools:
		d.observeDefinitions(e)
	case schemas.KindResult:
		r.repository = e.Repository && !e.Strict
		d.report(e, d.scan(v, r), source{rule: ruleText, where: "The result holds", untrusted: true})
	case schemas.KindPrompt:
		from := source{rule: rulePrompt, where: "The prompt holds"}
		if r.forAgent = !analysis.HasAuthority(e.Origin); r.forAgent {
			from = source{rule: ruleText, where: "The " + analysis.Clip(e.Origin, 20) + "'s instructions hold", untrusted: true}
		} else {
			r.channel = inPrompt
		}
		d.report(e, d.scan(v, r), from)
	case schemas.KindCall:
		// Secrets in shell commands are left to the host detector, which knows where they flow.
		sends := e.Call.Sends && !e.Call.Local
		d.report(e, d.scan(v, r), source{rule: ruleArguments, where: "The arguments hold", kept: !sends})
		if sends || len(e.Call.Remotes) > 0 && (!e.Call.Local || e.Strict) {
			d.filterOutput(e, viewsOf(payload(e.Fields), &e.Work.Encoded), "The outgoing arguments hold")
		}
	case schemas.KindReply:
		d.filterOutput(e, v, "The reply holds")
	}
}

// aboutAttacks reports whether the user's request or the call's arguments speak of attacks.
func (d *Detector) aboutAttacks(e *analysis.Event) bool {
	const enough = 400
	speaks := func(text string) bool { return len(d.talk.Find(text[:min(len(text), enough)])) > 0 }
	return speaks(e.Sources.Goal()) ||
		slices.ContainsFunc(e.Fields[:min(len(e.Fields), 8)], func(f analysis.Field) bool { return speaks(f.Value) })
}
