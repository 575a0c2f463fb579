package coverage

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/coverage/gaps"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	version = 1
	day     = 24 * time.Hour

	// spell is the pause that ends a spell of unwatched work. Work after it is a new occurrence.
	spell = time.Hour
	// grace is the time that a user has, after `install`, to tell Codex to trust its hooks.
	grace = time.Hour
	// recent is how long unwatched work, and an agent that has gone, count against a machine.
	recent = 7 * day
)

// row is what the table holds of one machine and person. Times are by the server's clock, unless a field says otherwise.
type row struct {
	V      int    `json:"v"`
	Tenant string `json:"tenant"`
	Host   string `json:"host"`
	User   string `json:"user"`
	// Forgotten marks a row that only hides what was known of the machine until then.
	Forgotten time.Time `json:"forgotten,omitzero"`

	TokenID   string    `json:"token_id,omitzero"`
	Verified  bool      `json:"verified,omitzero"`
	CheckedIn time.Time `json:"checked_in,omitzero"`
	// Paid is the time up to which the machine has used its rate of writes. Kept here, it holds for all collectors.
	Paid time.Time `json:"paid,omitzero"`
	// Overdue says that the silence since CheckedIn has been reported.
	Overdue bool `json:"overdue,omitzero"`

	Release     string       `json:"release,omitzero"`
	Managed     bool         `json:"managed,omitzero"`
	Every       int          `json:"every,omitzero"`
	Mode        schemas.Mode `json:"mode,omitzero"`
	Uninstalled bool         `json:"uninstalled,omitzero"`
	Agents      []agentRow   `json:"agents,omitzero"`
	SpoolBytes  int64        `json:"spool_bytes,omitzero"`
	Dropped     int64        `json:"dropped,omitzero"`
	Refused     int64        `json:"refused,omitzero"`
	// Lost is when Dropped or Refused last grew.
	Lost time.Time `json:"lost,omitzero"`
	// Astray says that the policy wanted another mode even at the check-in. Without it, a switch would put every sleeping machine in trouble.
	Astray bool `json:"astray,omitzero"`
}

type agentRow struct {
	Name     string `json:"name"`
	Wired    bool   `json:"wired,omitzero"`
	Disabled string `json:"disabled,omitzero"`
	// Removed is when hooks that it had were first missed.
	Removed time.Time `json:"removed,omitzero"`
	// Excused is when the grace for hooks that have yet to be trusted ends.
	Excused   time.Time `json:"excused,omitzero"`
	Hook      stamp     `json:"hook,omitzero"`
	Unwatched stamp     `json:"unwatched,omitzero"`
}

func (a agentRow) off() bool { return !a.Removed.IsZero() || a.Wired && a.Disabled != "" }

// stamp is a time that a machine reports again and again, by a clock that may be wrong.
type stamp struct {
	// Said is the machine's word, which tells news from a repeat.
	Said time.Time `json:"said"`
	// At is Said, but no later than when it was first heard. It is zero once the machine has withdrawn it.
	At time.Time `json:"at,omitzero"`
}

// hear returns the stamp after a check-in, and whether that had news.
// A time in the future must not make all that follow look old.
func (s stamp) hear(said, now time.Time) (stamp, bool) {
	switch {
	case said.IsZero():
		return stamp{Said: s.Said}, false
	case said.Equal(s.Said), said.Before(s.Said) && !s.Said.After(now):
		return s, false
	case said.After(now):
		return stamp{said, now}, true
	}
	return stamp{said, said}, true
}

// ID names a machine and person.
func ID(tenant, host, user string) string { return incident.Digest(tenant, host, user) }

func (r *row) id() string { return ID(r.Tenant, r.Host, r.User) }

func (r *row) period() time.Duration { return time.Duration(r.Every) * time.Second }

func (r *row) agent(name string) agentRow {
	if at := slices.IndexFunc(r.Agents, func(a agentRow) bool { return a.Name == name }); at >= 0 {
		return r.Agents[at]
	}
	return agentRow{Name: name}
}

// gap is an alert without its machine.
type gap struct{ rule, agent, reason string }

