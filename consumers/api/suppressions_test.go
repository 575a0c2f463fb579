package api

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/consumers/rulebook"
	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/signin"
	"github.com/chainwatch/chainwatch/schemas"
)

func TestSuppressions(t *testing.T) {
	s, first := start(t)
	must := func(t *testing.T, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	engine, err := detectors.New(detectors.DefaultConfig())
	must(t, err)
	file := filepath.Join(t.TempDir(), "rules.yaml")
	must(t, os.WriteFile(file, []byte("rules:\n  - {name: our-rule, severity: warning, title: Ours, when: call.sends}\n"), 0o600))
	_, err = rulebook.Watcher{Config: rulebook.Config{File: file}, Bus: s.Bus, Engine: engine, Log: zerolog.Nop(), Metrics: prometheus.NewRegistry()}.Start(t.Context())
	must(t, err)
	// Each part has a tenant of its own.
	run := func(tenant string, test func(*testing.T, caller)) {
		t.Run(tenant, func(t *testing.T) { test(t, caller{t, first.mux, first.spec, s.Token("", tenant, auth.Admin)}) })
	}
	const rest = `"reason":"r","for":"1h"}`
	want := func(t *testing.T, body, path, want string) {
		t.Helper()
		if got := gjson.Get(body, path).String(); got != want {
			t.Errorf("%s is %s, want %s", path, got, want)
		}
	}

	run("preview", func(t *testing.T, c caller) {
		const hostile = `x' OR 1=1 -- ? {a:b} $1`
		s.Attacks(attack{Tenant: "preview", Session: "p1", Value: "bob@partner.example"}, attack{Tenant: "preview", Session: "p2", Value: "bob@partner.example"},
			attack{Tenant: "preview", Session: "p3", Value: "eve@evil.example"}, attack{Tenant: "outside", Session: "p4", Value: "bob@partner.example"},
			attack{Tenant: "preview", Session: "p5", Change: func(a *schemas.Alert) { a.Shadow = true }})
		real := s.IncidentOf("p3").ID
		c.mark(real, "true_positive")
		const counts = "matched.[alerts,criticals,sessions,incidents,true_positives,values,cut]"
		wide := c.do(200, "POST /v1/suppressions/preview", `{"rule":"R3","for":"1h"}`)
		want(t, wide, counts, "[3,3,3,3,1,2,false]")
		want(t, wide, "matched.examples.0.incident", real)
		want(t, c.do(200, "POST /v1/suppressions/preview", `{"agent":"`+hostile+`","tool":"a/`+hostile+`","value":"`+hostile+` ",`+rest), counts, "[0,0,0,0,0,0,false]")
		like := `{"like":"` + s.IncidentOf("p1").ID + `",`
		narrow := c.do(200, "POST /v1/suppressions/preview", like+rest)
		want(t, narrow, counts, "[2,2,2,2,0,1,false]")
		c.want("/v1/suppressions", "suppressions.#", "0")

		digest := `"digest":"` + gjson.Get(narrow, "digest").Str + `",`
		c.do(400, "POST /v1/suppressions/batch", like+digest+`"any_value":true,`+rest)
		c.do(400, "POST /v1/suppressions/batch", like+`"alerts":["gone"],`+rest)
		c.do(400, "POST /v1/suppressions/batch", like+`"for":"1h"}`)
		id := gjson.Get(c.do(200, "POST /v1/suppressions/batch", like+digest+rest), "suppressions.0.id").Str
		s.Attacks(attack{Tenant: "preview", Session: "p6", Value: "bob@partner.example"})
		c.want("/v1/suppressions", "suppressions.#.[held,in_force]", "[[1,true]]")

		outsider, triage := c, c
		outsider.token, triage.token = s.Token("", "outside", auth.Admin), s.Token("", "preview", auth.Triage)
		for _, route := range []string{"preview", "batch"} {
			outsider.do(404, "POST /v1/suppressions/"+route, like+rest)
			outsider.do(403, "POST /v1/suppressions/"+route, `{"tenant":"preview","rule":"R3",`+rest)
			triage.do(403, "POST /v1/suppressions/"+route, like+rest)
		}
		outsider.do(404, "POST /v1/suppressions/end", `{"ids":["`+id+`"]}`)
		c.do(404, "POST /v1/suppressions/end", `{"ids":["`+id+`","unknown"]}`)
		c.want("/v1/suppressions", "suppressions.#.in_force", "[true]")
		c.do(200, "POST /v1/suppressions/end", strings.TrimSuffix(like, ",")+"}")
		c.want("/v1/suppressions", "suppressions.#.in_force", "[false]")
		if again := gjson.Get(c.do(200, "POST /v1/suppressions/batch", like+rest), "suppressions.0.id").Str; again == id {
			t.Error("an ended suppression was overwritten")
		}
	})

	run("cut", func(t *testing.T, c caller) {
		findings := make([]clickhouse.Logged[schemas.Finding], 1)
		for i := range 10_050 {
			at := time.Now().Add(-time.Duration(i) * time.Second)
			findings[0].Record.Alerts = append(findings[0].Record.Alerts,
				schemas.Alert{Tenant: "cut", Session: "s", ID: fmt.Sprint(i), Rule: "R1", Severity: schemas.Warning, Time: at, Received: at})
		}
		must(t, s.DB.InsertFindings(t.Context(), findings))
		want(t, c.do(200, "POST /v1/suppressions/preview", `{"rule":"R1",`+rest), "matched.[alerts,cut]", "[10000,true]")
	})

	run("bare", func(t *testing.T, c caller) {
		s.Attacks(attack{Tenant: "bare", Session: "b", Change: func(a *schemas.Alert) { a.Evidence = schemas.Evidence{} }})
		if got := c.do(200, "POST /v1/suppressions/preview", `{"like":"`+s.IncidentOf("b").ID+`",`+rest); !strings.Contains(got, "to tell it from others") {
			t.Errorf("no warning in %s", got)
		}
	})

	run("twice", func(t *testing.T, c caller) {
		desks, who := []*desk.Desk{s.Desk, s.Console(signin.DefaultConfig())}, auth.Token{Name: "ann", Tenant: "twice", Role: auth.Admin}
		var adding sync.WaitGroup
		for i := range 24 {
			adding.Go(func() {
				request := desk.SuppressionRequest{Match: incident.Match{Agent: fmt.Sprint(i / 8)}, Reason: "r", For: fmt.Sprint(1+i%8, "d")}
				if _, err := desks[i%2].Suppress(t.Context(), who, request); err != nil {
					t.Error(err)
				}
			})
		}
		adding.Wait()
		c.want("/v1/suppressions", "suppressions.#", "3")
		longer := gjson.Get(c.do(200, "POST /v1/suppressions", `{"agent":"0","reason":"r","for":"30d"}`), "expires")
		if time.Until(longer.Time()) < 29*24*time.Hour {
			t.Errorf("it was not extended, and ends at %s", longer)
		}
		want(t, c.do(200, "POST /v1/suppressions", `{"agent":"0",`+rest), "expires", longer.Str)
		c.want("/v1/suppressions", "suppressions.#", "3")
	})

	run("slips", func(t *testing.T, c caller) {
		s.Attacks(attack{Tenant: "slips", Session: "o", Value: "odd ", Change: func(a *schemas.Alert) { a.Rule, a.Server, a.Tool = "retired", "", "fs/read" }})
		for fields, stored := range map[string]string{
			`"tool":"mail/send_email"`:                 `{"server":"mail","tool":"send_email"}`,
			`"server":"web","tool":"web/send"`:         `{"server":"web","tool":"send"}`,
			`"tool":"@acme/mail/send"`:                 `{"server":"@acme/mail","tool":"send"}`,
			`"rule":"retired","tool":"fs/read"`:        `{"rule":"retired","tool":"fs/read"}`,
			`"rule":"R3 ","value":" a@b.example\n"`:    `{"rule":"R3","value":"a@b.example"}`,
			`"rule":"our-rule","value":"odd "`:         `{"rule":"our-rule","value":"odd "}`,
			`"rule":"emitter-uninstalled","tool":"a/"`: `{"rule":"emitter-uninstalled","tool":"a/"}`,
		} {
			want(t, c.do(200, "POST /v1/suppressions", "{"+fields+","+rest), "{rule,server,tool,value}", stored)
		}
		for fields, cause := range map[string]string{
			`"rule":"r3"`: "nearest are R3", `"rule":"directive-folowed"`: "nearest are directive-followed", `"rule":"R3","value":" "`: "white space",
		} {
			if got := c.do(400, "POST /v1/suppressions/batch", "{"+fields+","+rest); !strings.Contains(got, cause) {
				t.Errorf("%s gave %s", fields, got)
			}
		}
		want(t, c.do(200, "POST /v1/suppressions", `{"rule":"next-week",`+rest), "[in_force,problem]", `[false,"there is no such rule"]`)
	})

	run("earlier", func(t *testing.T, c caller) {
		table, err := s.Bus.Table(t.Context(), incident.SuppressionTable)
		must(t, err)
		for i, m := range []incident.Match{{Rule: "R3"}, {Rule: "R3"}, {Rule: "R9"}, {Tool: "mail/send"}, {Value: "a "}} {
			id := fmt.Sprint("old", i)
			row, _ := json.Marshal(incident.Suppression{V: 1, ID: id, Tenant: "earlier", Match: m, Expires: time.Now().Add(time.Duration(9-i) * time.Hour)})
			must(t, table.Put(t.Context(), id, row))
		}
		c.want("/v1/suppressions", "suppressions.#.in_force", "[true,true,false,false,false]")
		c.want("/v1/suppressions", "suppressions.#.problem", `["there is no such rule","the tool's name includes its server's","a field has stray white space"]`)
		want(t, c.do(200, "POST /v1/suppressions", `{"rule":"R3",`+rest), "id", "old0")
		c.do(200, "DELETE /v1/suppressions/old1", "")
		c.want("/v1/suppressions", "suppressions.#(in_force==true)#", "[]")
	})
}
