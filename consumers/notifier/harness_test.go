package notifier

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	signingKey = "chainwatch-example-key-1"
	patience   = 2 * time.Minute
)

// history makes the updates that the incident stage would.
type history map[string]*incident.File

func (h history) alert(session, rule string, severity schemas.Severity, change ...func(*incident.Entry)) *incident.Update {
	entry := &incident.Entry{Alert: schemas.Alert{
		ID: session + rule + string(severity), Time: time.Now().UTC(), Tenant: "acme", Session: session, Agent: "coder",
		Rule: rule, Severity: severity, Title: "Title of " + rule, Evidence: schemas.Evidence{Reason: "Reason of " + rule},
	}}
	for _, apply := range change {
		apply(entry)
	}
	if h[session] == nil {
		h[session] = &incident.File{}
	}
	update := h[session].Apply(&incident.Input{Alert: entry})
	update.At = time.Now()
	return update
}

func (h history) triage(session string, state incident.State) *incident.Update {
	on := h[session].Cases[0].Incident
	update := h[session].Apply(&incident.Input{Incident: &on, Triage: &incident.Triage{ID: session + string(state), State: state, At: time.Now()}})
	update.At = time.Now()
	return update
}

func publish(t testing.TB, b *bus.Bus, updates ...*incident.Update) {
	t.Helper()
	var messages []bus.Message
	for _, update := range updates {
		value, _ := json.Marshal(update)
		messages = append(messages, bus.Message{Key: update.Incident.ID, Value: value})
	}
	if err := b.Publish(t.Context(), bus.Incidents, messages...); err != nil {
		t.Fatal(err)
	}
}

// arrival is a request as a sink got it.
type arrival struct {
	header http.Header
	body   []byte
	at     time.Time
}

func (a arrival) message(t testing.TB) (m message) {
	t.Helper()
	if err := json.Unmarshal(a.body, &m); err != nil {
		t.Fatal(err)
	}
	return m
}

type receiver struct {
	url      string
	arrivals chan arrival
}

// newReceiver records each request, and lets answer, if set, reply to it.
func newReceiver(t testing.TB, answer http.HandlerFunc) *receiver {
	r := &receiver{arrivals: make(chan arrival, 10_000)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		r.arrivals <- arrival{request.Header, body, time.Now()}
		if answer != nil {
			answer(w, request)
		}
	}))
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

func (r *receiver) next(t testing.TB) arrival {
	t.Helper()
	select {
	case got := <-r.arrivals:
		return got
	case <-time.After(patience):
		t.Fatal("no message arrived")
		return arrival{}
	}
}

func (r *receiver) webhook(name string) Route {
	return Route{Name: name, Sink: "webhook", URL: r.url, Secret: "whsec_" + base64.StdEncoding.EncodeToString([]byte(signingKey))}
}

func quick(routes ...Route) Config {
	config := DefaultConfig()
	config.Routes, config.ConsoleURL = routes, "https://chainwatch.example"
	config.Timeout, config.MinBackoff, config.MaxBackoff = patience, 10*time.Millisecond, 100*time.Millisecond
	return config
}

// start runs a notifier until the test ends or stop is called.
func start(t testing.TB, b *bus.Bus, config Config) (stop func()) {
	t.Helper()
	if err := config.Validate(); err != nil {
		t.Fatal(err)
	}
	n, err := New(config, b, prometheus.NewRegistry(), zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := n.Run(ctx); err != nil {
			t.Error(err)
		}
	}()
	stop = func() { cancel(); <-done }
	t.Cleanup(stop)
	return stop
}
