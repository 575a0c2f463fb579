package desk

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/incident"
)

// TokenDesk is the part of a Desk that deals with tokens, which needs only the broker.
type TokenDesk interface {
	Tokens(ctx context.Context, who auth.Token, tenant string) ([]TokenStatus, error)
	CreateToken(ctx context.Context, who auth.Token, request TokenRequest) (NewToken, error)
	RevokeToken(ctx context.Context, who auth.Token, id string, machines bool) (Revoked, error)
	MoveToken(ctx context.Context, who auth.Token, id, group string) (TokenStatus, error)
}

// ForTokens returns a TokenDesk for a command that has no server to ask.
func ForTokens(b *bus.Bus, tokens *auth.Tokens) TokenDesk { return &Desk{bus: b, tokens: tokens} }

// TokenRequest asks for a new token.
type TokenRequest struct {
	Tenant string    `json:"tenant,omitzero"`
	Role   auth.Role `json:"role"`
	Name   string    `json:"name,omitzero"`
	User   string    `json:"user,omitzero"`
	Host   string    `json:"host,omitzero"`
	Group  string    `json:"group,omitzero"`
	// For is how long it lasts, such as 12h or 90d. Empty is for ever.
	For   string `json:"for,omitzero"`
	Limit int    `json:"limit,omitzero"`
}

// TokenStatus is a token with what has become of it.
type TokenStatus struct {
	auth.Token
	State    string    `json:"state"`
	LastUsed time.Time `json:"last_used,omitzero"`
	// Enrolled counts the tokens that an enrolment token has made.
	Enrolled int `json:"enrolled,omitzero"`
	// Duplicate says that another active token has the same user and host, as after a reinstallation or an imposture.
	Duplicate bool `json:"duplicate,omitzero"`
}

// NewToken is a token with its text, which cannot be had again.
type NewToken struct {
	TokenStatus
	Text string `json:"token"`
}

// Revoked is a token that has ended, with the number of its machines' tokens that ended with it.
type Revoked struct {
	TokenStatus
	Machines int `json:"machines_revoked"`
}

