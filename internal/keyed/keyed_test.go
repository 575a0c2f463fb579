package keyed_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/keyed"
)

// tally is a state that depends on every record it saw, on their order, and on the shared state at the time.
type tally struct{ Sum uint32 }

func (s *tally) add(shared *tally, word string) {
	for _, c := range word {
		s.Sum = s.Sum*31 + uint32(c) + shared.Sum
	}
}

// tallying sends each word, which must be unique, with its key's new tally. Some words do more.
func tallying(hook func(word string)) keyed.Stage[string, tally] {
	return keyed.Stage[string, tally]{
		Name: "tally", Input: bus.Events,
		Decode: func(r bus.Record) (string, string, error) {
			switch word := string(r.Value); {
			case word == "skip":
				return "", "", keyed.ErrSkip
			case strings.HasPrefix(word, "garbled"):
				return "", "", errors.New(word)
			default:
				return r.Key, word, nil
			}
		},
		Apply: func(state, shared *tally, word string, out *keyed.Output) error {
			state.add(shared, word)
			if state != shared {
				out.Send(bus.Findings, bus.Message{Key: word, Value: fmt.Append(nil, state.Sum)})
			}
			if strings.HasPrefix(word, "panic") {
				panic(word)
			}
			hook(word)
			return nil
		},
		Redact: func(_ string, text []byte) []byte { return []byte(strings.ReplaceAll(string(text), "secret", "X")) },
	}
}

func quick() keyed.Config {
	config := keyed.DefaultConfig()
	config.Checkpoint = 20 * time.Millisecond
	return config
}

// rig publishes words, and checks all output, repeats included, against a plain computation.
type rig struct {
	*testing.T
	config bus.Config
	bus    *bus.Bus

	mu        sync.Mutex
	states    map[string]*tally
	shared    tally
	want, got map[string]string
	words     int
}

func newRig(t *testing.T, config bus.Config) *rig {
	r := &rig{T: t, config: config, bus: bustest.Open(t, config), states: map[string]*tally{}, want: map[string]string{}, got: map[string]string{}}
	r.must(r.bus.Tail(t.Context(), bus.Findings, func(record bus.Record) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.got[record.Key] = string(record.Value); r.got[record.Key] != r.want[record.Key] {
			t.Errorf("%s gave %s, want %q", record.Key, record.Value, r.want[record.Key])
		}
	}))
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// good is a message that the stage should apply.
func (r *rig) good(key string) bus.Message {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.words++
	word := fmt.Sprint("w", r.words)
	if key == keyed.Shared {
		r.shared.add(&r.shared, word)
		return bus.Message{Value: []byte(word), Everywhere: true}
	}
	if r.states[key] == nil {
		r.states[key] = new(tally)
	}
	r.states[key].add(&r.shared, word)
	r.want[word] = fmt.Sprint(r.states[key].Sum)
	return bus.Message{Key: key, Value: []byte(word)}
}

func bad(key, word string) bus.Message { return bus.Message{Key: key, Value: []byte(word)} }

func (r *rig) send(messages ...bus.Message) {
	r.Helper()
	r.must(r.bus.Publish(r.Context(), bus.Events, messages...))
}

// sendMany spreads n words over some keys and the shared state.
func (r *rig) sendMany(random *rand.Rand, n, keys int) {
	messages := make([]bus.Message, n)
	for i := range messages {
		if random.IntN(30) == 0 {
			messages[i] = r.good(keyed.Shared)
		} else {
			messages[i] = r.good(fmt.Sprint("k", random.IntN(keys)))
		}
	}
	r.send(messages...)
}

func (r *rig) complete() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.got) >= len(r.want)
}

func (r *rig) await() { r.Helper(); bustest.Eventually(r.T, "all output", r.complete) }

// start runs a stage as one more process would.
func (r *rig) start(via bus.Config, config keyed.Config, hook func(string)) (metric func(string) float64, stop func()) {
	b, registry := bustest.Open(r.T, via), prometheus.NewRegistry()
	stop = bustest.Go(r.T, func(ctx context.Context) error { return tallying(hook).Run(ctx, b, config, zerolog.Nop(), registry) })
	return func(name string) (total float64) {
		families, _ := registry.Gather()
		for _, family := range families {
			for _, m := range family.Metric {
				if family.GetName() == "chainwatch_stage_"+name {
					total += m.GetCounter().GetValue() + m.GetGauge().GetValue()
				}
			}
		}
		return total
	}, stop
}

