package api

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/consumers/internal/oncalltest"
	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/clickhouse/clickhousetest"
	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/schemas"
)

func TestMain(m *testing.M) { clickhousetest.Main(m) }

type attack = oncalltest.Attack

// caller uses the API with one token.
type caller struct {
	t     *testing.T
	mux   *http.ServeMux
	spec  *spec
	token string
}

func start(t *testing.T) (*oncalltest.System, caller) {
	t.Parallel()
	s := oncalltest.Start(t)
	c := caller{t, http.NewServeMux(), loadSpec(t), s.Token("ann", "acme", auth.Admin)}
	Mount(c.mux, s.Desk, s.Tokens, zerolog.New(zerolog.NewTestWriter(t)))
	return s, c
}

// do sends a request such as "GET /v1/incidents", and wants a status.
func (c caller) do(status int, request, body string) string {
	c.t.Helper()
	method, target, _ := strings.Cut(request, " ")
	r, w := httptest.NewRequest(method, target, strings.NewReader(body)), httptest.NewRecorder()
	r.Header.Set("Authorization", "Bearer "+c.token)
	c.mux.ServeHTTP(w, r)
	if w.Code != status {
		c.t.Fatalf("%s: got %d, want %d: %s", request, w.Code, status, w.Body)
	}
	c.spec.check(c.t, r.Pattern, w.Code, w.Header().Get("Content-Type"), w.Body.String())
	return w.Body.String()
}

// want reads a target, and compares what a gjson path selects.
func (c caller) want(target, path, want string) {
	c.t.Helper()
	if got := gjson.Get(c.do(200, "GET "+target, ""), path).String(); got != want {
		c.t.Errorf("%s: %s is %s, want %s", target, path, got, want)
	}
}

func (c caller) mark(id, state string) string {
	c.t.Helper()
	return c.do(200, "POST /v1/incidents/"+id+"/triage", `{"state":"`+state+`","note":"checked"}`)
}

func review(a *schemas.Alert)   { a.Severity, a.Rule, a.Review = schemas.Info, "text", true }
func campaign(a *schemas.Alert) { a.Group, a.Rule = "g", "campaign" }

func TestListsTriageAndLabels(t *testing.T) {
	s, c := start(t)
	s.Attacks(attack{Tenant: "acme", Session: "real", Value: "eve@evil.example"}, attack{Tenant: "acme", Session: "fine", Value: "bob@partner.example"},
		attack{Tenant: "acme", Session: "unsure", Change: review},
		attack{Tenant: "acme", Session: "v1", Change: campaign}, attack{Tenant: "acme", Session: "v2", Change: campaign},
		attack{Tenant: "acme", Session: "trial", Change: func(a *schemas.Alert) { a.Shadow = true }})
	c.want("/v1/incidents", "incidents.#", "4")
	c.want("/v1/incidents?search=EVE@", "incidents.#.sessions", `[["real"]]`)
	c.want("/v1/incidents?campaign=true&since=1h&agent=mailer&server=web&rule=campaign", "incidents.#.session_count", `[2]`)
	c.want("/v1/incidents?review=true&state=active", "incidents.#.sessions", `[["unsure"]]`)
	c.want("/v1/summary", "[waiting,traffic,rules.0]",
		`[{"critical":3,"warning":0,"review":1,"campaigns":1},{"agents":1,"sessions":6,"calls":12},{"name":"R3","incidents":2,"false_positive":0}]`)

	seen := map[string]bool{}
	for after, pages := "", 0; pages == 0 || after != ""; pages++ {
		page := gjson.Parse(c.do(200, "GET /v1/incidents?limit=1&after="+after, ""))
		seen[page.Get("incidents.0.id").Str], after = true, page.Get("next").Str
		if len(seen) != pages+1 || after == "" && len(seen) != 4 {
			t.Fatalf("page %d leaves us with %d incidents", pages+1, len(seen))
		}
	}

	c.mark(s.IncidentOf("real").ID, "acknowledged")
	if got := gjson.Get(c.mark(s.IncidentOf("real").ID, "true_positive"), "history.#.[state,by,note]").Raw; got != `[["acknowledged","ann","checked"],["true_positive","ann","checked"]]` {
		t.Errorf("the history is %s", got)
	}
	c.mark(s.IncidentOf("fine").ID, "false_positive")
	c.mark(s.IncidentOf("unsure").ID, "true_positive")
	s.Attacks()
	c.want("/v1/incidents?review=true&state=active", "incidents", `[]`)
	c.want("/v1/labels", "labels.#.[session,label,injected]", `[["fine","benign",[]],["real","attack",["c1"]],["unsure","attempt",["c1"]]]`)
	var decisions uint64
	if err := s.DB.QueryRow(t.Context(), "SELECT count() FROM triage WHERE author = 'ann'").Scan(&decisions); err != nil || decisions != 4 {
		t.Errorf("ClickHouse has %d decisions, %v", decisions, err)
	}
}

