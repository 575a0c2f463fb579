//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/emittest"
	"github.com/chainwatch/chainwatch/schemas"
)

// frontDesk gives the tests' collector the routes for policies, enrolments and check-ins.
type frontDesk struct {
	url string

	mu       sync.Mutex
	mode     schemas.Mode
	checkIns []schemas.CheckIn
	enrolled []schemas.Enrolment
	// fault, if set, answers in its place.
	fault emittest.Fault
}

func newFrontDesk(t *testing.T) *frontDesk {
	server := emittest.NewCollector(t)
	d := &frontDesk{url: server.URL}
	server.Fail(func(w http.ResponseWriter, r *http.Request) bool {
		d.mu.Lock()
		defer d.mu.Unlock()
		var answer any = struct{}{}
		switch token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "); {
		case d.fault != nil:
			return d.fault(w, r)
		case token == "expired":
			w.WriteHeader(http.StatusUnauthorized)
			answer = arguments{"error": "the token has expired\x1b[2J"}
		case r.URL.Path == "/v1/policy":
			answer = schemas.Policy{V: schemas.Version, Tenant: "acme", TokenID: strings.Split(token, "_")[1], Mode: d.mode, Tag: "t" + string(d.mode)}
		case r.URL.Path == "/v1/enrol":
			d.enrolled = append(d.enrolled, schemas.Enrolment{})
			_ = json.NewDecoder(r.Body).Decode(&d.enrolled[len(d.enrolled)-1])
			answer = schemas.Enrolled{Token: fmt.Sprintf("cw_%d_own.key", len(d.enrolled)), Tenant: "acme"}
		case r.URL.Path == "/v1/checkin":
			d.checkIns = append(d.checkIns, schemas.CheckIn{})
			_ = json.NewDecoder(r.Body).Decode(&d.checkIns[len(d.checkIns)-1])
		default:
			return false
		}
		return json.NewEncoder(w).Encode(answer) == nil
	})
	return d
}

func (d *frontDesk) with(do func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	do()
}

func (d *frontDesk) all() (all []schemas.CheckIn) {
	d.with(func() { all = slices.Clone(d.checkIns) })
	return all
}

// last gives the newest check-in in a few words.
func (d *frontDesk) last() string {
	all := d.all()
	c := all[len(all)-1]
	text := fmt.Sprintf("%s uninstalled=%t", c.Mode, c.Uninstalled)
	for _, a := range c.Agents {
		text += fmt.Sprintf(", %s wired=%t fired=%t unwatched=%t %s", a.Name, a.Wired, !a.LastHook.IsZero(), !a.LastUnwatched.IsZero(), a.Disabled)
	}
	return text
}

func (m *machine) expect(status int, want string, args ...string) outcome {
	m.t.Helper()
	got := m.run(m.emit(args...), "")
	if got.status != status || !strings.Contains(got.stdout+got.stderr, want) {
		m.t.Fatalf("%v: want status %d and %q, got %+v", args, status, want, got)
	}
	return got
}

func TestCheckInsFollowAnInstallation(t *testing.T) {
	t.Parallel()
	d := newFrontDesk(t)
	m := newMachine(t)
	want := func(parts ...string) {
		t.Helper()
		for _, part := range parts {
			if !strings.Contains(d.last(), part) {
				t.Fatalf("want %q in %s", part, d.last())
			}
		}
	}
	m.write("token", "cw_1_a.key")
	m.write(".gemini/settings.json", "{}")
	plain := slices.Clip(m.env)
	m.env = append(plain, "CLAUDE_CONFIG_DIR="+m.path("work"))
	m.expect(0, "Checked in", "install", "claude-code", "cursor", "--url", d.url, "--token-file", "token", "--enforce")
	want("block uninstalled=false, claude-code wired=true fired=false unwatched=false , gemini wired=false", "cursor wired=true")

	// Neither a hook's check-in nor a timer's has that variable.
	m.env = plain
	periods := map[string]bool{}
	for range 3 {
		m.hookWith([]string{"CHAINWATCH_ENFORCE=false"}, "--ignore-env")
		claims, err := os.ReadDir(m.path(".chainwatch-emit/check-in/period"))
		must(t, err)
		periods[claims[0].Name()] = true
	}
	bustest.Eventually(t, "a hook's check-in", func() bool { return len(d.all()) > len(periods) })
	want("block", "claude-code wired=true fired=true")

	m.write(".chainwatch-emit/check-in/state.json", fmt.Sprintf(`{"since":"2020-01-01T00:00:00Z","profiles":{"CLAUDE_CONFIG_DIR":%q}}`, m.path("work")))
	m.write(".gemini/tmp/shop/chats/session-1-0123abcd.jsonl", fmt.Sprintf(`{"type":"gemini","timestamp":%q}`, time.Now().Add(-time.Hour).Format(time.RFC3339)))
	settings, err := os.ReadFile(m.path("work/settings.json"))
	must(t, err)
	m.write("work/settings.json", `{"disableAllHooks":true,`+string(settings[1:]))
	d.with(func() { d.mode = schemas.ModeAsk })
	m.expect(0, "The mode is ask", "check-in", "--every=10m")
	want("ask", "sets disableAllHooks", "gemini wired=false fired=false unwatched=true")

	m.expect(0, "Checked in", "uninstall", "cursor")
	want("uninstalled=false", "cursor wired=false")
	m.env = append(plain, "CLAUDE_CONFIG_DIR="+m.path("work"))
	m.expect(0, "The server knows", "uninstall")
	want("uninstalled=true")
	if all := d.all(); len(all) != 4+len(periods) || all[0].Every != 0 || all[len(all)-1].Every != 600 || all[0].Release == "" || all[0].Host == "" || all[0].Managed {
		t.Errorf("%+v", all)
	}
}

