package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
)

func TestDeadLetterCommands(t *testing.T) {
	t.Parallel()
	config := bustest.NATS(t)
	env := []string{"CHAINWATCH_BUS_URL=" + config.URL, "CHAINWATCH_BUS_PASSWORD=" + config.Password}
	b := bustest.Open(t, config)
	run := func(args ...string) outcome { return runProgram(t, env, append([]string{"deadletter"}, args...)...) }
	if got := run("list"); got != (outcome{"", "No dead letters.\n", 0}) {
		t.Errorf("with none: %+v", got)
	}
	startDaemon(t, append(env, "CHAINWATCH_BUS_PARTITIONS=4"), "serve", "worker", "--listen", "127.0.0.1:0")
	must(t, b.Publish(t.Context(), bus.Events, bus.Message{Key: bus.SessionKey("t", "\x1b[2J"), Value: []byte(`{"kind":"end"}`)}))
	await := func(n int) {
		bustest.Eventually(t, "a dead letter", func() bool {
			count := 0
			return b.DeadLetters(t.Context(), func(bus.DeadLetter) error { count++; return nil }) == nil && count == n
		})
	}
	await(1)
	var letter struct{ ID, Value string }
	must(t, json.Unmarshal([]byte(run("list", "--json").stdout), &letter))
	if table := run("list").stdout; letter.Value != `{"kind":"end"}` || !strings.Contains(table, `"session" is missing`) || strings.Contains(table, "\x1b") {
		t.Errorf("listed %+v and %q", letter, table)
	}
	if got := run("resend", letter.ID, "nosuch"); got.code != 2 || got.stdout != "Resent 1.\n" || !strings.Contains(got.stderr, `"nosuch"`) {
		t.Errorf("by id: %+v", got)
	}
	await(2) // It is as unreadable as before.
	if got := run("resend", "--all"); got.stdout != "Resent 1.\n" {
		t.Errorf("--all should pass over the one resent: %+v", got)
	}
	if got := run("resend"); got.code != 2 {
		t.Errorf("with no choice: %+v", got)
	}
}
