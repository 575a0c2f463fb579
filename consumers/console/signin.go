package console

import (
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/chainwatch/chainwatch/internal/auth"
)

const cookieName = "chainwatch"

// Link returns an address that signs in with the token. Whoever has the link has the token.
func Link(baseURL, token string) string {
	return strings.TrimRight(baseURL, "/") + root + "sign-in?token=" + url.QueryEscape(credential(token))
}

// credential leaves off the redaction key, which a browser has no use for.
func credential(token string) string {
	token, _, _ = strings.Cut(strings.TrimSpace(token), ".")
	return token
}

// signedIn checks the token on every request, so that revoking it ends the visit.
func (c *console) signedIn(needs auth.Role, next func(http.ResponseWriter, *http.Request, auth.Token)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		back := root
		if r.Method == http.MethodGet {
			back = r.URL.RequestURI()
		}
		cookie, err := r.Cookie(cookieName)
		if err != nil {
			c.askForToken(w, back, "")
			return
		}
		switch who, err := c.tokens.Check(r.Context(), cookie.Value); {
		case err != nil:
			c.askForToken(w, back, "Sign in again: "+err.Error()+".")
		case !who.Can(needs):
			c.render(w, http.StatusForbidden, page{template: "problem", Title: "Forbidden", Data: "this needs a token with the role " + string(needs), Who: who})
		default:
			next(w, r, who)
		}
	})
}

func (c *console) askForToken(w http.ResponseWriter, next, problem string) {
	c.render(w, http.StatusUnauthorized, page{template: "sign-in", Title: "Sign in", Data: map[string]string{"Next": next, "Problem": problem}})
}

func (c *console) signIn(w http.ResponseWriter, r *http.Request) {
	token, next := credential(r.FormValue("token")), ownPage(r.FormValue("next"))
	if token == "" {
		c.askForToken(w, next, "")
		return
	}
	switch who, err := c.tokens.Check(r.Context(), token); {
	case err != nil:
		c.askForToken(w, next, "That did not work: "+err.Error()+".")
	case !who.Can(auth.Read):
		c.askForToken(w, next, "That token may only send events. Use one with the role read or admin.")
	default:
		http.SetCookie(w, newCookie(r, token))
		http.Redirect(w, r, next, http.StatusSeeOther)
	}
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
	cookie := newCookie(r, "")
	cookie.MaxAge = -1
	http.SetCookie(w, cookie)
	http.Redirect(w, r, root, http.StatusSeeOther)
}

// newCookie is Lax and not Strict, so that the link in a message opens without a new sign-in.
func newCookie(r *http.Request, token string) *http.Cookie {
	return &http.Cookie{
		Name: cookieName, Value: token, Path: root, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https",
	}
}
