package signin

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/audit"
	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/incident"
)

// AttemptLifetime is how long a person may take at the provider.
const AttemptLifetime = 10 * time.Minute

// personPrefix keeps the provider's subjects apart from the ids of tokens.
const personPrefix = "oidc:"

// ErrProvider says that a sign-in failed through no fault of the person's.
var ErrProvider = errors.New("the identity provider does not answer as it should; the server's log has the cause, and tokens still work")

var errNoProvider = errors.New("this console has no identity provider")

// Attempt is the secret of one sign-in at the provider, which only the browser keeps. The state, the nonce and
// PKCE's verifier derive from it, so any console can finish what another began, and a stranger can make us store nothing.
type Attempt string

// State is the parameter of that name, which the provider hands back.
func (a Attempt) State() string    { return derive("state", string(a)) }
func (a Attempt) nonce() string    { return derive("nonce", string(a)) }
func (a Attempt) verifier() string { return derive("verifier", string(a)) }

func (a Attempt) expires() time.Time {
	began, _, _ := strings.Cut(string(a), "-")
	seconds, _ := strconv.ParseInt(began, 10, 64)
	return time.Unix(seconds, 0).Add(AttemptLifetime)
}

// Origin returns the scheme and host that the provider sends browsers back to. It is empty without a provider.
func (s *Service) Origin() string {
	return strings.TrimSuffix(s.config.OIDC.RedirectURL, CallbackPath)
}

// Begin returns the provider's page to send a browser to, and what the browser must bring to Finish.
func (s *Service) Begin(ctx context.Context) (address string, _ Attempt, err error) {
	if s.provider == nil {
		return "", "", errNoProvider
	}
	attempt := Attempt(fmt.Sprintf("%d-%s", time.Now().Unix(), rand.Text()))
	address, err = s.provider.address(ctx, attempt)
	return address, attempt, err
}

// Finish checks the provider's answer, starts a session and returns its id.
func (s *Service) Finish(ctx context.Context, attempt Attempt, answer url.Values, from string) (id string, err error) {
	session, err := s.identify(ctx, attempt, answer)
	if err != nil {
		return "", s.refuse(ctx, auth.Token{ID: session.Owner, Name: session.Name}, from, err)
	}
	who, err := s.person(session)
	if err != nil {
		return "", err
	}
	s.rows.set(attempt.State(), &row{Expires: attempt.expires()})
	return s.start(ctx, who, session, "by OpenID Connect, from "+from)
}

// identify returns a session for a person. With an error it has their name, if that is proven.
func (s *Service) identify(ctx context.Context, attempt Attempt, answer url.Values) (row, error) {
	_, used := s.rows.get(attempt.State())
	switch {
	case s.provider == nil:
		return row{}, errNoProvider
	case attempt == "" || answer.Get("state") != attempt.State():
		return row{}, errors.New("the state belongs to no sign-in that is under way in this browser")
	case used:
		return row{}, errors.New("this sign-in was used before")
	case time.Now().After(attempt.expires()):
		return row{}, fmt.Errorf("the sign-in took longer than %.0f minutes", AttemptLifetime.Minutes())
	case time.Until(attempt.expires()) > 2*AttemptLifetime:
		// The browser could name any time, and the mark of a used answer is kept until then.
		return row{}, errors.New("the sign-in claims to have begun in the future")
	case answer.Has("error"):
		return row{}, fmt.Errorf("the provider refused the sign-in with %.60q", answer.Get("error"))
	case answer.Get("code") == "":
		return row{}, errors.New("the provider's answer has no code")
	}
	found, err := s.provider.redeem(ctx, attempt, answer.Get("code"))
	if err != nil {
		return row{}, err
	}
	oidc := s.config.OIDC
	session := row{Issuer: oidc.Issuer, Owner: personPrefix + found.subject, Name: found.name}
	for _, grant := range oidc.Groups {
		if slices.Contains(found.groups, grant.Group) {
			session.Groups = append(session.Groups, grant.Group)
		}
	}
	switch {
	case len(found.groups) == 0:
		return session, fmt.Errorf("the provider names no group of %s in the claim %q", found.name, oidc.GroupsClaim)
	case len(session.Groups) == 0:
		return session, fmt.Errorf("%s is in no group that has a role here (the provider names %.200s)", found.name, strings.Join(found.groups, ", "))
	}
	session.Tenant = oidc.grants(session.Groups)[0].Tenant
	return session, nil
}

func (s *Service) grants(session row) []Grant {
	if session.Issuer != s.config.OIDC.Issuer {
		return nil
	}
	return s.config.OIDC.grants(session.Groups)
}

func (s *Service) person(session row) (auth.Token, error) {
	for _, grant := range s.grants(session) {
		if grant.Tenant == session.Tenant {
			return auth.Token{ID: session.Owner, Name: session.Name, Tenant: grant.Tenant, Role: grant.Role}, nil
		}
	}
	return auth.Token{}, fmt.Errorf("none of your groups has a role in the tenant %.64q", session.Tenant)
}

// MayHaveTenants reports whether who is a person, on a console whose groups span several tenants.
func (s *Service) MayHaveTenants(who auth.Token) bool {
	return strings.HasPrefix(who.ID, personPrefix) && slices.ContainsFunc(s.config.OIDC.Groups, func(g Grant) bool { return g.tenant() != who.Tenant })
}

// Tenants lists the tenants among which a session may choose, with its role in each.
func (s *Service) Tenants(ctx context.Context, id string) []Grant {
	session, _ := s.session(ctx, id)
	return s.grants(session)
}

// Choose moves a person's session to another of their tenants.
func (s *Service) Choose(ctx context.Context, id, tenant, from string) error {
	session, err := s.session(ctx, id)
	if err != nil {
		return fmt.Errorf("%w: %w", incident.ErrInvalid, err)
	}
	session.Tenant = tenant
	who, err := s.person(session)
	if err != nil {
		return fmt.Errorf("%w: %w", incident.ErrInvalid, err)
	}
	if err := s.audit.Note(ctx, audit.By(who, tenant, "signin.accept", "", "by a change of tenant, from "+from)); err != nil {
		return err
	}
	// Writing the session's own row again could undo a sign-out on another console.
	s.rows.set(choiceOf(id), &row{Expires: session.Expires, Tenant: tenant})
	s.rows.flush(ctx)
	return nil
}
