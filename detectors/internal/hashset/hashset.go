// Package hashset is a bounded set of 64-bit hashes that forgets its oldest members.
package hashset

import (
	"cmp"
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
func (s *Set) Add(h uint64, limit int) { s.add(h, limit, 0) }

func (s *Set) add(h uint64, limit int, ignored uint64) {
	if s.newer.find(h, ignored) != 0 {
		return
	}
	if s.newer.count >= limit {
		s.older, s.newer = s.newer, table{}
	}
	s.newer.add(h, ignored)
}

// Has reports whether h is in the set.
func (s *Set) Has(h uint64) bool { return s.newer.find(h, 0) != 0 || s.older.find(h, 0) != 0 }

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
func (s *Set) UnmarshalText(text []byte) error { return s.unmarshal(text, 0) }

func (s *Set) unmarshal(text []byte, ignored uint64) error {
	packed, err := base64.RawStdEncoding.AppendDecode(nil, text)
	if err != nil || len(packed) < 8 || len(packed)%8 != 0 {
		return errors.New("damaged hash set")
	}
	*s = Set{}
	newer := binary.LittleEndian.Uint64(packed)
	for i := uint64(0); len(packed) > 8; i++ {
		packed = packed[8:]
		if h := binary.LittleEndian.Uint64(packed); i < newer {
			s.newer.add(h, ignored)
		} else {
			s.older.add(h, ignored)
		}
	}
	return nil
}

// First is a Set that remembers the first value given with each key. Both are hashes, and share a member's 64 bits.
type First struct{ set Set }

const valueBits = 1<<24 - 1

// Keep stores the value if the key is new, and reports whether it is the key's first.
func (f *First) Keep(key, value uint64, limit int) bool {
	member := key&^valueBits | value&valueBits
	first := cmp.Or(f.set.newer.find(member, valueBits), f.set.older.find(member, valueBits), member)
	f.set.add(first, limit, valueBits)
	return first == member
}

// IsZero reports whether there is no key.
func (f *First) IsZero() bool { return f.set.IsZero() }

// MarshalText packs the keys with their values.
func (f *First) MarshalText() ([]byte, error) { return f.set.MarshalText() }

// UnmarshalText reads what MarshalText wrote.
func (f *First) UnmarshalText(text []byte) error { return f.set.unmarshal(text, valueBits) }

// table uses open addressing, which takes a third of a map's memory. Zero marks a free slot.
// Members that differ only in the ignored bits count as one.
type table struct {
	slots []uint64
	count int
}

func (t *table) slot(h, ignored uint64) *uint64 {
	mask := uint64(len(t.slots) - 1)
	for i := (h &^ ignored) * 0x9e3779b97f4a7c15 >> 40 & mask; ; i = (i + 1) & mask {
		if (t.slots[i]^h)&^ignored == 0 || t.slots[i] == 0 {
			return &t.slots[i]
		}
	}
}

// find returns the member, or zero.
func (t *table) find(h, ignored uint64) uint64 {
	if t.count == 0 {
		return 0
	}
	return *t.slot(max(h, 1), ignored)
}

func (t *table) add(h, ignored uint64) {
	if 4*t.count >= 3*len(t.slots) {
		old := t.slots
		t.slots = make([]uint64, max(16, 2*len(old)))
		for _, member := range old {
			if member != 0 {
				*t.slot(member, ignored) = member
			}
		}
	}
	if slot := t.slot(max(h, 1), ignored); *slot == 0 {
		*slot = max(h, 1)
		t.count++
	}
}
