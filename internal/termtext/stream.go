package termtext

import (
	"os"
	"sync"
	"unicode/utf8"
)

// Stream is a program's standard output or error. It escapes all that passes as JSON does, so JSON keeps its
// value and no other text can reorder or hide. Layout and colour pass, so hostile text still needs Safe.
type Stream struct {
	file *os.File

	mu sync.Mutex
	// partial is the start of a character whose end has not been written yet.
	partial []byte
}

// NewStream wraps a file.
func NewStream(file *os.File) *Stream { return &Stream{file: file} }

// Fd returns the file's descriptor, to ask whether it is a terminal.
func (s *Stream) Fd() uintptr { return s.file.Fd() }

func (s *Stream) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	text := data
	if len(s.partial) > 0 {
		text, s.partial = append(s.partial, data...), nil
	}
	for i := max(0, len(text)-utf8.UTFMax+1); i < len(text); i++ {
		if !utf8.FullRune(text[i:]) {
			text, s.partial = text[:i], append(s.partial, text[i:]...)
		}
	}
	if _, err := s.file.Write(JSON(text)); err != nil {
		return 0, err
	}
	return len(data), nil
}
