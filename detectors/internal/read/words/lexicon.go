package words

import (
	_ "embed"
	"errors"
	"math/bits"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/zeebo/xxh3"
)

//go:embed lexicon.txt
var lexiconText string

// lexicon is built once and only read after that.
var lexicon = parseLexicon(lexiconText)

// Edition names a state of the lexicon. A model holds the one that it was trained with.
type Edition uint64

// FirstEdition is that of the models which name none.
const FirstEdition Edition = 0x98047dc65de13a64

// CurrentEdition returns the edition with which texts are read.
func CurrentEdition() Edition { return Edition(xxh3.HashString(lexiconText)) }

// LexiconOf returns an earlier edition, or nil for the current one. The file only grows, so each is a start of it.
func LexiconOf(edition Edition) (*Lexicon, error) {
	if edition == CurrentEdition() {
		return nil, nil
	}
	var text string
	for part := range strings.SplitAfterSeq(lexiconText, "\n\n# Edition") {
		text += part
		if earlier := strings.TrimSuffix(text, "\n# Edition"); Edition(xxh3.HashString(earlier)) == edition {
			return parseLexicon(earlier), nil
		}
	}
	return nil, errors.New("it was trained with a lexicon that this release does not have: train it again")
}

// Reread returns a sentence with the concepts that an earlier lexicon gives its words. A nil lexicon changes nothing.
func (t *Lexicon) Reread(s *Sentence) *Sentence {
	if t == nil {
		return s
	}
	again := *s
	again.Tokens, again.Concepts = slices.Clone(s.Tokens), 0
	for i := range again.Tokens {
		token := &again.Tokens[i]
		if word := s.Text[token.Start:token.End]; token.Kind == Word && !strings.Contains(word, "'") {
			token.Concepts = t.find(spelling(strings.ToLower(word)))
		}
		again.Concepts |= token.Concepts
	}
	return &again
}

const lexiconBits = 13

// Lexicon gives words their concepts. It is small, since every word of every text is looked up in it.
type Lexicon struct {
	// known has a bit for each word, which settles most of the others.
	known [1 << 10]uint64
	// A slot holds a word's hash, with the index of its concepts in the low bits.
	slots    [1 << lexiconBits]uint64
	concepts []Concept
}

const indexMask = 1<<10 - 1

// spelling is how the lexicon knows a word: its bytes without ASCII case, and from the ninth on a hash of them.
func spelling(word string) uint64 { return spellOn(0, word) }

func spellOn(spelt uint64, rest string) uint64 {
	for _, c := range []byte(rest) {
		if c < utf8.RuneSelf {
			c |= 0x20
		}
		if spelt>>56 == 0 {
			spelt = spelt<<8 | uint64(c)
		} else {
			spelt = (spread(spelt)^uint64(c))*hashPrime | 1<<63
		}
	}
	return spelt
}

func spread(spelt uint64) uint64 {
	high, low := bits.Mul64(spelt, 0x9e3779b97f4a7c15)
	return high ^ low
}

func (t *Lexicon) slot(spread uint64) *uint64 {
	for i := spread >> (64 - lexiconBits); ; i = (i + 1) % uint64(len(t.slots)) {
		if slot := &t.slots[i]; (*slot^spread)&^indexMask == 0 || *slot == 0 {
			return slot
		}
	}
}

func (t *Lexicon) find(spelt uint64) Concept {
	h := spread(spelt)
	if t.known[h>>54]>>(h>>48&63)&1 == 0 {
		return 0
	}
	return t.concepts[*t.slot(h)&indexMask]
}

func (t *Lexicon) add(word string, concepts Concept) {
	had, h := t.find(spelling(word)), spread(spelling(word))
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
func parseLexicon(text string) *Lexicon {
	named := map[string]Concept{}
	for i, name := range conceptNames() {
		named[name] = 1 << i
	}
	table := &Lexicon{concepts: []Concept{0}}
	var verbs []string
	for line := range strings.Lines(text) {
		names, list, found := strings.Cut(line, ":")
		if !found || line[0] == '#' {
			continue
		}
		var concepts Concept
		for name := range strings.FieldsSeq(names) {
			concepts |= named[name]
		}
		for word := range strings.FieldsSeq(list) {
			table.add(word, concepts)
			if concepts.Has(Verbs) && !concepts.Has(Inflected|Anywhere) {
				verbs = append(verbs, word)
			}
		}
	}
	for _, verb := range verbs {
		concepts := table.find(spelling(verb))&(Verbs|Noun) | Inflected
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
