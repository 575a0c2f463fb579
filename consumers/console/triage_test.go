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
	"github.com/chromedp/chromedp/kb"
	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/consumers/internal/oncalltest"
	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

// submit is enter for a form that is to be answered with another status.
func (b browser) submit(selector string, status int) {
	b.t.Helper()
	b.tabTo(selector)
	if response, err := chromedp.RunResponse(b.ctx, chromedp.KeyEvent(kb.Enter)); err != nil || int(response.Status) != status {
		b.t.Fatalf("%s led to %+v, %v", selector, response, err)
	}
}

// focus spares the way by Tab, which is slow, to an element that a test has reached so before.
func (b browser) focus(selector string) string {
	b.t.Helper()
	b.ask(fmt.Sprintf("document.querySelector(%q).focus()", selector))
	return selector
}

// another returns a window of the same Chromium, with cookies of its own.
func (b browser) another() browser {
	ctx, cancel := chromedp.NewContext(b.ctx, chromedp.WithNewBrowserContext())
	b.t.Cleanup(cancel)
	return browser{b.t, ctx}
}

func (b browser) typeInto(selector, text string) {
	b.t.Helper()
	b.tabTo(selector)
	b.do(chromedp.KeyEvent(strings.ReplaceAll(text, "\n", kb.Enter)))
}

func (b browser) holdsNote(want string) {
	b.t.Helper()
	if got := b.ask(`document.querySelector("textarea").value`); got != want || b.ask(`document.querySelectorAll("img, script").length`) != "0" {
		b.t.Fatalf("the form has the note %q, want %q; or the page has an attacker's elements", got, want)
	}
}

func doubtful(a *schemas.Alert) {
	a.Severity, a.Rule, a.Title, a.Review = schemas.Info, "text", "A page may address the agent", true
}

func TestBrowsersOfTwoPeopleTriageAtOnce(t *testing.T) {
	const note = "</textarea><img src=x>\nsecond line"
	s := newSite(t)
	s.Attacks(oncalltest.Attack{Tenant: "acme", Session: "turns", Value: "news.example", Change: doubtful})
	address := s.url + root + "incidents/" + s.IncidentOf("turns").ID
	ann := newBrowser(t)
	bob, bobToken := ann.another(), s.Token("bob", "acme", auth.Admin)
	ann.do(chromedp.Navigate(Link(s.url, s.Token("ann", "acme", auth.Admin))), chromedp.Navigate(s.url+root+"review"))

	// The mild item turns critical behind Ann's page.
	s.Attacks(oncalltest.Attack{Tenant: "acme", Session: "turns", Value: "eve@evil.example"})
	ann.submit(`button[value=false_positive]`, http.StatusConflict)
	ann.sees("nothing was saved", "It went from info to critical.", "eve@evil.example")

	// Bob decides while she types.
	bob.do(chromedp.Navigate(Link(s.url, bobToken)), chromedp.Navigate(address))
	bob.enter(bob.focus(`button[value=true_positive]`))
	ann.typeInto(ann.focus(`textarea`), note)
	ann.submit(`button[value=false_positive]`, http.StatusConflict)
	ann.sees("bob marked it true positive.")
	ann.holdsNote(note)
	ann.shoot("stale")
	ann.focus(`textarea`)
	ann.enter(`#add-note`)
	ann.sees("true positive by bob", "note by ann", note)
	ann.shoot("notes")

	// Bob's sign-in ends, and he comes back through the provider with the longest note there is.
	long := "ü\n" + strings.Repeat("語", incident.MaxNote-2)
	bob.ask(fmt.Sprintf(`document.querySelector("textarea").value = %q`, long))
	check(t, s.Tokens.Revoke(t.Context(), bobToken))
	bob.submit(bob.focus(`button[value=false_positive]`), http.StatusUnauthorized)
	bob.enter(`#provider`)
	bob.typeInto(`#username`, "bob+security\t"+password)
	bob.enter(`button`)
	bob.holdsNote(long)
	if at, state := bob.ask("location.href"), s.IncidentOf("turns").State; at != address || state != incident.TruePositive {
		t.Errorf("after signing in, Bob is at %s and the incident is %s", at, state)
	}
	bob.enter(bob.focus(`#add-note`))
	bob.holdsNote("")

	// One of a page's incidents gets graver before Ann closes them all.
	mild := func(a *schemas.Alert) { a.Severity, a.Title = schemas.Warning, note }
	s.Attacks(oncalltest.Attack{Tenant: "acme", Session: "a", Change: mild}, oncalltest.Attack{Tenant: "acme", Session: "b", Change: mild})
	ann.do(chromedp.Navigate(s.url + root + "incidents"))
	s.Attacks(oncalltest.Attack{Tenant: "acme", Session: "b", Value: "eve@evil.example"})
	ann.typeInto(`input[name=all]`, " \tf\ta drill")
	ann.submit(`#bulk button`, http.StatusConflict)
	ann.sees("1 marked false positive, 1 refused", "It went from warning to critical.")
	ann.holdsNote("a drill")
	ann.shoot("bulk-outcome")
	ann.onAPhone("bulk-outcome")
	ann.typeInto(ann.focus(`.pick input`), " ")
	ann.typeInto(`#bulk select`, "t")
	ann.enter(`#bulk button`)
	ann.enter(ann.focus(`#back`))
	ann.sees("No incident matches", "in any state", "search the sessions")
	ann.shoot("empty")
	if s.Attacks(); s.IncidentOf("a").State != incident.FalsePositive || s.IncidentOf("b").State != incident.TruePositive {
		t.Errorf("they are %s and %s", s.IncidentOf("a").State, s.IncidentOf("b").State)
	}

	s.SeedIncidents("acme", 2000, 1)
	for _, list := range []string{"incidents?state=all", "review", "campaigns"} {
		name, _, _ := strings.Cut(list, "?")
		ann.do(chromedp.Navigate(s.url + root + list))
		ann.enter(ann.focus(`a[rel=next]`))
		ann.sees("51–100 of")
		ann.shoot("many-" + name)
		ann.onAPhone("many-" + name)
	}
	ann.enter(`a[rel=prev]`)
	ann.sees("1–50 of")
}

