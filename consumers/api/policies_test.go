package api

import (
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/schemas"
)

func TestPoliciesKeepToTheirTenantAndNameWhatIsWrong(t *testing.T) {
	s, c := start(t)
	s.Token("ci", "acme", auth.Emit)
	c.do(200, "POST /v1/policies", `{"mode":"watch","contact":"#security"}`)
	c.do(200, "POST /v1/policies", `{"mode":"ask"}`)
	c.do(200, "POST /v1/policies", `{"group":"paymnets","mode":"block"}`)
	c.want("/v1/policies", "policies.#.[mode,contact,tokens]", `[["ask","#security",2],["block",0]]`)
	c.do(200, "POST /v1/policies", `{"group":"paymnets","mode":""}`)
	c.want("/v1/policies", "policies.#", "1")
	for body, cause := range map[string]string{
		`{"mode":"deny"}`: "watch, ask or block", `{"no_verdict":"ask"}`: "pass or block", `{}`: "at least one", `{"contact":"a\nb"}`: "one line",
		`{"group":"a","user":"b","mode":"ask"}`: "not both", `{"grop":"a","mode":"block"}`: "grop",
	} {
		if got := c.do(400, "POST /v1/policies", body); !strings.Contains(got, cause) {
			t.Errorf("%s: %s", body, got)
		}
	}
	other, reader := c, c
	other.token, reader.token = s.Token("olga", "other", auth.Admin), s.Token("rae", "acme", auth.Read)
	if got := other.do(403, "POST /v1/policies", `{"tenant":"acme","mode":"watch"}`); !strings.Contains(got, "another tenant") {
		t.Error(got)
	}
	other.do(403, "GET /v1/policies/preview?tenant=acme", "")
	other.want("/v1/policies", "policies.#", "0")
	reader.do(403, "POST /v1/policies", `{"mode":"watch"}`)
	reader.want("/v1/policies", "policies.0.mode", "ask")
}

func TestPreviewsBlocksAndLifts(t *testing.T) {
	s, c := start(t)
	id := func(digit string) string { return strings.Repeat(digit, 32) }
	now := time.Now().UTC()
	s.Attacks(attack{Tenant: "acme", Session: "wrong"})
	c.mark(s.IncidentOf("wrong").ID, "false_positive")
	findings := map[string]schemas.Finding{
		"blocked":  {Session: "wrong", User: "ann", Kind: schemas.KindCall, Block: "Data left (rule R3, alert " + id("1") + ")", Fingerprint: "f1"},
		"withheld": {Session: "b", User: "bob", Kind: schemas.KindResult, Block: "Withheld (id " + id("2") + ")", Fingerprint: "f2"},
		"asked":    {Session: "b", User: "bob", Kind: schemas.KindCall, Ask: "Doubtful (rule R1, alert " + id("3") + ")", Fingerprint: "f3"},
		"old":      {Session: "c", User: "ann", Kind: schemas.KindCall, Block: "Data left (rule R3, alert " + id("4") + ")", Received: now.AddDate(0, 0, -8)},
	}
	var events []schemas.Event
	for name, f := range findings {
		events = append(events, schemas.Event{Tenant: "acme", Session: f.Session, Kind: f.Kind, ID: name, Time: now, Received: now})
	}
	s.Feed(events, func(e *schemas.Event) schemas.Finding {
		f := findings[e.ID]
		if f.Tenant, f.EventID, f.Time = e.Tenant, e.ID, now; f.Received.IsZero() {
			f.Received = now
		}
		return f
	})
	const counts = "[sessions,calls,blocked,withheld,asked,held_sessions]"
	c.want("/v1/policies/preview", counts, "[2,4,1,1,1,2]")
	c.want("/v1/policies/preview?user=bob", counts, "[1,1,0,1,1,1]")
	c.want("/v1/policies/preview?group=none", counts, "[0,0,0,0,0,0]")
	c.want("/v1/policies/preview?user=ann&since=9d", "causes.#.[action,title,rule,steps,people,false_positives,latest]", `[["blocked","Data left","R3",2,1,1,"`+id("1")+`"]]`)

	c.want("/v1/blocks/"+id("1"), "incident", s.IncidentOf("wrong").ID)
	c.want("/v1/incidents/"+id("1"), "id", s.IncidentOf("wrong").ID)
	c.want("/v1/blocks/"+id("3"), "[doubt,user]", `[true,"bob"]`)
	c.do(404, "GET /v1/blocks/"+id("9"), "")
	c.do(400, "GET /v1/blocks/)", "")
	c.do(400, "POST /v1/lifts", `{"block":"`+id("2")+`","for":"31d"}`)
	if got := c.do(400, "POST /v1/lifts", `{"block":"`+id("4")+`"}`); !strings.Contains(got, "earlier release") {
		t.Error(got)
	}
	c.do(200, "POST /v1/lifts", `{"block":"`+id("2")+`"}`)
	lift := gjson.Get(c.do(200, "POST /v1/lifts", `{"block":"`+id("2")+`","for":"1h","reason":"our own page"}`), "id").Str
	c.want("/v1/lifts", "lifts.#.reason", `["our own page"]`)
	c.want("/v1/blocks/"+id("2"), "lift.by", "ann")

	other := c
	other.token = s.Token("olga", "other", auth.Admin)
	other.do(404, "POST /v1/lifts", `{"block":"`+id("1")+`"}`)
	other.do(404, "DELETE /v1/lifts/"+lift, "")
	other.want("/v1/lifts", "lifts.#", "0")
	c.do(200, "DELETE /v1/lifts/"+lift, "")
	c.want("/v1/blocks/"+id("2"), "lift", "")
}
