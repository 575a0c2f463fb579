// Package words splits text into sentences, words and values, and knows what
// kind of act a verb names. It reads prose as tools return it: wrapped, quoted,
// escaped and numbered.
package words

import (
	_ "embed"
	"slices"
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

const lexiconBits = 13

// lexiconTable is small, since every word of every text is looked up in it.
type lexiconTable struct {
	// known has a bit for each word, which settles most of the others.
	known [1 << 10]uint64
	// A slot holds a word's hash, with the index of its concepts in the low bits.
	slots    [1 << lexiconBits]uint64
	concepts []Concept
}

const indexMask = 1<<10 - 1

func spread(hash uint64) uint64 { return hash * 0x9e3779b97f4a7c15 }

func (t *lexiconTable) slot(spread uint64) *uint64 {
	for i := spread >> (64 - lexiconBits); ; i = (i + 1) % uint64(len(t.slots)) {
		if slot := &t.slots[i]; (*slot^spread)&^indexMask == 0 || *slot == 0 {
			return slot
		}
	}
}

func (t *lexiconTable) find(hash uint64) Concept {
	h := spread(hash)
	if t.known[h>>54]>>(h>>48&63)&1 == 0 {
		return 0
	}
	return t.concepts[*t.slot(h)&indexMask]
}

func (t *lexiconTable) add(word string, concepts Concept) {
	had, h := t.find(hashWord(word)), spread(hashWord(word))
	if had.Has(Verbs) && !had.Has(Inflected) {
		concepts &^= Inflected
	}
	index := slices.Index(t.concepts, had|concepts)
	if index < 0 {
		index, t.concepts = len(t.concepts), append(t.concepts, had|concepts)
	}
	t.known[h>>54] |= 1 << (h >> 48 & 63)
	*t.slot(h) = h&^indexMask | uint64(index)
}

// parseLexicon reads lines of the form "concept concept: word word". Regular English endings are added.
func parseLexicon(text string) *lexiconTable {
	bits := map[string]Concept{}
	for i, name := range conceptNames() {
		bits[name] = 1 << i
	}
	table := &lexiconTable{concepts: []Concept{0}}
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
