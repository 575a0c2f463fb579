package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/consumers/internal/oncalltest"
	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/coverage"
	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/schemas"
)

// checkIn reports on a machine of the tenant acme, with a bound token or with one that only claims it.
func checkIn(t *testing.T, s *oncalltest.System, intake *coverage.Intake, bound bool, c schemas.CheckIn) {
	t.Helper()
	wanted := auth.Token{Tenant: "acme", Role: auth.Emit}
	if bound {
		wanted.Host, wanted.User, wanted.Group = c.Host, c.User, "platform"
	}
	_, token, err := s.Tokens.Create(t.Context(), wanted)
	if err != nil {
		t.Fatal(err)
	}
	c.V = 1
	body, _ := json.Marshal(c)
	r, w := httptest.NewRequest(http.MethodPost, "/v1/checkin", bytes.NewReader(body)), httptest.NewRecorder()
	r.Header.Set("Authorization", "Bearer "+token)
	if s.Tokens.Require(auth.Emit, intake).ServeHTTP(w, r); w.Code != http.StatusOK {
		t.Fatal(w.Body)
	}
}

func newIntake(t *testing.T, s *oncalltest.System) *coverage.Intake {
	machines, err := coverage.Open(t.Context(), s.Bus, s.Tokens, zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	return coverage.NewIntake(coverage.DefaultConfig(), machines)
}

func TestBrowserFindsTheMachinesInTrouble(t *testing.T) {
	const hostile = `"'></td><img src=/x onerror=document.title=1><script>1</script>`
	s, mux := start(t)
	server := httptest.NewServer(mux)
	defer server.Close()
	b, intake := newBrowser(t), newIntake(t, s)
	for i := range 299 {
		c := schemas.CheckIn{Host: fmt.Sprint("laptop-", i), User: fmt.Sprint("dev", i), Release: "1.4.0", Managed: true, Mode: schemas.ModeAsk, Agents: []schemas.AgentState{
			{Name: "claude-code", Wired: true, LastHook: time.Now().Add(-time.Duration(i) * time.Minute)}, {Name: "codex", Wired: i%2 == 0},
		}}
		switch i {
		case 217:
			c.Uninstalled = true
		case 40:
			c.Agents[0].Disabled = "disableAllHooks is set in the user's settings"
		case 41:
			c.Agents[1].LastUnwatched = time.Now()
		case 42:
			c.Dropped, c.SpoolBytes = 1200, 60<<20
		}
		checkIn(t, s, intake, true, c)
	}
	checkIn(t, s, intake, false, schemas.CheckIn{
		Host: hostile, User: "\u202e" + strings.Repeat("W", 200), Release: hostile, Mode: hostile, Agents: []schemas.AgentState{{Name: hostile, Wired: true, Disabled: hostile}},
	})

	b.do(chromedp.Navigate(Link(server.URL, s.Token("ann", "acme", auth.Admin))))
	b.enter(`nav a[href$=coverage]`)
	b.sees("300\nmachines", "5\nin trouble", hostile, `\u{202e}`, "disableAllHooks", "60 MiB", "1200 dropped")
	if got := b.ask(`[document.querySelectorAll("tbody tr").length, document.querySelector("tbody b").innerText, document.querySelectorAll("img, script").length]`); got != "300,laptop-217,0" {
		t.Errorf("the rows, the first and the attacker's elements are %s", got)
	}
	for _, width := range []int64{390, 1360} {
		b.do(chromedp.EmulateViewport(width, 900))
		b.shoot(fmt.Sprint("coverage-", width))
		if b.ask(`document.documentElement.scrollWidth > innerWidth`) != "false" {
			t.Errorf("the page is wider than a window of %d", width)
		}
	}
	b.enter(`tbody button`)
	b.enter(`.tile.critical`)
	b.sees("299\nmachines")
	if rows := b.ask(`document.querySelectorAll("tbody tr").length`); rows != "4" {
		t.Errorf("%s machines are in trouble after one was forgotten", rows)
	}
}

func TestCoverageSaysThatItIsPartialWithoutClickHouse(t *testing.T) {
	s, _ := start(t)
	checkIn(t, s, newIntake(t, s), true, schemas.CheckIn{Host: "laptop", User: "ann"})
	// This listener hangs up on everyone.
	away, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer away.Close()
	go func() {
		for conn, err := away.Accept(); err == nil; conn, err = away.Accept() {
			_ = conn.Close()
		}
	}()
	db, err := clickhouse.Open(clickhouse.Config{DSN: "clickhouse://" + away.Addr().String()})
	if err != nil {
		t.Fatal(err)
	}
	d, err := desk.Open(t.Context(), s.Bus, db)
	mux := http.NewServeMux()
	if err == nil {
		err = Mount(mux, d, s.Tokens, zerolog.Nop())
	}
	if err != nil {
		t.Fatal(err)
	}
	for tenant, listed := range map[string]bool{"acme": true, "globex": false} {
		w := visitWith(mux, s.Token("", tenant, auth.Triage), "coverage", "")
		if page := w.Body.String(); w.Code != http.StatusOK || !strings.Contains(page, "This list is partial") || strings.Contains(page, "laptop") != listed || strings.Contains(page, "Forget") {
			t.Errorf("%s gets %d: %s", tenant, w.Code, page)
		}
	}
}