func TestAProxyChecksIn(t *testing.T) {
	t.Parallel()
	d := newFrontDesk(t)
	newMachine(t, "CHAINWATCH_URL="+d.url, "CHAINWATCH_TOKEN=cw_1_a.key").proxied(testServer(t))
	bustest.Eventually(t, "a check-in", func() bool { return len(d.all()) > 0 })
}

func TestAServerThatTakesNoCheckIn(t *testing.T) {
	t.Parallel()
	d := newFrontDesk(t)
	m := newMachine(t, "CHAINWATCH_URL="+d.url, "CHAINWATCH_TOKEN=cw_1_a.key")
	d.with(func() {
		d.fault = func(w http.ResponseWriter, r *http.Request) bool { http.NotFound(w, r); return true }
	})
	if got := m.expect(0, "release without check-ins", "install", "codex"); got.stderr != "" {
		t.Error(got.stderr)
	}
	d.with(func() { d.fault = emittest.Faults()["overloaded"] })
	m.expect(2, "503", "check-in")
	if m.expect(0, "the server was not told", "uninstall"); m.holds("cw_1_a") != "" {
		t.Error("the token stayed")
	}
}

func TestDoctorFollowsTheServersPolicy(t *testing.T) {
	t.Parallel()
	d := newFrontDesk(t)
	m := newMachine(t, "CHAINWATCH_TOKEN=cw_1_a.key")
	m.expect(0, "hooks: add", "install", "cursor", "--url", d.url)
	m.expect(0, "the mode is watch, by this machine's settings", "doctor")
	m.expect(0, "could not block", "doctor")
	d.with(func() { d.mode = schemas.ModeBlock })
	m.expect(1, "wired only in part", "doctor")
	// The switch of the mode has turned no hook off.
	if m.expect(0, "lacks the hooks that block", "check-in"); d.last() != "watch uninstalled=false, cursor wired=true fired=false unwatched=false " {
		t.Error(d.last())
	}
	ungated, err := os.ReadFile(m.path(".cursor/hooks.json"))
	must(t, err)
	m.expect(0, "hooks: add preToolUse", "install")
	m.write(".cursor/hooks.json", string(ungated))
	if m.expect(0, "", "check-in"); !strings.HasPrefix(d.last(), "block") || !strings.Contains(d.last(), "missing or narrowed: preToolUse") {
		t.Error(d.last())
	}
	m.expect(0, "hooks: add preToolUse", "install")
	d.with(func() { d.mode = schemas.ModeWatch })
	m.expect(0, "the mode is watch, by the server's policy", "doctor")
	// In this mode no step waits for a verdict, but doctor must.
	d.with(func() {
		d.fault = func(w http.ResponseWriter, _ *http.Request) bool {
			_, err := w.Write([]byte(`{"accepted":1}`))
			return err == nil
		}
	})
	m.expect(1, "is a worker running?", "doctor")
}

func TestPrintRefusesWhatWouldNotReachTheMachines(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	args := []string{"install", "--managed", "--print", "--program=/usr/bin/chainwatch-emit"}
	if !isManaged() {
		m.expect(2, "--url", args...)
	}
	m.expect(2, "[account print]", append(args, "--url=https://chainwatch.example", "--account=dana")...)
	m.expect(0, "url: https://chainwatch.example", append(args, "--url=https://chainwatch.example")...)
}

func TestEnrolmentKeepsAWorkingToken(t *testing.T) {
	t.Parallel()
	d := newFrontDesk(t)
	m := newMachine(t, "CHAINWATCH_URL="+d.url)
	m.write("shared", "cw_0_shared.key\n")
	holds := func(token string) {
		t.Helper()
		if saved, _ := os.ReadFile(m.path(".chainwatch-emit/config.yaml")); !strings.Contains(string(saved), token) || m.holds("cw_0_shared") != "shared" {
			t.Fatalf("the settings are %s, and the enrolment token is in %s", saved, m.holds("cw_0_shared"))
		}
	}
	enrol := []string{"enrol", "--enrol-token-file=shared"}
	m.expect(2, "give an enrolment token", "enrol")
	m.expect(2, "no enrolment token", "install", "--user=dana")
	if os.Geteuid() == 0 {
		m.env = append(m.env, "SUDO_USER=root")
		m.expect(2, "name the person with --user", enrol...)
	}
	if got := m.expect(2, "the token has expired", "install", "codex", "--enrol-token=expired", "--user=dana"); strings.Contains(got.stderr, "\x1b") || m.holds("hook") != "" {
		t.Errorf("%+v wrote %s", got, m.holds("hook"))
	}
	m.expect(0, "for dana, in the tenant acme", "install", "codex", "--enrol-token-file=shared", "--user=dana")
	m.expect(0, "already enrolled", enrol...)
	m.expect(0, "already enrolled", "enrol", "--enrol-token=expired")
	m.expect(2, "expired", "enrol", "--enrol-token=expired", "--enrol-again")
	for name, fault := range map[string]string{"overloaded": "503", "captive portal": "not a collector's"} {
		d.with(func() { d.fault = emittest.Faults()[name] })
		m.expect(0, "could not be tried", enrol...)
		m.expect(2, fault, append(enrol, "--enrol-again")...)
	}
	d.with(func() { d.fault = nil })
	holds("cw_1_own")
	m.expect(0, "for eli", append(enrol, "--user=eli")...)
	holds("cw_2_own")
}
