package coverage

import (
	"cmp"
	"slices"
	"time"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/schemas"
)

// Sender is a row of the view `event_hosts`: a host and user whose events are stored.
type Sender struct {
	Tenant    string    `ch:"tenant"`
	Host      string    `ch:"host"`
	User      string    `ch:"user"`
	Agents    []string  `ch:"agents"`
	LastEvent time.Time `ch:"last_event"`
}

// List returns the machines of a tenant, or of auth.AnyTenant, those in trouble first.
// It joins those that checked in, those that enrolled, and the senders, which must be of that tenant.
func (g *Registry) List(tenant string, senders []Sender, now time.Time) []Machine {
	rows, tokens, scope := g.rows(), g.tokenIndex(), auth.Token{Tenant: tenant}
	machines := map[string]*Machine{}
	forgotten := func(id string, at time.Time) bool { return rows[id].row != nil && !at.After(rows[id].Forgotten) }
	for id, r := range rows {
		if scope.Covers(r.Tenant) && r.Forgotten.IsZero() {
			token := tokens.tokenOf(r.row)
			machines[id] = new(r.describe(token, g.wantedMode(token), now))
		}
	}
	for id := range tokens.bound {
		t, ok := tokens.enrolled(id)
		// What another token claimed before the machine enrolled says nothing of its own.
		if !ok || !scope.Covers(t.Tenant) || machines[id] != nil && machines[id].Verified || forgotten(id, t.Created) {
			continue
		}
		machines[id] = &Machine{
			ID: id, Tenant: t.Tenant, Host: t.Host, User: t.User, Verified: true, Token: t.Name, Group: t.Group, PolicyMode: g.wantedMode(t),
			State: Enrolled, Problems: []string{"It enrolled at " + t.Created.Format(moment) + " and has not checked in."}, Agents: []Agent{},
		}
	}
	for _, s := range senders {
		id := ID(s.Tenant, s.Host, s.User)
		if forgotten(id, s.LastEvent) {
			continue
		}
		if machines[id] == nil {
			machines[id] = &Machine{ID: id, Tenant: s.Tenant, Host: s.Host, User: s.User, State: EventsOnly, Problems: []string{}, Agents: []Agent{}}
		}
		machines[id].addEvents(s)
	}
	list := make([]Machine, 0, len(machines))
	for _, m := range machines {
		list = append(list, *m)
	}
	slices.SortFunc(list, func(a, b Machine) int {
		return cmp.Or(a.State.rank()-b.State.rank(), cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.Host, b.Host), cmp.Compare(a.User, b.User))
	})
	return list
}

func (m *Machine) addEvents(s Sender) {
	if m.LastEvent = s.LastEvent.UTC(); m.LastEvent.After(m.LastSeen) {
		m.LastSeen = m.LastEvent
	}
	if m.LastCheckIn.IsZero() {
		for _, name := range s.Agents {
			m.Agents = append(m.Agents, Agent{Name: name, Hooks: HooksUnknown})
		}
	}
}

// wantedMode is empty where the policy leaves the mode to the machine, or cannot be read.
func (g *Registry) wantedMode(token auth.Token) schemas.Mode {
	policy, _ := g.book.For(token)
	return policy.Mode
}
