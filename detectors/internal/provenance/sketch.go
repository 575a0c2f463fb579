package provenance

import (
	"encoding/binary"
	"slices"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/hashset"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
)

const (
	// sketchesKept is the number of results whose data is followed into later calls.
	sketchesKept = 10
	sampleSize   = 24
	// runLength is the number of words in a row that count as copied text.
	runLength = 4
)

// sketch stands for the data of one result: a sample of its values, and of its secrets and runs of text.
type sketch struct {
	Index  int    `json:"index"`
	Values []byte `json:"values,omitzero"`
	Copies []byte `json:"copies,omitzero"`
}

// sample keeps the smallest hashes that it is given, which is a fair sample whatever the length of the text.
type sample struct {
	marks [sampleSize]uint32
	count int
}

func (s *sample) add(mark uint32) {
	if s.count < sampleSize || mark < s.marks[sampleSize-1] {
		s.insert(mark)
	}
}

func (s *sample) insert(mark uint32) {
	if i, found := slices.BinarySearch(s.marks[:s.count], mark); !found {
		s.count = min(s.count+1, sampleSize)
		copy(s.marks[i+1:s.count], s.marks[i:])
		s.marks[i] = mark
	}
}

func pack(marks []uint32) []byte {
	packed := slices.Grow([]byte(nil), 4*len(marks))
	for _, mark := range marks {
		packed = binary.LittleEndian.AppendUint32(packed, mark)
	}
	return packed
}

func markOf(key uint64) uint32 { return uint32(key * 0x9e3779b97f4a7c15 >> 32) }

// run hashes the latest words.
type run struct {
	hash  uint64
	count int
}

func (r *run) next(t *words.Token) (uint32, bool) {
	key := t.Key
	if t.Kind == words.Secret {
		key = 0 // A fingerprint depends on the redactor's key, and the sample must not.
	}
	r.hash, r.count = r.hash<<(64/runLength)|key*0x9e3779b97f4a7c15>>(64-64/runLength), r.count+1
	return markOf(r.hash), r.count >= runLength
}

type sketcher struct {
	// everyWord is set for credentials, of which any part matters.
	everyWord    bool
	run          run
	values, runs sample
	secrets      []uint32
}

func (k *sketcher) add(s *words.Sentence) {
	for i := range s.Tokens {
		t := &s.Tokens[i]
		if mark, whole := k.run.next(t); whole {
			k.runs.add(mark)
		}
		switch {
		case t.Kind == words.Secret || k.everyWord && t.Kind >= words.Name && t.End-t.Start >= 8 && !t.Kind.Destination():
			if len(k.secrets) < sampleSize {
				k.secrets = append(k.secrets, markOf(t.Key))
			}
		case t.Kind.Value():
			k.values.add(markOf(t.Key))
		}
	}
}

func (k *sketcher) sketch(index int) sketch {
	return sketch{Index: index, Values: pack(k.values.marks[:k.values.count]), Copies: pack(append(k.secrets, k.runs.marks[:k.runs.count]...))}
}

func (s *State) keepSketch(k sketch) {
	if k.Values != nil || k.Copies != nil {
		s.Sketches = append(slices.Delete(s.Sketches, 0, max(0, len(s.Sketches)+1-sketchesKept)), k)
	}
}

// carried lists the results whose data is among the marks of a call's arguments.
func (s *State) carried(marks *hashset.Set) []analysis.Carried {
	holds := func(packed []byte) bool {
		for ; len(packed) >= 4; packed = packed[4:] {
			if marks.Has(uint64(binary.LittleEndian.Uint32(packed))) {
				return true
			}
		}
		return false
	}
	var list []analysis.Carried
	for _, k := range s.Sketches {
		if copied := holds(k.Copies); copied || holds(k.Values) {
			list = append(list, analysis.Carried{From: k.Index, Copied: copied})
		}
	}
	return list
}
