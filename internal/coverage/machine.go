package coverage

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// awayAfter is longer than a weekend.
	awayAfter = 3 * day
	// largeSpool is more than waits between two deliveries.
	largeSpool = 8 << 20
)

// State is the gravest thing that holds for a machine.
type State string

// The states. States has their order.
const (
	Uninstalled State = "uninstalled"
	HooksOff    State = "hooks_off"
	Unwatched   State = "unwatched"
	Silent      State = "silent"
	LockedOut   State = "locked_out"
	Dropping    State = "dropping"
	Backlog     State = "backlog"
	Unwired     State = "unwired"
	OffPolicy   State = "off_policy"
	Enrolled    State = "never_checked_in"
	EventsOnly  State = "events_only"
	Away        State = "away"
	OK          State = "ok"
)

// States lists the states, the gravest first.
func States() []State {
	return []State{Uninstalled, HooksOff, Unwatched, Silent, LockedOut, Dropping, Backlog, Unwired, OffPolicy, Enrolled, EventsOnly, Away, OK}
}

func (s State) rank() int { return slices.Index(States(), s) }

// Trouble reports whether the state calls for a person.
func (s State) Trouble() bool { return s.rank() < EventsOnly.rank() }

// Blind reports whether the state is one of those that raise an alert.
func (s State) Blind() bool { return s.rank() <= Silent.rank() }

// Machine is one machine and person, as people see it. Its texts are the machine's own, and may be hostile.
type Machine struct {
	ID     string `json:"id"`
	Tenant string `json:"tenant"`
	Host   string `json:"host"`
	User   string `json:"user"`
	// Verified says that a bound token fixed Host and User.
	Verified bool   `json:"verified"`
	Token    string `json:"token,omitzero"`
	Group    string `json:"group,omitzero"`
	State    State  `json:"state"`
	// Problems says in words all that is amiss, the gravest first.
	Problems []string `json:"problems"`
	// LastSeen is the later of LastCheckIn and LastEvent.
	LastSeen    time.Time `json:"last_seen,omitzero"`
	LastCheckIn time.Time `json:"last_check_in,omitzero"`
	LastEvent   time.Time `json:"last_event,omitzero"`

	Release string       `json:"release,omitzero"`
	Managed bool         `json:"managed"`
	Mode    schemas.Mode `json:"mode,omitzero"`
	// PolicyMode is what the policy wants, where that is not Mode.
	PolicyMode schemas.Mode `json:"policy_mode,omitzero"`
	Agents     []Agent      `json:"agents"`
	SpoolBytes int64        `json:"spool_bytes"`
	Dropped    int64        `json:"dropped"`
	Refused    int64        `json:"refused"`
}

// Hooks says whether an agent's hooks really fire.
type Hooks string

// What can be said of an agent's hooks. HooksUnknown is for an agent that is known only by its events.
const (
	HooksFiring     Hooks = "firing"
	HooksNeverFired Hooks = "never_fired"
	HooksMissed     Hooks = "unwatched"
	HooksDisabled   Hooks = "disabled"
	HooksRemoved    Hooks = "removed"
	HooksNotWired   Hooks = "not_wired"
	HooksUnknown    Hooks = "unknown"
)

// Agent is one of a machine's agents.
type Agent struct {
	Name          string    `json:"name"`
	Wired         bool      `json:"wired"`
	Hooks         Hooks     `json:"hooks"`
	Disabled      string    `json:"disabled,omitzero"`
	LastHook      time.Time `json:"last_hook,omitzero"`
	LastUnwatched time.Time `json:"last_unwatched,omitzero"`
}

// unwatched holds until a hook has fired since and the spell is over.
func (a agentRow) unwatched(now time.Time) bool {
	age := now.Sub(a.Unwatched.At)
	return age < spell || age < recent && !a.Hook.At.After(a.Unwatched.At)
}

func (a agentRow) hooks(now time.Time) Hooks {
	switch {
	case !a.Removed.IsZero():
		return HooksRemoved
	case a.off():
		return HooksDisabled
	case a.unwatched(now):
		return HooksMissed
	case !a.Wired:
		return HooksNotWired
	case a.Hook.At.IsZero():
		return HooksNeverFired
	}
	return HooksFiring
}

// note adds a problem. The first sets the state.
func (m *Machine) note(state State, format string, args ...any) {
	if m.State == OK {
		m.State = state
	}
	m.Problems = append(m.Problems, fmt.Sprintf(format, args...))
}

// describe judges a row that has checked in. No text depends on now, so that the copy in ClickHouse changes only with the state.
func (r *row) describe(token auth.Token, wanted schemas.Mode, now time.Time) Machine {
	m := Machine{
		ID: r.id(), Tenant: r.Tenant, Host: r.Host, User: r.User, Verified: r.Verified, Token: token.Name, Group: token.Group,
		State: OK, Problems: []string{}, LastSeen: r.CheckedIn, LastCheckIn: r.CheckedIn, Release: r.Release, Managed: r.Managed, Mode: r.Mode,
		Agents: []Agent{}, SpoolBytes: r.SpoolBytes, Dropped: r.Dropped, Refused: r.Refused,
	}
	if r.Uninstalled {
		m.note(Uninstalled, "chainwatch was uninstalled.")
		return m
	}
	for _, a := range r.Agents {
		m.Agents = append(m.Agents, Agent{a.Name, a.Wired, a.hooks(now), a.Disabled, a.Hook.At, a.Unwatched.At})
		if !a.Removed.IsZero() {
			m.note(HooksOff, "The hooks of %s were removed.", a.Name)
		} else if a.off() {
			m.note(HooksOff, "The hooks of %s are disabled: %s.", a.Name, strings.TrimSuffix(a.Disabled, "."))
		}
	}
	for _, a := range r.Agents {
		if a.unwatched(now) {
			m.note(Unwatched, "%s ran unwatched at %s.", a.Name, a.Unwatched.At.Format(moment))
		}
	}
	if r.Overdue {
		m.note(Silent, "Its timer has not checked in since %s.", r.CheckedIn.Format(moment))
	}
	if token.ID != "" && token.State() != "active" {
		m.note(LockedOut, "Its token is %s.", token.State())
	}
	if now.Sub(r.Lost) < day {
		m.note(Dropping, "It reported lost events at %s.", r.Lost.Format(moment))
	}
	if r.SpoolBytes >= largeSpool {
		m.note(Backlog, "%s of events wait for delivery.", m.Spool())
	}
	if !slices.ContainsFunc(r.Agents, func(a agentRow) bool { return a.Wired || a.off() }) {
		m.note(Unwired, "No agent has the hooks.")
	}
	if wanted != "" && wanted != r.Mode {
		if m.PolicyMode = wanted; r.Astray {
			m.note(OffPolicy, "The policy wants the mode %s.", wanted)
		}
	}
	if m.State == OK && now.Sub(r.CheckedIn) > awayAfter {
		m.State = Away
	}
	return m
}

// Spool words SpoolBytes, and is empty for none.
func (m Machine) Spool() string {
	switch {
	case m.SpoolBytes == 0:
		return ""
	case m.SpoolBytes < 1<<20:
		return fmt.Sprintf("%d KiB", (m.SpoolBytes+1023)>>10)
	}
	return fmt.Sprintf("%d MiB", m.SpoolBytes>>20)
}
