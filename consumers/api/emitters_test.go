package api

import (
	"fmt"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/audit"
	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/coverage"
	"github.com/chainwatch/chainwatch/schemas"
)

func TestEmittersAreListedAndForgottenWithinTheTenant(t *testing.T) {
	s, c := start(t)
	machines, err := coverage.Open(t.Context(), s.Bus, s.Tokens, zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	c.mux.Handle("POST /v1/checkin", s.Tokens.Require(auth.Emit, coverage.NewIntake(coverage.DefaultConfig(), machines)))
	as := func(token string) caller { return caller{t, c.mux, c.spec, token} }
	enrol := func(host, group string) caller {
		_, text, err := s.Tokens.Create(t.Context(), auth.Token{Tenant: "acme", Role: auth.Emit, Host: host, User: "ann", Group: group})
		if err != nil {
			t.Fatal(err)
		}
		return as(text)
	}
	const wired = `"v":1,"release":"1.2.3","mode":"watch","agents":[{"name":"codex","wired":true,"last_hook":"2020-01-01T00:00:00Z"}]`
	enrol("fine", "pilot").do(200, "POST /v1/checkin", `{`+wired+`}`)
	enrol("gone", "").do(200, "POST /v1/checkin", `{"v":1,"uninstalled":true}`)
	enrol("boxed", "pilot")
	as(s.Token("", "globex", auth.Emit)).do(200, "POST /v1/checkin", `{"host":"theirs",`+wired+`}`)
	send := func(hosts ...string) {
		var events []schemas.Event
		for _, host := range hosts {
			now := time.Now().UTC()
			events = append(events, schemas.Event{Tenant: "acme", Session: host, ID: fmt.Sprint(now), Kind: schemas.KindPrompt, Host: host, User: "ann", Agent: "bot", Time: now, Received: now})
		}
		s.Feed(events, func(e *schemas.Event) schemas.Finding {
			return schemas.Finding{V: 1, Tenant: e.Tenant, Session: e.Session, EventID: e.ID, Kind: e.Kind, Time: e.Time, Received: e.Received, Agent: e.Agent, Host: e.Host, User: e.User}
		})
	}
	send("fine", "old")

	c.want("/v1/emitters", "emitters.#.[host,state,verified,agents.0.hooks]",
		`[["gone","uninstalled",true],["boxed","never_checked_in",true],["old","events_only",false,"unknown"],["fine","ok",true,"firing"]]`)
	c.want("/v1/emitters?state=trouble&group=pilot", "[emitters.#.host,totals.machines,totals.trouble,partial]", `[["boxed"],2,1]`)
	fine := gjson.Get(c.do(200, "GET /v1/emitters?search=FIN", ""), "emitters.0")
	if seen := fine.Get("last_seen").Time(); !seen.Equal(fine.Get("last_event").Time()) || !seen.After(fine.Get("last_check_in").Time()) {
		t.Errorf("last seen does not count the event: %s", fine)
	}
	c.do(400, "GET /v1/emitters?state=bad", "")
	c.do(400, "GET /v1/emitters?stat=ok", "")
	c.do(403, "GET /v1/emitters?tenant=globex", "")
	as(s.Token("", "acme", auth.Emit)).do(403, "GET /v1/emitters", "")
	as(s.Token("", "acme", auth.Triage)).want("/v1/emitters", "totals.machines", "4")
	outsider := as(s.Token("", "globex", auth.Admin))
	outsider.want("/v1/emitters", "emitters.#.host", `["theirs"]`)

	// The view, which Grafana reads, has what the API has.
	agrees := func() {
		t.Helper()
		if err := s.DB.SetControl(t.Context(), coverage.Table, machines.Mirror(t.Context()).All()); err != nil {
			t.Fatal(err)
		}
		var stored string
		if err := s.DB.QueryRow(t.Context(), `SELECT toJSONString(groupArray([host, state])) FROM (SELECT * FROM emitters WHERE tenant = 'acme' ORDER BY rank, host)`).Scan(&stored); err != nil {
			t.Fatal(err)
		}
		c.want("/v1/emitters", "emitters.#.[host,state]", stored)
	}
	agrees()
	for _, host := range []string{"gone", "boxed", "old"} {
		forget := "DELETE /v1/emitters/" + coverage.ID("acme", host, "ann")
		outsider.do(404, forget, "")
		as(s.Token("", "acme", auth.Read)).do(403, forget, "")
		c.do(200, forget, "")
		c.do(404, forget, "")
	}
	var recorded []string
	err = s.Bus.Replay(t.Context(), audit.Topic, func(r bus.Record) error {
		recorded = append(recorded, gjson.GetBytes(r.Value, "[actor,action,subject]").Raw)
		return nil
	})
	if err != nil || len(recorded) != 3 || recorded[0] != `["ann","emitter.forget","`+coverage.ID("acme", "gone", "ann")+`"]` {
		t.Errorf("the audit log has %v, %v", recorded, err)
	}
	if err := s.DB.Summarize(t.Context()); err != nil {
		t.Fatal(err)
	}
	c.want("/v1/emitters", "emitters.#.host", `["fine"]`)
	agrees()
	send("old")
	c.want("/v1/emitters", "emitters.#.host", `["old","fine"]`)
	agrees()
}
