package console

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/incident"
)

// tokensShown bounds the rows of the page.
const tokensShown = 500

func (c *console) mountTokens(routes *http.ServeMux) {
	routes.Handle("GET "+root+"tokens", c.view(auth.Admin, c.listTokens))
	// The answer to the form holds the text, so that no URL ever does.
	routes.Handle("POST "+root+"tokens", c.view(auth.Admin, c.createToken))
	routes.Handle("POST "+root+"tokens/{id}/revoke", c.action(auth.Admin, func(r *http.Request, who auth.Token) (string, error) {
		_, err := c.desk.RevokeToken(r.Context(), who, r.PathValue("id"), r.PostFormValue("machines") == "true")
		return backToTokens(r), err
	}))
	routes.Handle("POST "+root+"tokens/{id}/group", c.action(auth.Admin, func(r *http.Request, who auth.Token) (string, error) {
		moved, err := c.desk.MoveToken(r.Context(), who, r.PathValue("id"), strings.TrimSpace(r.PostFormValue("group")))
		return backToTokens(r) + "#" + moved.ID, err
	}))
}

// tokensView is the list with the filter that chose it.
type tokensView struct {
	Search, Show string
	Tokens       []desk.TokenStatus
	// Matching counts the tokens that pass the filter, and Duplicates all that are duplicates.
	Matching, Duplicates int
	Created              *desk.NewToken
}

func backToTokens(r *http.Request) string {
	return "tokens?" + url.Values{"search": {r.FormValue("search")}, "show": {r.FormValue("show")}}.Encode()
}

func (c *console) listTokens(r *http.Request, who auth.Token) (page, error) {
	all, err := c.desk.Tokens(r.Context(), who, "")
	view := &tokensView{Search: strings.TrimSpace(r.FormValue("search")), Show: cmp.Or(r.FormValue("show"), "active")}
	for _, t := range slices.Backward(all) {
		if t.Duplicate {
			view.Duplicates++
		}
		if view.shows(t) {
			view.Tokens = append(view.Tokens, t)
		}
	}
	// The few tokens that people made come before the machines' many.
	slices.SortStableFunc(view.Tokens, func(a, b desk.TokenStatus) int {
		if a.EnrolledBy == "" || b.EnrolledBy == "" {
			return cmp.Compare(a.EnrolledBy, b.EnrolledBy)
		}
		return cmp.Compare(a.Name, b.Name)
	})
	view.Matching, view.Tokens = len(view.Tokens), view.Tokens[:min(len(view.Tokens), tokensShown)]
	return page{template: "tokens", Title: "Tokens", Section: "tokens", Data: view}, err
}

func (v *tokensView) shows(t desk.TokenStatus) bool {
	text := strings.ToLower(strings.Join([]string{t.ID, t.Name, t.Tenant, string(t.Role), t.User, t.Host, t.Group, t.EnrolledBy, t.EnrolledFrom}, " "))
	for word := range strings.FieldsSeq(strings.ToLower(v.Search)) {
		if !strings.Contains(text, word) {
			return false
		}
	}
	return v.Show == "all" || v.Show == t.State || v.Show == "duplicate" && t.Duplicate || v.Show == "unused" && t.State == "active" && t.LastUsed.IsZero()
}

func (c *console) createToken(r *http.Request, who auth.Token) (page, error) {
	field := func(name string) string { return strings.TrimSpace(r.PostFormValue(name)) }
	limit, err := strconv.Atoi(cmp.Or(field("limit"), "0"))
	if err != nil {
		return page{}, fmt.Errorf("%w: the limit must be a whole number", incident.ErrInvalid)
	}
	created, err := c.desk.CreateToken(r.Context(), who, desk.TokenRequest{
		Tenant: field("tenant"), Role: auth.Role(field("role")), Name: field("name"), User: field("user"), Host: field("host"),
		Group: field("group"), For: field("for"), Limit: limit,
	})
	return page{template: "tokens", Title: "New token", Section: "tokens", Data: &tokensView{Created: &created}}, err
}
