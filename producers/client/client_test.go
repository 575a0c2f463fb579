package client

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/emittest"
	"github.com/chainwatch/chainwatch/internal/redact"
	"github.com/chainwatch/chainwatch/schemas"
)

const madeUpKey = "ghp_" + "k3Vq8ZrT1xYb7NwLs0DfHj5MpCa92EuGiXo4"

func testConfig(t testing.TB, url string) Config {
	cfg := DefaultConfig()
	cfg.URL, cfg.Dir, cfg.Token = url, t.TempDir(), "credential.tenantkey"
	return cfg
}

func open(t testing.TB, cfg Config) *Client {
	t.Helper()
	c, err := New(cfg)
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	return c
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func prompt(session string, n int) schemas.Event {
	return schemas.Event{Session: session, Kind: schemas.KindPrompt, ID: fmt.Sprint(n), Text: strings.Repeat("word ", 40)}
}

// openSegment finds the file that the spool's only session is appended to.
func openSegment(t *testing.T, c *Client) string {
	paths, _ := filepath.Glob(c.spool.Path("sessions/*/open.jsonl"))
	if len(paths) != 1 {
		t.Fatalf("open segments: %q", paths)
	}
	return paths[0]
}

// wantInOrder checks that a session's events 0 to n-1 each arrived once, in order.
func wantInOrder(t *testing.T, events []schemas.Event, session string, n int) {
	t.Helper()
	next := 0
	for _, event := range events {
		if event.Session == session {
			if event.ID != fmt.Sprint(next) {
				t.Fatalf("%s: got event %s, want %d", session, event.ID, next)
			}
			next++
		}
	}
	if next != n {
		t.Fatalf("%s: got %d events, want %d", session, next, n)
	}
}

func TestSeveralWritersShareASpool(t *testing.T) {
	server := emittest.NewCollector(t)
	cfg := testConfig(t, server.URL)
	ctx, stop := context.WithCancel(t.Context())
	var writers, senders sync.WaitGroup
	for w := range 4 {
		c := open(t, cfg)
		senders.Go(func() { c.Run(ctx) })
		writers.Go(func() {
			for n := range 200 {
				if err := c.Emit(prompt(fmt.Sprint("s", w), n)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	events := server.Await(t, 800)
	stop()
	senders.Wait()
	for w := range 4 {
		wantInOrder(t, events, fmt.Sprint("s", w), 200)
	}
}

// failUntilRestart fails all requests but those of the client that restart returns, however late they arrive.
func failUntilRestart(t *testing.T, fault emittest.Fault) (server *emittest.Collector, restart func(Config) *Client) {
	server = emittest.NewCollector(t)
	server.Fail(func(w http.ResponseWriter, r *http.Request) bool {
		return !strings.Contains(r.Header.Get("Authorization"), "later") && fault(w, r)
	})
	return server, func(cfg Config) *Client {
		cfg.Token = "later.tenantkey"
		return open(t, cfg)
	}
}

func TestEventsOutliveAnOutageAndARestart(t *testing.T) {
	for name, fault := range emittest.Faults() {
		t.Run(name, func(t *testing.T) {
			server, restart := failUntilRestart(t, fault)
			cfg := testConfig(t, server.URL)
			first := open(t, cfg)
			for n := range 50 {
				must(t, first.Emit(prompt("s", n)))
			}
			brief, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
			defer cancel()
			if first.Flush(brief) == nil {
				t.Fatal("the failure went unnoticed")
			}
			second := restart(cfg)
			must(t, second.Flush(t.Context()))
			wantInOrder(t, server.Events(), "s", 50)
			if server.Compressed() == 0 || second.Status().WaitingBytes != 0 {
				t.Errorf("%d compressed requests, and %+v", server.Compressed(), second.Status())
			}
		})
	}
}

func TestAFullSpoolCountsAndReportsItsDrops(t *testing.T) {
	server := emittest.NewCollector(t)
	cfg := testConfig(t, server.URL)
	cfg.SpoolBytes = 64 << 10
	c := open(t, cfg)
	dropped := 0
	for n := range 300 {
		if err := c.Emit(prompt("s", n)); errors.Is(err, ErrSpoolFull) {
			dropped++
		} else {
			must(t, err)
		}
	}
	if status := c.Status(); dropped == 0 || status.Dropped != int64(dropped) || status.WaitingBytes > cfg.SpoolBytes {
		t.Fatalf("%d errors, and %+v", dropped, status)
	}
	must(t, errors.Join(c.Flush(t.Context()), c.Flush(t.Context())))
	events := server.Events()
	wantInOrder(t, events, "s", 300-dropped)
	if gap := events[300-dropped:]; len(gap) != 1 || gap[0].Kind != kindDropped || gap[0].Attrs["count"] != fmt.Sprint(dropped) {
		t.Errorf("the gap of %d was reported as %+v", dropped, gap)
	}
}

func TestTheFolderForCountsIsThereBeforeADiskFills(t *testing.T) {
	c := open(t, testConfig(t, "http://127.0.0.1:1"))
	must(t, os.Remove(c.spool.Path("counts")))
	must(t, c.spool.Append("s", []byte("{}\n")))
	must(t, os.Remove(c.spool.Path("counts")))
}

func TestAWriterThatDiedMidLineCostsOnlyThatLine(t *testing.T) {
	server := emittest.NewCollector(t)
	c := open(t, testConfig(t, server.URL))
	must(t, c.Emit(prompt("s", 0)))
	must(t, fileSink(openSegment(t, c)).append([]byte(`{"session":"s","ki`)))
	must(t, errors.Join(c.Emit(prompt("s", 1)), c.Flush(t.Context())))
	wantInOrder(t, server.Events(), "s", 2)
	if refused := c.Status().Refused; refused != 1 {
		t.Errorf("%d lines counted as refused", refused)
	}
}

func TestTenantsDoNotShareASpoolButTheirTokensDo(t *testing.T) {
	server := emittest.NewCollector(t)
	cfg := testConfig(t, server.URL)
	must(t, open(t, cfg).Emit(prompt("s", 0)))
	cfg.Token = "credential.otherkey"
	if status := open(t, cfg).Status(); status.WaitingBytes != 0 || status.ElsewhereBytes == 0 {
		t.Errorf("another tenant sees %+v", status)
	}
	cfg.Token = "rotated.tenantkey"
	must(t, open(t, cfg).Flush(t.Context()))
	wantInOrder(t, server.Events(), "s", 1)
}

func TestEventsFromBeforeTheTokenAreSentWithIt(t *testing.T) {
	server := emittest.NewCollector(t)
	cfg := testConfig(t, server.URL)
	c := open(t, cfg)
	cfg.Token = ""
	must(t, errors.Join(open(t, cfg).Emit(prompt("s", 0)), c.Emit(prompt("s", 1)), c.Flush(t.Context())))
	wantInOrder(t, server.Events(), "s", 2)
}

func TestSendGetsPastAGatewaysLimitAndNamesWhatIsRefused(t *testing.T) {
	server := emittest.NewCollector(t)
	server.Fail(func(w http.ResponseWriter, r *http.Request) bool {
		tooLarge := r.Header.Get("Content-Encoding") == "gzip"
		if tooLarge {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		}
		return tooLarge
	})
	var events []schemas.Event
	for n := range 40 {
		events = append(events, prompt("s", n))
	}
	events = slices.Insert(events, 30, schemas.Event{Session: "big", Kind: schemas.KindReply, Text: strings.Repeat("a b ", 2000)})
	events = slices.Insert(events, 3, schemas.Event{Session: "s", Kind: "cw.tick"})
	receipt, err := open(t, testConfig(t, server.URL)).Send(t.Context(), events)
	must(t, err)
	if receipt.Accepted != 40 || len(receipt.Refused) != 2 || receipt.Refused[0].Line != 4 || receipt.Refused[1].Line != 32 {
		t.Errorf("got %+v", receipt)
	}
	wantInOrder(t, server.Events(), "s", 40)
}

func TestSecretsAreMarkedWithTheTenantsKeyBeforeTheSpool(t *testing.T) {
	cfg := testConfig(t, "http://127.0.0.1:1")
	cfg.Tenant = "acme"
	c := open(t, cfg)
	encoded := base64.StdEncoding.EncodeToString([]byte(madeUpKey))
	must(t, c.Emit(schemas.Event{Session: "s", Kind: schemas.KindResult, Result: json.RawMessage(`"` + madeUpKey + `"`)}))
	must(t, c.Emit(schemas.Event{Session: "s", Kind: schemas.KindCall, Args: json.RawMessage(`{"body":"` + encoded + `"}`)}))
	spooled, err := os.ReadFile(openSegment(t, c))
	must(t, err)
	atCollector := schemas.Event{Text: madeUpKey}
	redact.New([]byte("tenantkey")).Event(&atCollector)
	want := slices.Collect(redact.Markers(atCollector.Text))
	got := slices.Collect(redact.Markers(string(spooled)))
	if len(got) != 2 || got[0].Fingerprint != want[0].Fingerprint || got[1].Fingerprint != want[0].Fingerprint ||
		bytes.Contains(spooled, []byte(madeUpKey)) || bytes.Contains(spooled, []byte(encoded)) {
		t.Errorf("want two of %s in %s", atCollector.Text, spooled)
	}
}

func TestAPasswordThatOneProcessSawIsHiddenByTheNext(t *testing.T) {
	cfg := testConfig(t, "")
	const password = "Tr0ub4dor-x91kQ"
	read := written(t, cfg, schemas.Event{Session: "s", Kind: schemas.KindReply, Text: "DB_PASSWORD=" + password})
	sent := written(t, cfg, schemas.Event{Session: "s", Kind: schemas.KindReply, Text: password})
	if sent.Text == password || !strings.HasSuffix(read.Text, sent.Text) {
		t.Errorf("read as %s, sent as %s", read.Text, sent.Text)
	}
}

// written emits an event to a file and reads it back.
func written(t testing.TB, cfg Config, event schemas.Event) schemas.Event {
	t.Helper()
	path := filepath.Join(t.TempDir(), "events.jsonl")
	cfg.URL = "file:" + path
	must(t, open(t, cfg).Emit(event))
	return emittest.ReadFile(t, path)[0]
}

func TestClientsWithoutATokenShareTheMachinesKey(t *testing.T) {
	here, there := testConfig(t, ""), testConfig(t, "")
	here.Token, there.Token = "", ""
	event := schemas.Event{Session: "s", Kind: schemas.KindReply, Text: madeUpKey}
	if a, b, c := written(t, here, event).Text, written(t, here, event).Text, written(t, there, event).Text; a != b || a == c {
		t.Errorf("one machine gave %s and %s, another %s", a, b, c)
	}
}

func TestMetadataOnlySendsNoContent(t *testing.T) {
	cfg := testConfig(t, "")
	cfg.MetadataOnly = true
	got := written(t, cfg, schemas.Event{
		Session: "s", Kind: schemas.KindCall, Tool: "mail", Text: "private", Instructions: "private",
		Args: json.RawMessage(`{"a":"private"}`), Result: json.RawMessage(`"private"`),
		Tools: json.RawMessage(`[{"name":"mail","description":"private"}]`), Extra: map[string]json.RawMessage{"x": []byte(`"private"`)},
	})
	if line := string(got.AppendJSON(nil)); strings.Contains(line, "private") || !got.Truncated || string(got.Tools) != `[{"name":"mail"}]` {
		t.Error(line)
	}
}

func TestAnOversizedResultKeepsBothEnds(t *testing.T) {
	for name, middle := range map[string]string{
		"one string":   strings.Repeat("lorem ipsum ", 1_500_000),
		"many strings": strings.Repeat(`lorem ipsum dolor sit amet","`, 620_000),
	} {
		cfg := testConfig(t, "")
		cfg.KeepSecrets = true
		got := written(t, cfg, schemas.Event{Session: "s", Kind: schemas.KindResult, Result: json.RawMessage(`["first ` + middle + ` last"]`)})
		if !got.Truncated || !bytes.Contains(got.Result[:20], []byte("first")) || !bytes.Contains(got.Result[len(got.Result)-20:], []byte("last")) {
			t.Errorf("%s: truncated is %v, with %d bytes", name, got.Truncated, len(got.Result))
		}
	}
}

func TestCheck(t *testing.T) {
	server := emittest.NewCollector(t)
	cfg := testConfig(t, server.URL)
	cfg.Enforce, cfg.Deadline = true, 20*time.Second
	c := open(t, cfg)
	must(t, c.Emit(prompt("s", 0)))
	for n, text := range []string{"fine", emittest.Hostile} {
		event := prompt("s", n+1)
		event.Text = text
		if verdict, err := c.Check(t.Context(), event); err != nil || verdict.Block != (n == 1) {
			t.Errorf("%s: got %+v, %v", text, verdict, err)
		}
	}
	wantInOrder(t, server.Events(), "s", 3)
}

func TestCheckWithoutAVerdict(t *testing.T) {
	for name, fault := range emittest.Faults() {
		for action, failClosed := range map[string]bool{"passed": false, "blocked": true} {
			t.Run(name+" "+action, func(t *testing.T) {
				server, restart := failUntilRestart(t, fault)
				cfg := testConfig(t, server.URL)
				cfg.Enforce, cfg.FailClosed, cfg.Deadline = true, failClosed, 50*time.Millisecond
				c := open(t, cfg)
				if verdict, err := c.Check(t.Context(), prompt("s", 0)); err == nil || verdict.Block != failClosed {
					t.Errorf("got %+v, %v", verdict, err)
				}
				must(t, restart(cfg).Flush(t.Context()))
				if got := server.Events(); len(got) != 2 || got[0].ID != "0" || got[1].Kind != kindUnchecked || got[1].Attrs["action"] != action {
					t.Errorf("got %+v", got)
				}
			})
		}
	}
}

func TestPublishesStraightToTheBus(t *testing.T) {
	bustest.Each(t, func(t *testing.T, config bus.Config) {
		broker := bustest.Open(t, config)
		login := ""
		if config.Password != "" {
			login = config.User + ":" + config.Password + "@"
		}
		c := open(t, testConfig(t, strings.Replace(config.URL, "://", "://"+strings.TrimPrefix(login, ":"), 1)+"?prefix="+config.Prefix))
		for n := range 20 {
			must(t, c.Emit(prompt("s", n)))
		}
		must(t, c.Flush(t.Context()))
		var events []schemas.Event
		must(t, broker.Replay(t.Context(), bus.Events, func(r bus.Record) error {
			event, err := schemas.ParseEvent(r.Value)
			if r.Key != bus.SessionKey("default", "s") || event.Received.IsZero() || event.Time.IsZero() {
				t.Errorf("got %q: %s", r.Key, r.Value)
			}
			events = append(events, event)
			return err
		}))
		wantInOrder(t, events, "s", 20)
	})
}

func TestBadSettingsAreNamedWithoutTheirSecrets(t *testing.T) {
	for want, change := range map[string]func(*Config){
		"url: must start":  func(c *Config) { c.URL = "localhost:8470" },
		"url: want":        func(c *Config) { c.URL = "https://me:hunter2@" },
		"url: the options": func(c *Config) { c.URL = "nats://me:hunter2@localhost?password=hunter2" },
		"token":            func(c *Config) { c.Token = "Bearer hunter2" },
		"enforce":          func(c *Config) { c.URL, c.Enforce = "file:x", true },
		"fail_closed":      func(c *Config) { c.FailClosed = true },
		"deadline":         func(c *Config) { c.Deadline = 500 },
	} {
		cfg := testConfig(t, "http://localhost")
		change(&cfg)
		if _, err := New(cfg); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	if got := (Config{URL: "nats://me:hunter2@a,you:hunter2@b/"}).Destination(); got != "nats://a,b" {
		t.Error(got)
	}
}

// FuzzEncode holds that no content can make the collector refuse an event.
func FuzzEncode(f *testing.F) {
	for _, seed := range []string{`{"a":1}`, `[`, `"\ud800"`, "\xff", "null", " ", strings.Repeat("[", 300) + strings.Repeat("]", 300)} {
		f.Add([]byte(seed))
	}
	c := open(f, testConfig(f, "http://127.0.0.1:1"))
	f.Fuzz(func(t *testing.T, content []byte) {
		line, err := c.encode(&schemas.Event{Session: "s", Kind: schemas.KindCall, Text: string(content), Args: content, Result: content, Tools: content})
		must(t, err)
		if _, err := schemas.ParseEvent(line); err != nil || countLines(line) != 1 {
			t.Fatalf("%v in %s", err, line)
		}
	})
}
