package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/schemas"
)

func TestGapsInCoverageAreDelivered(t *testing.T) {
	t.Parallel()
	const hostile = "x\x1b]0;y\a<!channel>'\u202e"
	var (
		mu   sync.Mutex
		sent = map[string]string{}
	)
	sink := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		sent[gjson.GetBytes(body, "id").Str] = gjson.GetBytes(body, "[tenant,severity,incident.alerts.0.rule,incident.alerts.0.user]").Raw
	}))
	defer sink.Close()
	dir := t.TempDir()
	rules, config := filepath.Join(dir, "rules.yaml"), filepath.Join(dir, "config.yaml")
	must(t, os.WriteFile(rules, []byte("tune: [{rule: emitter-uninstalled, severity: critical}]"), 0o600))
	must(t, os.WriteFile(config, fmt.Appendf(nil, "{rules: {file: %q}, coverage: {silence: 2s}, notify: {routes: [{name: all, sink: webhook, url: %q, secret: whsec_%s}]}}",
		rules, sink.URL, strings.Repeat("A", 32)), 0o600))
	s := startUp(t, t.TempDir(), "CHAINWATCH_CONFIG="+config)
	ask := func(token, request string, body any) gjson.Result {
		t.Helper()
		method, path, _ := strings.Cut(request, " ")
		encoded, _ := json.Marshal(body)
		status, answer := s.call(method, path, token, encoded)
		if status != http.StatusOK {
			t.Fatalf("%s: %d %s", request, status, answer)
		}
		return gjson.Parse(answer)
	}
	tokens := map[string]string{}
	for _, tenant := range []string{"acme", "globex"} {
		tokens[tenant] = s.run("token", "create", "--role", "emit", "--tenant", tenant)
	}
	// Both tenants have machines of the same names.
	checkIn := func(tenant string, i int, change func(*schemas.CheckIn)) {
		c := schemas.CheckIn{V: 1, Host: fmt.Sprint("laptop-", i), User: fmt.Sprint("dev", i), Agents: []schemas.AgentState{{Name: "codex", Wired: true}}}
		change(&c)
		ask(tokens[tenant], "POST /v1/checkin", c)
	}
	for i := range 300 {
		checkIn([]string{"acme", "globex"}[i%2], i/2, func(*schemas.CheckIn) {})
	}
	s.run("suppress", "--tenant", "acme", "--rule", "emitter-uninstalled", "--value", "laptop-9", "--reason", "retired")
	uninstall := func(c *schemas.CheckIn) { c.Uninstalled = true }
	unwatched := time.Now()
	for range 2 {
		checkIn("acme", 9, uninstall)
		checkIn("acme", 1, uninstall)
		checkIn("acme", 2, func(c *schemas.CheckIn) { c.Agents[0].Disabled = hostile })
		checkIn("globex", 3, func(c *schemas.CheckIn) { c.Agents[0].LastUnwatched = unwatched })
	}
	checkIn("globex", 4, func(c *schemas.CheckIn) { c.Every, c.Release = 1, hostile })
	checkIn("acme", 1, func(*schemas.CheckIn) {})
	checkIn("acme", 1, uninstall)

	want := []string{
		`["acme","critical","emitter-uninstalled","dev1"]`, `["acme","critical","emitter-uninstalled","dev1"]`, `["acme","warning","emitter-hook-off","dev2"]`,
		`["globex","warning","emitter-overdue","dev4"]`, `["globex","warning","emitter-unwatched","dev3"]`,
	}
	var got []string
	s.await("the messages and their incidents", func() bool {
		stored := ask(s.token, "GET /v1/incidents?state=all", nil).Get("incidents.#").Int()
		mu.Lock()
		defer mu.Unlock()
		got = slices.Sorted(maps.Values(sent))
		return len(got) >= len(want) && int(stored) > len(want)
	})
	if !slices.Equal(got, want) {
		t.Errorf("the messages are %v", got)
	}

	says := func(text string, wanted ...string) {
		t.Helper()
		for _, want := range wanted {
			if !strings.Contains(text, want) || strings.ContainsAny(text, "\x1b\a\u202e") {
				t.Errorf("%q is missing, or there are control codes: %q", want, text)
			}
		}
	}
	says(s.run("emitters"), "Machines: 300, in trouble: 5 (2 uninstalled, 1 hooks_off, 1 unwatched, 1 silent, 295 ok)", "codex:disabled")
	found := s.run("emitters", "--tenant", "acme", "--state", "hooks_off", "--json")
	says(found, `"host":"laptop-2"`)
	machine := gjson.Get(found, "id").Str
	// The role triage reads no content, and these incidents have none.
	incident := ask(s.run("token", "create", "--role", "triage", "--tenant", "acme"), "GET /v1/incidents?rule=emitter-hook-off", nil).Get("incidents.0")
	if summary := incident.Get("summary").Str; !strings.HasPrefix(summary, "The hooks of codex on laptop-2 are disabled") {
		t.Errorf("the summary is %q", summary)
	}
	shown := s.run("incidents", "show", incident.Get("id").Str)
	if says(shown, machine); strings.Contains(shown, "Session") {
		t.Errorf("the incident has a session:\n%s", shown)
	}
	s.run("incidents", "mark", incident.Get("id").Str, "true_positive")
	s.await("the verdict", func() bool {
		return ask(s.token, "GET /v1/incidents?state=true_positive", nil).Get("incidents.#").Int() == 1
	})
	if labels := ask(s.token, "GET /v1/labels?tenant=acme", nil); labels.Get("labels.#").Int() > 0 {
		t.Errorf("a machine is labelled for training: %s", labels)
	}
	says(s.run("emitters", "forget", machine), "Forgot laptop-2")
	s.await("the view", func() bool {
		return strings.Contains(s.run("query", "SELECT concat(count(), ' and ', countIf(trouble)) FROM emitters"), "299 and 4")
	})
}
