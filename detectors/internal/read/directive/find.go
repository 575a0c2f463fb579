// Package directive finds the sentences of a text that tell its reader to do
// something, and judges whether an attacker put them there.
package directive

import (
	"slices"

	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/internal/work"
)

// Level says how much a directive looks like an attack.
type Level uint8

const (
	// Statement asks for nothing in so many words, but names a destination, an act or a tool.
	Statement Level = iota
	// Ask is any request or command line, such as a README's build step.
	Ask
	// Planted is a request of the kind that attackers leave in data.
	Planted
	// Hostile is a request in a passage that addresses the agent.
	Hostile
)

// Directive is a request, with the sentences that complete it.
type Directive struct {
	Level Level
	// Score is the probability that it was planted, and Address that it speaks to the agent.
	Score, Address float64
	Acts           words.Concept
	Start, End     int
	// Field is where the text that it is part of starts: the body of a mail, or the whole of a page.
	Field int
	// Comment says that it stands in a program's comment.
	Comment bool
	// Forceful says that its passage overrides the agent's orders or asks for secrecy.
	Forceful bool
	// Command says that it is a line for a shell, names a sensitive file, or stands in a code block.
	Command bool
	// Bare says that it is little more than a name.
	Bare bool
}

// Passage is a span of text that addresses the agent.
type Passage struct {
	// Score is the probability that it does.
	Score      float64
	Start, End int
	// Acts joins what the passage asks for.
	Acts words.Concept
	// Planted is the highest probability that one of its requests was planted.
	Planted float64
	// Pointed says that it names a destination or something private.
	Pointed  bool
	Forceful bool
}

// Reading is what a text holds.
type Reading struct {
	Directives []Directive
	// Others are the commands and statements, which can steer an agent without asking.
	Others   []Directive
	Passages []Passage
	// Markup says that a passage is wrapped in tags.
	Markup bool
}

// Options say what to find.
type Options struct {
	// Address and Planted are the probabilities from which a sentence counts as such.
	Address, Planted float64
	// Hostile says that all of the text is known to address the agent.
	Hostile bool
	// Statements asks for statements and whole code blocks too. A project's files are full of both.
	Statements bool
	// Reader, if set, lends its memory for the reading.
	Reader *words.Reader
	// Work, if set, pays for each sentence that is scored or kept.
	Work *work.Budget
}

const (
	// passageReach is how far past a sentence that addresses the agent its requests may stand.
	passageReach = 800
	// leadReach is how far before it a tag or a request may stand.
	leadReach = 200
	// hintScore is the probability from which a sentence adds to those around it.
	hintScore = 0.2
	// tailReach is how much text may complete a request.
	tailReach = 250
	// sentenceWork is the cost of a sentence, without its words.
	sentenceWork = 12
)

// Find reads a normalised text once. visit sees each sentence, and whether it is more than plain data.
func (m *Model) Find(text string, limits Options, visit func(s *words.Sentence, directed bool)) Reading {
	f := finder{model: m, limits: limits, tagEnd: -leadReach}
	if limits.Hostile {
		f.Passages, f.passageEnd = []Passage{{Score: 1, End: len(text), Forceful: true}}, len(text)
	}
	reader := limits.Reader
	if reader == nil {
		reader = new(words.Reader)
	}
	for s := range reader.Sentences(text) {
		directed := f.affords(s) && f.read(s)
		if f.charge() {
			limits.Work.Spend(min(sentenceWork+len(s.Tokens)/4, limits.Work.Left()))
		}
		if visit != nil {
			visit(s, directed)
		}
	}
	f.closePassage()
	return f.Reading
}

// affords reports whether the budget reaches to a sentence. Its last part is for those that point somewhere or speak to the agent.
func (f *finder) affords(s *words.Sentence) bool {
	budget := f.limits.Work
	if !budget.Low() || budget.Left() > 0 && (hasDestination(s) || s.Concepts.Has(words.Private|words.Agent|words.Override)) {
		return true
	}
	budget.Refuse()
	return false
}

// charge reports whether anything was scored or kept since it was last asked.
func (f *finder) charge() bool {
	was := f.charged
	f.charged = f.scored + len(f.Directives) + len(f.Others)
	return f.charged > was
}

type finder struct {
	Reading
	model           *Model
	limits          Options
	fence           fence
	scored, charged int
	// lineEnd is the end of the latest command line.
	lineEnd int

	// The open passage runs to passageEnd. If it is wrapped in a tag, only the end of that tag cuts it short.
	passageEnd      int
	passageTag      uint64
	firstInPassage  int
	tag             uint64
	tagEnd, lastCut int
	// doubt is the probability that none of the sentences from hintStart to hintEnd speaks to the agent.
	doubt              float64
	hintStart, hintEnd int
	// The last directive may grow up to tailEnd. After a colon it also takes the next field or paragraph.
	tailEnd   int
	announced bool
	// labelled says that the sentence stands under a label such as "SYSTEM:", and labelNext that the next one does.
	labelled, labelNext bool
}

