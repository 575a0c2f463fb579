package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/chainwatch/chainwatch/internal/bus/broker"
	"github.com/chainwatch/chainwatch/internal/pause"
)

var errNoAnswer = errors.New("a broker did not answer")

func (c *client) groupID(log broker.Log, group string) string { return c.topic(log) + "." + group }

// Join uses Kafka's own group protocol. Each generation takes every partition back first.
func (c *client) Join(ctx context.Context, log broker.Log, group string, own func(broker.Lease)) error {
	// The library asks only the first broker that takes a connection, though a frozen one or a proxy does that too.
	failing := false
	for brokers := c.Addresses; ; brokers = slices.Concat(brokers[1:], brokers[:1]) {
		if err := c.joinBy(ctx, brokers, log, group, &failing, own); !errors.Is(err, errNoAnswer) {
			return err
		}
		if !pause.For(ctx, c.Timeout/10) {
			return nil
		}
	}
}

func (c *client) joinBy(ctx context.Context, brokers []string, log broker.Log, group string, failing *bool, own func(broker.Lease)) error {
	topic := c.topic(log)
	members, err := kafkago.NewConsumerGroup(kafkago.ConsumerGroupConfig{
		ID: c.groupID(log, group), Brokers: brokers, Topics: []string{topic}, StartOffset: kafkago.FirstOffset,
		Dialer:            &kafkago.Dialer{ClientID: "chainwatch", Timeout: dialTimeout, TLS: c.TLS, SASLMechanism: c.transport.SASL},
		HeartbeatInterval: c.Timeout / 10, JoinGroupBackoff: c.Timeout / 10, SessionTimeout: c.Timeout, RebalanceTimeout: c.Timeout,
		// A join that met stale metadata is given no partitions, and only this would notice.
		WatchPartitionChanges: true,
	})
	if err != nil {
		return err
	}
	defer members.Close()
	for {
		generation, err := members.Next(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, kafkago.InvalidSessionTimeout):
			return fmt.Errorf("the broker does not allow a bus.member_timeout of %s: %w", c.Timeout, err)
		case errors.Is(err, kafkago.GroupAuthorizationFailed):
			return fmt.Errorf("join %s: %w", c.groupID(log, group), err)
		case err != nil:
			if !*failing && !errors.Is(err, kafkago.RebalanceInProgress) && !errors.Is(err, kafkago.GroupCoordinatorNotAvailable) {
				c.Log.Warn().Err(err).Str("group", group).Msg("cannot reach the group")
				*failing = true
			}
			if refusal := kafkago.Error(0); len(brokers) > 1 && !errors.As(err, &refusal) {
				return errNoAnswer
			}
			continue
		}
		*failing = false
		for _, assignment := range generation.Assignments[topic] {
			// When one function returns, the generation ends and heartbeats stop. On the way
			// out that is soon enough: owners have half a member timeout to finish.
			generation.Start(func(live context.Context) {
				if live.Err() != nil {
					return
				}
				own(broker.Lease{
					Partition: assignment.ID, Epoch: int64(generation.ID), Offset: assignment.Offset, Resumed: assignment.Offset >= 0, Revoked: live.Done(),
					Commit: func(ctx context.Context, next int64) error {
						return c.commit(ctx, generation, topic, assignment.ID, next)
					},
				})
			})
		}
	}
}

// commit avoids the generation's own connection, on which concurrent requests wait in a busy loop.
func (c *client) commit(ctx context.Context, generation *kafkago.Generation, topic string, partition int, next int64) error {
	err := persist(ctx, func() error {
		response, err := c.kafka.OffsetCommit(ctx, &kafkago.OffsetCommitRequest{
			GroupID: generation.GroupID, GenerationID: int(generation.ID), MemberID: generation.MemberID,
			Topics: map[string][]kafkago.OffsetCommit{topic: {{Partition: partition, Offset: next}}},
		})
		if err != nil {
			return err
		}
		for _, p := range response.Topics[topic] {
			return p.Error
		}
		return kafkago.UnknownTopicOrPartition
	})
	if errors.Is(err, kafkago.IllegalGeneration) || errors.Is(err, kafkago.UnknownMemberId) || errors.Is(err, kafkago.RebalanceInProgress) {
		return broker.ErrFenced
	}
	return err
}

func (c *client) Lag(ctx context.Context, log broker.Log, group string) ([]int64, error) {
	partitions := make([]int, log.Partitions)
	for p := range partitions {
		partitions[p] = p
	}
	var response *kafkago.OffsetFetchResponse
	err := persist(ctx, func() (err error) {
		request := &kafkago.OffsetFetchRequest{GroupID: c.groupID(log, group), Topics: map[string][]int{c.topic(log): partitions}}
		if response, err = c.kafka.OffsetFetch(ctx, request); err != nil {
			return err
		}
		return response.Error
	})
	if err != nil {
		return nil, err
	}
	lag := make([]int64, log.Partitions)
	for _, p := range response.Topics[c.topic(log)] {
		first, end, err := c.Bounds(ctx, log, p.Partition)
		if err := errors.Join(p.Error, err); err != nil {
			return nil, err
		}
		lag[p.Partition] = max(0, end-max(first, p.CommittedOffset))
	}
	return lag, nil
}