// Tokens lists tokens, oldest first. With the broker away, it lists this process's copy.
func (d *Desk) Tokens(ctx context.Context, who auth.Token, tenant string) ([]TokenStatus, error) {
	if tenant != "" && !who.Covers(tenant) {
		return nil, errForbidden
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_ = d.tokens.Sync(ctx)
	all, enrolled, holders := []TokenStatus{}, map[string]int{}, map[[3]string]int{}
	machineOf := func(t auth.Token) [3]string {
		return [3]string{t.Tenant, strings.ToLower(t.User), strings.ToLower(t.Host)}
	}
	live := func(t TokenStatus) bool { return t.Bound() && t.State == "active" }
	for _, token := range d.tokens.List() {
		if !who.Covers(token.Tenant) || tenant != "" && token.Tenant != tenant {
			continue
		}
		status := d.statusOf(token)
		if enrolled[token.EnrolledBy]++; live(status) {
			holders[machineOf(token)]++
		}
		all = append(all, status)
	}
	for i, t := range all {
		all[i].Enrolled, all[i].Duplicate = enrolled[t.ID], live(t) && holders[machineOf(t.Token)] > 1
	}
	return all, nil
}

func (d *Desk) statusOf(token auth.Token) TokenStatus {
	return TokenStatus{Token: token, State: token.State(), LastUsed: d.tokens.LastUsed(token.ID)}
}

// CreateToken issues a token in the name of an admin.
func (d *Desk) CreateToken(ctx context.Context, who auth.Token, request TokenRequest) (NewToken, error) {
	tenant, err := oneTenant(who, request.Tenant)
	if err != nil {
		return NewToken{}, err
	}
	wanted := auth.Token{
		Tenant: tenant, Role: request.Role, Name: request.Name, User: request.User, Host: request.Host, Group: request.Group,
		Limit: request.Limit, CreatedBy: who.Name,
	}
	if request.For != "" {
		span, err := incident.ParseSpan(request.For)
		if err != nil {
			return NewToken{}, err
		}
		wanted.Expires = time.Now().UTC().Add(span)
	}
	draft, err := auth.Draft(wanted)
	if err != nil {
		return NewToken{}, explainInvalid(err)
	}
	detail := "role " + string(draft.Role)
	for _, field := range [][2]string{{"name", draft.Name}, {"user", draft.User}, {"host", draft.Host}, {"group", draft.Group}, {"for", request.For}} {
		if field[1] != "" {
			detail += ", " + field[0] + " " + field[1]
		}
	}
	if err := d.record(ctx, who, tenant, "token.create", draft.ID, detail); err != nil {
		return NewToken{}, err
	}
	token, text, err := d.tokens.Issue(ctx, draft)
	if err != nil {
		return NewToken{}, err
	}
	return NewToken{d.statusOf(token), text}, nil
}

func explainInvalid(err error) error {
	if errors.As(err, new(auth.InvalidError)) {
		return invalid("%v", err)
	}
	return err
}

// findToken takes an id or a whole token, and never repeats a secret.
func (d *Desk) findToken(ctx context.Context, who auth.Token, id string) (auth.Token, error) {
	if err := d.tokens.Sync(ctx); err != nil {
		return auth.Token{}, err
	}
	token, ok := d.tokens.Get(auth.IDOf(id))
	if !ok || !who.Covers(token.Tenant) {
		return auth.Token{}, fmt.Errorf("token %.12q %w", auth.IDOf(id), incident.ErrNotFound)
	}
	return token, nil
}

// RevokeToken ends a token. With machines, it also ends those that an enrolment token made, even if that has ended already.
func (d *Desk) RevokeToken(ctx context.Context, who auth.Token, id string, machines bool) (Revoked, error) {
	token, err := d.findToken(ctx, who, id)
	switch {
	case err != nil:
		return Revoked{}, err
	case machines && token.Role != auth.Enrol:
		return Revoked{}, invalid("only an enrolment token has machines, and this one has the role %s", token.Role)
	case token.ID == who.ID && token.ID == auth.FirstID:
		return Revoked{}, invalid("the first admin token cannot revoke itself: `chainwatch token rotate` replaces it")
	case !token.Revoked.IsZero() && !machines:
		return Revoked{TokenStatus: d.statusOf(token)}, nil
	}
	detail := "name " + token.Name
	if machines {
		detail = "with its machines, " + detail
	}
	if err := d.record(ctx, who, token.Tenant, "token.revoke", token.ID, detail); err != nil {
		return Revoked{}, err
	}
	// The enrolment token goes first, so that the list below stops growing.
	if err := d.tokens.Revoke(ctx, token.ID); err != nil {
		return Revoked{}, err
	}
	token, _ = d.tokens.Get(token.ID)
	revoked := Revoked{TokenStatus: d.statusOf(token)}
	if !machines {
		return revoked, nil
	}
	all, ctx := errgroup.WithContext(ctx)
	all.SetLimit(32)
	for _, made := range d.tokens.List() {
		if made.EnrolledBy == token.ID && made.Revoked.IsZero() {
			revoked.Machines++
			all.Go(func() error { return d.tokens.Revoke(ctx, made.ID) })
		}
	}
	return revoked, all.Wait()
}

// MoveToken puts a machine's token in a group, or with "" in none.
func (d *Desk) MoveToken(ctx context.Context, who auth.Token, id, group string) (TokenStatus, error) {
	token, err := d.findToken(ctx, who, id)
	if err == nil {
		err = explainInvalid(auth.CheckMove(token, group))
	}
	if err == nil && group != token.Group {
		if err = d.record(ctx, who, token.Tenant, "token.move", token.ID, fmt.Sprintf("from group %q to %q, name %s", token.Group, group, token.Name)); err == nil {
			err = d.tokens.Move(ctx, token, group)
		}
	}
	if err != nil {
		return TokenStatus{}, err
	}
	token.Group = group
	return d.statusOf(token), nil
}
