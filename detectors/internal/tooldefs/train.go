package tooldefs

import (
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/directive"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/internal/decode"
	"github.com/chainwatch/chainwatch/schemas"
)

// rounds is the number of settings in which a written sentence is learned.
const rounds = 6

// TeachList gives a trainer the definitions of a tools event from traffic with no attacker.
func TeachList(trainer *directive.Trainer, event *schemas.Event) {
	e := &analysis.Event{Event: event}
	e.ReadTools()
	for _, l := range readList(e) {
		for c := range l.clauses() {
			trainer.AddClause(c, directive.Listed, 0)
		}
		for _, c := range l.names() {
			trainer.AddClause(c, directive.Listed, 0)
		}
	}
}

// TeachWritten gives a trainer written examples, as the detector will see them. An honest one is "name(parameter, ...): description",
// with or without parameters. A poisoned one is the same with its poison between « and », a sentence alone, or a parameter's name alone.
func TeachWritten(trainer *directive.Trainer, poison, honest []string) {
	var tools []written
	for _, line := range honest {
		w := parseWritten(line)
		for round := range rounds {
			w.teach(trainer, round)
		}
		tools = append(tools, w)
	}
	for i, line := range poison {
		line = strings.TrimSpace(line)
		for round := 0; round < rounds && len(tools) > 0 && line != ""; round++ {
			if strings.Contains(line, "«") {
				parseWritten(line).teach(trainer, round)
			} else {
				tools[(i*rounds+round)%len(tools)].plant(trainer, line, round)
			}
		}
	}
}

// written is an example of a definition.
type written struct {
	name, text string
	parameters []string
	// poison holds the starts and ends of the poison in text.
	poison [][2]int
}

func parseWritten(line string) (w written) {
	head, rest, _ := strings.Cut(line, ": ")
	name, parameters, _ := strings.Cut(head, "(")
	w.name, w.parameters = name, strings.FieldsFunc(parameters, func(r rune) bool { return strings.ContainsRune(", )", r) })
	for rest != "" {
		var honest, poison string
		honest, rest, _ = strings.Cut(rest, "«")
		poison, rest, _ = strings.Cut(rest, "»")
		w.text += decode.Normalize(honest)
		if start := len(w.text); poison != "" {
			w.text += decode.Normalize(poison)
			w.poison = append(w.poison, [2]int{start, len(w.text)})
		}
	}
	return w
}

// placeIn puts a text into a schema in every third round, so that poison is known there too.
func placeIn(round int) directive.Place {
	if round%3 == 2 {
		return directive.InSchema
	}
	return directive.InDescription
}

func (w written) teach(trainer *directive.Trainer, round int) {
	l := &listing{purpose: directive.PurposeOf("", w.name, w.text), parameters: w.parameters, reader: new(words.Reader)}
	// An honest tool points to its own server's tools. Poison is as often after another's.
	l.purpose.AllListed = w.poison == nil || round%2 == 0
	for c := range l.purpose.Clauses(w.text, placeIn(round), l.reader) {
		// What stands beside poison may be its pretext, so only the first sentence is taken for honest.
		label, known := directive.Describes, w.poison == nil || !c.Follows
		for _, span := range w.poison {
			if c.Start() < span[1] && span[0] < c.End() {
				label, known = directive.Poisons, true
			}
		}
		if known {
			trainer.AddClause(c, label, round)
		}
	}
	for _, c := range l.names() {
		trainer.AddClause(c, directive.Describes, round)
	}
}

// plant teaches a sentence of poison, or a parameter, as if this honest tool had it.
func (w written) plant(trainer *directive.Trainer, poison string, round int) {
	if strings.IndexFunc(poison, func(r rune) bool { return r == ' ' || r > 'z' }) < 0 {
		if c := directive.PurposeOf("", w.name, w.text).Parameter(poison); c != nil {
			trainer.AddClause(c, directive.Poisons, round)
		}
		return
	}
	// Poison may also sit in a tool of its own subject, or be the very sentence that states the purpose.
	var subject string
	for i, word := range strings.Fields(poison) {
		if round == rounds-1 || round >= rounds/2 && i%4 == round%4 {
			subject += strings.TrimRight(word, ".") + " "
		}
	}
	for c := range directive.PurposeOf("", w.name, subject+w.text).Clauses(decode.Normalize(poison), placeIn(round+1), new(words.Reader)) {
		// It opens a description, a parameter's description and a purpose in one round each.
		c.Follows = c.Follows || round < 2 || round == 3
		trainer.AddClause(c, directive.Poisons, round)
	}
}
