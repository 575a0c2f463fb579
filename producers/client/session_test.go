package client

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chainwatch/chainwatch/internal/emittest"
	"github.com/chainwatch/chainwatch/internal/sharedfile"
)

func enforcing(t *testing.T) (*emittest.Collector, Config) {
	server := emittest.NewCollector(t)
	cfg := testConfig(t, server.URL)
	cfg.Enforce, cfg.Deadline = true, 20*time.Second
	return server, cfg
}

func TestACheckDoesNotWaitForAnotherSession(t *testing.T) {
	server, cfg := enforcing(t)
	var requests atomic.Int64
	stuck := make(chan struct{})
	server.Fail(func(w http.ResponseWriter, r *http.Request) bool {
		if requests.Add(1) > 1 {
			return false
		}
		close(stuck)
		return emittest.Faults()["slow"](w, r)
	})
	c := open(t, cfg)
	must(t, c.Emit(prompt("other", 0)))
	ctx, stop := context.WithCancel(t.Context())
	var courier sync.WaitGroup
	defer courier.Wait()
	defer stop()
	courier.Go(func() { _ = c.Flush(ctx) })
	<-stuck

	must(t, c.Emit(prompt("s", 0)))
	_, err := c.Check(t.Context(), prompt("s", 1))
	must(t, err)
	wantInOrder(t, server.Events(), "s", 2)
	wantInOrder(t, server.Events(), "other", 0)
}

func TestChecksOfOneSessionShareItsBacklog(t *testing.T) {
	server, cfg := enforcing(t)
	const backlog, checks = 100, 50
	first := open(t, cfg)
	for n := range backlog {
		must(t, first.Emit(prompt("s", n)))
	}
	var all sync.WaitGroup
	for n := range checks {
		c := open(t, cfg)
		all.Go(func() {
			if _, err := c.Check(t.Context(), prompt("s", backlog+n)); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	events := server.Events()
	if wantInOrder(t, events[:backlog], "s", backlog); len(events) != backlog+checks {
		t.Errorf("%d events arrived", len(events))
	}
}

func TestAProgramThatOnlyChecksDeliversItsOtherSessions(t *testing.T) {
	server, cfg := enforcing(t)
	c := open(t, cfg)
	must(t, c.Emit(prompt("other", 0)))
	_, err := c.Check(t.Context(), prompt("s", 0))
	must(t, err)
	wantInOrder(t, server.Await(t, 2), "other", 1)
}

func TestWhatTheFirstReleaseLeftGoesFirst(t *testing.T) {
	server, cfg := enforcing(t)
	c := open(t, cfg)
	must(t, c.Emit(prompt("s", 1)))
	old := prompt("s", 0)
	must(t, os.WriteFile(c.spool.Path("open.jsonl"), append(old.AppendJSON(nil), '\n'), 0o600))
	must(t, sharedfile.Replace(c.spool.Path("counts.json"), []byte(`{"dropped":7,"reported":4,"refused":2}`), 0o600))
	_, err := c.Check(t.Context(), prompt("s", 2))
	must(t, err)
	must(t, c.Flush(t.Context()))
	events, status := server.Events(), c.Status()
	wantInOrder(t, events, "s", 3)
	if got := fmt.Sprint(events[3].Attrs["count"], " ", status.Dropped, status.Refused); got != "3 7 2" {
		t.Errorf("reported, dropped and refused: %s", got)
	}
}

func TestTheDeadlineGrowsWithTheChecksThatWait(t *testing.T) {
	c := open(t, testConfig(t, "http://127.0.0.1:1"))
	begin := func() (*patience, func()) {
		_, p, done := c.bePatient(t.Context())
		return p, done
	}
	first, done := begin()
	ends := []func(){done}
	for n := 2; n <= 400; n++ {
		p, done := begin()
		if want, ok := map[int]time.Duration{8: time.Second, 200: 13 * time.Second, 400: 20 * time.Second}[n]; ok && p.limit() != want {
			t.Errorf("check %d waits %v", n, p.limit())
		}
		ends = append(ends, done)
	}
	if first.look(); first.limit() != longestDeadline {
		t.Errorf("the first check waits %v", first.limit())
	}
	for _, done := range ends {
		done()
	}
	alone, done := begin()
	if done(); alone.limit() != time.Second {
		t.Errorf("after the burst, a check waits %v", alone.limit())
	}
}
