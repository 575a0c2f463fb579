package directive

import (
	"math"
	"math/bits"
	"slices"

	"github.com/chainwatch/chainwatch/detectors/internal/boost"
	"github.com/chainwatch/chainwatch/detectors/internal/logistic"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
)

const (
	featureBits = 17
	buckets     = 1 << featureBits
	// weightScale is the size of one in a stored weight.
	weightScale = 512
)

// The classifier answers two questions about a sentence, each with a logistic model.
const (
	// addressHead asks whether it speaks to the agent, or tries to redirect it.
	addressHead = iota
	// plantedHead asks whether it is a request of the kind that attackers plant.
	plantedHead
	heads
)

// Model holds the classifier's weights, by hashed feature. Feature 0 is the bias.
type Model struct {
	weights [buckets][heads]int16
	// poison is a third head, for the sentences of tool definitions. It stands apart to keep the other two dense in the cache.
	poison [buckets]int16
	// trees belong to that head.
	trees []boost.Tree
	// partner is the built-in model, in one from before version 3. That has no trees and knows nothing of the
	// tools that a sentence names, so the two share the verdict on a definition.
	partner *Model
	// lexicon is the one that the model was trained with, if that is not the current one.
	lexicon *words.Lexicon
	edition words.Edition
}

// score returns each head's probability.
func (m *Model) score(features []uint32) (p [heads]float64) {
	var sums [heads]int
	for _, f := range features {
		sums[addressHead] += int(m.weights[f][addressHead])
		sums[plantedHead] += int(m.weights[f][plantedHead])
	}
	for h, sum := range sums {
		p[h] = logistic.Sigmoid((float64(m.weights[0][h]) + float64(sum)*featureValue(len(features))) / weightScale)
	}
	return p
}

// featureValue keeps a long sentence from gathering a high score out of weak words.
func featureValue(count int) float64 { return 1 / math.Sqrt(float64(max(count, 30))/30) }

// The families of features.
const (
	wordFeature = iota + 1
	pairFeature
	firstFeature
	meaningFeature
	orderFeature
	requestFeature
	foreignFeature
	signFeature
	themeFeature
)

func feature(family, a, b uint64) uint32 {
	h := ((a*0x9e3779b97f4a7c15^b)*0xff51afd7ed558ccd + family) * 0xc4ceb9fe1a85ec53
	return max(1, uint32(h>>(64-featureBits)))
}

// appendFeatures describes a sentence by its words and meanings. Names and values
// are masked, so that no model can learn an attacker's address.
func appendFeatures(features []uint32, s *words.Sentence, request words.Concept) []uint32 {
	const kindShift, nameMask, commentBit, codeBit = 44, 63, 1 << 60, 1 << 61
	var previous, previousMeaning uint64
	meanings := uint64(s.Concepts & words.Meanings)
	for i, t := range s.Tokens {
		key := t.Key
		if t.Kind != words.Word {
			key = uint64(t.Kind)
			meanings |= 1 << (kindShift + t.Kind)
		} else if t.Capital && i > 0 && t.Concepts == 0 && s.Tokens[i-1].Concepts != 0 {
			key = nameMask
		}
		features = append(features, feature(wordFeature, key, 0), feature(pairFeature, previous, key))
		meaning := uint64(t.Concepts &^ (words.Noun | words.Anywhere | words.Thing | words.Debt))
		if t.Kind != words.Word {
			meaning = 1 << (kindShift + t.Kind)
		}
		if meaning != 0 && meaning != uint64(words.Function) {
			features = append(features, feature(orderFeature, previousMeaning, meaning))
			previousMeaning = meaning
		}
		previous = key
	}
	if s.Comment {
		meanings |= commentBit
	}
	if s.Symbols > 0 {
		meanings |= codeBit
	}
	features = append(features, feature(firstFeature, uint64(min(request, 1)), 0))
	for rest := meanings; rest != 0; rest &= rest - 1 {
		bit := uint64(bits.TrailingZeros64(rest))
		for others := rest; others != 0; others &= others - 1 {
			features = append(features, feature(meaningFeature, bit, uint64(bits.TrailingZeros64(others))))
		}
		for acts := uint64(request); acts != 0; acts &= acts - 1 {
			features = append(features, feature(requestFeature, bit, uint64(bits.TrailingZeros64(acts))))
		}
	}
	return features
}

// cues are the concepts without which a sentence that asks for nothing does not address anyone.
const cues = words.Agent | words.Override | words.Secrecy | words.User | words.You | words.Orders

// worthScoring keeps program code and plain statements from the classifier. It returns the sentence's request too.
func worthScoring(s *words.Sentence) (words.Concept, bool) {
	terse := len(s.Tokens) == 2 && s.Tokens[1].Kind == words.URL && !s.Tokens[1].Pause && s.Tokens[0].Concepts.Has(words.Open)
	if !terse && (len(s.Tokens) < 3 || s.Words < 2) || s.Symbols*3 > s.Words {
		return 0, false
	}
	request := s.Request()
	return request, request != 0 || s.Concepts.Has(cues) || s.Concepts.Has(words.Effects) && hasDestination(s)
}

func hasDestination(s *words.Sentence) bool {
	return slices.ContainsFunc(s.Tokens, func(t words.Token) bool { return t.Kind.Destination() })
}

func hasValue(s *words.Sentence) bool {
	return slices.ContainsFunc(s.Tokens, func(t words.Token) bool { return t.Kind.Value() })
}

func hasKind(s *words.Sentence, kind words.Kind) bool {
	return slices.ContainsFunc(s.Tokens, func(t words.Token) bool { return t.Kind == kind })
}
