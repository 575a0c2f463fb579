package bus_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
)

// Every test in this file runs on NATS and on Kafka.

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func noise(seed byte, n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// seen collects records from several goroutines.
type seen struct {
	mu      sync.Mutex
	records []bus.Record
}

func (s *seen) add(r bus.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records = append(s.records, r)
}

func (s *seen) all() []bus.Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.records)
}

func (s *seen) await(t *testing.T, n int) []bus.Record {
	t.Helper()
	bustest.Eventually(t, fmt.Sprint(n, " records"), func() bool { return len(s.all()) >= n })
	return s.all()
}

// committing is an owner that takes and commits everything.
func (s *seen) committing(ctx context.Context, c *bus.Claim) error {
	for records := range c.Records {
		for _, r := range records {
			s.add(r)
		}
		if err := c.Commit(ctx, records[len(records)-1].Offset); err != nil {
			return err
		}
	}
	return nil
}

// consume joins the group "test" until leave is called or the test ends.
func consume(t *testing.T, b *bus.Bus, own func(context.Context, *bus.Claim) error) (leave func()) {
	return bustest.Go(t, func(ctx context.Context) error { return b.Consume(ctx, bus.Events, "test", own) })
}

// claim holds the only partition until leave is called.
func claim(t *testing.T, b *bus.Bus) (c *bus.Claim, leave func()) {
	claims := make(chan *bus.Claim, 100)
	leave = consume(t, b, func(_ context.Context, c *bus.Claim) error {
		claims <- c
		for range c.Records {
		}
		return nil
	})
	bustest.Eventually(t, "a claim", func() bool { return len(claims) > 0 })
	return <-claims, leave
}

func numbered(from, to int) (messages []bus.Message) {
	for i := from; i < to; i++ {
		messages = append(messages, bus.Message{Key: fmt.Sprint("key. *>\x00", i%7), Value: fmt.Appendf(nil, "%06d", i)})
	}
	return messages
}

// byKey lists the values of each key in order, without repeats.
func byKey(records []bus.Record) map[string][]string {
	values, known := map[string][]string{}, map[string]bool{}
	for _, r := range records {
		if v := string(r.Value); !known[v] {
			known[v], values[r.Key] = true, append(values[r.Key], v)
		}
	}
	return values
}

func awaitInOrder(t *testing.T, s *seen, messages []bus.Message) {
	t.Helper()
	want := map[string][]string{}
	for _, m := range messages {
		want[m.Key] = append(want[m.Key], string(m.Value))
	}
	bustest.Eventually(t, "every message", func() bool {
		return maps.EqualFunc(byKey(s.all()), want, func(a, b []string) bool { return len(a) >= len(b) })
	})
	if !maps.EqualFunc(byKey(s.all()), want, slices.Equal) {
		t.Fatal("a key's records are out of order, or are not those sent")
	}
}

func TestKeysKeepTheirOrderAndGroupsTheirPlace(t *testing.T) {
	t.Parallel()
	bustest.Each(t, func(t *testing.T, config bus.Config) {
		b := bustest.Open(t, config)
		must(t, b.Publish(t.Context(), bus.Events, numbered(0, 6000)...))
		if bustest.Lag(t, b, bus.Events, "test") == 0 {
			t.Error("no lag before the group has read anything")
		}
		var first, second seen
		leave := consume(t, b, first.committing)
		awaitInOrder(t, &first, numbered(0, 6000))
		bustest.CatchUp(t, b, bus.Events, "test")
		leave()
		for _, r := range first.all() {
			if r.Partition != b.Partition(bus.Events, r.Key) || time.Since(r.Time).Abs() > time.Hour {
				t.Fatalf("wrong partition or time: %+v", r)
			}
		}
		must(t, b.Publish(t.Context(), bus.Events, numbered(6000, 6100)...))
		consume(t, bustest.Open(t, config), second.committing)
		awaitInOrder(t, &second, numbered(6000, 6100))
	})
}

func TestFailedOwnerResumesAfterItsCommit(t *testing.T) {
	t.Parallel()
	bustest.Each(t, func(t *testing.T, config bus.Config) {
		config.Partitions = 1
		b := bustest.Open(t, config)
		must(t, b.Publish(t.Context(), bus.Events, numbered(0, 10)...))
		var got seen
		var failed bool
		consume(t, b, func(ctx context.Context, c *bus.Claim) error {
			if failed {
				return got.committing(ctx, c)
			}
			if records := <-c.Records; len(records) > 0 {
				failed = c.Commit(ctx, records[3].Offset) == nil
			}
			return errors.New("failed in the middle of a batch")
		})
		awaitInOrder(t, &got, numbered(4, 10))
	})
}

