package desk

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/internal/audit"
	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

var (
	errForbidden   = errors.New("this token is for another tenant")
	errPending     = errors.New("the decision is recorded, and will take effect once the role `incidents` has caught up, unless its revision is stale by then")
	errNotePending = errors.New("the note has not been added yet: the role `incidents` is behind, or is of an earlier release, which drops a note without a state")
)

// Explain returns the HTTP status for an error, and a text that is safe to show.
// The cause of a failure of our own is for the log only.
func Explain(err error) (status int, text string) {
	if stale, ok := errors.AsType[*StaleError](err); ok {
		return http.StatusConflict, stale.Error()
	}
	switch {
	case errors.Is(err, incident.ErrInvalid):
		return http.StatusBadRequest, strings.TrimPrefix(err.Error(), incident.ErrInvalid.Error()+": ")
	case errors.Is(err, incident.ErrNotFound):
		return http.StatusNotFound, err.Error()
	case errors.Is(err, errForbidden):
		return http.StatusForbidden, err.Error()
	case errors.Is(err, errPending), errors.Is(err, errNotePending), errors.Is(err, errSilent), errors.Is(err, errSlow), errors.Is(err, audit.ErrFull):
		return http.StatusServiceUnavailable, err.Error()
	}
	return http.StatusServiceUnavailable, "ClickHouse or the bus did not answer; try again, or see the server's log"
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", incident.ErrInvalid, fmt.Sprintf(format, args...))
}

// oneTenant returns the tenant that a request is about: the one asked for, or else the token's.
func oneTenant(who auth.Token, asked string) (string, error) {
	if who.Tenant == auth.AnyTenant {
		return cmp.Or(asked, schemas.DefaultTenant), nil
	}
	if asked != "" && asked != who.Tenant {
		return "", errForbidden
	}
	return who.Tenant, nil
}

// condition is a WHERE clause. Values only ever enter it as arguments.
type condition struct {
	terms []string
	args  []any
}

// visible starts a condition with the rows that a token may see.
func visible(who auth.Token, asked string) (condition, error) {
	if who.Tenant == auth.AnyTenant && asked == "" {
		return condition{terms: []string{"true"}}, nil
	}
	tenant, err := oneTenant(who, asked)
	return condition{[]string{"tenant = ?"}, []any{tenant}}, err
}

func (w *condition) and(term string, args ...any) {
	w.terms, w.args = append(slices.Clip(w.terms), term), append(slices.Clip(w.args), args...)
}

// test is the condition as an expression.
func (w condition) test() string { return "(" + strings.Join(w.terms, ") AND (") + ")" }

func (w condition) String() string { return "WHERE " + w.test() }
