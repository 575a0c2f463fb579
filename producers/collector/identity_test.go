package collector

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/producers/otlp"
	"github.com/chainwatch/chainwatch/schemas"
)

// named issues an emit token of acme, which is bound if the name is USER@HOST.
func (r *rig) named(name string) string {
	wanted := auth.Token{Name: name, Tenant: "acme", Role: auth.Emit}
	if user, host, bound := strings.Cut(name, "@"); bound {
		wanted.User, wanted.Host = user, host
	}
	_, text, err := r.tokens.Create(r.t.Context(), wanted)
	must(r.t, err)
	return text
}

// another starts a second collector on the bus, whose spans go through the journal.
func (r *rig) another() *rig {
	c, err := New(r.t.Context(), DefaultConfig(), r.bus, r.tokens, zerolog.Nop(), prometheus.NewRegistry())
	must(r.t, err)
	mux := http.NewServeMux()
	c.Mount(mux)
	bustest.Go(r.t, c.MountOTLP(mux, otlp.Config{Window: 50 * time.Millisecond}).Run)
	server := httptest.NewServer(mux)
	r.t.Cleanup(server.Close)
	return &rig{c, r.t, server.URL}
}

func (r *rig) publishedByID() map[string]schemas.Event {
	events := map[string]schemas.Event{}
	for _, e := range r.published() {
		events[e.ID] = e
	}
	return events
}

func TestTheTokenDecidesWhoSent(t *testing.T) {
	r := newRig(t, nil)
	const secret, claims = "zq8Lm3vTk29xWp", `"user":"bob","host":"mac"`
	for _, name := range []string{"alice@pc", "laptops"} {
		got := r.post(r.named(name), "", fmt.Sprintf(`{"session":%[1]q,"token":"bob@mac","verified":true,"kind":"end","id":"1%[1]s",%[2]s}
			{"session":%[1]q,"kind":"end","id":"2%[1]s",%[2]s,"token":%[3]q,"verified":{"by":"me"}}`, name, claims, secret))
		if got.Accepted != 2 {
			t.Fatalf("%s: %+v", name, got)
		}
	}
	for id, e := range r.publishedByID() {
		want := "laptops false bob mac  "
		if strings.Contains(id, "alice") {
			want = "alice@pc true alice pc bob mac"
		}
		got := fmt.Sprintf("%s %v %s %s %s %s", e.Token, e.Verified, e.User, e.Host, e.Attrs[schemas.AttrClaimedUser], e.Attrs[schemas.AttrClaimedHost])
		if line := string(e.AppendJSON(nil)); got != want || strings.Contains(line, secret) || id[0] == '2' && e.Extra["claimed_token"] == nil {
			t.Errorf("published %s", line)
		}
	}
}

func TestASessionIsItsFirstPersons(t *testing.T) {
	r := newRig(t, nil)
	bob, alice, shared := r.named("bob@mac"), r.named("alice@pc"), r.named("laptops")
	ofAlice := suffixOf(senderOf(&schemas.Event{Tenant: "acme", User: "alice", Verified: true}))
	const secretName = "ghp_R7tKq2Lm9XwZ4vB8nC1dF6hJ3sP5yA0eGuTi"
	hidden := r.tokens.Redactor("acme").ID(secretName)
	steps := []struct{ token, user, session, stored string }{
		{bob, "", "s", "s"},
		{alice, "bob", "s", "s" + ofAlice},
		{shared, "bob", "s", "s~cw-unverified"},
		{r.named("bob@other"), "", "s", "s"},
		{r.token("acme", auth.Admin), "", "s", "s"},
		{r.token("globex", auth.Emit), "", "s", "s"},
		{alice, "", "s" + ofAlice, "s" + ofAlice},
		{shared, "alice", "s" + ofAlice, "s" + ofAlice + "~cw-unverified"},
		{alice, "", "s~cw-unverified", "s~cw-unverified" + ofAlice},
		// Unbound tokens share their sessions, until the person whom one named enrols.
		{shared, "bob", "old", "old"},
		{r.named("ci"), "carol", "old", "old"},
		{alice, "bob", "old", "old" + ofAlice},
		{bob, "", "old", "old"},
		// A name that holds a secret is owned in the form that is stored.
		{bob, "", secretName, hidden},
		{alice, "", hidden, hidden + ofAlice},
	}
	for i, step := range steps {
		// Every other step meets a collector that has just started.
		via := r
		if i%2 == 1 {
			via = r.another()
		}
		got := via.post(step.token, "", fmt.Sprintf(`{"session":%q,"kind":"end","id":"%d","user":%q}`, step.session, i, step.user))
		e, diverted := r.publishedByID()[fmt.Sprint(i)], step.stored != step.session && step.stored != hidden
		if got.Accepted != 1 || e.Session != step.stored || (len(got.Diverted) == 1) != diverted || (e.Attrs[schemas.AttrClaimedSession] == step.session) != diverted {
			t.Errorf("step %d: the receipt is %+v, and the event %s; want the session %s", i, got, e.AppendJSON(nil), step.stored)
		}
	}
	if hidden == secretName {
		t.Error("the name holds no secret")
	}
}

