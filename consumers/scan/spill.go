package scan

import (
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"os"
)

const (
	spillBuckets = 1 << 17
	spillBuffer  = 256 << 10
	// A record starts with the place of the one before it in its bucket, its key's hash, its key's length and its value's.
	spillHead = 4 * 8
)

// spill is a map in a temporary file, with fixed memory however many keys it has.
// Records are appended, and each is chained to the previous one of its bucket. The zero value is empty.
type spill struct {
	seed maphash.Seed
	// latest has, for each bucket, the place of its last record plus one.
	latest  []uint64
	file    *os.File
	written uint64
	buffer  []byte
}

func (s *spill) put(key string, value []byte) error {
	if s.latest == nil {
		s.seed, s.latest = maphash.MakeSeed(), make([]uint64, spillBuckets)
	}
	hash := maphash.String(s.seed, key)
	latest := &s.latest[hash%spillBuckets]
	head, _ := binary.Append(nil, binary.LittleEndian, [...]uint64{*latest, hash, uint64(len(key)), uint64(len(value))})
	place, err := s.append(head, []byte(key), value)
	*latest = place + 1
	return err
}

// append adds bytes under no key, and returns the place from which to read them.
func (s *spill) append(parts ...[]byte) (place uint64, _ error) {
	place = s.written + uint64(len(s.buffer))
	for _, part := range parts {
		s.buffer = append(s.buffer, part...)
	}
	if len(s.buffer) < spillBuffer {
		return place, nil
	}
	if err := s.flush(); err != nil {
		return 0, fmt.Errorf("cannot set sessions aside; point TMPDIR at a folder with room: %w", err)
	}
	return place, nil
}

func (s *spill) flush() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "chainwatch-scan-"); err != nil {
			return err
		}
		// Where an open file can be removed, even a kill leaves nothing behind.
		_ = os.Remove(s.file.Name())
	}
	_, err = s.file.Write(s.buffer)
	s.written, s.buffer = s.written+uint64(len(s.buffer)), s.buffer[:0]
	return err
}

// get returns the key's latest value, or nil.
func (s *spill) get(key string) ([]byte, error) {
	if s.latest == nil {
		return nil, nil
	}
	hash := maphash.String(s.seed, key)
	for place := s.latest[hash%spillBuckets]; place != 0; {
		head, err := s.read(place-1, spillHead)
		if err != nil {
			return nil, err
		}
		number := func(i int) uint64 { return binary.LittleEndian.Uint64(head[8*i:]) }
		if number(1) == hash {
			record, err := s.read(place-1+spillHead, number(2)+number(3))
			if err != nil {
				return nil, err
			}
			if string(record[:number(2)]) == key {
				return record[number(2):], nil
			}
		}
		place = number(0)
	}
	return nil, nil
}

func (s *spill) read(place, size uint64) ([]byte, error) {
	data := make([]byte, size)
	if place >= s.written {
		copy(data, s.buffer[place-s.written:])
		return data, nil
	}
	_, err := s.file.ReadAt(data, int64(place))
	return data, err
}

func (s *spill) close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}
