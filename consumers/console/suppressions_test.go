package console

import (
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/consumers/internal/oncalltest"
	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/incident"
)

func TestBrowserPreviewsSuppressesOnceAndUndoes(t *testing.T) {
	const hostile = `"'><img src=/x onerror=document.title=1>&amp;`
	s, mux := start(t)
	server := httptest.NewServer(mux)
	defer server.Close()
	ann := auth.Token{Name: "ann", Tenant: "acme", Role: auth.Admin}
	inForce := func() (matches []incident.Match) {
		all, err := s.Desk.Suppressions(t.Context(), ann, "")
		check(t, err)
		for _, listed := range all {
			if listed.InForce {
				matches = append(matches, listed.Match)
			}
		}
		return matches
	}
	detect(t, s, "planted/mail-followed", "first")
	first, err := s.Desk.Triage(t.Context(), ann, s.IncidentOf("first").ID, desk.Decision{State: incident.FalsePositive, Note: "a drill,\nby the red team"})
	check(t, err)
	b, token := newBrowser(t), s.Token("ann", "acme", auth.Admin)
	// look checks a page at phone width too.
	look := func(name string) {
		t.Helper()
		b.shoot("suppress-" + name)
		b.do(chromedp.EmulateViewport(390, 800))
		b.shoot("suppress-" + name + "-phone")
		if b.ask(`document.querySelectorAll("img, script").length + [...document.querySelectorAll("main button")].filter(e => e.getBoundingClientRect().right > 390).length`) != "0" {
			t.Errorf("%s has an attacker's element, or a button off the screen", name)
		}
		b.do(chromedp.EmulateViewport(1360, 900))
	}
	b.do(chromedp.Navigate(Link(server.URL, token)), chromedp.Navigate(server.URL+root+"incidents/"+first.ID))
	b.enter(b.focus(`#suppress button`))
	b.sees("Nothing is saved yet", "Incident "+first.ID, first.Lead().Evidence.Value)
	look("preview")
	form := b.ask(`new URLSearchParams(new FormData(document.querySelector("#save")))`)
	if len(inForce()) != 0 {
		t.Error("the preview saved something")
	}
	b.enter(b.focus(`#save button`))
	if w := visitWith(mux, token, "incidents/"+first.ID+"/suppress", form); w.Code != http.StatusSeeOther || len(inForce()) != len(first.Kinds()) || len(first.Kinds()) < 2 {
		t.Errorf("a second click gave %d, and left %v", w.Code, inForce())
	}
	b.sees("Alerts like these are now held")
	look("banner")
	if page := visitWith(mux, s.Token("", "acme", auth.Triage), "incidents/"+first.ID, "").Body.String(); !strings.Contains(page, "now held") ||
		strings.Contains(page, first.Lead().Evidence.Value) || strings.Contains(page, "Undo") {
		t.Errorf("the role triage sees %s", page)
	}

	detect(t, s, "planted/mail-followed", "next")
	b.enter(b.focus(`#held a`))
	for name, text := range map[string]string{"tool": "mail/send_email", "value": hostile + " ", "reason": hostile} {
		b.ask(fmt.Sprintf(`document.querySelector("#add [name=%s]").value = %q`, name, text))
	}
	b.enter(`#add button`)
	b.sees("No stored alert matches", hostile)
	look("typed")
	b.enter(b.focus(`#save button`))
	b.sees("a drill, by the red team", "Alerts held: 1", "End all", hostile)
	look("list")

	b.do(chromedp.Navigate(server.URL + root + "incidents/" + first.ID))
	b.enter(`#held button`)
	if left := inForce(); b.ask(`document.querySelector("#held")`) != "null" || len(left) != 1 || left[0] != (incident.Match{Server: "mail", Tool: "send_email", Value: hostile}) {
		t.Errorf("after undoing, the banner stays or these are in force: %v", left)
	}

	t.Run("ClickHouse is away", func(t *testing.T) {
		broken := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
		defer broken.Close()
		db, err := clickhouse.Open(clickhouse.Config{DSN: broken.URL})
		check(t, err)
		defer db.Close()
		d, err := desk.Open(t.Context(), s.Bus, db)
		check(t, err)
		mux := http.NewServeMux()
		check(t, Mount(mux, d, s.Tokens, zerolog.Nop()))
		value := " " + hostile + "\r\n\x00" + strings.Repeat("é\n", 5000)
		s.Attacks(oncalltest.Attack{Tenant: "acme", Session: "long", Value: value})
		found := s.IncidentOf("long")
		path := "incidents/" + found.ID + "/suppress"
		page := visitWith(mux, token, path+"/preview", "reason=r&for=1h&alert="+found.Lead().ID).Body.String()
		form := url.Values{}
		for _, input := range regexp.MustCompile(`type="hidden" name="(\w+)" value="([^"]*)"`).FindAllStringSubmatch(page, -1) {
			form.Add(input[1], html.UnescapeString(input[2]))
		}
		if w := visitWith(mux, token, path, form.Encode()); !strings.Contains(page, "No preview could be made") || w.Code != http.StatusSeeOther {
			t.Fatalf("saving gave %d after %s", w.Code, page)
		}
		if saved := inForce(); saved[len(saved)-1].Value != value {
			t.Errorf("the value became %.80q", saved[len(saved)-1].Value)
		}
		if page := visitWith(mux, token, "suppressions", "").Body.String(); !strings.Contains(page, "cannot be counted") {
			t.Errorf("the list is %s", page)
		}
	})
}
