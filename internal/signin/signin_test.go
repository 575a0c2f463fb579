package signin

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/audit"
	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
)

// console is one process's service.
type console struct {
	*Service
	t *testing.T
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, config bus.Config) console {
	b := bustest.Open(t, config)
	tokens, err := auth.Open(t.Context(), b)
	must(t, err)
	s, err := Open(t.Context(), DefaultConfig(), b, tokens, audit.NewLog(b, zerolog.Nop()), zerolog.Nop())
	must(t, err)
	bustest.Go(t, s.Run)
	return console{s, t}
}

func (c console) token(expires time.Time) string {
	_, text, err := c.tokens.Create(c.t.Context(), auth.Token{Tenant: "acme", Role: auth.Read, Expires: expires})
	must(c.t, err)
	return text
}

func (c console) signIn(token string) string {
	c.t.Helper()
	id, err := c.WithToken(c.t.Context(), token, "")
	must(c.t, err)
	return id
}

// says waits until the session's check gives an error with the text, or with "<nil>" none.
func (c console) says(id, text string) {
	c.t.Helper()
	bustest.Eventually(c.t, text, func() bool {
		_, err := c.Check(c.t.Context(), id)
		return strings.Contains(fmt.Sprint(err), text)
	})
}

func TestASessionIsSharedUntilItEnds(t *testing.T) {
	t.Parallel()
	bustest.Each(t, func(t *testing.T, config bus.Config) {
		one, ctx := open(t, config), t.Context()
		token := one.token(time.Time{})
		id, other := one.signIn(token), one.signIn(token)
		later := open(t, config)
		later.says(id, "<nil>")
		if stored := fmt.Sprintf("%s", later.rows.table.All()); strings.Contains(stored, id) || strings.Contains(stored, token[len(token)-20:]) {
			t.Errorf("the table holds a secret: %s", stored)
		}
		for _, forged := range []string{token, keyOf(id), auth.Fingerprint(token), ""} {
			later.says(forged, "has ended")
		}
		later.End(ctx, id)
		one.says(id, "has ended")
		one.says(other, "<nil>")
		must(t, later.tokens.Revoke(ctx, token))
		one.says(other, "revoked")

		var first string
		issue := func() { must(t, one.tokens.IssueFirst(ctx, func(text string) error { first = text; return nil })) }
		issue()
		id = one.signIn(first)
		issue()
		later.says(id, "replaced")
	})
}

func TestSessionsExpireAndAreSwept(t *testing.T) {
	t.Parallel()
	c := open(t, bustest.NATS(t))
	token := c.token(time.Time{})
	kept := c.signIn(token)
	age := func(id string, created, expires time.Duration) {
		session, _ := c.rows.get(keyOf(id))
		session.Created, session.Expires = session.Created.Add(-created), session.Expires.Add(-expires)
		c.rows.set(keyOf(id), &session)
	}
	old, begunUnderALongerLifetime := c.signIn(token), c.signIn(token)
	age(begunUnderALongerLifetime, c.config.Lifetime, 0)
	c.says(begunUnderALongerLifetime, "expired")
	age(old, 0, c.config.Lifetime)
	if _, err := c.Check(t.Context(), old); err == nil {
		t.Error("an expired session works")
	}
	c.sweep()
	bustest.Eventually(t, "the sweep", func() bool { _, ok := c.rows.table.Get(keyOf(old)); return !ok })
	c.says(kept, "<nil>")

	bustest.Eventually(t, "a sign-in with a token that is about to expire", func() bool {
		var err error
		kept, err = c.WithToken(t.Context(), c.token(time.Now().Add(time.Second)), "")
		return err == nil
	})
	c.says(kept, "the token is expired")
}

func TestOneTokenCannotFillTheTable(t *testing.T) {
	t.Parallel()
	c := open(t, bustest.NATS(t))
	token, other := c.token(time.Time{}), c.signIn(c.token(time.Time{}))
	first, second := c.signIn(token), c.signIn(token)
	for range maxSessions - 1 {
		c.signIn(token)
	}
	c.says(first, "has ended")
	c.says(second, "<nil>")
	c.says(other, "<nil>")
}

func TestSigningInAndOutWhileTheBrokerIsAway(t *testing.T) {
	t.Parallel()
	config := bustest.NATS(t)
	proxy, through := bustest.NATSProxy(t, config)
	cut, other := open(t, through), open(t, config)
	token := cut.token(time.Time{})
	before := cut.signIn(token)
	other.says(before, "<nil>")
	proxy.Down()
	during := cut.signIn(token)
	cut.End(t.Context(), before)
	cut.says(during, "<nil>")
	cut.says(before, "has ended")
	proxy.Up()
	other.says(during, "<nil>")
	other.says(before, "has ended")
}

func TestBadSettingsNameTheCause(t *testing.T) {
	t.Parallel()
	empty := filepath.Join(t.TempDir(), "secret")
	must(t, os.WriteFile(empty, []byte("\n"), 0o600))
	for want, change := range map[string]func(*OIDC){
		"<nil>":           func(*OIDC) {},
		"oidc.issuer":     func(o *OIDC) { o.Issuer = "http://id.example" },
		"client_id":       func(o *OIDC) { o.ClientID = "" },
		"keep one":        func(o *OIDC) { o.ClientSecret, o.ClientSecretFile = "a", "b" },
		"redirect_url":    func(o *OIDC) { o.RedirectURL = "https://cw.example/" },
		"nobody could":    func(o *OIDC) { o.Groups = nil },
		"names no group":  func(o *OIDC) { o.Groups[0].Group = "" },
		`role is "emit"`:  func(o *OIDC) { o.Groups[0].Role = auth.Emit },
		`tenant is "*"`:   func(o *OIDC) { o.Groups[0].Tenant = auth.AnyTenant },
		"secret is empty": func(o *OIDC) { o.ClientSecretFile = empty },
	} {
		config := DefaultConfig()
		o := &config.OIDC
		o.Issuer, o.ClientID, o.RedirectURL, o.Groups = "https://id.example", "cw", "https://cw.example"+CallbackPath, []Grant{{Group: "g", Role: auth.Read}}
		change(o)
		err := config.Validate()
		if err == nil {
			_, err = newProvider(*o, zerolog.Nop())
		}
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