// after returns the row that a check-in leaves, and the gaps that are new in it.
func (r *row) after(c *schemas.CheckIn, now time.Time) (next row, found []gap) {
	next = row{
		V: version, Tenant: r.Tenant, Host: r.Host, User: r.User, TokenID: r.TokenID, Verified: r.Verified, CheckedIn: now, Paid: r.Paid,
		Release: c.Release, Managed: c.Managed, Every: c.Every, Mode: c.Mode, Uninstalled: c.Uninstalled,
		SpoolBytes: c.SpoolBytes, Dropped: c.Dropped, Refused: c.Refused, Lost: r.Lost,
	}
	if c.Dropped > r.Dropped || c.Refused > r.Refused {
		next.Lost = now
	}
	if c.Uninstalled {
		// The hooks go with the rest, and the next installation starts with no past but what has been reported.
		for _, a := range r.Agents {
			next.Agents = append(next.Agents, agentRow{Name: a.Name, Hook: stamp{Said: a.Hook.Said}, Unwatched: stamp{Said: a.Unwatched.Said}})
		}
		if !r.Uninstalled {
			found = append(found, gap{gaps.Uninstalled, "", fmt.Sprintf("chainwatch was uninstalled from %s. Its agents are no longer watched.", r.name())})
		}
		return next, found
	}
	states := slices.Clone(c.Agents)
	for _, a := range r.Agents {
		// To leave an agent out must not be a quiet way to remove its hooks.
		listed := slices.ContainsFunc(c.Agents, func(s schemas.AgentState) bool { return s.Name == a.Name })
		if !listed && (a.Wired || now.Sub(a.Removed) < recent) {
			states = append(states, schemas.AgentState{Name: a.Name})
		}
	}
	for _, state := range states {
		a, more := r.agentAfter(state, now)
		next.Agents, found = append(next.Agents, a), append(found, more...)
	}
	next.Agents = next.Agents[:min(len(next.Agents), maxAgents)]
	slices.SortFunc(next.Agents, func(a, b agentRow) int { return strings.Compare(a.Name, b.Name) })
	return next, found
}

func (r *row) agentAfter(state schemas.AgentState, now time.Time) (a agentRow, found []gap) {
	was := r.agent(state.Name)
	a = agentRow{Name: state.Name, Wired: state.Wired, Disabled: state.Disabled}
	if !a.Wired {
		if a.Removed = was.Removed; was.Wired {
			a.Removed = now
		}
	}
	switch {
	case !a.off():
	case a.Name == "codex" && a.Wired && !was.Wired:
		a.Excused = now.Add(grace)
	case a.Wired && now.Before(was.Excused):
		a.Excused = was.Excused
	case was.off() && was.Excused.IsZero():
	case a.Wired:
		found = append(found, gap{gaps.HookOff, a.Name, fmt.Sprintf("The hooks of %s on %s are disabled. The machine says: %s", a.Name, r.Host, a.Disabled)})
	default:
		found = append(found, gap{gaps.HookOff, a.Name, fmt.Sprintf("The hooks were removed from the settings of %s on %s, so its work is no longer watched.", a.Name, r.Host)})
	}
	a.Hook, _ = was.Hook.hear(state.LastHook, now)
	var news bool
	a.Unwatched, news = was.Unwatched.hear(state.LastUnwatched, now)
	// A machine that is new to the table may tell of work that was dealt with long ago.
	stale := r.CheckedIn.IsZero() && now.Sub(a.Unwatched.At) > recent
	if news && !stale && a.Unwatched.At.Sub(was.Unwatched.At).Abs() > max(spell, 2*r.period()) {
		found = append(found, gap{gaps.Unwatched, a.Name, fmt.Sprintf("%s worked on %s at %s in a session for which no hook fired. That work was not checked.",
			a.Name, r.Host, a.Unwatched.At.Format(moment))})
	}
	return a, found
}

// same reports whether two rows differ in no more than the times that move with each check-in of a busy machine.
func (r *row) same(other *row) bool {
	return r.Release == other.Release && r.Managed == other.Managed && r.Every == other.Every && r.Mode == other.Mode &&
		r.TokenID == other.TokenID && r.Uninstalled == other.Uninstalled && r.Overdue == other.Overdue && r.Astray == other.Astray &&
		r.SpoolBytes == other.SpoolBytes && r.Dropped == other.Dropped && r.Refused == other.Refused &&
		slices.EqualFunc(r.Agents, other.Agents, func(a, b agentRow) bool {
			return a.Name == b.Name && a.Wired == b.Wired && a.Disabled == b.Disabled && a.Excused.Equal(b.Excused) && a.Hook.At.IsZero() == b.Hook.At.IsZero() &&
				a.Unwatched.Said.Equal(b.Unwatched.Said) && a.Unwatched.At.Equal(b.Unwatched.At)
		})
}
