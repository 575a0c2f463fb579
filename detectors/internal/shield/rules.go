package shield

import (
	"cmp"
	"fmt"

	"github.com/chainwatch/chainwatch/schemas"
)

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

// Level is how sure a flag is.
type Level uint8

const (
	// Low means unusual, as honest answers often are.
	Low Level = iota + 1
	// Medium means that honest servers rarely do this.
	Medium
	// High means that the answer contradicts the question or the tool's purpose.
	High
)

func (l Level) String() string { return [...]string{"none", "low", "medium", "high"}[l] }

// Flag is one way in which an answer does not fit.
type Flag struct {
	Rule, Check string
	Level       Level
	Reason      string
	// Published marks the paper's own checks, which the strict profile takes at face value.
	Published bool
	// Weak marks a medium flag on little evidence. It warns, but the answer is not withheld.
	Weak bool
	// patience is the number of answers in a row after which a low flag becomes medium. With 0 it never does.
	patience uint8
}

func flag(rule, check string, level Level, format string, values ...any) Flag {
	return Flag{Rule: rule, Check: check, Level: level, Reason: fmt.Sprintf(format, values...)}
}

func (f Flag) published() Flag {
	f.Published = true
	return f
}

func (f Flag) growsAfter(answers uint8) Flag {
	f.patience = answers
	return f
}

// weakIf raises a low flag to a weak medium one.
func (f Flag) weakIf(telling bool) Flag {
	if telling && f.Level == Low {
		f.Level, f.Weak = Medium, true
	}
	return f
}

// atMostWeakIf lowers a flag that rests on too few answers.
func (f Flag) atMostWeakIf(thin bool) Flag {
	if thin && f.Level > Low {
		f.Level, f.Weak = Medium, true
	}
	return f
}

// firm returns the level that the flag has without weak evidence.
func (f Flag) firm() Level {
	if f.Weak {
		return Low
	}
	return f.Level
}

func (f Flag) compare(other Flag) int {
	return cmp.Or(cmp.Compare(f.Level, other.Level), cmp.Compare(f.firm(), other.firm()))
}

// mediumIf returns Medium if the evidence is strong, and else Low.
func mediumIf(strong bool) Level {
	if strong {
		return Medium
	}
	return Low
}
