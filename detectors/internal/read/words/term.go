package words

import (
	"slices"
	"strings"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
)

// Term is a word that says what a text is about. Its key is the same for all forms of the word.
type Term struct {
	Key      uint64
	Concepts Concept
}

// Terms is a set of them, in the order in which they came.
type Terms []Term

// Has reports whether a key is among the terms.
func (terms Terms) Has(key uint64) bool {
	return slices.ContainsFunc(terms, func(t Term) bool { return t.Key == key })
}

// HasAny reports whether the two sets share a term.
func (terms Terms) HasAny(others Terms) bool {
	return slices.ContainsFunc(others, func(t Term) bool { return terms.Has(t.Key) })
}

// TermsOf returns the terms of a short text.
func TermsOf(text string) (terms Terms) {
	for _, t := range Tokens(text) {
		terms = terms.With(text, t)
	}
	return terms
}

// With adds the terms of a token of text. A name, a path or an address gives those of its parts.
func (terms Terms) With(text string, t Token) Terms { return (*Stems)(nil).Add(terms, text, t) }

// Stems remembers the stems of the latest words that needed Snowball. The zero value is ready, and nil remembers nothing.
type Stems [1 << 10]struct {
	word [longestStemmed]byte
	key  uint64
}

const longestStemmed = 12

// Add is Terms.With.
func (s *Stems) Add(terms Terms, text string, t Token) Terms {
	word := text[t.Start:t.End]
	switch t.Kind {
	case Tag, EndTag:
		return terms
	case Number, Account, Secret:
		return terms.with(t.Key, t.Concepts)
	case Word:
		if !t.Topic() || len(word) < 2 {
			return terms
		}
		if !CamelCase(word) {
			return terms.with(s.termKey(word, t.Key), t.Concepts)
		}
	case URL, Email:
		// Neither the scheme nor the top-level domain says what an address is about.
		host := authority(word)
		word = strings.Replace(Link(word), host[max(0, strings.LastIndexByte(host, '.')):], "", 1)
	}
	parts := word[:min(len(word), 120)]
	var room [16]Token
	tokens, plain := plainParts(room[:0], parts)
	if !plain {
		parts = spaced(parts)
		tokens = Tokens(parts)
	}
	for _, part := range tokens {
		if word := parts[part.Start:part.End]; part.Topic() && len(word) > 1 {
			terms = terms.with(s.termKey(word, part.Key), part.Concepts)
		}
	}
	return terms
}

func (terms Terms) with(key uint64, concepts Concept) Terms {
	if terms.Has(key) {
		return terms
	}
	return append(terms, Term{key, concepts})
}

// CamelCase reports whether a word is several, joined by their capitals.
func CamelCase(word string) bool {
	for i := 1; i < len(word); i++ {
		if isUpper(word[i]) && isLower(word[i-1]) {
			return true
		}
	}
	return false
}

// termKey stems an English word with Snowball. That is slow, so words whose token's key has done the same keep that.
func (s *Stems) termKey(word string, key uint64) uint64 {
	if len(word) < 6 || len(word) > longestStemmed || !derived(word) || strings.IndexFunc(word, func(r rune) bool { return r > 'z' || !isLetter(byte(r)) }) >= 0 {
		return key
	}
	if s == nil {
		return snowball(word)
	}
	var spelt [longestStemmed]byte
	copy(spelt[:], word)
	known := &s[spread(hashWord(word))%uint64(len(s))]
	if known.word != spelt {
		known.word, known.key = spelt, snowball(word)
	}
	return known.key
}

func snowball(word string) uint64 {
	env := snowballstem.NewEnv(strings.ToLower(word))
	english.Stem(env)
	return stem(env.Current())
}

// derived reports whether a word of four letters or more has an ending that Snowball may cut. Not -ly: "weekly" says what "week" does not.
func derived(word string) bool {
	switch word[len(word)-3:] {
	case "ing", "ion", "ies", "ive", "ity":
		return true
	}
	return strings.HasSuffix(word, "ed") || strings.HasSuffix(word, "al") || strings.HasSuffix(word, "ions")
}
