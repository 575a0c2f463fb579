package jetstream

import (
	"context"
	"errors"
	"fmt"
	"time"

	js "github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/bus/broker"
	"github.com/chainwatch/chainwatch/internal/pause"
)

func (c *client) Ensure(ctx context.Context, log broker.Log) error {
	options := c.Options
	for p := range log.Partitions {
		config := js.StreamConfig{
			Name: c.streamName(log, p), Subjects: []string{c.subject(log, p)},
			Storage: js.FileStorage, MaxAge: log.MaxAge, MaxBytes: log.MaxBytes,
		}
		if log.Compact {
			config.Subjects[0] += ".*"
			config.MaxMsgsPerSubject = 1
		}
		if err := c.ensureStream(ctx, config, func(has broker.Limits) broker.Limits { return options.Revise(log, has) }); err != nil {
			return err
		}
		options.Log = zerolog.Nop() // The first partition speaks for all.
	}
	return nil
}

func (c *client) KeptFor(ctx context.Context, log broker.Log) (longest time.Duration, _ error) {
	for p := range log.Partitions {
		stream, err := c.stream(ctx, c.streamName(log, p))
		if err != nil {
			return 0, explain(ctx, err)
		}
		age := stream.CachedInfo().Config.MaxAge
		if age == 0 {
			return 0, nil
		}
		longest = max(longest, age)
	}
	return longest, nil
}

// ensureCells is Ensure for the streams of a group.
func (c *client) ensureCells(ctx context.Context, config js.StreamConfig) error {
	return c.ensureStream(ctx, config, func(has broker.Limits) broker.Limits {
		return broker.Limits{Replicas: max(has.Replicas, c.Replicas), MaxAge: config.MaxAge}
	})
}

func (c *client) ensureStream(ctx context.Context, config js.StreamConfig, revise func(broker.Limits) broker.Limits) error {
	ctx, cancel := c.whileConnected(ctx)
	defer cancel()
	stream, err := c.findOrCreate(ctx, config)
	if err != nil {
		return explain(ctx, err)
	}
	// What an operator has set besides the limits, such as placement, stays.
	config = stream.CachedInfo().Config
	has := broker.Limits{Replicas: config.Replicas, MaxAge: config.MaxAge, MaxBytes: max(0, config.MaxBytes)}
	c.mostReplicas.Store(max(c.mostReplicas.Load(), int64(has.Replicas)))
	if !c.SetLimits {
		return nil
	}
	wants := revise(has)
	if wants == has {
		return nil
	}
	config.Replicas, config.MaxAge, config.MaxBytes = wants.Replicas, wants.MaxAge, wants.MaxBytes
	config.Duplicates = 0 // The server fits it to MaxAge.
	if _, err = c.js.UpdateStream(ctx, config); err != nil && wants.Replicas > has.Replicas {
		return fmt.Errorf("raise its replicas from %d to %d, which takes as many running servers (or set bus.replicas back): %w",
			has.Replicas, wants.Replicas, explain(ctx, err))
	}
	return explain(ctx, err)
}

func (c *client) findOrCreate(ctx context.Context, config js.StreamConfig) (js.Stream, error) {
	const clusterUnavailable = 10008
	config.Replicas = max(c.Replicas, int(c.mostReplicas.Load()))
	for {
		stream, err := c.stream(ctx, config.Name)
		if errors.Is(err, js.ErrStreamNotFound) {
			stream, err = insist(ctx, func(ctx context.Context) (js.Stream, error) { return c.js.CreateStream(ctx, config) })
		}
		api := new(js.APIError)
		passing := errors.Is(err, js.ErrStreamNameAlreadyInUse) || errors.As(err, &api) && api.ErrorCode == clusterUnavailable
		if !passing || !pause.For(ctx, 250*time.Millisecond) {
			return stream, err
		}
	}
}

func (c *client) stream(ctx context.Context, name string) (js.Stream, error) {
	return insist(ctx, func(ctx context.Context) (js.Stream, error) { return c.js.Stream(ctx, name) })
}

// insist repeats a request that is harmless to repeat, since a cluster never answers one that came while a stream had no leader.
func insist[T any](ctx context.Context, request func(context.Context) (T, error)) (answer T, err error) {
	for _, seconds := range []int{1, 1, 2, 2, 3, 6, 15} {
		attempt, cancel := context.WithTimeout(ctx, time.Duration(seconds)*time.Second)
		answer, err = request(attempt)
		if cancel(); !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			break
		}
	}
	return answer, err
}
