// Package signin lets people into the console, with a token or by OpenID Connect, and keeps their sessions.
// A session's id is random, and only its hash is kept, in a table on the bus that all consoles share.
package signin

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/audit"
	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/pause"
)

const (
	// maxSessions is how many sessions a token or a person may have. One more ends the oldest.
	maxSessions = 100
	sweepEvery  = time.Minute
)

var errEnded = errors.New("the session has ended")

// Service is safe for concurrent use. Its errors may be shown to whoever tries to sign in.
type Service struct {
	config Config
	rows   *rows
	tokens *auth.Tokens
	audit  *audit.Log
	// provider is nil without OpenID Connect.
	provider *provider
}

// Open loads the sessions. It does not ask the provider, which may be down. The caller must start Run.
func Open(ctx context.Context, config Config, b *bus.Bus, tokens *auth.Tokens, trail *audit.Log, log zerolog.Logger) (*Service, error) {
	table, err := b.Table(ctx, Table)
	if err != nil {
		return nil, err
	}
	s := &Service{config: config, rows: newRows(table), tokens: tokens, audit: trail}
	if config.OIDC.Issuer != "" {
		if s.provider, err = newProvider(config.OIDC, log); err != nil {
			return nil, fmt.Errorf("sign_in.oidc.%w", err)
		}
	}
	return s, nil
}

// Run deletes expired rows, and writes what the broker did not take at first, until ctx ends.
func (s *Service) Run(ctx context.Context) error {
	for swept := (time.Time{}); pause.For(ctx, time.Second); s.rows.flush(ctx) {
		if time.Since(swept) >= sweepEvery {
			swept = time.Now()
			s.sweep()
		}
	}
	s.rows.flush(ctx)
	return nil
}

func (s *Service) sweep() {
	for key, found := range s.rows.all() {
		if time.Now().After(found.Expires) {
			s.rows.set(key, nil)
		}
	}
}

// derive makes of one secret several values, none of which gives it or another away.
func derive(purpose, secret string) string {
	sum := sha256.Sum256([]byte(purpose + ":" + secret))
	return hex.EncodeToString(sum[:])
}

func keyOf(id string) string    { return derive("session", id) }
func choiceOf(id string) string { return derive("choice", id) }

// WithToken starts a session that lasts no longer than the token, and returns its id. from is the browser's address.
func (s *Service) WithToken(ctx context.Context, text, from string) (id string, err error) {
	who, err := s.tokens.Check(ctx, text)
	if err != nil {
		who = s.tokens.Holder(text)
	} else if !who.Can(auth.View) {
		err = fmt.Errorf("the token has the role %s, and the console needs read, triage or admin", who.Role)
	}
	if err != nil {
		return "", s.refuse(ctx, who, from, err)
	}
	return s.start(ctx, who, row{Fingerprint: auth.Fingerprint(text)}, "with a token, from "+from)
}

func (s *Service) refuse(ctx context.Context, who auth.Token, from string, cause error) error {
	tenant := cmp.Or(who.Tenant, auth.AnyTenant)
	s.audit.NoteRefusal(ctx, audit.By(who, tenant, "signin.refuse", "", fmt.Sprintf("from %s: %v", from, cause)))
	return cause
}

func (s *Service) start(ctx context.Context, who auth.Token, session row, how string) (id string, err error) {
	if err := s.audit.Note(ctx, audit.By(who, who.Tenant, "signin.accept", "", how)); err != nil {
		return "", err
	}
	var own []string
	all := s.rows.all()
	for key, other := range all {
		if other.Owner == who.ID {
			own = append(own, key)
		}
	}
	slices.SortFunc(own, func(a, b string) int { return all[b].Created.Compare(all[a].Created) })
	for _, key := range own[min(len(own), maxSessions-1):] {
		s.rows.set(key, nil)
	}
	id, session.Owner, session.Created = rand.Text(), who.ID, time.Now().UTC()
	session.Expires = session.Created.Add(s.config.Lifetime)
	s.rows.set(keyOf(id), &session)
	s.rows.flush(ctx)
	return id, nil
}

// Check returns who has a session, with the rights that they have now.
func (s *Service) Check(ctx context.Context, id string) (auth.Token, error) {
	session, err := s.session(ctx, id)
	if err != nil {
		return auth.Token{}, err
	}
	if session.Issuer != "" {
		return s.person(session)
	}
	return s.tokens.Recheck(session.Owner, session.Fingerprint)
}

func (s *Service) session(ctx context.Context, id string) (row, error) {
	session, ok := s.rows.find(ctx, keyOf(id))
	switch {
	case !ok:
		return row{}, errEnded
	case time.Now().After(session.Expires) || time.Since(session.Created) > s.config.Lifetime:
		return row{}, errors.New("the session has expired")
	}
	if choice, ok := s.rows.get(choiceOf(id)); ok {
		session.Tenant = choice.Tenant
	}
	return session, nil
}

// End ends a session, if there is one with the id.
func (s *Service) End(ctx context.Context, id string) {
	who, err := s.Check(ctx, id)
	if errors.Is(err, errEnded) {
		return
	}
	s.rows.set(keyOf(id), nil)
	s.rows.flush(ctx)
	if err == nil {
		_ = s.audit.Note(ctx, audit.By(who, who.Tenant, "signin.end", "", "")) // A full queue must not keep anyone signed in.
	}
}
