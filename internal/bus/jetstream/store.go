package jetstream

import (
	"context"
	"encoding/binary"
	"errors"
	"strings"

	js "github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/chainwatch/chainwatch/internal/bus/broker"
)

// store keeps each state in a cell, after its offset.
type store struct {
	*client
	stream js.Stream
	prefix string
}

func (c *client) OpenStore(ctx context.Context, log broker.Log, partition int, _ int64) (broker.Store, error) {
	ctx, cancel := c.whileConnected(ctx)
	defer cancel()
	stream, err := c.stream(ctx, c.streamName(log, partition))
	return &store{c, stream, c.subject(log, partition) + "."}, explain(ctx, err)
}

func (s *store) Load(ctx context.Context, key string) (broker.Saved, error) {
	data, revision, err := s.readCell(ctx, s.stream, s.prefix+key)
	saved := broker.Saved{Key: key, Offset: -1, Revision: revision}
	if len(data) > 8 {
		saved.Offset, saved.Value = int64(binary.BigEndian.Uint64(data)), data[8:]
	}
	return saved, err
}

func (s *store) Save(ctx context.Context, states []*broker.Saved) error {
	all, ctx := errgroup.WithContext(ctx)
	all.SetLimit(16)
	for _, state := range states {
		all.Go(func() error { return s.save(ctx, state) })
	}
	return all.Wait()
}

func (s *store) save(ctx context.Context, state *broker.Saved) error {
	data := append(binary.BigEndian.AppendUint64(make([]byte, 0, 8+len(state.Value)), uint64(state.Offset)), state.Value...)
	for expected := state.Revision; ; {
		revision, err := s.swapCell(ctx, s.prefix+state.Key, data, expected)
		if err == nil {
			state.Revision = revision
		}
		if !errors.Is(err, errConflict) {
			return err
		}
		// Revision stays stale when the other state is further, so the next save compares again.
		other, err := s.Load(ctx, state.Key)
		if err != nil || other.Offset > state.Offset {
			return err
		}
		expected = other.Revision
	}
}

func (s *store) Delete(ctx context.Context, key string) error {
	return s.stream.Purge(ctx, js.WithPurgeSubject(s.prefix+key))
}

func (s *store) Keys(ctx context.Context) (keys []string, _ error) {
	// Info changes its handle, which other calls are using.
	stream, err := s.client.stream(ctx, s.stream.CachedInfo().Config.Name)
	if err != nil {
		return nil, explain(ctx, err)
	}
	info, err := stream.Info(ctx, js.WithSubjectFilter(s.prefix+"*"))
	if err != nil {
		return nil, explain(ctx, err)
	}
	for subject := range info.State.Subjects {
		keys = append(keys, strings.TrimPrefix(subject, s.prefix))
	}
	return keys, nil
}
