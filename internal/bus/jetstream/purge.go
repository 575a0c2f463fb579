package jetstream

import (
	"context"

	"github.com/chainwatch/chainwatch/internal/bus/broker"
)

// Purge empties a partition.
func (c *client) Purge(ctx context.Context, log broker.Log, partition int) error {
	stream, err := c.js.Stream(ctx, c.streamName(log, partition))
	if err == nil {
		err = stream.Purge(ctx)
	}
	return explain(ctx, err)
}
