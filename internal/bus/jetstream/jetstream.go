// Package jetstream is the bus's adapter for NATS JetStream.
// Each partition of a log is a stream, so that a hole in its sequence is a loss.
package jetstream

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"

	"github.com/chainwatch/chainwatch/internal/bus/broker"
)

var errAway = errors.New("not connected to NATS")

type client struct {
	broker.Options
	conn *nats.Conn
	js   js.JetStream
	link atomic.Pointer[link]
	// mostReplicas is the most that a stream was found to have. A new stream gets no fewer.
	mostReplicas atomic.Int64
}

// Connect fails if no server answers now. Later it reconnects by itself.
func Connect(ctx context.Context, o broker.Options) (broker.Broker, error) {
	timeout := 10 * time.Second
	if deadline, ok := ctx.Deadline(); ok {
		timeout = min(timeout, time.Until(deadline))
	}
	c := &client{Options: o}
	c.link.Store(newLink())
	options := []nats.Option{
		nats.Name("chainwatch"), nats.Timeout(timeout), nats.MaxReconnects(-1), nats.ReconnectWait(250 * time.Millisecond),
		nats.PingInterval(5 * time.Second), nats.IgnoreAuthErrorAbort(), nats.NoCallbacksAfterClientClose(),
		// A publish while away must fail now, not be sent after its caller gave up.
		nats.ReconnectBufSize(-1),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			c.link.Swap(newLink()).drop()
			o.Log.Warn().Err(err).Msg("lost NATS")
		}),
		nats.ReconnectHandler(func(*nats.Conn) { o.Log.Info().Msg("NATS is back") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { o.Log.Warn().Err(err).Msg("NATS") }),
	}
	switch {
	case o.Credentials != "":
		options = append(options, nats.UserCredentials(o.Credentials))
	case o.User != "":
		options = append(options, nats.UserInfo(o.User, o.Password))
	case o.Password != "":
		options = append(options, nats.Token(o.Password))
	}
	if o.TLS != nil {
		options = append(options, nats.Secure(o.TLS))
	}
	conn, err := nats.Connect(strings.Join(o.Addresses, ","), options...)
	if err != nil {
		return nil, err
	}
	c.conn = conn
	if conn.MaxPayload() < 1<<20 {
		err = fmt.Errorf("its max_payload is %d, and chainwatch needs the default of 1 MiB", conn.MaxPayload())
	} else {
		c.js, err = js.New(conn)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return c, nil
}

func (c *client) Close() { c.conn.Close() }

func (c *client) Ping(ctx context.Context) error {
	ctx, cancel := c.whileConnected(ctx)
	defer cancel()
	_, err := c.js.AccountInfo(ctx)
	return explain(ctx, err)
}

// explain puts the client library's errors in the bus's terms.
func explain(ctx context.Context, err error) error {
	switch {
	case errors.Is(err, context.Canceled) && ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, js.ErrMsgNotFound), errors.Is(err, js.ErrStreamNotFound):
		return broker.ErrMissing
	case errors.Is(err, nats.ErrReconnectBufExceeded):
		return errAway
	case errors.Is(err, nats.ErrNoResponders):
		return fmt.Errorf("JetStream is not running on the server: %w", err)
	}
	return err
}

func (c *client) streamName(log broker.Log, partition int) string {
	return fmt.Sprintf("%s-%s-%d", c.Prefix, log.Name, partition)
}

func (c *client) subject(log broker.Log, partition int) string {
	return fmt.Sprintf("%s.%s.%d", c.Prefix, log.Name, partition)
}

func (c *client) Append(ctx context.Context, log broker.Log, partition int, entries []broker.Entry) (int64, error) {
	subject := c.subject(log, partition)
	if log.Compact {
		subject += fmt.Sprintf(".%x", sha256.Sum256([]byte(entries[0].Key)))
	}
	ctx, cancel := c.whileConnected(ctx)
	defer cancel()
	ack, err := c.js.Publish(ctx, subject, pack(entries))
	if err != nil {
		return 0, explain(ctx, err)
	}
	return offsetOf(ack.Sequence+1) - int64(len(entries)), nil
}

