// Package console serves the web pages for triage, and writes the same view of a session to a file.
// The pages are plain HTML and forms, with no script.
package console

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"

	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/incident"
)

const (
	root          = "/console/"
	maxForm       = 64 << 10
	contentPolicy = "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

type console struct {
	desk   *desk.Desk
	tokens *auth.Tokens
	log    zerolog.Logger
	pages  map[string]*template.Template
}

// page is what a handler wants shown: a template, and the data for it.
type page struct {
	template string
	Title    string
	// Section is the entry of the menu that the page belongs to.
	Section string
	Data    any
	Who     auth.Token
	// ChoosesTenant offers the way to Who's other tenants.
	ChoosesTenant bool
	// Form is the state of the page's form for decisions and notes.
	Form triageForm
	// filter, if set, chooses the recent incidents that stand in for the page while ClickHouse is away.
	filter url.Values
}

// MayTriage reports whether the page should offer the forms for a verdict.
func (p page) MayTriage() bool { return p.Who.Can(auth.Triage) }

// AllTenants reports whether rows need to name their tenant.
func (p page) AllTenants() bool { return p.Who.Tenant == auth.AnyTenant }

// Mount adds the console's routes to mux, under /console/.
func Mount(mux *http.ServeMux, d *desk.Desk, tokens *auth.Tokens, log zerolog.Logger) error {
	c := &console{desk: d, tokens: tokens, log: log, pages: map[string]*template.Template{}}
	files, err := fs.ReadDir(templateFiles, "templates/pages")
	if err != nil {
		return err
	}
	for _, file := range files {
		if c.pages[strings.TrimSuffix(file.Name(), ".html")], err = parseTemplates("layout.html", "pages/"+file.Name()); err != nil {
			return err
		}
	}
	routes := http.NewServeMux()
	routes.Handle("GET "+root, c.view(auth.View, func(*http.Request, auth.Token) (page, error) {
		return page{}, fmt.Errorf("page %w", incident.ErrNotFound)
	}))
	routes.Handle("GET "+root+"incidents/{id}", c.view(auth.View, c.incident))
	routes.Handle("GET "+root+"incidents/{id}/members", c.view(auth.View, c.members))
	routes.Handle("GET "+root+"audit", c.view(auth.Admin, c.audit))
	c.mountLists(routes)
	c.mountTriage(routes)
	c.mountSessions(routes)
	c.mountSearch(routes)
	c.mountInventory(routes)
	c.mountSuppressions(routes)
	c.mountTokens(routes)
	c.mountPolicies(routes)
	c.mountEmitters(routes)
	c.mountSignIn(routes)
	routes.HandleFunc("GET "+root+"style.css", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/css; charset=utf-8")
		_, _ = io.WriteString(w, stylesheet())
	})
	mux.Handle(root, guard(desk.WithDeadline(routes)))
	mux.Handle("GET /{$}", http.RedirectHandler(root, http.StatusFound))
	return nil
}

// guard refuses forms that another site sent, and tells the browser to run and load nothing.
func guard(next http.Handler) http.Handler {
	next = http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(next, maxForm))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

func (c *console) view(needs auth.Role, show func(*http.Request, auth.Token) (page, error)) http.Handler {
	return c.signedIn(needs, func(w http.ResponseWriter, r *http.Request, who auth.Token) {
		shown, err := show(r, who)
		if shown.Who = who; err == nil {
			c.restoreDraft(w, r, &shown)
			c.render(w, http.StatusOK, shown)
			return
		}
		if status, _ := desk.Explain(err); status != http.StatusServiceUnavailable || shown.filter == nil {
			c.fail(w, r, who, err)
			return
		}
		status, text := c.explain(r, err)
		recent, err := c.desk.Recent(r.Context(), who, shown.filter)
		if err != nil {
			c.fail(w, r, who, err)
			return
		}
		shown.template, shown.Data = "recent", map[string]any{"Problem": text, "Incidents": recent}
		c.restoreDraft(w, r, &shown)
		c.render(w, status, shown)
	})
}

// action runs a form, and sends the browser to the page that it returns.
func (c *console) action(needs auth.Role, do func(*http.Request, auth.Token) (string, error)) http.Handler {
	return c.signedIn(needs, func(w http.ResponseWriter, r *http.Request, who auth.Token) {
		if err := r.ParseForm(); err != nil {
			c.fail(w, r, who, fmt.Errorf("%w: the form is malformed or larger than %d KiB", incident.ErrInvalid, maxForm>>10))
			return
		}
		next, err := do(r, who)
		if err != nil {
			c.fail(w, r, who, err)
			return
		}
		http.Redirect(w, r, root+next, http.StatusSeeOther)
	})
}

func (c *console) fail(w http.ResponseWriter, r *http.Request, who auth.Token, err error) {
	status, text := c.explain(r, err)
	c.render(w, status, page{template: "problem", Title: http.StatusText(status), Data: text, Who: who})
}

func (c *console) explain(r *http.Request, err error) (int, string) {
	status, text := desk.Explain(err)
	if status >= http.StatusInternalServerError && !errors.Is(r.Context().Err(), context.Canceled) {
		c.log.Warn().Err(err).Str("route", r.Pattern).Msg("page failed")
	}
	return status, text
}

func (c *console) render(w http.ResponseWriter, status int, shown page) {
	shown.ChoosesTenant = c.desk.SignIn().MayHaveTenants(shown.Who)
	var html bytes.Buffer
	if err := c.pages[shown.template].Execute(&html, shown); err != nil {
		c.log.Error().Err(err).Str("page", shown.template).Msg("page cannot be drawn")
		http.Error(w, "This page cannot be drawn; see the server's log.", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = html.WriteTo(w)
}
