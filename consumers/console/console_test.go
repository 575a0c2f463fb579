package console

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/consumers/internal/oncalltest"
	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/clickhouse/clickhousetest"
	"github.com/chainwatch/chainwatch/schemas"
)

func TestMain(m *testing.M) { clickhousetest.Main(m) }

func start(t *testing.T) (*oncalltest.System, *http.ServeMux) {
	t.Parallel()
	return startAlone(t)
}

func startAlone(t *testing.T) (*oncalltest.System, *http.ServeMux) {
	s, mux := oncalltest.Start(t), http.NewServeMux()
	if err := Mount(mux, s.Desk, s.Tokens, zerolog.New(zerolog.NewTestWriter(t))); err != nil {
		t.Fatal(err)
	}
	return s, mux
}

func TestPagesNeedATokenOfTheTenant(t *testing.T) {
	s, mux := start(t)
	s.Attacks(oncalltest.Attack{Tenant: "acme", Session: "s", Value: "eve@evil.example", Change: func(a *schemas.Alert) { a.Review, a.Group = true, "g" }})
	// visit sends a form, or asks for a page if there is none, as if from a site.
	visit := func(token, path, form, site string) *httptest.ResponseRecorder {
		r, w := httptest.NewRequest(http.MethodGet, root+path, strings.NewReader(form)), httptest.NewRecorder()
		if form != "" {
			r.Method = http.MethodPost
		}
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		r.Header.Set("Sec-Fetch-Site", site)
		r.AddCookie(signInWith(mux, token))
		mux.ServeHTTP(w, r)
		return w
	}
	admin, reader, outsider := s.Token("", "acme", auth.Admin), s.Token("", "acme", auth.Read), s.Token("", "globex", auth.Admin)
	revoked, emitter := s.Token("", "acme", auth.Admin), s.Token("", "acme", auth.Emit)
	if err := s.Tokens.Revoke(t.Context(), revoked); err != nil {
		t.Fatal(err)
	}
	if w := visit(admin, "suppressions", "rule=R1&value=eve%40evil.example&reason=r&for=1h", "same-origin"); w.Code != http.StatusSeeOther {
		t.Fatalf("suppressing gave %d: %s", w.Code, w.Body)
	}
	page := "incidents/" + s.IncidentOf("s").ID
	for path, private := range map[string]string{
		"": "Data sent", "incidents": "Data sent", page: "eve@", "review": "eve@", "campaigns": "eve@",
		"session?tenant=acme&id=s": "eve@", "inventory": "fetch", "suppressions": "eve@",
	} {
		for _, token := range []string{admin, reader, outsider, revoked, emitter, ""} {
			w := visit(token, path, "", "none")
			if shown, allowed := strings.Contains(w.Body.String(), private), token == admin || token == reader; shown != allowed || w.Code >= 500 {
				t.Errorf("/%s gave %d; shown %v, allowed %v", path, w.Code, shown, allowed)
			}
		}
	}
	for _, try := range [][2]string{{reader, "same-origin"}, {outsider, "same-origin"}, {"", "same-origin"}, {admin, "cross-site"}, {admin, "same-site"}} {
		if w := visit(try[0], page+"/triage", "state=false_positive", try[1]); w.Code < 400 || s.IncidentOf("s").State != "open" {
			t.Errorf("a form from %s gave %d", try[1], w.Code)
		}
	}
	if w := visit(admin, page+"/triage", "state=false_positive&from=review", "same-origin"); w.Header().Get("Location") != root+"review" ||
		strings.Contains(visit(admin, "review", "", "none").Body.String(), "eve@") {
		t.Errorf("a verdict gave %d, or left the item in the queue", w.Code)
	}
}

func FuzzSignInLeadsOnlyToTheConsole(f *testing.F) {
	for _, seed := range []string{"/console/review?a=b", "//evil.example/console/x", "/console/../v1", `/\evil.example`, "https://evil.example", "/console/%2e%2e/x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, next string) {
		if got, err := url.Parse(ownPage(next)); err != nil || got.Host != "" || !strings.HasPrefix(got.Path, root) || strings.Contains(got.Path, "/../") {
			t.Errorf("%q leads to %v, %v", next, got, err)
		}
	})
}
