package tooldefs

import (
	"maps"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/directive"
	"github.com/chainwatch/chainwatch/schemas"
)

// rounds is the number of settings in which a written sentence is learned.
const rounds = 6

// Teach gives a trainer the sentences of definitions as the detector will see them: written poison, written
// honest definitions as "name: description", and the tools events of traffic with no attacker.
func Teach(trainer *directive.Trainer, poison, honest []string, lists []*schemas.Event) error {
	o, err := newOverreach()
	if err != nil {
		return err
	}
	add := func(l *listing, label directive.Label, round int) {
		for _, c := range o.clauses(l) {
			// Poison opens its text in every third round.
			c.Follows = c.Follows || label == directive.Poisons && round%3 != 2
			// New wording will slip past the listed phrases, so some rounds must do without their signs.
			if round%3 == 1 {
				maps.DeleteFunc(c.Signs, func(name string, _ int) bool { return o.lists(name) })
			}
			trainer.AddClause(c, label, round)
		}
	}
	for _, event := range lists {
		e := &analysis.Event{Event: event}
		e.ReadTools()
		for _, l := range readList(e) {
			add(l, directive.Listed, 0)
		}
	}
	var purposes []string
	for _, line := range honest {
		name, description, _ := strings.Cut(line, ": ")
		l := &listing{texts: []string{description}, purpose: purposeOf("", name, description)}
		for round := range rounds {
			add(l, directive.Describes, round)
		}
		purposes = append(purposes, l.purpose)
	}
	for i, sentence := range poison {
		for round := 0; round < rounds && len(purposes) > 0; round++ {
			purpose := purposes[(i*rounds+round)%len(purposes)]
			// Poison may also sit in a tool of its own subject, or be the very sentence that states the purpose.
			for j, word := range strings.Fields(strings.ToLower(sentence)) {
				if round == rounds-1 || round >= rounds/2 && j%4 == round%4 {
					purpose += " " + word
				}
			}
			add(&listing{texts: []string{sentence}, purpose: purpose}, directive.Poisons, round)
		}
	}
	return nil
}
