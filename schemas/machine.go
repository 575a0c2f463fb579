package schemas

import "time"

// Enrolment is the body of POST /v1/enrol, with which a machine trades an enrolment token for a token of its own.
type Enrolment struct {
	Host string `json:"host"`
	User string `json:"user"`
}

// Enrolled is the answer to an Enrolment.
type Enrolled struct {
	// Token is the text of the machine's token, which cannot be had again.
	Token  string `json:"token"`
	ID     string `json:"id"`
	Name   string `json:"name"`
	Tenant string `json:"tenant"`
	Group  string `json:"group,omitzero"`
}

// CheckIn is the body of POST /v1/checkin, with which a machine reports on its installation.
type CheckIn struct {
	V    int    `json:"v"`
	Host string `json:"host"`
	User string `json:"user"`
	// Release is the version of chainwatch-emit.
	Release string `json:"release"`
	// Managed says that an administrator installed it.
	Managed bool `json:"managed,omitzero"`
	// Every is how many seconds lie between the check-ins of the machine's timer. Without one it is 0, and the machine checks in only while agents run.
	Every int `json:"every,omitzero"`
	// Mode is the one in force.
	Mode   Mode         `json:"mode"`
	Agents []AgentState `json:"agents"`
	// SpoolBytes wait for delivery. Dropped and Refused count the events that were ever lost.
	SpoolBytes int64 `json:"spool_bytes"`
	Dropped    int64 `json:"dropped"`
	Refused    int64 `json:"refused"`
	// Uninstalled marks the last check-in, which `uninstall` sends.
	Uninstalled bool `json:"uninstalled,omitzero"`
}

// AgentState is what a machine knows of one of its agents. Times are by the machine's clock.
type AgentState struct {
	Name string `json:"name"`
	// Wired says that the agent's settings have the hooks.
	Wired bool `json:"wired"`
	// Disabled, if set, says what keeps those hooks from firing.
	Disabled string `json:"disabled,omitzero"`
	// LastHook is when one of its hooks last fired.
	LastHook time.Time `json:"last_hook,omitzero"`
	// LastUnwatched is when the agent last worked, by its own records, in a session for which no hook fired.
	LastUnwatched time.Time `json:"last_unwatched,omitzero"`
}
