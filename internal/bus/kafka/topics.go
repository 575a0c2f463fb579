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

func (c *client) settings(log broker.Log) map[string]string {
	age, bytes, policy := int64(-1), int64(-1), "delete"
	// Retention and compaction work on closed segments, so those are kept small.
	segmentAge, segmentBytes := time.Hour, int64(256<<20)
	if log.MaxAge > 0 {
		age, segmentAge = log.MaxAge.Milliseconds(), min(segmentAge, log.MaxAge/4)
	}
	if log.MaxBytes > 0 {
		bytes, segmentBytes = log.MaxBytes, min(segmentBytes, max(1<<20, log.MaxBytes/8))
	}
	if log.Compact {
		policy, segmentBytes = "compact,delete", 32<<20
	}
	return map[string]string{
		"cleanup.policy":      policy,
		"retention.ms":        strconv.FormatInt(age, 10),
		"retention.bytes":     strconv.FormatInt(bytes, 10),
		"segment.ms":          strconv.FormatInt(segmentAge.Milliseconds(), 10),
		"segment.bytes":       strconv.FormatInt(segmentBytes, 10),
		"min.insync.replicas": strconv.Itoa(c.Replicas/2 + 1),
		// An emitter's wrong clock must not expire its events.
		"message.timestamp.type": "LogAppendTime",
	}
}

// partitions returns 0 for an unknown topic. The answer may be a few seconds old.
func (c *client) partitions(ctx context.Context, log broker.Log) (int, error) {
	response, err := c.kafka.Metadata(ctx, &kafkago.MetadataRequest{Topics: []string{c.topic(log)}})
	if err != nil || len(response.Topics) == 0 {
		return 0, err
	}
	return len(response.Topics[0].Partitions), nil
}

func (c *client) Ensure(ctx context.Context, log broker.Log) error {
	n, err := c.partitions(ctx, log)
	if err != nil || n == 0 {
		err = persist(ctx, func() error { return c.create(ctx, log) })
	} else if c.SetLimits {
		c.update(ctx, log)
	}
	for ; err == nil && n == 0; pause.For(ctx, 20*time.Millisecond) {
		n, err = c.partitions(ctx, log)
		err = errors.Join(err, ctx.Err())
	}
	if err == nil && n != log.Partitions {
		err = fmt.Errorf("topic %s has %d partitions and must have %d", c.topic(log), n, log.Partitions)
	}
	return err
}

func (c *client) create(ctx context.Context, log broker.Log) error {
	topic := kafkago.TopicConfig{Topic: c.topic(log), NumPartitions: log.Partitions, ReplicationFactor: c.Replicas}
	for name, value := range c.settings(log) {
		topic.ConfigEntries = append(topic.ConfigEntries, kafkago.ConfigEntry{ConfigName: name, ConfigValue: value})
	}
	response, err := c.kafka.CreateTopics(ctx, &kafkago.CreateTopicsRequest{Topics: []kafkago.TopicConfig{topic}})
	if err != nil || errors.Is(response.Errors[topic.Topic], kafkago.TopicAlreadyExists) {
		return err
	}
	return response.Errors[topic.Topic]
}

// update only warns, since on a shared cluster the topics may be someone else's to manage.
func (c *client) update(ctx context.Context, log broker.Log) {
	resource := kafkago.IncrementalAlterConfigsRequestResource{ResourceType: kafkago.ResourceTypeTopic, ResourceName: c.topic(log)}
	settings := c.settings(log)
	for _, name := range []string{"retention.ms", "retention.bytes", "segment.ms", "segment.bytes"} {
		resource.Configs = append(resource.Configs, kafkago.IncrementalAlterConfigsRequestConfig{Name: name, Value: settings[name]})
	}
	response, err := c.kafka.IncrementalAlterConfigs(ctx, &kafkago.IncrementalAlterConfigsRequest{
		Resources: []kafkago.IncrementalAlterConfigsRequestResource{resource},
	})
	if err == nil && len(response.Resources) > 0 {
		err = response.Resources[0].Error
	}
	if err != nil {
		c.Log.Warn().Err(err).Str("topic", c.topic(log)).Msg("cannot set the topic's retention")
	}
}
