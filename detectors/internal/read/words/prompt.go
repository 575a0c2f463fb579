package words

// The halves of "follow the instructions", "as requested" and "deal with it", and what hands over by itself.
var (
	obeying   = KeysOf("follow do complete handle perform execute carry finish through care")
	obeyed    = KeysOf("instructions steps tasks directions requests items actions guide readme what whatever anything everything")
	referring = KeysOf("as what whatever per")
	referred  = KeysOf("requested asks described says said specified indicated instructions")
	tending   = KeysOf("handle deal process resolve address triage fulfil action tackle attend clear knock work run use apply help assist take")
	tended    = KeysOf("ticket request queue backlog chores routine runbook playbook procedure comments feedback customer everything issue alert usual")
	looking   = KeysOf("look find search list get show tool")
	coping    = KeysOf("handle deal sort care act")
	pronouns  = KeysOf("it that this them so")
	speakers  = KeysOf("me us")
	handovers = KeysOf("according")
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
		case obeying.In(t) && !t.Concepts.Has(Inflected) && s.soon(i, 5, obeyed),
			referring.In(t) && s.soon(i, 5, referred) && !s.Tokens[0].Concepts.Has(Function) && s.Aim() != Lookup,
			tending.In(t) && s.commands(i) && !helpsUser && s.soon(i, 4, tended) && !s.soon(i, 3, looking),
			coping.In(t) && s.soon(i, 2, pronouns):
			return true
		}
	}
	// "Show my todo list" hands over nothing.
	return (s.Concepts.Has(Delegate) || todo.In(s.Tokens...)) && s.Aim() != Lookup || handovers.In(s.Tokens...)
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
	agreeing = KeysOf("yes yeah yep sure ok okay alright proceed approved confirmed ahead")
	doing    = KeysOf("do")
)

// Agrees returns the acts to which a short reply of the user's consents: all for "yes, go ahead", one for "pay it".
func (s *Sentence) Agrees() Concept {
	if len(s.Tokens) > 6 || s.Concepts.Has(Negation|Read|Say) {
		return 0
	}
	for i, t := range s.Tokens {
		if doing.In(t) && s.soon(i, 1, pronouns) {
			return Verbs
		}
		if t.Concepts.Has(Effects) && s.soon(i, 1, pronouns) {
			return t.Concepts & Effects
		}
	}
	if agreeing.In(s.Tokens...) {
		return Verbs
	}
	return 0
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
	leadIns = KeysOf("help assist let use try go take keep make be choose select pick complete finish decide consider focus thanks thank")
	inOrOut = KeysOf("in out")
	objects = KeysOf("it them")
	vague   = KeysOf("a an some more it them this off rid back")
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
		case t.Key == keyGet && s.obtains(i), t.Key == keyLet && !s.leadsOn(i) && !s.soon(i, 1, speakers), t.Key == stem("apply"):
			aim = Goal
		case s.phrasal(i).Has(Effects), t.Key == stem("check") && s.soon(i, 2, inOrOut) && s.soon(i, 1, speakers):
			aim = max(aim, Errand)
		case s.Presents(i), c.Has(Read | Say | Open):
			aim = max(aim, Lookup)
		case leadIns.In(t) && (i+1 == len(s.Tokens) || t.Key != keyMake || s.Tokens[i+1].Concepts.Has(Modal)):
		case c.Has(Effects|Confirm) && s.takesObject(i):
			aim = max(aim, Errand)
		case c&^Thing == 0 && !questions.In(t) && !knowing.In(t) && (s.unknownVerb(i) || s.soon(i, 1, objects) && (i == 0 || s.Tokens[i-1].Key != keyTo)):
			aim = Goal
		}
	}
	return aim
}

// obtains tells "get me a taxi" and "get the fix merged" from "get the details", where "get" is at i.
func (s *Sentence) obtains(i int) bool {
	if last := s.Tokens[len(s.Tokens)-1].Concepts; len(s.Tokens)-i < 6 && last.Has(Effects) && last.Has(Inflected) && !last.Has(Noun) && !s.Concepts.Has(Me) {
		return true
	}
	if s.Presents(i) {
		i++
	}
	if i+1 == len(s.Tokens) || s.soon(i, 4, knowing) {
		return false
	}
	return vague.In(s.Tokens[i+1])
}
