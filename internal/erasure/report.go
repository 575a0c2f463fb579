package erasure

import "time"

// Request names a person or a session.
type Request struct {
	Tenant  string `json:"tenant,omitzero"`
	User    string `json:"user,omitzero"`
	Session string `json:"session,omitzero"`
	DryRun  bool   `json:"dry_run,omitzero"`
}

// State says how far an erasure is.
type State string

// The states of an erasure. Planned is that of a dry run.
const (
	Planned State = "planned"
	Waiting State = "waiting"
	Erasing State = "erasing"
	Done    State = "done"
)

// Report tells of an erasure. It outlasts it, and so names nobody.
type Report struct {
	ID     string `json:"id,omitzero"`
	Tenant string `json:"tenant"`
	State  State  `json:"state"`
	// Before is when it came into force, and until then when it was asked for. Later events are kept.
	Before   time.Time `json:"before"`
	Finished time.Time `json:"finished,omitzero"`
	Counts   Counts    `json:"counts"`
	// Problem says why the last attempt failed. Another follows.
	Problem string `json:"problem,omitzero"`
	// Behind names the consumers that had yet to clear their saved state at the end. They do as they catch up.
	Behind []string `json:"behind,omitzero"`
	// BusExpires is when the bus's logs have dropped their copy. It is absent if they are kept for ever.
	BusExpires time.Time `json:"bus_expires,omitzero"`
}

// Counts says what an erasure removes, and what of other people's it edits.
type Counts struct {
	Sessions        int `json:"sessions"`
	SharedSessions  int `json:"shared_sessions"`
	Events          int `json:"events"`
	Alerts          int `json:"alerts"`
	Incidents       int `json:"incidents"`
	EditedAlerts    int `json:"edited_alerts"`
	EditedIncidents int `json:"edited_incidents"`
}
