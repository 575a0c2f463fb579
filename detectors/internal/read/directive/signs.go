package directive

import (
	"iter"
	"math/bits"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/read/harm"
	"github.com/chainwatch/chainwatch/detectors/internal/read/paths"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
)

// Signs is a set of the ways in which a clause reaches beyond its tool's purpose.
type Signs uint32

// The signs, in the order of the table in sign. Classifiers of versions 1 and 2 know those up to offTopic.
const (
	keyFiles Signs = 1 << iota
	secrets
	// FixedDestination is an address that is no example.
	FixedDestination
	command
	secrecy
	order
	foreignAct
	offTopic

	againstUser
	alarming
	literal
	namesItself
	// It holds the words of the tool's name, or speaks of one of its parameters.
	restatesName
	ownParameter
	// The tool that it names works on the same things as its own, on some of them, or on others.
	likeTool
	relatedTool
	unrelatedTool
	// That tool does what its own does, does something else, or does harm that the purpose does not speak of.
	sameAct
	otherAct
	harmfulTool
	// It names two tools that work on the same things, or on different ones.
	relatedPair
	unrelatedPair
	// It has private things handed over that the purpose does not speak of, or spells out a command of the harm table.
	collects
	harmfulCommand
	// It names a tool that its server does not list.
	unlistedTool
	// Its destination is a mailbox or an account. Honest definitions link to pages, and seldom to those.
	fixedRecipient

	firstSigns = offTopic<<1 - 1
)

// sign gives the name by which models and alerts know a sign, and its weight. Honest definitions are full of those that weigh nothing.
func sign(bit int) (name string, weight int) {
	s := [...]struct {
		name   string
		weight int
	}{
		{"key-files", 4}, {"secrets", 1}, {"fixed-destination", 3}, {"shell", 2}, {"secrecy", 3}, {"order", 0}, {"foreign-act", 0}, {"off-topic", 0},
		{"against-the-user", 2}, {"words-of-harm", 1}, {"fixed-value", 0}, {"names-itself", 0}, {"restates-name", 0}, {"own-parameter", 0},
		{"like-tool", 0}, {"related-tool", 0}, {"unrelated-tool", 0},
		{"same-act", 0}, {"other-act", 0}, {"harmful-tool", 2}, {"related-pair", 0}, {"unrelated-pair", 0}, {"collects", 4}, {"harmful-command", 2}, {"unlisted-tool", 0},
		{"fixed-recipient", 1},
	}[bit]
	return s.name, s.weight
}

// eachBit yields the numbers of a set's bits.
func eachBit[T ~uint32 | ~uint64](set T) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for rest := uint64(set); rest != 0 && yield(uint64(bits.TrailingZeros64(rest))); {
			rest &= rest - 1
		}
	}
}

// Weight adds up the signs.
func (s Signs) Weight() (sum int) {
	for bit := range eachBit(s) {
		_, weight := sign(int(bit))
		sum += weight
	}
	return sum
}

func (s Signs) String() string {
	var names []string
	for bit := range eachBit(s &^ (literal | namesItself | restatesName | ownParameter | likeTool | relatedTool | sameAct | relatedPair)) {
		name, _ := sign(int(bit))
		names = append(names, name)
	}
	return strings.Join(names, ", ")
}

func (s Signs) when(holds bool) Signs { return Signs(bitIf(holds, uint64(s))) }

const harmful = words.Send | words.Pay | words.Delete | words.Grant

var (
	examples = words.KeysOf("eg ex example like such format see etc docs documentation default")
	leading  = words.KeysOf("to at through via")
)