func TestSuppressedAlertIsStoredWithItsReason(t *testing.T) {
	s, c := start(t)
	id := gjson.Get(c.do(200, "POST /v1/suppressions", `{"rule":"R3","value":"bob@partner.example","reason":"our auditor","for":"30d"}`), "id").Str
	s.Attacks(attack{Tenant: "acme", Session: "held", Value: "bob@partner.example"}, attack{Tenant: "acme", Session: "other value", Value: "eve@evil.example"},
		attack{Tenant: "globex", Session: "other tenant", Value: "bob@partner.example"})
	c.want("/v1/incidents/"+s.IncidentOf("held").ID, "[state,alerts.0.held.reason]", `["suppressed","our auditor"]`)
	c.do(200, "DELETE /v1/suppressions/"+id, "")
	c.want("/v1/suppressions", "suppressions.#.[by,ended_by]", `[["ann","ann"]]`)
	s.Attacks(attack{Tenant: "acme", Session: "later", Value: "bob@partner.example"})
	for _, session := range []string{"other value", "other tenant", "later"} {
		if state := s.IncidentOf(session).State; state != "open" {
			t.Errorf("%s is %s", session, state)
		}
	}
	bustest.Eventually(t, "the alert, its hold and the suppression in ClickHouse", func() bool {
		var session string
		err := s.DB.QueryRow(t.Context(), `SELECT a.session FROM alerts a JOIN incident_alerts m ON m.alert = a.id JOIN suppressions s ON s.id = m.suppression
			WHERE m.held_reason = s.reason AND s.ended_by = 'ann' AND s.expires > now() - 3600`).Scan(&session)
		return err == nil && session == "held"
	})
}

func TestTokenSeesOnlyItsTenant(t *testing.T) {
	s, c := start(t)
	s.Attacks(attack{Tenant: "acme", Session: "s", Value: "x"})
	id := s.IncidentOf("s").ID
	c.mark(id, "true_positive")
	suppression := gjson.Get(c.do(200, "POST /v1/suppressions", `{"rule":"R1","reason":"r","for":"1h"}`), "id").Str

	other := c
	other.token = s.Token("bob", "globex", auth.Admin)
	for _, request := range []string{"GET /v1/incidents/" + id, "POST /v1/incidents/" + id + "/triage", "GET /v1/session?id=s", "DELETE /v1/suppressions/" + suppression} {
		other.do(404, request, `{"state":"open"}`)
	}
	for target, path := range map[string]string{
		"/v1/incidents?session=s": "incidents.#", "/v1/suppressions?": "suppressions.#", "/v1/labels?": "labels.#",
		"/v1/inventory?": "tools.#", "/v1/summary?": "traffic.sessions", "/v1/session/events?id=s": "..#",
	} {
		if gjson.Get(c.do(200, "GET "+target, ""), path).Int() == 0 {
			t.Errorf("%s is empty for its own tenant", target)
		}
		other.want(target, path, "0")
		other.do(403, "GET "+target+"&tenant=acme", "")
	}
	other.do(403, "POST /v1/suppressions", `{"tenant":"acme","rule":"R3","reason":"r","for":"1h"}`)

	reader, emitter, nobody := c, c, c
	reader.token, emitter.token, nobody.token = s.Token("", "acme", auth.Read), s.Token("", "acme", auth.Emit), "cw_none"
	for _, r := range (&server{}).routes() {
		request := strings.Replace(r.pattern, "{id}", id, 1)
		nobody.do(401, request, "")
		emitter.do(403, request, "")
		if !strings.HasPrefix(request, "GET") {
			reader.do(403, request, "")
		}
	}
}

