package keyed_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/erasure"
	"github.com/chainwatch/chainwatch/internal/keyed"
)

func TestAnErasureReachesEveryStateAndLaterRecords(t *testing.T) {
	bustest.Each(t, func(t *testing.T, config bus.Config) {
		r, ctx := &rig{T: t, bus: bustest.Open(t, config)}, t.Context()
		gone := func(user string, erased erasure.Set) bool {
			return erased["t"].Covers("", user, time.Time{}, time.Time{})
		}
		// A state lists the users of its key, and "show" sends those.
		stage := keyed.Stage[string, []string]{
			Name: "users", Input: bus.Events,
			Decode: func(r bus.Record) (string, string, error) { return r.Key, string(r.Value), nil },
			Apply: func(state, shared *[]string, user string, out *keyed.Output) error {
				if user != "show" {
					*state = append(*state, user)
				} else {
					out.Send(bus.Findings, bus.Message{Value: fmt.Appendf(nil, "%.5s %s", *state, *shared)})
				}
				return nil
			},
			Erase: func(state *[]string, erased erasure.Set) {
				*state = slices.DeleteFunc(*state, func(user string) bool { return gone(user, erased) })
			},
			Admit: func(user string, erased erasure.Set) bool { return !gone(user, erased) },
		}
		start := func() (stop func()) {
			few := quick()
			few.MaxStates = 8
			return bustest.Go(t, func(ctx context.Context) error {
				return stage.Run(ctx, r.bus, few, zerolog.Nop(), prometheus.NewRegistry())
			})
		}
		const keys = 40
		toAll := func(user string) (messages []bus.Message) {
			for key := range keys {
				messages = append(messages, bad(fmt.Sprint(key), user))
			}
			return messages
		}
		// One state is large enough to be saved in parts.
		var large strings.Builder
		for large.WriteString("large"); large.Len() < 1<<20; {
			large.WriteString(rand.Text())
		}
		stop := start()
		r.send(slices.Concat(toAll("alice"), toAll("bob"), []bus.Message{{Value: []byte("alice"), Everywhere: true}, bad("0", large.String())})...)
		r.must(r.bus.AwaitCommits(ctx, bus.Group{Topic: bus.Events, Name: stage.Name}))

		list, err := r.bus.Erasures(ctx)
		r.must(err)
		r.must(list.Add(ctx, "id", erasure.Erasure{Tenant: "t", Before: time.Now(), User: erasure.Hash("alice")}))
		r.send(slices.Concat(toAll("carol"), []bus.Message{bus.ErasureNotice("t", "id")}, toAll("alice"), toAll("show"))...)
		bustest.CatchUp(t, r.bus, bus.Events, stage.Name)
		stop()
		start()
		r.send(toAll("show")...)
		bustest.CatchUp(t, r.bus, bus.Events, stage.Name)
		shown := map[string]int{}
		r.must(r.bus.Replay(ctx, bus.Findings, func(r bus.Record) error { shown[string(r.Value)]++; return nil }))
		if len(shown) != 2 || shown["[bob carol] []"] < 2*(keys-1) || shown["[bob large carol] []"] < 2 {
			t.Errorf("the states are %v", shown)
		}

		// A process with other settings reads the broker's own. Kafka's segments add up to an hour.
		config.Retention = time.Hour
		visitor, err := bus.Attach(ctx, config)
		r.must(err)
		defer visitor.Close()
		if kept, err := visitor.KeptFor(ctx, bus.Events); err != nil || kept < 73*time.Hour || kept > 74*time.Hour {
			t.Errorf("records are kept for %s, %v", kept, err)
		}
	})
}
