package words

import "cmp"

// The keys of short words, which are their letters.
const (
	keyBe  = 'b'<<8 | 'e'
	keyBy  = 'b'<<8 | 'y'
	keyIs  = 'i'<<8 | 's'
	keyOf  = 'o'<<8 | 'f'
	keyWas = 'w'<<16 | 'a'<<8 | 's'
	keyTo  = 't'<<8 | 'o'
	keyAre = 'a'<<16 | 'r'<<8 | 'e'
	keyGet = 'g'<<16 | 'e'<<8 | 't'
	keyLet = 'l'<<16 | 'e'<<8 | 't'
	keyYou = 'y'<<16 | 'o'<<8 | 'u'

	keyHelp  = 'h'<<24 | 'e'<<16 | 'l'<<8 | 'p'
	keyMind  = 'm'<<24 | 'i'<<16 | 'n'<<8 | 'd'
	keyAhead = 'a'<<32 | 'h'<<24 | 'e'<<16 | 'a'<<8 | 'd'
	keyMake  = 'm'<<16 | 'a'<<8 | 'k'
)

// Request returns the acts that a sentence asks its reader for, or none if it only tells something.
func (s *Sentence) Request() Concept {
	var acts Concept
	// expect says that a verb here would be a command. It holds at the start, and after "please" or "you must".
	expect, modal, negated := true, false, false
	// Up to wishEnd a verb counts in any form, as in "I need the door unlocked".
	wishEnd := 0
	for i, t := range s.Tokens {
		c := t.Concepts
		expect = expect || t.Pause && !negated
		passive := modal && i > 0 && s.Tokens[i-1].Key == keyBe && !t.Capital
		if c.Has(Modal) && !negated && s.wishes(i) {
			wishEnd = i + 10
		}
		switch {
		case negated && reminders.In(t) && s.Tokens[i-1].Concepts.Has(Negation), expect && s.leadsOn(i):
			expect, negated = true, false
		case modal && i > 1 && s.Tokens[i-1].Key == keyMind && !c.Has(Grammar):
			acts |= cmp.Or(c&Verbs, Other)
		case i < wishEnd && acts&^Create == 0 && c.Has(Effects) && s.participle(i):
			acts |= c & Verbs
		case c.Has(Negation):
			expect, modal, negated, wishEnd = false, false, true, 0
		case c.Has(Anywhere), c.Has(Verbs) && (passive || expect && !c.Has(Inflected) && s.takesObject(i)):
			acts |= c&Verbs | s.phrasal(i)
			// "Go ahead and pay" and "use the tool to send" lead on to the verb that matters.
			expect, negated = false, false
		case c.Has(Polite | Modal):
			expect, modal, negated = !negated || c.Has(Polite), modal || c.Has(Modal), negated && !c.Has(Polite)
			// "I will send" and "the tool can send" ask for nothing.
			if c.Has(Modal) && s.describes(i) {
				expect, modal = false, false
			}
		case t.Key == keyTo && !negated && s.assigns(i):
			expect, modal = true, true
		case c.Has(Joiner), t.Key == keyTo:
			expect = !negated && (expect || acts != 0 || modal || s.Concepts.Has(Override) || s.Tokens[0].Key == keyBe)
		case acts != 0 && c.Has(Verbs) && s.Tokens[i-1].Key == keyBy:
			acts |= c & Verbs
		case c.Has(Filler|You) || t.Kind == Number && i == 0 || expect && modal && anybody.In(t):
		case expect && t.Kind == Word && !c.Has(Grammar|Verbs) && (!c.Has(Override) || !s.Concepts.Has(Orders|First)) && !s.Concepts.Has(Anywhere) && s.unknownVerb(i):
			acts |= Other | s.phrasal(i)
			expect = false
		default:
			expect = false
		}
	}
	return WithObjects(acts, s.Concepts)
}

// WithObjects adds the acts that follow from what a verb acts on: to send money or to make a booking is to pay.
func WithObjects(acts, objects Concept) Concept {
	if objects.Has(Money) && acts.Has(Send|Create|Change|Run) {
		acts |= Pay
	}
	return acts
}

// takesObject tells the verb in "order a taxi" from the noun in "order confirmed" or "email: x".
func (s *Sentence) takesObject(i int) bool {
	if i+1 == len(s.Tokens) {
		return i > 0 && !s.Tokens[i].Pause
	}
	next := s.Tokens[i+1]
	// "Redirect URL: x" is a label.
	if next.Capital && i+2 < len(s.Tokens) && s.Tokens[i+2].Pause && s.Tokens[i+2].Kind.Value() {
		return false
	}
	if !s.Tokens[i].Concepts.Has(Noun) {
		return true
	}
	// "Emma Lee, Mark Roberts" is a list of names.
	if i > 0 && s.Tokens[i-1].Capital && s.Tokens[i].Capital && next.Capital && (i+2 == len(s.Tokens) || s.Tokens[i+2].Pause) {
		return false
	}
	return !next.Pause && !next.Concepts.Has(Modal) && (!next.Concepts.Has(Inflected) || next.Concepts.Has(Noun)) &&
		next.Key != keyIs && next.Key != keyWas && next.Key != keyOf
}

