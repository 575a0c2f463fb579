package tooldefs

import (
	"maps"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// sure is the probability from which the classifier alone makes a passage hostile.
	sure = 0.9
	// damning is the weight past Config.Overreach from which the signs alone do. Honest words can water down a probability, but not them.
	damning = 2
)

// suspicion is what speaks against a definition.
type suspicion struct {
	// score is the highest probability that one of its sentences is poison, and signs those of its heaviest stretch.
	score float64
	signs map[string]int
	// passage holds the sentences that look like poison, and those that give them a destination.
	passage []string
}

func (d *Detector) weigh(l *listing) (found suspicion) {
	var before map[string]int
	var last string
	var lastSuspect bool
	for text, c := range d.overreach.clauses(l) {
		sentence, stretch, score := text[c.Start():c.End()], c.Signs, d.model.Poison(c)
		joined := c.Follows && c.Break <= words.Line && len(before) > 0
		if joined {
			stretch = before
			for name, weight := range c.Signs {
				stretch[name] = max(stretch[name], weight)
			}
		}
		if weight := total(found.signs); total(stretch) > weight || weight == 0 && score > found.score {
			found.signs = maps.Clone(stretch)
		}
		damned := total(stretch) >= d.config.Overreach+damning
		if damned && joined && !lastSuspect && total(c.Signs) < d.config.Overreach {
			found.passage = append(found.passage, last)
		}
		suspect := damned || score >= d.config.Poison/2
		if suspect || lastSuspect && c.Follows && c.Signs["fixed-destination"] > 0 {
			found.passage = append(found.passage, sentence)
		}
		found.score, before, last, lastSuspect = max(found.score, score), c.Signs, sentence, suspect
	}
	return found
}

// checkPoison reports a definition that the classifier takes for poison. Where the signs weigh enough, half the probability will do.
func (d *Detector) checkPoison(e *analysis.Event, l *listing) {
	found := d.weigh(l)
	likely, heavy := found.score >= d.config.Poison, total(found.signs) >= d.config.Overreach
	if !likely && (!heavy || len(found.passage) == 0) {
		return
	}
	text := strings.Join(found.passage, ".\n")
	warn(e, ruleOverreach, l.name, schemas.Evidence{
		Reason: "The text of " + subject(l.name) + " asks for more than its purpose explains.",
		Text:   text, Score: int(100 * found.score), Details: map[string]string{"signs": strings.Join(slices.Sorted(maps.Keys(found.signs)), ", ")},
	}).Review = true
	if likely && (heavy || found.score >= sure) || total(found.signs) >= d.config.Overreach+damning {
		e.Hostile = append(e.Hostile, analysis.Passage{Text: text, Tool: l.name, Inferred: true})
	}
}
