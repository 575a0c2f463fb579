package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/chainwatch/chainwatch/internal/bus/broker"
	"github.com/chainwatch/chainwatch/internal/pause"
)

// batchBytes is the size at which a batch of records stops growing.
const batchBytes = 1 << 20

// Record is a message as a reader gets it. The reader may keep Value, but not change it.
type Record struct {
	Key       string
	Value     []byte
	Partition int
	// Offset grows within a partition, but not always by one.
	Offset int64
	// Time is when it was published.
	Time time.Time
}

func recordOf(e broker.Entry, partition int) Record {
	return Record{e.Key, e.Value, partition, e.Offset, e.Time}
}

// Tail calls take with each record published after Tail returned, until ctx
// ends or the bus closes. Calls come one at a time, and in order for each key.
func (b *Bus) Tail(ctx context.Context, topic Topic, take func(Record)) error {
	if err := b.ensureTopic(ctx, topic); err != nil {
		return err
	}
	log := b.logOf(topic)
	ends := make([]int64, log.Partitions)
	for p := range ends {
		var err error
		if _, ends[p], err = b.bounds(ctx, log, p); err != nil {
			return err
		}
	}
	var one sync.Mutex
	for p, end := range ends {
		b.background(ctx, func(ctx context.Context) {
			b.follow(ctx, log, p, end, func(records []Record) {
				one.Lock()
				defer one.Unlock()
				for _, r := range records {
					take(r)
				}
			}, nil)
		})
	}
	return nil
}

// Replay calls take with each record that the topic holds now, a partition at a time.
func (b *Bus) Replay(ctx context.Context, topic Topic, take func(Record) error) error {
	if err := b.ensureTopic(ctx, topic); err != nil {
		return err
	}
	return b.replay(ctx, b.logOf(topic), take)
}

func (b *Bus) replay(ctx context.Context, log broker.Log, take func(Record) error) error {
	for p := range log.Partitions {
		first, end, err := b.bounds(ctx, log, p)
		if err != nil {
			return err
		}
		if first >= end {
			continue
		}
		done := errors.New("done")
		err = b.broker.Read(ctx, log, p, first, func(batch broker.Batch) error {
			for _, e := range batch.Entries {
				if isFiller(log, e) {
					continue
				}
				var err error
				if e.Indirect {
					e, err = b.join(ctx, log, e)
				}
				// In a compacted log, a later entry may have taken the place of one before the end.
				if err == nil && (e.Offset < end || log.Compact) {
					err = take(recordOf(e, p))
				}
				if err != nil && !errors.Is(err, broker.ErrMissing) {
					return err
				}
			}
			if batch.Next >= end {
				return done
			}
			return nil
		})
		if !errors.Is(err, done) {
			return err
		}
	}
	return nil
}

func (b *Bus) bounds(ctx context.Context, log broker.Log, partition int) (first, end int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if first, end, err = b.broker.Bounds(ctx, log, partition); err != nil {
		err = fmt.Errorf("find the end of %s: %w", log.Name, err)
	}
	return first, end, err
}

// follow reads a partition through any broker failure, until ctx ends.
// It tells passed, if set, of each step: how many broker messages were gone unread, and where it goes on.
func (b *Bus) follow(ctx context.Context, log broker.Log, partition int, next int64, take func([]Record), passed func(missed, next int64) error) {
	for {
		if _, end, err := b.bounds(ctx, log, partition); err == nil && next > end {
			// Waiting for the old place would skip as many new records as were lost.
			b.log.Error().Str("log", log.Name).Int("partition", partition).
				Msg("the broker has lost the end of a log, as after a power cut: reading on from its new end")
			next = end
		}
		err := b.broker.Read(ctx, log, partition, next, func(batch broker.Batch) error {
			records := make([]Record, 0, len(batch.Entries))
			flush := func(missed, end int64) error {
				if len(records) > 0 {
					take(records)
				}
				if records, next = nil, end; passed == nil {
					return nil
				}
				return passed(missed, end)
			}
			if batch.Missed > 0 {
				resume := batch.Next
				if len(batch.Entries) > 0 {
					resume = batch.Entries[0].Offset
				}
				if err := flush(batch.Missed, resume); err != nil {
					return err
				}
			}
			for _, e := range batch.Entries {
				if isFiller(log, e) {
					continue
				}
				if !e.Indirect {
					records = append(records, recordOf(e, partition))
					continue
				}
				// Large values go one at a time, so that a run of them is never all in memory.
				if err := flush(0, e.Offset); err != nil {
					return err
				}
				whole, err := b.join(ctx, log, e)
				if errors.Is(err, broker.ErrMissing) {
					err = flush(1, e.Offset+1)
				} else if err == nil {
					take([]Record{recordOf(whole, partition)})
				}
				if err != nil {
					return err
				}
			}
			return cmp.Or(flush(0, batch.Next), ctx.Err())
		})
		if !pause.For(ctx, retryPause) {
			return
		}
		b.log.Debug().Err(err).Str("log", log.Name).Int("partition", partition).Msg("reading again")
	}
}

// gather passes batches on, and merges those that arrive while the reader is busy.
func gather(ctx context.Context, in <-chan []Record, out chan<- []Record) {
	defer close(out)
	var batch []Record
	for size := 0; ; {
		from, to := in, out
		if size >= batchBytes {
			from = nil
		}
		if len(batch) == 0 {
			to = nil
		}
		select {
		case <-ctx.Done():
			return
		case to <- batch:
			batch, size = nil, 0
		case records := <-from:
			batch = append(batch, records...)
			for _, r := range records {
				size += len(r.Key) + len(r.Value) + 64
			}
		}
	}
}
