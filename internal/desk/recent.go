package desk

import (
	"encoding/json"
	"sync"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/incident"
)

// generationBytes is how much is noted before the older half of recent is dropped.
const generationBytes = 8 << 20

// recent holds the incidents that changed lately. The link in a message can then
// be followed before ClickHouse has the incident, and while ClickHouse is away.
type recent struct {
	mu           sync.Mutex
	young, older map[string]*incident.Incident
	bytes        int
	changed      chan struct{}
}

func newRecent() *recent {
	return &recent{young: map[string]*incident.Incident{}, changed: make(chan struct{})}
}

func (r *recent) note(record bus.Record) {
	var update incident.Update
	if json.Unmarshal(record.Value, &update) != nil || update.V != incident.Version {
		return
	}
	if known, _ := r.get(update.Incident.ID); known != nil && known.Revision >= update.Incident.Revision {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.bytes += len(record.Value); r.bytes > generationBytes {
		r.young, r.older, r.bytes = map[string]*incident.Incident{}, r.young, len(record.Value)
	}
	r.young[update.Incident.ID] = &update.Incident
	close(r.changed)
	r.changed = make(chan struct{})
}

// get returns an incident, which must not be changed, or nil; and a channel that the next change closes.
func (r *recent) get(id string) (*incident.Incident, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if found := r.young[id]; found != nil {
		return found, r.changed
	}
	return r.older[id], r.changed
}
