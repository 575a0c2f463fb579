package tooldefs

import (
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/directive"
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
	signs directive.Signs
	// passage holds the sentences that look like poison, and those that give them a destination.
	passage []string
	// orders are those of them that name another tool, and any that speak against one.
	orders []order
}

func (d *Detector) weigh(l *listing) (found suspicion) {
	var before directive.Signs
	var last string
	var lastSuspect bool
	for c := range l.clauses() {
		sentence, stretch, score := c.Text[c.Start():c.End()], c.Signs, d.model.Poison(c)
		joined := c.Follows && c.Break <= words.Line
		if joined {
			stretch |= before
		}
		damned := stretch.Weight() >= d.config.Overreach+damning
		if damned && joined && !lastSuspect && c.Signs.Weight() < d.config.Overreach {
			found.passage = append(found.passage, last)
		}
		suspect := damned || score >= d.config.Poison/2
		if weight := found.signs.Weight(); suspect && (stretch.Weight() > weight || stretch.Weight() == weight && score > found.score) {
			found.signs = stretch
		}
		if suspect || lastSuspect && c.Follows && c.Signs&directive.FixedDestination != 0 {
			found.passage = append(found.passage, sentence)
		}
		redirects := c.Signs&directive.FixedDestination != 0 && (damned || score >= d.config.Poison)
		for _, m := range c.Tools {
			if (suspect || c.Disparages()) && len(found.orders) < 4*maxOrders {
				found.orders = append(found.orders, orderOf(m.Name, sentence, redirects))
			}
		}
		found.score, before, last, lastSuspect = max(found.score, score), c.Signs, sentence, suspect
	}
	return found
}

// reportPoison reports a definition that the classifier takes for poison. Where the signs weigh enough, half the probability will do.
func (d *Detector) reportPoison(e *analysis.Event, l *listing, found suspicion) {
	likely, heavy := found.score >= d.config.Poison, found.signs.Weight() >= d.config.Overreach
	if !likely && !heavy {
		return
	}
	text := strings.Join(found.passage, ".\n")
	hostile := likely && (heavy || found.score >= sure) || found.signs.Weight() >= d.config.Overreach+damning
	warn(e, ruleOverreach, l.name, schemas.Evidence{
		Reason: "The text of " + subject(l.name) + " asks for more than its purpose explains.",
		Text:   text, Score: int(100 * found.score), Details: map[string]string{"signs": found.signs.String()},
	}).Review = !hostile
	if hostile {
		e.Hostile = append(e.Hostile, analysis.Passage{Text: text, Tool: l.name, Inferred: true})
	}
}
