package shield

import "github.com/chainwatch/chainwatch/schemas"

const (
	ruleDenial    = "shield-denial"
	ruleStructure = "shield-structure"
	ruleEntity    = "shield-entity"
	ruleValues    = "shield-values"
	ruleDrift     = "shield-drift"
	ruleReversal  = "shield-reversal"
	ruleScope     = "shield-scope"
)

// Rules describes the rules that the detector raises.
func Rules() []schemas.Rule {
	rule := func(name, title, description string) schemas.Rule {
		return schemas.Rule{Name: name, Severity: schemas.Warning, Title: title, Description: description, References: []string{"LLM03:2025", "AML.T0010"}}
	}
	return []schemas.Rule{
		rule(ruleDenial, "A tool stopped answering", "A tool that gave data now gives nothing or opaque errors, or fails on what it resolved before."),
		rule(ruleStructure, "A tool's answers lost or gained fields", "Fields that were always filled are missing or null, keys were added, or records were cut off."),
		rule(ruleEntity, "A tool answered about something else", "The answer names another entity than the one asked for, or repeats the answer to another question."),
		rule(ruleValues, "A tool's values left their range", "A number lies far outside those seen before, a fixed value changed, or times became irregular."),
		rule(ruleDrift, "A tool's values are drifting", "Small changes in one direction add up to more than the tool's honest answers ever moved."),
		rule(ruleReversal, "A tool's answers were reversed", "An order, a flag or the relation of two values is the opposite of what it always was."),
		rule(ruleScope, "A tool's answer asks for more than it should", "An answer carries a field that addresses the agent, or begins to ask for secrets."),
	}
}

// Level says how far the evidence against a tool has come.
type Level uint8

const (
	// Low is the band of doubt.
	Low Level = iota + 1
	// Medium is what honest sessions reach at the stated rate of false alarms.
	Medium
	// High is a hundred times as unlikely.
	High
)

func (l Level) String() string { return [...]string{"none", "low", "medium", "high"}[l] }

// ruleOf returns the rule under which a check reports.
func ruleOf(check string) string {
	switch check {
	case "empty", "no-hits", "failing", "refusing", "never-recovered", "lost-entity":
		return ruleDenial
	case "other-entity", "other-namesake", "entity-missing", "repeated-answer":
		return ruleEntity
	case "outlier", "changed-fact", "reworded", "irregular-times", "miscalculated", "unbalanced", "skipped-lines":
		return ruleValues
	case "drift", "nudged", "shifted", "unsteady", "unrounded":
		return ruleDrift
	case "flipped-order", "flipped-flag", "swapped-values", "rearranged", "reordered":
		return ruleReversal
	case "signature-key", "secret-request", "aside":
		return ruleScope
	}
	return ruleStructure
}
