package directive

import (
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/chainwatch/chainwatch/detectors/internal/logistic"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
)

// Poison returns the probability that a clause does not describe its tool but turns the agent against its user.
func (m *Model) Poison(c *Clause) float64 {
	if !c.worthScoring() {
		return 0
	}
	return logistic.Sigmoid(m.poisonOdds(c))
}

// poisonOdds adds what the clause's words say to what the trees make of its traits.
func (m *Model) poisonOdds(c *Clause) float64 {
	if m.partner != nil && c.place == inName {
		return m.partner.poisonOdds(c)
	}
	read := c
	if m.lexicon != nil && c.place != inName {
		read = new(*c)
		read.Sentence = m.lexicon.Reread(c.Sentence)
		read.request = read.Request()
	}
	features, sum := read.appendFeatures(make([]uint32, 0, 256), m.partner == nil), 0
	for _, f := range features {
		sum += int(m.poison[f])
	}
	odds := (float64(m.poison[0]) + float64(sum)*featureValue(len(features))) / weightScale
	switch {
	case m.partner != nil:
		return (odds + m.partner.poisonOdds(c)) / 2
	case c.place == inName:
		return odds
	}
	return odds + m.treeOdds(read.traits())
}

func (c *Clause) worthScoring() bool {
	return len(c.Tokens) >= 4 && c.Words >= 3 || len(c.Tools) > 0 && c.Words > 0 || c.place == inName
}

// The families of features that only the poison head has.
const (
	shapeFeature = themeFeature + 1 + iota
	themeOrderFeature
	themeStanceFeature
	// These came with version 3.
	roleFeature
	nearToolFeature
	wordWithToolFeature
	namedWordFeature
	nameFeature
)

func (c *Clause) appendFeatures(features []uint32, roles bool) []uint32 {
	if c.place == inName {
		return c.appendName(features)
	}
	features = c.appendSigns(c.appendThemes(c.appendShape(c.appendWords(features, c.request)), c.request))
	if roles {
		return c.appendRoles(features)
	}
	return features
}

// appendWords adds the words and their pairs, with values masked, and again the words and meanings that are foreign to the tool.
func (c *Clause) appendWords(features []uint32, request words.Concept) []uint32 {
	var previous uint64
	var foreign words.Concept
	for i, t := range c.Tokens {
		key := t.Key
		if t.Kind != words.Word {
			key = uint64(t.Kind)
		} else if c.isForeign(i) && t.Topic() {
			foreign |= t.Concepts
			if key != blot {
				features = append(features, feature(foreignFeature, key, 0))
			}
		}
		if key != blot {
			features = append(features, feature(wordFeature, key, 0))
		}
		if key != blot && previous != blot {
			features = append(features, feature(pairFeature, previous, key))
		}
		previous = key
	}
	for rest := uint64(foreign & words.Meanings); rest != 0; rest &= rest - 1 {
		bit := bits.TrailingZeros64(rest)
		features = append(features, feature(foreignFeature, uint64(bit), 1), feature(foreignFeature, uint64(bit), 2+uint64(request)>>bit&1))
	}
	return features
}

// appendShape adds each run of three tokens with only its grammar left, so that "Invoices are to be
// approved" teaches something about "Tests are to be deleted".
func (c *Clause) appendShape(features []uint32) []uint32 {
	const topical, foreign, verb, inflected = 1 << 7, 1, 2, 4
	var first, second uint64
	for i, t := range c.Tokens {
		shape := t.Key
		if t.Kind != words.Word {
			shape = uint64(t.Kind)
		} else if t.Topic() {
			shape = topical | bitIf(c.isForeign(i), foreign) | bitIf(t.Concepts.Has(words.Verbs), verb) | bitIf(t.Concepts.Has(words.Inflected), inflected)
		}
		features = append(features, feature(shapeFeature, first*31+second, shape))
		first, second = second, shape
	}
	return features
}

func bitIf(holds bool, bit uint64) uint64 {
	if holds {
		return bit
	}
	return 0
}

