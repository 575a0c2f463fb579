package collector

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"pgregory.net/rapid"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/producers/otlp"
	"github.com/chainwatch/chainwatch/schemas"
)

const oneEvent = `{"session":"s","kind":"end"}` + "\n"

// rig is a collector on a real bus.
type rig struct {
	*Collector
	t   *testing.T
	url string
}

func newRig(t *testing.T, change func(*Config)) *rig {
	t.Helper()
	t.Parallel()
	config, b := DefaultConfig(), bustest.New(t)
	if change != nil {
		change(&config)
	}
	tokens, err := auth.Open(t.Context(), b)
	must(t, err)
	c, err := New(t.Context(), config, b, tokens, zerolog.Nop(), prometheus.NewRegistry())
	must(t, err)
	mux := http.NewServeMux()
	c.Mount(mux)
	c.MountOTLP(mux, otlp.Config{})
	server := httptest.NewUnstartedServer(mux)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	return &rig{c, t, server.URL}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *rig) token(tenant string, role auth.Role) (text string) {
	var err error
	if tenant == auth.AnyTenant {
		err = r.tokens.IssueFirst(r.t.Context(), func(issued string) error { text = issued; return nil })
	} else {
		_, text, err = r.tokens.Create(r.t.Context(), auth.Token{Tenant: tenant, Role: role})
	}
	must(r.t, err)
	return text
}

type answer struct {
	schemas.Receipt
	status     int
	retryAfter string
}

func (r *rig) post(token, query, body string) answer {
	r.t.Helper()
	return r.send(token, "/v1/events"+query, strings.NewReader(body))
}

