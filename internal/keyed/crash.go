package keyed

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/pause"
)

// maxCrashes is how often one record may take a process down.
const maxCrashes = 3

// crashKey is that of the state which holds the note.
const crashKey = "crash"

// survivorsTable holds, for each partition, the last streak of notes in which an owner lived on.
const survivorsTable = "survivors"

// crashWatch finds a record that kills the process outright, as by running it
// out of stack or memory, at no cost to a partition that is making progress.
//
// Until its first checkpoint, a new owner notes on the bus which batch it is about
// to take. An owner that finds such a note from another process takes that batch
// a record at a time, and notes each record first. An owner that only lost its
// partition leaves a note too, and can no longer take it back, so it says so in a table.
type crashWatch struct {
	store  *bus.States
	stored *bus.State
	owner  string
	// found is the note that the last owner left.
	found  note
	streak string
	// noted says that the bus holds a note, and trusted that no more are needed.
	noted, trusted bool
	// mine says that the note may be this owner's.
	mine bool
}

type note struct {
	Owner string `json:"owner"`
	// Streak is the same in the notes of owners that followed one another with no checkpoint.
	Streak string `json:"streak,omitzero"`
	// First and Last are the offsets of the batch.
	First int64 `json:"first"`
	Last  int64 `json:"last"`
	// Suspect is the record in hand, and Crashes how many it has to its name if this note is found.
	Suspect int64 `json:"suspect"`
	Crashes int   `json:"crashes"`
}

func (w *crashWatch) open(ctx context.Context, store *bus.States, owner string) (err error) {
	w.store, w.owner = store, owner
	if w.stored, err = store.Load(ctx, crashKey); err != nil && !errors.Is(err, bus.ErrCorrupt) {
		return err
	}
	w.noted = len(w.stored.Value) > 0
	if json.Unmarshal(w.stored.Value, &w.found) != nil || w.found.Owner == owner {
		w.found = note{Last: -1}
	}
	w.streak = cmp.Or(w.found.Streak, rand.Text())
	return nil
}

func (w *crashWatch) write(ctx context.Context, n *note) error {
	w.stored.Offset++
	if w.stored.Value, w.noted = nil, n != nil; n != nil {
		n.Owner, n.Streak, w.mine = w.owner, w.streak, true
		w.stored.Value, _ = json.Marshal(n)
	}
	err := w.store.Save(ctx, w.stored)
	w.mine = w.mine && (w.noted || err != nil)
	return err
}

// passed ends the watch once a checkpoint is past all that was under suspicion.
func (w *crashWatch) passed(ctx context.Context, offset int64) error {
	if w.trusted = offset >= w.found.Last; w.trusted && w.noted {
		return w.write(ctx, nil)
	}
	return nil
}

// takeWatched is take, with the notes that a crash would be traced by.
func (p *partition[In, S]) takeWatched(ctx context.Context, records []bus.Record) error {
	w := &p.watch
	// What lies before the suspect, or its batch, was survived.
	n := 0
	for n < len(records) && records[n].Offset < max(w.found.First, w.found.Suspect) {
		n++
	}
	if err := p.take(ctx, records[:n]); err != nil {
		return err
	}
	records, n = records[n:], 0
	for n < len(records) && records[n].Offset <= w.found.Last {
		n++
	}
	if n > 0 {
		if err := p.takeSingly(ctx, records[:n]); err != nil {
			return err
		}
	}
	if records = records[n:]; len(records) == 0 {
		return nil
	}
	if !w.trusted {
		if err := w.write(ctx, &note{First: records[0].Offset, Last: records[len(records)-1].Offset}); err != nil {
			return err
		}
	}
	return p.take(ctx, records)
}

func (p *partition[In, S]) takeSingly(ctx context.Context, records []bus.Record) (err error) {
	w := &p.watch
	p.careful.Lock()
	defer p.careful.Unlock()
	for i, r := range records {
		crashes := 1 // of its batch
		if r.Offset == w.found.Suspect {
			crashes = max(crashes, w.found.Crashes)
		}
		if crashes >= maxCrashes {
			survivors, err := p.bus.Table(ctx, survivorsTable)
			if err != nil {
				return err
			}
			if streak, _ := survivors.Get(p.survivorKey()); string(streak) == w.streak {
				crashes, w.streak = 0, rand.Text()
			}
		}
		if crashes >= maxCrashes {
			err = p.setAside(ctx, r, crashed, fmt.Errorf("a process died %d times while it held this record", crashes))
		} else if err = w.write(ctx, &note{First: r.Offset, Last: w.found.Last, Suspect: r.Offset, Crashes: crashes + 1}); err == nil {
			err = p.take(ctx, records[i:i+1])
		}
		if err != nil {
			return err
		}
	}
	// The last record is cleared before another partition's suspect may run.
	return w.write(ctx, &note{First: p.offset + 1, Last: w.found.Last})
}

func (p *partition[In, S]) survivorKey() string { return fmt.Sprint(p.Name, " ", p.claim.Partition) }

// reportSurvival keeps trying, since it is often the broker's failure that took the partition away.
func (r *runner[In, S]) reportSurvival(ctx context.Context, key, streak string) {
	for {
		survivors, err := r.bus.Table(ctx, survivorsTable)
		if err == nil {
			err = survivors.Put(ctx, key, []byte(streak))
		}
		if err == nil || !pause.For(ctx, time.Second) {
			return
		}
	}
}
