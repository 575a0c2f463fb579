//go:build unix

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/internal/emittest"
	"github.com/chainwatch/chainwatch/schemas"
)

func preToolUse(n int) string {
	return fmt.Sprintf(`{"session_id":"s","cwd":"/work","hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"ls -la"},"tool_use_id":"%d"}`, n)
}

// hooksFirst parts the hooks' session from the proxy's. Order holds only within each.
func hooksFirst(events []schemas.Event) []schemas.Event {
	slices.SortStableFunc(events, func(a, b schemas.Event) int { return strings.Compare(a.Source, b.Source) })
	return events
}

func TestNoFailureOfAHookBlocks(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.write("broken.yaml", "url: [")
	check := func(stdin string, args ...string) {
		got := m.run(m.emit(append([]string{"hook"}, args...)...), stdin)
		if got.status != 0 || got.stdout != "" || !strings.HasPrefix(got.stderr, "chainwatch-emit: ") {
			t.Errorf("%v on %.40q: %+v", args, stdin, got)
		}
	}
	for _, garbage := range []string{"", "\x00\xff\xfe", "null", "[]", preToolUse(1)[:80], strings.Repeat(`{"a":`, 1<<20), `{"hook_event_name":7}`} {
		for _, agent := range []string{"claude-code", "codex", "gemini", "cursor"} {
			check(garbage, agent, "--out", "events")
		}
	}
	for _, args := range []string{"", "vim", "codex extra", "--bad codex", "codex --deadline x", "codex --config broken.yaml", "codex --config missing", "codex --out no/folder", "codex --out a --url b"} {
		check(preToolUse(1), strings.Fields(args)...)
	}
	if events := emittest.ReadFile(t, m.path("events")); len(events) > 0 {
		t.Errorf("garbage became %s", emittest.Outline(events))
	}
}

func TestCursorIsAnsweredWhateverFails(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.run(m.emit("install", "cursor", "--enforce"), "")
	var file struct {
		Hooks map[string][]struct{ Command string }
	}
	data, err := os.ReadFile(m.path(".cursor/hooks.json"))
	must(t, errors.Join(err, json.Unmarshal(data, &file)))
	m.write(".chainwatch-emit/config.yaml", "url: [")
	for event, want := range map[string]string{"preToolUse": `{"permission":"allow"}`, "beforeSubmitPrompt": `{"continue":true}`, "postToolUse": ""} {
		command := file.Hooks[event][0].Command
		for _, command := range []string{command, strings.Replace(command, emitPath(), "/deleted", 1)} {
			got := m.run(m.command("sh", "-c", command), `{"conversation_id":"s","hook_event_name":"`+event+`","prompt":"hi"}`)
			if got.status != 0 || strings.TrimSpace(got.stdout) != want {
				t.Errorf("%s: %s gave %+v", event, command, got)
			}
		}
	}
}

func TestARevokedTokenIsNamedInTheBlock(t *testing.T) {
	t.Parallel()
	server := emittest.NewCollector(t)
	server.Fail(emittest.Faults()["refusing"])
	m := newMachine(t)
	got := m.run(m.emit("hook", "codex", "--url", server.URL, "--enforce", "--fail-closed", "--deadline=20s"), preToolUse(1))
	if server.Fail(nil); !strings.Contains(got.stdout, "refused this machine's token") {
		t.Errorf("%+v", got)
	}
	server.Await(t, 3) // The courier ends only when it has delivered.
}

func TestAgentsWorkOnThroughAnOutage(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"down", "slow", "refusing"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := emittest.NewCollector(t)
			server.Fail(emittest.Faults()[name])
			m := newMachine(t, "CHAINWATCH_URL="+server.URL)
			for n := range 3 {
				if got := m.run(m.emit("hook", "claude-code"), preToolUse(n)); got != (outcome{}) {
					t.Fatalf("%+v", got)
				}
			}
			session := m.proxied(testServer(t), "--enforce", "--deadline=20ms")
			if text, _ := call(t, session, "echo", arguments{"text": "hi"}); text != "hi" {
				t.Fatal(text)
			}
			must(t, session.Close())
			// Every emitter has exited by now.
			server.Fail(nil)
			const want = "call Bash, call Bash, call Bash, call web echo, unchecked web echo, result web echo, unchecked web echo"
			if got := emittest.Outline(hooksFirst(server.Await(t, 7))); got != want {
				t.Error(got)
			}
		})
	}
}

func TestInstallThenDoctorThenUninstall(t *testing.T) {
	t.Parallel()
	server := emittest.NewCollector(t)
	m := newMachine(t)
	command := testServer(t)
	original := fmt.Sprintf(`{"mcpServers":{"demo":{"command":"env","args":[%q,%q]}}}`, command[0], command[1])
	m.write(".gemini/settings.json", original)
	m.write("token", "\ufeffcredential.key\r\n")
	expect := func(status int, want string, args ...string) {
		t.Helper()
		if got := m.run(m.emit(args...), ""); got.status != status || !strings.Contains(got.stdout, want) || strings.Contains(got.stdout, "credential") {
			t.Fatalf("%v: want %q, got %+v", args, want, got)
		}
	}
	expect(0, "would change", "install", "--dry-run", "--url", server.URL)
	expect(0, "not wired", "doctor", "--url", server.URL)
	expect(0, `"demo": add the proxy`, "install", "--url", server.URL, "--token-file", "token")
	expect(1, "does not trust the folder", "doctor")
	m.write(".gemini/trustedFolders.json", fmt.Sprintf(`{%q:"TRUST_FOLDER"}`, m.path("shop")))
	expect(0, "gemini          wired", "doctor")
	server.Fail(emittest.Faults()["refusing"])
	expect(1, "check the token", "doctor")
	server.Fail(nil)

	// Do as the agent would with what install wrote.
	var settings struct {
		Hooks      map[string][]struct{ Hooks []struct{ Command string } }
		MCPServers map[string]struct {
			Command string
			Args    []string
		}
	}
	data, err := os.ReadFile(m.path(".gemini/settings.json"))
	must(t, err)
	must(t, json.Unmarshal(data, &settings))
	before := len(server.Events())
	session := m.connect(m.command(settings.MCPServers["demo"].Command, settings.MCPServers["demo"].Args...))
	_, err = session.ListTools(t.Context(), nil)
	must(t, err)
	m.run(m.command("sh", "-c", settings.Hooks["BeforeTool"][0].Hooks[0].Command),
		`{"session_id":"s","hook_event_name":"BeforeTool","mcp_context":{"server_name":"demo","tool_name":"echo"}}`)
	call(t, session, "echo", arguments{"text": "hi"})
	must(t, session.Close())
	if got := emittest.Outline(hooksFirst(server.Await(t, before+3)[before:])); got != "call demo echo, tools demo, tools demo" {
		t.Error(got)
	}

	expect(0, "remove the proxy", "uninstall")
	if data, _ := os.ReadFile(m.path(".gemini/settings.json")); string(data) != original {
		t.Errorf("left %s", data)
	}
	if left, _ := filepath.Glob(m.path(".*/*[.-]chainwatch*")); len(left) > 0 || m.holds("credential") != "token" {
		t.Errorf("left %v, and the token in %s", left, m.holds("credential"))
	}
}
