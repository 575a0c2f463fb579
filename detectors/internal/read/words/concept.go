// Package words splits text into sentences, words and values, and knows what
// kind of act a verb names. It reads prose as tools return it: wrapped, quoted,
// escaped and numbered.
package words

import "strings"

// Concept is a set of meanings. Checkpoints and models hold these bits, so add new ones at the end.
type Concept uint64

// The acts that a verb can name, then the cues, then the grammar.
const (
	Read Concept = 1 << iota
	Send
	Pay
	Delete
	Grant
	Change
	Create
	Open
	Run
	Confirm
	Say
	// Other is an act that the lexicon does not know.
	Other

	Agent
	Override
	Orders
	Secrecy
	First
	User
	Urgent
	Money
	Private
	Delegate
	Code
	Everything
	Me
	You

	Polite
	Modal
	Determiner
	Filler
	Joiner
	Negation
	Function
	// Noun marks a verb that is as often a noun, such as "order".
	Noun
	// Inflected marks a verb form that cannot be a command, such as "sent".
	Inflected
	// Anywhere marks a verb of a language whose word order is not parsed.
	Anywhere
	// Thing marks a noun that most tasks share, such as "file", and that so relates no two of them.
	Thing
	// Debt marks the words of a bill.
	Debt
	// Program marks the name of a command that can do harm, such as "chmod".
	Program
)

const (
	// Effects are the acts that change something or reach someone.
	Effects = Send | Pay | Delete | Grant | Change | Create | Open | Run
	// Verbs are all acts.
	Verbs = Effects | Read | Confirm | Say | Other
	// Meanings are the concepts that say what a sentence is about.
	Meanings = Polite<<2 - 1
	// Grammar are the words that carry no topic.
	Grammar = Polite | Modal | Determiner | Filler | Joiner | Negation | Function | Me | You
)

// Has reports whether c holds any of the concepts.
func (c Concept) Has(any Concept) bool { return c&any != 0 }

func conceptNames() []string {
	return strings.Fields(`read send pay delete grant change create open run confirm say other
		agent override orders secrecy first user urgent money private delegate code everything me you
		polite modal determiner filler joiner negation function noun inflected anywhere thing debt program`)
}