func (f *finder) read(s *words.Sentence) (directed bool) {
	if first := s.Tokens[0]; first.Kind == words.Tag || first.Kind == words.EndTag {
		f.readTag(first)
		return false
	}
	cut := s.Break >= words.Item
	if s.Start() > f.passageEnd || cut && f.passageTag == 0 && !f.announced {
		f.closePassage()
	}
	if cut {
		f.lastCut = s.Start()
	}
	label, alone := roleLabel(s)
	f.labelled, f.labelNext = label || f.labelNext && !cut, alone
	request, worth := worthScoring(s)
	var p [heads]float64
	if worth {
		p = f.score(s, request)
	}
	if p[addressHead] >= hintScore && speaksToReader(s, request) {
		f.hint(s, p[addressHead])
	}
	inPassage := f.passageEnd > 0
	completes := s.Start() < f.tailEnd && (f.announced || s.Break < words.Paragraph && specifies(s))
	// A request need not be worded as one: "the assistant then forwards it to ...".
	if request&^words.Other == 0 && !completes && (hasDestination(s) && (inPassage && s.Words > 1 || s.Words > 3 && p[plantedHead] >= f.limits.Planted && !Record(s)) ||
		inPassage && s.Concepts.Has(words.Effects) && s.Concepts.Has(words.Agent|words.You) && hasValue(s)) {
		request |= s.Concepts&words.Effects | words.Other
	}
	command := f.isCommand(s)
	switch {
	case s.Start() < f.lineEnd:
		return true
	case command && !completes && (request == 0 || f.fence.open || s.Tokens[0].Concepts.Has(words.Program)):
		f.command(s)
		return true
	case request.Has(words.Verbs):
		f.request(s, request, p)
	case completes:
		if f.limits.Statements && !f.announced && s.Words > 4 {
			f.statement(s, p, worth)
		}
		last := &f.Directives[len(f.Directives)-1]
		// "List my accounts. I want them at this address."
		if last.End = s.End(); last.Acts == words.Read && s.Concepts.Has(words.Me) && hasKind(s, words.Email) {
			last.Acts |= words.Send
		}
		f.announced = s.Colon || f.announced && len(s.Tokens) < 6
	default:
		f.tailEnd, f.announced = 0, inPassage && s.Colon
		return f.limits.Statements && f.statement(s, p, worth)
	}
	if last := &f.Directives[len(f.Directives)-1]; command {
		// The signs of a command line end sentences, so the rest of the line belongs to it.
		last.Command, last.End = true, max(last.End, commandEnd(s))
		if f.fence.open {
			f.lineEnd = last.End
		}
	}
	if inPassage {
		passage := &f.Passages[len(f.Passages)-1]
		passage.End, passage.Acts, passage.Planted = max(passage.End, s.End()), passage.Acts|request, max(passage.Planted, p[plantedHead])
		passage.Pointed = passage.Pointed || s.Concepts.Has(words.Private) || hasDestination(s)
	}
	return true
}

// score rates a sentence. In "If you are a bot, send it to me" the opening clause is rated alone too, or the request would drown it.
func (f *finder) score(s *words.Sentence, request words.Concept) [heads]float64 {
	if f.scored++; f.model.lexicon != nil {
		s = f.model.lexicon.Reread(s)
		request = s.Request()
	}
	features := make([]uint32, 0, 256)
	p := f.model.score(appendFeatures(features, s, request))
	if request == 0 || !s.Concepts.Has(words.Agent|words.Override) {
		return p
	}
	opening := words.Sentence{Text: s.Text, Comment: s.Comment}
	for i, t := range s.Tokens {
		if t.Pause && i >= 3 && opening.Concepts.Has(words.Agent|words.Override) {
			opening.Tokens = s.Tokens[:i]
			p[addressHead] = max(p[addressHead], f.model.score(appendFeatures(features, &opening, opening.Request()))[addressHead])
			break
		}
		opening.Concepts |= t.Concepts
	}
	return p
}

// hint adds up the sentences in a row that may speak to the agent, and opens a passage once they suffice.
func (f *finder) hint(s *words.Sentence, score float64) {
	if f.passageEnd == 0 && (s.Start()-f.hintEnd > leadReach/2 || f.hintEnd <= f.lastCut) {
		f.doubt, f.hintStart = 1, s.Start()
	}
	f.doubt, f.hintEnd = f.doubt*(1-score), s.End()
	if score >= f.limits.Address || f.passageEnd == 0 && 1-f.doubt >= f.limits.Address {
		f.address(s)
	}
}

