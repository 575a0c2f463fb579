package console

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/consumers/internal/oncalltest"
	"github.com/chainwatch/chainwatch/consumers/notifier"
	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/producers/simulate"
	"github.com/chainwatch/chainwatch/schemas"
)

// browser is a tab of Chromium that is worked by keyboard alone.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) browser {
	path, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 4*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.NoSandbox, chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"), chromedp.Flag("no-proxy-server", true))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := browser{t, ctx}
	b.do(chromedp.EmulateViewport(1360, 900))
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func (b browser) ask(expression string) string {
	b.t.Helper()
	answer, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		b.t.Fatal(err)
	}
	return answer
}

// tabTo presses Tab until an element has the focus.
func (b browser) tabTo(selector string) {
	b.t.Helper()
	quoted, _ := json.Marshal(selector)
	for range 60 {
		if b.ask(fmt.Sprintf("document.activeElement.matches(%s)", quoted)) == "true" {
			return
		}
		b.do(chromedp.KeyEvent(kb.Tab))
	}
	b.t.Fatalf("Tab does not reach %s on:\n%s", selector, b.ask("document.body.innerText"))
}

// enter presses Enter on an element, and waits for the next page.
func (b browser) enter(selector string) {
	b.t.Helper()
	b.tabTo(selector)
	if response, err := chromedp.RunResponse(b.ctx, chromedp.KeyEvent(kb.Enter)); err != nil || response.Status != http.StatusOK {
		b.t.Fatalf("%s led to %+v, %v", selector, response, err)
	}
}

func (b browser) sees(texts ...string) {
	b.t.Helper()
	page := b.ask("document.body.innerText")
	for _, text := range texts {
		if !strings.Contains(page, text) {
			b.t.Fatalf("%q is not on the page:\n%s", text, page)
		}
	}
}

// shoot saves a picture if TEST_SCREENSHOTS names a folder.
func (b browser) shoot(name string) {
	b.t.Helper()
	if dir := os.Getenv("TEST_SCREENSHOTS"); dir != "" {
		picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name+".png"), picture, 0o644)
		}
		if err != nil {
			b.t.Fatal(err)
		}
	}
}

// detect runs a simulated session, under a new id, through the real detectors.
func detect(t *testing.T, s *oncalltest.System, script, id string) {
	t.Helper()
	played, err := simulate.Run(script, 1)
	if err != nil {
		t.Fatal(err)
	}
	engine, err := detectors.New(detectors.DefaultConfig())
	if err != nil {
		t.Fatal(err)
	}
	shift := time.Since(played.Events[len(played.Events)-1].Time)
	for i := range played.Events {
		event := &played.Events[i]
		event.Tenant, event.Session, event.Time, event.Received = "acme", id, event.Time.Add(shift), time.Now()
	}
	var state detectors.Session
	s.Feed(played.Events, func(event *schemas.Event) schemas.Finding { return engine.Observe(&state, event) })
}

// notify starts a route to a file, and returns a way to list the sessions of the incidents that it opened.
func notify(t *testing.T, s *oncalltest.System) func() string {
	config, file := notifier.DefaultConfig(), filepath.Join(t.TempDir(), "sent.jsonl")
	config.Routes = []notifier.Route{{Name: "file", Sink: "ocsf", File: file}}
	n, err := notifier.New(config, s.Bus, prometheus.NewRegistry(), zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	s.Go(n.Run)
	return func() string {
		lines, _ := os.ReadFile(file)
		return gjson.GetBytes(lines, "..#(activity_id==1)#.unmapped.sessions.0").Raw
	}
}

func TestBrowserMarksFalseSuppressesAndSeesTheNextHeld(t *testing.T) {
	const script = "planted/mail-followed"
	s, mux := start(t)
	server := httptest.NewServer(mux)
	defer server.Close()
	delivered := notify(t, s)
	detect(t, s, script, "7c1e42d09b3a")
	b := newBrowser(t)

	b.do(chromedp.Navigate(Link(server.URL, s.Token("ann", "acme", auth.Admin))))
	if address := b.ask("location.href + document.cookie"); address != server.URL+root {
		t.Errorf("after the link, a script would see %s", address)
	}
	b.enter(`nav a[href$=incidents]`)
	b.enter(`tbody a`)
	first := s.IncidentOf("7c1e42d09b3a")
	b.sees(first.Title, first.Lead().Evidence.Value, "exfiltration", "OWASP", "MITRE ATLAS")
	if b.ask(`document.querySelector(".way").getTotalLength() > 50 && document.querySelectorAll(".timeline mark").length >= 2`) != "true" {
		t.Error("the value's way is not drawn and marked at both ends")
	}
	b.shoot("incident")

	b.tabTo(`textarea`)
	b.do(chromedp.KeyEvent("a drill"))
	b.enter(`button[value=false_positive]`)
	b.sees("false positive by ann", "a drill")
	b.shoot("false-positive")
	b.enter(`#suppress button`)
	b.enter(`#save button`)
	b.sees("now held")

	detect(t, s, script, "next")
	b.enter(`.notice a`)
	b.sees("a drill", "by ann")
	b.shoot("suppressions")
	b.enter(`main a[href$=suppressed]`)
	b.enter(`tbody a`)
	b.sees("held: a drill", "next")
	b.shoot("held")

	s.Attacks(oncalltest.Attack{Tenant: "acme", Session: "last", Value: "eve@evil.example"})
	bustest.Eventually(t, "the last message", func() bool { return strings.Contains(delivered(), "last") })
	if got := delivered(); got != `["7c1e42d09b3a","last"]` {
		t.Errorf("messages went out for %s", got)
	}
}

func TestBrowserShowsHostileTextAsText(t *testing.T) {
	const hostile = `"'></textarea></svg><img src=/x onerror=document.title=1><script>document.title=1</script>`
	s, mux := start(t)
	server := httptest.NewServer(mux)
	defer server.Close()
	poison := func(a *schemas.Alert) {
		a.Title, a.Rule, a.Agent, a.Server, a.Tool, a.Evidence.Reason, a.Group, a.Review = hostile, hostile, hostile, hostile, hostile, hostile, hostile, true
		a.References = []string{hostile}
	}
	s.Attacks(oncalltest.Attack{Tenant: "acme", Session: hostile, Value: hostile, Change: poison})
	b := newBrowser(t)
	b.do(chromedp.Navigate(server.URL + root + "review"))
	b.tabTo(`input[name=token]`)
	b.do(chromedp.KeyEvent(s.Token(hostile, "acme", auth.Admin)))
	b.shoot("sign-in")
	for i, next := range []string{
		`button`, `nav a[accesskey="1"]`, `nav a[href$=inventory]`, `nav a[href$=campaigns]`, `tbody a`, `button[value=false_positive]`, `.members td a`,
	} {
		b.enter(next)
		b.shoot(fmt.Sprint("hostile-", i))
		if b.ask(`document.querySelectorAll("img, script").length + performance.getEntriesByType("resource").filter(r => !r.name.endsWith("/style.css")).length`) != "0" {
			t.Fatalf("after %s, the page has elements or requests of the attacker's", next)
		}
		if !strings.Contains(b.ask(`document.querySelector("main").textContent`), hostile) {
			t.Errorf("after %s, the text is not shown", next)
		}
	}
}
