package eventfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/chainwatch/chainwatch/schemas"
)

const (
	byteOrderMark = "\uFEFF"
	smallestRead  = 4 << 10
	usualBuffer   = 256 << 10
)

// ErrInputTooLarge ends the reading of input that has passed Reader.MaxTotal.
var ErrInputTooLarge = errors.New("the input is larger than the limit")

var errOpenArray = errors.New("the JSON array is cut short: it has no closing ]")

// Record is one top-level JSON value, or one element of a top-level array. It is not yet checked.
type Record struct {
	// Line is where the record starts, counted from 1.
	Line int
	// Data is valid until the next call of the reader.
	Data []byte
}

// Reader splits its input into records.
type Reader struct {
	// MaxRecord is the size of the largest record: schemas.MaxEventBytes unless changed.
	MaxRecord int
	// MaxTotal, if set, is the most that is read, counted after decompression.
	MaxTotal int64
	// Grew, if set, is called each time that Total has grown. An error ends the reading.
	Grew func() error

	source io.Reader
	opened bool
	// err ended the source. It is returned once buffer is used up.
	err    error
	buffer []byte
	pos    int
	total  int64

	line, indent int
	started      bool
	inArray      bool
	// refused is the rest of a record that was too large, still to be passed over.
	refused *frame
}

// NewReader returns a reader of source.
func NewReader(source io.Reader) *Reader {
	return &Reader{MaxRecord: schemas.MaxEventBytes, source: source, line: 1}
}

// Total returns the bytes read so far, after decompression.
func (r *Reader) Total() int64 { return r.total }

// Buffered reports whether more than white space has been read ahead. If not, Next may have to wait.
func (r *Reader) Buffered() bool { return len(bytes.TrimLeft(r.buffer[r.pos:], " \t\r\n")) > 0 }

// Next returns the next record. After a *LineError reading can go on. Any other
// error is final, and io.EOF is the proper end.
func (r *Reader) Next() (Record, error) {
	if r.refused != nil {
		r.passRefused()
	}
	if !r.seekRecord() {
		if r.inArray && errors.Is(r.err, io.EOF) {
			r.inArray = false
			return Record{Line: r.line}, &LineError{r.line, errOpenArray}
		}
		return Record{Line: r.line}, r.err
	}
	r.started = true
	record := Record{Line: r.line}
	f := frame{indent: r.indent, inArray: r.inArray}
	var size int
	var done bool
	for {
		var n int
		n, done = f.scan(r.buffer[r.pos+size:], r.err != nil)
		if size += n; done || size > r.MaxRecord || r.err != nil {
			break
		}
		r.fill()
	}
	data := bytes.TrimRight(r.take(size), " \t\r\n")
	switch {
	case len(data) > r.MaxRecord || !done && size > r.MaxRecord:
		if !done {
			r.refused = new(f)
		}
		return record, &LineError{record.Line, r.tooLarge()}
	case !done && !errors.Is(r.err, io.EOF):
		return record, r.err
	}
	record.Data = data
	return record, nil
}

func (r *Reader) tooLarge() error {
	if r.MaxRecord == schemas.MaxEventBytes {
		return schemas.ErrTooLarge
	}
	return fmt.Errorf("the record is larger than the limit of %d MiB", r.MaxRecord>>20)
}

// seekRecord passes over what lies between records, and reports whether one follows.
func (r *Reader) seekRecord() bool {
	for r.pos < len(r.buffer) || r.fill() {
		switch c := r.buffer[r.pos]; {
		case c == '\n':
			r.line, r.indent = r.line+1, 0
		case c == '\r':
			if !r.follows("\r\n") {
				r.line, r.indent = r.line+1, 0
			}
		case c == ' ' || c == '\t' || c == ',' || c == '\x1e':
			r.indent++
		case c == byteOrderMark[0] && r.follows(byteOrderMark):
			r.pos += len(byteOrderMark) - 1
		case c == '[' && !r.inArray && (!r.started || slices.ContainsFunc([]string{"[{", "[ {", "[]", "[\n", "[\r"}, r.follows)):
			r.inArray, r.started = true, true
		case c == ']' && r.inArray:
			r.inArray = false
		default:
			return true
		}
		r.pos++
	}
	return false
}

func (r *Reader) follows(text string) bool {
	for len(r.buffer)-r.pos < len(text) && r.fill() {
	}
	return bytes.HasPrefix(r.buffer[r.pos:], []byte(text))
}

// take consumes bytes that belong to a record.
func (r *Reader) take(size int) []byte {
	data := r.buffer[r.pos : r.pos+size]
	r.pos += size
	r.line += bytes.Count(data, []byte("\n"))
	// What follows on the same line is not at its start.
	r.indent = max(r.indent, 1)
	return data
}

func (r *Reader) passRefused() {
	for {
		n, done := r.refused.scan(r.buffer[r.pos:], r.err != nil)
		if r.take(n); done || r.err != nil {
			r.refused = nil
			return
		}
		r.fill()
	}
}

// fill reads more, keeping the bytes from pos on, and reports whether it got any.
func (r *Reader) fill() bool {
	if !r.opened {
		r.opened = true
		r.source, r.err = plainText(r.source)
	}
	if r.err != nil {
		return false
	}
	if r.pos > 0 {
		r.buffer, r.pos = r.buffer[:copy(r.buffer, r.buffer[r.pos:])], 0
	}
	// The buffer starts small, because most request bodies are.
	if room := cap(r.buffer) - len(r.buffer); room < smallestRead || cap(r.buffer) < usualBuffer && r.total >= int64(cap(r.buffer)) {
		r.buffer = slices.Grow(r.buffer, max(2*smallestRead, 2*cap(r.buffer)-len(r.buffer)))
	}
	n := 0
	for n == 0 && r.err == nil {
		n, r.err = r.source.Read(r.buffer[len(r.buffer):cap(r.buffer)])
	}
	if r.total += int64(n); r.MaxTotal > 0 && r.total > r.MaxTotal {
		n, r.err = 0, fmt.Errorf("%w of %d MiB", ErrInputTooLarge, r.MaxTotal>>20)
	} else if r.Grew != nil && n > 0 {
		if err := r.Grew(); err != nil {
			n, r.err = 0, err
		}
	}
	r.buffer = r.buffer[:len(r.buffer)+n]
	return n > 0
}
