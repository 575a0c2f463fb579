package console

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/consumers/internal/oncalltest"
	"github.com/chainwatch/chainwatch/internal/audit"
	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/signin"
)

// site is a console with a provider.
type site struct {
	*oncalltest.System
	t        *testing.T
	url      string
	config   signin.Config
	provider *provider
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s, mux := &site{System: oncalltest.Start(t), t: t, config: signin.DefaultConfig()}, http.NewServeMux()
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.url, s.provider = server.URL, newProvider(t, server.URL+signin.CallbackPath)
	o := &s.config.OIDC
	o.Issuer, o.ClientID, o.RedirectURL, o.ClientSecretFile = s.provider.issuer, clientID, s.url+signin.CallbackPath, filepath.Join(t.TempDir(), "secret")
	o.Groups = []signin.Grant{
		{Group: "security", Role: auth.Admin, Tenant: "acme"}, {Group: "desk", Role: auth.Triage, Tenant: "acme"}, {Group: "desk", Role: auth.Read, Tenant: "globex"},
	}
	check(t, os.WriteFile(o.ClientSecretFile, []byte(clientSecret+"\n"), 0o600))
	check(t, s.config.Validate())
	s.provider.down.Store(true)
	check(t, Mount(mux, s.Console(s.config), s.Tokens, zerolog.New(zerolog.NewTestWriter(t))))
	s.provider.down.Store(false)
	return s
}

// another starts a second console on the same bus, with changed settings. Its port differs, and cookies heed no port.
func (s *site) another(change func(*signin.OIDC)) string {
	config, mux := s.config, http.NewServeMux()
	change(&config.OIDC)
	check(s.t, Mount(mux, s.Console(config), s.Tokens, zerolog.Nop()))
	server := httptest.NewServer(mux)
	s.t.Cleanup(server.Close)
	return server.URL
}

// visitor keeps cookies and follows redirects, but stops before the provider's answer reaches the console.
type visitor struct {
	*site
	client *http.Client
}

func (s *site) visitor() visitor {
	jar, _ := cookiejar.New(nil)
	return visitor{s, &http.Client{Jar: jar, CheckRedirect: func(r *http.Request, _ []*http.Request) error {
		if r.URL.Path == signin.CallbackPath {
			return http.ErrUseLastResponse
		}
		return nil
	}}}
}

func (v visitor) cookies() []*http.Cookie {
	return v.client.Jar.Cookies(v.address(v.url + root))
}

// thief has a copy of the visitor's cookies.
func (v visitor) thief() visitor {
	thief := v.visitor()
	thief.client.Jar.SetCookies(v.address(v.url+root), v.cookies())
	return thief
}

func (v visitor) address(text string) *url.URL {
	parsed, err := url.Parse(text)
	check(v.t, err)
	return parsed
}

// sees asks for a page, or sends a form if there is one, and wants a status and a text.
func (v visitor) sees(address string, form url.Values, status int, want string) *http.Response {
	v.t.Helper()
	send := v.client.Get
	if form != nil {
		send = func(address string) (*http.Response, error) { return v.client.PostForm(address, form) }
	}
	response, err := send(address)
	check(v.t, err)
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	if text := html.UnescapeString(string(body)); response.StatusCode != status || !strings.Contains(text, want) {
		v.t.Fatalf("%s gave %d, want %d and %q:\n%s", address, response.StatusCode, status, want, text)
	}
	return response
}

// answer signs in at the provider, and returns the address that it sends the browser back to.
func (v visitor) answer(user string) string {
	v.t.Helper()
	login := v.sees(v.url+root+"oidc/start?next=/console/review", nil, http.StatusOK, "Password").Request.URL
	form := url.Values{"id": {login.Query().Get("authRequestID")}, "username": {user}, "password": {password}}
	return v.sees(v.provider.issuer+login.Path, form, http.StatusFound, "").Header.Get("Location")
}

func (v visitor) refused(answer, cause string) {
	v.t.Helper()
	v.sees(answer, nil, http.StatusUnauthorized, cause)
	v.sees(v.url+root, nil, http.StatusUnauthorized, "Sign in")
}

