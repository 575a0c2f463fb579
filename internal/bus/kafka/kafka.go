// Package kafka is the bus's adapter for Apache Kafka. It speaks through
// kafka-go's Client, since its Writer reorders on failure and its Reader hides gaps.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/sasl"
	"github.com/segmentio/kafka-go/sasl/plain"
	"github.com/segmentio/kafka-go/sasl/scram"

	"github.com/chainwatch/chainwatch/internal/bus/broker"
	"github.com/chainwatch/chainwatch/internal/pause"
)

const (
	indirectHeader = "chainwatch-indirect"
	fetchBytes     = 2 << 20
	fetchWait      = 2 * time.Second
	dialTimeout    = 10 * time.Second
)

type client struct {
	broker.Options
	kafka     *kafkago.Client
	transport *kafkago.Transport
	// mostReplicas is the most that a topic was found to have. A new topic gets no fewer.
	mostReplicas atomic.Int64
	// life ends at Close.
	life context.Context
	end  context.CancelFunc
}

// Connect fails if no broker answers now.
func Connect(ctx context.Context, o broker.Options) (broker.Broker, error) {
	mechanism, err := mechanismOf(o)
	if err != nil {
		return nil, err
	}
	transport := &kafkago.Transport{
		Dial: (&net.Dialer{}).DialContext, DialTimeout: dialTimeout, MetadataTTL: 4 * time.Second,
		ClientID: "chainwatch", TLS: o.TLS, SASL: mechanism,
	}
	c := &client{
		Options: o, transport: transport,
		kafka: &kafkago.Client{Addr: kafkago.TCP(o.Addresses...), Transport: transport, Timeout: 30 * time.Second},
	}
	c.life, c.end = context.WithCancel(context.WithoutCancel(ctx))
	if err := c.Ping(ctx); err != nil {
		c.Close()
		if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
			err = fmt.Errorf("the broker hung up, as it does when TLS or SASL is not what it expects: %w", err)
		}
		return nil, err
	}
	return c, nil
}

func mechanismOf(o broker.Options) (sasl.Mechanism, error) {
	if o.User == "" {
		return nil, nil
	}
	algorithm := scram.SHA512
	switch o.SASL {
	case "plain":
		return plain.Mechanism{Username: o.User, Password: o.Password}, nil
	case "scram-sha-256":
		algorithm = scram.SHA256
	}
	mechanism, err := scram.Mechanism(algorithm, o.User, o.Password)
	if err != nil { // It would quote the password.
		return nil, errors.New("the user or password has a character that SCRAM does not allow")
	}
	return mechanism, nil
}

func (c *client) Close() {
	c.end()
	c.transport.CloseIdleConnections()
}

func (c *client) Ping(ctx context.Context) error {
	ask := func() error {
		_, err := c.kafka.ApiVersions(ctx, &kafkago.ApiVersionsRequest{})
		return err
	}
	if len(c.Addresses) > 1 {
		return persist(ctx, ask) // Each new connection goes to one of them at random.
	}
	return ask()
}

func (c *client) topic(log broker.Log) string { return c.Prefix + "." + log.Name }

// persist retries for a moment, since a pooled connection may be dead or a leader new.
func persist(ctx context.Context, try func() error) error {
	for wait := 5 * time.Millisecond; ; wait *= 2 {
		err := try()
		var refusal kafkago.Error
		if err == nil || errors.As(err, &refusal) && !refusal.Temporary() || wait > time.Second || !pause.For(ctx, wait) {
			return err
		}
	}
}

func (c *client) Append(ctx context.Context, log broker.Log, partition int, entries []broker.Entry) (offset int64, err error) {
	err = persist(ctx, func() error {
		records, now := make([]kafkago.Record, len(entries)), time.Now()
		for i, e := range entries {
			records[i] = kafkago.Record{Time: now, Key: kafkago.NewBytes([]byte(e.Key))}
			if len(e.Value) > 0 {
				records[i].Value = kafkago.NewBytes(e.Value)
			}
			if e.Indirect {
				records[i].Headers = []kafkago.Header{{Key: indirectHeader}}
			}
		}
		response, err := c.kafka.Produce(ctx, &kafkago.ProduceRequest{
			Topic: c.topic(log), Partition: partition, RequiredAcks: kafkago.RequireAll, Records: kafkago.NewRecordReader(records...),
		})
		if err != nil {
			return err
		}
		offset = response.BaseOffset
		return response.Error
	})
	return offset, err
}

