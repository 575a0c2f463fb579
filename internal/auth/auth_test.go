package auth_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
)

func open(t *testing.T, b *bus.Bus) *auth.Tokens {
	t.Helper()
	tokens, err := auth.Open(t.Context(), b)
	if err != nil {
		t.Fatal(err)
	}
	return tokens
}

func create(t *testing.T, tokens *auth.Tokens, wanted auth.Token) string {
	t.Helper()
	_, text, err := tokens.Create(t.Context(), wanted)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func ask(tokens *auth.Tokens, role auth.Role, header string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
	request.Header.Set("Authorization", header)
	tokens.Require(role, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, auth.From(r.Context()).Tenant)
	})).ServeHTTP(response, request)
	return response
}

func TestRoles(t *testing.T) {
	tokens := open(t, bustest.New(t))
	roles := []auth.Role{auth.Emit, auth.Read, auth.Admin}
	for has, want := range map[auth.Role][]int{auth.Emit: {200, 403, 403}, auth.Read: {403, 200, 403}, auth.Admin: {200, 200, 200}} {
		text := create(t, tokens, auth.Token{Tenant: "acme", Role: has})
		for i, needed := range roles {
			if got := ask(tokens, needed, "bearer "+text); got.Code != want[i] || got.Code == 200 && got.Body.String() != "acme" {
				t.Errorf("%s where %s is needed: %d %s", has, needed, got.Code, got.Body)
			}
		}
		if carries := strings.HasSuffix(text, "."+string(tokens.RedactionKey("acme"))); carries != (has != auth.Read) {
			t.Errorf("%s carries the redaction key: %v", has, carries)
		}
	}
	for _, wanted := range []auth.Token{{Tenant: auth.AnyTenant, Role: auth.Admin}, {Role: auth.Emit}, {Tenant: "acme", Role: "root"}} {
		if _, _, err := tokens.Create(t.Context(), wanted); err == nil {
			t.Errorf("%+v was issued", wanted)
		}
	}
}

func TestBadTokensAreRefused(t *testing.T) {
	tokens := open(t, bustest.New(t))
	good := create(t, tokens, auth.Token{Tenant: "acme", Role: auth.Read})
	expired := create(t, tokens, auth.Token{Tenant: "acme", Role: auth.Read, Expires: time.Now().Add(-time.Second)})
	for _, header := range []string{"", "Bearer", "Bearer ", good, "Basic " + good, "Bearer " + good[:len(good)-1], "Bearer " + good[:13], "Bearer " + expired} {
		if got := ask(tokens, auth.Read, header); got.Code != http.StatusUnauthorized {
			t.Errorf("%q: %d", header, got.Code)
		}
	}
}

func TestOtherProcessesFollow(t *testing.T) {
	config := bustest.NATS(t)
	b := bustest.Open(t, config)
	here, there := open(t, b), open(t, bustest.Open(t, config))
	text := create(t, here, auth.Token{Tenant: "acme", Role: auth.Emit})
	if _, err := there.Check(t.Context(), text); err != nil {
		t.Fatal(err)
	}
	if key := string(there.RedactionKey("acme")); key != string(here.RedactionKey("acme")) || key == string(here.RedactionKey("other")) {
		t.Error("the redaction key must be the same in every process, and differ between tenants")
	}
	table, err := b.Table(t.Context(), "tokens")
	if err != nil {
		t.Fatal(err)
	}
	if row, _ := table.Get(here.List()[0].ID); len(row) == 0 || strings.Contains(string(row), text[14:40]) {
		t.Errorf("the stored row is %s", row)
	}
	if err := here.Revoke(t.Context(), text); err != nil {
		t.Fatal(err)
	}
	bustest.Eventually(t, "the revocation", func() bool { return ask(there, auth.Emit, "Bearer "+text).Code == http.StatusUnauthorized })
}

func TestThereIsOneFirstToken(t *testing.T) {
	tokens, ctx := open(t, bustest.New(t)), t.Context()
	failure := tokens.IssueFirst(ctx, func(string) error { return errors.New("disk full") })
	if has, err := tokens.HasFirst(ctx); failure == nil || has || err != nil {
		t.Fatal("a token that nobody holds was issued")
	}
	var texts []string
	for range 2 {
		if err := tokens.IssueFirst(ctx, func(text string) error { texts = append(texts, text); return nil }); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := tokens.Check(ctx, texts[0]); err == nil {
		t.Error("the replaced token still works")
	}
	if token, err := tokens.Check(ctx, texts[1]); err != nil || !token.Covers("anyone") {
		t.Errorf("got %+v, %v", token, err)
	}
}
