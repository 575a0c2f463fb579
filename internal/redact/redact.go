// Package redact replaces each secret with a marker that holds its kind and a
// keyed fingerprint, so that detectors can follow a secret that nobody stores.
//
// It finds secrets by their shape, by their label, inside base64, hex and URL
// encoding, behind invisible or look-alike characters, and bare once the session has shown them with a label. It takes as
// little as it can, because whatever it removes is hidden from the detectors.
// Redacting twice changes nothing, also under another key.
package redact

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"sync"
	"unsafe"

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
	r.seed = binary.LittleEndian.Uint64(r.sum("", "seed")) | 1
	return r
}

func (r *Redactor) sum(tenant, secret string) []byte {
	mac := hmac.New(sha256.New, r.key)
	mac.Write(append(append(binary.AppendUvarint(nil, uint64(len(tenant))), tenant...), secret...))
	return mac.Sum(nil)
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
	f := finder{Redactor: r, tenant: tenantOf(e.Tenant), memory: memory}
	f.event(e)
	if learnt = f.learnt; learnt {
		// The event may also hold the new secret bare.
		f.event(e)
	}
	return learnt
}

// Text redacts any text, such as a line that could not be parsed.
func (r *Redactor) Text(tenant, text string) string {
	f := finder{Redactor: r, tenant: tenantOf(tenant), memory: &Memory{}}
	if text, _ = f.redact(text, 0); f.learnt {
		text, _ = f.redact(text, 0)
	}
	return text
}

func tenantOf(name string) string { return cmp.Or(name, schemas.DefaultTenant) }

// event leaves alone the fields that name the session, the event and the call: alert ids rest on them.
func (f *finder) event(e *schemas.Event) {
	for _, text := range [...]*string{&e.Text, &e.Instructions, &e.Server, &e.ServerID, &e.Tool, &e.Agent, &e.Host, &e.User, &e.Cwd, &e.Outcome} {
		*text, _ = f.redact(*text, 0)
	}
	e.Args, e.Result, e.Tools = f.json(e.Args), f.json(e.Result), f.json(e.Tools)
	if len(e.Attrs) > 0 {
		attrs := make(map[string]string, len(e.Attrs))
		for name, value := range e.Attrs {
			name, _ = f.redact(name, 0)
			attrs[name] = f.named(name, `="`, value, `"`)
		}
		e.Attrs = attrs
	}
	if len(e.Extra) > 0 {
		extra := make(map[string]json.RawMessage, len(e.Extra))
		for name, value := range e.Extra {
			name, _ = f.redact(name, 0)
			extra[name] = validJSON(f.named(name, `":`, string(value), ""))
		}
		e.Extra = extra
	}
}

// named redacts a value whose label is held apart from it.
func (f *finder) named(name, open, value, closer string) string {
	text, _ := f.redact(name+open+value+closer, 0)
	if len(text) < len(name+open+closer) || text[:len(name+open)] != name+open {
		text, _ = f.redact(value, 0)
		return text
	}
	return text[len(name+open) : len(text)-len(closer)]
}

// json works on the document's own text, so that the usual one, without a secret, is not decoded or copied.
func (f *finder) json(document json.RawMessage) json.RawMessage {
	// The view does not outlive the call: redact returns new text if it finds anything.
	text, found := f.redact(unsafe.String(unsafe.SliceData(document), len(document)), 0)
	if len(found) == 0 {
		return document
	}
	return validJSON(text)
}

// validJSON covers the rare marker that lands outside a string, as in a number.
func validJSON(text string) json.RawMessage {
	if document := []byte(text); json.Valid(document) {
		return document
	}
	document, _ := json.Marshal(text)
	return document
}
