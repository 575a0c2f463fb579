package console

import (
	"net/http/httptest"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/schemas"
)

func TestBrowserPreviewsSwitchesAndLifts(t *testing.T) {
	s, mux := start(t)
	server := httptest.NewServer(mux)
	defer server.Close()
	detect(t, s, "planted/mail-followed", "7c1e42d09b3a")
	b, admin := newBrowser(t), auth.Token{Tenant: "acme", Role: auth.Admin}
	b.do(chromedp.Navigate(Link(server.URL, s.Token("ann", "acme", auth.Admin))))

	b.enter(`nav a[href$=policy]`)
	b.enter(`#scope button`)
	b.sees("Sessions held up: 1 of 1", "Calls blocked: 1")
	b.shoot("preview")
	b.tabTo(`#change [name=mode]`)
	b.do(chromedp.KeyEvent("b"))
	const contact = `<img src=x> "#security"`
	b.tabTo(`#change [name=contact]`)
	b.do(chromedp.KeyEvent(contact))
	b.enter(`#change button`)
	b.sees("everyone", contact)
	if all, err := s.Desk.Policies(admin, ""); err != nil || len(all) != 1 || all[0].Mode != schemas.ModeBlock || all[0].Contact != contact {
		t.Errorf("got %+v, %v", all, err)
	}

	found := s.IncidentOf("7c1e42d09b3a")
	b.do(chromedp.Navigate(server.URL + root + "incidents/" + found.ID))
	b.enter(`#blocks a`)
	b.sees(found.ID, found.Lead().Evidence.Value)
	b.shoot("block")
	block := b.ask("location.href")
	b.enter(`#lift button`)
	b.sees("Lifted by ann")
	b.enter(`nav a[href$=policy]`)
	b.shoot("policy")
	b.enter(`#lifts button`)
	b.sees("ended by ann")

	b.do(chromedp.Navigate(Link(server.URL, s.Token("tam", "acme", auth.Triage))), chromedp.Navigate(block))
	if b.sees("hidden from your role", "An admin can lift"); b.ask(`document.querySelectorAll("main form, main pre").length`) != "0" {
		t.Error("the role triage gets the content, or a form")
	}
}
