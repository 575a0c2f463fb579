// Package policy holds what the server wants of emitters: the modes that admins have set, and the blocks that they have lifted.
package policy

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// Table and LiftTable are the bus tables of the settings and of the lifts.
	Table     = "policies"
	LiftTable = "lifts"

	version = 1
	maxText = 200
)

// Scope is a whole tenant, or one group or one person in it.
type Scope struct {
	Tenant string `json:"tenant"`
	Group  string `json:"group,omitzero"`
	User   string `json:"user,omitzero"`
}

func (s Scope) key() string { return incident.Digest(s.Tenant, s.Group, s.User) }

// String names the scope within its tenant.
func (s Scope) String() string {
	switch {
	case s.User != "":
		return "user " + s.User
	case s.Group != "":
		return "group " + s.Group
	}
	return "everyone"
}

// Holds reports whether a token is in the scope.
func (s Scope) Holds(token auth.Token) bool { return slices.Contains(scopesOf(token), s) }

// scopesOf lists the scopes that a token is in, the narrowest first. The first admin token goes with the default tenant.
func scopesOf(token auth.Token) (scopes []Scope) {
	tenant := token.Tenant
	if tenant == auth.AnyTenant {
		tenant = schemas.DefaultTenant
	}
	if token.User != "" {
		scopes = append(scopes, Scope{Tenant: tenant, User: token.User})
	}
	if token.Group != "" {
		scopes = append(scopes, Scope{Tenant: tenant, Group: token.Group})
	}
	return append(scopes, Scope{Tenant: tenant})
}

// Validate says what is wrong with the scope, if anything.
func (s Scope) Validate() error {
	if s.Group != "" && s.User != "" {
		return fmt.Errorf("%w: name a group or a user, not both", incident.ErrInvalid)
	}
	return checkText("a name", s.Tenant, s.Group, s.User)
}

func checkText(what string, texts ...string) error {
	for _, text := range texts {
		if len(text) > maxText || strings.ContainsFunc(text, unicode.IsControl) || text != strings.TrimSpace(text) {
			return fmt.Errorf("%w: %s must be one line of at most %d bytes, without spaces at its ends", incident.ErrInvalid, what, maxText)
		}
	}
	return nil
}

// Choice is what can be set. An empty field is left to the next wider scope, and in the end to the emitter.
type Choice struct {
	Mode      schemas.Mode     `json:"mode,omitzero"`
	NoVerdict schemas.Fallback `json:"no_verdict,omitzero"`
	Contact   string           `json:"contact,omitzero"`
}

// Validate says what is wrong with the choice, if anything.
func (c Choice) Validate() error {
	switch {
	case !slices.Contains([]schemas.Mode{"", schemas.ModeWatch, schemas.ModeAsk, schemas.ModeBlock}, c.Mode):
		return fmt.Errorf("%w: mode is %.40q; use watch, ask or block", incident.ErrInvalid, c.Mode)
	case !slices.Contains([]schemas.Fallback{"", schemas.FallbackPass, schemas.FallbackBlock}, c.NoVerdict):
		return fmt.Errorf("%w: no_verdict is %.40q; use pass or block", incident.ErrInvalid, c.NoVerdict)
	}
	return checkText("the contact", c.Contact)
}

// Setting is an admin's choice for a scope.
type Setting struct {
	V int `json:"v"`
	Scope
	Choice
	By      string    `json:"by"`
	Changed time.Time `json:"changed"`
	// Problem says why the scope's newest row cannot be read. The choice is then the one before it, if this process knew that.
	Problem string `json:"problem,omitzero"`
}
