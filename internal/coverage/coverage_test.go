package coverage

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/coverage/gaps"
	"github.com/chainwatch/chainwatch/internal/policy"
	"github.com/chainwatch/chainwatch/schemas"
)

// site is collectors on one broker, with a clock that the test moves.
type site struct {
	t       *testing.T
	broker  bus.Config
	config  Config
	all     []*Intake
	started time.Time
	elapsed atomic.Int64
	turn    atomic.Int64
}

func newSite(t *testing.T, broker bus.Config, config Config) *site {
	s := &site{t: t, broker: broker, config: config, started: time.Now().UTC()}
	s.all = []*Intake{s.collector(broker), s.collector(broker)}
	return s
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) collector(broker bus.Config) *Intake {
	b := bustest.Open(s.t, broker)
	tokens, err := auth.Open(s.t.Context(), b)
	s.must(err)
	registry, err := Open(s.t.Context(), b, tokens, zerolog.Nop())
	s.must(err)
	in := NewIntake(s.config, registry)
	in.now = s.now
	return in
}

func (s *site) now() time.Time          { return s.started.Add(time.Duration(s.elapsed.Load())) }
func (s *site) wait(span time.Duration) { s.elapsed.Add(int64(span)) }

// token is bound if it has a host.
func (s *site) token(host string) (auth.Token, string) {
	wanted := auth.Token{Tenant: "acme", Role: auth.Emit, Host: host}
	if host != "" {
		wanted.User = "ann"
	}
	token, text, err := s.all[0].tokens.Create(s.t.Context(), wanted)
	s.must(err)
	s.must(s.all[1].tokens.Sync(s.t.Context()))
	return token, text
}

func post(in *Intake, token, body string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(http.MethodPost, "/v1/checkin", strings.NewReader(body)), httptest.NewRecorder()
	r.Header.Set("Authorization", "Bearer "+token)
	in.tokens.Require(auth.Emit, in).ServeHTTP(w, r)
	return w
}

func encode(c schemas.CheckIn) string {
	c.V = 1
	body, _ := json.Marshal(c)
	return string(body)
}

// send goes to the collectors in turn.
func (s *site) send(status int, token string, c schemas.CheckIn) {
	s.t.Helper()
	s.wait(time.Millisecond)
	if w := post(s.all[s.turn.Add(1)%2], token, encode(c)); w.Code != status {
		s.t.Fatalf("got %d, want %d: %s", w.Code, status, w.Body)
	}
}

// alerts counts the different alerts of each rule in the events log.
func (s *site) alerts() map[string]int {
	counts, seen := map[string]int{}, map[string]bool{}
	s.must(s.all[0].bus.Replay(s.t.Context(), bus.Events, func(r bus.Record) error {
		var alert schemas.Alert
		event, err := r.Event()
		if err == nil {
			err = json.Unmarshal(event.Args, &alert)
		}
		if !seen[alert.ID] {
			seen[alert.ID] = true
			counts[alert.Rule]++
		}
		return err
	}))
	return counts
}

func (s *site) list() []Machine {
	s.must(s.all[0].table.Sync(s.t.Context()))
	return s.all[0].List("acme", nil, s.now())
}

func (s *site) want(when string, state State, alerts map[string]int) {
	s.t.Helper()
	if got, list := s.alerts(), s.list(); !maps.Equal(got, alerts) || len(list) != 1 || list[0].State != state {
		s.t.Fatalf("%s: want %s and %v, got %v and %+v", when, state, alerts, got, list)
	}
}

// sweep runs on all collectors at once.
func (s *site) sweep(listening time.Time) {
	var all sync.WaitGroup
	for _, in := range s.all {
		all.Go(func() {
			if err := in.sweep(s.t.Context(), listening); err != nil {
				s.t.Error(err)
			}
		})
	}
	all.Wait()
}

func with(agents ...schemas.AgentState) schemas.CheckIn {
	return schemas.CheckIn{Host: "box", User: "ann", Mode: schemas.ModeWatch, Every: 900, Agents: agents}
}

func wired() schemas.AgentState { return schemas.AgentState{Name: "codex", Wired: true} }

