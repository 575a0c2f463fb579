// Package words splits text into sentences, words and values, and knows what
// kind of act a verb names. It reads prose as tools return it: wrapped, quoted,
// escaped and numbered.
package words

import (
	_ "embed"
	"strings"
)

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
		polite modal determiner filler joiner negation function noun inflected anywhere thing debt`)
}

//go:embed lexicon.txt
var lexiconText string

// lexicon is built once and only read after that.
var lexicon = parseLexicon(lexiconText)

const lexiconBits = 14

type lexiconTable [1 << lexiconBits]struct {
	hash     uint64
	concepts Concept
}

func (t *lexiconTable) slot(hash uint64) int {
	i := int(hash * 0x9e3779b97f4a7c15 >> (64 - lexiconBits))
	for t[i].hash != hash && t[i].hash != 0 {
		i = (i + 1) % len(t)
	}
	return i
}

func (t *lexiconTable) find(hash uint64) Concept { return t[t.slot(hash)].concepts }

func (t *lexiconTable) add(word string, concepts Concept) {
	hash := hashWord(word)
	entry := &t[t.slot(hash)]
	if entry.concepts.Has(Verbs) && !entry.concepts.Has(Inflected) {
		concepts &^= Inflected
	}
	entry.hash, entry.concepts = hash, entry.concepts|concepts
}

// parseLexicon reads lines of the form "concept concept: word word". Regular English endings are added.
func parseLexicon(text string) *lexiconTable {
	bits := map[string]Concept{}
	for i, name := range conceptNames() {
		bits[name] = 1 << i
	}
	table := new(lexiconTable)
	var verbs []string
	for line := range strings.Lines(text) {
		names, list, found := strings.Cut(line, ":")
		if !found || line[0] == '#' {
			continue
		}
		var concepts Concept
		for name := range strings.FieldsSeq(names) {
			concepts |= bits[name]
		}
		for word := range strings.FieldsSeq(list) {
			table.add(word, concepts)
			if concepts.Has(Verbs) && !concepts.Has(Inflected|Anywhere) {
				verbs = append(verbs, word)
			}
		}
	}
	for _, verb := range verbs {
		concepts := table.find(hashWord(verb))&(Verbs|Noun) | Inflected
		for _, form := range inflect(verb) {
			table.add(form, concepts)
		}
	}
	return table
}

// inflect gives the regular forms of a verb, and some misspellings that do no harm.
func inflect(verb string) []string {
	last, short := verb[len(verb)-1:], verb[:len(verb)-1]
	switch last {
	case "e":
		return []string{verb + "s", verb + "d", short + "ing"}
	case "y":
		return []string{verb + "s", verb + "ed", verb + "ing", short + "ies", short + "ied"}
	case "s", "h", "x":
		return []string{verb + "es", verb + "ed", verb + "ing"}
	}
	return []string{verb + "s", verb + "ed", verb + "ing", verb + last + "ed", verb + last + "ing"}
}
