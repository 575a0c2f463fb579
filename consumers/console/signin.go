package console

import (
	"cmp"
	"encoding/base64"
	"errors"
	"net"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/chainwatch/chainwatch/internal/audit"
	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/signin"
)

const (
	cookieName = "chainwatch"
	// maxNext keeps the way back within the size of a cookie.
	maxNext = 2000
)

// Link returns an address that signs in with the token. Whoever has the link has the token.
func Link(baseURL, token string) string {
	return strings.TrimRight(baseURL, "/") + root + "sign-in?token=" + url.QueryEscape(credential(token))
}

// credential leaves off the redaction key, which a browser has no use for.
func credential(token string) string {
	token, _, _ = strings.Cut(strings.TrimSpace(token), ".")
	return token
}

func (c *console) mountSignIn(routes *http.ServeMux) {
	routes.HandleFunc("GET "+root+"sign-in", c.signIn)
	routes.HandleFunc("POST "+root+"sign-in", c.signIn)
	routes.HandleFunc("POST "+root+"sign-out", c.signOut)
	// A link leads here and not a form, which form-action would keep from being redirected to the provider.
	routes.HandleFunc("GET "+root+"oidc/start", c.toProvider)
	routes.HandleFunc("GET "+signin.CallbackPath, c.fromProvider)
	routes.Handle("GET "+root+"tenant", c.view(auth.View, c.tenants))
	routes.Handle("POST "+root+"tenant", c.action(auth.View, c.chooseTenant))
}

// signedIn checks the session and its token on every request, so that revoking that ends the visit.
func (c *console) signedIn(needs auth.Role, next func(http.ResponseWriter, *http.Request, auth.Token)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, problem := cookieValue(r, cookieName), ""
		var who auth.Token
		if id != "" {
			var err error
			if who, err = c.desk.SignIn().Check(r.Context(), id); err != nil {
				id, problem = "", "Sign in again: "+err.Error()
			} else if who.Can(needs) {
				next(w, r, who)
				return
			}
		}
		back := root
		if r.Method == http.MethodGet {
			back = withoutSearchTerms(*r.URL)
		} else if r.Pattern == triageRoute || r.Pattern == triageAllRoute {
			back = c.keepDraft(w, r)
			problem = cmp.Or(problem, "Sign in again") + ". Nothing was saved, and any note is kept for you"
		}
		if id == "" {
			c.askToSignIn(w, http.StatusUnauthorized, back, problem)
			return
		}
		text := "this needs the role " + string(needs) + ", and you have " + string(who.Role)
		c.render(w, http.StatusForbidden, page{template: "problem", Title: "Forbidden", Data: text, Who: who})
	})
}

// withoutSearchTerms keeps what may be a pasted secret out of the sign-in page, and from the identity provider.
func withoutSearchTerms(address url.URL) string {
	if address.Path == root+"search" {
		query := address.Query()
		query.Del("q")
		query.Del("value")
		query.Del("text")
		address.RawQuery = query.Encode()
	}
	return address.RequestURI()
}

func (c *console) askToSignIn(w http.ResponseWriter, status int, next, problem string) {
	data := map[string]string{"Next": next, "Problem": problem}
	// The attempt's cookie must be set for the host that the provider returns to, by whatever name the console was reached.
	if origin := c.desk.SignIn().Origin(); origin != "" {
		data["Provider"] = origin + root + "oidc/start?next=" + url.QueryEscape(next)
	}
	c.render(w, status, page{template: "sign-in", Title: "Sign in", Data: data})
}

func (c *console) refuse(w http.ResponseWriter, next string, err error) {
	status := http.StatusUnauthorized
	if errors.Is(err, signin.ErrProvider) || errors.Is(err, audit.ErrFull) {
		status = http.StatusServiceUnavailable
	}
	c.askToSignIn(w, status, next, "That did not work: "+err.Error())
}

// admit gives the browser its new session, and ends the one that it had.
func (c *console) admit(w http.ResponseWriter, r *http.Request, id, next string) {
	if old := cookieValue(r, cookieName); old != "" {
		c.desk.SignIn().End(r.Context(), old)
	}
	http.SetCookie(w, c.newCookie(r, cookieName, id, 0))
	http.Redirect(w, r, next, http.StatusSeeOther)
}

