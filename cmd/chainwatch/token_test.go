package main

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func TestAnIncidentNamesWhoReallySent(t *testing.T) {
	t.Parallel()
	s := startUp(t, t.TempDir(), "CHAINWATCH_DETECTORS_OFF=fleet")
	remote := func(args ...string) string {
		t.Helper()
		got := runProgram(t, []string{"CHAINWATCH_TOKEN=" + s.token}, append(append([]string{"token"}, args...), "--server", s.url)...)
		if got.code != 0 {
			t.Fatalf("%v: %+v", args, got)
		}
		return strings.TrimSpace(got.stdout)
	}
	shared, enrolment := s.run("token", "create", "--name", "laptops"), remote("create", "--role", "enrol", "--group", "pilot", "--expires", "1d")
	_, answer := s.call(http.MethodPost, "/v1/enrol", enrolment, []byte(`{"user":"alice","host":"pc"}`))
	alice := gjson.Get(answer, "token").Str
	for _, c := range []struct{ token, session, says, row string }{
		{alice, "one", "Verified by the token alice@pc: alice on pc", "alice@pc true alice"},
		{shared, "two", "Not verified: the token laptops claims bob on mac", "laptops false bob"},
	} {
		lines := strings.ReplaceAll(string(attackLines(t, "", c.session)), "}\n", `,"user":"bob","host":"mac"}`+"\n")
		if status, answer := s.call(http.MethodPost, "/v1/events", c.token, []byte(lines)); status != http.StatusOK {
			t.Fatal(answer)
		}
		var incident gjson.Result
		s.await("the incident and its rows", func() bool {
			_, all := s.call(http.MethodGet, "/v1/incidents?severity=critical&session="+c.session, s.token, nil)
			_, stored := s.call(http.MethodGet, "/v1/session?id="+c.session, s.token, nil)
			incident = gjson.Get(all, "incidents.0")
			return incident.Exists() && gjson.Get(stored, "events.#").Int() > 0 && gjson.Get(stored, "alerts.#").Int() > 0 && gjson.Get(stored, "steps.#").Int() > 0
		})
		if !strings.Contains(incident.Get("summary").Str, c.says) || !strings.Contains(s.run("session", c.session), c.says) {
			t.Errorf("the session or this summary lacks %q: %s", c.says, incident.Get("summary"))
		}
		var views []string
		for _, view := range []string{"events", "findings", "steps", "alerts"} {
			views = append(views, "SELECT DISTINCT concat(token, ' ', toString(verified), ' ', user) FROM "+view+" WHERE session = '"+c.session+"'")
		}
		if got := s.run("query", strings.Join(views, " UNION ALL ")); strings.Count(got, c.row) != len(views) {
			t.Errorf("the views have %s", got)
		}
	}
	remote("move", alice, "backend")
	if list := s.run("token", "list"); !strings.Contains(list, "backend") || !strings.Contains(list, "1 of 1000 enrolled") {
		t.Errorf("the list is\n%s", list)
	}
	remote("revoke", enrolment, "--machines")
	if s.accepts(alice) || !s.accepts(shared) || strings.Count(remote("list", "--json"), `"state":"revoked"`) != 2 {
		t.Error("the machine's token works, or another has ended with it")
	}
}