// whileConnected ends the context when the connection drops, since no answer can come then.
func (c *client) whileConnected(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(c.link.Load().ctx, func() { cancel(errAway) })
	return ctx, func() { stop(); cancel(nil) }
}

// link lasts from one loss of the connection to the next.
type link struct {
	ctx  context.Context
	drop context.CancelFunc
}

func newLink() *link {
	ctx, drop := context.WithCancel(context.Background())
	return &link{ctx, drop}
}

func (c *client) Read(ctx context.Context, log broker.Log, partition int, from int64, take func(broker.Batch) error) error {
	ctx, cancel := c.whileConnected(ctx)
	defer cancel()
	first, _, err := c.Bounds(ctx, log, partition)
	if err != nil {
		return err
	}
	if from >= 0 && from < first {
		if err := take(broker.Batch{Missed: int64(sequenceOf(first) - sequenceOf(from)), Next: first}); err != nil {
			return err
		}
	}
	want := sequenceOf(max(from, first))
	consumer, err := c.js.CreateConsumer(ctx, c.streamName(log, partition), js.ConsumerConfig{
		DeliverPolicy: js.DeliverByStartSequencePolicy, OptStartSeq: want,
		AckPolicy: js.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: 30 * time.Second,
	})
	if err != nil {
		return explain(ctx, err)
	}
	// With a limit on bytes alone, the library would give each reader a channel of a million slots.
	messages, err := consumer.Messages(js.PullMaxMessagesWithBytesLimit(256, 2<<20),
		js.PullExpiry(10*time.Second), js.PullHeartbeat(2*time.Second))
	if err != nil {
		return err
	}
	defer messages.Stop()
	for delivered := uint64(1); ; delivered++ {
		message, err := messages.Next(js.NextContext(ctx))
		if err != nil {
			return err
		}
		meta, err := message.Metadata()
		if err != nil {
			return err
		}
		if meta.Sequence.Consumer != delivered {
			return errors.New("a message was lost on the way")
		}
		entries := unpack(message.Data(), meta.Sequence.Stream, meta.Timestamp)
		for len(entries) > 0 && entries[0].Offset < from {
			entries = entries[1:]
		}
		missed := max(0, int64(meta.Sequence.Stream)-int64(want))
		want = meta.Sequence.Stream + 1
		if err := take(broker.Batch{Missed: missed, Entries: entries, Next: offsetOf(want)}); err != nil {
			return err
		}
	}
}

func (c *client) Get(ctx context.Context, log broker.Log, partition int, offset int64) (broker.Entry, error) {
	ctx, cancel := c.whileConnected(ctx)
	defer cancel()
	stream, err := c.stream(ctx, c.streamName(log, partition))
	if err != nil {
		return broker.Entry{}, explain(ctx, err)
	}
	sequence := sequenceOf(offset)
	if offset < 0 {
		sequence = max(1, stream.CachedInfo().State.FirstSeq)
	}
	message, err := stream.GetMsg(ctx, sequence)
	if err != nil {
		return broker.Entry{}, explain(ctx, err)
	}
	for _, e := range unpack(message.Data, sequence, message.Time) {
		if e.Offset >= offset {
			return e, nil
		}
	}
	return broker.Entry{}, broker.ErrMissing
}

func (c *client) Bounds(ctx context.Context, log broker.Log, partition int) (first, end int64, err error) {
	ctx, cancel := c.whileConnected(ctx)
	defer cancel()
	stream, err := c.stream(ctx, c.streamName(log, partition))
	if err != nil {
		return 0, 0, explain(ctx, err)
	}
	state := stream.CachedInfo().State
	end = offsetOf(state.LastSeq + 1)
	if state.Msgs == 0 {
		return end, end, nil
	}
	return offsetOf(state.FirstSeq), end, nil
}
