package desk

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/erasure"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

// generationBytes is how much is noted before the older half of recent is dropped.
const generationBytes = 8 << 20

// recent holds the incidents that changed lately. The link in a message can then
// be followed before ClickHouse has the incident, and while ClickHouse is away.
type recent struct {
	mu           sync.Mutex
	young, older map[string]*incident.Incident
	bytes        int
	waiting      map[string]chan<- *incident.Update
	erased       func() erasure.Set
}

func newRecent() *recent {
	return &recent{young: map[string]*incident.Incident{}, waiting: map[string]chan<- *incident.Update{}}
}

func (r *recent) note(record bus.Record) {
	var update incident.Update
	if json.Unmarshal(record.Value, &update) != nil || update.V != incident.Version || update.Brief() {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !update.Erase(r.erased()) {
		return
	}
	id := update.Incident.ID
	if known := cmp.Or(r.young[id], r.older[id]); known == nil || known.Revision < update.Incident.Revision {
		if r.bytes += len(record.Value); r.bytes > generationBytes {
			r.young, r.older, r.bytes = map[string]*incident.Incident{}, r.young, len(record.Value)
		}
		r.young[id] = &update.Incident
	}
	if answers := r.waiting[update.Answers()]; answers != nil {
		delete(r.waiting, update.Answers())
		answers <- &update
	}
}

// await returns a channel that gets the one update which answers each triage, by its id, until stop is called.
func (r *recent) await(ids []string) (_ <-chan *incident.Update, stop func()) {
	answers := make(chan *incident.Update, len(ids))
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, id := range ids {
		r.waiting[id] = answers
	}
	return answers, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, id := range ids {
			delete(r.waiting, id)
		}
	}
}

// Recent lists, by their last alert, the incidents that this process has seen change lately. It needs no ClickHouse.
// Of the filter it heeds tenant, state, severity, review and campaign.
func (d *Desk) Recent(ctx context.Context, who auth.Token, filter url.Values) (list []incident.Incident, _ error) {
	d.recent.mu.Lock()
	all := map[string]*incident.Incident{}
	maps.Copy(all, d.recent.older)
	maps.Copy(all, d.recent.young)
	d.recent.mu.Unlock()
	fits := func(name, value string) bool {
		return filter.Get(name) == "" || slices.Contains(strings.Split(filter.Get(name), ","), value)
	}
	for _, i := range all {
		waits := i.State == incident.Open || i.State == incident.Acknowledged
		if who.Covers(i.Tenant) && fits("tenant", i.Tenant) && fits("severity", string(i.Severity)) &&
			fits("review", strconv.FormatBool(i.Review)) && fits("campaign", strconv.FormatBool(i.Group != "")) &&
			(fits("state", string(i.State)) || fits("state", "all") || waits && fits("state", "active")) &&
			(i.Severity != schemas.Info || !hidesInfo(filter)) {
			list = append(list, *i)
		}
	}
	slices.SortFunc(list, func(a, b incident.Incident) int { return cmp.Or(b.Updated.Compare(a.Updated), cmp.Compare(b.ID, a.ID)) })
	return d.listed(ctx, who, filter, list[:min(len(list), defaultLimit)])
}

// get returns an incident, which must not be changed, or nil.
func (r *recent) get(id string) *incident.Incident {
	r.mu.Lock()
	defer r.mu.Unlock()
	return cmp.Or(r.young[id], r.older[id])
}
