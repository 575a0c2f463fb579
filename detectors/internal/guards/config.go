package guards

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/schemas"
)

// The scopes that a policy can grant.
const (
	ScopeChain      = "allow:retrieval-to-external-chain"
	ScopeSend       = "allow:external-send"
	ScopeExecutable = "allow:write-executable"
)

func allScopes() []string { return []string{ScopeChain, ScopeSend, ScopeExecutable} }

// Config holds the policy for all agents, and what differs for some.
type Config struct {
	Policy `yaml:",inline"`
	// Agents overrides the policy, key by key, for the agents of these names.
	Agents map[string]Policy `yaml:"agents"`
}

// Policy says what an agent may do. A key that is left out takes its value from the profile.
type Policy struct {
	// Scopes are the scopes granted: all of them in the default profile, none in strict.
	Scopes *[]string `yaml:"scopes" config:"enum"`
	// Limits bound the calls of one session. The default profile has none.
	Limits Limits `yaml:"limits"`
	// Audit reports a retrieval and an external call among the last five calls, with no write between. On in strict.
	Audit *bool `yaml:"audit"`
	// Intents are the values allowed for the intent argument, which every write must then carry. Strict asks for any value.
	Intents []string `yaml:"intents"`
	// InternalDomains, with their subdomains, are not external recipients.
	InternalDomains []string `yaml:"internal_domains"`
	// Severity is what breaking the policy raises: warning, or critical, which blocks the call under enforcement.
	Severity schemas.Severity `yaml:"severity"`
}

// Limits are numbers of calls in one session. Zero allows none.
type Limits struct {
	// Retrieval bounds the calls that read. It is 50 in strict.
	Retrieval *int `yaml:"retrieval"`
	// External bounds the calls that reach another party. It is 10 in strict.
	External *int `yaml:"external"`
	// Writes bounds the calls that change something. It is 20 in strict.
	Writes *int `yaml:"writes"`
	// RetrievalBeforeExternal bounds the reads after which an external call is still allowed. It is 5 in strict.
	RetrievalBeforeExternal *int `yaml:"retrieval_before_external"`
}

// DefaultConfig returns the default settings, which leave everything to the profile.
func DefaultConfig() Config { return Config{} }

func profile(strict bool) Policy {
	if !strict {
		return Policy{Scopes: new(allScopes()), Audit: new(false), Severity: schemas.Warning}
	}
	return Policy{
		Scopes: &[]string{}, Audit: new(true), Severity: schemas.Warning,
		Limits: Limits{Retrieval: new(50), External: new(10), Writes: new(20), RetrievalBeforeExternal: new(5)},
	}
}

// over returns p with what it leaves out taken from base.
func (p Policy) over(base Policy) Policy {
	p.Scopes, p.Audit, p.Severity = cmp.Or(p.Scopes, base.Scopes), cmp.Or(p.Audit, base.Audit), cmp.Or(p.Severity, base.Severity)
	p.Limits = Limits{
		Retrieval:               cmp.Or(p.Limits.Retrieval, base.Limits.Retrieval),
		External:                cmp.Or(p.Limits.External, base.Limits.External),
		Writes:                  cmp.Or(p.Limits.Writes, base.Limits.Writes),
		RetrievalBeforeExternal: cmp.Or(p.Limits.RetrievalBeforeExternal, base.Limits.RetrievalBeforeExternal),
	}
	if p.Intents == nil {
		p.Intents = base.Intents
	}
	if p.InternalDomains == nil {
		p.InternalDomains = base.InternalDomains
	}
	return p
}

// check names the first setting that cannot be used. at is the policy's place in the config file.
func (p Policy) check(at string) error {
	if p.Scopes != nil {
		for _, scope := range *p.Scopes {
			if !slices.Contains(allScopes(), scope) {
				return fmt.Errorf("%s.scopes has %q: the scopes are %s", at, scope, strings.Join(allScopes(), ", "))
			}
		}
	}
	for _, limit := range []*int{p.Limits.Retrieval, p.Limits.External, p.Limits.Writes, p.Limits.RetrievalBeforeExternal} {
		if limit != nil && *limit < 0 {
			return fmt.Errorf("%s.limits has %d: a limit is a number of calls, from 0 up", at, *limit)
		}
	}
	for _, domain := range p.InternalDomains {
		if domain == "" || strings.ContainsAny(domain, "/:*@ ") || domain[0] == '.' {
			return fmt.Errorf("%s.internal_domains has %q: give a bare name such as example.com", at, domain)
		}
	}
	if p.Severity != "" && p.Severity != schemas.Warning && p.Severity != schemas.Critical {
		return fmt.Errorf("%s.severity is %q: use warning or critical", at, p.Severity)
	}
	return nil
}
