package store

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/schemas"
)

// copier copies one topic. All partitions feed one writer, because ClickHouse wants few and large inserts.
type copier[T any] struct {
	*Store
	topic  bus.Topic
	decode func(bus.Record) (record T, received time.Time, err error)
	insert func(context.Context, []clickhouse.Logged[T]) error
	// queue is unbuffered: while a write is tried, the partitions wait and the bus holds the rest.
	queue chan *parcel[T]
}

// parcel is a run of one partition's records.
type parcel[T any] struct {
	rows   []clickhouse.Logged[T]
	bytes  int
	oldest time.Time
	// last is the offset to commit once written is closed.
	last    int64
	written chan struct{}
	// urgent asks for a write now, because the partition is being given up.
	urgent bool
}

func newCopier[T any](s *Store, topic bus.Topic,
	decode func(bus.Record) (T, time.Time, error), insert func(context.Context, []clickhouse.Logged[T]) error,
) *copier[T] {
	s.metrics.start(string(topic))
	return &copier[T]{s, topic, decode, insert, make(chan *parcel[T])}
}

func (c *copier[T]) run(ctx context.Context) error {
	// The writer outlives ctx, so that the partitions can drain.
	writing, stop := context.WithCancel(context.WithoutCancel(ctx))
	var writer sync.WaitGroup
	defer writer.Wait()
	defer stop()
	writer.Go(func() { c.write(writing) })
	return c.bus.ConsumeInBulk(ctx, c.topic, Group, c.own)
}

// own hands a partition's records to the writer, and commits them as they are written.
func (c *copier[T]) own(ctx context.Context, claim *bus.Claim) error {
	var (
		source  = claim.Records
		next    *parcel[T]
		waiting []*parcel[T]
	)
	for source != nil || next != nil || len(waiting) > 0 {
		from, to := source, c.queue
		if next == nil {
			to = nil
		} else {
			from = nil
		}
		var written chan struct{}
		if len(waiting) > 0 {
			written = waiting[0].written
		}
		select {
		case records, open := <-from:
			if open {
				next = c.pack(records)
			} else if source = nil; len(waiting) > 0 {
				next = &parcel[T]{last: waiting[len(waiting)-1].last, written: make(chan struct{}), urgent: true}
			}
		case to <- next:
			next, waiting = nil, append(waiting, next)
		case <-written:
			var last int64
			for len(waiting) > 0 && closed(waiting[0].written) {
				last, waiting = waiting[0].last, waiting[1:]
			}
			if err := claim.Commit(ctx, last); err != nil {
				return err
			}
		case <-ctx.Done():
			return nil // The next owner reads again what was not committed.
		}
	}
	return nil
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (c *copier[T]) pack(records []bus.Record) *parcel[T] {
	p := &parcel[T]{last: records[len(records)-1].Offset, oldest: time.Now(), written: make(chan struct{})}
	for _, r := range records {
		record, received, err := c.decode(r)
		if errors.Is(err, errSkip) {
			continue
		}
		if err != nil {
			// The stage that reads the same record puts it in the dead-letter log.
			c.metrics.unreadable.WithLabelValues(string(c.topic)).Inc()
			c.log.Warn().Str("topic", string(c.topic)).Int("partition", r.Partition).Int64("offset", r.Offset).Msg("passing over a record that cannot be read")
			continue
		}
		if event, ok := any(&record).(*schemas.Event); ok {
			r.Offset = bus.FirstOffset(event, r.Offset)
		}
		p.rows = append(p.rows, clickhouse.Logged[T]{Record: record, Partition: r.Partition, Offset: uint64(r.Offset)})
		p.bytes += len(r.Value)
		if !received.IsZero() && received.Before(p.oldest) {
			p.oldest = received
		}
	}
	return p
}

func (c *copier[T]) write(ctx context.Context) {
	for {
		parcels := c.gather(ctx)
		var rows []clickhouse.Logged[T]
		for _, p := range parcels {
			rows, p.rows = append(rows, p.rows...), nil
		}
		topic, started := string(c.topic), time.Now()
		if ctx.Err() != nil || !c.retry(ctx, topic, func(ctx context.Context) error { return c.insert(ctx, rows) }) {
			return
		}
		c.metrics.records.WithLabelValues(topic).Add(float64(len(rows)))
		c.metrics.writing.WithLabelValues(topic).Observe(time.Since(started).Seconds())
		for _, p := range parcels {
			if p.bytes > 0 {
				c.metrics.delay.WithLabelValues(topic).Observe(time.Since(p.oldest).Seconds())
			}
			close(p.written)
		}
	}
}

// gather takes parcels until they are many, old or urgent.
func (c *copier[T]) gather(ctx context.Context) (parcels []*parcel[T]) {
	var due <-chan time.Time
	for bytes := 0; bytes < c.config.BatchBytes; {
		select {
		case p := <-c.queue:
			if parcels, bytes = append(parcels, p), bytes+p.bytes; p.urgent {
				return parcels
			}
			if due == nil {
				due = time.After(c.config.Flush)
			}
		case <-due:
			return parcels
		case <-ctx.Done():
			return nil
		}
	}
	return parcels
}