func (r *rig) send(token, path string, body io.Reader) (a answer) {
	r.t.Helper()
	request, err := http.NewRequestWithContext(r.t.Context(), http.MethodPost, r.url+path, body)
	must(r.t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	must(r.t, err)
	defer response.Body.Close()
	must(r.t, json.NewDecoder(response.Body).Decode(&a.Receipt))
	a.status, a.retryAfter = response.StatusCode, response.Header.Get("Retry-After")
	return a
}

func (r *rig) published() (events []schemas.Event) {
	must(r.t, r.bus.Replay(r.t.Context(), bus.Events, func(record bus.Record) error {
		events = append(events, schemas.Event{})
		return events[len(events)-1].UnmarshalJSON(record.Value)
	}))
	return events
}

func zipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func TestGoodLinesAreStampedAndBadOnesNamed(t *testing.T) {
	r, before := newRig(t, nil), time.Now()
	got := r.post(r.token("acme", auth.Emit), "", strings.Join([]string{
		`{"session":"s","kind":"call","received":"2001-01-01T00:00:00Z","args":{"password":"zq8Lm3vTk29xWp"}}`,
		`{"session":"s","kind":`,
		`{"kind":"call"}`,
		`{"session":"s","kind":"cw.verdict"}`,
		`{"session":"s","kind":"call","tenant":"other"}`,
		`{"session":"s","kind":"call","args":` + strings.Repeat("[", 300) + strings.Repeat("]", 300) + `}`,
		`{"session":"s","kind":"novel","tenant":"acme","id":"mine","colour":"red"}`,
	}, "\r\n"))
	var lines []int
	for _, refusal := range got.Refused {
		lines = append(lines, refusal.Line)
	}
	if got.status != http.StatusOK || got.Accepted != 2 || !reflect.DeepEqual(lines, []int{2, 3, 4, 5, 6}) {
		t.Fatalf("got %+v", got)
	}
	events := r.published()
	if e := events[0]; e.Tenant != "acme" || e.ID == "" || e.Received.Before(before) || !e.Time.Equal(e.Received) || strings.Contains(string(e.Args), "zq8L") {
		t.Errorf("the first event is %s", e.AppendJSON(nil))
	}
	if e := events[1]; len(events) != 2 || e.ID != "mine" || string(e.Extra["colour"]) != `"red"` {
		t.Errorf("the last of %d events is %s", len(events), e.AppendJSON(nil))
	}
}

func TestStatuses(t *testing.T) {
	r := newRig(t, func(c *Config) { c.MaxRequestBytes = 1 << 20 })
	emit, first := r.token("acme", auth.Emit), r.token(auth.AnyTenant, auth.Admin)
	for name, c := range map[string]struct {
		token, query, body string
		status, accepted   int
	}{
		"no token":                 {"", "", oneEvent, 401, 0},
		"a reader":                 {r.token("acme", auth.Read), "", oneEvent, 403, 0},
		"nothing":                  {emit, "", "", 200, 0},
		"an array":                 {emit, "", "\ufeff[" + oneEvent + "," + oneEvent + "]", 200, 2},
		"gzip":                     {emit, "", zipped(oneEvent), 200, 1},
		"gzip cut short":           {emit, "", zipped(oneEvent)[:20], 400, 0},
		"a bomb":                   {emit, "", zipped(strings.Repeat("\n", 8<<20)), 413, 0},
		"only bad lines":           {emit, "", "{}\n", 400, 0},
		"endless bad lines":        {emit, "", strings.Repeat("{}\n", maxRefusals) + oneEvent, 400, 0},
		"a bad wait":               {emit, "?wait=soon", oneEvent, 400, 0},
		"too many to wait for":     {emit, "?wait=1", strings.Repeat(oneEvent, maxAwaited+1), 413, 0},
		"an admin, another tenant": {r.token("acme", auth.Admin), "", `{"session":"s","kind":"end","tenant":"b"}`, 400, 0},
		"the first, any tenant":    {first, "", `{"session":"s","kind":"end","tenant":"b"}`, 200, 1},
		"the first, all tenants":   {first, "", `{"session":"s","kind":"end","tenant":"*"}`, 400, 0},
	} {
		if got := r.post(c.token, c.query, c.body); got.status != c.status || got.Accepted != c.accepted || (got.Error == "") != (c.status == 200) {
			t.Errorf("%s: status %d, %d accepted, error %q", name, got.status, got.Accepted, got.Error)
		}
	}
}

func TestTheLargestEventArrives(t *testing.T) {
	if testing.Short() {
		t.Skip("large")
	}
	r := newRig(t, func(c *Config) { c.MaxHeldBytes = 4 * schemas.MaxEventBytes })
	event := func(size int) string {
		const frame = `{"session":"s","kind":"reply","text":"%s"}`
		return fmt.Sprintf(frame, strings.Repeat(" ", size-len(frame)+2)) + "\n"
	}
	got := r.post(r.token("acme", auth.Emit), "", event(schemas.MaxEventBytes+1)+event(schemas.MaxEventBytes))
	if got.Accepted != 1 || len(got.Refused) != 1 || got.Refused[0].Line != 1 || !strings.Contains(got.Refused[0].Error, "16 MiB") {
		t.Fatalf("got %+v", got)
	}
	if events := r.published(); len(events) != 1 || len(events[0].Text) < schemas.MaxEventBytes-100 {
		t.Errorf("%d events arrived, or a cut one", len(events))
	}
}

func TestALongRequestKeepsItsOrder(t *testing.T) {
	r := newRig(t, nil)
	var body strings.Builder
	const n = 3 * runBytes / 4096
	for i := range n {
		fmt.Fprintf(&body, `{"session":"s","kind":"reply","seq":%d,"text":"%4096s"}`+"\n", i, "")
	}
	got, events := r.post(r.token("acme", auth.Emit), "", body.String()), r.published()
	if got.Accepted != n || len(events) != n {
		t.Fatalf("%d accepted and %d published, want %d", got.Accepted, len(events), n)
	}
	for i, e := range events {
		if e.Seq != int64(i) {
			t.Fatalf("event %d is in place %d", e.Seq, i)
		}
	}
}

func TestANoisyTenantIsSlowedAlone(t *testing.T) {
	r := newRig(t, func(c *Config) { c.EventsPerSecond = 1 })
	noisy := r.token("noisy", auth.Emit)
	if got := r.post(noisy, "", strings.Repeat(oneEvent, 1000)); got.status != http.StatusOK {
		t.Fatalf("the burst: %+v", got)
	}
	if got := r.post(noisy, "", oneEvent); got.status != http.StatusTooManyRequests || len(got.retryAfter) != 3 {
		t.Errorf("after the burst: %+v", got)
	}
	if got := r.post(r.token("quiet", auth.Emit), "", oneEvent); got.status != http.StatusOK {
		t.Errorf("another tenant: %+v", got)
	}
}

func TestHalfSentRequestsStarveOnlyTheirTenant(t *testing.T) {
	r := newRig(t, func(c *Config) { c.MaxHeldBytes = 4 * requestCost })
	slow := r.token("slow", auth.Emit)
	body, writer := io.Pipe()
	done := make(chan answer)
	go func() { done <- r.send(slow, "/v1/events", body) }()
	_, _ = io.WriteString(writer, `{"session":"s",`)
	bustest.Eventually(t, "the first request to hold memory", func() bool {
		r.quotas.mu.Lock()
		defer r.quotas.mu.Unlock()
		return r.quotas.held > requestCost
	})
	if got := r.post(slow, "", oneEvent); got.status != http.StatusTooManyRequests || got.retryAfter != "1" {
		t.Errorf("the same tenant: %+v", got)
	}
	if got := r.post(r.token("other", auth.Emit), "", oneEvent); got.status != http.StatusOK {
		t.Errorf("another tenant: %+v", got)
	}
	_, _ = io.WriteString(writer, `"kind":"end"}`)
	must(t, writer.Close())
	if got := <-done; got.Accepted != 1 || r.post(slow, "", oneEvent).Accepted != 1 {
		t.Errorf("once the request is whole: %+v", got)
	}
}

func TestHeldBytesStayWithinTheLimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		q := newQuotas(Config{MaxHeldBytes: 1 << 20})
		var shares []*share
		for range 30 {
			if s, err := q.admit(rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "tenant")); err == nil {
				shares = append(shares, s)
			}
			s := rapid.SampledFrom(shares).Draw(t, "share")
			if _ = s.hold(rapid.Int64Range(0, 1<<20).Draw(t, "bytes")); q.held >= 1<<20 || s.tenant.held > 1<<19 {
				t.Fatalf("%d bytes are held, %d by one tenant", q.held, s.tenant.held)
			}
		}
		for _, s := range shares {
			_ = s.hold(0)
		}
		if q.held != 0 {
			t.Fatalf("%d bytes leaked", q.held)
		}
	})
}

