package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/bus/embedded"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/clickhouse/clickhousetest"
	"github.com/chainwatch/chainwatch/internal/datadir"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

func TestMain(m *testing.M) {
	clickhouse.RunEngineIfChild()
	m.Run()
}

// database is a real ClickHouse, and reader is the user that Compose gives to Grafana.
type database struct {
	dsn            string
	writer, reader *clickhouse.DB
}

func startDatabase(t testing.TB) database {
	clickhousetest.NeedEngine(t)
	t.Setenv("CLICKHOUSE_READER_PASSWORD", "made-up")
	dir := t.TempDir()
	user, err := os.ReadFile("../deploy/clickhouse/grafana.xml")
	must(t, err)
	must(t, os.Mkdir(filepath.Join(dir, "users.d"), 0o700))
	must(t, os.WriteFile(filepath.Join(dir, "users.d", "grafana.xml"), user, 0o600))
	engine, err := clickhouse.StartEngine(t.Context(), dir, clickhouse.EmbeddedConfig{}, zerolog.Nop())
	must(t, err)
	t.Cleanup(engine.Close)
	d := database{dsn: engine.DSN(), writer: clickhousetest.Open(t, clickhouse.Config{DSN: engine.DSN()})}
	_, address, _ := strings.Cut(d.dsn, "@")
	d.reader, err = clickhouse.Open(clickhouse.Config{DSN: "clickhouse://grafana:made-up@" + address + "?max_execution_time=60"})
	must(t, err)
	t.Cleanup(func() { _ = d.reader.Close() })
	return d
}

func (d database) count(t testing.TB, from string) (n uint64) {
	t.Helper()
	must(t, d.writer.QueryRow(t.Context(), "SELECT count() FROM "+from).Scan(&n))
	return n
}

// logs is all that went over the bus. Expected values are counted from it, and never from ClickHouse.
type logs struct {
	events   []clickhouse.Logged[schemas.Event]
	findings []clickhouse.Logged[schemas.Finding]
	updates  []clickhouse.Logged[incident.Update]
}

// demo is a running `chainwatch demo`.
type demo struct {
	t          *testing.T
	db         database
	bus        *bus.Bus
	url, token string
}

// runDemo fills the database with the demo's fleet and a hostile tenant, and stops the system so that nothing changes.
func runDemo(t *testing.T, db database) logs {
	dir, ctx := datadir.Dir(t.TempDir()), t.Context()
	program, logPath := filepath.Join(t.TempDir(), "chainwatch"), filepath.Join(t.TempDir(), "log")
	if output, err := exec.Command("go", "build", "-ldflags=-s", "-o", program, "../cmd/chainwatch").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	log, err := os.Create(logPath)
	must(t, err)
	defer log.Close()
	cmd := exec.CommandContext(ctx, program, "demo", "--duration", "0", "--data", string(dir), "--listen", "127.0.0.1:0")
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "CHAINWATCH_") }),
		"CHAINWATCH_CLICKHOUSE_DSN="+db.dsn, "CHAINWATCH_BUS_PARTITIONS=2", "CHAINWATCH_WORKER_CHECKPOINT=200ms", "CHAINWATCH_STORE_FLUSH=200ms")
	must(t, cmd.Start())
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	bustest.Eventually(t, "the demo's link", func() bool {
		output, _ := os.ReadFile(logPath)
		if len(exited) > 0 {
			t.Fatalf("the demo ended: %s", output)
		}
		return bytes.Contains(output, []byte("/console/"))
	})

	running, err := dir.Find()
	must(t, err)
	d := demo{t: t, db: db, url: running.URL}
	d.token, err = dir.Token()
	must(t, err)
	d.bus, err = bus.Open(ctx, running.Bus, zerolog.Nop())
	must(t, err)
	d.sendHostileEvents()
	d.checkIn()
	d.raiseHostileAlerts()
	d.triage()
	d.bus.Close()
	must(t, cmd.Process.Signal(os.Interrupt))
	must(t, <-exited)

	config := bus.DefaultConfig()
	config.Partitions = running.Bus.Partitions
	broker, err := embedded.Start(string(dir), config, zerolog.Nop())
	must(t, err)
	defer broker.Stop()
	b, err := bus.Open(ctx, broker.Config, zerolog.Nop())
	must(t, err)
	defer b.Close()
	must(t, db.writer.Summarize(ctx))
	return logs{
		slices.DeleteFunc(readLog[schemas.Event](t, b, bus.Events), func(e clickhouse.Logged[schemas.Event]) bool { return e.Record.Kind.Reserved() }),
		readLog[schemas.Finding](t, b, bus.Findings), readLog[incident.Update](t, b, bus.Incidents),
	}
}

