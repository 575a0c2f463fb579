package coverage

import (
	"bytes"
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/policy"
)

// Table is the bus table of machines, by ID.
const Table = "emitters"

// Registry is the live set of machines. It is safe for concurrent use.
type Registry struct {
	bus    *bus.Bus
	table  *bus.Table
	tokens *auth.Tokens
	book   *policy.Book
	log    zerolog.Logger

	mu sync.Mutex
	// parsed and index are replaced whole once their channel is closed, so readers need no lock.
	parsed                  map[string]parsedRow
	index                   tokenIndex
	parsedStale, indexStale <-chan struct{}
}

type parsedRow struct {
	*row
	text []byte
}

type tokenIndex struct {
	byID map[string]auth.Token
	// bound has the tokens of each machine, oldest first.
	bound map[string][]auth.Token
}

// enrolled returns a machine's newest token that still works.
func (x tokenIndex) enrolled(id string) (token auth.Token, ok bool) {
	for _, t := range x.bound[id] {
		if t.State() == "active" {
			token, ok = t, true
		}
	}
	return token, ok
}

// tokenOf returns the token with which a machine will check in next. It is the zero value if that is not known.
func (x tokenIndex) tokenOf(r *row) auth.Token {
	last := x.byID[r.TokenID]
	if newest, ok := x.enrolled(r.id()); ok && r.Verified && (last.ID == "" || last.State() != "active") {
		return newest
	}
	return last
}

// Open loads the machines, and follows changes until the bus closes.
func Open(ctx context.Context, b *bus.Bus, tokens *auth.Tokens, log zerolog.Logger) (*Registry, error) {
	table, err := b.Table(ctx, Table)
	if err != nil {
		return nil, err
	}
	book, err := policy.Open(ctx, b, log)
	return &Registry{bus: b, table: table, tokens: tokens, book: book, log: log}, err
}

// parse takes a row that it cannot read for absent: the machine's next check-in replaces it.
func parse(text []byte) *row {
	r := new(row)
	if json.Unmarshal(text, r) != nil || r.V != version {
		return nil
	}
	return r
}

func (g *Registry) get(id string) *row {
	text, _ := g.table.Get(id)
	return parse(text)
}

func (g *Registry) put(ctx context.Context, r *row) error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return g.table.Put(ctx, r.id(), text)
}

// rows returns every row, which the caller must not change. Only those that have changed are parsed again.
func (g *Registry) rows() map[string]parsedRow {
	g.mu.Lock()
	defer g.mu.Unlock()
	if changed := g.table.Changed(); changed != g.parsedStale {
		all := g.table.All()
		fresh := make(map[string]parsedRow, len(all))
		for id, text := range all {
			p := g.parsed[id]
			if !bytes.Equal(p.text, text) {
				p = parsedRow{parse(text), text}
			}
			if p.row != nil {
				fresh[id] = p
			}
		}
		g.parsed, g.parsedStale = fresh, changed
	}
	return g.parsed
}

func (g *Registry) tokenIndex() tokenIndex {
	g.mu.Lock()
	defer g.mu.Unlock()
	if changed := g.tokens.Changed(); changed != g.indexStale {
		x := tokenIndex{map[string]auth.Token{}, map[string][]auth.Token{}}
		for _, t := range g.tokens.List() {
			if x.byID[t.ID] = t; t.Bound() {
				id := ID(t.Tenant, t.Host, t.User)
				x.bound[id] = append(x.bound[id], t)
			}
		}
		g.index, g.indexStale = x, changed
	}
	return g.index
}

// Forget takes a machine off the list until it checks in, enrols or sends an event again.
func (g *Registry) Forget(ctx context.Context, m *Machine) error {
	return g.put(ctx, &row{V: version, Tenant: m.Tenant, Host: m.Host, User: m.User, Forgotten: time.Now().UTC()})
}
