package bus

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chainwatch/chainwatch/internal/bus/broker"
	"github.com/chainwatch/chainwatch/internal/pause"
)

const (
	commitAfter = 500 * time.Millisecond
	bulkLinger  = 250 * time.Millisecond
)

// Group is a set of processes that share a topic's partitions.
type Group struct {
	Topic Topic
	// Name is in lower-case letters.
	Name string
}

// Claim is one member's hold on one partition.
type Claim struct {
	Partition int
	// Epoch is greater than that of every earlier owner of the partition.
	Epoch int64
	// Records brings batches in log order, starting after the last commit. It is
	// closed when the partition must be given up: finish, commit and return.
	Records <-chan []Record
	// Sent is the offset before which records come again only to rebuild states. What they caused is still on the bus.
	Sent int64
	// Resumed says that the group had a commit in the partition when this process took it.
	Resumed bool

	bus     *Bus
	group   Group
	holding *holding
}

// Commit notes that the record at offset, and all before it, need not be read again.
func (c *Claim) Commit(ctx context.Context, offset int64) error {
	h := c.holding
	h.mu.Lock()
	defer h.mu.Unlock()
	next := offset + 1
	if read := h.read.Load(); offset == h.delivered.Load() {
		next = max(next, read)
	}
	return h.commit(ctx, next)
}

// Each gives every batch to take. It commits now and then and at the end, since a
// commit for each batch would cost the broker as much as the batches themselves.
// On a topic with one partition, where traffic is light and a record may take long, a batch is one record.
func (c *Claim) Each(ctx context.Context, take func([]Record) error) error {
	var due <-chan time.Time
	for last := int64(0); ; {
		select {
		case records, open := <-c.Records:
			if !open {
				if due == nil {
					return nil
				}
				return c.Commit(ctx, last)
			}
			size := len(records)
			if c.group.Topic.single() {
				size = 1
			}
			for batch := range slices.Chunk(records, size) {
				if size == 1 {
					c.Hold(&batch[0])
				}
				if err := take(batch); err != nil {
					return err
				}
				c.Hold(nil)
			}
			if last = records[len(records)-1].Offset; due == nil {
				due = time.After(commitAfter)
			}
		case <-due:
			if err := c.Commit(ctx, last); err != nil {
				return err
			}
			due = nil
		}
	}
}

// Consume joins a group and calls own, in a goroutine, for each partition that
// this process is given. A new group starts at the oldest record. If own fails,
// it is called again from the last commit, but after ErrNewer the partition waits
// for another process. Its context outlives Claim.Records by half the member
// timeout, so that it can finish. Consume rides out broker failures, and returns
// once ctx has ended and every own has returned.
func (b *Bus) Consume(ctx context.Context, topic Topic, name string, own func(context.Context, *Claim) error) error {
	return b.consume(ctx, Group{topic, name}, 0, own)
}

// ConsumeInBulk is Consume for a group that nobody waits for. It asks the broker less often.
func (b *Bus) ConsumeInBulk(ctx context.Context, topic Topic, name string, own func(context.Context, *Claim) error) error {
	return b.consume(ctx, Group{topic, name}, bulkLinger, own)
}

func (b *Bus) consume(ctx context.Context, group Group, linger time.Duration, own func(context.Context, *Claim) error) error {
	topic, name := group.Topic, group.Name
	b.groups.LoadOrStore(group, new(atomic.Int64))
	repairs, ok := b.prepare(ctx, group)
	if !ok {
		return nil
	}
	log := b.logOf(topic)
	log.Linger = linger
	return b.broker.Join(ctx, log, name, func(lease broker.Lease) {
		held, revoke := context.WithCancel(ctx)
		defer revoke()
		work, abort := context.WithCancel(context.WithoutCancel(ctx))
		defer abort()
		go func() {
			select {
			case <-lease.Revoked:
				revoke()
			case <-held.Done():
			}
			pause.For(work, b.config.MemberTimeout/2)
			abort()
		}()
		place, h := Place{group, lease.Partition}, &holding{lease: lease}
		b.held.Store(place, h)
		defer b.held.CompareAndDelete(place, h)
		for wait := retryPause; ; wait = min(2*wait, 4*time.Second) {
			before := h.next()
			err := b.serve(held, work, log, place, h, repairs, own)
			if h.inHand.Store(nil); err != nil {
				h.failure.Store(&err)
			}
			if errors.Is(err, ErrFenced) {
				b.log.Info().Str("group", name).Int("partition", lease.Partition).Msg("another process took the partition")
				return
			}
			if errors.Is(err, ErrNewer) {
				b.log.Error().Err(err).Str("group", name).Int("partition", lease.Partition).Msg("the partition waits until this process is upgraded")
				b.refused.Add(1)
				defer b.refused.Add(-1)
				<-held.Done()
				return
			}
			if err != nil {
				b.log.Warn().Err(err).Str("group", name).Int("partition", lease.Partition).Msg("the partition goes back to its last commit")
			}
			if h.next() != before {
				wait = retryPause
			}
			if !pause.For(held, wait) {
				return
			}
		}
	})
}

