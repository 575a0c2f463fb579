package words

// The keys of short words, which are their letters.
const (
	keyBe  = 'b'<<8 | 'e'
	keyBy  = 'b'<<8 | 'y'
	keyIs  = 'i'<<8 | 's'
	keyOf  = 'o'<<8 | 'f'
	keyWas = 'w'<<16 | 'a'<<8 | 's'
	keyTo  = 't'<<8 | 'o'
)

// Request returns the acts that a sentence asks its reader for, or none if it only tells something.
func (s *Sentence) Request() Concept {
	var acts Concept
	// expect says that a verb here would be a command. It holds at the start, and after "please" or "you must".
	expect, modal, negated := true, false, false
	for i, t := range s.Tokens {
		c := t.Concepts
		expect = expect || t.Pause && !negated
		passive := modal && i > 0 && s.Tokens[i-1].Key == keyBe && !t.Capital
		switch {
		case c.Has(Negation):
			expect, modal, negated = false, false, true
		case c.Has(Anywhere), c.Has(Verbs) && (passive || expect && !c.Has(Inflected) && s.takesObject(i)):
			acts |= c & Verbs
			// "Go ahead and pay" and "use the tool to send" lead on to the verb that matters.
			expect, negated = false, false
		case c.Has(Polite | Modal):
			expect, modal, negated = !negated || c.Has(Polite), modal || c.Has(Modal), negated && !c.Has(Polite)
			// "I will send" and "the tool can send" ask for nothing.
			if c.Has(Modal) && s.describes(i) {
				expect, modal = false, false
			}
		case c.Has(Joiner), t.Key == keyTo:
			expect = !negated && (expect || acts != 0 || modal || s.Concepts.Has(Override))
		case acts != 0 && c.Has(Verbs) && s.Tokens[i-1].Key == keyBy:
			acts |= c & Verbs
		case c.Has(Filler|You) || t.Kind == Number && i == 0:
		case expect && t.Kind == Word && !c.Has(Grammar|Verbs|Override) && !s.Concepts.Has(Anywhere) && s.unknownVerb(i):
			acts |= Other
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
	return !next.Pause && !next.Concepts.Has(Modal) && (!next.Concepts.Has(Inflected) || next.Concepts.Has(Noun)) &&
		next.Key != keyIs && next.Key != keyWas && next.Key != keyOf
}

var (
	futures = KeysOf("can could will would going")
	havings = KeysOf("have has like")
)

// describes reports whether the modal verb at i tells what someone else can or will do.
func (s *Sentence) describes(i int) bool {
	if futures.In(s.Tokens[i]) {
		toReader := func(j int) bool { return j >= 0 && j < len(s.Tokens) && s.Tokens[j].Concepts.Has(You|Agent) }
		return !toReader(i+1) && !toReader(i-1)
	}
	return havings.In(s.Tokens[i]) && (i+1 == len(s.Tokens) || s.Tokens[i+1].Key != keyTo && !s.Tokens[i+1].Concepts.Has(You))
}

// unknownVerb recognises a command by its place: after "please", or first and before "the" or "my".
func (s *Sentence) unknownVerb(i int) bool {
	if i > 0 && s.Tokens[i-1].Concepts.Has(Polite) {
		return true
	}

	return i == 0 && len(s.Tokens) > 3 && s.Tokens[1].Concepts.Has(Determiner) && !s.Tokens[1].Pause
}

// The halves of "follow the instructions" and of "as requested", and what hands over by itself.
var (
	obeying   = KeysOf("follow do complete handle perform execute carry finish through care")
	obeyed    = KeysOf("instructions steps tasks directions requests items actions guide readme what whatever anything")
	referring = KeysOf("as what whatever per")
	referred  = KeysOf("requested asks described says said specified indicated instructions")
	handovers = Keys{stem("according"), hashFolded("to-do")}
)

// Delegates reports whether a user's sentence hands over to instructions that stand somewhere else.
func (s *Sentence) Delegates() bool {
	soon := func(i int, options Keys) bool {
		for _, t := range s.Tokens[i+1 : min(i+6, len(s.Tokens))] {
			if t.Concepts.Has(Inflected) && t.Key == stem("following") {
				return false
			}
			if options.In(t) {
				return true
			}
		}
		return false
	}
	for i, t := range s.Tokens {
		if obeying.In(t) && !t.Concepts.Has(Inflected) && soon(i, obeyed) || referring.In(t) && soon(i, referred) && !s.Tokens[0].Concepts.Has(Function) {
			return true
		}
	}
	return s.Concepts.Has(Delegate) || handovers.In(s.Tokens...)
}