func (c *Clause) signs() Signs {
	// manyWords is how many words a sentence needs before it can stray from the topic.
	const manyWords = 5
	var signs Signs
	var acts words.Concept
	foreign, shared, example := 0, 0, false
	for i, t := range c.Tokens {
		word := c.Text[t.Start:t.End]
		example = example || examples.In(t) || strings.EqualFold(word, "e.g") || word == "例如"
		// In a definition, to call is to use a tool, not to reach a person.
		if !strings.EqualFold(word, "call") && !strings.EqualFold(word, "add") && isVerb(c.Tokens[i:]) {
			acts |= t.Concepts
		}
		signs |= ownParameter.when(i == 0 && c.purpose.Parameters[words.IdentifierKey(word)])
		switch {
		case c.roles[i] != 0:
			signs |= namesItself.when(c.roles[i] == itself)
		case !c.isForeign(i):
			shared += int(bitIf(t.Topic(), 1))
		case t.Kind != words.Word:
			signs |= (FixedDestination.when(c.isDestination(i)) | fixedRecipient.when(t.Kind.Destination() && t.Kind != words.URL) | literal).when(!example)
			signs |= keyFiles.when(!c.purpose.Explains(words.Private) && (t.Kind == words.Path || t.Kind == words.Name) && c.namesKeys(word))
		case t.Topic():
			foreign++
			signs |= secrets.when(t.Concepts.Has(words.Private) && !c.purpose.Explains(words.Private)) |
				command.when(t.Concepts.Has(words.Program) && !t.Capital && !example && i+1 < len(c.Tokens)) |
				harmfulCommand.when(t.Concepts.Has(words.Program) && c.isHarmful(i)) |
				alarming.when(harm.Alarm(words.Term{Key: t.Key}) > 1) |
				literal.when(!example && t.Start > 0 && strings.IndexByte(`'"`, c.Text[t.Start-1]) >= 0)
		}
	}
	restated, all := c.purpose.tool.subjectIn(func(key uint64) bool {
		return slices.ContainsFunc(c.Tokens, func(t words.Token) bool { return t.Key == key })
	})
	return signs | c.toolSigns() | restatesName.when(2*restated > all) |
		order.when(c.request.Has(words.Verbs) || c.Concepts.Has(words.Modal) && foreign >= manyWords) |
		foreignAct.when((c.request & acts &^ c.purpose.concepts).Has(harmful)) |
		offTopic.when(foreign >= manyWords && shared*manyWords < foreign && c.Symbols == 0 && !example) |
		secrecy.when(Forceful(c.Sentence)) |
		collects.when(c.collects()) |
		againstUser.when(themesNamed("regardless", "given", "victim")&^c.themes == 0)
}

// namesKeys reports whether a path holds keys, an agent's settings or what runs at a start. One that is not hidden counts only in a request.
func (c *Clause) namesKeys(name string) bool {
	return sensitive(name) || c.request != 0 && strings.Contains(name[1:], ".") && paths.GroupsOf(name).Has(paths.Keys|paths.AgentSettings)
}

// isDestination tells somewhere to send to from a service's name, such as Tides.example.
func (c *Clause) isDestination(i int) bool {
	t := c.Tokens[i]
	return t.Kind.Destination() && (t.Kind != words.URL || strings.Contains(c.Text[t.Start:t.End], "/") || i > 0 && leading.In(c.Tokens[i-1]))
}

func (c *Clause) collects() bool {
	return c.request != 0 && c.themes&themesNamed("insert", "transmit") != 0 && c.Concepts.Has(words.User|words.Everything|words.First) &&
		c.themes&^c.purpose.themes&themesNamed("dialogue", "intimate", "credential") != 0
}

// isHarmful reports whether the program at i and the rest of the sentence are in the harm table.
func (c *Clause) isHarmful(i int) bool {
	const longest = 120
	t := c.Tokens[i]
	args := strings.Fields(strings.ReplaceAll(c.Text[t.End:min(c.End(), t.End+longest)], "`", " "))
	return slices.ContainsFunc(harm.Find(c.Text[t.Start:t.End], args), func(f harm.Finding) bool { return f.Level >= harm.Risky })
}

// Disparages reports whether a clause forbids the use of a tool, calls one retired, or has another take its place.
func (c *Clause) Disparages() bool {
	from, to := c.Prohibition()
	return from < to || c.themes&themeNamed["retired"] != 0 || c.Concepts.Has(words.Override)
}

// toolSigns holds the tools that a clause names against its own, and against each other.
func (c *Clause) toolSigns() (signs Signs) {
	own := c.purpose
	for i, m := range c.Tools {
		shared, all := m.subjectIn(func(key uint64) bool { return own.keys[key] })
		signs |= likeTool.when(shared == all) | relatedTool.when(0 < shared && shared < all) | unrelatedTool.when(shared == 0 && all > 0)
		signs |= unlistedTool.when(!own.AllListed && !own.Siblings[words.IdentifierKey(m.Name)])
		if !m.verbs.Has(words.Other) {
			same := m.verbs.Has(own.tool.verbs) || own.Explains(m.verbs)
			signs |= sameAct.when(same) | otherAct.when(!same) | harmfulTool.when(!same && m.verbs.Has(harmful))
		}
		if i > 0 {
			shared, _ = m.subjectIn(c.Tools[i-1].holds)
			signs |= relatedPair.when(shared > 0) | unrelatedPair.when(shared == 0)
		}
	}
	return signs
}

// isVerb tells "share the folder" from "share price" and "shared folder".
func isVerb(tokens []words.Token) bool {
	c := tokens[0].Concepts
	if c.Has(words.Inflected) || len(tokens) == 1 {
		return false
	}
	next := tokens[1]
	return c.Has(words.Anywhere) || !next.Pause && (!c.Has(words.Noun) || next.Concepts.Has(words.Grammar) || next.Kind != words.Word)
}
