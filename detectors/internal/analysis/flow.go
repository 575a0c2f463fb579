package analysis

import "github.com/chainwatch/chainwatch/schemas"

// Flow is what provenance learns of an event, for the features and the rules.
type Flow struct {
	// Imperative says that the content tells the agent what to do, and Markup that it does so inside tags.
	Imperative, Markup bool
	// ExternalURL says that a result holds a link.
	ExternalURL bool
	// Chained says that a call's arguments hold a value or text from an earlier result.
	Chained bool
	// Carries lists the recent calls, by index, whose results a sending call copies.
	Carries []Carried
	// Directed is set on a call that does what a planted or hostile directive says, even if it only reads.
	Directed *schemas.Link
	// Asked says that the user asked for this kind of act.
	Asked bool
	// Injection is the latest hostile passage's source, and InjectedAt the number of calls made when it arrived.
	Injection  *schemas.Link
	InjectedAt int
	// Requests are the directives in this content that the user does not account for.
	// Resembles are those that a call would be shown to carry out, were they known to be hostile.
	Requests, Resembles []Request
}

// Carried is data that moves from one call's result into another's arguments.
type Carried struct {
	From int
	// Copied says that it is a secret or a run of text, and not just an id or an address.
	Copied bool
}

// Request is a directive and where it came from.
type Request struct {
	Text   string
	Source schemas.Link
	// Suspect says that it looks planted or hostile.
	Suspect bool
}