func TestTriagePages(t *testing.T) {
	s, mux := start(t)
	// sees visits a page, or sends a form, and wants a status and some texts.
	sees := func(t *testing.T, token, path, form string, status int, wanted ...string) string {
		t.Helper()
		w := visitWith(mux, token, path, form)
		page := html.UnescapeString(w.Body.String())
		for _, want := range append(wanted, "") {
			if w.Code != status || !strings.Contains(page, want) {
				t.Fatalf("%s gave %d, want %d and %q: %s", path, w.Code, status, want, page)
			}
		}
		return page
	}

	t.Run("every number on the first page is the total of its list", func(t *testing.T) {
		number, total := regexp.MustCompile(`href="(/console/[^"]*)"[^>]*>(?:<b>)?(\d+)<`), regexp.MustCompile(`class="total">(\d+)<`)
		s.SeedIncidents("counts", 80, 1)
		token := s.Token("", "counts", auth.Triage)
		links := number.FindAllStringSubmatch(sees(t, token, "", "", http.StatusOK), -1)
		if len(links) < 4+8+2 {
			t.Fatalf("only these numbers have links: %v", links)
		}
		for _, link := range links {
			if got := append(total.FindStringSubmatch(sees(t, token, link[1], "", http.StatusOK)), "0", "0")[1]; got != link[2] {
				t.Errorf("%s says %s, and lists %s", link[1], link[2], got)
			}
		}
	})

	t.Run("an old incident that has just turned critical is on top", func(t *testing.T) {
		attacks := []oncalltest.Attack{{Tenant: "late", Session: "old", Change: doubtful}}
		for i := range 6 {
			attacks = append(attacks, oncalltest.Attack{Tenant: "late", Session: fmt.Sprint("new", i)})
		}
		s.Attacks(append(attacks, oncalltest.Attack{Tenant: "late", Session: "old"}, oncalltest.Attack{Tenant: "late", Session: "new0", Change: doubtful})...)
		listed := regexp.MustCompile(`incidents/(\w{16})`).FindAllStringSubmatch(sees(t, s.Token("", "late", auth.Read), "", "", http.StatusOK), -1)
		if len(listed) != 5 || listed[0][1] != s.IncidentOf("old").ID || listed[1][1] != s.IncidentOf("new5").ID {
			t.Errorf("the latest criticals are %v", listed)
		}
	})

	t.Run("Review shows all that its verdict covers", func(t *testing.T) {
		token, attacks := s.Token("", "queue", auth.Admin), []oncalltest.Attack{{Tenant: "queue", Session: "q", Value: "other.example", Change: doubtful}}
		for range incident.KeptAlerts {
			attacks = append(attacks, oncalltest.Attack{Tenant: "queue", Session: "q", Value: "same.example", Change: doubtful})
		}
		s.Attacks(attacks...)
		sees(t, token, "review", "", http.StatusOK, "other.example", "same.example", "Harmless")
		s.Attacks(oncalltest.Attack{Tenant: "queue", Session: "q", Quiet: 1, Value: "unlisted.example", Change: doubtful})
		if strings.Contains(sees(t, token, "review", "", http.StatusOK, "Open it to decide"), "Harmless") {
			t.Error("it offers a verdict on an alert that it does not show")
		}
	})

	t.Run("a note outlasts a sign-in by token", func(t *testing.T) {
		s.Attacks(oncalltest.Attack{Tenant: "draft", Session: "d"})
		path := "incidents/" + s.IncidentOf("d").ID
		refused := visitWith(mux, "", path+"/triage", "state=false_positive&note=typed%0D%0Awords")
		if body := refused.Body.String(); !strings.Contains(body, `name="next" value="`+root+path+`"`) || strings.Contains(body, "typed") {
			t.Fatalf("got %s", body)
		}
		r, w := httptest.NewRequest(http.MethodGet, root+path, nil), httptest.NewRecorder()
		r.AddCookie(refused.Result().Cookies()[0])
		r.AddCookie(signInWith(mux, s.Token("", "draft", auth.Triage)))
		if mux.ServeHTTP(w, r); !strings.Contains(w.Body.String(), "typed\nwords</textarea>") || s.IncidentOf("d").State != incident.Open {
			t.Errorf("got %s", w.Body)
		}
	})

	t.Run("without ClickHouse, revisions are checked and no note is lost", func(t *testing.T) {
		s.Attacks(oncalltest.Attack{Tenant: "away", Session: "w"})
		id, token := s.IncidentOf("w").ID, s.Token("ann", "away", auth.Admin)
		const unknown, kept = "0123456789abcdef", "my words</textarea>"
		check(t, s.DB.Exec(t.Context(), "DROP VIEW incidents"))
		sees(t, token, "incidents", "", http.StatusServiceUnavailable, `value="`+id+`@1"`, `id="bulk"`)
		sees(t, token, "incidents/triage", url.Values{"item": {id + "@1", unknown + "@1"}, "state": {"acknowledged"}, "note": {"my words"}}.Encode(),
			http.StatusServiceUnavailable, "1 marked acknowledged, 1 refused", `value="`+unknown+`@1"`, kept)
		sees(t, token, "incidents/"+id+"/triage", "state=false_positive&revision=1&note=my+words", http.StatusConflict, "ann marked it acknowledged.", kept)
		sees(t, token, "incidents/"+id+"/triage", "state=closed&note=my+words", http.StatusBadRequest, kept)
		sees(t, token, "incidents/"+unknown+"/triage", "state=open&revision=4&note=my+words", http.StatusServiceUnavailable, unknown+"@4", kept)
	})
}

func BenchmarkIncidentLists(b *testing.B) {
	for _, count := range []int{2000, 100_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			s, mux := oncalltest.Start(b), http.NewServeMux()
			if err := Mount(mux, s.Desk, s.Tokens, zerolog.Nop()); err != nil {
				b.Fatal(err)
			}
			middle, token := s.SeedIncidents("acme", count, 1)[count/2].ID, s.Token("", "acme", auth.Admin)
			for _, page := range [][2]string{
				{"first page", ""}, {"list", "incidents"}, {"deep page", "incidents?state=all&after=" + middle}, {"review", "review"},
				{"rare text", "incidents?state=all&search=drop77.evil"}, {"common text", "incidents?state=all&search=send+the+report"},
			} {
				b.Run(page[0], func(b *testing.B) {
					for b.Loop() {
						if w := visitWith(mux, token, page[1], ""); w.Code != http.StatusOK {
							b.Fatal(w.Code)
						}
					}
				})
			}
		})
	}
}
