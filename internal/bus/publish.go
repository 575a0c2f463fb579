package bus

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/chainwatch/chainwatch/internal/bus/broker"
)

// MaxMessageBytes bounds a message's key and value together. It leaves room
// for a 16 MiB event that grew when it was escaped, or wrapped in a dead letter.
const MaxMessageBytes = 128 << 20

// ErrTooLarge refuses a message past MaxMessageBytes.
var ErrTooLarge = errors.New("the message is larger than 128 MiB")

// Message is a record to publish. Messages with one key stay in order.
type Message struct {
	Key   string
	Value []byte
	// Everywhere sends a copy to each partition, whatever the key.
	Everywhere bool
}

// Publish returns nil once all messages are durable. After an error, each
// partition holds some first part of its messages, so sending all of them again
// keeps every key's order and may repeat some. Values may be read even after an
// error, so the caller must not change them.
func (b *Bus) Publish(ctx context.Context, topic Topic, messages ...Message) error {
	log := b.logOf(topic)
	if err := b.ensureTopic(ctx, topic); err != nil {
		return err
	}
	entries := make([][]broker.Entry, log.Partitions)
	for _, m := range messages {
		if len(m.Key)+len(m.Value) > MaxMessageBytes {
			return ErrTooLarge
		}
		entry := broker.Entry{Key: m.Key, Value: m.Value}
		if !m.Everywhere {
			p := b.Partition(topic, m.Key)
			entries[p] = append(entries[p], entry)
			continue
		}
		for p := range entries {
			entries[p] = append(entries[p], entry)
		}
	}
	var all errgroup.Group
	for p, entries := range entries {
		if len(entries) > 0 {
			all.Go(func() error { return b.appendAll(ctx, log, p, entries) })
		}
	}
	if err := all.Wait(); err != nil {
		return fmt.Errorf("publish to %s: %w", topic, err)
	}
	return nil
}

// appendAll sends a run only once the one before it is acknowledged.
func (b *Bus) appendAll(ctx context.Context, log broker.Log, partition int, entries []broker.Entry) (err error) {
	for len(entries) > 0 {
		n, size := 0, 0
		for ; n < min(len(entries), broker.MaxEntries); n++ {
			if sizeOf(entries[n]) > broker.MaxBytes {
				if entries[n], err = b.split(ctx, log, entries[n]); err != nil {
					return err
				}
			}
			if size+sizeOf(entries[n]) > broker.MaxBytes {
				break
			}
			size += sizeOf(entries[n])
		}
		if err := b.appendRun(ctx, log, partition, &run{entries[:n], size, make(chan error, 1)}); err != nil {
			return err
		}
		entries = entries[n:]
	}
	return nil
}

func sizeOf(e broker.Entry) int { return len(e.Key) + len(e.Value) }

func (b *Bus) append(ctx context.Context, log broker.Log, partition int, entries ...broker.Entry) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return b.broker.Append(ctx, log, partition, entries)
}

// partsOf is the side log for a log's large entries. It outlasts what points into it.
func partsOf(log broker.Log) broker.Log {
	return broker.Log{Name: log.Name + "-parts", Partitions: 1, MaxAge: log.MaxAge + time.Hour, MaxBytes: log.MaxBytes * int64(log.Partitions)}
}

// split stores a large entry in parts, and returns one that lists them after a
// checksum and the key's length. A publisher that dies halfway leaves nothing
// in the main log for readers to wait on.
func (b *Bus) split(ctx context.Context, log broker.Log, e broker.Entry) (broker.Entry, error) {
	whole := append([]byte(e.Key), e.Value...)
	list := binary.BigEndian.AppendUint64(nil, xxh3.Hash(whole))
	list = binary.BigEndian.AppendUint64(list, uint64(len(e.Key)))
	for part := range slices.Chunk(whole, broker.MaxBytes) {
		offset, err := b.append(ctx, partsOf(log), 0, broker.Entry{Value: part})
		if ctx.Err() == nil {
			b.refusals.note(laneKey{partsOf(log).Name, 0}, err)
		}
		if err != nil {
			return e, err
		}
		list = binary.BigEndian.AppendUint64(list, uint64(offset))
	}
	return broker.Entry{Value: list, Indirect: true}, nil
}

// join undoes split. It returns broker.ErrMissing if the parts are gone.
func (b *Bus) join(ctx context.Context, log broker.Log, e broker.Entry) (broker.Entry, error) {
	list := e.Value
	if len(list) < 16 || len(list)%8 != 0 || len(list)/8-3 > MaxMessageBytes/broker.MaxBytes {
		return e, broker.ErrMissing
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	whole := make([]byte, 0, (len(list)/8-2)*broker.MaxBytes)
	for offset := range slices.Chunk(list[16:], 8) {
		part, err := b.broker.Get(ctx, partsOf(log), 0, int64(binary.BigEndian.Uint64(offset)))
		if err != nil {
			return e, err
		}
		whole = append(whole, part.Value...)
	}
	keyLength := binary.BigEndian.Uint64(list[8:])
	if xxh3.Hash(whole) != binary.BigEndian.Uint64(list) || keyLength > uint64(len(whole)) {
		return e, broker.ErrMissing
	}
	e.Key, e.Value, e.Indirect = string(whole[:keyLength]), whole[keyLength:], false
	return e, nil
}
