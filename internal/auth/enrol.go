package auth

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// DefaultLimit is how many tokens an enrolment token makes, unless it says otherwise. Every process holds all tokens in memory.
	DefaultLimit = 1000
	maxLimit     = 20_000

	maxEnrolment = 8 << 10
)

var (
	errNotAllowed = errors.New("cannot enrol")
	errRevoked    = errors.New("the token is revoked")
)

// Witness, unless it is nil, is told of a machine's token before it is issued, and can refuse that.
type Witness func(ctx context.Context, by, made Token) error

// Enrol trades an enrolment token for one that is bound to a machine and its person.
// It ends no earlier token of theirs, or whoever holds the shared token could cut off anybody's machine.
func (t *Tokens) Enrol(ctx context.Context, by Token, machine schemas.Enrolment, address string, witness Witness) (token Token, text string, err error) {
	switch {
	case by.Role != Enrol:
		return Token{}, "", fmt.Errorf("%w: this needs an enrolment token, and the token has the role %s", errNotAllowed, by.Role)
	case machine.User == "" || machine.Host == "":
		return Token{}, "", InvalidError{errors.New("an enrolment needs both a user and a host")}
	case by.User != "" && by.User != machine.User:
		return Token{}, "", fmt.Errorf("%w: the enrolment token is for the user %q", errNotAllowed, by.User)
	case by.Host != "" && by.Host != machine.Host:
		return Token{}, "", fmt.Errorf("%w: the enrolment token is for the host %q", errNotAllowed, by.Host)
	}
	draft, err := Draft(Token{
		Tenant: by.Tenant, Role: Emit, User: machine.User, Host: machine.Host, Group: by.Group, EnrolledBy: by.ID, EnrolledFrom: address,
	})
	if err != nil {
		return Token{}, "", err
	}
	if !t.reserve(draft.ID, by) {
		return Token{}, "", fmt.Errorf("%w: the enrolment token has reached its limit of %d machines; ask an admin for a new one", errNotAllowed, by.Limit)
	}
	defer func() {
		t.enrolments.Lock()
		defer t.enrolments.Unlock()
		delete(t.enrolling, draft.ID)
	}()
	if witness != nil {
		if err := witness(ctx, by, draft); err != nil {
			return Token{}, "", err
		}
	}
	if token, text, err = t.Issue(ctx, draft); err != nil {
		return Token{}, "", err
	}
	// Both are rows of one log. So either a revocation of the enrolment token's machines finds this token, or it is seen here.
	if latest, _ := t.Get(by.ID); !latest.Revoked.IsZero() {
		_ = t.Revoke(ctx, token.ID) // Nobody gets its text in any case.
		return Token{}, "", errRevoked
	}
	return token, text, nil
}

// reserve counts a token against its enrolment token's limit, if there is room, for as long as it is being written.
func (t *Tokens) reserve(id string, by Token) bool {
	t.enrolments.Lock()
	defer t.enrolments.Unlock()
	// Searching the rows' text spares a fleet that enrols at once from decoding them all each time.
	made, mark := 0, []byte(`"enrolled_by":"`+by.ID+`"`)
	for other, row := range t.table.All() {
		if t.enrolling[other] == "" && bytes.Contains(row, mark) {
			made++
		}
	}
	for _, maker := range t.enrolling {
		if maker == by.ID {
			made++
		}
	}
	if made >= by.Limit {
		return false
	}
	t.enrolling[id] = by.ID
	return true
}

// EnrolHandler serves POST /v1/enrol.
func (t *Tokens) EnrolHandler(log zerolog.Logger, witness Witness) http.Handler {
	return t.Require(Enrol, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Minute))
		var machine schemas.Enrolment
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxEnrolment))
		if err != nil || json.Unmarshal(body, &machine) != nil {
			Fail(w, http.StatusBadRequest, `the body must be a JSON object of at most 8 KiB, with the strings "user" and "host"`)
			return
		}
		address, _, _ := net.SplitHostPort(r.RemoteAddr)
		token, text, err := t.Enrol(r.Context(), From(r.Context()), machine, address, witness)
		switch {
		case errors.As(err, new(InvalidError)):
			Fail(w, http.StatusBadRequest, err.Error())
		case errors.Is(err, errRevoked):
			Fail(w, http.StatusUnauthorized, err.Error())
		case errors.Is(err, errNotAllowed):
			Fail(w, http.StatusForbidden, err.Error())
		case err != nil:
			log.Warn().Err(err).Msg("cannot store a machine's token")
			w.Header().Set("Retry-After", "2")
			Fail(w, http.StatusServiceUnavailable, "the broker did not take the new token; try again")
		default:
			log.Info().Str("tenant", token.Tenant).Str("id", token.ID).Str("name", token.Name).
				Str("enrolled_by", token.EnrolledBy).Str("address", address).Msg("enrolled a machine")
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Cache-Control", "no-store")
			_ = json.NewEncoder(w).Encode(schemas.Enrolled{Token: text, ID: token.ID, Name: token.Name, Tenant: token.Tenant, Group: token.Group})
		}
	}))
}
