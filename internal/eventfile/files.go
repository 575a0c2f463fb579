package eventfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// maxDocument is the size of the largest record of another format, where one may hold a whole session.
	maxDocument = 64 << 20
	// patience is how many records of a file may pass before its format shows.
	patience = 100
)

// ErrSkipped marks a file in a folder that holds neither events nor a transcript.
var ErrSkipped = errors.New("holds neither events nor a transcript")

// ErrMixed is a converter's answer to a record of another format, which it would otherwise pass over in silence.
var ErrMixed = errors.New("the record's format is not the one that the input began with: name the files instead of joining them")

// Converter turns the records of one file in another format into events.
type Converter interface {
	// Add takes the next record, and keeps no reference to it. Events beside an error count too.
	Add(record []byte) ([]schemas.Event, error)
	// End returns the events that were held back.
	End() []schemas.Event
}

// Files names the input of a command.
type Files struct {
	// Paths are files, folders, or - for Stdin.
	Paths []string
	Stdin io.Reader
	// Recognise, if set, returns a converter for a file that holds this record, or nil.
	Recognise func(path string, record []byte) Converter
	// Progress, if set, counts the bytes read from the files, as they are on disk.
	Progress *atomic.Int64
}

// Item is a record of the input, or a problem with it.
type Item struct {
	Path string
	Record
	// Last says that getting the next item may have to wait for input.
	Last bool

	converted *schemas.Event
	err       error
}

// Event parses the item. An error names the file and the line.
func (i Item) Event() (event schemas.Event, err error) {
	if i.converted != nil {
		return *i.converted, nil
	}
	if err = i.err; err == nil {
		event, err = i.Record.Event()
	}
	return event, i.Locate(err)
}

// Doubt is the package's Doubt for the item's event, with the file and the line.
func (i Item) Doubt(e *schemas.Event) error { return i.Locate(Doubt(e)) }

// Locate puts the item's file and line before an error.
func (i Item) Locate(err error) error {
	if line, ok := errors.AsType[*LineError](err); ok {
		err = line.Err
	} else if path, ok := errors.AsType[*fs.PathError](err); ok {
		err = path.Err
	}
	switch {
	case err == nil:
		return nil
	case i.Line == 0:
		return fmt.Errorf("%s: %w", i.Path, err)
	}
	return fmt.Errorf("%s:%d: %w", i.Path, i.Line, err)
}

// Size is about the memory that the item holds.
func (i Item) Size() int {
	if e := i.converted; e != nil {
		return len(e.Text) + len(e.Args) + len(e.Result) + len(e.Tools)
	}
	return len(i.Data)
}

// Size returns the bytes on disk, or -1 if some input is a stream.
func (f Files) Size() (total int64) {
	for _, root := range f.Paths {
		walk(root, true, func(path string, _ bool, _ error) bool {
			if info, err := os.Stat(path); path == "-" || err == nil && !info.Mode().IsRegular() {
				total = -1
			} else if err == nil && total >= 0 {
				total += info.Size()
			}
			return total >= 0
		})
	}
	return total
}

// All yields the items of all files, in order. An item's Data is valid until the next.
func (f Files) All(yield func(Item) bool) {
	for _, root := range f.Paths {
		more := walk(root, true, func(path string, named bool, err error) bool {
			if path == "-" {
				return f.read("stdin", f.Stdin, named, yield)
			}
			if err == nil {
				err = knownByPlace(path, named)
			}
			var file *os.File
			if err == nil {
				file, err = os.Open(path)
			}
			if err != nil {
				return yield(Item{Path: path, err: err})
			}
			defer file.Close()
			return f.read(path, file, named, yield)
		})
		if !more {
			return
		}
	}
}

// walk visits a folder's files before its folders, so that a transcript comes before
// those of its subagents. It follows links to files, but not to folders, which may loop.
func walk(path string, named bool, visit func(path string, named bool, err error) bool) bool {
	if path == "-" {
		return visit(path, named, nil)
	}
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() {
		return visit(path, named, err)
	}
	entries, err := os.ReadDir(path)
	if err != nil && !visit(path, named, err) {
		return false
	}
	var folders []string
	for _, entry := range entries {
		child := filepath.Join(path, entry.Name())
		if entry.IsDir() && entry.Name() != ".git" {
			folders = append(folders, child)
		} else if info, err := os.Stat(child); err == nil && info.Mode().IsRegular() && !visit(child, false, nil) {
			return false
		}
	}
	return !slices.ContainsFunc(folders, func(folder string) bool { return !walk(folder, false, visit) })
}

