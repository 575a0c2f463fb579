// Package sieve finds the few places in a text that deserve a closer look, 64 bytes at a time.
// Several scanners read every byte of every event, and with a loop each they would cost more than the detectors.
package sieve

const (
	// Block is the number of places that are tested at once.
	Block = 64
	// longest is the number of bytes that are compared at each place, at most.
	longest = 4
)

// sieve sorts what it looks for into eight buckets, with a bit each. A place passes if there is
// a bucket that accepts each of the bytes from there on, by its low half and by its high half.
type sieve struct {
	halves [longest]struct{ low, high [16]byte }
	width  int
	// whole holds the same for whole bytes, with the first byte's buckets lowest.
	whole [256]uint32
}

func (s *sieve) accept(bucket, offset int, c byte) {
	s.halves[offset].low[c&15] |= 1 << bucket
	s.halves[offset].high[c>>4] |= 1 << bucket
}

func (s *sieve) finish() {
	for c := range s.whole {
		for offset, h := range s.halves[:s.width] {
			s.whole[c] |= uint32(h.low[c&15]&h.high[c>>4]) << (8 * offset)
		}
	}
}

// passes has a bit for each of the Block places from at on, the first lowest.
func (s *sieve) passes(text string, at int) uint64 {
	if !vectors {
		return s.plain(text[at:])
	}
	if len(text)-at >= Block+longest {
		return vector(s, text[at:])
	}
	return s.vectorPadded(text[at:])
}

// plain is for processors without the vector version, and is what that is tested against.
func (s *sieve) plain(text string) (places uint64) {
	var alive uint32
	last := 8 * (s.width - 1) & 31
	for i := range min(len(text), Block) + s.width - 1 {
		var c byte
		if i < len(text) {
			c = text[i]
		}
		if alive = (alive<<8 | 0xff) & s.whole[c]; alive>>last != 0 {
			places |= 1 << (i + 1 - s.width)
		}
	}
	return places
}