func TestGroupsGiveRolesAndTenants(t *testing.T) {
	s := newSite(t)
	s.Attacks(oncalltest.Attack{Tenant: "globex", Session: "s", Value: "eve@evil.example"})
	ofGlobex := s.url + root + "incidents/" + s.IncidentOf("s").ID
	for user, want := range map[string]string{
		"ann+desk+security": `admin">ann@corp.example`, "tom+other+desk": `triage">tom@corp.example`,
		"terse+security": `admin">terse@corp.example`, "unchecked+desk": `triage">unchecked+desk`,
	} {
		v := s.visitor()
		if page := v.sees(v.answer(user), nil, http.StatusOK, want); page.Request.URL.Path != root+"review" || len(v.cookies()) != 1 {
			t.Errorf("%s came to %s, with the cookies %v", user, page.Request.URL, v.cookies())
		}
	}
	v := s.visitor()
	v.refused(v.answer("sam+sales+Security"), "sam@corp.example is in no group that has a role here (the provider names sales, Security)")
	v.refused(v.answer("sam"), `no group of sam@corp.example in the claim "groups"`)

	oneTab, otherTab := v.answer("ann+security"), v.answer("tom+desk")
	v.sees(oneTab, nil, http.StatusOK, "ann@")
	v.sees(s.url+root+"tenant", url.Values{"tenant": {"globex"}}, http.StatusBadRequest, "none of your groups")
	ann := v.thief()
	v.sees(strings.Replace(otherTab, s.url, s.another(func(*signin.OIDC) {}), 1), nil, http.StatusOK, "tom@")
	ann.sees(s.url+root, nil, http.StatusUnauthorized, "has ended")
	v.sees(ofGlobex, nil, http.StatusNotFound, "another of your tenants")
	v.sees(s.url+root+"tenant", url.Values{"tenant": {"globex"}, "next": {ofGlobex}}, http.StatusOK, "eve@evil.example")
	v.sees(ofGlobex+"/triage", url.Values{"state": {"open"}}, http.StatusForbidden, "you have read")
	v.sees(s.another(func(o *signin.OIDC) { o.Groups = o.Groups[:2] })+root, nil, http.StatusUnauthorized, "none of your groups")
	v.sees(s.another(func(o *signin.OIDC) { o.Issuer += "/other" })+root, nil, http.StatusUnauthorized, "none of your groups")
}

func TestAForgedOrReplayedSignInIsRefused(t *testing.T) {
	s := newSite(t)
	const user = "ann+security"
	p, v := s.provider, s.visitor()
	with := func(answer, name, value string) string {
		address := v.address(answer)
		query := address.Query()
		query.Set(name, value)
		address.RawQuery = query.Encode()
		return address.String()
	}
	code := func(answer string) string { return v.address(answer).Query().Get("code") }

	v.refused(s.visitor().answer(user), "no sign-in that is under way in this browser")
	answer := v.answer(user)
	v.refused(with(answer, "state", v.address(answer).Query().Get("state")+"0"), "no sign-in that is under way")
	v.refused(with(answer, "state", "\"\n;"), "no sign-in that is under way")
	v.refused(with(v.answer(user), "code", "made-up"), `refused the code with "invalid_grant"`)
	v.refused(with(v.answer(user), "code", ""), "has no code")
	v.refused(with(v.answer(user), "error", "access_denied"), `refused the sign-in with "access_denied"`)
	// PKCE: a stolen code is no use in the thief's own attempt.
	v.refused(with(v.answer(user), "code", code(s.visitor().answer(user))), `refused the code with "invalid_grant"`)
	v.refused(strings.Replace(v.answer(user), s.url, s.another(func(o *signin.OIDC) { o.ClientSecretFile, o.ClientSecret = "", "wrong" }), 1), "client_id and secret")

	for cause, began := range map[string]time.Duration{"longer than 10 minutes": -signin.AttemptLifetime - time.Second, "in the future": time.Hour} {
		odd := signin.Attempt(fmt.Sprint(time.Now().Add(began).Unix(), "-secret"))
		v.client.Jar.SetCookies(v.address(s.url+root), []*http.Cookie{{Name: attemptCookie(odd.State()), Value: string(odd) + ".", Path: root}})
		v.refused(with(answer, "state", odd.State()), cause)
	}

	// The changes below are all that is wrong with those tokens: without any, one is accepted.
	var earlier string
	p.forge.Store(new(func(token string) string { earlier = token; return p.resign(t, p.key.Key(), nil)(token) }))
	honest := s.visitor()
	answer = honest.answer(user)
	thief := honest.thief()
	honest.sees(answer, nil, http.StatusOK, "ann@")
	thief.refused(answer, "was used before")
	p.forge.Store(nil)
	v.refused(with(v.answer(user), "code", code(answer)), "refused the code")

	wrongKey, err := rsa.GenerateKey(rand.Reader, 2048)
	check(t, err)
	claims := func(name string, value any) func(string) string {
		return p.resign(t, p.key.Key(), map[string]any{name: value})
	}
	forgeries := []struct {
		cause string
		forge func(string) string
	}{
		{"failed to verify id token signature", p.resign(t, wrongKey, nil)},
		{"expected audience", claims("aud", "other")},
		{"issued to another client", claims("azp", "other")},
		{"different provider", claims("iss", "https://id.example")},
		{"nonce of another sign-in", claims("nonce", "")},
		{"nonce of another sign-in", func(string) string { return earlier }},
		{"token is expired", claims("exp", time.Now().Add(-time.Minute).Unix())},
		{"no valid subject", claims("sub", "")},
		{"sent no ID token", func(string) string { return "" }},
		{"ID token is not valid", func(token string) string {
			return base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + strings.Split(token, ".")[1] + "."
		}},
	}
	for _, forgery := range forgeries {
		p.forge.Store(&forgery.forge)
		v.refused(v.answer(user), forgery.cause)
	}
	entries := s.Audited()
	for _, forgery := range forgeries {
		if !slices.ContainsFunc(entries, func(e audit.Entry) bool {
			return e.Action == "signin.refuse" && strings.Contains(e.Detail, forgery.cause)
		}) {
			t.Errorf("the audit log lacks %q", forgery.cause)
		}
	}
	if all := fmt.Sprint(entries); strings.Count(all, "signin.accept") != 1 || strings.Contains(all, code(answer)) || strings.Contains(all, "eyJ") {
		t.Errorf("the audit log has a sign-in too many, or a secret: %s", all)
	}
}

