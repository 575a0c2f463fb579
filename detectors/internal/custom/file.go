// Package custom reads the user's rule file: rules of their own, with conditions in CEL, and changes to the built-in ones.
package custom

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/zeebo/xxh3"
	"go.yaml.in/yaml/v3"

	"github.com/chainwatch/chainwatch/schemas"
)

// Limits on a file. With those in track.go, they bound a session's state.
const (
	maxRules    = 256
	maxStateful = 64
	maxSteps    = 8
	maxCount    = 1000
	// maxErrors is how many of a file's errors are reported.
	maxErrors = 10
)

var ruleName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9._-]{0,63}$`)

// Set is a compiled rule file. It is safe for concurrent use.
type Set struct {
	Rules   []*Rule
	Tunings []*Tuning
	// Digest changes with what the file does, and not with its layout, comments or examples. It is 0 if the file does nothing.
	Digest uint64

	lists map[string][]string
}

// Rule is one of the user's own.
type Rule struct {
	schemas.Rule
	Shadow, Off bool
	// Steps has several entries for a sequence, and one otherwise.
	Steps []step
	// Count is how many matches make an alert, and Distinct what must differ between them.
	Count    int
	Distinct *expression
	// Within is the longest time from the first match to the last. 0 is the whole session.
	Within time.Duration `json:"-"`
	// By splits the session's events into groups that are followed apart.
	By    *expression
	Value *expression
	Entry `json:"-"`

	// key names the rule's state, which a change to what it follows makes void.
	key string
}

type step struct {
	On   []string
	When *expression
}

// Tuning changes a built-in rule.
type Tuning struct {
	Rule        string
	Severity    schemas.Severity
	Shadow, Off bool
	Unless      *expression
	Entry       `json:"-"`

	// context says that the rule raises nothing but info.
	context bool
}

// Entry is what rules and tunings have alike.
type Entry struct {
	Line     int
	Examples []Example
	node     *yaml.Node
}

// Source returns the entry as YAML.
func (e Entry) Source() string {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	_ = errors.Join(encoder.Encode(e.node), encoder.Close())
	return text.String()
}

// Compile reads a rule file. builtin lists the rules that it may tune, and whose names it may not take.
func Compile(text string, builtin []schemas.Rule) (*Set, error) {
	root, err := document(text)
	if root == nil || err != nil {
		return &Set{}, err
	}
	set, version := &Set{}, 1
	var rules, tunings []*yaml.Node
	if err := (keys{"version": &version, "lists": &set.lists, "rules": &rules, "tune": &tunings}).decode(root, "the file"); err != nil {
		return nil, err
	}
	if version != 1 {
		return nil, errorAt(root, "the file's version is %d, and this release reads 1", version)
	}
	if len(rules) > maxRules {
		return nil, errorAt(rules[maxRules], "a file may hold %d rules", maxRules)
	}
	c, err := newCompiler(text, set.lists)
	if err != nil {
		return nil, errorAt(root, "%w", err)
	}
	var problems []error
	for i, node := range slices.Concat(rules, tunings) {
		add := set.addRule
		if i >= len(rules) {
			add = set.addTuning
		}
		if err := add(c, node, builtin); err != nil {
			if problems = append(problems, err); len(problems) == maxErrors {
				break
			}
		}
	}
	if len(set.Rules)+len(set.Tunings) > 0 {
		set.Digest = digest(set, set.lists)
		for _, r := range set.Rules {
			set.Digest = xxh3.HashStringSeed(r.key, set.Digest)
		}
	}
	return set, errors.Join(problems...)
}

func digest(values ...any) uint64 {
	// The values are plain data, and their text is valid UTF-8.
	data, _ := json.Marshal(values, json.Deterministic(true))
	return xxh3.Hash(data)
}

func (s *Set) addRule(c *compiler, node *yaml.Node, builtin []schemas.Rule) error {
	r := &Rule{Entry: Entry{Line: node.Line, node: node}, Count: 1}
	var when, distinct, by, value *yaml.Node
	var on []string
	var sequence, examples []*yaml.Node
	err := keys{
		"name": &r.Name, "title": &r.Title, "description": &r.Description, "severity": &r.Severity, "references": &r.References,
		"shadow": &r.Shadow, "off": &r.Off, "on": &on, "when": &when, "sequence": &sequence, "count": &r.Count,
		"distinct": &distinct, "within": &r.Within, "by": &by, "value": &value, "examples": &examples,
	}.decode(node, "a rule")
	if err != nil {
		return err
	}
	r.Title, r.Description = cmp.Or(strings.TrimSpace(r.Title), r.Name), strings.TrimSpace(r.Description)
	stateful := len(sequence) > 0 || r.Count > 1
	switch {
	case !ruleName.MatchString(r.Name):
		return errorAt(node, "a rule needs a name of up to 64 letters, digits, dots and dashes, and this one has %q", r.Name)
	case slices.ContainsFunc(builtin, func(b schemas.Rule) bool { return strings.EqualFold(b.Name, r.Name) }):
		err = errors.New("a built-in rule has this name; change that one under tune")
	case slices.ContainsFunc(s.Rules, func(other *Rule) bool { return other.Name == r.Name }):
		err = errors.New("an earlier rule has this name")
	case r.Severity.Rank() == 0:
		err = fmt.Errorf("severity is %q: use info, warning or critical", r.Severity)
	case len(r.Title) > 200 || len(r.Description) > 2000 || len(strings.Join(r.References, " ")) > 2000:
		err = errors.New("the title may have 200 bytes, and the description and the references 2000 each")
	case (when == nil) == (len(sequence) == 0):
		err = errors.New("give either when or sequence")
	case when == nil && (len(sequence) < 2 || len(sequence) > maxSteps):
		err = fmt.Errorf("a sequence has 2 to %d steps", maxSteps)
	case r.Count < 1 || r.Count > maxCount:
		err = fmt.Errorf("count must be from 1 to %d", maxCount)
	case when == nil && r.Count > 1:
		err = errors.New("count goes with when, not with sequence")
	case distinct != nil && r.Count == 1:
		err = errors.New("distinct needs a count of 2 or more")
	case r.Within < 0:
		err = errors.New("within must not be negative")
	case !stateful && (r.Within != 0 || by != nil):
		err = errors.New("within and by need a sequence or a count")
	case stateful && s.stateful() == maxStateful:
		err = fmt.Errorf("a file may hold %d sequences and counts", maxStateful)
	}
	if err != nil {
		return errorAt(node, "rule %s: %w", r.Name, err)
	}
	if when != nil {
		err = r.addStep(c, node, on, when)
	}
	for _, item := range sequence {
		kinds, when := on, item
		if item.Kind == yaml.MappingNode {
			kinds, when = slices.Clone(on), nil
			err = cmp.Or(err, keys{"on": &kinds, "when": &when}.decode(item, "a step"))
		}
		err = cmp.Or(err, r.addStep(c, item, kinds, when))
	}
	var errs [4]error
	r.Distinct, errs[0] = c.text(distinct)
	r.By, errs[1] = c.text(by)
	r.Value, errs[2] = c.text(value)
	r.Examples, errs[3] = parseExamples(examples)
	if err = cmp.Or(err, cmp.Or(errs[:]...)); err == nil {
		r.key = fmt.Sprintf("%016x", digest(r.Name, r.Steps, r.Count, r.Distinct, r.By, int64(r.Within)))
		s.Rules = append(s.Rules, r)
	}
	return err
}

func (r *Rule) addStep(c *compiler, node *yaml.Node, on []string, when *yaml.Node) error {
	if when == nil {
		return errorAt(node, "a step needs when")
	}
	if len(on) == 0 {
		on = []string{string(schemas.KindCall)}
	}
	for i, kind := range on {
		if on[i] = strings.ToLower(kind); !slices.Contains([]string{"call", "result", "prompt", "reply", "tools", "end"}, on[i]) {
			return errorAt(node, "on is %q: use call, result, prompt, reply, tools or end", kind)
		}
	}
	condition, err := c.condition(c.events, when)
	r.Steps = append(r.Steps, step{on, condition})
	return err
}

func (r *Rule) stateful() bool { return len(r.Steps) > 1 || r.Count > 1 }

func (s *Set) stateful() (n int) {
	for _, r := range s.Rules {
		if r.stateful() {
			n++
		}
	}
	return n
}

func (s *Set) addTuning(c *compiler, node *yaml.Node, builtin []schemas.Rule) error {
	t := &Tuning{Entry: Entry{Line: node.Line, node: node}}
	var unless *yaml.Node
	var examples []*yaml.Node
	var reason string
	err := keys{
		"rule": &t.Rule, "severity": &t.Severity, "shadow": &t.Shadow, "off": &t.Off, "unless": &unless, "reason": &reason, "examples": &examples,
	}.decode(node, "an entry of tune")
	i := slices.IndexFunc(builtin, func(b schemas.Rule) bool { return strings.EqualFold(b.Name, t.Rule) })
	if i >= 0 {
		t.Rule = builtin[i].Name
	}
	switch {
	case err != nil:
		return err
	case i < 0:
		return errorAt(node, "%q is no built-in rule; `chainwatch rules list` names them", t.Rule)
	case s.Tuning(t.Rule) != nil:
		return errorAt(node, "%s is tuned twice; join the conditions with ||", t.Rule)
	case t.Severity != "" && t.Severity.Rank() == 0:
		return errorAt(node, "severity is %q: use info, warning or critical", t.Severity)
	}
	if t.context = builtin[i].Severity == schemas.Info; unless != nil {
		if t.Unless, err = c.condition(c.alerts, unless); err != nil {
			return err
		}
	}
	if t.Examples, err = parseExamples(examples); err == nil {
		s.Tunings = append(s.Tunings, t)
	}
	return err
}

// Tuning returns what the file says of a built-in rule, or nil.
func (s *Set) Tuning(rule string) *Tuning {
	for _, t := range s.Tunings {
		if t.Rule == rule {
			return t
		}
	}
	return nil
}
