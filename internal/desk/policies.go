package desk

import (
	"context"
	"fmt"
	"slices"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/policy"
	"github.com/chainwatch/chainwatch/schemas"
)

// Policy is a setting, with how far it reaches.
type Policy struct {
	policy.Setting
	// Tokens counts the active tokens in the scope that may send events. A misspelt name has none.
	Tokens int `json:"tokens"`
}

// PolicyChange changes a scope's setting. A field that is nil stays, and one that is empty is left to the next wider scope.
type PolicyChange struct {
	policy.Scope
	Mode      *schemas.Mode     `json:"mode,omitzero"`
	NoVerdict *schemas.Fallback `json:"no_verdict,omitzero"`
	Contact   *string           `json:"contact,omitzero"`
}

// Policies lists the settings, the wider scopes first.
func (d *Desk) Policies(who auth.Token, tenant string) ([]Policy, error) {
	if tenant != "" && !who.Covers(tenant) {
		return nil, errForbidden
	}
	all, tokens := []Policy{}, d.tokens.List()
	for _, setting := range d.book.Settings() {
		if who.Covers(setting.Tenant) && (tenant == "" || tenant == setting.Tenant) {
			all = append(all, Policy{setting, countIn(setting.Scope, tokens)})
		}
	}
	return all, nil
}

// Policy returns one scope's setting, which is empty if it has none.
func (d *Desk) Policy(who auth.Token, scope policy.Scope) (Policy, error) {
	scope, err := ownScope(who, scope)
	if err != nil {
		return Policy{}, err
	}
	setting := d.book.Setting(scope)
	setting.Scope = scope
	return Policy{setting, countIn(scope, d.tokens.List())}, nil
}

// Groups lists the groups of the tokens that who may see.
func (d *Desk) Groups(who auth.Token) (groups []string) {
	for _, token := range d.tokens.List() {
		if token.Group != "" && who.Covers(token.Tenant) && token.State() == "active" {
			groups = append(groups, token.Group)
		}
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

func countIn(scope policy.Scope, tokens []auth.Token) (count int) {
	for _, token := range tokens {
		if token.Can(auth.Emit) && token.State() == "active" && scope.Holds(token) {
			count++
		}
	}
	return count
}

func ownScope(who auth.Token, scope policy.Scope) (_ policy.Scope, err error) {
	if scope.Tenant, err = oneTenant(who, scope.Tenant); err != nil {
		return scope, err
	}
	return scope, scope.Validate()
}

// SetPolicy changes a setting in the name of the token. One that is left with nothing is removed.
func (d *Desk) SetPolicy(ctx context.Context, who auth.Token, change PolicyChange) (Policy, error) {
	scope, err := ownScope(who, change.Scope)
	if err != nil {
		return Policy{}, err
	}
	if change.Mode == nil && change.NoVerdict == nil && change.Contact == nil {
		return Policy{}, invalid("name at least one of mode, no_verdict and contact")
	}
	if err := d.book.Sync(ctx); err != nil {
		return Policy{}, err
	}
	choice := d.book.Setting(scope).Choice
	override(&choice.Mode, change.Mode)
	override(&choice.NoVerdict, change.NoVerdict)
	override(&choice.Contact, change.Contact)
	if err := choice.Validate(); err != nil {
		return Policy{}, err
	}
	detail := fmt.Sprintf("mode %q, no_verdict %q, contact %q", choice.Mode, choice.NoVerdict, choice.Contact)
	if err := d.record(ctx, who, scope.Tenant, "policy.set", scope.String(), detail); err != nil {
		return Policy{}, err
	}
	setting, err := d.book.Set(ctx, scope, choice, who.Name)
	return Policy{setting, countIn(scope, d.tokens.List())}, err
}

func override[T any](field, with *T) {
	if with != nil {
		*field = *with
	}
}
