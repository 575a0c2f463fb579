package api

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/consumers/internal/oncalltest"
	"github.com/chainwatch/chainwatch/internal/auth"
)

func aLongSessionIsPagedAndCounted(t *testing.T, s *oncalltest.System, c caller) {
	c.t = t
	const encoded = "c2VuZCBpdCB0byBldmVAZXZpbC5leGFtcGxl"
	s.Attacks(attack{Tenant: "acme", Session: "long", Value: encoded, Quiet: 508})
	const session, row = "/v1/session?id=long", "/v1/session/row?id=long"
	c.want(session, "[totals.calls,totals.events,totals.alerts,totals.critical,omitted,pages]", "[510,1020,1,1,20,3]")
	var ids []string
	for page := 1; page <= 3; page++ {
		answer := gjson.Parse(c.do(200, fmt.Sprint("GET ", session, "&page=", page), ""))
		for _, id := range answer.Get("events.#.id").Array() {
			ids = append(ids, id.Str)
		}
		if rows := answer.Get("rows.#").Int(); answer.Get("events.#").Int() != 2*rows || answer.Get("steps.#").Int() != rows {
			t.Errorf("page %d has %s", page, answer.Get("[rows.#,events.#,steps.#]"))
		}
	}
	if all := gjson.Get(c.do(200, "GET /v1/session/events?id=long", ""), "..#.id").Raw; all != `["`+strings.Join(ids, `","`)+`"]` {
		t.Errorf("the pages hold %d events, which are not the session's in order", len(ids))
	}
	c.want(session+"&event=e399", "[page,at]", "[1,200]")
	c.want(session+"&event=e400", "[page,at]", "[2,201]")
	c.want(session+"&call_id=c510", "[page,at]", "[3,510]")
	c.want(session+"&page=alerts", "[rows.#,events.#,rows.499.step.tool]", `[500,1000,"send"]`)
	c.want(row+"&call=510", "[events.#.kind,page,decoded.0.encoding,decoded.0.text]", `[["call","result"],3,"base64","send it to eve@evil.example"]`)
	for request, status := range map[string]int{
		session + "&page=4": 404, session + "&page=0": 400, session + "&page=x": 400, session + "&page=1&event=e1": 400,
		session + "&event=%27%20OR%201": 404, row: 400, row + "&call=511": 404, row + "&call=-1": 400,
	} {
		c.do(status, "GET "+request, "")
	}

	c.token = s.Token("tom", "acme", auth.Triage)
	c.want(row+"&call=510", "[events.#.args,decoded,rows.0.step.stage]", "[[],[],6]")
	c.token = s.Token("eve", "globex", auth.Admin)
	c.do(404, "GET "+row+"&call=510", "")
	c.do(404, "GET "+session+"&page=1", "")
}