func (r *rig) deadLetters() (letters []string) {
	r.must(r.bus.DeadLetters(r.Context(), func(l bus.DeadLetter) error {
		letters = append(letters, string(l.Value)+" | "+l.Reason)
		return nil
	}))
	return letters
}

func nothing(string) {}

func TestStatesSurviveJoinsAndLeaves(t *testing.T) {
	t.Parallel()
	bustest.Each(t, func(t *testing.T, config bus.Config) {
		r, random := newRig(t, config), rand.New(rand.NewPCG(1, 1))
		_, stop := r.start(config, quick(), nothing)
		for range 3 {
			r.sendMany(random, 300, 60)
			metric, stopNext := r.start(config, quick(), nothing)
			bustest.Eventually(t, "a share", func() bool { r.sendMany(random, 20, 60); return metric("records_total") > 0 })
			stop()
			stop = stopNext
		}
		r.sendMany(random, 300, 60)
		r.await()
		bustest.CatchUp(t, r.bus, bus.Events, "tally")
	})
}

func TestUnhurriedOutputIsOnTheBusBeforeItsCommit(t *testing.T) {
	t.Parallel()
	bustest.Each(t, func(t *testing.T, config bus.Config) {
		r, random := newRig(t, config), rand.New(rand.NewPCG(1, 1))
		stage, eager := tallying(nothing), quick()
		stage.Unhurried = bus.Findings
		run := func(config keyed.Config) (stop func()) {
			return bustest.Go(t, func(ctx context.Context) error {
				return stage.Run(ctx, r.bus, config, zerolog.Nop(), prometheus.NewRegistry())
			})
		}
		stop := run(eager)
		for range 5 {
			r.sendMany(random, 50, 20)
			bustest.CatchUp(t, r.bus, bus.Events, "tally")
			stored := map[string]bool{}
			r.must(r.bus.Replay(t.Context(), bus.Findings, func(record bus.Record) error { stored[record.Key] = true; return nil }))
			if len(stored) != len(r.want) {
				t.Fatalf("the input is committed, and %d of %d messages are on the bus", len(stored), len(r.want))
			}
		}
		stop()

		// Nor does it wait for a checkpoint.
		eager.Checkpoint = 24 * time.Hour
		run(eager)
		r.sendMany(random, 50, 20)
		r.await()
	})
}

func TestMemoryIsBoundedAndStatesComeBack(t *testing.T) {
	t.Parallel()
	for name, bound := range map[string]func(*keyed.Config){
		"by count": func(c *keyed.Config) { c.MaxStates, c.Checkpoint = 20, time.Hour },
		"by bytes": func(c *keyed.Config) { c.MaxStateBytes = 20 * int64(len(`{"Sum":1}`)) },
		"by idle":  func(c *keyed.Config) { c.Idle = time.Millisecond },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, random, config := newRig(t, bustest.NATS(t)), rand.New(rand.NewPCG(2, 2)), quick()
			bound(&config)
			metric, _ := r.start(r.config, config, nothing)
			for range 3 {
				r.sendMany(random, 500, 200)
				r.await()
				bustest.Eventually(t, "eviction", func() bool { return metric("states") <= 20 })
			}
			if metric("states_restored_total") < 200 {
				t.Errorf("only %v states came back", metric("states_restored_total"))
			}
		})
	}
}

func TestABadRecordCostsOnlyItself(t *testing.T) {
	t.Parallel()
	bustest.Each(t, func(t *testing.T, config bus.Config) {
		config.Partitions = 1
		r := newRig(t, config)
		metric, _ := r.start(config, quick(), nothing)
		r.send(r.good("a"), r.good(keyed.Shared))
		bustest.CatchUp(t, r.bus, bus.Events, "tally")
		r.send(r.good("a"), r.good("b"), bad("a", "panic secret"), r.good("a"), bad("a", "garbled secret"), bad("a", "skip"),
			r.good(keyed.Shared), bad(keyed.Shared, "panic shared"), r.good("a"), r.good("b"))
		r.await()
		want := "[panic X | failed: panic: panic X garbled X | unreadable: garbled X panic shared | failed: panic: panic shared]"
		if got := fmt.Sprint(r.deadLetters()); got != want || metric("dead_letters_total") < 3 {
			t.Errorf("dead letters: %s", got)
		}
	})
}

