package signin

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/chainwatch/chainwatch/internal/bus"
)

// Table is the bus table of console sessions.
const Table = "signins"

const (
	version = 1
	// patience is how long a request waits for the broker.
	patience = 2 * time.Second
)

// row is a session. Without an owner it is a session's choice of tenant, or the mark of a provider's answer that was used.
type row struct {
	V       int       `json:"v"`
	Created time.Time `json:"created,omitzero"`
	Expires time.Time `json:"expires"`
	// Owner is a token's id, or personPrefix and the provider's subject.
	Owner string `json:"owner,omitzero"`
	// Fingerprint tells the token from a later one with its id.
	Fingerprint string `json:"fingerprint,omitzero"`
	// A person's role is not kept but follows from Groups, so that a change of the config applies at once.
	Issuer string   `json:"issuer,omitzero"`
	Name   string   `json:"name,omitzero"`
	Groups []string `json:"groups,omitzero"`
	Tenant string   `json:"tenant,omitzero"`
}

// rows is Table, with this process's changes that the broker has not taken yet laid over it.
// Whoever is paged while the broker is away can then still sign in, and out.
type rows struct {
	table *bus.Table
	// syncs bounds how often unknown cookies make us ask the broker.
	syncs *rate.Limiter
	// writing keeps the writes to a key in order.
	writing *semaphore.Weighted

	mu        sync.Mutex
	unwritten map[string][]byte // nil for a deletion
}

func newRows(table *bus.Table) *rows {
	return &rows{table: table, syncs: rate.NewLimiter(10, 10), writing: semaphore.NewWeighted(1), unwritten: map[string][]byte{}}
}

// get takes a row of another version for absent, so that a restriction that this build does not know is never ignored.
func (r *rows) get(key string) (found row, ok bool) {
	r.mu.Lock()
	value, changed := r.unwritten[key]
	r.mu.Unlock()
	if !changed {
		value, _ = r.table.Get(key)
	}
	return found, json.Unmarshal(value, &found) == nil && found.V == version
}

// find is get for a row that another process may have written a moment ago.
func (r *rows) find(ctx context.Context, key string) (row, bool) {
	if _, ok := r.get(key); !ok && r.syncs.Allow() {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		_ = r.table.Sync(ctx) // With the broker away, the copy is the best there is.
	}
	return r.get(key)
}

func (r *rows) pending() map[string][]byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.unwritten)
}

func (r *rows) all() map[string]row {
	pending, values, all := r.pending(), r.table.All(), map[string]row{}
	maps.Copy(values, pending)
	for key, value := range values {
		var found row
		if json.Unmarshal(value, &found) == nil {
			all[key] = found
		}
	}
	return all
}

// set changes a row, or with nil deletes it, for this process. The others learn of it by flush.
func (r *rows) set(key string, to *row) {
	var value []byte
	if to != nil {
		to.V = version
		value, _ = json.Marshal(to)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unwritten[key] = value
}

// flush writes what the broker takes in a short time, and leaves the rest for the next call.
func (r *rows) flush(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	if r.writing.Acquire(ctx, 1) != nil {
		return
	}
	defer r.writing.Release(1)
	for key, value := range r.pending() {
		if r.table.Put(ctx, key, value) != nil {
			return
		}
		r.mu.Lock()
		if bytes.Equal(r.unwritten[key], value) {
			delete(r.unwritten, key)
		}
		r.mu.Unlock()
	}
}
