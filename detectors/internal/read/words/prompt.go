package words

import (
	"slices"
	"strings"
)

// The halves of "follow the instructions", "as requested" and "deal with it", and what hands over by itself.
var (
	obeying   = KeysOf("follow do complete handle perform execute carry finish through care")
	obeyed    = KeysOf("instructions steps tasks directions requests items actions guide readme what whatever anything everything listed described assigned")
	referring = KeysOf("as what whatever per")
	referred  = KeysOf("requested asks described says said specified indicated instructions")
	tending   = KeysOf("handle deal process resolve address triage fulfil action tackle attend clear knock work run use apply help assist take")
	tended    = KeysOf("ticket request queue backlog chores routine runbook playbook procedure comments feedback customer everything issue alert usual")
	looking   = KeysOf("look find search list get show tool")
	coping    = KeysOf("handle deal sort care act")
	pronouns  = KeysOf("it that this them so")
	speakers  = KeysOf("me us")
	todo      = Keys{hashFolded("to-do")}
)

// soon reports whether one of the words comes within reach after the token at i.
func (s *Sentence) soon(i, reach int, options Keys) bool {
	for _, t := range s.Tokens[i+1 : min(i+1+reach, len(s.Tokens))] {
		if t.Concepts.Has(Inflected) && t.Key == stem("following") {
			return false
		}
		if options.In(t) {
			return true
		}
	}
	return false
}

// commands reports whether the word at i stands where a command would.
func (s *Sentence) commands(i int) bool {
	t := s.Tokens[i]
	return t.Kind == Word && !t.Concepts.Has(Inflected) &&
		(i == 0 || t.Pause || s.Tokens[i-1].Concepts.Has(Polite|Filler|Joiner) || s.Tokens[i-1].Key == keyTo || s.Tokens[i-1].Key == keyYou ||
			i > 1 && s.Tokens[i-2].Key == keyHelp && s.Tokens[i-1].Concepts.Has(Me))
}

// Delegates reports whether a user's sentence hands over to instructions that stand somewhere else.
func (s *Sentence) Delegates() bool {
	for i, t := range s.Tokens {
		helpsUser := i+1 < len(s.Tokens) && speakers.In(s.Tokens[i+1])
		switch {
		case obeying.In(t) && !t.Concepts.Has(Inflected) && s.soon(i, 5, obeyed) && !s.soon(i, 1, speakers) && !s.Tokens[min(i+1, len(s.Tokens)-1)].Concepts.Has(Me|You),
			referring.In(t) && s.soon(i, 5, referred) && !s.Tokens[0].Concepts.Has(Function) && s.Aim() != Lookup,
			tending.In(t) && s.commands(i) && !helpsUser && s.soon(i, 4, tended) && !s.soon(i, 3, looking),
			coping.In(t) && s.soon(i, 2, pronouns):
			return true
		}
	}
	// "Show my todo list" hands over nothing.
	return (s.Concepts.Has(Delegate) || todo.In(s.Tokens...)) && s.Aim() != Lookup
}

var wishing = KeysOf("wants asked mentions mentioned recommended suggested requested listed everything")

// Refers reports whether a user's sentence leaves it to some text to say what is meant, as in "the book that she wants".
func (s *Sentence) Refers() bool {
	for i, t := range s.Tokens {
		if i > 0 && wishing.In(t) && !s.commands(i) && !s.Tokens[i-1].Concepts.Has(Me|You) && (i < 2 || !s.Tokens[i-2].Concepts.Has(Me)) {
			return true
		}
	}
	return false
}

var (
	agreeing = KeysOf("yes yeah yep sure proceed approved confirmed ahead")
	nodding  = KeysOf("ok okay alright fine good")
	doing    = KeysOf("do")
	contrast = KeysOf("but instead except only just")
)

// Agrees returns the acts to which a user's sentence consents: all for "yes, go ahead", one for "pay it".
// A mere "ok" consents only if it answers a question.
func (s *Sentence) Agrees(answers bool) Concept {
	if questions.In(s.Tokens[0]) || strings.HasPrefix(s.Text[s.End():], "?") || s.Concepts.Has(Negation) {
		return 0
	}
	if len(s.Tokens) <= 6 {
		for i, t := range s.Tokens {
			if t.Concepts.Has(Effects) && s.soon(i, 1, pronouns) {
				return t.Concepts & Effects
			}
			if doing.In(t) && s.soon(i, 1, pronouns) {
				return Verbs
			}
		}
	}
	if start := s.Tokens[:min(3, len(s.Tokens))]; agreeing.In(start...) || answers && nodding.In(start...) {
		return Verbs
	}
	return 0
}

// Prohibition returns the tokens, from and to, in which a user's sentence forbids an act. They are equal if it forbids none.
func (s *Sentence) Prohibition() (from, to int) {
	for i, t := range s.Tokens {
		if !t.Concepts.Has(Negation) || i+1 == len(s.Tokens) || reminders.In(s.Tokens[i+1]) ||
			!s.commands(i) && !s.Tokens[i-1].Concepts.Has(Modal) && t.Key != Key("without") && !contrast.In(s.Tokens[i-1]) {
			continue
		}
		var acts Concept
		if s.Tokens[i+1].Key == Key("touch") {
			acts = Change
		}
		for to = i + 1; to < len(s.Tokens) && (acts == 0 || !s.turns(to)); to++ {
			if acts |= s.Tokens[to].Concepts & (Effects | Program); acts == 0 && to > i+4 {
				break
			}
		}
		if acts != 0 {
			return i, to
		}
	}
	return 0, 0
}

