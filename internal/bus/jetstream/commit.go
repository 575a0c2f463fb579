package jetstream

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"

	js "github.com/nats-io/nats.go/jetstream"

	"github.com/chainwatch/chainwatch/internal/bus/broker"
)

// commit is the cell that holds a group's place in a partition.
type commit struct {
	Next int64 `json:"next"`
	// Owner is new for each lease.
	Owner string `json:"owner"`
}

func (c *client) commitSubject(log broker.Log, group string, partition int) string {
	return fmt.Sprintf("%s.commits.%s.%s.%d", c.Prefix, log.Name, group, partition)
}

func (c *client) readCommit(ctx context.Context, stream js.Stream, subject string) (commit, uint64, error) {
	stored := commit{Next: -1}
	data, revision, err := c.readCell(ctx, stream, subject)
	if revision != 0 {
		err = json.Unmarshal(data, &stored)
	}
	return stored, revision, err
}

// fence rewrites a partition's commit, so that the revision its former owner knows is stale.
func (c *client) fence(ctx context.Context, log broker.Log, group string, partition int) (broker.Lease, error) {
	stream, err := c.stream(ctx, c.cellStream("commits").Name)
	if err != nil {
		return broker.Lease{}, err
	}
	subject, owner := c.commitSubject(log, group, partition), rand.Text()
	stored, revision, err := c.readCommit(ctx, stream, subject)
	resumed := stored.Next >= 0
	if err == nil && !resumed {
		// A group's first place is stored too, so that a loss before its first commit shows.
		stored.Next, _, err = c.Bounds(ctx, log, partition)
	}
	if err != nil {
		return broker.Lease{}, err
	}
	write := func(ctx context.Context, next int64) (err error) {
		data, _ := json.Marshal(commit{next, owner})
		revision, err = c.swapCell(ctx, subject, data, revision)
		return err
	}
	err = write(ctx, stored.Next)
	return broker.Lease{
		Partition: partition, Epoch: int64(revision), Offset: stored.Next, Resumed: resumed,
		Commit: func(ctx context.Context, next int64) error {
			for {
				if err := write(ctx, next); !errors.Is(err, errConflict) {
					return err
				}
				// The conflict may be with our own write, whose acknowledgement was lost.
				now, current, err := c.readCommit(ctx, stream, subject)
				if err != nil {
					return err
				}
				if now.Owner != owner {
					return broker.ErrFenced
				}
				revision = current
			}
		},
	}, err
}

func (c *client) Lag(ctx context.Context, log broker.Log, group string) ([]int64, error) {
	stream, err := c.stream(ctx, c.cellStream("commits").Name)
	if err != nil && !errors.Is(err, js.ErrStreamNotFound) {
		return nil, explain(ctx, err)
	}
	lag := make([]int64, log.Partitions)
	for p := range lag {
		var stored commit
		if stream != nil {
			if stored, _, err = c.readCommit(ctx, stream, c.commitSubject(log, group, p)); err != nil {
				return nil, err
			}
		}
		first, end, err := c.Bounds(ctx, log, p)
		if err != nil {
			return nil, err
		}
		lag[p] = max(0, int64(sequenceOf(end))-int64(sequenceOf(max(first, stored.Next))))
	}
	return lag, nil
}