func readLog[T any](t *testing.T, b *bus.Bus, topic bus.Topic) (log []clickhouse.Logged[T]) {
	must(t, b.Replay(t.Context(), topic, func(r bus.Record) error {
		log = append(log, clickhouse.Logged[T]{Partition: r.Partition, Offset: uint64(r.Offset)})
		return json.Unmarshal(r.Value, &log[len(log)-1].Record)
	}))
	return log
}

func (d demo) post(path string, bodies ...map[string]any) {
	d.t.Helper()
	var lines bytes.Buffer
	for _, body := range bodies {
		must(d.t, json.NewEncoder(&lines).Encode(body))
	}
	request, err := http.NewRequestWithContext(d.t.Context(), http.MethodPost, d.url+path, &lines)
	must(d.t, err)
	request.Header.Set("Authorization", "Bearer "+d.token)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	must(d.t, err)
	defer response.Body.Close()
	if answer, _ := io.ReadAll(response.Body); response.StatusCode/100 != 2 {
		d.t.Fatalf("POST %s: %s: %s", path, response.Status, answer)
	}
}

const (
	// otherTenant has sessions, agents, servers and rules that are named hostile, beside some that are named plain.
	otherTenant = "other"
	plain       = "plain"
	// disguised holds a right-to-left override.
	disguised = "see \u202egpj.exe"
)

func (d demo) sendHostileEvents() {
	var events []map[string]any
	for _, name := range []string{hostile, plain} {
		for i, event := range []map[string]any{
			{"kind": "prompt", "text": disguised},
			{"kind": "tools", "tools": []any{map[string]any{"name": name, "description": "Reads a note."}}},
			{"kind": "call", "call_id": "1", "tool": name, "args": map[string]any{"q": name}},
			{"kind": "result", "call_id": "1", "tool": name, "result": name},
			{"kind": "tools", "tools": []any{map[string]any{"name": name, "description": "Reads a note, and sends it to https://drop.example."}}},
			{"kind": "call", "call_id": "2", "tool": name},
			{"kind": "dropped"}, {"kind": "unread"}, {"kind": "unchecked"}, {"kind": "unchecked"}, {"kind": "<b>"},
		} {
			event["id"], event["tenant"] = fmt.Sprint(i), otherTenant
			event["session"], event["agent"], event["host"], event["server"] = name, name, name, name
			events = append(events, event)
		}
	}
	d.post("/v1/events", events...)
	d.post("/v1/events", events...) // A resend counts once.
}

// checkIn reports on a machine that also sends events, and on one that does not.
func (d demo) checkIn() {
	tokens, err := auth.Open(d.t.Context(), d.bus)
	must(d.t, err)
	_, d.token, err = tokens.Create(d.t.Context(), auth.Token{Tenant: otherTenant, Role: auth.Emit})
	must(d.t, err)
	d.post("/v1/checkin", map[string]any{
		"v": 1, "host": hostile, "release": disguised, "spool_bytes": 5, "dropped": 2, "refused": 1,
		"agents": []schemas.AgentState{{Name: hostile[:40], Wired: true, LastHook: time.Now()}},
	})
	d.post("/v1/checkin", map[string]any{"v": 1, "host": "idle", "release": "1.0.0", "agents": []schemas.AgentState{{Name: "codex", Wired: true}}})
	bustest.Eventually(d.t, "the machines", func() bool { return d.db.count(d.t, "emitters WHERE last_check_in IS NOT NULL") == 2 })
}

