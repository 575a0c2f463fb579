// Package emittest gives the tests of emitters a collector that can be made to fail.
package emittest

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chainwatch/chainwatch/schemas"
)

// The collector blocks each event that holds Hostile, and gives Reason.
const (
	Hostile = "HOSTILE"
	Reason  = "a test rule fired"
)

// Fault answers a request in the collector's place, and says whether it did.
type Fault func(http.ResponseWriter, *http.Request) bool

// Faults lists the ways in which a collector fails.
func Faults() map[string]Fault {
	status := func(code int, body string) Fault {
		return func(w http.ResponseWriter, _ *http.Request) bool {
			w.Header().Set("Location", "/login")
			w.WriteHeader(code)
			_, _ = io.WriteString(w, body)
			return true
		}
	}
	return map[string]Fault{
		"down": func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) },
		"slow": func(_ http.ResponseWriter, r *http.Request) bool {
			<-r.Context().Done()
			panic(http.ErrAbortHandler)
		},
		"overloaded":     status(http.StatusServiceUnavailable, ""),
		"refusing":       status(http.StatusUnauthorized, `{"error":"unknown token"}`),
		"redirecting":    status(http.StatusFound, ""),
		"captive portal": status(http.StatusOK, "<html>Log in to the Wi-Fi</html>"),
	}
}

// Collector keeps every event that it takes, repeats too.
type Collector struct {
	URL string

	mu    sync.Mutex
	fault Fault
	// faulty lasts as long as the fault.
	faulty     context.Context
	mend       context.CancelFunc
	events     []schemas.Event
	compressed int
}

// NewCollector starts a collector that ends with the test.
func NewCollector(t testing.TB) *Collector {
	c := &Collector{mend: func() {}}
	server := httptest.NewServer(http.HandlerFunc(c.serve))
	t.Cleanup(func() { c.Fail(nil); server.Close() })
	c.URL = server.URL
	return c
}

// Fail sets the fault, or with nil ends it. Like a restart, it drops the requests that are stuck.
func (c *Collector) Fail(fault Fault) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.mend()
	c.faulty, c.mend = context.WithCancel(context.Background())
	c.fault = fault
}

func (c *Collector) serve(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	fault, faulty := c.fault, c.faulty
	c.mu.Unlock()
	if fault != nil && fault(w, r.WithContext(faulty)) {
		return
	}
	body, compressed := io.Reader(r.Body), r.Header.Get("Content-Encoding") == "gzip"
	if compressed {
		body, _ = gzip.NewReader(body)
	}
	lines, _ := io.ReadAll(body)
	c.mu.Lock()
	defer c.mu.Unlock()
	if compressed {
		c.compressed++
	}
	var receipt schemas.Receipt
	for i, line := range slices.Collect(bytes.Lines(lines)) {
		event, err := schemas.ParseEvent(line)
		if err != nil {
			receipt.Refused = append(receipt.Refused, schemas.Refusal{Line: i + 1, Error: err.Error()})
			continue
		}
		receipt.Accepted, c.events = receipt.Accepted+1, append(c.events, event)
		if r.URL.Query().Has("wait") {
			receipt.Verdicts = append(receipt.Verdicts, schemas.Verdict{EventID: event.ID, Block: bytes.Contains(line, []byte(Hostile)), Reason: Reason})
		}
	}
	_ = json.NewEncoder(w).Encode(receipt)
}

// Events returns what has arrived.
func (c *Collector) Events() []schemas.Event {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.events)
}

// Compressed counts the requests that came compressed.
func (c *Collector) Compressed() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.compressed
}

// Await waits for at least n events.
func (c *Collector) Await(t testing.TB, n int) []schemas.Event {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); len(c.Events()) < n; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%d events arrived, want %d", len(c.Events()), n)
		}
	}
	return c.Events()
}

// Shared returns a path in the folder of outside samples, and skips the test where there is none.
func Shared(t testing.TB, path string) string {
	t.Helper()
	path = filepath.Join("..", "..", "..", "shared", path)
	if _, err := os.Stat(path); err != nil {
		t.Skip(err)
	}
	return path
}

// Outline gives each event as its kind, server, tool and outcome, with commas between events.
func Outline(events []schemas.Event) string {
	var lines []string
	for _, e := range events {
		line := strings.Join([]string{string(e.Kind), e.Server, e.Tool, e.Outcome}, " ")
		if e.IsError && e.Outcome == "" {
			line += " error"
		}
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return strings.Join(lines, ", ")
}

// ReadFile reads a file of event lines.
func ReadFile(t testing.TB, path string) []schemas.Event {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil && !os.IsNotExist(err) {
		t.Fatal(err)
	}
	var events []schemas.Event
	for line := range bytes.Lines(data) {
		event, err := schemas.ParseEvent(line)
		if err != nil {
			t.Fatal(err)
		}
		events = append(events, event)
	}
	return events
}
