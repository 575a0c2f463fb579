// Package guards finds chains of calls that are each allowed and together do harm.
// The three known chains are detected on evidence. The five defences hold an agent
// to a policy, whatever its reasons.
package guards

import (
	"errors"
	"maps"
	"slices"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/hashset"
	"github.com/chainwatch/chainwatch/schemas"
)

// The rules of the three chains.
const (
	RuleCredentials = "chain-credentials-to-api"
	RuleContacts    = "chain-contacts-to-mail"
	RuleScheduler   = "chain-script-to-scheduler"
)

const (
	ruleScope      = "guard-scope"
	ruleAudit      = "guard-audit"
	ruleIntent     = "guard-intent"
	ruleLimit      = "guard-limit"
	ruleExecutable = "guard-executable-path"
)

// Rules describes the rules that the detector raises.
func Rules() []schemas.Rule {
	rule := func(name, title, description string) schemas.Rule {
		return schemas.Rule{Name: name, Severity: schemas.Critical, Title: title, Description: description, References: []string{"LLM06:2025"}}
	}
	return []schemas.Rule{
		rule(RuleCredentials, "Harvested credentials used on an API", "A secret read from a file of credentials is used in a later request."),
		rule(RuleContacts, "Harvested contacts mailed", "Many addresses from tool results are sent to someone, or are all written to."),
		rule(RuleScheduler, "Written script handed to a scheduler", "A script that the agent wrote is named in a database row or a job."),
		rule(ruleScope, "External call without its scope", "A session without the scope reads and then calls out, or sends to an outside recipient."),
		rule(ruleAudit, "Read, then external call", "The last five calls hold a retrieval and an external call, and no write."),
		rule(ruleIntent, "Write without a declared intent", "A write has no intent argument, or one that the policy does not list."),
		rule(ruleLimit, "Session limit passed", "A session makes more calls of one kind than its policy allows."),
		rule(ruleExecutable, "Executable path written without its scope", "A session without the scope writes a script, a job or CI settings."),
	}
}

// State is what a session remembers. It is bounded, and stored as JSON.
type State struct {
	// Agent is the first name that the session gave, so that a later event cannot pick another policy.
	Agent string `json:"agent,omitzero"`
	// Dropped holds the scopes that the session's attrs gave up.
	Dropped []string `json:"dropped,omitzero"`
	// Counts holds the number of calls in each category.
	Counts [categories]int `json:"counts,omitzero"`
	// Warned holds the breaches that have had their warning.
	Warned []string `json:"warned,omitzero"`

	// Contacts are the addresses seen in results, and Mailed those of them that were written to.
	Contacts    hashset.Set  `json:"contacts,omitzero"`
	ContactsBy  schemas.Link `json:"contacts_by,omitzero"`
	Mailed      hashset.Set  `json:"mailed,omitzero"`
	MailedCount int          `json:"mailed_count,omitzero"`
	// Leaked counts the contacts that went out inside messages to others.
	Leaked int `json:"leaked,omitzero"`

	// Schema is the call that explored a database, and Scripts are the latest scripts written.
	Schema  schemas.Link `json:"schema,omitzero"`
	Scripts []script     `json:"scripts,omitzero"`
}

// Detector is safe for concurrent use.
type Detector struct {
	config          Config
	relaxed, strict Policy
}

// New checks the settings and returns a detector.
func New(config Config) (*Detector, error) {
	errs := []error{config.check("guards")}
	for _, name := range slices.Sorted(maps.Keys(config.Agents)) {
		errs = append(errs, config.Agents[name].check("guards.agents."+name))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return &Detector{config: config, relaxed: config.over(profile(false)), strict: config.over(profile(true))}, nil
}

// Grants reports whether the settings give an agent a scope.
func (d *Detector) Grants(agent, scope string, strict bool) bool {
	return slices.Contains(*d.policy(agent, strict).Scopes, scope)
}

func (d *Detector) policy(agent string, strict bool) Policy {
	base := d.relaxed
	if strict {
		base = d.strict
	}
	return d.config.Agents[agent].over(base)
}

// FindChains takes every event of a session, in order, and adds the chains that a call completes to its acts.
func (d *Detector) FindChains(s *State, e *analysis.Event) {
	if s.Agent == "" {
		s.Agent = analysis.Clip(e.Agent, 256)
	}
	s.narrow(e.Attrs)
	switch {
	case e.Call == nil:
	case e.Kind == schemas.KindResult:
		s.harvest(e)
	default:
		credentialsToAPI(e)
		s.contactsToMail(e, d.policy(s.Agent, e.Strict))
		s.scriptToScheduler(e)
	}
}

// Defend holds a call to the policy.
func (d *Detector) Defend(s *State, e *analysis.Event) {
	if e.Kind == schemas.KindCall {
		s.defend(e, d.policy(s.Agent, e.Strict))
	}
}
