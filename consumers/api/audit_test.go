package api

import (
	"net/url"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/auth"
)

func TestAuditLogSaysWhoReadAndChangedWhat(t *testing.T) {
	s, c := start(t)
	const session, private = `' OR 1=1 -- \`, "eve@evil.example"
	s.Attacks(attack{Tenant: "acme", Session: session, Value: private})
	reader, outsider, escaped := c, c, url.QueryEscape(session)
	reader.token, outsider.token = s.Token("rob", "acme", auth.Read), s.Token("gus", "globex", auth.Admin)

	id := gjson.Get(reader.do(200, "GET /v1/incidents?search="+private, ""), "incidents.0.id").Str
	reader.do(200, "GET /v1/incidents/"+id, "")
	reader.do(200, "GET /v1/session?id="+escaped, "")
	reader.do(200, "GET /v1/session/events?id="+escaped, "")
	reader.do(404, "GET /v1/session?id=none", "")
	outsider.do(404, "GET /v1/incidents/"+id, "")
	c.do(200, "POST /v1/incidents/"+id+"/triage", `{"state":"false_positive","note":"`+private+`"}`)
	suppression := gjson.Get(c.do(200, "POST /v1/suppressions", `{"rule":"R3","value":"`+private+`","reason":"`+private+`","for":"1h"}`), "id").Str
	c.do(200, "DELETE /v1/suppressions/"+suppression, "")
	s.Audited()

	if all := c.do(200, "GET /v1/audit", ""); strings.Contains(all, private) || strings.Contains(all, c.token[len(c.token)-20:]) {
		t.Errorf("the log holds content or a secret: %s", all)
	}
	c.want("/v1/audit?actor=rob", "entries.#.action", `["session.export","session.read","incident.read","incident.list"]`)
	c.want("/v1/audit?subject="+id, "entries.#.[actor,role,action,detail]", `[["ann","admin","incident.triage","false_positive"],["rob","read","incident.read"]]`)
	c.want("/v1/audit?since=1h&subject="+escaped, "entries.#", "2")
	c.want("/v1/audit?action=suppression&subject="+suppression, "entries.#.action", `["suppression.end","suppression.create"]`)
	c.want("/v1/audit?until=1h", "entries", "[]")
	var paged []string
	for after := ""; len(paged) == 0 || after != ""; {
		page := gjson.Parse(c.do(200, "GET /v1/audit?limit=1&after="+after, ""))
		paged, after = append(paged, page.Get("entries.0.id").Raw), page.Get("next").Str
	}
	c.want("/v1/audit", "entries.#.id", "["+strings.Join(paged, ",")+"]")

	outsider.want("/v1/audit", "entries", "[]")
	outsider.do(403, "GET /v1/audit?tenant=acme", "")
	reader.do(403, "GET /v1/audit", "")
	for _, bad := range []string{"who=ann", "since=yesterday", "after=x", "limit=501"} {
		c.do(400, "GET /v1/audit?"+bad, "")
	}
}