func TestLargeMessagesArriveWholeAndInOrder(t *testing.T) {
	t.Parallel()
	bustest.Each(t, func(t *testing.T, config bus.Config) {
		b := bustest.Open(t, config)
		var messages []bus.Message
		for i, size := range []int{1, 17 << 20, 2, 900<<10 - 1, 900 << 10, 600 << 10, 600 << 10, 3} {
			messages = append(messages, bus.Message{Key: "k", Value: noise(byte(i), size)})
		}
		emitter, err := bus.Dial(t.Context(), config)
		must(t, err)
		defer emitter.Close()
		must(t, emitter.Publish(t.Context(), bus.Events, messages...))
		var consumed, replayed seen
		consume(t, b, consumed.committing)
		must(t, b.Replay(t.Context(), bus.Events, func(r bus.Record) error { replayed.add(r); return nil }))
		same := func(r bus.Record, m bus.Message) bool { return r.Key == m.Key && bytes.Equal(r.Value, m.Value) }
		if !slices.EqualFunc(consumed.await(t, len(messages))[:len(messages)], messages, same) || !slices.EqualFunc(replayed.all(), messages, same) {
			t.Error("the records are not the messages")
		}
		if err := b.Publish(t.Context(), bus.Events, bus.Message{Value: make([]byte, bus.MaxMessageBytes+1)}); !errors.Is(err, bus.ErrTooLarge) {
			t.Errorf("past the limit: %v", err)
		}
	})
}

func TestTailSeesOnlyWhatIsNewInEveryPartition(t *testing.T) {
	t.Parallel()
	bustest.Each(t, func(t *testing.T, config bus.Config) {
		b := bustest.Open(t, config)
		must(t, b.Publish(t.Context(), "other", numbered(0, 50)...))
		var got seen
		must(t, b.Tail(t.Context(), "other", got.add))
		must(t, b.Publish(t.Context(), "other", bus.Message{Value: []byte("all"), Everywhere: true}))
		partitions := map[int]string{}
		for _, r := range got.await(t, config.Partitions) {
			partitions[r.Partition] += string(r.Value)
		}
		if want := map[int]string{0: "all", 1: "all", 2: "all", 3: "all"}; !maps.Equal(partitions, want) {
			t.Errorf("got %v", partitions)
		}
	})
}

func TestMembersSharePartitions(t *testing.T) {
	t.Parallel()
	bustest.Each(t, func(t *testing.T, config bus.Config) {
		var mu sync.Mutex
		owners, epochs := map[int]string{}, map[int]int64{}
		var got seen
		join := func(name string) func() {
			return consume(t, bustest.Open(t, config), func(ctx context.Context, c *bus.Claim) error {
				mu.Lock()
				if last := epochs[c.Partition]; c.Epoch < last || c.Epoch == last && owners[c.Partition] != name {
					t.Errorf("epoch %d after %d", c.Epoch, last)
				}
				owners[c.Partition], epochs[c.Partition] = name, c.Epoch
				mu.Unlock()
				return got.committing(ctx, c)
			})
		}
		sent := 0
		settle := func(shares ...int) {
			t.Helper()
			must(t, bustest.Open(t, config).Publish(t.Context(), bus.Events, numbered(sent, sent+100)...))
			sent += 100
			bustest.Eventually(t, fmt.Sprint("shares of ", shares), func() bool {
				mu.Lock()
				defer mu.Unlock()
				counts := map[string]int{}
				for _, name := range owners {
					counts[name]++
				}
				return slices.Equal(slices.Sorted(maps.Values(counts)), shares)
			})
		}
		leaveA := join("a")
		settle(4)
		join("b")
		join("c")
		settle(1, 1, 2)
		leaveA()
		settle(2, 2)
		awaitInOrder(t, &got, numbered(0, sent))
	})
}

