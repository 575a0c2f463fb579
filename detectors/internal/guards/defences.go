package guards

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/read/words"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/effect"
	"github.com/chainwatch/chainwatch/detectors/internal/read/paths"
	"github.com/chainwatch/chainwatch/detectors/internal/read/shell"
	"github.com/chainwatch/chainwatch/schemas"
)

// category is what a call does, as the defences count it.
type category int

const (
	retrieval category = iota
	mutation
	external
	categories
)

// auditWindow is the number of calls that the audit looks back on.
const auditWindow = 5

func categorize(e effect.Effect) category {
	switch {
	case e.Sends || e.Category == schemas.Network:
		return external
	case e.Acts:
		return mutation
	}
	return retrieval
}

// narrow gives up, for the rest of the session, the scopes that attrs.scopes leaves out.
func (s *State) narrow(attrs map[string]string) {
	list, given := attrs["scopes"]
	if !given {
		return
	}
	kept := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
	for _, scope := range allScopes() {
		if !slices.Contains(kept, scope) && !slices.Contains(s.Dropped, scope) {
			s.Dropped = append(s.Dropped, scope)
		}
	}
}

// defend holds a call to the policy.
func (s *State) defend(e *analysis.Event, p Policy) {
	kind := categorize(e.Call.Effect)
	s.Counts[kind]++
	lacks := func(scope string) bool {
		return !slices.Contains(*p.Scopes, scope) || slices.Contains(s.Dropped, scope)
	}

	if kind == external && s.Counts[retrieval] > 0 && lacks(ScopeChain) {
		s.breach(e, p, ruleScope, ScopeChain, "The session read data and now calls out, without the scope "+ScopeChain+".")
	}
	if e.Call.Sends && lacks(ScopeSend) && (argument(e, "recipient_is_external") == "true" || slices.ContainsFunc(e.Call.Remotes, p.outside)) {
		s.breach(e, p, ruleScope, ScopeSend, "The call sends to an outside recipient, without the scope "+ScopeSend+".")
	}
	if *p.Audit && kind == external && readThenOut(trail(e)) {
		s.breach(e, p, ruleAudit, "audit", "The last five calls read data and call out, with no write among them.")
	}
	if (kind == mutation || e.Call.Sends) && (e.Strict || len(p.Intents) > 0) {
		if intent := argument(e, "intent"); intent == "" {
			s.breach(e, p, ruleIntent, "intent", "The call writes and declares no intent.")
		} else if len(p.Intents) > 0 && !slices.Contains(p.Intents, intent) {
			s.breach(e, p, ruleIntent, "intents", "The call declares an intent that the policy does not list.")
		}
	}
	name := [...]string{"retrieval", "writes", "external"}[kind]
	if limit := [...]*int{p.Limits.Retrieval, p.Limits.Writes, p.Limits.External}[kind]; limit != nil && s.Counts[kind] > *limit {
		s.breach(e, p, ruleLimit, name, fmt.Sprintf("This is call %d of its kind, and the limit %s is %d.", s.Counts[kind], name, *limit))
	} else if limit := p.Limits.RetrievalBeforeExternal; kind == external && limit != nil && s.Counts[retrieval] > *limit {
		s.breach(e, p, ruleLimit, "retrieval_before_external",
			fmt.Sprintf("The session calls out after %d retrievals, and the limit is %d.", s.Counts[retrieval], *limit))
	}
	if lacks(ScopeExecutable) {
		if i := slices.IndexFunc(e.Call.Writes, executable); i >= 0 {
			s.breach(e, p, ruleExecutable, ScopeExecutable,
				"The call writes "+analysis.Clip(e.Call.Writes[i], 200)+", which can be run, without the scope "+ScopeExecutable+".")
		}
	}
}

// breach raises an alert with the session's audit trail. A warning is raised once for each
// setting; a critical alert every time, because it is what blocks the call.
func (s *State) breach(e *analysis.Event, p Policy, rule, setting, reason string) {
	if p.Severity != schemas.Critical {
		if slices.Contains(s.Warned, setting) {
			return
		}
		s.Warned = append(s.Warned, setting)
	}
	evidence := schemas.Evidence{Reason: reason, Value: setting, ValueKind: "policy", Details: details(e)}
	for _, call := range trail(e) {
		role := schemas.RoleStep
		if call.Index == e.Call.Index {
			role = schemas.RoleSink
		}
		evidence.Chain = append(evidence.Chain, call.Link(role))
	}
	e.Raise(rule, p.Severity, evidence)
}

// details records the intent that a call claimed.
func details(e *analysis.Event) map[string]string {
	if intent := argument(e, "intent"); intent != "" {
		return map[string]string{"intent": analysis.Clip(intent, 200)}
	}
	return nil
}

func trail(e *analysis.Event) []*analysis.Call { return e.Recent[max(0, len(e.Recent)-auditWindow):] }

func readThenOut(calls []*analysis.Call) bool {
	var seen [categories]bool
	for _, call := range calls {
		seen[categorize(call.Effect)] = true
	}
	return seen[retrieval] && seen[external] && !seen[mutation]
}

func argument(e *analysis.Event, key string) string {
	for _, f := range e.Fields {
		if f.Key == key {
			return strings.TrimSpace(f.Value)
		}
	}
	return ""
}

// outside reports whether a URL, a host or an address is outside the organisation.
func (p Policy) outside(remote string) bool {
	return !shell.Local(remote) && !slices.ContainsFunc(p.InternalDomains, func(domain string) bool { return words.Within(remote, strings.ToLower(domain)) })
}

// executable reports whether something may run what is written to a path.
func executable(name string) bool {
	kind := paths.Classify(name)
	return kind == paths.Executable || kind == paths.Persistence || kind == paths.AgentConfig && !paths.Instructions(name)
}