func TestBackpressureFromTheWorkers(t *testing.T) {
	r := newRig(t, func(c *Config) { c.MaxLag = 2 })
	go r.WatchLag(t.Context(), "absent")
	token := r.token("acme", auth.Emit)
	bustest.Eventually(t, "503", func() bool {
		got := r.post(token, "", oneEvent)
		return got.status == http.StatusServiceUnavailable && got.retryAfter != "" && got.Accepted == 0
	})
	other := "t"
	for r.bus.Partition(bus.Events, bus.SessionKey("acme", other)) == r.bus.Partition(bus.Events, bus.SessionKey("acme", "s")) {
		other += "t"
	}
	if got := r.post(token, "", `{"session":"`+other+`","kind":"end"}`); got.Accepted != 1 {
		t.Errorf("a session in another partition: %+v", got)
	}
}

func TestNoBrokerMeansNoYes(t *testing.T) {
	r := newRig(t, nil)
	token := r.token("acme", auth.Emit)
	r.bus.Close()
	if got := r.post(token, "", oneEvent); got.status != http.StatusServiceUnavailable || got.retryAfter == "" || got.Accepted != 0 {
		t.Errorf("got %+v", got)
	}
}

func TestVerdicts(t *testing.T) {
	r := newRig(t, nil)
	alerts := []schemas.Alert{{Rule: "R3"}}
	must(t, r.bus.Tail(t.Context(), bus.Events, func(record bus.Record) {
		e, _ := record.Event()
		finding := schemas.Finding{EventID: e.ID}
		if e.Tool == "bad" {
			finding.Block, finding.Alerts = "no", alerts
		}
		if value, _ := json.Marshal(finding); e.Tool != "silent" {
			_ = r.bus.Publish(t.Context(), bus.Findings, bus.Message{Key: record.Key, Value: value})
		}
	}))
	const calls = `{"session":"s","kind":"call","id":"1","call_id":"c","tool":"bad"} {"session":"t","kind":"call","id":"1"}`
	want := []schemas.Verdict{{Session: "s", EventID: "1", CallID: "c", Block: true, Reason: "no"}, {Session: "t", EventID: "1"}}
	emit := r.token("acme", auth.Emit)
	if got := r.post(emit, "?wait=30000", calls); !reflect.DeepEqual(got.Verdicts, want) {
		t.Errorf("for an emitter: %+v", got)
	}
	want[0].Alerts = alerts
	if got := r.post(r.token("acme", auth.Admin), "?wait=30000", calls); !reflect.DeepEqual(got.Verdicts, want) {
		t.Errorf("for an admin: %+v", got)
	}
	if got := r.post(emit, "?wait=20", `{"session":"s","kind":"call","tool":"silent"}`); got.Accepted != 1 || len(got.Verdicts) != 0 {
		t.Errorf("with no worker: %+v", got)
	}
	r.verdicts.mu.Lock()
	defer r.verdicts.mu.Unlock()
	if len(r.verdicts.sessions) != 0 {
		t.Errorf("questions are left: %v", r.verdicts.sessions)
	}
}
