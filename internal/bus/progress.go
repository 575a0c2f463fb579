package bus

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/chainwatch/chainwatch/internal/bus/broker"
)

// Place is one partition of a group's topic.
type Place struct {
	Group
	Partition int
}

// Progress is what the process that holds a partition knows of its work on it.
type Progress struct {
	// Steps grows with work that no commit shows yet. Work that is repeated after a failure does not count.
	Steps int64
	// InHand is the record that is being worked on, if the consumer says so.
	InHand *Record
	// Failure is why the partition went back to its last commit, if it has not passed that since.
	Failure error
}

// holding is a partition for as long as this process has it, through any number of claims.
type holding struct {
	steps   atomic.Int64
	inHand  atomic.Pointer[Record]
	failure atomic.Pointer[error]
	// delivered is the offset of the last record that the claim was sent, and read is where the reader goes on.
	delivered, read atomic.Int64

	// mu orders the commits.
	mu    sync.Mutex
	lease broker.Lease
}

func (h *holding) step() {
	if h.failure.Load() == nil {
		h.steps.Add(1)
	}
}

// next returns the commit.
func (h *holding) next() int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.lease.Offset
}

// commit needs mu.
func (h *holding) commit(ctx context.Context, next int64) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := h.lease.Commit(ctx, next); err != nil {
		return fmt.Errorf("commit: %w", err)
	}
	if next > h.lease.Offset {
		h.failure.Store(nil)
	}
	h.lease.Offset = next
	return nil
}

// passed notes how far the reader is. Where the log ends in entries that no consumer is given,
// it commits those, or they would be a backlog until the next record.
func (h *holding) passed(ctx context.Context, next int64) error {
	if h.read.Store(next); next == h.delivered.Load()+1 {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.lease.Offset > h.delivered.Load() && h.lease.Offset < next {
		return h.commit(ctx, next)
	}
	return nil
}

// Hold says that work on a record begins, or with nil that none is in hand. It shows that
// a busy partition moves, and names the record if the partition stalls.
func (c *Claim) Hold(r *Record) {
	c.holding.inHand.Store(r)
	c.holding.step()
}

// Held returns the partitions that this process holds.
func (b *Bus) Held() map[Place]Progress {
	held := map[Place]Progress{}
	for place, value := range b.held.Range {
		h := value.(*holding)
		p := Progress{Steps: h.steps.Load(), InHand: h.inHand.Load()}
		if failure := h.failure.Load(); failure != nil {
			p.Failure = *failure
		}
		held[place.(Place)] = p
	}
	return held
}

// Commits returns the offset that a group goes on from in each partition, negative where it has none.
func (b *Bus) Commits(ctx context.Context, group Group) ([]int64, error) {
	if err := b.ensureTopic(ctx, group.Topic); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return b.broker.Commits(ctx, b.logOf(group.Topic), group.Name)
}

// HasRead reports whether a group has committed any record. A place at the start of a log does not count.
func (b *Bus) HasRead(ctx context.Context, group Group) (bool, error) {
	commits, err := b.Commits(ctx, group)
	return err == nil && slices.Max(commits) > b.origin, err
}

// Bounds returns the offset of a partition's oldest record, and one just past its newest.
func (b *Bus) Bounds(ctx context.Context, topic Topic, partition int) (first, end int64, err error) {
	return b.bounds(ctx, b.logOf(topic), partition)
}

// Peek returns the record at an offset or just after it. A large record comes without its key, and none with its value.
func (b *Bus) Peek(ctx context.Context, topic Topic, partition int, offset int64) (Record, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	e, err := b.broker.Get(ctx, b.logOf(topic), partition, offset)
	e.Value = nil
	return recordOf(e, partition), err
}