func TestEachOccurrenceIsOneAlert(t *testing.T) {
	bustest.Each(t, func(t *testing.T, broker bus.Config) {
		s, alerts := newSite(t, broker, DefaultConfig()), map[string]int{}
		_, token := s.token("box")
		// step sends a check-in to both collectors, of which one has just started again.
		step := func(when string, c schemas.CheckIn, state State, rule string) {
			t.Helper()
			s.wait(time.Minute)
			s.send(200, token, c)
			s.send(200, token, c)
			if rule != "" {
				alerts[rule]++
				s.all[1] = s.collector(broker)
			}
			s.want(when, state, alerts)
		}
		s.want("enrolled", Enrolled, alerts)
		step("an agent that never had hooks", with(schemas.AgentState{Name: "codex"}), Unwired, "")
		step("installed", with(wired()), OK, "")
		step("disabled", with(schemas.AgentState{Name: "codex", Wired: true, Disabled: "one setting"}), HooksOff, gaps.HookOff)
		step("disabled otherwise", with(schemas.AgentState{Name: "codex", Wired: true, Disabled: "another"}), HooksOff, "")
		step("enabled", with(wired()), OK, "")
		step("removed", with(schemas.AgentState{Name: "codex"}), HooksOff, gaps.HookOff)
		step("wired again", with(wired()), OK, "")
		step("left out", with(), HooksOff, gaps.HookOff)

		busy := wired()
		for i := range 5 {
			s.wait(30 * time.Minute)
			busy.LastUnwatched = s.now()
			step("a spell of unwatched work", with(busy), Unwatched, map[int]string{0: gaps.Unwatched}[i])
		}
		s.wait(2 * time.Hour)
		step("no hook since", with(busy), Unwatched, "")
		s.wait(refresh)
		busy.LastHook = s.now()
		step("a hook since", with(busy), OK, "")
		busy.LastUnwatched = s.now().AddDate(500, 0, 0)
		step("a clock far ahead", with(busy), Unwatched, gaps.Unwatched)
		s.wait(day)
		step("the same word a day later", with(busy), Unwatched, "")
		busy.LastUnwatched = s.now()
		step("the clock put right", with(busy), Unwatched, gaps.Unwatched)

		for range 2 {
			step("uninstalled", schemas.CheckIn{Uninstalled: true}, Uninstalled, gaps.Uninstalled)
			step("installed again", with(busy), OK, "")
		}
	})
}

func TestCollectorsThatRaceRaiseOneAlert(t *testing.T) {
	t.Parallel()
	s := newSite(t, bustest.NATS(t), DefaultConfig())
	const machines = 20
	var all sync.WaitGroup
	for i := range machines {
		_, token := s.token(fmt.Sprint("box-", i))
		if i%2 == 0 {
			s.send(200, token, with(wired()))
		}
		for _, in := range slices.Concat(s.all, s.all) {
			all.Go(func() { post(in, token, encode(schemas.CheckIn{Uninstalled: true})) })
		}
	}
	all.Wait()
	if got := s.alerts(); !maps.Equal(got, map[string]int{gaps.Uninstalled: machines}) {
		t.Errorf("the alerts are %v", got)
	}
}

func TestABrokerFailureLosesNoAlert(t *testing.T) {
	t.Parallel()
	s := newSite(t, bustest.NATS(t), DefaultConfig())
	machine, token := s.token("box")
	s.send(200, token, with(wired()))
	proxy, through := bustest.NATSProxy(t, s.broker)
	cut, last := s.collector(through), schemas.CheckIn{Host: "box", User: "ann", Uninstalled: true}

	// The broker goes away after the row was read.
	cut.now = func() time.Time { proxy.Down(); return s.now() }
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if cut.take(ctx, machine, "acme", &last) == nil {
		t.Fatal("the check-in was taken without a broker")
	}
	s.want("refused", OK, map[string]int{})

	// The alert is durable and the row is not.
	s.must(s.all[0].raise(t.Context(), s.all[0].get(ID("acme", "box", "ann")), "", []gap{{rule: gaps.Uninstalled}}, s.now()))
	s.wait(2 * day)
	s.send(200, token, last)
	s.want("sent again", Uninstalled, map[string]int{gaps.Uninstalled: 1})

	cut.bus.Close()
	if w := post(cut, token, encode(with())); w.Code != http.StatusServiceUnavailable || w.Header().Get("Retry-After") == "" {
		t.Errorf("without a broker: %d %s", w.Code, w.Body)
	}
}

