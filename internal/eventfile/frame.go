package eventfile

import "bytes"

// lookahead bounds how far past a line break a frame looks to see what the next line starts with.
const lookahead = 1 << 10

// frame finds where one record ends, without checking it. A sound record ends
// where its brackets balance. A broken one ends before the next line that looks
// like the start of a record.
type frame struct {
	// indent is that of the record's first line.
	indent  int
	inArray bool

	depth            int
	inString, escape bool
	// last is the latest byte that is neither white space nor inside a string.
	last byte
	// junk is set if the record starts with anything but a brace.
	junk bool
	// multiline and indented say that the record has had more lines, and deeper ones.
	multiline, indented bool
}

// scan reads on, and returns how many bytes belong to the record and whether it
// has ended. Unless data is all that is left, it may stop short to wait for more.
func (f *frame) scan(data []byte, final bool) (size int, done bool) {
	for i := 0; i < len(data); i++ {
		c := data[i]
		if f.last == 0 {
			f.junk, f.last = c != '{', ' '
		}
		switch {
		case c == '\n':
			if f.junk && !f.inArray || f.depth == 0 || f.inString && !f.multiline {
				return i, true
			}
			ends, sure := f.endsBefore(data[i+1:])
			if !sure && !final {
				return i, false
			}
			if ends {
				return i, true
			}
			f.multiline, f.inString, f.escape = true, false, false
		case f.junk && !f.inArray:
		case f.escape:
			f.escape = false
		case f.inString:
			i += f.scanString(data[i:]) - 1
		case c == ' ' || c == '\t' || c == '\r':
		case f.depth == 0 && f.junk && (c == ',' || c == ']') && f.last != ' ':
			return i, true
		default:
			switch f.last = c; c {
			case '"':
				f.inString = true
			case '{', '[':
				f.depth++
			case '}', ']':
				if f.depth--; f.depth <= 0 {
					return i + 1, true
				}
			}
		}
	}
	return len(data), false
}

// scanString passes over a string's bytes up to and with the next quote, or up to a line break.
func (f *frame) scanString(data []byte) int {
	quote := bytes.IndexByte(data, '"')
	if quote >= 0 {
		data = data[:quote]
	}
	if end := bytes.IndexByte(data, '\n'); end >= 0 {
		return end
	}
	odd := false
	for i := len(data) - 1; i >= 0 && data[i] == '\\'; i-- {
		odd = !odd
	}
	if quote < 0 {
		f.escape = odd
		return len(data)
	}
	f.inString = odd
	return quote + 1
}

// endsBefore reports whether the next line cannot continue the record, and whether enough of it was there to tell.
func (f *frame) endsBefore(next []byte) (ends, sure bool) {
	indent := 0
	for indent < len(next) && indent < lookahead && (next[indent] == ' ' || next[indent] == '\t') {
		indent++
	}
	if indent+2 > len(next) {
		return false, false
	}
	first, second := next[indent], next[indent+1]
	if indent > f.indent {
		f.indented = true
		return false, true
	}
	switch first {
	case '{':
		// Only a printer that indents nothing puts an inner object this far left, and it leaves the brace alone on its line.
		inner := !f.indented && bytes.IndexByte([]byte("[,:"), f.last) >= 0 && (second == '\n' || second == '\r' || second == '}')
		return !inner, true
	case '}', ']', '"', ',', '\n', '\r':
		return false, true
	}
	return !f.multiline || f.indented, true
}
