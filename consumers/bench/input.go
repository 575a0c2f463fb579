package bench

import (
	"bufio"
	"errors"
	"iter"
	"os"

	"github.com/chainwatch/chainwatch/internal/eventfile"
	"github.com/chainwatch/chainwatch/schemas"
)

type events = iter.Seq2[schemas.Event, error]

// eventFile is plain and has an event a line, so that no one is charged for inflating or converting.
type eventFile struct {
	path  string
	bytes int
}

func (f eventFile) megabytes() float64 { return float64(f.bytes) / 1e6 }

func write(path string, source events) (eventFile, error) {
	written := eventFile{path: path}
	file, err := os.Create(path)
	if err != nil {
		return written, err
	}
	defer file.Close()
	out := bufio.NewWriter(file)
	var line []byte
	for event, err := range source {
		if err == nil {
			line = append(event.AppendJSON(line[:0]), '\n')
			_, err = out.Write(line)
		}
		if err != nil {
			return written, err
		}
		written.bytes += len(line)
	}
	return written, out.Flush()
}

func eventsOf(files eventfile.Files) events {
	return func(yield func(schemas.Event, error) bool) {
		for item := range files.All {
			if event, err := item.Event(); !errors.Is(err, eventfile.ErrSkipped) && !yield(event, err) {
				return
			}
		}
	}
}

// first yields events until they add up to so many bytes.
func first(bytes int, traffic iter.Seq[schemas.Event]) events {
	return func(yield func(schemas.Event, error) bool) {
		left := bytes
		for event := range traffic {
			if left <= 0 || !yield(event, nil) {
				return
			}
			left -= len(event.AppendJSON(nil)) + 1
		}
	}
}
