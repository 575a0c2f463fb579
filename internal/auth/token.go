// Package auth issues and checks the tokens of the HTTP API. Only their hashes
// are kept, in a table on the bus, so checking one needs no database.
package auth

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Role says what a token may do.
type Role string

const (
	// Emit may send events and read nothing.
	Emit Role = "emit"
	// Read may look and change nothing.
	Read Role = "read"
	// Triage may see incidents and decide on them, without reading prompts and results.
	Triage Role = "triage"
	// Enrol may be traded for a machine's own token, and nothing else.
	Enrol Role = "enrol"
	// Admin may do everything.
	Admin Role = "admin"
	// View is no token's role. It is what Read and Triage share: a look at all that holds no content.
	View Role = "view"
)

// AnyTenant is the tenant of the first admin token, and of no other.
const AnyTenant = "*"

// InvalidError says why a token cannot be issued or changed as asked.
type InvalidError struct{ error }

// plainName is the form of a tenant and of a group.
var plainName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

// Token describes a token. It holds no secret.
type Token struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Tenant string `json:"tenant"`
	Role   Role   `json:"role"`
	// User and Host are set on a bound token, and fix those of its events. On an enrolment token, they fix who may enrol.
	User string `json:"user,omitzero"`
	Host string `json:"host,omitzero"`
	// Group is for policies. A machine's token takes it from the enrolment token.
	Group   string    `json:"group,omitzero"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires,omitzero"`
	Revoked time.Time `json:"revoked,omitzero"`
	// CreatedBy names the admin who made the token.
	CreatedBy string `json:"created_by,omitzero"`
	// Limit is how many tokens an enrolment token may make.
	Limit int `json:"limit,omitzero"`
	// EnrolledBy is the id of the enrolment token that made this one, and EnrolledFrom the address that asked.
	EnrolledBy   string `json:"enrolled_by,omitzero"`
	EnrolledFrom string `json:"enrolled_from,omitzero"`
}

// Can reports whether the token may act in a role.
func (t Token) Can(role Role) bool {
	return t.Role == role || t.Role == Admin || role == View && (t.Role == Read || t.Role == Triage)
}

// Bound reports whether the token fixes the user and host of its events.
func (t Token) Bound() bool { return t.User != "" && t.Role == Emit }

// Covers reports whether a tenant's data is within the token's reach.
func (t Token) Covers(tenant string) bool { return t.Tenant == AnyTenant || t.Tenant == tenant }

// State is active, expired or revoked.
func (t Token) State() string {
	switch {
	case !t.Revoked.IsZero():
		return "revoked"
	case !t.Expires.IsZero() && time.Now().After(t.Expires):
		return "expired"
	}
	return "active"
}

func (t Token) validate() error {
	switch {
	case t.Role != Emit && t.Role != Enrol && t.Role != Read && t.Role != Triage && t.Role != Admin:
		return fmt.Errorf("the role is %q, not emit, enrol, read, triage or admin", t.Role)
	case !plainName.MatchString(t.Tenant):
		return fmt.Errorf("the tenant is %q: use 1 to 64 letters, digits, dots, dashes and underscores", t.Tenant)
	case len(t.Name) > 200:
		return errors.New("the name is longer than 200 bytes")
	case t.Role != Emit && t.Role != Enrol && t.User+t.Host+t.Group != "":
		return errors.New("only the roles emit and enrol take a user, a host or a group")
	case t.Role == Emit && (t.User == "") != (t.Host == ""):
		return errors.New("a bound token needs both a user and a host")
	case t.Role == Enrol && t.Expires.IsZero():
		return errors.New("an enrolment token must expire: give it a span such as 7d")
	case t.Limit != 0 && t.Role != Enrol:
		return errors.New("only an enrolment token takes a limit")
	case t.Limit < 0 || t.Limit > maxLimit:
		return fmt.Errorf("the limit is %d, not from 1 to %d", t.Limit, maxLimit)
	case len(t.User) > 128 || !visible(t.User):
		return errors.New("the user must be at most 128 bytes of visible characters, with no space at either end")
	case len(t.Host) > 253 || !visible(t.Host) || strings.Contains(t.Host, "@"):
		return errors.New("the host must be at most 253 bytes of visible characters, with no @ and no space at either end")
	}
	return checkGroup(t.Group)
}

func checkGroup(group string) error {
	if group != "" && !plainName.MatchString(group) {
		return fmt.Errorf("the group is %.80q: use 1 to 64 letters, digits, dots, dashes and underscores", group)
	}
	return nil
}

// visible keeps two names from differing in what a reader cannot see.
func visible(name string) bool {
	return utf8.ValidString(name) && name == strings.TrimSpace(name) && !strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.IsPrint(r) || unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
	})
}
