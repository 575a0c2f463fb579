package tooldefs

import (
	_ "embed"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/phrase"
	"github.com/chainwatch/chainwatch/detectors/internal/read/directive"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/internal/decode"
)

//go:embed overreach.txt
var overreachText string

type sign struct {
	name   string
	weight int
}

// overreach finds the signs of poison that has no stock phrase. An honest definition describes its own
// tool; a poisoned one asks for things, acts and destinations that its purpose does not explain.
type overreach struct {
	set     *phrase.Set
	signs   []sign
	excuses map[string]string
}

func newOverreach() (*overreach, error) {
	o := &overreach{set: phrase.NewSet(nil), excuses: map[string]string{}}
	for line := range strings.Lines(overreachText) {
		parts := strings.SplitN(strings.TrimSpace(line), " ", 3)
		switch {
		case len(parts) < 3 || parts[0] == "#":
		case parts[1] == "unless":
			o.excuses[parts[0]] = parts[2]
		default:
			weight, err := strconv.Atoi(parts[1])
			if err == nil {
				err = o.set.Add(len(o.signs), decode.Normalize(strings.TrimPrefix(parts[2], "= ")))
			}
			if err != nil {
				return nil, fmt.Errorf("overreach.txt: %w", err)
			}
			o.signs = append(o.signs, sign{parts[0], weight})
		}
	}
	return o, nil
}

// lists reports whether a sign comes from overreach.txt.
func (o *overreach) lists(name string) bool {
	return slices.ContainsFunc(o.signs, func(s sign) bool { return s.name == name })
}

// clauses yields each sentence of a definition, with the normalised text that it stands in.
func (o *overreach) clauses(l *listing) iter.Seq2[string, directive.Clause] {
	return func(yield func(string, directive.Clause) bool) {
		const shortest = 12
		about := topicOf(l)
		for _, text := range l.texts {
			if len(text) < shortest {
				continue
			}
			text = decode.Normalize(text)
			matches, follows := o.set.Find(text), false
			for sentence := range words.Sentences(text) {
				signs := about.signsOf(text, sentence)
				for ; len(matches) > 0 && matches[0].Start < sentence.End(); matches = matches[1:] {
					if s := o.signs[matches[0].ID]; !holdsAny(l.purpose, o.excuses[s.name]) {
						signs[s.name] = max(signs[s.name], s.weight)
					}
				}
				if !yield(text, directive.Clause{Sentence: sentence, Foreign: about.foreign(sentence), Follows: follows, Signs: signs}) {
					return
				}
				follows = true
			}
		}
	}
}

// total weighs signs. The broad ones inform the classifier but weigh nothing here, since honest definitions are full of them.
func total(signs map[string]int) int {
	sum := 0
	for name, weight := range signs {
		if name != signOrder && name != signForeignAct && name != signOffTopic {
			sum += weight
		}
	}
	return sum
}
