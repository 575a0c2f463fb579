package jetstream

import (
	"context"
	"errors"

	js "github.com/nats-io/nats.go/jetstream"

	"github.com/chainwatch/chainwatch/internal/bus/broker"
)

func (c *client) Commits(ctx context.Context, log broker.Log, group string) ([]int64, error) {
	stream, err := c.js.Stream(ctx, c.cellStream("commits").Name)
	if err != nil && !errors.Is(err, js.ErrStreamNotFound) {
		return nil, explain(ctx, err)
	}
	commits := make([]int64, log.Partitions)
	for p := range commits {
		stored := commit{Next: -1}
		if stream != nil {
			if stored, _, err = c.readCommit(ctx, stream, c.commitSubject(log, group, p)); err != nil {
				return nil, err
			}
		}
		commits[p] = stored.Next
	}
	return commits, nil
}
