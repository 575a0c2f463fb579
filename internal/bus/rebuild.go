package bus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/chainwatch/chainwatch/internal/bus/broker"
)

// Loss names a partition of the embedded broker that has lost entries.
type Loss struct {
	// Log is a topic, or the name of a table, a group's states or another of the bus's own logs.
	Log       string
	Partition int
	// End is where it ended before, as far as is known.
	End int64
}

// Table returns the table's name, if the log is one.
func (l Loss) Table() (string, bool) { return strings.CutPrefix(l.Log, "table-") }

// States returns the group's name, if the log holds its states.
func (l Loss) States() (string, bool) { return strings.CutPrefix(l.Log, "state-") }

// Parts returns the topic, if the log holds the parts of its large records.
func (l Loss) Parts() (Topic, bool) {
	topic, ok := strings.CutSuffix(l.Log, "-parts")
	return Topic(topic), ok
}

// fillerKey marks an entry that only takes up an offset. To a table it is the deletion of a row that never was.
const fillerKey = "\x00"

func isFiller(log broker.Log, e broker.Entry) bool {
	return !log.Compact && e.Key == fillerKey && len(e.Value) == 0
}

// Mend makes a damaged log fit for use. It fills the log up to its old end, since states and commits name offsets that
// must not be given to new records, and by one more, since a reader would wait for ever for a last entry that is gone.
func (b *Bus) Mend(ctx context.Context, loss Loss) error {
	log := b.logOf(Topic(loss.Log))
	if name, ok := loss.Table(); ok {
		log = tableLog(name)
	} else if topic, ok := loss.Parts(); ok {
		log = partsOf(b.logOf(topic))
	} else if loss.Log == gapLog().Name {
		log = gapLog()
	} else if loss.Log == b.ownersLog().Name {
		log = b.ownersLog()
	} else if _, ok := loss.States(); ok || loss.Log == "commits" || loss.Log == "format" {
		return nil // Nothing reads these in order.
	}
	if err := b.ensure(ctx, log); err != nil {
		return err
	}
	_, end, err := b.bounds(ctx, log, loss.Partition)
	if err != nil {
		return err
	}
	all, ctx := errgroup.WithContext(ctx)
	all.SetLimit(64)
	for n := max(0, loss.End-end) / broker.MaxEntries; n >= 0 && ctx.Err() == nil; n-- {
		all.Go(func() error {
			_, err := b.append(ctx, log, loss.Partition, broker.Entry{Key: fillerKey})
			return err
		})
	}
	return all.Wait()
}

// WholeFrom reports whether a topic's partition, once mended, has all that it had from a commit on. It reads those records.
func (b *Bus) WholeFrom(ctx context.Context, loss Loss, commit int64) (whole bool, err error) {
	if commit < 0 || commit >= loss.End {
		return commit >= loss.End, nil
	}
	log, done := b.logOf(Topic(loss.Log)), errors.New("done")
	filled := func(e broker.Entry) bool { return e.Offset < loss.End && isFiller(log, e) }
	err = b.broker.Read(ctx, log, loss.Partition, commit, func(batch broker.Batch) error {
		if whole = batch.Missed == 0 && !slices.ContainsFunc(batch.Entries, filled); !whole || batch.Next >= loss.End {
			return done
		}
		return nil
	})
	if errors.Is(err, done) {
		return whole, nil
	}
	return false, err
}

// Expired reports whether retention has taken any of a partition, and if so the time from which it is whole.
func (b *Bus) Expired(ctx context.Context, topic Topic, partition int) (expired bool, wholeFrom time.Time, err error) {
	if err := b.ensureTopic(ctx, topic); err != nil {
		return false, time.Time{}, err
	}
	first, end, err := b.Bounds(ctx, topic, partition)
	if err != nil || first <= b.origin {
		return false, time.Time{}, err
	}
	if first >= end {
		return true, time.Now(), nil
	}
	oldest, err := b.Peek(ctx, topic, partition, first)
	if errors.Is(err, broker.ErrMissing) {
		return true, time.Now().Add(-b.config.Retention), nil
	}
	return true, oldest.Time, err
}

// DropStates removes all that a group has saved for a partition. Nobody may hold that, and only NATS can do it.
func (b *Bus) DropStates(ctx context.Context, place Place) error {
	purger, ok := b.broker.(interface {
		Purge(context.Context, broker.Log, int) error
	})
	if !ok {
		return errors.ErrUnsupported
	}
	if err := purger.Purge(ctx, broker.Log{Name: "state-" + place.Name}, place.Partition); !errors.Is(err, broker.ErrMissing) {
		return err
	}
	return nil
}

// rewind is a row of RepairTable, which asks a partition's owner to read it again.
type rewind struct {
	// Pending is cleared once the owner has set its commit back.
	Pending bool `json:"pending"`
	// Sent is the offset before which the records' output is still on the bus.
	Sent int64 `json:"sent"`
	// Skip lists the dead letters, one of which may kill a process.
	Skip []int64 `json:"skip,omitzero"`
}

func rewindKey(place Place) string {
	return fmt.Sprintf("rewind/%s/%s/%d", place.Topic, place.Name, place.Partition)
}

func rewindOf(repairs *Table, place Place) (r rewind) {
	value, _ := repairs.Get(rewindKey(place))
	_ = json.Unmarshal(value, &r)
	return r
}

func (r rewind) put(ctx context.Context, repairs *Table, place Place) error {
	value, _ := json.Marshal(r)
	return repairs.Put(ctx, rewindKey(place), value)
}

// Rewind has a group read all that a partition retains again, now or when it next has an owner.
// With quiet, a keyed stage only rebuilds its states from what it had committed, and sends nothing twice.
func (b *Bus) Rewind(ctx context.Context, place Place, quiet bool) error {
	repairs, err := b.Table(ctx, RepairTable)
	if err != nil {
		return err
	}
	r := rewind{Pending: true}
	if quiet {
		commits, err := b.Commits(ctx, place.Group)
		if err != nil {
			return err
		}
		r.Sent = max(commits[place.Partition], rewindOf(repairs, place).Sent)
	}
	err = b.DeadLetters(ctx, func(letter DeadLetter) error {
		if (Place{Group{letter.Topic, letter.Group}, letter.Partition}) == place && len(r.Skip) < 10_000 {
			r.Skip = append(r.Skip, letter.Offset)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return r.put(ctx, repairs, place)
}

// takeRewind sets the commit back if that is asked for.
func (b *Bus) takeRewind(ctx context.Context, repairs *Table, place Place, h *holding) (rewind, error) {
	r := rewindOf(repairs, place)
	if !r.Pending {
		return r, nil
	}
	first, _, err := b.Bounds(ctx, place.Topic, place.Partition)
	if err != nil {
		return r, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := h.commit(ctx, first); err != nil {
		return r, err
	}
	r.Pending = false
	return r, r.put(ctx, repairs, place)
}

// awaitRewind returns when a rewind is asked for, or ctx ends.
func awaitRewind(ctx context.Context, repairs *Table, place Place) {
	for changed := repairs.Changed(); !rewindOf(repairs, place).Pending; {
		select {
		case <-changed:
			changed = repairs.Changed()
		case <-ctx.Done():
			return
		}
	}
}