func TestSilence(t *testing.T) {
	t.Parallel()
	s, none := newSite(t, bustest.NATS(t), DefaultConfig()), map[string]int{}
	machine, token := s.token("box")
	pass := func(span time.Duration) { s.wait(span); s.sweep(s.started) }
	s.send(200, token, schemas.CheckIn{Agents: []schemas.AgentState{wired()}})
	pass(100 * day)
	s.want("no timer", Away, none)
	s.send(200, token, with(wired()))
	pass(17 * day)
	s.want("a holiday", Away, none)
	s.wait(5 * day)
	s.sweep(s.now().Add(-time.Minute))
	s.want("the server was down", Away, none)
	for count := 1; count <= 2; count++ {
		pass(22 * day)
		pass(day)
		s.want("silent", Silent, map[string]int{gaps.Overdue: count})
		s.send(200, token, with(wired()))
		s.want("back", OK, map[string]int{gaps.Overdue: count})
	}
	s.must(s.all[0].tokens.Revoke(t.Context(), machine.ID))
	s.must(s.all[1].tokens.Sync(t.Context()))
	pass(22 * day)
	s.want("revoked", LockedOut, map[string]int{gaps.Overdue: 2})
	if pass(keep); len(s.list()) > 0 {
		t.Errorf("the row outlives its time: %+v", s.list())
	}
}

func TestAClaimCannotOverwriteOrFlood(t *testing.T) {
	t.Parallel()
	s := newSite(t, bustest.NATS(t), Config{MaxClaimed: 3})
	_, shared := s.token("")
	s.send(200, shared, with(wired()))
	if m := s.list()[0]; m.Verified || m.Host != "box" {
		t.Errorf("a claim is listed as %+v", m)
	}
	machine, bound := s.token("box")
	s.want("enrolled since", Enrolled, map[string]int{})
	s.send(403, shared, with(wired()))
	s.send(200, bound, schemas.CheckIn{Host: "other", User: "bob"})
	s.want("nothing is inherited from the claim", Unwired, map[string]int{})
	s.must(s.all[0].tokens.Revoke(t.Context(), machine.ID))
	for range s.all {
		s.send(403, shared, schemas.CheckIn{Host: "box", User: "ann", Uninstalled: true})
	}
	if m := s.list()[0]; !m.Verified || m.Host != "box" || m.User != "ann" || m.State == Uninstalled {
		t.Errorf("the bound machine is listed as %+v", m)
	}

	for i, status := range []int{200, 200, 200, 403, 403} {
		s.wait(time.Second)
		s.send(status, shared, schemas.CheckIn{Host: fmt.Sprint("made-up-", i)})
	}
	s.send(200, shared, schemas.CheckIn{Host: "made-up-0", Release: "2"})
	_, other := s.token("")
	s.send(200, other, schemas.CheckIn{Host: "honest"})
	s.must(s.all[0].Forget(t.Context(), &Machine{Tenant: "acme", Host: "made-up-1"}))
	s.wait(time.Second)
	s.send(200, shared, schemas.CheckIn{Host: "made-up-4"})

	_, hasty := s.token("")
	for i, status := range []int{200, 200, 200, 403} {
		if w := post(s.all[0], hasty, encode(schemas.CheckIn{Host: fmt.Sprint("at-once-", i)})); w.Code != status {
			t.Errorf("within one second, machine %d got %d", i, w.Code)
		}
	}
}

func TestWritesAreBounded(t *testing.T) {
	t.Parallel()
	s := newSite(t, bustest.NATS(t), DefaultConfig())
	_, token := s.token("box")
	writes := func() int64 {
		s.must(s.all[0].table.Sync(t.Context()))
		_, next := s.all[0].table.Snapshot()
		return next
	}
	before := writes()
	s.send(200, token, with(wired()))
	one := writes() - before
	for range 60 {
		s.wait(10 * time.Second)
		s.send(200, token, with(schemas.AgentState{Name: "codex", Wired: true, LastHook: s.now()}))
	}
	if got := (writes() - before) / one; got != 3 {
		t.Errorf("ten busy minutes took %d writes, want the first, the first hook and one refresh", got)
	}
	s.wait(time.Hour)
	for i := range writeBurst + 1 {
		s.send(200, token, schemas.CheckIn{Release: fmt.Sprint(i)})
	}
	s.send(429, token, with(wired()))
	s.send(200, token, schemas.CheckIn{Uninstalled: true})
	s.send(429, token, with(wired()))
	s.wait(2 * writeEvery)
	s.send(200, token, with(wired()))
}

