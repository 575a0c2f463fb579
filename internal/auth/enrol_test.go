package auth_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/schemas"
)

func enrol(tokens *auth.Tokens, text, body string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(http.MethodPost, "/v1/enrol", strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+text)
	tokens.EnrolHandler(zerolog.Nop(), nil).ServeHTTP(response, request)
	return response
}

func enrolment(change func(*auth.Token)) auth.Token {
	token := auth.Token{Tenant: "acme", Role: auth.Enrol, Group: "pilot", Expires: time.Now().Add(time.Hour)}
	change(&token)
	return token
}

func TestMachinesEnrolAtOnceUpToTheLimit(t *testing.T) {
	t.Parallel()
	tokens := open(t, bustest.New(t))
	shared := create(t, tokens, enrolment(func(t *auth.Token) { t.Limit = 300 }))
	answers := make([]*httptest.ResponseRecorder, 320)
	var all sync.WaitGroup
	for i := range answers {
		// Each machine asks twice, as after a reinstallation.
		all.Go(func() { answers[i] = enrol(tokens, shared, fmt.Sprintf(`{"user":"u%d","host":"pc"}`, i/2)) })
	}
	all.Wait()
	made := 0
	for i, answer := range answers {
		if answer.Code == http.StatusForbidden && strings.Contains(answer.Body.String(), "limit of 300") {
			continue
		}
		var enrolled schemas.Enrolled
		_ = json.Unmarshal(answer.Body.Bytes(), &enrolled)
		token, err := tokens.Check(t.Context(), enrolled.Token)
		if made++; err != nil || !token.Bound() || token.Name != fmt.Sprintf("u%d@pc", i/2) || token.Tenant != "acme" || token.Group != "pilot" ||
			token.EnrolledBy != auth.IDOf(shared) || token.EnrolledFrom != "192.0.2.1" || !token.Expires.IsZero() {
			t.Fatalf("%d %s gives %+v, %v", answer.Code, answer.Body, token, err)
		}
	}
	if made != 300 {
		t.Errorf("%d machines have enrolled", made)
	}
}

func TestRefusedEnrolmentsNameTheirCause(t *testing.T) {
	t.Parallel()
	tokens := open(t, bustest.New(t))
	with := func(change func(*auth.Token)) string { return create(t, tokens, enrolment(change)) }
	good, revoked := with(func(*auth.Token) {}), with(func(*auth.Token) {})
	if err := tokens.Revoke(t.Context(), revoked); err != nil {
		t.Fatal(err)
	}
	const machine = `{"user":"ann","host":"pc"}`
	for _, c := range []struct {
		token, body string
		status      int
		cause       string
	}{
		{with(func(t *auth.Token) { t.Expires = time.Now().Add(-time.Second) }), machine, 401, "expired"},
		{revoked, machine, 401, "revoked"},
		{good + "x", machine, 401, "not known"},
		{create(t, tokens, auth.Token{Tenant: "acme", Role: auth.Emit}), machine, 403, "role enrol"},
		{create(t, tokens, auth.Token{Tenant: "acme", Role: auth.Admin}), machine, 403, "needs an enrolment token"},
		{with(func(t *auth.Token) { t.User = "bob" }), machine, 403, "for the user"},
		{with(func(t *auth.Token) { t.Host = "mac" }), machine, 403, "for the host"},
		{good, `{"user":"ann"}`, 400, "both a user and a host"},
		{good, `{"user":"ann\u200b","host":"pc"}`, 400, "visible"},
		{good, `{"user":"ann","host":"x@pc"}`, 400, "no @"},
		{good, `{"user":"` + strings.Repeat("a", 9000) + `"}`, 400, "8 KiB"},
	} {
		if got := enrol(tokens, c.token, c.body); got.Code != c.status || !strings.Contains(got.Body.String(), c.cause) {
			t.Errorf("want %d and %q, got %d %s", c.status, c.cause, got.Code, got.Body)
		}
	}
	for _, role := range []auth.Role{auth.Emit, auth.View, auth.Admin} {
		if got := ask(tokens, role, "Bearer "+good); got.Code != http.StatusForbidden || strings.Contains(good, ".") {
			t.Errorf("an enrolment token gets %d as %s, or carries the redaction key", got.Code, role)
		}
	}
}

// Earlier releases take only version 1, and know no user.
func TestOnlyUnboundRowsHaveTheOldVersion(t *testing.T) {
	t.Parallel()
	b := bustest.New(t)
	tokens := open(t, b)
	table, err := b.Table(t.Context(), auth.TokenTable)
	if err != nil {
		t.Fatal(err)
	}
	for _, wanted := range []auth.Token{{Tenant: "acme", Role: auth.Emit, Group: "g"}, {Tenant: "acme", Role: auth.Emit, User: "ann", Host: "pc"}} {
		if row, _ := table.Get(auth.IDOf(create(t, tokens, wanted))); strings.HasPrefix(string(row), `{"v":1,`) == wanted.Bound() {
			t.Errorf("the row is %s", row)
		}
	}
}

func TestMovesAndUsesAreSharedAndUndoNoRevocation(t *testing.T) {
	t.Parallel()
	config, ctx := bustest.NATS(t), t.Context()
	b := bustest.Open(t, config)
	here, there := open(t, b), open(t, bustest.Open(t, config))
	text := create(t, here, auth.Token{Tenant: "acme", Role: auth.Emit, User: "ann", Host: "pc", Group: "old"})
	seen, err := there.Check(ctx, text)
	if err != nil {
		t.Fatal(err)
	}
	bustest.Eventually(t, "the use", func() bool { return time.Since(here.LastUsed(seen.ID)) < time.Hour })
	uses, err := b.Table(ctx, auth.UseTable)
	if err != nil {
		t.Fatal(err)
	}
	_, written := uses.Snapshot()
	for range 100 {
		_, _ = here.Check(ctx, text)
		_, _ = there.Check(ctx, text)
	}
	if err := here.Revoke(ctx, text); err != nil {
		t.Fatal(err)
	}
	if err := there.Move(ctx, seen, "new"); err != nil || here.Sync(ctx) != nil || uses.Sync(ctx) != nil {
		t.Fatal(err)
	}
	if all := here.List(); len(all) != 1 || all[0].Group != "new" || all[0].State() != "revoked" {
		t.Errorf("the tokens are %+v", all)
	}
	if _, now := uses.Snapshot(); now != written {
		t.Error("a use within the same five minutes was written")
	}
}

// The token is checked before the body is read, and a client may take a minute over that.
func TestAnEnrolmentInFlightDoesNotOutlastARevocation(t *testing.T) {
	t.Parallel()
	tokens := open(t, bustest.New(t))
	shared := create(t, tokens, enrolment(func(*auth.Token) {}))
	request, response := httptest.NewRequest(http.MethodPost, "/v1/enrol", strings.NewReader(`{"user":"ann","host":"pc"}`)), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+shared)
	tokens.EnrolHandler(zerolog.Nop(), func(ctx context.Context, by, _ auth.Token) error { return tokens.Revoke(ctx, by.ID) }).ServeHTTP(response, request)
	if response.Code != http.StatusUnauthorized || !strings.Contains(response.Body.String(), "revoked") {
		t.Errorf("got %d", response.Code)
	}
	for _, token := range tokens.List() {
		if token.State() == "active" {
			t.Errorf("%s is still active", token.Name)
		}
	}
}