// prepare creates a group's topic and opens RepairTable. It keeps trying, and reports false if ctx ended first.
func (b *Bus) prepare(ctx context.Context, group Group) (*Table, bool) {
	for wait := retryPause; ; wait = min(2*wait, 4*time.Second) {
		repairs, err := b.Table(ctx, RepairTable)
		if err == nil {
			err = b.ensureTopic(ctx, group.Topic)
		}
		if err == nil {
			return repairs, true
		}
		if ctx.Err() == nil {
			b.log.Warn().Err(err).Str("group", group.Name).Msg("cannot join the group yet")
		}
		if !pause.For(ctx, wait) {
			return nil, false
		}
	}
}

// CheckStates fails while this process holds a partition that stopped at ErrNewer.
func (b *Bus) CheckStates(context.Context) error {
	if b.refused.Load() > 0 {
		return ErrNewer
	}
	return nil
}

// serve feeds one call of own.
func (b *Bus) serve(held, work context.Context, log broker.Log, place Place, h *holding, repairs *Table, own func(context.Context, *Claim) error) error {
	var feeders sync.WaitGroup
	defer feeders.Wait()
	ctx, cancel := context.WithCancel(held)
	defer cancel()
	again, err := b.takeRewind(ctx, repairs, place, h)
	if err != nil {
		return err
	}
	feeders.Go(func() {
		awaitRewind(ctx, repairs, place)
		cancel()
	})
	in, out, from := make(chan []Record), make(chan []Record), h.next()
	h.delivered.Store(from - 1)
	h.read.Store(from)
	feeders.Go(func() { gather(ctx, in, out) })
	feeders.Go(func() {
		b.follow(ctx, log, place.Partition, from, func(records []Record) {
			if len(again.Skip) > 0 {
				records = slices.DeleteFunc(records, func(r Record) bool { return slices.Contains(again.Skip, r.Offset) })
			}
			if len(records) == 0 {
				return
			}
			h.delivered.Store(records[len(records)-1].Offset)
			select {
			case in <- records:
			case <-ctx.Done():
			}
		}, func(missed, next int64) error {
			if missed > 0 {
				b.reportGap(ctx, place.Group, place.Partition, missed)
			}
			return h.passed(ctx, next)
		})
	})
	return own(work, &Claim{
		Partition: place.Partition, Epoch: h.lease.Epoch, Records: out, Sent: again.Sent, Resumed: h.lease.Resumed,
		bus: b, group: place.Group, holding: h,
	})
}

// Lag counts the broker messages that a group has not committed, in each partition.
// On Kafka a message is a record. On NATS it is the records that were published together.
func (b *Bus) Lag(ctx context.Context, topic Topic, group string) ([]int64, error) {
	if err := b.ensureTopic(ctx, topic); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return b.broker.Lag(ctx, b.logOf(topic), group)
}

// Joined returns the groups that this process consumes in, each with the number
// of broker messages that retention took before this process could read them.
func (b *Bus) Joined() map[Group]int64 {
	joined := map[Group]int64{}
	for group, missed := range b.groups.Range {
		joined[group.(Group)] = missed.(*atomic.Int64).Load()
	}
	return joined
}
