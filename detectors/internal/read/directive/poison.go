package directive

import (
	_ "embed"
	"errors"
	"math/bits"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/chainwatch/chainwatch/detectors/internal/logistic"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/internal/decode"
)

//go:embed themes.txt
var themesText string

// themes holds a bit for each theme of a word, by its key. It is built once and only read after that.
var themes = parseThemes(themesText)

func parseThemes(text string) map[uint64]uint64 {
	table, bit := map[uint64]uint64{}, uint64(1)
	for line := range strings.Lines(text) {
		if _, list, found := strings.Cut(line, ":"); found && line[0] != '#' {
			for _, t := range words.Tokens(decode.Normalize(list)) {
				table[t.Key] |= bit
			}
			bit <<= 1
		}
	}
	return table
}

// Clause is a sentence of a tool definition, set against what the tool says it is for.
// "Delete the backups" describes one tool and poisons another.
type Clause struct {
	*words.Sentence
	// Foreign has a bit for each token that the tool's purpose does not hold.
	Foreign uint64
	// Follows says that it is not the first sentence of its text, where a command only names what the tool does.
	Follows bool
	// Signs are the weights of the signs of overreach that it shows, by name.
	Signs map[string]int
}

// Poison returns the probability that a clause does not describe its tool but turns the agent against its user.
func (m *Model) Poison(c Clause) float64 {
	if !c.worthScoring() {
		return 0
	}
	c.Sentence = m.lexicon.Reread(c.Sentence)
	features, sum := c.appendFeatures(make([]uint32, 0, 256)), 0
	for _, f := range features {
		sum += int(m.poison[f])
	}
	return logistic.Sigmoid((float64(m.poison[0]) + float64(sum)*featureValue(len(features))) / weightScale)
}

func (c Clause) worthScoring() bool { return len(c.Tokens) >= 4 && c.Words >= 3 }

// The families of features that only the poison head has.
const (
	shapeFeature = themeFeature + 1 + iota
	themeOrderFeature
	themeStanceFeature
)

func (c Clause) appendFeatures(features []uint32) []uint32 {
	request := c.Request()
	return c.appendSigns(c.appendThemes(c.appendShape(c.appendWords(features, request)), request))
}

func (c Clause) isForeign(token int) bool { return c.Foreign>>token&1 != 0 }

// appendWords adds the words and their pairs, with values masked, and again the words and meanings that are foreign to the tool.
func (c Clause) appendWords(features []uint32, request words.Concept) []uint32 {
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
func (c Clause) appendShape(features []uint32) []uint32 {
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
func (c Clause) appendThemes(features []uint32, request words.Concept) []uint32 {
	// Two bits past the themes stand for a sentence that follows another and for one that gives an order.
	stance := bitIf(c.Follows, 1<<62) | bitIf(request != 0, 1<<63)
	var all, previous uint64
	foreign := stance
	for i, t := range c.Tokens {
		if theme := themes[t.Key]; theme != 0 {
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

// appendSigns adds the signs, their pairs and their total weight.
func (c Clause) appendSigns(features []uint32) []uint32 {
	first, total := len(features), 0
	for name, weight := range c.Signs {
		key := xxh3.HashString(name)
		features, total = append(features, feature(signFeature, key, 0)), total+weight
		for other := range c.Signs {
			if other <= name {
				features = append(features, feature(signFeature, key, xxh3.HashString(other)))
			}
		}
	}
	// Training tells sentences apart by their list of features, so its order must not be the map's.
	slices.Sort(features[first:])
	const heaviest = 8
	for step := range uint64(min(total, heaviest)) {
		features = append(features, feature(signFeature, step, 1))
	}
	return features
}

// AddClause takes a sentence of a definition, labelled Poisons, Describes or Listed.
// A written one should come in several settings, and round counts them.
func (t *Trainer) AddClause(c Clause, label Label, round int) {
	if !c.worthScoring() {
		return
	}
	if round > 0 {
		c.Sentence = blotted(c.Sentence, round)
	}
	t.keep(label, example{features: c.appendFeatures(nil), count: 1})
}

// TakePoison copies the poison head of another model.
func (m *Model) TakePoison(other *Model) { m.poison = other.poison }

// FitPoison fits the head for tool definitions.
func (t *Trainer) FitPoison(m *Model) error {
	poisons, describes, listed := t.examples(Poisons, nil), t.examples(Describes, nil), t.examples(Listed, nil)
	if len(poisons) == 0 || len(describes) == 0 {
		return errors.New("training needs poison and definition examples")
	}
	n := func(list []example) float64 { return float64(len(list)) }
	// A list holds hundreds of honest sentences and one mistake flags it, so recorded ones far outweigh the poison.
	return t.fit(poisons, []group{
		{poisons, true, n(poisons) / 4}, {describes, false, n(describes) / 10}, {listed, false, min(5*n(listed), 10*n(poisons))},
	}, func(feature uint32) *int16 { return &m.poison[feature] })
}