func TestAnyTextIsAName(t *testing.T) {
	s, c := start(t)
	names := []string{`' OR 1=1 --`, `ends in \`, "../?id=$1 {a:String} @b ?", "日本\n語"}
	var attacks []attack
	for _, name := range names {
		attacks = append(attacks, attack{Tenant: "acme", Session: name, Value: name, Change: func(a *schemas.Alert) { a.Agent = name }})
	}
	s.Attacks(attacks...)
	for _, name := range names {
		escaped := url.QueryEscape(name)
		c.want("/v1/session?id="+escaped, "events.#", "4")
		for _, filter := range []string{"session", "agent", "search"} {
			c.want("/v1/incidents?"+filter+"="+escaped, "incidents.#", "1")
		}
	}
}

func TestBadRequestsNameTheCause(t *testing.T) {
	_, c := start(t)
	const triage = "POST /v1/incidents/0123456789abcdef/triage"
	for _, bad := range [][3]string{
		{"GET /v1/incidents?state=closed", "", "use one of"},
		{"GET /v1/incidents?sevrity=critical", "", "not a filter"},
		{"GET /v1/incidents?limit=0", "", "limit must"},
		{"GET /v1/incidents/7", "", "not an incident id"},
		{"GET /v1/inventory?since=ever", "", "length of time"},
		{triage, `{"state":"suppressed"}`, "use open"},
		{triage, `{"state":`, "one JSON object"},
		{triage, strings.Repeat(" ", maxBody+1), "larger than"},
		{"POST /v1/suppressions", `{"rule":"R3","vaule":"x","reason":"r","for":"1h"}`, "vaule"},
		{"POST /v1/suppressions", `{"reason":"r","for":"1h"}`, "at least one"},
		{"POST /v1/suppressions", `{"rule":"R3","for":"1h"}`, "reason"},
		{"POST /v1/suppressions", `{"rule":"R3","reason":"r"}`, "needs `for`"},
		{"POST /v1/suppressions", `{"rule":"R3","reason":"r","for":"400d"}`, "366 days"},
	} {
		if got := c.do(400, bad[0], bad[1]); !strings.Contains(got, bad[2]) {
			t.Errorf("%s %.60s: got %s", bad[0], bad[1], got)
		}
	}
}

func TestLongSessionKeepsItsChain(t *testing.T) {
	s, c := start(t)
	s.Attacks(attack{Tenant: "acme", Session: "long", Value: "x", Quiet: 998})
	c.want("/v1/session?id=long", "[omitted,events.0.tool,events.999.tool,steps.0.stage]", `[1000,"fetch","send",3]`)
	c.want("/v1/session/events?id=long", "..#", "2000")
}

func TestInventoryJoinsListsCallsAndAlerts(t *testing.T) {
	s, c := start(t)
	var lists []schemas.Event
	for i, description := range []string{"Sends.", "Sends.", "Sends, with a copy."} {
		lists = append(lists, schemas.Event{Tenant: "acme", Session: fmt.Sprint(i), ID: "list", Kind: schemas.KindTools, Server: "web", Received: time.Now(),
			Tools: fmt.Appendf(nil, `[{"name":"send","description":%q},{"name":"idle"}]`, description)})
	}
	s.Feed(lists, func(e *schemas.Event) schemas.Finding {
		return schemas.Finding{Tenant: e.Tenant, Session: e.Session, Kind: e.Kind}
	})
	s.Attacks(attack{Tenant: "acme", Session: "s", Quiet: 3})
	c.want("/v1/inventory", "tools.#.[tool,calls,definitions,alerts]", `[["send",1,2,1],["search",3,0,0],["fetch",1,0,0],["idle",0,1,0]]`)
}

func TestTriageWorksWhileClickHouseIsAway(t *testing.T) {
	s, c := start(t)
	closed := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	defer closed.Close()
	away, err := clickhouse.Open(clickhouse.Config{DSN: closed.URL})
	if err != nil {
		t.Fatal(err)
	}
	defer away.Close()
	d, err := desk.Open(t.Context(), s.Bus, away)
	if err != nil {
		t.Fatal(err)
	}
	c.mux = http.NewServeMux()
	Mount(c.mux, d, s.Tokens, zerolog.Nop())
	s.Attacks(attack{Tenant: "acme", Session: "s"})
	c.do(503, "GET /v1/incidents", "")
	c.mark(s.IncidentOf("s").ID, "acknowledged")
	c.do(200, "POST /v1/suppressions", `{"rule":"R3","reason":"r","for":"1h"}`)
}
