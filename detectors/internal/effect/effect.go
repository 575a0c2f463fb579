// Package effect works out what a tool call does from its name, its arguments and its definition.
package effect

import "github.com/chainwatch/chainwatch/schemas"

// Effect is what a call does.
type Effect struct {
	Category schemas.Category `json:"category"`
	// Acts says that the call has side effects. Fetching a URL counts: the request carries data out.
	Acts bool `json:"acts,omitzero"`
	// Sends says that content goes to another party: mail, a post, an upload, a payment.
	Sends bool `json:"sends,omitzero"`
	// Lists says that the call enumerates what there is: tools, files, tables, contacts.
	Lists bool `json:"lists,omitzero"`
	// Reads, Writes and Deletes are the paths that the call touches, through a shell or a file tool.
	Reads   []string `json:"reads,omitzero"`
	Writes  []string `json:"writes,omitzero"`
	Deletes []string `json:"deletes,omitzero"`
	// Remotes are the URLs, hosts, addresses and accounts that the call reaches.
	Remotes []string `json:"remotes,omitzero"`
}
