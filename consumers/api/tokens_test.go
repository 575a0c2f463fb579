package api

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/audit"
	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/schemas"
)

func TestAdminsManageTheTokensOfTheirTenant(t *testing.T) {
	s, c := start(t)
	created := gjson.Parse(c.do(200, "POST /v1/tokens", `{"role":"enrol","name":"wave","group":"pilot","for":"7d","limit":5}`))
	id, text := created.Get("id").Str, created.Get("token").Str
	by, err := s.Tokens.Check(t.Context(), text)
	if err != nil || by.CreatedBy != "ann" {
		t.Fatalf("got %+v, %v", by, err)
	}
	var machine auth.Token
	for _, user := range []string{"bob", "bob", "eve"} {
		if machine, _, err = s.Tokens.Enrol(t.Context(), by, schemas.Enrolment{User: user, Host: "pc"}, "", nil); err != nil {
			t.Fatal(err)
		}
	}
	bustest.Eventually(t, "the use", func() bool { return !s.Tokens.LastUsed(id).IsZero() })
	outsider, reader := c, c
	outsider.token, reader.token = s.Token("", "globex", auth.Admin), s.Token("", "acme", auth.Read)
	c.do(200, "PUT /v1/tokens/"+machine.ID+"/group", `{"group":"backend"}`)
	c.want("/v1/tokens", `[tokens.#,tokens.#(name=="wave").enrolled,tokens.#(duplicate==true)#.name,tokens.#(user=="eve").group]`, `[6,3,["bob@pc","bob@pc"],"backend"]`)
	if list := c.do(200, "GET /v1/tokens", ""); strings.Contains(list, text[14:]) || strings.Contains(list, "sha256") || !gjson.Get(list, `tokens.#(name=="wave").last_used`).Exists() {
		t.Errorf("the list is %s", list)
	}

	outsider.want("/v1/tokens", "tokens.#.tenant", `["globex"]`)
	outsider.do(403, "GET /v1/tokens?tenant=acme", "")
	outsider.do(403, "POST /v1/tokens", `{"role":"admin","tenant":"acme"}`)
	outsider.do(403, "POST /v1/tokens", `{"role":"admin","tenant":"*"}`)
	outsider.do(404, "DELETE /v1/tokens/"+id, "")
	outsider.do(404, "PUT /v1/tokens/"+machine.ID+"/group", `{"group":"x"}`)
	reader.do(403, "GET /v1/tokens", "")
	reader.do(403, "POST /v1/tokens", `{"role":"read"}`)
	for body, cause := range map[string]string{
		`{"role":"enrol"}`: "must expire", `{"role":"emit","user":"bob"}`: "both a user and a host", `{"role":"admin","user":"a","host":"b"}`: "only the roles",
		`{"role":"emit","group":"a b"}`: "the group is", `{"role":"view"}`: "the role is", `{"role":"emit","for":"soon"}`: "length of time",
		`{"role":"emit","enrolled_by":"x"}`: "unknown",
	} {
		if got := c.do(400, "POST /v1/tokens", body); !strings.Contains(got, cause) {
			t.Errorf("%s gives %s", body, got)
		}
	}
	c.do(400, "PUT /v1/tokens/"+machine.ID+"/group", `{}`)
	c.do(400, "PUT /v1/tokens/"+id+"/group", `{"group":"x"}`)

	c.do(200, "DELETE /v1/tokens/"+id, "")
	c.want("/v1/tokens", `tokens.#(state=="revoked")#.name`, `["wave"]`)
	if got := gjson.Get(c.do(200, "DELETE /v1/tokens/"+id+"?machines=true", ""), "machines_revoked").Int(); got != 3 {
		t.Errorf("%d machines were revoked", got)
	}
	c.want("/v1/tokens", `tokens.#(state=="active")#|#`, "2")
	var actions []string
	err = s.Bus.Replay(t.Context(), audit.Topic, func(r bus.Record) error {
		actions = append(actions, gjson.GetBytes(r.Value, "action").Str)
		return nil
	})
	if got := strings.Join(actions, " "); err != nil || got != "token.create token.move token.revoke token.revoke" {
		t.Errorf("the audit log has %s, %v", got, err)
	}
}
