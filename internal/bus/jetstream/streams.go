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

// findOrCreate asks until ctx ends, since a cluster ignores a question about a stream that is electing its leader.
func (c *client) findOrCreate(ctx context.Context, config js.StreamConfig) (js.Stream, error) {
	const clusterUnavailable = 10008
	config.Replicas = max(c.Replicas, int(c.mostReplicas.Load()))
	for wait := time.Second; ; wait *= 2 {
		attempt, cancel := context.WithTimeout(ctx, wait)
		stream, err := c.js.Stream(attempt, config.Name)
		if errors.Is(err, js.ErrStreamNotFound) {
			stream, err = c.js.CreateStream(attempt, config)
		}
		cancel()
		api := new(js.APIError)
		passing := errors.Is(err, context.DeadlineExceeded) || errors.Is(err, js.ErrStreamNameAlreadyInUse) ||
			errors.As(err, &api) && api.ErrorCode == clusterUnavailable
		if !passing || !pause.For(ctx, wait/4) {
			return stream, err
		}
	}
}