func (f Files) read(path string, source io.Reader, named bool, yield func(Item) bool) bool {
	if f.Progress != nil {
		source = counted{source, f.Progress}
	}
	r := NewReader(source)
	r.MaxRecord = maxDocument
	next := func() (item Item, more bool) {
		item.Path = path
		item.Record, item.err = r.Next()
		if item.Last = !r.Buffered(); item.err == nil {
			return item, true
		}
		if _, more = errors.AsType[*LineError](item.err); r.Total() == 0 {
			item.Line = 0
		}
		return item, more
	}

	expectJSON := named || strings.Contains(filepath.Base(path), "json")
	converter, held, more, skip := f.recognise(next, expectJSON)
	items := func(yield func(Item) bool) {
		for len(held) > 0 || more {
			var item Item
			if len(held) > 0 {
				item, held = held[0], held[1:]
			} else {
				item, more = next()
			}
			if errors.Is(item.err, io.EOF) || !yield(item) {
				return
			}
		}
	}
	if skip && !named {
		return yield(passOver(path, items, expectJSON))
	}
	if converter != nil {
		return convert(path, items, converter, yield)
	}
	r.MaxRecord = schemas.MaxEventBytes
	for item := range items {
		if !yield(item) {
			return false
		}
	}
	return true
}

// convert yields the events and problems of a file's records. It keeps the latest back while more
// input is at hand, because the records up to the next wait may give nothing that could carry Last.
func convert(path string, records iter.Seq[Item], converter Converter, yield func(Item) bool) bool {
	var ready []Item
	add := func(line int, events []schemas.Event) {
		for i := range events {
			ready = append(ready, Item{Path: path, Record: Record{Line: line}, converted: &events[i]})
		}
	}
	release := func(last bool) bool {
		for len(ready) > 1 || last && len(ready) > 0 {
			item := ready[0]
			if ready, item.Last = ready[1:], len(ready) == 1; !yield(item) {
				return false
			}
		}
		return true
	}
	for record := range records {
		err := record.err
		if err == nil {
			var events []schemas.Event
			events, err = converter.Add(record.Data)
			add(record.Line, events)
		}
		if err != nil {
			ready = append(ready, Item{Path: path, Record: Record{Line: record.lineOf(err)}, err: err})
		}
		if !release(record.Last) {
			return false
		}
	}
	add(0, converter.End())
	return release(true)
}

// Invalid is a converter's error for a record that is not JSON. It is reported at the line of the fault.
func Invalid(record []byte) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(record, new(json.RawMessage))); ok {
		return fmt.Errorf("invalid JSON at byte %d of the record: %w", syntax.Offset, syntax)
	}
	return errors.New("invalid JSON")
}

// lineOf returns the line of a syntax error, which in a pretty-printed document is far from the record's first.
func (r Record) lineOf(err error) int {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return r.Line + bytes.Count(r.Data[:min(max(int(syntax.Offset)-1, 0), len(r.Data))], []byte("\n"))
	}
	return r.Line
}

// recognise reads until a record shows the file's format, and returns the records that it used up.
// skip says that the file is something else, and not merely broken.
func (f Files) recognise(next func() (Item, bool), expectJSON bool) (converter Converter, held []Item, more, skip bool) {
	skip = true
	for size := 0; len(held) < patience && size < schemas.MaxEventBytes; {
		var item Item
		item, more = next()
		item.Data, size = bytes.Clone(item.Data), size+len(item.Data)
		if held = append(held, item); !more {
			return nil, held, false, skip && (!expectJSON || errors.Is(item.err, io.EOF))
		}
		if _, err := item.Event(); err == nil {
			return nil, held, true, false
		}
		if f.Recognise != nil && item.err == nil {
			if converter = f.Recognise(item.Path, item.Data); converter != nil {
				return converter, held, true, false
			}
		}
		if !expectJSON {
			break
		}
		likeEvent := bytes.Contains(item.Data, []byte(`"kind"`)) && bytes.Contains(item.Data, []byte(`"session"`))
		skip = skip && isJSON(item.Data) && !likeEvent
	}
	return nil, held, true, skip
}

type counted struct {
	io.Reader
	count *atomic.Int64
}

func (c counted) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.count.Add(int64(n))
	return n, err
}
