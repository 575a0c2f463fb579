package notifier

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	warning  = schemas.Warning
	critical = schemas.Critical
)

// expect reads messages, each given as "type severity session".
func (r *receiver) expect(t *testing.T, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		m := r.next(t).message(t)
		got := fmt.Sprint(m.Type, " ", m.Severity, " ")
		if m.Digest != nil {
			got += fmt.Sprint(m.Digest.Count)
		} else {
			got += m.Incident.Lead().Session
		}
		if got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
}

func TestOneMessageAndOneMoreWhenWorse(t *testing.T) {
	t.Parallel()
	b, h := bustest.New(t), history{}
	all, grave, byRule, byTenant := newReceiver(t, nil), newReceiver(t, nil), newReceiver(t, nil), newReceiver(t, nil)
	config := quick(all.webhook("all"), grave.webhook("grave"), byRule.webhook("rule"), byTenant.webhook("tenant-2"))
	config.Routes[1].Severity, config.Routes[2].Rules, config.Routes[3].Tenants = critical, []string{"R5"}, []string{"other"}
	old := h.alert("old", "R5", critical)
	old.At = old.At.Add(-time.Hour)
	first := h.alert("a", "text", warning)
	publish(t, b, old, first, h.alert("a", "more", warning), h.alert("a", "R3", critical), h.alert("a", "R5", critical),
		first, h.triage("a", incident.TruePositive),
		h.alert("held", "R5", critical, func(e *incident.Entry) { e.Held = &incident.Hold{} }),
		h.alert("review", "R5", schemas.Info, func(e *incident.Entry) { e.Review = true }),
		h.alert("z", "R5", critical, func(e *incident.Entry) { e.Tenant = "other" }))
	start(t, b, config)
	all.expect(t, "incident.opened warning a", "incident.worsened critical a", "incident.opened critical z")
	grave.expect(t, "incident.opened critical a", "incident.opened critical z")
	byTenant.expect(t, "incident.opened critical z")
	if got := byRule.next(t).message(t); got.Incident.Title != "Title of R5" || got.URL != "https://chainwatch.example/console/incidents/"+first.Incident.ID {
		t.Errorf("the route for R5 got %q at %s", got.Incident.Title, got.URL)
	}
	byRule.expect(t, "incident.opened critical z")
}

func TestARouteThatLostItsStateSendsWhatWaited(t *testing.T) {
	t.Parallel()
	b, h, sink := bustest.New(t), history{}, newReceiver(t, nil)
	config, group := quick(sink.webhook("pager")), bus.Group{Topic: bus.Incidents, Name: "notify-pager"}
	publish(t, b, h.alert("sent", "R3", critical))
	stop := start(t, b, config)
	sink.expect(t, "incident.opened critical sent")
	bustest.CatchUp(t, b, group.Topic, group.Name)
	stop()
	waited := h.alert("waited", "R3", critical)
	waited.At = waited.At.Add(-time.Hour)
	publish(t, b, waited, h.alert("new", "R3", critical))
	if err := b.DropStates(t.Context(), bus.Place{Group: group}); err != nil {
		t.Fatal(err)
	}
	start(t, b, config)
	sink.expect(t, "incident.opened critical waited", "incident.opened critical new")
}

func TestStormBecomesADigestAcrossARestart(t *testing.T) {
	t.Parallel()
	bustest.Each(t, func(t *testing.T, busConfig bus.Config) {
		b, h, sink := bustest.Open(t, busConfig), history{}, newReceiver(t, nil)
		config := quick(sink.webhook("chat"))
		config.Burst, config.Window = 2, 3*time.Second
		var storm []*incident.Update
		for i := range 50 {
			storm = append(storm, h.alert(fmt.Sprint("s", i), "text", warning))
		}
		publish(t, b, append(storm, h.alert("grave", "R3", critical))...)
		stop := start(t, b, config)
		sink.expect(t, "incident.opened warning s0", "incident.opened warning s1", "incident.opened critical grave")
		stop()
		start(t, b, config)
		sink.expect(t, "incident.digest warning 48")
	})
}

func TestLastingStormGivesOneMessageAWindow(t *testing.T) {
	config, h, now := quick(), history{}, time.Now()
	config.Burst = 1
	var box outbox
	// minute offers some messages, ends the window, and says what went out.
	minute := func(count int) (sent int, queued string) {
		for range count {
			if !box.hold(messageFor(&Route{}, h.alert(fmt.Sprint(len(h)), "text", warning), ""), &config, now) {
				sent++
			}
		}
		now, box.Queue = now.Add(config.Window), nil
		box.closeWindows(&config, now)
		for _, m := range box.Queue {
			queued += m.title()
		}
		return sent, queued
	}
	for _, step := range []struct {
		offered, sent int
		queued        string
	}{{30, 1, "29 more warning incidents"}, {5, 0, "5 more warning incidents"}, {1, 0, "Title of text"}, {1, 1, ""}} {
		if sent, queued := minute(step.offered); sent != step.sent || queued != step.queued {
			t.Errorf("of %d, %d were sent and then %q; want %d and %q", step.offered, sent, queued, step.sent, step.queued)
		}
	}
}

func TestDeadSinkHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	b, h, revive := bustest.New(t), history{}, make(chan struct{})
	dead := newReceiver(t, func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-revive:
		case <-r.Context().Done():
		}
	})
	live := newReceiver(t, nil)
	start(t, b, quick(dead.webhook("dead"), live.webhook("live")))
	publish(t, b, h.alert("a", "R3", critical))
	dead.expect(t, "incident.opened critical a")
	publish(t, b, h.alert("b", "R3", critical))
	live.expect(t, "incident.opened critical a", "incident.opened critical b")
	close(revive)
	dead.expect(t, "incident.opened critical b")
}

func TestRetriesHonourRetryAfterAndStopAtARefusal(t *testing.T) {
	t.Parallel()
	b, h := bustest.New(t), history{}
	var calls atomic.Int32
	sink := newReceiver(t, func(w http.ResponseWriter, _ *http.Request) {
		if call := int(calls.Add(1)); call <= 4 {
			w.Header().Set("Retry-After", map[int]string{1: "1"}[call])
			w.WriteHeader([]int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusUnauthorized, http.StatusBadRequest}[call-1])
		}
	})
	start(t, b, quick(sink.webhook("hook")))
	publish(t, b, h.alert("a", "R3", critical), h.alert("b", "R3", critical))
	first := sink.next(t)
	for range 3 {
		again := sink.next(t)
		if again.header.Get("Webhook-Id") != first.header.Get("Webhook-Id") || again.at.Sub(first.at) < time.Second {
			t.Errorf("a retry came after %v with the id %s", again.at.Sub(first.at), again.header.Get("Webhook-Id"))
		}
	}
	sink.expect(t, "incident.opened critical b")
}
