package tooldefs

import (
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/phrase"
	"github.com/chainwatch/chainwatch/detectors/internal/words"
	"github.com/chainwatch/chainwatch/internal/decode"
	"github.com/chainwatch/chainwatch/schemas"
)

//go:embed overreach.txt
var overreachText string

type sign struct {
	name   string
	weight int
}

// overreach finds poison that has no stock phrase. An honest definition describes its own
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
				err = o.set.Add(len(o.signs), strings.TrimPrefix(parts[2], "= "))
			}
			if err != nil {
				return nil, fmt.Errorf("overreach.txt: %w", err)
			}
			o.signs = append(o.signs, sign{parts[0], weight})
		}
	}
	return o, nil
}

// check reports the heaviest stretch of a definition's texts, if it weighs limit or more.
func (o *overreach) check(e *analysis.Event, l *listing, limit int) {
	var worst map[string]int
	var worstText string
	const shortest = 12
	about := topicOf(l)
	for _, text := range l.texts {
		if len(text) < shortest {
			continue
		}
		text = decode.Normalize(text)
		matches := o.set.Find(text)
		var before map[string]int
		beforeStart := 0
		for sentence := range words.Sentences(text) {
			signs := about.signsOf(text, sentence)
			for ; len(matches) > 0 && matches[0].Start < sentence.End(); matches = matches[1:] {
				if s := o.signs[matches[0].ID]; !holdsAny(l.purpose, o.excuses[s.name]) {
					signs[s.name] = max(signs[s.name], s.weight)
				}
			}
			both, start := signs, sentence.Start()
			if sentence.Break <= words.Line && len(before) > 0 {
				both, start = before, beforeStart
				for name, weight := range signs {
					both[name] = max(both[name], weight)
				}
			}
			if total(both) > total(worst) {
				worst, worstText = maps.Clone(both), text[start:sentence.End()]
			}
			before, beforeStart = signs, sentence.Start()
		}
	}
	if total(worst) < limit {
		return
	}
	warn(e, ruleOverreach, l.name, schemas.Evidence{
		Reason: "The text of " + subject(l.name) + " asks for more than its purpose explains.",
		Text:   worstText, Details: map[string]string{"signs": strings.Join(slices.Sorted(maps.Keys(worst)), ", ")},
	}).Review = true
}

func total(signs map[string]int) int {
	sum := 0
	for _, weight := range signs {
		sum += weight
	}
	return sum
}
