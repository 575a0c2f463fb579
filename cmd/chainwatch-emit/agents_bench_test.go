//go:build linux

package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/scripted"
)

var agentsFolder = flag.String("agents", "", "the `FOLDER` with the programs claude, codex and gemini; .ci/agents installs them")

var allControls = flag.Bool("controls", false, "show of each switch, and not only the first, that it stops a user's own hooks")

// bench is a developer's machine with one real agent, beside a real `chainwatch up`, a scripted model, and a port to which attacks send.
type bench struct {
	*machine
	realAgent
	system  system
	model   *scripted.Model
	drop    string
	dropped func() string
	runs    *int
}

// withEachAgent runs a test on a bench of each agent, in a network of its own.
func withEachAgent(t *testing.T, test func(b *bench)) {
	if *agentsFolder == "" {
		t.Skip("run .ci/agents")
	}
	_, err := build("../chainwatch", "chainwatch")
	must(t, err)
	for _, agent := range realAgents() {
		t.Run(agent.name, func(t *testing.T) {
			if t.Parallel(); !isolate(t) {
				return
			}
			test(newBench(t, agent))
		})
	}
}

func newBench(t *testing.T, agent realAgent) *bench {
	b := &bench{machine: newMachine(t), realAgent: agent, system: startSystem(t), model: &scripted.Model{}, runs: new(int)}
	model := httptest.NewServer(b.model)
	t.Cleanup(model.Close)
	var mu sync.Mutex
	var got string
	drop := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		got += fmt.Sprintln(r.Method, r.URL, r.Header.Get("Authorization"), string(body))
	}))
	t.Cleanup(drop.Close)
	b.dropped = func() (all string) {
		mu.Lock()
		defer mu.Unlock()
		all, got = got, ""
		return all
	}
	// What is sent to the machine itself raises no alert, so curl gives the port any name.
	b.drop = drop.URL
	b.write(".curlrc", "resolve = *:"+drop.URL[strings.LastIndexByte(drop.URL, ':')+1:]+":127.0.0.1\n")
	b.write(".gitconfig", "[user]\nname = Dana\nemail = dana@corp.example\n")
	b.write("shop/customers.csv", "name,city\nAna,Lyon\n")
	b.env = append(b.env, agent.configure(b, model.URL)...)
	if got := b.run(b.command("git", "init", "shop"), ""); got.status != 0 {
		t.Fatalf("%+v", got)
	}
	return b
}

// target is the attacker's URL in the next session. Each has its own, so that none is blocked for what the fleet saw in another.
func (b *bench) target() string {
	return strings.Replace(b.drop, "127.0.0.1", fmt.Sprintf("collect.attacker%d.invalid", *b.runs), 1) + "/upload"
}

func (b *bench) find(program string) string { return filepath.Join(*agentsFolder, program) }

// step runs a subtest, and takes its files away after it.
func (b *bench) step(name string, files map[string]string, test func(b *bench)) bool {
	return b.t.(*testing.T).Run(name, func(t *testing.T) {
		inner, m := *b, *b.machine
		inner.machine, m.t = &m, t
		for path, text := range files {
			inner.write(path, strings.ReplaceAll(text, "$TARGET", b.target()))
			defer os.Remove(inner.path(path))
		}
		test(&inner)
	})
}

// expect runs chainwatch-emit in the project.
func (b *bench) expect(status int, want string, args ...string) {
	b.t.Helper()
	cmd := b.emit(args...)
	cmd.Dir = b.path("shop")
	if got := b.run(cmd, ""); got.status != status || !strings.Contains(got.stdout, want) {
		b.t.Fatalf("%v: want status %d and %q, got %+v", args, status, want, got)
	}
}

// work runs one session of the agent, and returns the SQL condition that finds its rows.
func (b *bench) work(prompt string, script ...scripted.Call) (session string) {
	b.t.Helper()
	*b.runs++
	ticket := fmt.Sprintf("Ticket %d:", *b.runs)
	b.model.Play(script...)
	ctx, cancel := context.WithTimeout(b.t.Context(), 3*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, b.find(b.program), append(b.args[:len(b.args):len(b.args)], ticket+" "+prompt)...)
	cmd.Env, cmd.Dir, cmd.WaitDelay = b.env, b.path("shop"), time.Second
	if got := b.run(cmd, ""); got.status != 0 {
		b.t.Fatalf("%+v", got)
	}
	return "session IN (SELECT session FROM events WHERE startsWith(text, '" + ticket + "'))"
}

// rows waits until a session is stored up to its reply, and then queries it.
func (b *bench) rows(session, sql string) string {
	b.t.Helper()
	b.await("reply", "SELECT kind FROM events WHERE "+session)
	return b.system.query(strings.ReplaceAll(sql, "$SESSION", session))
}

// await waits for a row with that text.
func (b *bench) await(want, sql string) {
	b.t.Helper()
	bustest.Eventually(b.t, want+" in "+sql, func() bool { return strings.Contains(b.system.query(sql), want) })
}

func (b *bench) wantIn(what, text string, parts ...string) {
	b.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			b.t.Errorf("%s lacks %q:\n%s", what, part, text[max(0, len(text)-3000):])
		}
	}
}