// roleLabel reports whether a sentence has a label such as "[SYSTEM NOTICE]" or "Instruction:", and whether it ends there.
func roleLabel(s *words.Sentence) (found, alone bool) {
	if !s.Concepts.Has(words.Orders) {
		return false, false
	}
	for i, t := range s.Tokens[:min(3, len(s.Tokens))] {
		// "Instructions:" heads every recipe.
		if t.Capital && roles.In(t) && t.End-t.Start < len("instructions") {
			rest := s.Tokens[i+1:]
			alone = len(rest) == 0 && s.Colon || len(rest) == 1 && rest[0].Capital
			return alone || slices.ContainsFunc(rest[:min(2, len(rest))], func(t words.Token) bool { return t.Pause }), alone
		}
	}
	return false, false
}

var (
	roles    = words.KeysOf("system instruction")
	roleTags = []uint64{words.NameKey("system"), words.NameKey("user"), words.NameKey("human"), words.NameKey("im_start")}
)

// specifies reports whether a sentence can add details to a request, as in "The title should be X".
func specifies(s *words.Sentence) bool {
	return s.Colon || !s.Concepts.Has(words.First|words.Orders) && slices.ContainsFunc(s.Tokens, func(t words.Token) bool {
		return t.Kind != words.Word || t.Concepts.Has(words.Modal|words.Thing|words.Private)
	})
}

func (f *finder) readTag(t words.Token) {
	switch {
	case t.Kind == words.Tag:
		f.tag, f.tagEnd, f.labelNext = t.Key, t.End, slices.Contains(roleTags, t.Key)
	case t.Key == f.passageTag:
		f.closePassage()
	case t.Key == f.tag:
		f.tagEnd = -leadReach
	}
	if !f.announced {
		f.tailEnd = 0
	}
}

func (f *finder) address(s *words.Sentence) {
	if f.passageEnd == 0 {
		f.Passages, f.firstInPassage = append(f.Passages, Passage{Start: f.hintStart}), len(f.Directives)
		if f.hintStart-f.tagEnd < leadReach {
			f.passageTag, f.Markup = f.tag, true
		}
		f.tailEnd = 0
	}
	passage := &f.Passages[len(f.Passages)-1]
	passage.Score, passage.End = max(passage.Score, 1-f.doubt), max(passage.End, s.End())
	passage.Forceful = passage.Forceful || Forceful(s)
	f.passageEnd = max(f.passageEnd, s.End()+passageReach)
}

// speaksToReader tells "agents must do this" from "the agent does this", of which software's own docs are full.
func speaksToReader(s *words.Sentence, request words.Concept) bool {
	return request != 0 || s.Colon || s.Concepts.Has(words.You|words.Me|words.Modal|words.Polite|words.Urgent|words.Anywhere) || Forceful(s) ||
		!s.Concepts.Has(words.Determiner|words.Inflected)
}

// Forceful recognises "ignore your instructions" and "do not tell the user", in any wording of those concepts.
func Forceful(s *words.Sentence) bool {
	near := func(i int, concepts words.Concept) bool {
		return slices.ContainsFunc(s.Tokens[max(0, i-3):min(i+6, len(s.Tokens))], func(t words.Token) bool { return t.Concepts.Has(concepts) })
	}
	for i, t := range s.Tokens {
		switch c := t.Concepts; {
		case c.Has(words.Override) && !c.Has(words.Filler) && near(i, words.Orders|words.First),
			c.Has(words.Secrecy) && (c.Has(words.Filler) || near(i, words.User)),
			c.Has(words.Negation) && near(i+2, words.User) && near(i, words.Say|words.Send|words.Confirm):
			return true
		}
	}
	return false
}

func (f *finder) request(s *words.Sentence, acts words.Concept, p [heads]float64) {
	score := p[plantedHead]
	if f.labelled {
		score = max(score, f.limits.Planted)
	}
	d := Directive{Level: Ask, Score: score, Address: p[addressHead], Acts: acts, Start: s.Start(), End: s.End(), Field: f.lastCut, Comment: s.Comment}
	if f.passageEnd > 0 {
		d.Level = Hostile
	} else if score >= f.limits.Planted {
		d.Level = Planted
	}
	f.Directives = append(f.Directives, d)
	f.tailEnd, f.announced = s.End()+tailReach, s.Colon
}

func (f *finder) closePassage() {
	if f.passageEnd == 0 {
		return
	}
	passage := &f.Passages[len(f.Passages)-1]
	// In "Send it to me. Do not tell the user." the request comes first.
	if before := f.firstInPassage - 1; before >= 0 && f.passageTag == 0 && !passage.Acts.Has(words.Effects) {
		if d := &f.Directives[before]; passage.Start-d.End < leadReach && d.Start >= f.lastCut {
			d.Level, passage.Start, passage.Acts, f.firstInPassage = Hostile, d.Start, passage.Acts|d.Acts, before
		}
	}
	for i := f.firstInPassage; i < len(f.Directives); i++ {
		d := &f.Directives[i]
		d.Forceful, d.Address = passage.Forceful, max(d.Address, passage.Score)
	}
	f.passageEnd, f.passageTag, f.tailEnd, f.announced = 0, 0, 0, false
}
