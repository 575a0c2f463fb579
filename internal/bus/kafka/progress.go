package kafka

import (
	"context"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/chainwatch/chainwatch/internal/bus/broker"
)

func (c *client) Commits(ctx context.Context, log broker.Log, group string) ([]int64, error) {
	partitions, commits := make([]int, log.Partitions), make([]int64, log.Partitions)
	for p := range partitions {
		partitions[p], commits[p] = p, -1
	}
	return commits, persist(ctx, func() error {
		response, err := c.kafka.OffsetFetch(ctx, &kafkago.OffsetFetchRequest{GroupID: c.groupID(log, group), Topics: map[string][]int{c.topic(log): partitions}})
		if err != nil {
			return err
		}
		for _, p := range response.Topics[c.topic(log)] {
			if p.Error != nil {
				return p.Error
			}
			commits[p.Partition] = p.CommittedOffset
		}
		return response.Error
	})
}
