// Package redact replaces each secret with a marker that holds its kind and a
// keyed fingerprint, so that detectors can follow a secret that nobody stores.
//
// It finds secrets by their shape, their label or their place in a command or a
// line; inside base64, hex and URL encoding; behind invisible or look-alike
// characters; and bare once the session has shown them. It takes as little as it
// can, because whatever it removes is hidden from the detectors. Redacting twice
// changes nothing, also under another key.
//
// The search has a budget in proportion to the input. What it cannot finish is masked.
package redact

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"maps"
	"sync"

	"github.com/chainwatch/chainwatch/internal/work"
	"github.com/chainwatch/chainwatch/schemas"
)

// rememberedSessions bounds each of a Redactor's two generations of memories.
const rememberedSessions = 8192

// Redactor redacts under one key. It is safe for concurrent use.
type Redactor struct {
	key  []byte
	seed uint64

	mu sync.Mutex
	// Only sessions that have shown a labelled secret have an entry. When recent is full, older is dropped.
	recent, older map[sessionKey]Memory
}

type sessionKey struct{ tenant, session string }

// New returns a redactor. The key should be 32 random bytes and stay private:
// whoever has it can test guesses at a password against its fingerprint.
func New(key []byte) *Redactor {
	r := &Redactor{key: bytes.Clone(key), recent: map[sessionKey]Memory{}}
	r.seed = binary.LittleEndian.Uint64(sum(hmac.New(sha256.New, r.key), nil, "", "seed")) | 1
	return r
}

// sum signs a tenant's secret. It overwrites buffer.
func sum(mac hash.Hash, buffer []byte, tenant, secret string) []byte {
	mac.Reset()
	buffer = append(append(binary.AppendUvarint(buffer[:0], uint64(len(tenant))), tenant...), secret...)
	mac.Write(buffer)
	return mac.Sum(buffer[:0])
}

// Event redacts an event in place. The redactor itself remembers the secrets of
// recent sessions, so give it each session's events in order.
func (r *Redactor) Event(e *schemas.Event) {
	key := sessionKey{tenantOf(e.Tenant), e.Session}
	r.mu.Lock()
	memory, fresh := r.recent[key]
	if !fresh {
		memory = r.older[key]
	}
	r.mu.Unlock()

	if learnt := r.EventWith(&memory, e); !learnt && (fresh || memory.Empty()) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, secret := range r.recent[key].secrets {
		memory.add(secret)
	}
	if len(r.recent) >= rememberedSessions {
		r.recent, r.older = map[sessionKey]Memory{}, r.recent
	}
	r.recent[key] = memory
}

// EventWith is Event for a caller that keeps the session's memory, as a hook
// must between its runs. It reports whether the memory changed.
// The event's slices and maps are replaced, never written to.
func (r *Redactor) EventWith(memory *Memory, e *schemas.Event) (learnt bool) {
	return r.eventWithin(budgetFor(contentSize(e)), memory, e)
}

func (r *Redactor) eventWithin(budget *work.Budget, memory *Memory, e *schemas.Event) (learnt bool) {
	r.ids(e)
	f := finder{Redactor: r, tenant: tenantOf(e.Tenant), memory: memory, budget: budget}
	f.complete(func() { f.event(e) })
	if f.stopped() {
		attrs := map[string]string{}
		if len(e.Attrs) > 0 {
			attrs = maps.Clone(e.Attrs)
		}
		if attrs[MaskedAttr] = "too costly to search for secrets"; f.failed {
			attrs[MaskedAttr] = "the search for secrets failed"
		}
		e.Attrs, e.Truncated = attrs, true
	}
	return f.added > 0
}

// Text redacts any text, such as a line that could not be parsed.
func (r *Redactor) Text(tenant, text string) string {
	f := finder{Redactor: r, tenant: tenantOf(tenant), memory: &Memory{}, budget: budgetFor(len(text))}
	f.complete(func() { text = f.text(text) })
	return text
}

// Fingerprint returns what the marker of a secret would end with, whether or not it looks like one.
func (r *Redactor) Fingerprint(tenant, secret string) string {
	f := finder{Redactor: r, tenant: tenantOf(tenant), budget: budgetFor(len(secret))}
	return f.fingerprint(secret)
}

// complete runs a redaction, and once more if it learnt a secret, which the input may also hold bare.
// After a panic it runs with the search turned off, which masks the input.
func (f *finder) complete(redact func()) {
	if !f.survives(redact) || f.added > 0 && !f.survives(redact) {
		f.failed, f.budget = true, work.New(0)
		f.spend(1)
		redact()
	}
}

// survives drops the value of a panic, which may quote a secret.
func (f *finder) survives(do func()) (ok bool) {
	defer func() { ok = recover() == nil }()
	do()
	return
}

func tenantOf(name string) string { return cmp.Or(name, schemas.DefaultTenant) }