// The first process stops in the middle of a batch and loses its connection. The
// second takes over and goes further. Then the first wakes up and finishes its batch.
func TestAFrozenOwnerDoesNoHarmWhenItWakes(t *testing.T) {
	t.Parallel()
	config := bustest.NATS(t)
	config.Partitions, config.MemberTimeout = 1, 2*time.Second
	r, random := newRig(t, config), rand.New(rand.NewPCG(3, 3))
	proxy, via := bustest.NATSProxy(t, config)
	var frozen atomic.Bool
	thaw := make(chan struct{})
	r.start(via, quick(), func(word string) {
		if word == "w250" || word == "w251" {
			frozen.Store(true)
			<-thaw
		}
	})
	r.sendMany(random, 200, 20)
	r.await()
	r.sendMany(random, 200, 20)
	bustest.Eventually(t, "the freeze", frozen.Load)
	proxy.Down()
	_, stopSecond := r.start(config, quick(), nothing)
	r.sendMany(random, 200, 20)
	bustest.CatchUp(t, r.bus, bus.Events, "tally")
	proxy.Up()
	close(thaw)
	stopSecond()
	r.sendMany(random, 200, 20)
	r.await()
}

func TestABusyPartitionDoesNotHoldUpAnother(t *testing.T) {
	t.Parallel()
	r := newRig(t, bustest.NATS(t))
	other := "b"
	for r.bus.Partition(bus.Events, other) == r.bus.Partition(bus.Events, "a") {
		other += "b"
	}
	release := make(chan struct{})
	defer close(release)
	r.start(r.config, quick(), func(word string) {
		if word == "w1" {
			<-release
		}
	})
	r.send(r.good("a"), r.good(other))
	bustest.Eventually(t, "the other partition", func() bool { r.mu.Lock(); defer r.mu.Unlock(); return r.got["w2"] != "" })
}

// TestMain doubles as a worker process that dies on the word "fatal".
func TestMain(m *testing.M) {
	var config bus.Config
	if json.Unmarshal([]byte(os.Getenv("KEYED_TEST_BUS")), &config) != nil {
		os.Exit(m.Run())
	}
	b, err := bus.Open(context.Background(), config, zerolog.Nop())
	if err == nil {
		err = tallying(func(word string) {
			if word == "fatal" {
				os.Exit(42)
			}
		}).Run(context.Background(), b, quick(), zerolog.Nop(), nil)
	}
	panic(err)
}

func TestLosingThePartitionIsNoCrash(t *testing.T) {
	t.Parallel()
	config := bustest.NATS(t)
	config.Partitions, config.MemberTimeout = 1, 2*time.Second
	r := newRig(t, config)
	var tries atomic.Int32
	for range 2 {
		proxy, via := bustest.NATSProxy(t, config)
		r.start(via, quick(), func(string) {
			if n := tries.Add(1); n <= 3 {
				proxy.Down()
				defer proxy.Up()
				for tries.Load() == n && t.Context().Err() == nil {
					time.Sleep(10 * time.Millisecond)
				}
			}
		})
	}
	r.send(r.good("a"))
	bustest.Eventually(t, "the output or a dead letter", func() bool { return r.complete() || len(r.deadLetters()) > 0 })
	if letters := r.deadLetters(); len(letters) > 0 {
		t.Errorf("after %d tries: %s", tries.Load(), letters)
	}
}

func TestThreeCrashesMakeADeadLetter(t *testing.T) {
	t.Parallel()
	bustest.Each(t, func(t *testing.T, config bus.Config) {
		config.Partitions, config.MemberTimeout = 1, 2*time.Second
		r := newRig(t, config)
		r.send(r.good("a"), r.good("b"), bad("a", "fatal"), r.good("a"), r.good("b"))
		settings, _ := json.Marshal(config)
		var crashes atomic.Int32
		bustest.Go(t, func(ctx context.Context) error {
			for {
				child := exec.CommandContext(ctx, os.Args[0])
				child.Env = append(os.Environ(), "KEYED_TEST_BUS="+string(settings))
				if output, _ := child.CombinedOutput(); ctx.Err() != nil {
					return nil
				} else if child.ProcessState.ExitCode() != 42 {
					return fmt.Errorf("the worker failed: %s", output)
				}
				crashes.Add(1)
			}
		})
		r.await()
		if got := fmt.Sprint(r.deadLetters()); crashes.Load() != 3 || got != "[fatal | crashed: a process died 3 times while it held this record]" {
			t.Errorf("after %d crashes: %s", crashes.Load(), got)
		}
	})
}