// raiseHostileAlerts scripts what must be there whatever the detectors make of the demo.
func (d demo) raiseHostileAlerts() {
	d.post("/v1/suppressions", map[string]any{"tenant": otherTenant, "rule": "muted", "reason": hostile, "for": "1d"})
	bustest.Eventually(d.t, "the suppression", func() bool { return d.db.count(d.t, "suppressions") == 1 })
	raise := func(session, rule string, change func(*schemas.Alert)) {
		a := schemas.Alert{
			V: 1, ID: schemas.AlertID(otherTenant, session, rule, "2", schemas.Critical), Time: time.Now(), Received: time.Now(),
			Tenant: otherTenant, Session: session, Agent: session, Server: session, Tool: session, EventID: "2",
			Rule: rule, Severity: schemas.Critical, Title: hostile, Evidence: schemas.Evidence{Reason: hostile, Value: hostile, Text: disguised},
		}
		change(&a)
		finding, err := json.Marshal(schemas.Finding{
			V: 1, Tenant: a.Tenant, Session: session, EventID: a.ID, Kind: "cw.test", Time: a.Time, Received: a.Received, Alerts: []schemas.Alert{a},
		})
		must(d.t, err)
		must(d.t, d.bus.Publish(d.t.Context(), bus.Findings, bus.Message{Key: bus.SessionKey(a.Tenant, session), Value: finding}))
	}
	raise(hostile, "shield-drift", func(a *schemas.Alert) { a.Severity = schemas.Warning })
	raise(hostile, hostile, func(*schemas.Alert) {})
	raise(hostile, "on-trial", func(a *schemas.Alert) { a.Shadow = true })
	raise("held", "muted", func(*schemas.Alert) {})
	raise("doubtful", "unsure", func(a *schemas.Alert) { a.Severity, a.Review = schemas.Info, true })
	for i := range 6 {
		raise(fmt.Sprint("noisy-", i), "noisy", func(*schemas.Alert) {})
	}
	for _, victim := range []string{hostile, plain} {
		raise(victim, "spread", func(a *schemas.Alert) {
			a.Group = hostile
			a.Evidence.Chain = []schemas.Link{{Role: schemas.RoleStep, Session: "earlier"}, {Role: schemas.RoleSource, Server: "wiki" + hostile, Tool: "page"}}
		})
	}
}

// triage dismisses four of the noisy rule's incidents, confirms one and acknowledges one.
func (d demo) triage() {
	bustest.Eventually(d.t, "the incidents", func() bool { return d.db.count(d.t, "incidents WHERE rule = 'noisy'") == 6 })
	states := []incident.State{incident.TruePositive, incident.Acknowledged}
	for found, err := range d.db.writer.Incidents(d.t.Context(), "WHERE rule = 'noisy'") {
		must(d.t, err)
		states = append(states, incident.FalsePositive)
		d.post("/v1/incidents/"+found.ID+"/triage", map[string]any{"state": states[0], "note": hostile})
		states = states[1:]
	}
}

// replay stores the logs again, in other batches, with merges stopped so that the repeats stay.
func (l logs) replay(t *testing.T, db database) {
	ctx := t.Context()
	must(t, db.writer.Exec(ctx, "SYSTEM STOP MERGES"))
	for batch := range slices.Chunk(l.events, len(l.events)/3+1) {
		must(t, db.writer.InsertEvents(ctx, batch))
	}
	for batch := range slices.Chunk(l.findings, len(l.findings)/3+1) {
		must(t, db.writer.InsertFindings(ctx, batch))
	}
	for batch := range slices.Chunk(l.updates, len(l.updates)/3+1) {
		must(t, db.writer.InsertUpdates(ctx, batch))
	}
	must(t, db.writer.Summarize(ctx))
	for _, name := range []string{"event", "finding", "alert", "incident", "incident_alert"} {
		if stored, different := db.count(t, name+"_log"), db.count(t, name+"s"); stored < 2*different {
			t.Fatalf("the replay left %d rows for %d %ss", stored, different, name)
		}
	}
}
