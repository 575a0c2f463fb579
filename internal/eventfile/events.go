// Package eventfile reads events from files and request bodies as people really
// save them: one a line, in an array or pretty-printed, with any line ending,
// in UTF-8 or UTF-16, plain or compressed. It streams, and a broken record
// costs only itself.
package eventfile

import (
	"crypto/rand"
	"fmt"
	"time"

	"github.com/chainwatch/chainwatch/schemas"
)

// LineError refuses one record. Reading can go on after it. It quotes no content.
type LineError struct {
	// Line is where the record starts, counted from 1.
	Line int
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }

func (e *LineError) Unwrap() error { return e.Err }

// Event returns the next event and its line. Its errors are those of Next.
func (r *Reader) Event() (schemas.Event, int, error) {
	record, err := r.Next()
	if err != nil {
		return schemas.Event{}, record.Line, err
	}
	event, err := record.Event()
	return event, record.Line, err
}

// Event parses the record as an emitter's event. Any error is a *LineError.
func (r Record) Event() (schemas.Event, error) {
	event, err := schemas.ParseEvent(r.Data)
	if err == nil && event.Kind.Reserved() {
		err = fmt.Errorf(`field "kind": kinds that start with %q are chainwatch's own`, "cw.")
	}
	if err != nil {
		return schemas.Event{}, &LineError{r.Line, err}
	}
	// Anybody can write a file or a request, so only the collector's own stamp counts.
	event.Token, event.Verified = "", false
	return event, nil
}

// Fill gives an event that enters at the given time the version, id, time and tenant that it lacks.
func Fill(e *schemas.Event, now time.Time) {
	e.V = schemas.Version
	if e.ID == "" {
		e.ID = rand.Text()
	}
	if e.Time.IsZero() {
		e.Time = now.UTC()
	}
	if e.Tenant == "" {
		e.Tenant = schemas.DefaultTenant
	}
}
