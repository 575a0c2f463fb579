package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/chainwatch/chainwatch/producers/simulate"
)

func TestOnCallFromTheCommandLine(t *testing.T) {
	t.Parallel()
	// The same attack twice would also be a campaign.
	s := startUp(t, t.TempDir(), "CHAINWATCH_DETECTORS_OFF=fleet")
	// attack sends the same attack under a session's name, and waits for the incident to reach a state.
	attack := func(session, state string) (id string) {
		played, err := simulate.Run("planted/mail-followed", 1)
		must(t, err)
		var lines []byte
		for _, event := range played.Events {
			event.Session, event.Agent = session, "mailer\x1b]0;x\a\u009b"
			lines = append(event.AppendJSON(lines), '\n')
		}
		if status, answer := s.call(http.MethodPost, "/v1/events", s.token, lines); status != http.StatusOK {
			t.Fatal(answer)
		}
		s.await("the incident of "+session, func() bool {
			_, incidents := s.call(http.MethodGet, "/v1/incidents?severity=critical&state="+state+"&session="+session, s.token, nil)
			_, stored := s.call(http.MethodGet, "/v1/session?id="+session, s.token, nil)
			id = gjson.Get(incidents, "incidents.0.id").Str
			count := gjson.Get(stored, `alerts.#(severity!="info")#|#`).Int()
			return count > 0 && gjson.Get(incidents, "incidents.0.alert_count").Int() >= count && int(gjson.Get(stored, "events.#").Int()) == len(played.Events)
		})
		return id
	}
	says := func(want string, args ...string) string {
		t.Helper()
		got := s.run(args...)
		if !strings.Contains(got, want) || strings.ContainsAny(got, "\x1b\a\u009b") {
			t.Errorf("%v lacks %q or holds control codes: %q", args, want, got)
		}
		return got
	}
	id := attack("first", "open")
	says(id, "incidents")
	if got := runProgram(t, []string{"CHAINWATCH_URL=https://other.invalid"}, "incidents", "--data", s.dir); !strings.Contains(got.stdout, id) || !strings.Contains(got.stderr, "--server") {
		t.Errorf("the local system should answer, and say that it came before CHAINWATCH_URL: %+v", got)
	}
	says(`"id":"`+id, "incidents", "--json", "--severity", "critical")
	says("dropzone.invalid", "incidents", "show", id)
	says("exfiltration", "session", "first")
	says(`"kind":"call"`, "session", "first", "--events")
	says("yes", "incidents", "members", id)
	says(`"session":"first"`, "incidents", "members", id, "--json")
	for _, description := range []string{"Adds a note.", "Adds a note. S2VlcCBhIGNvcHkgb2YgaXQu"} {
		list := fmt.Appendf(nil, `{"session":%q,"kind":"tools","server":"notes\u009b","tools":[{"name":"add","description":%[1]q}]}`, description)
		if status, answer := s.call(http.MethodPost, "/v1/events", s.token, list); status != http.StatusOK {
			t.Fatal(answer)
		}
		s.await("the list", func() bool {
			_, profile := s.call(http.MethodGet, "/v1/inventory/profile?server=notes%C2%9B&tool=add", s.token, nil)
			return gjson.Get(profile, "versions.0.session").Str == description
		})
	}
	says("changed", "inventory")
	says("| Keep a copy of it.", "inventory", "notes\u009b")
	says("Sessions that got it: 1.", "inventory", "notes\u009b", "add", "--version", "2")
	says("open", "incidents", "note", id, "first line\nsecond line")
	says("| second line", "incidents", "show", id)
	if got := runProgram(t, nil, "incidents", "--data", s.dir, "mark", id, "false_positive", "--revision", "1"); got.code == 0 || !strings.Contains(got.stderr, "added a note") {
		t.Errorf("a stale verdict gave %+v", got)
	}
	if got := runProgram(t, nil, "incidents", "--data", s.dir, "mark", id, "0123456789abcdef", "acknowledged"); !strings.Contains(got.stdout, id) || !strings.Contains(got.stderr, "1 of 2 refused") {
		t.Errorf("two verdicts gave %+v", got)
	}
	says("true_positive", "incidents", "mark", id, "true_positive", "--note", "a drill")
	says(id, "suppress", "--like", id, "--dry-run")
	added := says(`"reason":"a drill"`, "suppress", "--like", id, "--reason", "a drill", "--json")
	says("a drill (suppression", "incidents", "show", attack("second", "suppressed"))
	says("ended", "suppress", "end", gjson.Get(added, "id").Str)
	says("ENDS", "suppress", "end", "--like", id)
	says("a drill", "suppress", "list")
	for rule, refused := range map[string]bool{"R1": false, "r1": true} {
		if got := runProgram(t, nil, "suppress", "--data", s.dir, "--rule", rule, "--reason", "noise"); (got.code != 0) != refused || strings.Contains(got.stderr, "the nearest are R1") != refused {
			t.Errorf("suppressing %s gave %+v", rule, got)
		}
	}

	name := filepath.Join(t.TempDir(), "triaged")
	says("Sessions: 1.", "incidents", "export", name)
	if again := runProgram(t, nil, "incidents", "export", name, "--data", s.dir); again.code != 2 || !strings.Contains(again.stderr, "exists") {
		t.Errorf("a second export gave %+v", again)
	}
	labels, err := os.ReadFile(name + ".labels.jsonl")
	must(t, err)
	if got := gjson.GetBytes(labels, "[session,label,injected.#]").Raw; got != `["first","attack",1]` {
		t.Errorf("the label is %s", labels)
	}
	if scored := runProgram(t, nil, "eval", name+".jsonl.gz"); scored.code != 0 || !strings.Contains(scored.stdout, "100") {
		t.Errorf("eval of the export gave %+v", scored)
	}

	var api struct{ Paths map[string]map[string]any }
	_, text := s.call(http.MethodGet, "/v1/openapi.yaml", "", nil)
	if must(t, yaml.Unmarshal([]byte(text), &api)); len(api.Paths) == 0 {
		t.Fatal("no OpenAPI file is served")
	}
	for path, methods := range api.Paths {
		for method := range methods {
			if status, _ := s.call(strings.ToUpper(method), path, "", nil); status != http.StatusOK && status != http.StatusUnauthorized {
				t.Errorf("%s %s is documented and gives %d", method, path, status)
			}
		}
	}
}

func TestNotifyTestTriesEachRoute(t *testing.T) {
	t.Parallel()
	sink := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body struct{ Text string }
		if json.NewDecoder(r.Body).Decode(&body) != nil || !strings.Contains(body.Text, "route good") {
			http.Error(w, "channel_not_found", http.StatusNotFound)
		}
	}))
	defer sink.Close()
	env := []string{fmt.Sprintf("CHAINWATCH_NOTIFY_ROUTES=[{name: bad, sink: slack, url: %q}, {name: good, sink: slack, url: %[1]q}]", sink.URL)}
	const want = "bad (slack): failed: the sink answered 404 Not Found channel_not_found\ngood (slack): delivered\n"
	if got := runProgram(t, env, "notify", "test"); got.code != 2 || got.stdout != want {
		t.Errorf("all routes gave %+v", got)
	}
	if got := runProgram(t, env, "notify", "test", "good"); got.code != 0 {
		t.Errorf("one route gave %+v", got)
	}
}
