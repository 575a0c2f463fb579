package kafka

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/chainwatch/chainwatch/internal/bus/broker"
	"github.com/chainwatch/chainwatch/internal/pause"
)

// retention returns the settings that bound a topic.
func retention(log broker.Log) map[string]int64 {
	age, bytes := int64(-1), int64(-1)
	// Retention and compaction work on closed segments, so those are kept small.
	segmentAge, segmentBytes := time.Hour, int64(256<<20)
	if log.MaxAge > 0 {
		age, segmentAge = log.MaxAge.Milliseconds(), min(segmentAge, log.MaxAge/4)
	}
	if log.MaxBytes > 0 {
		bytes, segmentBytes = log.MaxBytes, min(segmentBytes, max(1<<20, log.MaxBytes/8))
	}
	if log.Compact {
		segmentBytes = 32 << 20
	}
	return map[string]int64{"retention.ms": age, "retention.bytes": bytes, "segment.ms": segmentAge.Milliseconds(), "segment.bytes": segmentBytes}
}

func (c *client) Ensure(ctx context.Context, log broker.Log) error {
	l, err := c.layoutOf(ctx, log)
	existed := err == nil && len(l.partitions) > 0
	if !existed {
		err = persist(ctx, func() (err error) { existed, err = c.create(ctx, log); return err })
	}
	for ; err == nil && len(l.partitions) == 0; pause.For(ctx, 20*time.Millisecond) {
		l, err = c.layoutOf(ctx, log)
		err = errors.Join(err, ctx.Err())
	}
	if err != nil {
		return err
	}
	if n := len(l.partitions); n != log.Partitions {
		return fmt.Errorf("topic %s has %d partitions and must have %d", c.topic(log), n, log.Partitions)
	}
	c.mostReplicas.Store(max(c.mostReplicas.Load(), int64(l.replicas())))
	if !existed || !c.SetLimits {
		return nil
	}
	if err := c.addReplicas(ctx, log, l); err != nil {
		return fmt.Errorf("raise the replicas of %s from %d to %d (or do it with kafka-reassign-partitions, or set bus.replicas back): %w",
			c.topic(log), l.replicas(), c.Replicas, err)
	}
	// This only warns, since on a shared cluster the topics may be someone else's to manage.
	if err := c.update(ctx, log, l.replicas()); err != nil {
		c.Log.Warn().Err(err).Str("topic", c.topic(log)).Msg("cannot set the topic's retention and min.insync.replicas")
	}
	return nil
}

func (c *client) create(ctx context.Context, log broker.Log) (existed bool, err error) {
	replicas, policy := max(c.Replicas, int(c.mostReplicas.Load())), "delete"
	if log.Compact {
		policy = "compact,delete"
	}
	topic := kafkago.TopicConfig{Topic: c.topic(log), NumPartitions: log.Partitions, ReplicationFactor: replicas, ConfigEntries: []kafkago.ConfigEntry{
		{ConfigName: "cleanup.policy", ConfigValue: policy},
		// An emitter's wrong clock must not expire its events.
		{ConfigName: "message.timestamp.type", ConfigValue: "LogAppendTime"},
	}}
	settings := retention(log)
	settings[minInSync] = majority(replicas)
	for name, value := range settings {
		topic.ConfigEntries = append(topic.ConfigEntries, kafkago.ConfigEntry{ConfigName: name, ConfigValue: strconv.FormatInt(value, 10)})
	}
	response, err := c.kafka.CreateTopics(ctx, &kafkago.CreateTopicsRequest{Topics: []kafkago.TopicConfig{topic}})
	if err != nil {
		return false, err
	}
	if err = response.Errors[topic.Topic]; errors.Is(err, kafkago.TopicAlreadyExists) {
		return true, nil
	}
	return false, err
}

func (c *client) update(ctx context.Context, log broker.Log, replicas int) error {
	stored, err := c.describe(ctx, log)
	if err != nil {
		return err
	}
	has := broker.Limits{
		Replicas: replicas, MaxAge: time.Duration(max(0, stored["retention.ms"])) * time.Millisecond, MaxBytes: max(0, stored["retention.bytes"]),
	}
	wants := c.Revise(log, has)
	if stored[minInSync] < majority(c.Replicas) {
		go c.demandMajority(log)
	}
	log.MaxAge, log.MaxBytes = wants.MaxAge, wants.MaxBytes
	for name, value := range retention(log) {
		if stored[name] != value {
			return c.alter(ctx, log, retention(log))
		}
	}
	return nil
}

// KeptFor adds a segment's age, since Kafka drops a segment only when its newest entry has expired.
func (c *client) KeptFor(ctx context.Context, log broker.Log) (time.Duration, error) {
	stored, err := c.describe(ctx, log)
	if err != nil || stored["retention.ms"] < 0 {
		return 0, err
	}
	return time.Duration(stored["retention.ms"]+stored["segment.ms"]) * time.Millisecond, nil
}

// describe returns those of a topic's settings that are numbers.
func (c *client) describe(ctx context.Context, log broker.Log) (map[string]int64, error) {
	settings := map[string]int64{}
	return settings, persist(ctx, func() error {
		response, err := c.kafka.DescribeConfigs(ctx, &kafkago.DescribeConfigsRequest{
			Resources: []kafkago.DescribeConfigRequestResource{{ResourceType: kafkago.ResourceTypeTopic, ResourceName: c.topic(log)}},
		})
		if err != nil {
			return err
		}
		if len(response.Resources) == 0 {
			return kafkago.UnknownTopicOrPartition
		}
		for _, entry := range response.Resources[0].ConfigEntries {
			if n, err := strconv.ParseInt(entry.ConfigValue, 10, 64); err == nil {
				settings[entry.ConfigName] = n
			}
		}
		return response.Resources[0].Error
	})
}

func (c *client) alter(ctx context.Context, log broker.Log, settings map[string]int64) error {
	resource := kafkago.IncrementalAlterConfigsRequestResource{ResourceType: kafkago.ResourceTypeTopic, ResourceName: c.topic(log)}
	for name, value := range settings {
		resource.Configs = append(resource.Configs, kafkago.IncrementalAlterConfigsRequestConfig{Name: name, Value: strconv.FormatInt(value, 10)})
	}
	return persist(ctx, func() error {
		response, err := c.kafka.IncrementalAlterConfigs(ctx, &kafkago.IncrementalAlterConfigsRequest{
			Resources: []kafkago.IncrementalAlterConfigsRequestResource{resource},
		})
		if err == nil && len(response.Resources) > 0 {
			err = response.Resources[0].Error
		}
		return err
	})
}