func (c *console) signIn(w http.ResponseWriter, r *http.Request) {
	token, next := credential(r.FormValue("token")), ownPage(r.FormValue("next"))
	if token == "" {
		c.askToSignIn(w, http.StatusUnauthorized, next, "")
		return
	}
	id, err := c.desk.SignIn().WithToken(r.Context(), token, peer(r))
	if err != nil {
		c.refuse(w, next, err)
		return
	}
	c.admit(w, r, id, next)
}

// attemptCookie has a name for each attempt, so that several tabs can sign in at once.
func attemptCookie(state string) string { return cookieName + "-" + state[:min(len(state), 12)] }

func (c *console) toProvider(w http.ResponseWriter, r *http.Request) {
	next := ownPage(r.FormValue("next"))
	address, attempt, err := c.desk.SignIn().Begin(r.Context())
	if err != nil {
		c.refuse(w, next, err)
		return
	}
	if len(next) > maxNext {
		next = root
	}
	value := string(attempt) + "." + base64.RawURLEncoding.EncodeToString([]byte(next))
	http.SetCookie(w, c.newCookie(r, attemptCookie(attempt.State()), value, int(signin.AttemptLifetime.Seconds())))
	http.Redirect(w, r, address, http.StatusSeeOther)
}

func (c *console) fromProvider(w http.ResponseWriter, r *http.Request) {
	answer := r.URL.Query()
	name := attemptCookie(answer.Get("state"))
	attempt, encoded, begun := strings.Cut(cookieValue(r, name), ".")
	if begun {
		http.SetCookie(w, c.newCookie(r, name, "", -1))
	}
	back, _ := base64.RawURLEncoding.DecodeString(encoded)
	next := ownPage(string(back))
	id, err := c.desk.SignIn().Finish(r.Context(), signin.Attempt(attempt), answer, peer(r))
	if err != nil {
		c.refuse(w, next, err)
		return
	}
	c.admit(w, r, id, next)
}

// ownPage keeps the way back from the sign-in form inside the console.
func ownPage(address string) string {
	parsed, err := url.Parse(address)
	if err != nil || !strings.HasPrefix(path.Clean(parsed.Path), root) {
		return root
	}
	return (&url.URL{Path: path.Clean(parsed.Path), RawQuery: parsed.RawQuery}).String()
}

func (c *console) signOut(w http.ResponseWriter, r *http.Request) {
	if id := cookieValue(r, cookieName); id != "" {
		c.desk.SignIn().End(r.Context(), id)
	}
	http.SetCookie(w, c.newCookie(r, cookieName, "", -1))
	http.Redirect(w, r, root, http.StatusSeeOther)
}

func (c *console) tenants(r *http.Request, _ auth.Token) (page, error) {
	return page{template: "tenant", Title: "Your tenants", Data: map[string]any{
		"Grants": c.desk.SignIn().Tenants(r.Context(), cookieValue(r, cookieName)), "Next": ownPage(r.Referer()),
	}}, nil
}

func (c *console) chooseTenant(r *http.Request, _ auth.Token) (string, error) {
	err := c.desk.SignIn().Choose(r.Context(), cookieValue(r, cookieName), r.PostFormValue("tenant"), peer(r))
	return strings.TrimPrefix(ownPage(r.PostFormValue("next")), root), err
}

func cookieValue(r *http.Request, name string) string {
	if cookie, err := r.Cookie(name); err == nil {
		return cookie.Value
	}
	return ""
}

// newCookie is Lax and not Strict, so that it comes along with the link in a message, and back from the provider.
func (c *console) newCookie(r *http.Request, name, value string, maxAge int) *http.Cookie {
	return &http.Cookie{
		Name: name, Value: value, MaxAge: maxAge, Path: root, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" || c.desk.SignIn().Origin() == "https://"+r.Host,
	}
}

// peer is the address of the connection. A header that names another could be made up.
func peer(r *http.Request) string {
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	return host
}