// fetch returns the entries from an offset on, and whether the log goes further than that offset.
func (c *client) fetch(ctx context.Context, log broker.Log, partition int, from, bytes int64, wait time.Duration) (entries []broker.Entry, more bool, err error) {
	response, err := c.kafka.Fetch(ctx, &kafkago.FetchRequest{
		Topic: c.topic(log), Partition: partition, Offset: from, MinBytes: 1, MaxBytes: bytes, MaxWait: wait,
	})
	if err != nil {
		return nil, false, err
	}
	if response.Error != nil {
		return nil, false, response.Error
	}
	for {
		record, err := response.Records.ReadRecord()
		if errors.Is(err, io.EOF) {
			return entries, response.HighWatermark > from && response.Throttle == 0, nil
		}
		if err != nil {
			return nil, false, err
		}
		if record.Offset < from {
			continue
		}
		key, keyErr := drain(record.Key)
		value, valueErr := drain(record.Value)
		if err := errors.Join(keyErr, valueErr); err != nil {
			return nil, false, err
		}
		indirect := slices.ContainsFunc(record.Headers, func(h kafkago.Header) bool { return h.Key == indirectHeader })
		entries = append(entries, broker.Entry{Key: string(key), Value: value, Offset: record.Offset, Time: record.Time, Indirect: indirect})
	}
}

func drain(bytes kafkago.Bytes) ([]byte, error) {
	if bytes == nil {
		return nil, nil
	}
	defer bytes.Close()
	return kafkago.ReadAll(bytes)
}

func (c *client) Read(ctx context.Context, log broker.Log, partition int, from int64, take func(broker.Batch) error) (err error) {
	if from < 0 {
		if from, _, err = c.Bounds(ctx, log, partition); err != nil {
			return err
		}
	}
	for {
		var batch broker.Batch
		entries, more, err := c.fetch(ctx, log, partition, from, fetchBytes, fetchWait)
		switch {
		case errors.Is(err, kafkago.OffsetOutOfRange):
			first, _, boundsErr := c.Bounds(ctx, log, partition)
			if boundsErr != nil || first <= from {
				return errors.Join(err, boundsErr)
			}
			batch = broker.Batch{Missed: first - from, Next: first}
		case err != nil:
			return err
		case len(entries) > 0:
			batch = broker.Batch{Entries: entries, Next: entries[len(entries)-1].Offset + 1}
		case more && log.Compact:
			batch.Next = from + 1 // Compaction has emptied the batch that held this offset.
		default:
			continue
		}
		if err := take(batch); err != nil {
			return err
		}
		from = batch.Next
		if log.Linger > 0 && valueBytes(entries) < fetchBytes/8 {
			pause.For(ctx, log.Linger)
		}
	}
}

func valueBytes(entries []broker.Entry) (size int) {
	for _, e := range entries {
		size += len(e.Value)
	}
	return size
}

func (c *client) Get(ctx context.Context, log broker.Log, partition int, offset int64) (entry broker.Entry, err error) {
	if offset < 0 {
		if offset, _, err = c.Bounds(ctx, log, partition); err != nil {
			return entry, err
		}
	}
	// Another process may write the entry between the fetch and the look at the bounds, as when several start on a new broker.
	for range 2 {
		var entries []broker.Entry
		err = persist(ctx, func() (err error) {
			// The first batch comes whole, however few bytes are asked for.
			entries, _, err = c.fetch(ctx, log, partition, offset, 1, time.Millisecond)
			return err
		})
		switch {
		case err != nil && !errors.Is(err, kafkago.OffsetOutOfRange):
			return entry, err
		case len(entries) > 0 && entries[0].Offset == offset:
			return entries[0], nil
		}
		// An empty answer may also come from a quota, or from a leader that is catching up.
		var first, end int64
		if first, end, err = c.Bounds(ctx, log, partition); err != nil {
			break
		} else if offset < first || offset >= end {
			return entry, broker.ErrMissing
		}
	}
	return entry, errors.Join(fmt.Errorf("the broker did not return offset %d of %s", offset, c.topic(log)), err)
}

func (c *client) Bounds(ctx context.Context, log broker.Log, partition int) (first, end int64, err error) {
	err = persist(ctx, func() error {
		response, err := c.kafka.ListOffsets(ctx, &kafkago.ListOffsetsRequest{Topics: map[string][]kafkago.OffsetRequest{
			c.topic(log): {kafkago.FirstOffsetOf(partition), kafkago.LastOffsetOf(partition)},
		}})
		if err != nil {
			return err
		}
		for _, p := range response.Topics[c.topic(log)] {
			first, end = p.FirstOffset, p.LastOffset
			return p.Error
		}
		return kafkago.UnknownTopicOrPartition
	})
	if err != nil {
		if l, lookErr := c.layoutOf(ctx, log); lookErr == nil && len(l.partitions) == 0 {
			err = broker.ErrMissing
		}
	}
	return first, end, err
}
