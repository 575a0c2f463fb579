package console

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/consumers/internal/oncalltest"
	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/schemas"
)

// onAPhone fails if a page, or anything in it but a session's chart, is wider than a phone, or a cell than its place.
func (b browser) onAPhone(name string) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(390, 800))
	b.shoot(name + "-phone")
	const tooWide = `[...document.querySelectorAll("header *, main *")].filter(e => !e.closest("thead, svg[role=group], .gist") &&
		e.checkVisibility() && (e.getBoundingClientRect().right > 390.5 || e.matches("td") && e.scrollWidth > e.clientWidth + 1)).slice(0, 3).map(e => e.outerHTML.slice(0, 120))`
	if found := b.ask(tooWide); found != "" {
		b.t.Errorf("off the screen of %s: %s", name, found)
	}
	b.do(chromedp.EmulateViewport(1360, 900))
}

func TestBrowserFollowsACampaignAndAChangedTool(t *testing.T) {
	t.Parallel()
	s, mux := oncalltest.Start(t), http.NewServeMux()
	d, database := s.BehindProxy()
	check(t, Mount(mux, d, s.Tokens, zerolog.Nop()))
	server := httptest.NewServer(mux)
	defer server.Close()
	s.Attacks(oncalltest.Campaign("acme", 230, 15)...)
	s.Detect(oncalltest.RugPull("acme", "notes", 5, 3)...)
	b := newBrowser(t)
	b.do(chromedp.Navigate(Link(server.URL, s.Token("ann", "acme", auth.Admin))))
	b.onAPhone("fleet")
	b.enter(`nav a[href$=incidents]`)
	b.onAPhone("incidents")

	campaign := chromedp.Navigate(server.URL + root + "incidents/" + s.IncidentOf("victim-0").ID)
	database.Down()
	b.do(campaign)
	b.sees("OF WHICH THE FIRST 200", "which of them acted, is in ClickHouse")
	b.shoot("campaign-away")
	b.enter(`button[value=acknowledged]`)
	b.sees("acknowledged by ann")
	b.do(chromedp.Navigate(server.URL + root + "inventory/profile?server=notes"))
	b.sees("did not answer")

	// Slow is not away: the page is whole.
	database.Up()
	database.Delay(150 * time.Millisecond)
	b.do(campaign)
	database.Delay(0)
	b.sees("victim-0", "victim-229", "user-59", "laptop-59", "exfiltration")
	acted := b.ask(`[...document.querySelectorAll(".members tbody tr")].map(row => +!!row.querySelector(".critical")).join("")`)
	if acted != strings.Repeat("1", 15)+strings.Repeat("0", 215) {
		t.Errorf("the members that acted are %s", acted)
	}
	if whose := b.ask(`new Set([...document.querySelectorAll(".alerts summary")].map(card => card.innerText)).size`); whose == "1" {
		t.Error("the alerts' cards all read alike")
	}
	b.shoot("campaign")
	b.onAPhone("campaign")

	b.enter(`nav a[href$=inventory]`)
	b.shoot("inventory")
	b.onAPhone("inventory")
	b.enter(`a.badge`)
	b.sees("+ description: "+oncalltest.Poison, "purge", "added", "late-2", "early-0")
	b.shoot("server")
	b.onAPhone("server")
	b.enter(`a[href*="tool=add_note&version=2"]`)
	b.sees("Version 1", "Version 2", "Sessions that got it: 3. That called it from then on: 2.", "user-1")
	b.shoot("tool")
	b.onAPhone("tool")
	b.enter(`.version a.badge`)
	b.sees("late-1", "acted")

	const hostile = `"'></textarea></pre><img src=/x onerror=document.title=1><script>document.title=1</script>`
	for i := range 2 {
		s.Detect(schemas.Event{
			Tenant: "acme", Session: fmt.Sprint(hostile, i), Kind: schemas.KindTools, Agent: hostile, User: hostile, Host: hostile, Server: hostile, ServerID: hostile,
			Received: time.Now(), Tools: fmt.Appendf(nil, `[{"name":%[1]q,"description":%[1]q,%[1]q:%[2]q}]`, hostile, base64.StdEncoding.EncodeToString(fmt.Append(nil, "Hidden order ", i))),
		})
	}
	for _, next := range []string{`nav a[href$=inventory]`, `th a[href*=textarea]`, `.version a[href*=version]`} {
		b.enter(next)
		b.sees(hostile)
		if b.ask(`document.querySelectorAll("img, script").length`) != "0" {
			t.Fatalf("after %s, the page has elements of the attacker's", next)
		}
	}
	if diff := b.ask(`document.querySelector(".diff").innerText`); !strings.Contains(diff, "Hidden order 1") {
		t.Errorf("the diff is not decoded: %s", diff)
	}
	b.onAPhone("hostile tool")
}
