// Package hashset is a bounded set of 64-bit hashes that forgets its oldest members.
package hashset

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"slices"
)

// Set holds two generations. When the newer is full the older is dropped, so
// the latest limit members are always there and memory is bounded.
// The zero value is empty.
type Set struct {
	newer, older table
}

// Add puts h into the set, which keeps at least its latest limit members.
func (s *Set) Add(h uint64, limit int) {
	if s.newer.has(h) {
		return
	}
	if s.newer.count >= limit {
		s.older, s.newer = s.newer, table{}
	}
	s.newer.add(h)
}

// Has reports whether h is in the set.
func (s *Set) Has(h uint64) bool { return s.newer.has(h) || s.older.has(h) }

// IsZero reports whether the set is empty.
func (s *Set) IsZero() bool { return s.newer.count == 0 }

// MarshalText packs the members, sorted so that equal sets give equal text.
func (s *Set) MarshalText() ([]byte, error) {
	packed := binary.LittleEndian.AppendUint64(nil, uint64(s.newer.count))
	for _, t := range []table{s.newer, s.older} {
		members := slices.DeleteFunc(slices.Clone(t.slots), func(h uint64) bool { return h == 0 })
		slices.Sort(members)
		for _, h := range members {
			packed = binary.LittleEndian.AppendUint64(packed, h)
		}
	}
	return base64.RawStdEncoding.AppendEncode(nil, packed), nil
}

// UnmarshalText reads what MarshalText wrote.
func (s *Set) UnmarshalText(text []byte) error {
	packed, err := base64.RawStdEncoding.AppendDecode(nil, text)
	if err != nil || len(packed) < 8 || len(packed)%8 != 0 {
		return errors.New("damaged hash set")
	}
	*s = Set{}
	newer := binary.LittleEndian.Uint64(packed)
	for i := uint64(0); len(packed) > 8; i++ {
		packed = packed[8:]
		if h := binary.LittleEndian.Uint64(packed); i < newer {
			s.newer.add(h)
		} else {
			s.older.add(h)
		}
	}
	return nil
}

// table uses open addressing, which takes a third of a map's memory. Zero marks a free slot.
type table struct {
	slots []uint64
	count int
}

func (t *table) slot(h uint64) *uint64 {
	mask := uint64(len(t.slots) - 1)
	for i := h * 0x9e3779b97f4a7c15 >> 32 & mask; ; i = (i + 1) & mask {
		if t.slots[i] == h || t.slots[i] == 0 {
			return &t.slots[i]
		}
	}
}

func (t *table) has(h uint64) bool { return t.count > 0 && *t.slot(max(h, 1)) != 0 }

func (t *table) add(h uint64) {
	if 4*t.count >= 3*len(t.slots) {
		old := t.slots
		t.slots = make([]uint64, max(16, 2*len(old)))
		for _, member := range old {
			if member != 0 {
				*t.slot(member) = member
			}
		}
	}
	if slot := t.slot(max(h, 1)); *slot == 0 {
		*slot = max(h, 1)
		t.count++
	}
}
