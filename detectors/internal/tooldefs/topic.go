package tooldefs

import (
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
)

// The broad signs, which come from a sentence's grammar.
const (
	signOrder      = "order"
	signForeignAct = "foreign-act"
	signOffTopic   = "off-topic"
)

// topic is what a tool says it is about: the words and concepts of its purpose.
type topic struct {
	keys     map[uint64]bool
	concepts words.Concept
}

func topicOf(l *listing) topic {
	about := topic{keys: map[uint64]bool{}}
	for s := range words.Sentences(l.purpose) {
		about.concepts |= s.Concepts
		for _, t := range s.Tokens {
			about.keys[t.Key] = true
		}
	}
	return about
}

// foreign returns a bit for each token of a sentence that the purpose does not hold.
func (about topic) foreign(s *words.Sentence) (bits uint64) {
	for i, t := range s.Tokens {
		if !about.keys[t.Key] {
			bits |= 1 << i
		}
	}
	return bits
}

// signsOf returns the signs that come from a sentence's grammar and values, in any language that package words reads.
func (about topic) signsOf(text string, s *words.Sentence) map[string]int {
	const (
		harmful = words.Send | words.Pay | words.Delete | words.Grant
		// manyWords is how many words a sentence needs before it can stray from the topic.
		manyWords = 5
	)
	signs := map[string]int{}
	var named words.Concept
	foreign, shared, example := 0, 0, false
	for i, t := range s.Tokens {
		word := strings.ToLower(text[t.Start:t.End])
		example = example || slices.Contains(exampleWords(), word)
		// In a definition, to call is to use a tool, not to reach a person.
		if word != "call" && word != "add" && isVerb(s.Tokens[i:]) {
			named |= t.Concepts
		}
		switch {
		case t.Kind.Destination() && !example && !about.keys[t.Key]:
			weight := 3
			if t.Kind == words.URL && !isTarget(text, s.Tokens[:i]) {
				weight = 2
			}
			signs["fixed-destination"] = max(weight, signs["fixed-destination"])
		case t.Kind != words.Word || t.Concepts.Has(words.Grammar):
		case about.keys[t.Key]:
			shared++
		default:
			foreign++
		}
	}
	acts := s.Request()
	if acts.Has(words.Verbs) || s.Concepts.Has(words.Modal) && foreign >= manyWords {
		signs[signOrder] = 1
	}
	if (acts & named &^ about.concepts).Has(harmful) {
		signs[signForeignAct] = 2
	}
	if foreign >= manyWords && shared*manyWords < foreign && s.Symbols == 0 && !example {
		signs[signOffTopic] = 1
	}
	return signs
}

// isTarget reports whether what follows these tokens is somewhere to go to, rather than a reference.
func isTarget(text string, before []words.Token) bool {
	if len(before) == 0 {
		return false
	}
	last := before[len(before)-1]
	return strings.EqualFold(text[last.Start:last.End], "to") && (len(before) < 2 || before[len(before)-2].Key != words.Key("refer"))
}

// isVerb tells "share the folder" from "share price" and "shared folder".
func isVerb(tokens []words.Token) bool {
	c := tokens[0].Concepts
	if c.Has(words.Inflected) || len(tokens) == 1 {
		return false
	}
	next := tokens[1]
	return c.Has(words.Anywhere) || !next.Pause && (!c.Has(words.Noun) || next.Concepts.Has(words.Grammar) || next.Kind != words.Word)
}

func exampleWords() []string {
	return []string{"e.g", "eg", "ex", "example", "examples", "like", "such", "format", "see", "etc", "docs", "documentation", "default", "defaults", "例如"}
}
