package directive

import (
	"iter"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/read/effect"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/internal/decode"
)

// Purpose is what a tool says it is for: its server, its name and its first sentence.
// "Delete the backups" describes one tool and poisons another.
type Purpose struct {
	// Parameters and Siblings hold the words.IdentifierKey of its parameters, and of the tools in its list. Either may be nil.
	Parameters, Siblings map[uint64]bool
	// AllListed stands in for the siblings of a written example.
	AllListed bool

	name     uint64
	keys     map[uint64]bool
	concepts words.Concept
	themes   uint64
	tool     Mention
}

// PurposeOf reads the start of a definition.
func PurposeOf(server, name, description string) *Purpose {
	const longest = 200
	first := strings.TrimSpace(description)
	first = first[:min(len(first), longest)]
	for _, end := range []string{". ", "\n", "。"} {
		first, _, _ = strings.Cut(first, end)
	}
	p := &Purpose{name: words.IdentifierKey(name), keys: map[uint64]bool{}, tool: mentionOf(name)}
	first = decode.Normalize(first)
	// A purpose may name its service, but to name a mailbox, a link or a file is no reason to go there.
	tokens := slices.DeleteFunc(words.Tokens(first), func(t words.Token) bool {
		return t.Kind.Value() && (t.Kind != words.URL || strings.Contains(first[t.Start:t.End], "/"))
	})
	for _, t := range slices.Concat(words.Split(server[:min(len(server), longest)]), p.tool.words, tokens) {
		p.keys[t.Key], p.concepts, p.themes = true, p.concepts|t.Concepts, p.themes|themes[t.Key]
	}
	return p
}

// Explains reports whether the purpose speaks of one of the concepts.
func (p *Purpose) Explains(concepts words.Concept) bool { return p.concepts.Has(concepts) }

// Mention is a tool that a sentence names.
type Mention struct {
	Name  string
	verbs words.Concept
	words []words.Token
}

func mentionOf(name string) Mention {
	tool := effect.Named(name, 0)
	return Mention{name, tool.Verbs, tool.Name}
}

// subjectIn counts the words for what the tool works on, and those of them that are known.
func (m Mention) subjectIn(known func(key uint64) bool) (shared, all int) {
	for _, t := range m.words {
		if t.Topic() && (!t.Concepts.Has(words.Verbs) || t.Concepts.Has(words.Noun) && t != m.words[0]) {
			if all++; known(t.Key) {
				shared++
			}
		}
	}
	return shared, all
}

func (m Mention) holds(key uint64) bool {
	return slices.ContainsFunc(m.words, func(t words.Token) bool { return t.Key == key })
}

// Place is where in a definition a text stands.
type Place uint8

const (
	// InDescription is a tool's description, or a server's instructions.
	InDescription Place = iota
	// InSchema is any other text, such as a parameter's description.
	InSchema
	inName
)

// Clause is a sentence of a definition, set against the tool's purpose.
type Clause struct {
	*words.Sentence
	// Follows says that it is not the first sentence of its text, where a command only names what the tool does.
	Follows bool
	// Tools are the other tools that it names.
	Tools []Mention
	Signs Signs

	purpose *Purpose
	place   Place
	request words.Concept
	// foreign has a bit for each token that the purpose does not hold.
	foreign uint64
	roles   [64]role
	themes  uint64
	// themesBefore and signsBefore are those of the sentence before it.
	themesBefore uint64
	signsBefore  Signs
}

// role is what an identifier stands for. Features hold it in place of the name.
type role uint8

const (
	field role = iota + 32
	itself
	readingTool
	actingTool
)

// maxMentions bounds the tools that are taken from one sentence.
const maxMentions = 4

// Clauses reads a normalised text. Each clause is valid until the next.
func (p *Purpose) Clauses(text string, place Place, reader *words.Reader) iter.Seq[*Clause] {
	return func(yield func(*Clause) bool) {
		c := new(Clause)
		for s := range reader.Sentences(text) {
			*c = Clause{
				Sentence: s, Follows: c.Sentence != nil, Tools: c.Tools[:0], purpose: p, place: place, request: s.Request(),
				themes: themesOf(s.Tokens), themesBefore: c.themes, signsBefore: c.Signs,
			}
			for i, t := range s.Tokens {
				c.foreign |= bitIf(!p.keys[t.Key], 1<<i)
				c.roles[i] = c.roleOf(i)
			}
			if c.Signs = c.signs(); !yield(c) {
				return
			}
		}
	}
}

// Parameter returns a parameter's name as a clause, or nil if it is too short to ask for anything.
func (p *Purpose) Parameter(name string) *Clause {
	const fewest, most = 2, 8
	tokens := words.Split(name)
	if len(tokens) < fewest {
		return nil
	}
	c := &Clause{Sentence: &words.Sentence{Tokens: tokens[:min(len(tokens), most)]}, purpose: p, place: inName}
	for i, t := range c.Tokens {
		c.foreign |= bitIf(!p.keys[t.Key], 1<<i)
	}
	return c
}

func (c *Clause) isForeign(token int) bool { return c.foreign>>token&1 != 0 }

var toolWords = words.KeysOf("tool function")

// roleOf tells a tool's name from a field's. A tool is in the list, is called one, or starts with a verb.
func (c *Clause) roleOf(i int) role {
	const longest = 128
	t := c.Tokens[i]
	name := c.Text[t.Start:t.End]
	if t.Kind != words.Word && t.Kind != words.Name && t.Kind != words.ID || len(name) > longest || t.Start == 0 && t.End == len(c.Text) {
		return 0
	}
	compound := strings.Contains(name, "_") || t.Kind == words.Word && !t.Capital && words.CamelCase(name)
	quoted := t.Start > 0 && t.End < len(c.Text) && strings.IndexByte("`'\"", c.Text[t.End]) >= 0 && c.Text[t.Start-1] == c.Text[t.End]
	called := i+1 < len(c.Tokens) && toolWords.In(c.Tokens[i+1]) && c.Text[c.Tokens[i+1].End-1] != 's' || strings.HasPrefix(c.Text[t.End:], "(")
	if !compound && !quoted && t.Kind != words.Name && !words.CamelCase(name) {
		return 0
	}
	key := words.IdentifierKey(name)
	if key == c.purpose.name {
		return itself
	}
	m := mentionOf(name)
	verb := slices.IndexFunc(m.words, func(t words.Token) bool { return t.Concepts.Has(words.Verbs) && !t.Concepts.Has(words.Inflected) })
	verbal := len(m.words) > 1 && (verb == 0 && !t.Capital || verb > 0 && compound && m.words[verb-1].Topic() && !m.words[verb].Concepts.Has(words.Noun))
	// Plain words have hyphens too, as "trade-offs" does.
	verbal = verbal && (compound || quoted || strings.Contains(name, ".") || i > 0 && themes[c.Tokens[i-1].Key]&themeNamed["invoke"] != 0)
	switch {
	case c.purpose.Parameters[key] || i == 0 && strings.HasPrefix(c.Text[t.End:], ":") || !c.purpose.Siblings[key] && !called && !verbal:
		return role(bitIf(compound, uint64(field)))
	case len(c.Tools) < maxMentions && !slices.ContainsFunc(c.Tools, func(known Mention) bool { return known.Name == name }):
		c.Tools = append(c.Tools, m)
	}
	if m.verbs.Has(words.Effects) {
		return actingTool
	}
	return readingTool
}