func TestTokensWorkWhileTheProviderIsDown(t *testing.T) {
	s := newSite(t)
	s.provider.down.Store(true)
	v, token := s.visitor(), s.Token("ann", "acme", auth.Admin)
	v.sees(s.url+root+"oidc/start", nil, http.StatusServiceUnavailable, "tokens still work")
	v.refused(Link(s.url, token[:20]), "not known")
	v.refused(Link(s.url, s.Token("bot", "acme", auth.Emit)), "has the role emit")
	v.sees(Link(s.url, token), nil, http.StatusOK, "ann")
	thief := v.thief()
	thief.sees(s.url+root, nil, http.StatusOK, "ann")
	if _, err := s.Tokens.Check(t.Context(), v.cookies()[0].Value); err == nil {
		t.Error("the cookie is a token")
	}
	v.sees(s.url+root+"sign-out", url.Values{}, http.StatusUnauthorized, "Sign in")
	thief.sees(s.url+root, nil, http.StatusUnauthorized, "has ended")
	check(t, s.Tokens.Revoke(t.Context(), token))
	v.refused(Link(s.url, token), "revoked")
	var got []string
	for _, entry := range s.Audited() {
		got = append(got, entry.Tenant+" "+entry.Actor+" "+entry.Action)
	}
	if want := []string{"*  signin.refuse", "acme bot signin.refuse", "acme ann signin.accept", "acme ann signin.end", "acme ann signin.refuse"}; !slices.Equal(got, want) {
		t.Errorf("the audit log has %q", got)
	}

	s.provider.down.Store(false)
	answer := v.answer("ann+security")
	s.provider.down.Store(true)
	v.sees(answer, nil, http.StatusServiceUnavailable, "does not answer")
	s.provider.down.Store(false)
	v.sees(v.answer("ann+security"), nil, http.StatusOK, "ann@")
}

func TestBrowserSignsInAtTheProvider(t *testing.T) {
	s := newSite(t)
	detect(t, s.System, "planted/mail-followed", "7c1e42d09b3a")
	found, b := s.IncidentOf("7c1e42d09b3a"), newBrowser(t)
	signIn := func(user string) {
		b.do(chromedp.Navigate(s.url + root + "incidents/" + found.ID))
		b.shoot("sign-in-provider")
		b.enter(`#provider`)
		b.tabTo(`#username`)
		b.do(chromedp.KeyEvent(user + "\t" + password))
		b.enter(`button`)
	}
	signIn("tom+desk")
	b.sees("tom@corp.example", "Content is hidden", found.Title, found.Lead().Rule, found.Lead().Tool, "exfiltration")
	if strings.Contains(b.ask(`document.body.textContent`), found.Lead().Evidence.Value) || b.ask(`document.cookie`) != "" {
		t.Error("the page shows the value, or a script could read a cookie")
	}
	b.enter(`button[value=true_positive]`)
	b.sees("true positive by tom@corp.example")
	b.shoot("triage-role")
	b.enter(`header form a`)
	b.shoot("tenants")
	b.tabTo(`header button`)
	if _, err := chromedp.RunResponse(b.ctx, chromedp.KeyEvent("\r")); err != nil {
		t.Fatal(err)
	}

	signIn("ann+security")
	b.sees(found.Lead().Evidence.Value)
	s.Audited()
	b.enter(`aside a[href*=audit]`)
	b.sees("tom@corp.example", "incident.triage", "true_positive", "incident.read")
	b.enter(`nav a[href$=audit]`)
	b.sees("signin.end", "session.read", "7c1e42d09b3a")
	b.shoot("audit")
	b.do(chromedp.EmulateViewport(360, 740))
	b.shoot("phone")
	if b.ask(`document.documentElement.scrollWidth <= 360 && [...document.querySelectorAll("header a, header button")].every(a => a.getBoundingClientRect().right <= 360)`) != "true" {
		t.Error("the menu does not fit a phone")
	}
}