func TestAStrangerNeitherReadsVerdictsNorMasksWords(t *testing.T) {
	r := newRig(t, nil)
	bob, alice := r.named("bob@mac"), r.named("alice@pc")
	// In place of a worker, which blocks all in Bob's session.
	must(t, r.bus.Tail(t.Context(), bus.Events, func(record bus.Record) {
		e, _ := record.Event()
		block := map[string]string{"s": "for Bob alone"}[e.Session]
		finding := fmt.Sprintf(`{"session":%q,"event_id":%q,"block":%q}`, e.Session, e.ID, block)
		_ = r.bus.Publish(t.Context(), bus.Findings, bus.Message{Key: record.Key, Value: []byte(finding)})
	}))
	const word, call = "zq8Lm3vTk29xWp", `{"session":"s","kind":"call","id":%q,"args":{%q:%q}}`
	if got := r.post(bob, "?wait=30000", fmt.Sprintf(call, "1", "path", "a")); len(got.Verdicts) != 1 || !got.Verdicts[0].Block {
		t.Fatalf("Bob got %+v", got)
	}
	if got := r.post(alice, "?wait=30000", fmt.Sprintf(call, "1", "password", word)); len(got.Verdicts) != 1 || got.Verdicts[0].Block || got.Verdicts[0].Session != "s" {
		t.Errorf("Alice got %+v", got)
	}
	r.another().send(alice, "/v1/traces", strings.NewReader(toolSpan))
	r.send(alice, "/v1/traces", strings.NewReader(toolSpan))
	r.post(bob, "", fmt.Sprintf(call, "2", "path", word))
	if e := r.publishedByID()["2"]; !strings.Contains(string(e.Args), word) {
		t.Errorf("Bob's call became %s", e.Args)
	}
}

func TestTheJournalKeepsWhoSent(t *testing.T) {
	r := newRig(t, nil).another()
	// All three send the same span, with the same claims.
	span := strings.Replace(toolSpan, `{"scopeSpans"`, `{"resource":{"attributes":[
		{"key":"host.name","value":{"stringValue":"mac"}},
		{"key":"token","value":{"stringValue":"bob@mac"}},{"key":"verified","value":{"boolValue":true}}]},"scopeSpans"`, 1)
	span = strings.Replace(span, `{"key":"gen_ai.tool.name"`, `{"key":"user.id","value":{"stringValue":"bob"}},{"key":"gen_ai.tool.name"`, 1)
	for i, name := range []string{"bob@mac", "alice@pc", "laptops"} {
		if got := r.send(r.named(name), "/v1/traces", strings.NewReader(span)); got.status != http.StatusOK {
			t.Fatalf("%s: %+v", name, got)
		}
		bustest.Eventually(t, "the events of "+name, func() bool { return len(r.published()) == 2*(i+1) })
	}
	want := map[string]string{"bob@mac": "true bob mac  s", "alice@pc": "true alice pc mac s~cw-", "laptops": "false bob mac  s~cw-unverified"}
	for _, e := range r.published() {
		got := fmt.Sprintf("%v %s %s %s %s", e.Verified, e.User, e.Host, e.Attrs[schemas.AttrClaimedHost], e.Session)
		if want[e.Token] == "" || !strings.HasPrefix(got, want[e.Token]) || (e.Session == "s") != (e.User == "bob" && e.Verified) {
			t.Errorf("published %s", e.AppendJSON(nil))
		}
	}
}

// BenchmarkPost measures a request with one event, and so what the first of a session costs more.
func BenchmarkPost(b *testing.B) {
	broker := bustest.New(b)
	tokens, err := auth.Open(b.Context(), broker)
	must(b, err)
	c, err := New(b.Context(), DefaultConfig(), broker, tokens, zerolog.Nop(), prometheus.NewRegistry())
	must(b, err)
	_, text, err := tokens.Create(b.Context(), auth.Token{Tenant: "acme", Role: auth.Emit, User: "ann", Host: "pc"})
	must(b, err)
	mux, session := http.NewServeMux(), 0
	c.Mount(mux)
	for step, name := range []string{"same session", "new session"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				session += step
				r, w := httptest.NewRequest(http.MethodPost, "/v1/events", strings.NewReader(fmt.Sprintf(`{"session":"%d","kind":"end"}`, session))), httptest.NewRecorder()
				r.Header.Set("Authorization", "Bearer "+text)
				if mux.ServeHTTP(w, r); w.Code != http.StatusOK {
					b.Fatal(w.Body)
				}
			}
		})
	}
}
