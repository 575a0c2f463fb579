package schemas

import (
	"errors"
	"fmt"
	"unicode/utf8"
)

var errCutShort = errors.New("invalid JSON: the event is cut short")

// scanner checks JSON in one pass and hands out its values without copying them.
// Every event is read several times on its way, and encoding/json is ten times
// slower. The tests hold the two to the same answers.
type scanner struct {
	data []byte
	pos  int
	// irregular is set by white space, needless escapes and NaN, which canonical removes.
	irregular bool
}

// peek skips white space and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.pos < len(s.data); s.pos++ {
		c := s.data[s.pos]
		if c > ' ' || (c != ' ' && c != '\n' && c != '\r' && c != '\t') {
			return c
		}
		s.irregular = true
	}
	return 0
}

func (s *scanner) unexpected(want string) error {
	if s.pos >= len(s.data) {
		return errCutShort
	}
	found, _ := utf8.DecodeRune(s.data[s.pos:])
	return fmt.Errorf("invalid JSON at byte %d: found %+q, want %s", s.pos+1, found, want)
}

// finish checks that nothing but white space is left.
func (s *scanner) finish() error {
	if s.peek(); s.pos < len(s.data) {
		return s.unexpected("nothing more")
	}
	return nil
}

// value passes over one value that lies inside depth objects and arrays.
func (s *scanner) value(depth int) error {
	switch c := s.peek(); c {
	case '"':
		return s.text()
	case '{', '[':
		if depth >= MaxDepth {
			return fmt.Errorf("nesting is deeper than the limit of %d", MaxDepth)
		}
		if c == '[' {
			return s.list(']', func() error { return s.value(depth + 1) })
		}
		return s.object(func([]byte) error { return s.value(depth + 1) })
	case 't':
		return s.word("true")
	case 'f':
		return s.word("false")
	case 'n':
		return s.word("null")
	}
	if size := notFinite(s.data[s.pos:]); size > 0 {
		s.pos, s.irregular = s.pos+size, true
		return nil
	}
	return s.number()
}

// notFinite returns the length of the NaN, Infinity or -Infinity that data starts with, or 0.
// Python writes them, though JSON has no such numbers.
func notFinite(data []byte) int {
	for _, word := range [...]string{"NaN", "Infinity", "-Infinity"} {
		if len(data) >= len(word) && data[0] == word[0] && string(data[:len(word)]) == word {
			return len(word)
		}
	}
	return 0
}

// take returns the next value, which still points into the input.
func (s *scanner) take(depth int) ([]byte, error) {
	s.peek()
	start := s.pos
	s.irregular = false
	err := s.value(depth)
	return s.data[start:s.pos], err
}

// object calls member with each quoted name. member must pass over the value.
func (s *scanner) object(member func(name []byte) error) error {
	return s.list('}', func() error {
		if s.peek() != '"' {
			return s.unexpected("a name in double quotes")
		}
		start := s.pos
		if err := s.text(); err != nil {
			return err
		}
		name := s.data[start:s.pos]
		if s.peek() != ':' {
			return s.unexpected("':'")
		}
		s.pos++
		return member(name)
	})
}

func (s *scanner) list(closer byte, item func() error) error {
	s.pos++
	if s.peek() == closer {
		s.pos++
		return nil
	}
	for {
		if err := item(); err != nil {
			return err
		}
		switch s.peek() {
		case ',':
			s.pos++
		case closer:
			s.pos++
			return nil
		default:
			return s.unexpected(fmt.Sprintf("',' or '%c'", closer))
		}
	}
}

func (s *scanner) text() error {
	for s.pos++; ; {
		s.pos += plainRun(s.data[s.pos:])
		switch {
		case s.pos >= len(s.data):
			return errCutShort
		case s.data[s.pos] == '"':
			s.pos++
			return nil
		case s.data[s.pos] != '\\':
			return s.unexpected("an escape for this control character")
		}
		if err := s.escape(); err != nil {
			return err
		}
	}
}

func (s *scanner) escape() error {
	if s.pos++; s.pos >= len(s.data) {
		return errCutShort
	}
	switch s.data[s.pos] {
	case 'n', 't', '"', '\\', 'r', 'b', 'f':
	case '/':
		s.irregular = true
	case 'u':
		s.irregular = true
		if _, ok := hexRune(s.data[s.pos+1:]); !ok {
			return fmt.Errorf(`invalid JSON at byte %d: \u needs four hex digits`, s.pos)
		}
		s.pos += 4
	default:
		return s.unexpected(`an escape such as \n or \\`)
	}
	s.pos++
	return nil
}

func (s *scanner) word(word string) error {
	for i := range len(word) {
		if !s.accept(word[i]) {
			return s.unexpected(word)
		}
	}
	return nil
}

func (s *scanner) number() error {
	s.accept('-')
	if !s.accept('0') && !s.digits() {
		return s.unexpected("a value")
	}
	if s.accept('.') && !s.digits() {
		return s.unexpected("a digit")
	}
	if s.accept('e') || s.accept('E') {
		_ = s.accept('+') || s.accept('-')
		if !s.digits() {
			return s.unexpected("a digit")
		}
	}
	return nil
}

func (s *scanner) accept(c byte) bool {
	if s.pos < len(s.data) && s.data[s.pos] == c {
		s.pos++
		return true
	}
	return false
}

func (s *scanner) digits() bool {
	start := s.pos
	for s.pos < len(s.data) && s.data[s.pos]-'0' <= 9 {
		s.pos++
	}
	return s.pos > start
}
