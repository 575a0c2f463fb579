package desk

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/coverage"
	"github.com/chainwatch/chainwatch/internal/incident"
)

const (
	// maxSenders bounds what is read of the hosts in events, which an emitter can make up without end.
	maxSenders = 20_000
	// InTrouble is the filter's name for every state that calls for a person.
	InTrouble = "trouble"
)

// Coverage is a list of machines, those in trouble first.
type Coverage struct {
	Emitters []coverage.Machine `json:"emitters"`
	// Totals counts the machines that match the filter, in whatever state.
	Totals Totals `json:"totals"`
	// Partial says what the list lacks, if anything.
	Partial string `json:"partial,omitzero"`
}

// Totals counts machines.
type Totals struct {
	Machines int                    `json:"machines"`
	Trouble  int                    `json:"trouble"`
	States   map[coverage.State]int `json:"states"`
}

// Emitters lists machines. The filter may have tenant, state, group and search. It needs no ClickHouse, and says what is missing without it.
func (d *Desk) Emitters(ctx context.Context, who auth.Token, filter url.Values) (Coverage, error) {
	for name := range filter {
		if !slices.Contains([]string{"tenant", "state", "group", "search"}, name) {
			return Coverage{}, invalid("there is no filter %.40q; use tenant, state, group or search", name)
		}
	}
	state, group, search := coverage.State(filter.Get("state")), filter.Get("group"), strings.ToLower(filter.Get("search"))
	if state != "" && state != InTrouble && !slices.Contains(coverage.States(), state) {
		return Coverage{}, invalid("state is %.40q; use %s or one of %v", state, InTrouble, coverage.States())
	}
	all, partial, err := d.allEmitters(ctx, who, filter.Get("tenant"))
	found := Coverage{Emitters: []coverage.Machine{}, Totals: Totals{States: map[coverage.State]int{}}, Partial: partial}
	for _, m := range all {
		if group != "" && m.Group != group || search != "" && m.ID != search && !strings.Contains(strings.ToLower(m.Host+"\n"+m.User), search) {
			continue
		}
		found.Totals.Machines++
		if found.Totals.States[m.State]++; m.State.Trouble() {
			found.Totals.Trouble++
		}
		if state == "" || state == m.State || state == InTrouble && m.State.Trouble() {
			found.Emitters = append(found.Emitters, m)
		}
	}
	return found, err
}

func (d *Desk) allEmitters(ctx context.Context, who auth.Token, tenant string) (_ []coverage.Machine, partial string, _ error) {
	where, err := visible(who, tenant)
	if err != nil {
		return nil, "", err
	}
	if tenant == "" {
		tenant = who.Tenant
	}
	senders, err := ask(ctx, d, func(ctx context.Context) (senders []coverage.Sender, _ error) {
		err := d.db.Select(ctx, &senders, fmt.Sprintf("SELECT * FROM event_hosts %s ORDER BY last_event DESC LIMIT %d", where, maxSenders), where.args...)
		return senders, err
	})
	switch {
	case err != nil:
		partial = "ClickHouse did not answer, so machines that only send events are missing, and last seen counts only check-ins."
	case len(senders) == maxSenders:
		partial = fmt.Sprintf("Events are counted only for the %d machines that sent one most recently.", maxSenders)
	}
	return d.machines.List(tenant, senders, time.Now()), partial, nil
}

// ForgetEmitter takes a retired machine off the list, and returns it as it was. Its token stays as it is.
func (d *Desk) ForgetEmitter(ctx context.Context, who auth.Token, id string) (*coverage.Machine, error) {
	all, partial, err := d.allEmitters(ctx, who, "")
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(all, func(m coverage.Machine) bool { return m.ID == id })
	switch {
	case at < 0 && partial != "":
		return nil, fmt.Errorf("machine %w. %s", incident.ErrNotFound, partial)
	case at < 0:
		return nil, fmt.Errorf("machine %w", incident.ErrNotFound)
	}
	m := &all[at]
	if err := d.record(ctx, who, m.Tenant, "emitter.forget", m.ID, fmt.Sprintf("host %q, user %q, state %s", m.Host, m.User, m.State)); err != nil {
		return nil, err
	}
	return m, d.machines.Forget(ctx, m)
}