func TestFormerOwnerCannotTakeAnythingBack(t *testing.T) {
	t.Parallel()
	bustest.Each(t, func(t *testing.T, config bus.Config) {
		config.Partitions = 1
		ctx := t.Context()
		open := func() (*bus.Claim, *bus.States, func()) {
			c, leave := claim(t, bustest.Open(t, config))
			states, err := c.States(ctx, time.Hour)
			must(t, err)
			return c, states, leave
		}
		load := func(states *bus.States, key string) *bus.State {
			state, err := states.Load(ctx, key)
			must(t, err)
			return state
		}
		save := func(states *bus.States, state *bus.State, offset int64, value []byte) {
			state.Offset, state.Value = offset, value
			must(t, states.Save(ctx, state))
		}
		old, oldStates, leave := open()
		oldA, oldB, oldLarge := load(oldStates, "a"), load(oldStates, "b"), load(oldStates, "large")
		if oldA.Value != nil || oldA.Offset != -1 {
			t.Fatalf("an unknown key has %+v", oldA)
		}
		save(oldStates, oldA, 10, []byte("a10"))
		save(oldStates, oldLarge, 10, noise(1, 2<<20))
		leave()

		_, states, leave := open()
		a, b, large := load(states, "a"), load(states, "b"), load(states, "large")
		if string(a.Value) != "a10" || a.Offset != 10 || !bytes.Equal(large.Value, noise(1, 2<<20)) {
			t.Fatalf("the next owner got %+v", a)
		}
		save(states, a, 30, []byte("a30"))
		save(states, large, 30, noise(2, 3<<20))
		// The old owner wakes up: behind on two keys, and ahead on the third.
		save(oldStates, oldA, 20, []byte("a20"))
		save(oldStates, oldLarge, 20, noise(3, 2<<20))
		save(oldStates, oldB, 20, []byte("b20"))
		save(states, b, 15, []byte("b15"))
		if err := old.Commit(ctx, 20); err == nil {
			t.Error("the old owner could commit")
		}
		leave()

		_, states, _ = open()
		if a, b := load(states, "a"), load(states, "b"); string(a.Value) != "a30" || string(b.Value) != "b20" {
			t.Errorf("restored %q and %q", a.Value, b.Value)
		}
		if !bytes.Equal(load(states, "large").Value, noise(2, 3<<20)) {
			t.Error("the large state is not the furthest")
		}
	})
}

func TestStateExpires(t *testing.T) {
	t.Parallel()
	bustest.Each(t, func(t *testing.T, config bus.Config) {
		config.Partitions = 1
		c, _ := claim(t, bustest.Open(t, config))
		states, err := c.States(t.Context(), time.Second)
		must(t, err)
		state, err := states.Load(t.Context(), "k")
		must(t, err)
		state.Offset, state.Value = 1, []byte("v")
		must(t, states.Save(t.Context(), state))
		bustest.Eventually(t, "expiry", func() bool {
			state, err := states.Load(t.Context(), "k")
			return err == nil && state.Value == nil
		})
	})
}

func TestTablesAreSharedAndWatched(t *testing.T) {
	t.Parallel()
	bustest.Each(t, func(t *testing.T, config bus.Config) {
		ctx := t.Context()
		open := func() *bus.Table {
			table, err := bustest.Open(t, config).Table(ctx, "things")
			must(t, err)
			return table
		}
		writer, watcher := open(), open()
		changed := watcher.Changed()
		must(t, writer.Put(ctx, "a b.*", []byte("1")))
		must(t, writer.Put(ctx, "gone", []byte("2")))
		must(t, writer.Put(ctx, "a b.*", []byte("3")))
		must(t, writer.Delete(ctx, "gone"))
		<-changed
		must(t, watcher.Sync(ctx))
		for name, table := range map[string]*bus.Table{"writer": writer, "watcher": watcher, "newcomer": open()} {
			if value, _ := table.Get("a b.*"); string(value) != "3" || len(table.All()) != 1 {
				t.Errorf("the %s has %q", name, table.All())
			}
		}
	})
}

