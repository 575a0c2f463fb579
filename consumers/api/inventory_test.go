package api

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/consumers/internal/oncalltest"
	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/schemas"
)

func TestProfilesMembersAndSessions(t *testing.T) {
	s, c := start(t)
	other := c
	other.token = s.Token("bob", "globex", auth.Admin)

	t.Run("a tool that turned", func(t *testing.T) {
		c.t, other.t = t, t
		s.Detect(oncalltest.RugPull("acme", "notes", 5, 3)...)
		// As after an upgrade, the stored rows lack the column.
		migration, err := os.ReadFile("../../schemas/migrations/0015_list_hash.sql")
		if err := errors.Join(err, s.DB.Exec(t.Context(), "ALTER TABLE event_log DROP COLUMN list_hash"), s.DB.Exec(t.Context(), string(migration))); err != nil {
			t.Fatal(err)
		}
		const server, tool = "/v1/inventory/profile?server=notes", "/v1/inventory/profile?server=notes&tool=add_note"
		c.want(tool, "[version_count,versions.#.[number,change,sessions],totals]", `[2,[[2,"changed",3],[1,"",6]],{"sessions":8,"got":8,"called":7,"calls":8}]`)
		// The change lies past the start that the inventory keeps.
		c.want(tool, "versions.0.[diff,cut]", fmt.Sprintf(`["+ description: %s\n"]`, oncalltest.Poison))
		c.want(server, "[versions.#.[tool,change],totals.sessions]", `[[["add_note","changed"],["purge","added"]],8]`)
		// The first session called it once before the change, and once after.
		c.want(tool+"&version=2", "[totals,sessions.#.[session,user,calls,severity]]",
			`[{"sessions":3,"got":3,"called":2,"calls":2},[["late-1","user-1",1,"critical"],["late-0","user-0",1,"warning"],["late-2","user-2",0,"warning"]]]`)
		c.want(tool, `sessions.#(session=="late-0").[versions,calls]`, `[[1,2],2]`)
		c.want(tool+"&limit=5&after=5", "[sessions.#,skipped,next]", `[3,5]`)
		c.want(tool+"&after=50", "[sessions,totals.sessions]", `[[],8]`)
		c.want("/v1/inventory/profile?server=&tool=Bash", "[versions,sessions.#.session]", `[[],["late-1"]]`)

		flagged := gjson.Get(c.do(200, "GET "+tool, ""), "versions.0.incident").Str
		c.want("/v1/incidents/"+flagged+"/members", "[total,acted,members.#.[session,acted]]", `[3,1,[["late-1",true],["late-0",false],["late-2",false]]]`)
		c.want("/v1/incidents/"+flagged+"/members?after=50", "[total,acted,members]", `[3,1,[]]`)
		other.do(404, "GET /v1/incidents/"+flagged+"/members", "")
		other.want(tool, "[versions,sessions]", "[[],[]]")
		other.do(403, "GET "+tool+"&tenant=acme", "")
		for bad, status := range map[string]int{"&version=3": 404, "&version=x": 400, "&since=ever": 400, "&after=-1": 400, "&sever=x": 400} {
			c.do(status, "GET "+tool+bad, "")
		}
	})

	t.Run("a renamed server and a huge definition", func(t *testing.T) {
		c.t = t
		var lists []schemas.Event
		list := func(server, id, description string) {
			lists = append(lists, schemas.Event{
				Tenant: "acme", Session: fmt.Sprint("list", len(lists)), Kind: schemas.KindTools, Server: server, ServerID: id,
				Tools: fmt.Appendf(nil, `[{"name":"t","description":%q}]`, description), Received: time.Now().Add(time.Duration(len(lists)-9) * time.Second),
			})
		}
		padding := strings.Repeat("-", 300_000)
		list("old", "one", "Reads.")
		list("new", "one", "Writes.")
		list("huge", "", padding+"Reads.")
		list("huge", "", padding+"Writes.")
		s.Detect(lists...)
		c.want("/v1/inventory/profile?server=old", "versions.#.[number,listed_as,diff]", `[[2,"new","- description: Reads.\n+ description: Writes.\n"]]`)
		c.want("/v1/inventory/profile?server=new&tool=t", "versions.#.[number,listed_as]", `[[2],[1,"old"]]`)
		c.want("/v1/inventory/profile?server=huge", "versions.0.[cut,diff]", fmt.Sprintf(`[true,"- …%sReads.\"}\n+ …%[1]sWrites.\"}\n"]`, padding[:80]))
	})

	t.Run("any text is a name", func(t *testing.T) {
		c.t = t
		const name = "' OR 1=1 -- $1 ? {a:String} %s 日本\n語 ends in \\"
		tools := fmt.Sprintf(`[{"name":%q}]`, name)
		s.Detect(schemas.Event{Tenant: "acme", Session: "name", Kind: schemas.KindTools, Server: name, Tools: []byte(tools), Received: time.Now()})
		c.want("/v1/inventory/profile?"+url.Values{"server": {name}, "tool": {name}}.Encode(), "[versions.#,totals.got]", "[1,1]")
		c.do(400, "GET /v1/inventory/profile?server="+strings.Repeat("x", 20_000), "")
	})

	t.Run("a campaign past what its incident holds", func(t *testing.T) {
		c.t = t
		s.Attacks(oncalltest.Campaign("acme", 230, 15)...)
		id := s.IncidentOf("victim-0").ID
		seen := map[string]bool{}
		for after := "0"; after != ""; {
			page := gjson.Parse(c.do(200, "GET /v1/incidents/"+id+"/members?limit=100&after="+after, ""))
			for _, m := range page.Get("members").Array() {
				if m.Get("acted").Bool() != (len(seen) < 15) || m.Get("user").Str == "" || m.Get("host").Str == "" || m.Get("event_id").Str == "" {
					t.Fatalf("member %d is %s", len(seen), m.Raw)
				}
				seen[m.Get("session").Str] = true
			}
			after = page.Get("next").Str
		}
		if len(seen) != 230 {
			t.Errorf("%d members are listed", len(seen))
		}
	})

	t.Run("a long session", func(t *testing.T) { aLongSessionIsPagedAndCounted(t, s, c) })

	t.Run("a session that only a chain names", func(t *testing.T) {
		c.t = t
		s.Attacks(attack{Tenant: "acme", Session: "writer", Change: func(a *schemas.Alert) { a.Shadow = true }},
			attack{Tenant: "acme", Session: "reader", Change: func(a *schemas.Alert) {
				a.Group, a.Evidence.Chain[0].Session, a.Evidence.Chain[0].EventID = "relay", "writer", "e1"
			}})
		c.want("/v1/incidents/"+s.IncidentOf("reader").ID+"/members", "members.#.[session,agent,acted]", `[["reader","mailer",true],["writer","mailer",false]]`)
	})
}