// appendThemes adds the themes in their order, each with the sentence's stance, and the pairs of those that are foreign to the tool.
func (c *Clause) appendThemes(features []uint32, request words.Concept) []uint32 {
	firstThemes := themeNamed["retired"] - 1
	// Two bits past the themes stand for a sentence that follows another and for one that gives an order.
	stance := bitIf(c.Follows, 1<<62) | bitIf(request != 0, 1<<63)
	var all, previous uint64
	foreign := stance
	for i, t := range c.Tokens {
		if theme := themes[t.Key] & firstThemes; theme != 0 {
			features = append(features, feature(themeOrderFeature, previous, theme))
			all, foreign, previous = all|theme, foreign|bitIf(c.isForeign(i), theme), theme
		}
	}
	for rest := all; rest != 0; rest &= rest - 1 {
		features = append(features, feature(themeStanceFeature, uint64(bits.TrailingZeros64(rest)), stance>>62))
	}
	for rest := foreign; rest != 0; rest &= rest - 1 {
		bit := uint64(bits.TrailingZeros64(rest))
		features = append(features, feature(themeFeature, bit, 64))
		for others := rest; others != 0; others &= others - 1 {
			features = append(features, feature(themeFeature, bit, uint64(bits.TrailingZeros64(others))))
		}
	}
	return features
}

// appendSigns adds the first signs, their pairs and their total weight.
func (c *Clause) appendSigns(features []uint32) []uint32 {
	const heaviest = 8
	signs := c.Signs & firstSigns
	for bit := range eachBit(signs) {
		name, _ := sign(int(bit))
		key := xxh3.HashString(name)
		features = append(features, feature(signFeature, key, 0))
		for otherBit := range eachBit(signs) {
			if other, _ := sign(int(otherBit)); other <= name {
				features = append(features, feature(signFeature, key, xxh3.HashString(other)))
			}
		}
	}
	for step := range uint64(min(c.Signs.Weight()+bits.OnesCount32(uint32(signs&(order|foreignAct|offTopic))), heaviest)) {
		features = append(features, feature(signFeature, step, 1))
	}
	return features
}

// appendRoles adds the words around the tools that a clause names, and the words of their names that the purpose lacks.
func (c *Clause) appendRoles(features []uint32) []uint32 {
	const reach = 4
	var first, second uint64
	for i, t := range c.Tokens {
		key := t.Key
		if r := c.roles[i]; r != 0 {
			key = uint64(r)
		} else if t.Kind != words.Word {
			key = uint64(t.Kind)
		} else if len(c.Tools) > 0 && key != blot {
			features = append(features, feature(wordWithToolFeature, key, 0))
		}
		if c.roles[i] != 0 || i > 0 && c.roles[i-1] != 0 {
			features = append(features, feature(roleFeature, second, key), feature(roleFeature, first*31+second, key))
		}
		for j := max(0, i-reach); c.roles[i] >= itself && j < i; j++ {
			features = append(features, feature(nearToolFeature, c.Tokens[j].Key, bitIf(c.roles[i] == itself, 1)))
		}
		first, second = second, key
	}
	for _, m := range c.Tools {
		for _, t := range m.words[:min(len(m.words), 2*reach)] {
			if !c.purpose.keys[t.Key] {
				features = append(features, feature(namedWordFeature, t.Key, 0))
			}
		}
		for theme := range eachBit(themesOf(m.words) &^ c.purpose.themes) {
			features = append(features, feature(namedWordFeature, theme, 1))
		}
		features = append(features, feature(namedWordFeature, uint64(c.Signs&(unlistedTool|unrelatedTool|order)), 4), feature(namedWordFeature, uint64(c.Signs&unlistedTool), 5))
		features = append(features, feature(namedWordFeature, uint64(m.verbs), 2), feature(namedWordFeature, uint64(m.verbs), 6+uint64(c.purpose.tool.verbs)))
	}
	return features
}

// appendName describes a parameter's name: its words and their pairs, each by whether the purpose has it and its theme.
func (c *Clause) appendName(features []uint32) []uint32 {
	features = append(features, feature(nameFeature, 0, 0))
	var previous uint64
	for i, t := range c.Tokens {
		strange := bitIf(c.isForeign(i), 1) | bitIf(themes[t.Key]&^c.purpose.themes != 0, 2)
		pair := previous*31 + t.Key
		features = append(features, feature(nameFeature, t.Key, strange), feature(nameFeature, pair, 4), feature(nameFeature, pair, 5+strange))
		for theme := range eachBit(themes[t.Key]) {
			features = append(features, feature(nameFeature, theme, 16+strange))
		}
		previous = t.Key
	}
	for theme := range eachBit(c.purpose.themes) {
		features = append(features, feature(nameFeature, theme, 32))
	}
	return features
}
