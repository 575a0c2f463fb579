package bus

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/chainwatch/chainwatch/internal/bus/broker"
)

const (
	// ownedFor is how long a key stays its owner's after the last bid, which is written again after renewAfter.
	ownedFor   = 30 * 24 * time.Hour
	renewAfter = 24 * time.Hour
	// mostOwned bounds each process's copy, and ownersBytes the log that it reads at its start.
	mostOwned   = 500_000
	ownersBytes = 128 << 20

	// An entry is its version, the key's digest, the owner's name, the Unix time, and 1 if the owner is verified.
	bidVersion = 1
	bidBytes   = 1 + 16 + 8 + 8 + 1
)

// Owner is who a key belongs to.
type Owner struct {
	// Name is a digest.
	Name uint64
	// Verified says that the name was proved. A verified bid takes over a key that only claimed its name.
	Verified bool
}

// Bid asks for a key.
type Bid struct {
	Key   string
	Owner Owner
}

// Owners gives each key to the first who asked for it. Bids go into one log, which every process reads in the
// same order, so all agree without a lock. A key that is settled costs no exchange with the broker.
type Owners struct {
	bus  *Bus
	log  broker.Log
	most int

	mu   sync.RWMutex
	keys map[[16]byte]tenure
	// turn counts the bids that took effect, and swept is when expired ones were last dropped.
	turn  uint32
	swept int64
	// current is set once the copy has all that the log held at the start.
	current bool
	changed chan struct{}
}

type tenure struct {
	name     uint64
	at       int64
	turn     uint32
	verified bool
}

func (b *Bus) ownersLog() broker.Log {
	return broker.Log{Name: "owners" + singleSuffix, Partitions: 1, MaxAge: ownedFor, MaxBytes: min(cmp.Or(b.config.MaxBytes, ownersBytes), ownersBytes)}
}

// Owners starts a copy, which is kept until the bus closes.
func (b *Bus) Owners(ctx context.Context) (*Owners, error) {
	o := &Owners{bus: b, log: b.ownersLog(), most: mostOwned, keys: map[[16]byte]tenure{}, changed: make(chan struct{})}
	if err := b.ensure(ctx, o.log); err != nil {
		return nil, err
	}
	first, end, err := b.bounds(ctx, o.log, 0)
	if err != nil {
		return nil, err
	}
	o.current = first >= end
	current, changed := o.current, o.changed
	b.background(b.life, func(ctx context.Context) {
		b.follow(ctx, o.log, 0, first, o.apply, func(_, next int64) error {
			o.mu.Lock()
			defer o.mu.Unlock()
			close(o.changed)
			o.current, o.changed = o.current || next >= end, make(chan struct{})
			return nil
		})
	})
	// Only Known needs this wait. A log that has lost its end is never read to it, until the next bid.
	for patience := time.After(5 * time.Second); !current; {
		select {
		case <-changed:
		case <-patience:
			return o, nil
		}
		o.mu.RLock()
		current, changed = o.current, o.changed
		o.mu.RUnlock()
	}
	return o, nil
}

func digestOf(key string) [16]byte {
	sum := sha256.Sum256([]byte(key))
	return [16]byte(sum[:16])
}

func (t tenure) older(than time.Duration, now int64) bool { return now-t.at > int64(than/time.Second) }

// yields reports whether a bid would change a tenure. The zero one has long expired.
func (t tenure) yields(bid tenure) bool {
	if t.older(ownedFor, bid.at) {
		return true
	}
	if t.verified != bid.verified {
		return t.name == bid.name && bid.verified
	}
	return t.name == bid.name && t.older(renewAfter, bid.at)
}

func (o *Owners) apply(records []Record) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, r := range records {
		v := r.Value
		if len(v) != bidBytes || v[0] != bidVersion {
			continue
		}
		key := [16]byte(v[1:17])
		bid := tenure{name: binary.BigEndian.Uint64(v[17:]), at: int64(binary.BigEndian.Uint64(v[25:])), turn: o.turn, verified: v[33] == 1}
		if o.keys[key].yields(bid) {
			o.keys[key], o.turn = bid, o.turn+1
		}
		if len(o.keys) > o.most {
			o.shed()
		}
	}
	if now := time.Now().Unix(); now-o.swept > 3600 {
		maps.DeleteFunc(o.keys, func(_ [16]byte, t tenure) bool { return t.older(ownedFor, now) })
		o.swept = now
	}
}

// shed makes room at the cost of whoever holds most, so that a flood of keys pushes out only its own.
// Names that are not verified cost nothing to make up, and count as one.
func (o *Owners) shed() {
	holder := func(t tenure) uint64 {
		if t.verified {
			return t.name
		}
		return 0
	}
	counts, largest := map[uint64]int{}, uint64(0)
	for _, t := range o.keys {
		counts[holder(t)]++
	}
	for name, count := range counts {
		if cmp.Or(cmp.Compare(count, counts[largest]), cmp.Compare(name, largest)) > 0 {
			largest = name
		}
	}
	var ages []uint32
	for _, t := range o.keys {
		if holder(t) == largest {
			ages = append(ages, o.turn-t.turn)
		}
	}
	slices.Sort(ages)
	maps.DeleteFunc(o.keys, func(_ [16]byte, t tenure) bool { return holder(t) == largest && o.turn-t.turn >= ages[len(ages)/2] })
}

// Known returns a key's owner, as far as this process knows without asking.
func (o *Owners) Known(key string) (Owner, bool) {
	digest := digestOf(key)
	o.mu.RLock()
	defer o.mu.RUnlock()
	t := o.keys[digest]
	return Owner{t.name, t.verified}, !t.older(ownedFor, time.Now().Unix())
}

// Settle returns the owner of each bid's key, once the bids that could change one are durable and have been read.
func (o *Owners) Settle(ctx context.Context, bids []Bid) ([]Owner, error) {
	now, owners, open := time.Now().Unix(), make([]Owner, len(bids)), map[int][16]byte{}
	for i, bid := range bids {
		open[i] = digestOf(bid.Key)
	}
	look := func() <-chan struct{} {
		o.mu.RLock()
		defer o.mu.RUnlock()
		for i, key := range open {
			if t := o.keys[key]; o.current && !t.yields(tenure{name: bids[i].Owner.Name, at: now, verified: bids[i].Owner.Verified}) {
				owners[i] = Owner{t.name, t.verified}
				delete(open, i)
			}
		}
		return o.changed
	}
	changed := look()
	if len(open) == 0 {
		return owners, nil
	}
	var entries []broker.Entry
	for _, i := range slices.Sorted(maps.Keys(open)) {
		entries = append(entries, bidEntry(open[i], bids[i].Owner, now))
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := o.bus.appendAll(ctx, o.log, 0, entries); err != nil {
		return nil, fmt.Errorf("write to %s: %w", o.log.Name, err)
	}
	for ; len(open) > 0; changed = look() {
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, fmt.Errorf("read %s: %w", o.log.Name, ctx.Err())
		}
	}
	return owners, nil
}

func bidEntry(key [16]byte, owner Owner, at int64) broker.Entry {
	value := append(append(make([]byte, 0, bidBytes), bidVersion), key[:]...)
	value = append(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(value, owner.Name), uint64(at)), 0)
	if owner.Verified {
		value[bidBytes-1] = 1
	}
	return broker.Entry{Value: value}
}