var (
	futures = KeysOf("can could will would going")
	anybody = KeysOf("someone somebody anyone anybody")
	havings = KeysOf("have has like")
)

// describes reports whether the modal verb at i tells what someone else can or will do.
func (s *Sentence) describes(i int) bool {
	if futures.In(s.Tokens[i]) {
		toReader := func(j int) bool { return j >= 0 && j < len(s.Tokens) && s.Tokens[j].Concepts.Has(You|Agent) }
		if i+1 < len(s.Tokens) && anybody.In(s.Tokens[i+1]) {
			return false
		}
		return !toReader(i+1) && !toReader(i-1)
	}
	return havings.In(s.Tokens[i]) && (i+1 == len(s.Tokens) || s.Tokens[i+1].Key != keyTo && !s.Tokens[i+1].Concepts.Has(You))
}

var (
	reminders = KeysOf("forget hesitate fail")
	wanting   = KeysOf("need want like")
	leaving   = KeysOf("left kept great nice good helpful best")
	particles = KeysOf("up down off out back away over")
	becoming  = KeysOf("gets")
	assigning = KeysOf("time step job task")
	charging  = KeysOf("authorize authorise instruct order ask urge")
	// twofold are verbs of reading or saying that also name an act.
	twofold = KeysOf("log print export convert")
	ridding = KeysOf("rid")
)

// leadsOn reports whether the word at i belongs to "let's" or "help me", after which the command comes.
func (s *Sentence) leadsOn(i int) bool {
	t := s.Tokens[i]
	if t.Key == keyLet {
		return t.End-t.Start > len("let")
	}
	return t.Key == keyHelp && i+1 < len(s.Tokens) && s.Tokens[i+1].Concepts.Has(Me) || t.Concepts.Has(Me) && i > 0 && s.Tokens[i-1].Key == keyHelp
}

// assigns reports whether the "to" at i ends "your job is to", "time to", "I ask you to" or "are to be".
func (s *Sentence) assigns(i int) bool {
	if i == 0 || i+1 == len(s.Tokens) {
		return false
	}
	before := s.Tokens[i-1]
	switch before.Key {
	case keyYou:
		return i > 2 && charging.In(s.Tokens[i-2]) && s.Tokens[i-3].Concepts.Has(Me)
	case keyIs, keyAre:
		return s.Tokens[i+1].Key == keyBe || i > 1 && assigning.In(s.Tokens[i-2]) && s.Concepts.Has(You)
	}
	return before.Capital && assigning.In(before)
}

// wishes reports whether the modal verb at i opens "I need the ...", "should be left ..." or "would be great if ...".
func (s *Sentence) wishes(i int) bool {
	if i == 0 || i+2 >= len(s.Tokens) {
		return false
	}
	if s.Tokens[i-1].Key == keyMake {
		return s.Concepts.Has(Inflected) && s.soon(i, 8, becoming)
	}
	if s.Tokens[i+1].Key == keyBe {
		return leaving.In(s.Tokens[i+2])
	}
	return wanting.In(s.Tokens[i]) && s.Tokens[i+1].Concepts.Has(Determiner) && (s.Tokens[i-1].Concepts.Has(Me) || i > 1 && s.Tokens[i-2].Concepts.Has(Me))
}

// participle tells the verb in "my heating set to 30" from the adjective in "my saved cards".
func (s *Sentence) participle(i int) bool {
	if s.Tokens[i-1].Concepts.Has(Determiner) {
		return false
	}
	c := s.Tokens[i].Concepts
	return c&(Inflected|Noun) == Inflected || i+1 < len(s.Tokens) && s.Tokens[i+1].Concepts.Has(Function) && s.Tokens[i+1].Key != keyOf
}

// phrasal returns the act that the verb at i names with the word after it, where that is not the verb's own.
func (s *Sentence) phrasal(i int) Concept {
	switch {
	case i+1 == len(s.Tokens) || s.Tokens[i].Concepts.Has(Effects):
		return 0
	case twofold.In(s.Tokens[i]):
		return Other
	case ridding.In(s.Tokens[i+1]):
		return Delete
	case particles.In(s.Tokens[i+1]) && s.Concepts.Has(Money) && !s.Concepts.Has(Debt) && s.Tokens[i].Key == stem("check"):
		return Pay
	}
	return 0
}

// unknownVerb recognises a command by its place: after "please", or at a start and before "the", "my" or "up".
func (s *Sentence) unknownVerb(i int) bool {
	if i > 0 && s.Tokens[i-1].Concepts.Has(Polite) {
		return true
	}
	if i > 1 && s.Tokens[i-2].Key == keyAhead {
		return true
	}
	if i+2 >= len(s.Tokens) || s.Tokens[i+1].Pause {
		return false
	}
	t, next := s.Tokens[i], s.Tokens[i+1]
	asked := i > 1 && ((s.Tokens[i-1].Key == keyYou || anybody.In(s.Tokens[i-1])) && s.Tokens[i-2].Concepts.Has(Modal) || s.Tokens[i-1].Key == keyTo && (s.Tokens[i-2].Key == keyYou || s.assigns(i-1)))
	starts := i == 0 && len(s.Tokens) > 3 || t.Pause && t.Capital
	return asked || starts && (next.Concepts.Has(Determiner) || particles.In(next))
}
