package kafka

import (
	"context"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/chainwatch/chainwatch/internal/bus/broker"
)

// store keeps states in a compacted topic. Kafka cannot refuse a former owner's
// write, so each owner writes under keys of its own, KEY/EPOCH, and the furthest
// state of any epoch is the one restored. Memory holds only where each state is.
type store struct {
	*client
	log       broker.Log
	partition int
	epoch     int64

	mu     sync.Mutex
	index  map[string][]version
	pruned time.Time
}

// version is one epoch's last state of a key.
type version struct {
	epoch int64
	// offset is the state's own, and position is where it lies in the topic.
	offset, position int64
}

func (c *client) OpenStore(ctx context.Context, log broker.Log, partition int, epoch int64) (broker.Store, error) {
	s := &store{client: c, log: log, partition: partition, epoch: epoch, index: map[string][]version{}, pruned: time.Now()}
	first, end, err := c.Bounds(ctx, log, partition)
	if err != nil || first >= end {
		return s, err
	}
	done := errors.New("done")
	err = c.Read(ctx, log, partition, first, func(batch broker.Batch) error {
		for _, e := range batch.Entries {
			s.note(e)
		}
		if batch.Next >= end {
			return done
		}
		return nil
	})
	if !errors.Is(err, done) {
		return nil, err
	}
	return s, nil
}

// note brings the index up to date with an entry of the topic.
func (s *store) note(e broker.Entry) {
	key, suffix, _ := strings.Cut(e.Key, "/")
	epoch, _ := strconv.ParseInt(suffix, 10, 64)
	s.mu.Lock()
	defer s.mu.Unlock()
	versions := slices.DeleteFunc(s.index[key], func(v version) bool { return v.epoch == epoch })
	if len(e.Value) > 8 {
		versions = append(versions, version{epoch, int64(binary.BigEndian.Uint64(e.Value)), e.Offset})
	}
	if s.index[key] = versions; len(versions) == 0 {
		delete(s.index, key)
	}
}

// versions lists a key's versions, the furthest last.
func (s *store) versions(key string) []version {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedStableFunc(slices.Values(s.index[key]), func(a, b version) int { return int(a.offset - b.offset) })
}

func (s *store) Load(ctx context.Context, key string) (broker.Saved, error) {
	for _, v := range slices.Backward(s.versions(key)) {
		entry, err := s.Get(ctx, s.log, s.partition, v.position)
		if err == nil {
			return broker.Saved{Key: key, Offset: v.offset, Value: entry.Value[8:]}, nil
		}
		if !errors.Is(err, broker.ErrMissing) {
			return broker.Saved{}, err
		}
	}
	return broker.Saved{Key: key, Offset: -1}, nil
}

func keyOf(key string, epoch int64) string { return key + "/" + strconv.FormatInt(epoch, 10) }

func (s *store) Save(ctx context.Context, states []*broker.Saved) error {
	var entries []broker.Entry
	for _, state := range states {
		versions := s.versions(state.Key)
		if len(versions) > 0 && versions[len(versions)-1].offset > state.Offset {
			// The further one stays, unless it has expired.
			if other, err := s.Load(ctx, state.Key); err != nil {
				return err
			} else if other.Offset > state.Offset {
				continue
			}
		}
		value := append(binary.BigEndian.AppendUint64(make([]byte, 0, 8+len(state.Value)), uint64(state.Offset)), state.Value...)
		entries = append(entries, broker.Entry{Key: keyOf(state.Key, s.epoch), Value: value})
		for _, v := range versions {
			// A later epoch's key may hold more by now than was seen of it.
			if v.epoch < s.epoch {
				entries = append(entries, broker.Entry{Key: keyOf(state.Key, v.epoch)})
			}
		}
	}
	if err := s.write(ctx, entries); err != nil {
		return err
	}
	s.prune(ctx)
	return nil
}

func (s *store) Delete(ctx context.Context, key string) error {
	var entries []broker.Entry
	for _, v := range s.versions(key) {
		entries = append(entries, broker.Entry{Key: keyOf(key, v.epoch)})
	}
	return s.write(ctx, entries)
}

func (s *store) Keys(context.Context) ([]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.index)), nil
}

func (s *store) write(ctx context.Context, entries []broker.Entry) error {
	for len(entries) > 0 {
		n, size := 1, len(entries[0].Value)
		for ; n < min(len(entries), broker.MaxEntries) && size+len(entries[n].Value) < broker.MaxBytes; n++ {
			size += len(entries[n].Key) + len(entries[n].Value)
		}
		first, err := s.Append(ctx, s.log, s.partition, entries[:n])
		if err != nil {
			return err
		}
		for i, e := range entries[:n] {
			e.Offset = first + int64(i)
			s.note(e)
		}
		entries = entries[n:]
	}
	return nil
}

// prune forgets, now and then, the keys that retention has taken.
func (s *store) prune(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.log.MaxAge == 0 || time.Since(s.pruned) < s.log.MaxAge/16 {
		return
	}
	if first, _, err := s.Bounds(ctx, s.log, s.partition); err == nil {
		s.pruned = time.Now()
		maps.DeleteFunc(s.index, func(_ string, versions []version) bool { return versions[len(versions)-1].position < first })
	}
}
