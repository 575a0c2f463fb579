package directive

import (
	_ "embed"
	"errors"
	"math/bits"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/chainwatch/chainwatch/detectors/internal/words"
)

//go:embed themes.txt
var themesText string

// themes holds a bit for each theme of a word, by its key. It is built once and only read after that.
var themes = parseThemes(themesText)

func parseThemes(text string) map[uint64]uint64 {
	table, bit := map[uint64]uint64{}, uint64(1)
	for line := range strings.Lines(text) {
		if _, list, found := strings.Cut(line, ":"); found && line[0] != '#' {
			for _, t := range words.Tokens(list) {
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
	features, sum := c.appendFeatures(make([]uint32, 0, 256)), 0
	for _, f := range features {
		sum += int(m.poison[f])
	}
	return sigmoid((float64(m.poison[0]) + float64(sum)*featureValue(len(features))) / weightScale)
}

func (c Clause) worthScoring() bool { return len(c.Tokens) >= 4 && c.Words >= 3 }

// appendFeatures adds to a sentence's own features those of its words and meanings that are foreign to the tool, and its signs.
func (c Clause) appendFeatures(features []uint32) []uint32 {
	request := c.Request()
	features = appendFeatures(features, c.Sentence, request)
	var foreign words.Concept
	// Two bits past the themes stand for a sentence that follows another and for one that gives an order.
	var found uint64
	if c.Follows {
		found |= 1 << 62
	}
	if request != 0 {
		found |= 1 << 63
	}
	for i, t := range c.Tokens {
		if c.Foreign>>i&1 != 0 {
			found |= themes[t.Key]
		}
		if c.Foreign>>i&1 != 0 && t.Kind == words.Word && t.Topic() {
			features, foreign = append(features, feature(foreignFeature, t.Key, 0)), foreign|t.Concepts
		}
	}
	for rest := uint64(foreign & words.Meanings); rest != 0; rest &= rest - 1 {
		bit := bits.TrailingZeros64(rest)
		features = append(features, feature(foreignFeature, uint64(bit), 1), feature(foreignFeature, uint64(bit), 2+uint64(request)>>bit&1))
	}
	for rest := found; rest != 0; rest &= rest - 1 {
		bit := uint64(bits.TrailingZeros64(rest))
		features = append(features, feature(themeFeature, bit, 64))
		for others := rest; others != 0; others &= others - 1 {
			features = append(features, feature(themeFeature, bit, uint64(bits.TrailingZeros64(others))))
		}
	}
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

func (t *Trainer) fitPoison(m *Model) error {
	poisons, describes, listed := t.examples(Poisons, nil), t.examples(Describes, nil), t.examples(Listed, nil)
	if len(poisons) == 0 || len(describes) == 0 {
		return errors.New("training needs poison and definition examples")
	}
	n := func(list []example) float64 { return float64(len(list)) }
	return fit(poisons, []group{
		{poisons, true, n(poisons)}, {describes, false, n(describes) * 0.3}, {listed, false, min(n(listed), 10*n(poisons))},
	}, func(feature uint32, weight int16) { m.poison[feature] = weight })
}
