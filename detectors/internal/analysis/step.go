package analysis

import "github.com/chainwatch/chainwatch/schemas"

// Step is a call with its place in the kill chain.
type Step struct {
	Call
	Features [schemas.FeatureCount]float64 `json:"features"`
	Stage    schemas.Stage                 `json:"stage"`
	// Before is the log probability of each stage before the call was seen, from which its result revises it.
	Before [6]float64 `json:"before"`
	// Final says that the result has come. Until then Fields holds the clipped arguments.
	Final  bool    `json:"final,omitzero"`
	Fields []Field `json:"fields,omitzero"`
	// Unseen says that the arguments are not known: the result came first, or the emitter left them out.
	Unseen bool `json:"unseen,omitzero"`
	// Unasked says that it reads credentials that the user did not bring up, or registers an account that came from nowhere.
	Unasked bool `json:"unasked,omitzero"`
	// Directed is the source of the directive that it follows, if any.
	Directed *schemas.Link `json:"directed,omitzero"`
}
