package redact

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"
)

const (
	// shortestRemembered keeps short values, which occur by chance, from being taken for the secret.
	shortestRemembered = 8
	mostRemembered     = 256
	// mostAlike bounds the secrets that start alike, and with it the work at one position of a text.
	mostAlike     = 8
	memoryVersion = 1
)

// Memory lets a secret that a session showed with its label be recognised
// without it. It holds keyed hashes, never a secret. The zero value is ready to use.
type Memory struct {
	// secrets is replaced on each change, so a copy of a Memory is independent.
	secrets []knownSecret
}

type knownSecret struct {
	Kind        string `json:"kind"`
	Fingerprint string `json:"fingerprint"`
	Length      int    `json:"length"`
	// Head and Check are short hashes of the first bytes and of all, which spare computing the fingerprint.
	Head  uint16 `json:"head"`
	Check uint16 `json:"check"`
}

type storedMemory struct {
	V       int           `json:"v"`
	Secrets []knownSecret `json:"secrets"`
}

// Empty reports whether there is nothing to keep.
func (m *Memory) Empty() bool { return len(m.secrets) == 0 }

// MarshalBinary returns the memory in a form that only the same key can use.
func (m *Memory) MarshalBinary() ([]byte, error) {
	return json.Marshal(storedMemory{memoryVersion, m.secrets})
}

// UnmarshalBinary restores a memory.
func (m *Memory) UnmarshalBinary(data []byte) error {
	var stored storedMemory
	if err := json.Unmarshal(data, &stored); err != nil {
		return fmt.Errorf("redaction memory: %w", err)
	}
	if stored.V != memoryVersion {
		return fmt.Errorf("redaction memory has version %d, want %d", stored.V, memoryVersion)
	}
	m.secrets = slices.DeleteFunc(stored.Secrets, func(s knownSecret) bool { return s.Length < shortestRemembered || s.Length > longestValue })
	return nil
}

func (m *Memory) add(secret knownSecret) bool {
	alike := 0
	for _, s := range m.secrets {
		if s.Head == secret.Head {
			if alike++; s.Fingerprint == secret.Fingerprint || alike == mostAlike {
				return false
			}
		}
	}
	kept := m.secrets
	if len(kept) >= mostRemembered {
		// The first half stays, so that a flood of made-up secrets cannot push out the real ones.
		m.secrets = slices.Concat(kept[:mostRemembered/2], kept[mostRemembered/2+1:], []knownSecret{secret})
		return true
	}
	m.secrets = append(slices.Clip(kept), secret)
	return true
}

// learn returns the span of a secret that has no shape, and remembers it unless it could be a word or a number,
// or a host, which it would then hide in every address.
func (f *finder) learn(kind, secret string, start, end int) span {
	s := f.secret(kind, secret, start, end)
	if len(secret) >= shortestRemembered && distinctive(secret) && !hostName(secret) && f.added < mostRemembered && f.spend(len(f.memory.secrets)) &&
		f.memory.add(knownSecret{kind, s.markers[0].Fingerprint, len(secret), f.head(secret), f.check(secret)}) {
		f.added++
		f.spend(costRemember)
	}
	return s
}

func (r *Redactor) head(text string) uint16 {
	_ = text[7]
	first := uint64(text[0]) | uint64(text[1])<<8 | uint64(text[2])<<16 | uint64(text[3])<<24 |
		uint64(text[4])<<32 | uint64(text[5])<<40 | uint64(text[6])<<48 | uint64(text[7])<<56
	return uint16(first * r.seed >> 48)
}

func (r *Redactor) check(text string) uint16 { return uint16(xxh3.HashStringSeed(text, r.seed)) }

// remembered finds the session's secrets wherever they stand.
func (f *finder) remembered(spans []span, text string) []span {
	if f.memory.Empty() || !f.spend(costPass+2*len(f.memory.secrets)+2*len(text)) {
		return spans
	}
	var heads [1 << 16 / 64]uint64
	for _, s := range f.memory.secrets {
		heads[s.Head/64] |= 1 << (s.Head % 64)
	}
	for i := 0; i+shortestRemembered <= len(text); i++ {
		head := f.head(text[i:])
		if heads[head/64]&(1<<(head%64)) == 0 {
			continue
		}
		if !f.spend(costWord + len(f.memory.secrets)) {
			break
		}
		for j := range f.memory.secrets {
			s := &f.memory.secrets[j]
			end := i + s.Length
			if s.Head == head && end <= len(text) && f.spend(costWord+s.Length/8) && f.check(text[i:end]) == s.Check && f.fingerprint(text[i:end]) == s.Fingerprint {
				spans = append(spans, marked(Marker{Kind: s.Kind, Fingerprint: s.Fingerprint}, i, end))
			}
		}
	}
	return spans
}
