package console

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/consumers/api"
	"github.com/chainwatch/chainwatch/consumers/internal/oncalltest"
	"github.com/chainwatch/chainwatch/internal/audit"
	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/clickhouse/clickhousetest"
	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/schemas"
)

// visitWith sends a form, or asks for a page if there is none. A path that starts with a slash is the API's.
func visitWith(mux *http.ServeMux, token, path, form string) *httptest.ResponseRecorder {
	if !strings.HasPrefix(path, "/") {
		path = root + path
	}
	r, w := httptest.NewRequest(http.MethodGet, path, strings.NewReader(form)), httptest.NewRecorder()
	if form != "" {
		r.Method = http.MethodPost
	}
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	r.Header.Set("Authorization", "Bearer "+token)
	if strings.HasPrefix(path, root) {
		r.AddCookie(signInWith(mux, token))
	}
	mux.ServeHTTP(w, r)
	return w
}

// signInWith returns the cookie that a token's link gives, which is empty after a refusal.
func signInWith(mux *http.ServeMux, token string) *http.Cookie {
	w := httptest.NewRecorder()
	mux.ServeHTTP(w, httptest.NewRequest(http.MethodGet, Link("", token), nil))
	return append(w.Result().Cookies(), &http.Cookie{Name: cookieName})[0]
}

func TestEveryRouteAnswersWhileClickHouseHangs(t *testing.T) {
	s, _ := start(t)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	// The system takes connections for a listener that never accepts them.
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	defer silent.Close()
	db, err := clickhouse.Open(clickhouse.Config{DSN: "clickhouse://" + silent.Addr().String() + "?dial_timeout=1h"})
	must(err)
	d, err := desk.Open(t.Context(), s.Bus, db)
	must(err)
	mux := http.NewServeMux()
	must(Mount(mux, d, s.Tokens, zerolog.Nop()))
	api.Mount(mux, d, s.Tokens, zerolog.Nop())
	s.Attacks(oncalltest.Attack{Tenant: "acme", Session: "s", Value: "eve@evil.example"})
	id, admin, outsider := s.IncidentOf("s").ID, s.Token("", "acme", auth.Admin), s.Token("", "globex", auth.Read)

	const away, unavailable = "ClickHouse does not answer", http.StatusServiceUnavailable
	var visits sync.WaitGroup
	visit := func(token, path, form string, status int, wanted ...string) {
		visits.Go(func() {
			w := visitWith(mux, token, path, form)
			if w.Code != status {
				t.Errorf("%s gave %d", path, w.Code)
			}
			for _, want := range wanted {
				if !strings.Contains(w.Body.String(), want) {
					t.Errorf("%s lacks %q", path, want)
				}
			}
		})
	}
	visit(admin, "", "", unavailable, away, id)
	visit(admin, "incidents?severity=critical", "", unavailable, away, id)
	visit(outsider, "incidents", "", unavailable, away, "knows of none")
	visit(admin, "review", "", unavailable, away, "knows of none")
	visit(admin, "campaigns", "", unavailable, away, "knows of none")
	visit(admin, "incidents/"+id, "", http.StatusOK, away, "eve@evil.example")
	visit(admin, "incidents/"+id+"/triage", "state=acknowledged", http.StatusSeeOther)
	visit(admin, "suppressions", "", http.StatusOK)
	visit(admin, "/v1/incidents/"+id, "", http.StatusOK)
	for _, path := range []string{
		"session?id=s&event=e", "session/row?id=s&call=1", "/v1/session?id=s&page=2", "/v1/session/row?id=s&call=1",
		"session?id=s", "search?q=evil.example", "/v1/sessions?q=evil.example", "inventory", "incidents/0123456789abcdef",
		"/v1/incidents", "/v1/incidents/0123456789abcdef", "/v1/session?id=s", "/v1/session/events?id=s", "/v1/labels", "/v1/summary", "/v1/inventory",
	} {
		visit(admin, path, "", unavailable, away)
	}
	visits.Wait()
}

func TestASessionCanBeReadWhileTheBrokerIsAway(t *testing.T) {
	t.Parallel()
	proxy, config := bustest.NATSProxy(t, bustest.NATS(t))
	ctx, b, db, mux := t.Context(), bustest.Open(t, config), clickhousetest.New(t), http.NewServeMux()
	d, err := desk.Open(ctx, b, db)
	check(t, err)
	tokens, err := auth.Open(ctx, b)
	check(t, err)
	_, token, err := tokens.Create(ctx, auth.Token{Name: "ann", Tenant: "acme", Role: auth.Read})
	check(t, err)
	var logged strings.Builder
	d.SetAccess(audit.NewLog(b, zerolog.New(&logged)), d.SignIn())
	check(t, Mount(mux, d, tokens, zerolog.Nop()))
	check(t, db.InsertEvents(ctx, []clickhouse.Logged[schemas.Event]{{Record: schemas.Event{
		Tenant: "acme", Session: "s", ID: "e", Kind: schemas.KindPrompt, Text: "Sum up the news", Received: time.Now(),
	}}}))
	proxy.Down()
	if w := visitWith(mux, token, "session?id=s", ""); !strings.Contains(w.Body.String(), "Sum up the news") {
		t.Errorf("%d: %s", w.Code, w.Body)
	}
	if !strings.Contains(logged.String(), `"action":"session.read","subject":"s"`) {
		t.Errorf("the process's log has %q", logged.String())
	}
}
