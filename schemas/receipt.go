package schemas

// Receipt is the collector's answer to POST /v1/events.
type Receipt struct {
	// Accepted counts the events that are now durable.
	Accepted int `json:"accepted"`
	// Refused names each line that was not taken. Sending it again will not help.
	Refused []Refusal `json:"refused,omitzero"`
	// NotUnderstood names accepted lines that look like tool activity which the detectors cannot judge.
	NotUnderstood []Refusal `json:"not_understood,omitzero"`
	// Diverted names accepted lines whose session is another's, and which were stored in a session of their own.
	Diverted []Refusal `json:"diverted,omitzero"`
	// Verdicts answers ?wait=MS. An event that had no verdict in time has no entry.
	Verdicts []Verdict `json:"verdicts,omitzero"`
	// Error says why the request as a whole failed.
	Error string `json:"error,omitzero"`
}

// Refusal says why one line of a request was not taken.
type Refusal struct {
	Line  int    `json:"line"`
	Error string `json:"error"`
}

// Verdict tells an enforcing emitter what to do with an event.
type Verdict struct {
	Session string `json:"session"`
	EventID string `json:"event_id"`
	CallID  string `json:"call_id,omitzero"`
	Block   bool   `json:"block"`
	// Ask wants the person at the keyboard to decide on a call. Where nobody can be asked, Block holds.
	Ask bool `json:"ask,omitzero"`
	// Reason is set on a block or a question, and is safe to show to the agent.
	Reason string  `json:"reason,omitzero"`
	Alerts []Alert `json:"alerts,omitzero"`
}
