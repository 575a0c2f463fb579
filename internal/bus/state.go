package bus

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/zeebo/xxh3"

	"github.com/chainwatch/chainwatch/internal/bus/broker"
)

// The first byte of a saved state says what follows.
const (
	stateWhole = 1 // an S2 block
	stateParts = 2 // the hash of the block, and the number of parts it was cut into
)

// ErrCorrupt says that a saved state cannot be read, now or later. The State
// that comes with it is empty, and may be saved in its place.
var ErrCorrupt = errors.New("the saved state is damaged")

// ErrNewer says that a saved state is whole, but beyond this build. It must stay as it is.
var ErrNewer = errors.New("a newer release of chainwatch saved this state")

// State is what a group remembers of one key, as of an offset.
type State struct {
	// Value is nil for a key that was never saved, or has expired.
	Value []byte
	// Offset is that of the last record that Value reflects, or -1.
	Offset int64

	saved broker.Saved
	// parts names the pieces of a large stored value, which go when it is replaced.
	parts []string
}

// States holds a group's states for one partition. Of all that any owner saves
// under a key, the one with the furthest offset stays, so a former owner that
// wakes up cannot take a key back in time. Calls on different keys may overlap.
type States struct {
	store   broker.Store
	holding *holding
}

// States opens the partition's states. One that is not saved for ttl expires, unless ttl is 0.
func (c *Claim) States(ctx context.Context, ttl time.Duration) (*States, error) {
	b := c.bus
	log := broker.Log{Name: "state-" + c.group.Name, Partitions: b.Partitions(c.group.Topic), MaxAge: ttl, Compact: true}
	if err := b.ensure(ctx, log); err != nil {
		return nil, err
	}
	store, err := b.broker.OpenStore(ctx, log, c.Partition, c.Epoch)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", log.Name, err)
	}
	return &States{store, c.holding}, nil
}

// StateName is what a key's state is saved under. Keys are hostile text, and one must not be able to collide with another tenant's.
func StateName(key string) string {
	sum := sha256.Sum256([]byte(key))
	return base64.RawURLEncoding.EncodeToString(sum[:18])
}

// Names lists the partition's states.
func (s *States) Names(ctx context.Context) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	names, err := s.store.Keys(ctx)
	if err != nil {
		return nil, fmt.Errorf("list states: %w", err)
	}
	isPart := func(name string) bool { return strings.Contains(name, "=") }
	return slices.DeleteFunc(names, isPart), nil
}

// Load returns a key's state. To change it, set its fields and pass it to Save.
func (s *States) Load(ctx context.Context, key string) (*State, error) {
	return s.LoadNamed(ctx, StateName(key))
}

// LoadNamed is Load by a StateName.
func (s *States) LoadNamed(ctx context.Context, name string) (*State, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	saved, err := s.store.Load(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("load state: %w", err)
	}
	head := saved.Value
	saved.Value = nil
	state := &State{Offset: -1, saved: saved}
	if len(head) == 0 {
		return state, nil
	}
	block := head[1:]
	if head[0] == stateParts && len(head) == 11 {
		state.parts, block = partKeys(saved, head), nil
		for _, key := range state.parts {
			part, err := s.store.Load(ctx, key)
			if err != nil {
				return nil, fmt.Errorf("load state: %w", err)
			}
			if part.Value == nil {
				if now, err := s.store.Load(ctx, saved.Key); err != nil || now.Offset != saved.Offset {
					return nil, errors.New("load state: a former owner replaced it meanwhile")
				}
				return state, ErrCorrupt
			}
			block = append(block, part.Value...)
		}
	} else if head[0] > stateParts {
		return nil, fmt.Errorf("%w: it is in format %d", ErrNewer, head[0])
	} else if head[0] != stateWhole {
		return state, ErrCorrupt
	}
	if state.Value, err = s2.Decode(nil, block); err != nil {
		return state, ErrCorrupt
	}
	state.Offset = saved.Offset
	return state, nil
}

// Save makes the states durable, in no order, and then clears each Value to free its memory.
func (s *States) Save(ctx context.Context, states ...*State) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var parts, heads []*broker.Saved
	var stale []string
	for _, state := range states {
		old := state.parts
		block := s2.Encode(nil, state.Value)
		state.saved.Offset, state.parts = state.Offset, nil
		if len(block) < broker.MaxBytes {
			state.saved.Value = append([]byte{stateWhole}, block...)
		} else {
			pieces := slices.Collect(slices.Chunk(block, broker.MaxBytes))
			head := binary.BigEndian.AppendUint64([]byte{stateParts}, xxh3.Hash(block))
			state.saved.Value = binary.BigEndian.AppendUint16(head, uint16(len(pieces)))
			state.parts = partKeys(state.saved, state.saved.Value)
			for i, key := range state.parts {
				parts = append(parts, &broker.Saved{Key: key, Value: pieces[i], Offset: state.Offset})
			}
		}
		if !slices.Equal(old, state.parts) {
			stale = append(stale, old...)
		}
		heads = append(heads, &state.saved)
	}
	for _, batch := range [][]*broker.Saved{parts, heads} {
		if err := s.store.Save(ctx, batch); err != nil {
			return fmt.Errorf("save state: %w", err)
		}
	}
	for _, state := range states {
		state.Value, state.saved.Value = nil, nil
		s.holding.step()
	}
	for _, key := range stale {
		_ = s.store.Delete(ctx, key) // What stays expires.
	}
	return nil
}

func partKeys(saved broker.Saved, head []byte) []string {
	keys := make([]string, binary.BigEndian.Uint16(head[9:]))
	for i := range keys {
		keys[i] = fmt.Sprintf("%s=%d=%x=%d", saved.Key, saved.Offset, head[1:9], i)
	}
	return keys
}