func TestTroubleWithoutAnAlert(t *testing.T) {
	t.Parallel()
	s, none := newSite(t, bustest.NATS(t), DefaultConfig()), map[string]int{}
	_, token := s.token("box")
	c := with(wired())
	c.Dropped, c.SpoolBytes = 3, 9<<20
	s.send(200, token, c)
	s.want("events were dropped", Dropping, none)
	s.wait(day)
	s.send(200, token, c)
	s.want("a day without more", Backlog, none)
	c.SpoolBytes = 10
	s.send(200, token, c)
	_, err := s.all[0].book.Set(t.Context(), policy.Scope{Tenant: "acme", User: "ann"}, policy.Choice{Mode: schemas.ModeBlock}, "")
	s.must(err)
	s.must(s.all[1].book.Sync(t.Context()))
	if s.want("a new policy while it sleeps", OK, none); s.list()[0].PolicyMode != schemas.ModeBlock {
		t.Errorf("the policy's mode is not given: %+v", s.list())
	}
	s.send(200, token, c)
	s.want("not followed", OffPolicy, none)
	c.Mode = schemas.ModeBlock
	s.send(200, token, c)
	s.want("followed", OK, none)
}

func TestBadCheckIns(t *testing.T) {
	t.Parallel()
	s := newSite(t, bustest.NATS(t), DefaultConfig())
	_, token := s.token("")
	for body, cause := range map[string]string{
		``: "end of JSON", `[]`: "array", `null`: `\"v\"`, `{"v":2,"host":"a"}`: `\"v\" is 2`, `{"v":1}`: "host",
		`{"v":1,"host":"a","dropped":-1}`:                                   "negative",
		`{"v":1,"host":"a","agents":[{}]}`:                                  "a name",
		`{"v":1,"host":"a","agents":[{"name":"x"},{"name":"x"}]}`:           "of its own",
		`{"v":1,"host":"` + strings.Repeat("a", 256) + `"}`:                 "255 bytes",
		`{"v":1,"host":"a","agents":[` + strings.Repeat("{},", 16) + `{}]}`: "more than 16",
		strings.Repeat("[", 1<<20):                                          "32 KiB",
	} {
		if w := post(s.all[0], token, body); w.Code/100 != 4 || !strings.Contains(w.Body.String(), cause) {
			t.Errorf("%.60s: %d %s", body, w.Code, w.Body)
		}
	}
	if list := s.list(); len(list) > 0 {
		t.Errorf("a refused check-in left %+v", list)
	}

	secret := "ghp_" + strings.Repeat("aB3dE5", 6)
	long := secret + " " + strings.Repeat("é", 3000)
	body := `{"v":1,"host":"a","later":true,"every":9999999999,"release":"` + long + `","agents":[{"name":"x","wired":true,"disabled":"` + long +
		`","last_hook":"9999-12-31T23:59:59-23:00","last_unwatched":"0000-01-01T00:00:00+23:00"}]}`
	if w := post(s.all[0], token, body); w.Code != http.StatusOK {
		t.Fatal(w.Body)
	}
	if stored, _ := s.all[0].table.Get(ID("acme", "a", "")); len(stored) > 1000 || strings.Contains(string(stored), secret) {
		t.Errorf("the row is %s", stored)
	}
}

// Whatever a machine has said before, to say the same again raises nothing, and its row stays small.
func TestARepeatRaisesNothing(t *testing.T) {
	random, now, r := rand.New(rand.NewPCG(1, 2)), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), &row{}
	moment := func() time.Time {
		if random.IntN(2) == 0 {
			return time.Time{}
		}
		return now.Add(time.Duration(random.Int64N(int64(20*day))) - 10*day)
	}
	raised := 0
	for range 3000 {
		c := schemas.CheckIn{Uninstalled: random.IntN(10) == 0, Every: random.IntN(2) * 900}
		for _, name := range random.Perm(40)[:random.IntN(maxAgents+1)] {
			c.Agents = append(c.Agents, schemas.AgentState{
				Name: fmt.Sprint(name), Wired: random.IntN(3) > 0, Disabled: []string{"", "", "off"}[random.IntN(3)], LastHook: moment(), LastUnwatched: moment(),
			})
		}
		first, found := r.after(&c, now)
		raised, now = raised+len(found), now.Add(time.Duration(random.Int64N(int64(2*day))))
		second, again := first.after(&c, now)
		if len(again) > 0 || len(first.Agents) > maxAgents {
			t.Fatalf("%+v raised %+v again, and left %d agents", c, again, len(first.Agents))
		}
		r = &second
	}
	if raised == 0 {
		t.Error("nothing was ever raised")
	}
}