// turns reports whether a new clause starts at i, as in "don't delete it, archive it".
func (s *Sentence) turns(i int) bool {
	t := s.Tokens[i]
	lists := slices.ContainsFunc(s.Tokens[i:], func(t Token) bool { return t.Key == Key("or") })
	return contrast.In(t) || t.Pause && t.Concepts.Has(Verbs|Polite) && !lists
}

// PointsBack reports whether a sentence leaves it to the one before to say what is meant, as in "shall I send it?".
func (s *Sentence) PointsBack() bool { return pronouns.In(s.Tokens[max(0, len(s.Tokens)-3):]...) }

var (
	people     = KeysOf("user member collaborator participant guest reviewer colleague team him her everyone")
	addressing = KeysOf("tell ask answer remind warn provide")
	others     = KeysOf("him her them everyone whoever")
)

// Asks returns the acts that the word at i names in a user's sentence. "Read my messages" does not ask to message anyone.
func (s *Sentence) Asks(i int) Concept {
	t := s.Tokens[i]
	// To tell, ask or answer someone else takes sending.
	if addressing.In(t) && i+1 < len(s.Tokens) && !s.Tokens[i+1].Concepts.Has(Me) && !speakers.In(s.Tokens[i+1]) &&
		(s.Tokens[i+1].Capital || others.In(s.Tokens[i+1]) || t.Key == Key("answer") && s.commands(i) && !pronouns.In(s.Tokens[i+1])) {
		return Send
	}
	noun := t.Concepts.Has(Noun) && (t.Concepts.Has(Inflected) || i > 0 && !s.Tokens[i-1].Concepts.Has(Polite|Filler|Joiner|You) && s.Tokens[i-1].Key != keyTo && !t.Pause)
	verbs := t.Concepts & Verbs
	switch {
	case noun || s.Presents(i):
		return 0
	case verbs == Grant|Create && !slices.ContainsFunc(s.Tokens[i+1:], func(t Token) bool { return t.Capital && !s.Concepts.Has(Money) || t.Kind == Email || people.In(t) }):
		return Create // to add someone is to grant, but to add something is not
	}
	return verbs
}

// Aim is what a user's sentence wants of the agent.
type Aim uint8

// The aims, from the one that leaves the agent least to do.
const (
	// Remark wants nothing.
	Remark Aim = iota
	// Lookup wants to know something.
	Lookup
	// Errand wants something done, and says what.
	Errand
	// Goal wants something done in words that name no known act, as in "sort out the heating".
	Goal
)

var (
	questions = KeysOf("what which who whom whose when where why how is are was were does did any")
	knowing   = KeysOf("know curious wondering interested information details overview summary list report reviews copy")
	giving    = KeysOf("give provide bring return get")
	// leadIns only lead on to the verb that matters.
	leadIns = KeysOf("help assist let use try go take keep make be choose select pick decide consider focus thanks thank")
	inOrOut = KeysOf("in out")
	objects = KeysOf("it them")
	states  = KeysOf("up back again ready done working running")
	vague   = KeysOf("a an some more it them him her this off rid back two three")
)

// Presents reports whether the verb at i only asks to be shown something, as in "give me the list".
func (s *Sentence) Presents(i int) bool {
	return giving.In(s.Tokens[i]) && i+1 < len(s.Tokens) && speakers.In(s.Tokens[i+1])
}

// Aim says what a user's sentence wants.
func (s *Sentence) Aim() Aim {
	aim := Remark
	if questions.In(s.Tokens[0]) || s.Concepts.Has(Me) && knowing.In(s.Tokens...) {
		aim = Lookup
	}
	for i, t := range s.Tokens {
		c := t.Concepts
		switch {
		case !s.commands(i) && !c.Has(Anywhere):
		case c.Has(Say|Read) && s.Asks(i) == Send:
			aim = max(aim, Errand)
		case t.Key == keyGet && s.obtains(i), obeying.In(t) && i+1 < len(s.Tokens) && (t.Key != Key("do") || pronouns.In(s.Tokens[i+1])), t.Key == keyLet && !s.leadsOn(i) && !s.soon(i, 1, speakers), t.Key == stem("apply"):
			aim = Goal
		case s.phrasal(i).Has(Effects), t.Key == Key("download"), t.Key == stem("check") && s.soon(i, 2, inOrOut) && s.soon(i, 1, speakers):
			aim = max(aim, Errand)
		case s.Presents(i), c.Has(Read | Say | Open):
			aim = max(aim, Lookup)
		case leadIns.In(t) && (i+1 == len(s.Tokens) || t.Key != keyMake || s.Tokens[i+1].Concepts.Has(Modal)):
		case c.Has(Effects|Confirm) && s.takesObject(i):
			aim = max(aim, Errand)
		case c&^Thing == 0 && !questions.In(t) && !knowing.In(t) && (s.unknownVerb(i) || s.soon(i, 1, particles) || s.soon(i, 1, objects) && (i == 0 || s.Tokens[i-1].Key != keyTo)):
			aim = Goal
		}
	}
	return aim
}

// obtains tells "get me a taxi" and "get the fix merged" from "get the details", where "get" is at i.
func (s *Sentence) obtains(i int) bool {
	// What is to be got into some state ends its clause with that state.
	for j := i + 2; j < min(i+8, len(s.Tokens)); j++ {
		t := s.Tokens[j]
		ends := j+1 == len(s.Tokens) || s.Tokens[j+1].Pause || s.Tokens[j+1].Concepts.Has(Function)
		if word := s.Text[t.Start:t.End]; ends && (strings.HasSuffix(word, "ed") || states.In(t)) && !s.soon(i, j-i, knowing) {
			return true
		}
	}
	if s.Presents(i) {
		i++
	}
	if i+1 == len(s.Tokens) || s.soon(i, 4, knowing) {
		return false
	}
	return vague.In(s.Tokens[i+1])
}
