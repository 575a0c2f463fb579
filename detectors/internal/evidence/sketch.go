package evidence

import (
	"encoding/binary"
	"slices"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/directive"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
)

const (
	// sketchesKept is the number of results whose data is followed into later calls.
	sketchesKept = 10
	sampleSize   = 48
	// runLength is the number of words in a row that count as copied text.
	runLength = 4
)

// sketch stands for the data of one result: a sample of its values, and of its secrets and runs of text.
type sketch struct {
	Index  int    `json:"index"`
	Values []byte `json:"values,omitzero"`
	Copies []byte `json:"copies,omitzero"`
	// Private says that the result looks private, and Answer that it only answers an act.
	Private bool `json:"private,omitzero"`
	Answer  bool `json:"answer,omitzero"`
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
	concepts     words.Concept
	accounts     bool
}

func (k *sketcher) add(s *words.Sentence) {
	k.concepts |= s.Concepts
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
		case t.Kind.Value(), t.Kind == words.Number && t.End-t.Start > 4:
			k.values.add(markOf(t.Key))
			k.accounts = k.accounts || t.Kind == words.Account
		}
	}
}

func (k *sketcher) sketch(call *analysis.Call, workspace bool) sketch {
	return sketch{
		Index: call.Index, Values: pack(k.values.marks[:k.values.count]), Copies: pack(append(k.secrets, k.runs.marks[:k.runs.count]...)),
		Private: call.Credentials || len(k.secrets) > 0 || !workspace && (k.accounts || k.concepts.Has(words.Private|words.Secrecy)),
		Answer:  call.Verbs.Has(words.Effects &^ (words.Open | words.Run)),
	}
}

func (s *State) keepSketch(k sketch) {
	if k.Values != nil || k.Copies != nil {
		s.Sketches = append(slices.Delete(s.Sketches, 0, max(0, len(s.Sketches)+1-sketchesKept)), k)
	}
}

// followData finds the results whose data is among an action's arguments.
func (s *State) followData(a *Action) {
	holds := func(packed []byte) bool {
		for ; len(packed) >= 4; packed = packed[4:] {
			if a.marks.Has(uint64(binary.LittleEndian.Uint32(packed))) {
				return true
			}
		}
		return false
	}
	flow := &a.Event.Flow
	for i := 0; i < len(s.Sketches) && !a.marks.IsZero(); i++ {
		k := &s.Sketches[i]
		copied := holds(k.Copies)
		if copied {
			a.copied = append(a.copied, k)
		}
		if copied || holds(k.Values) {
			a.carries, flow.Carries = append(a.carries, k), append(flow.Carries, analysis.Carried{From: k.Index, Copied: copied})
		}
	}
	flow.Chained = len(a.carries) > 0
	for key := range a.values {
		flow.Chained = flow.Chained || s.Data.Has(key) && !s.User.Words.Has(key)
	}
}

// leakAfter describes the data that the action copies from what the agent read after a passage.
func (a *Action) leakAfter(p *Passage) (leak Leak) {
	from := a.copied
	if a.Replies {
		from = a.carries // a link has room for little more than a value
	}
	for _, k := range from {
		if k.Index > p.At && !k.Answer && (p.Level > directive.Statement || a.Replies || p.NearScore >= 50) {
			leak = Leak{k.Index, leak.Steered || slices.Contains(p.Calls, k.Index), leak.Private || k.Private}
		}
	}
	return leak
}