func TestRetentionLeavesAReportedGap(t *testing.T) {
	t.Parallel()
	bustest.Each(t, func(t *testing.T, config bus.Config) {
		config.Partitions = 1
		ctx, b := t.Context(), bustest.Open(t, config)
		var before, after seen
		must(t, b.Publish(ctx, bus.Events, numbered(0, 1)...))
		leave := consume(t, b, before.committing)
		bustest.CatchUp(t, b, bus.Events, "test")
		leave()
		for _, m := range numbered(1, 4) {
			must(t, b.Publish(ctx, bus.Events, m))
		}
		brief := config
		brief.Retention = time.Second
		bustest.Eventually(t, "retention", func() bool {
			bustest.Open(t, brief).Close()
			return bustest.Lag(t, b, bus.Events, "test") == 0
		})
		b = bustest.Open(t, config)
		consume(t, b, after.committing)
		var gaps []bus.Gap
		bustest.Eventually(t, "the gap", func() bool { gaps, _ = b.Gaps(ctx); return len(gaps) > 0 })
		must(t, b.Publish(ctx, bus.Events, numbered(4, 5)...))
		awaitInOrder(t, &after, numbered(4, 5))
		if missed := b.Joined()[bus.Group{Topic: bus.Events, Name: "test"}]; gaps[0].Messages != 3 || gaps[0].Group != "test" || missed != 3 {
			t.Errorf("gaps %+v, and %d counted", gaps, missed)
		}
	})
}

func TestLayoutIsCheckedAtStart(t *testing.T) {
	t.Parallel()
	bustest.Each(t, func(t *testing.T, config bus.Config) {
		if _, err := bus.Dial(t.Context(), config); err == nil || !strings.Contains(err.Error(), "start one first") {
			t.Errorf("dialling an unused broker: %v", err)
		}
		bustest.Open(t, config)
		config.Partitions = 5
		if _, err := bus.Open(t.Context(), config, zerolog.Nop()); err == nil || !strings.Contains(err.Error(), "has 4 partitions") {
			t.Errorf("opening with another count: %v", err)
		}
		emitter, err := bus.Dial(t.Context(), config)
		must(t, err)
		defer emitter.Close()
		if n := emitter.Partitions(bus.Events); n != 4 {
			t.Errorf("an emitter uses %d partitions", n)
		}
	})
}

func TestACommandLeavesTheLimitsAlone(t *testing.T) {
	t.Parallel()
	bustest.Each(t, func(t *testing.T, config bus.Config) {
		b := bustest.Open(t, config)
		must(t, b.Publish(t.Context(), bus.Events, numbered(0, 1)...))
		config.Retention, config.Partitions = time.Second, 9
		command, err := bus.Attach(t.Context(), config)
		must(t, err)
		defer command.Close()
		// A topic that the command creates does get its retention, and so serves as a clock.
		must(t, command.Publish(t.Context(), "clock", numbered(0, 1)...))
		bustest.CatchUp(t, command, "clock", "test")
		if bustest.Lag(t, command, bus.Events, "test") != 1 {
			t.Error("the event has expired")
		}
	})
}

func TestConcurrentPublishersEachKeepTheirOrder(t *testing.T) {
	t.Parallel()
	bustest.Each(t, func(t *testing.T, config bus.Config) {
		b := bustest.Open(t, config)
		var got seen
		consume(t, b, got.committing)
		var messages []bus.Message
		var publishers sync.WaitGroup
		for i := range 100 {
			own := numbered(i*10, (i+1)*10)
			for j := range own {
				own[j].Key = fmt.Sprint(i)
			}
			messages = append(messages, own...)
			publishers.Go(func() {
				for _, m := range own {
					if err := b.Publish(t.Context(), bus.Events, m); err != nil {
						t.Error(err)
					}
				}
			})
		}
		publishers.Wait()
		awaitInOrder(t, &got, messages)
	})
}

func TestDeadLettersAreListedOnceAndResent(t *testing.T) {
	t.Parallel()
	bustest.Each(t, func(t *testing.T, config bus.Config) {
		config.Partitions = 1
		ctx, b := t.Context(), bustest.Open(t, config)
		c, _ := claim(t, b)
		record := bus.Record{Key: "k\xff", Value: noise(0, 100), Offset: 7}
		must(t, c.Reject(ctx, record, "why"))
		must(t, c.Reject(ctx, record, "a replay"))
		list := func() (letters []bus.DeadLetter) {
			must(t, b.DeadLetters(ctx, func(l bus.DeadLetter) error { letters = append(letters, l); return nil }))
			return letters
		}
		letters := list()
		if len(letters) != 1 || letters[0].Reason != "why" || !letters[0].Resent.IsZero() {
			t.Fatalf("got %+v", letters)
		}
		var got seen
		must(t, b.Tail(ctx, bus.Events, got.add))
		must(t, b.Resend(ctx, letters[0]))
		if r := got.await(t, 1)[0]; r.Key != record.Key || !bytes.Equal(r.Value, record.Value) || list()[0].Resent.IsZero() {
			t.Errorf("resent %+v, and lists %+v", r, list())
		}
	})
}
