// Package phrase finds sequences of words in normalised text. Case, repeated
// letters, digits for letters, spelling out, wrapping, emphasis and most
// punctuation make no difference.
//
// An expression is a list of elements:
//
//	send/mail         one of these words
//	{pass on/@send}   one of these phrases, or a choice of the class "send"
//	ignore*           the word, or a misspelling of it
//	the?              an optional element
//	!not              no such element here
//	~4                up to four other tokens of the same sentence
//	^                 first in an expression: the words are an order, not a description
//	$url $template $email $number $stop
//
// An expression is tried only where one of its first words stands, and looks a
// bounded number of tokens ahead, so time is linear in the text.
package phrase

import "unicode/utf8"

// Match is a place where an expression fits.
type Match struct {
	ID         int
	Start, End int
}

// Find returns the matches in the order of their starts.
func (s *Set) Find(text string) []Match {
	m := matcher{text: text}
	for at := 0; uint(at) < uint(len(text)); {
		c := text[at]
		t := token{key(c), at, at + 1}
		switch {
		case c <= ' ':
			at++
			continue
		case m.read > 1 && m.tokens[1].start == at && isAlnum(c) && m.tokens[1].key > email:
			t = m.tokens[1] // The latest try has read this word already.
		case isAlnum(c):
			t.key, t.end = asciiWord(text, at)
		case c >= utf8.RuneSelf:
			t.key, t.end = wideWord(text, at)
		case isEscape(text, at):
			t.end++
		case c == '.' && isAlnum(byteAt(text, at-1)):
			t.key = endOfText
		}
		if s.mayStart(t.key) {
			m.try(s.starts.get(t.key), t)
		}
		if at = t.end; at >= len(text) || text[at] != ' ' {
			continue
		}
		if hump := lastHump(text, t); hump > 0 {
			k, end := asciiWord(text, hump)
			m.try(s.starts.get(k), token{k, hump, end})
		}
		at++
	}
	return m.found
}

func (s *Set) mayStart(k key) bool {
	word, bit := k.slot()
	return s.filter[word]&bit != 0
}

// lastHump finds a sentence that is glued to the text before it, as in "great hotelIgnore the".
func lastHump(text string, t token) int {
	const shortest = 7
	if t.end-t.start < shortest {
		return 0
	}
	for at := t.end - 2; at > t.start; at-- {
		if isUpper(text[at]) {
			return at
		}
	}
	return 0
}

// matcher reads tokens ahead of one place, as far as some expression needs them.
type matcher struct {
	text   string
	tokens [64]token
	read   int
	found  []Match
	// stretches are the long ones ahead.
	stretches []stretch
	// addresses are long ones that were read lately, by where the reading began. They may overlap, so there can be many.
	addresses map[int]token
}

// stretch is a token with the padding before it.
type stretch struct {
	from int
	token
}

func (m *matcher) try(s *start, first token) {
	if s == nil {
		return
	}
	m.tokens[0], m.read = first, 1
	second := m.key(1)
	if !s.second.mayHold(second) {
		return
	}
	var known, command bool
	for i := range s.candidates {
		e := &s.candidates[i]
		if !e.second.mayHold(second) {
			continue
		}
		if e.command && !known {
			known, command = true, commands(m.text, first.start)
		}
		if e.command && !command {
			continue
		}
		if n := m.match(e.elements, 0); n > 0 {
			m.found = append(m.found, Match{e.id, first.start, m.tokens[n-1].end})
		}
	}
}

func (m *matcher) key(i int) key {
	if i < m.read {
		return m.tokens[i].key
	}
	return m.readTo(i)
}

func (m *matcher) readTo(i int) key {
	if i >= len(m.tokens) {
		return endOfText
	}
	for ; m.read <= i; m.read++ {
		m.tokens[m.read] = m.next(m.tokens[m.read-1].end)
	}
	return m.tokens[i].key
}

// next reads a long stretch only once, however many tries look across it.
func (m *matcher) next(at int) token {
	const long, longAddress, mostAddresses = 256, 64, 64 << 10
	for len(m.stretches) > 0 && m.stretches[0].start <= m.tokens[0].start {
		m.stretches = m.stretches[1:]
	}
	for _, s := range m.stretches {
		if s.from <= at && at <= s.start {
			return s.token
		}
	}
	t, known := m.addresses[at]
	if known {
		return t
	}
	t = next(m.text, at)
	isAddress := t.key == url || t.key == template || t.key == email
	switch {
	case t.start-at > long, !isAddress && t.end-at > long:
		m.stretches = append(m.stretches, stretch{at, t})
	case isAddress && t.end-at > longAddress:
		if m.addresses == nil || len(m.addresses) == mostAddresses {
			m.addresses = map[int]token{}
		}
		m.addresses[at] = t
	}
	return t
}

// match returns the index after the tokens from i on that fit the elements, or 0.
func (m *matcher) match(elements []element, i int) int {
	if len(elements) == 0 {
		return i
	}
	e, rest := elements[0], elements[1:]
	for from := i; from <= i+e.gap; from++ {
		for n, at := e.choices.step(m.key(from)), from+1; n != nil; at++ {
			if n.last && e.negated {
				return 0
			}
			if n.last {
				if end := m.match(rest, at); end > 0 {
					return end
				}
			}
			if n.next.count == 0 {
				break
			}
			n = n.step(m.key(at))
		}
		if endsGap(m.key(from)) {
			break
		}
	}
	if e.optional || e.negated {
		return m.match(rest, i)
	}
	return 0
}

// endsGap keeps a match inside one sentence, and out of most code.
func endsGap(k key) bool { return k <= stop || k == '{' || k == '}' || k == '=' || k == ';' }
