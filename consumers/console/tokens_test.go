package console

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/chainwatch/chainwatch/consumers/internal/oncalltest"
	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/schemas"
)

func TestBrowserCreatesFindsMovesAndRevokesTokens(t *testing.T) {
	s, mux := start(t)
	server := httptest.NewServer(mux)
	defer server.Close()
	s.Token("of another tenant", "globex", auth.Emit)
	b := newBrowser(t)
	b.do(chromedp.Navigate(Link(server.URL, s.Token("ann", "acme", auth.Admin))))
	b.enter(`nav a[href$=tokens]`)
	b.tabTo(`#create summary`)
	b.do(chromedp.KeyEvent(kb.Enter))
	b.tabTo(`#create [name=group]`)
	b.do(chromedp.KeyEvent("pilot"))
	b.enter(`#create button`)
	text := b.ask(`document.getElementById("token").innerText`)
	by, err := s.Tokens.Check(t.Context(), text)
	if err != nil || by.Role != auth.Enrol || by.Group != "pilot" || b.ask("location.href") != server.URL+root+"tokens" {
		t.Fatalf("%s shows %+v, %v", b.ask("location.href"), by, err)
	}

	const hostile = `<img src=x>"`
	var last auth.Token
	for i := range 301 {
		machine := schemas.Enrolment{User: fmt.Sprint("dev", i%299), Host: "pc"}
		if i == 300 {
			machine.User = hostile
		}
		if last, _, err = s.Tokens.Enrol(t.Context(), by, machine, "192.0.2.7", nil); err != nil {
			t.Fatal(err)
		}
	}
	b.enter(`main a[href$=tokens]`)
	b.sees("301 of 1000 enrolled", "303 tokens", "2 active tokens share", hostile+"@pc")
	if page := b.ask("document.documentElement.outerHTML"); strings.Contains(page, text) || strings.Contains(page, "another tenant") || b.ask("document.images.length") != "0" {
		t.Error("the list shows a token's text, another tenant's token, or markup")
	}
	b.shoot("tokens")
	b.tabTo(`[type=search]`)
	b.do(chromedp.KeyEvent("IMG"))
	b.enter(`[type=search]`)
	b.tabTo(`tbody [name=group]`)
	b.do(chromedp.KeyEvent("backend"))
	b.enter(`tbody button`)
	b.tabTo(`tbody summary`)
	b.do(chromedp.KeyEvent(kb.Enter))
	b.enter(`tbody details button`)
	b.sees("No token matches")
	if got, _ := s.Tokens.Get(last.ID); got.Group != "backend" || got.State() != "revoked" {
		t.Errorf("the token is %+v", got)
	}

	s.Attacks(oncalltest.Attack{Tenant: "acme", Session: "s", Change: func(a *schemas.Alert) { a.User, a.Host, a.Token = "bob", "mac", "laptops" }})
	b.do(chromedp.Navigate(server.URL + root + "incidents/" + s.IncidentOf("s").ID))
	if got := b.ask(`document.querySelector(".alerts").innerText`); !strings.Contains(got, "Not verified: the token laptops claims bob on mac") {
		t.Errorf("the evidence is %s", got)
	}
}
