package coverage

import (
	"context"
	"encoding/json"
	"time"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/pause"
)

// Mirror gives the store the machines as they are listed, so that the view `emitters` need not judge them again in SQL.
type Mirror struct {
	registry *Registry
	life     context.Context
}

// Mirror returns a mirror that tells of changes until ctx ends.
func (g *Registry) Mirror(ctx context.Context) Mirror { return Mirror{g, ctx} }

// All returns the machines by id. Of a forgotten one it has only the time until which its events are hidden.
func (m Mirror) All() map[string][]byte {
	all := map[string][]byte{}
	for id, r := range m.registry.rows() {
		if !r.Forgotten.IsZero() {
			all[id] = r.text
		}
	}
	for _, machine := range m.registry.List(auth.AnyTenant, nil, time.Now()) {
		all[machine.ID], _ = json.Marshal(struct {
			Machine
			Rank    int  `json:"rank"`
			Trouble bool `json:"trouble"`
		}{machine, machine.State.rank(), machine.State.Trouble()})
	}
	return all
}

// Changed returns a channel that is closed some time after the next change, or after a minute.
// Each copy compares every row, so the more there are, the longer it waits.
func (m Mirror) Changed() <-chan struct{} {
	g, changed := m.registry, make(chan struct{})
	rows, tokens := g.table.Changed(), g.tokens.Changed()
	go func() {
		defer close(changed)
		select {
		case <-rows:
		case <-tokens:
		case <-time.After(time.Minute):
		case <-m.life.Done():
		}
		pause.For(m.life, time.Duration(len(g.rows()))*5*time.Millisecond)
	}()
	return changed
}
