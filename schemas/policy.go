package schemas

// Mode says how far an emitter goes to stop an attack.
type Mode string

const (
	// ModeWatch stops nothing.
	ModeWatch Mode = "watch"
	// ModeAsk puts a dangerous or doubtful call to the person at the keyboard, and withholds no content.
	// Where nobody can be asked, it stops a dangerous call.
	ModeAsk Mode = "ask"
	// ModeBlock stops a dangerous step, and puts a doubtful call to the person at the keyboard.
	ModeBlock Mode = "block"
)

// Fallback says what an emitter that does more than watch does with a step that got no verdict.
type Fallback string

// The fallbacks.
const (
	FallbackPass  Fallback = "pass"
	FallbackBlock Fallback = "block"
)

// PolicyHeader, on the collector's answers, has the Tag of the policy for the request's token.
const PolicyHeader = "Chainwatch-Policy"

// Policy is what the server wants of the emitters of one token. It is the answer to GET /v1/policy.
// Where Mode or NoVerdict is empty, the emitter's own settings apply.
type Policy struct {
	V      int    `json:"v"`
	Tenant string `json:"tenant"`
	// TokenID is the id of the token that the policy is for.
	TokenID   string   `json:"token_id"`
	Mode      Mode     `json:"mode,omitzero"`
	NoVerdict Fallback `json:"no_verdict,omitzero"`
	// Contact tells a blocked user whom to turn to.
	Contact string `json:"contact,omitzero"`
	// Tag changes whenever the rest does.
	Tag string `json:"tag"`
}
