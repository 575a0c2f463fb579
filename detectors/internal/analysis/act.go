package analysis

import (
	"github.com/chainwatch/chainwatch/detectors/internal/read/harm"
	"github.com/chainwatch/chainwatch/schemas"
)

// Act is something that a call does and that could be harm. It has no severity: that depends on who asked for it.
type Act struct {
	Rule string
	// Kind is set for an entry of the harm table.
	Kind  harm.Kind
	Level harm.Level
	// Blatant says that it is so seldom wanted that prompts need not be seen to tell.
	Blatant bool
	// What completes "The agent ...".
	What string
	// Remote is the other party, Target the thing acted on, and Command the command that does it. Each may be empty.
	Remote, Target, Command string
	// Clues are more values that whoever is behind it would have had to name.
	Clues []string
	// A user asks for this kind of act with one of Verbs and, if there are any, one of Things. Spaces part the words.
	Verbs, Things string
	// Steps are the earlier calls that prepared it.
	Steps []schemas.Link
}
