package schemas

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
)

// ErrTooLarge refuses an event of more than MaxEventBytes.
var ErrTooLarge = errors.New("the event is larger than the limit of 16 MiB")

var errUnknownField = errors.New("unknown field")

// Every stage pays for each entry of a map, far more than for its bytes. So an event enters with at most
// mostEntries attributes and as many unknown fields, and the rest of each go, as a JSON object, into moreEntry.
const (
	mostEntries = 10_000
	moreEntry   = "chainwatch.more"
)

// ParseEvent reads one event as it enters the system. It fills in no defaults
// and keeps no reference to data. Its errors quote no content.
//
// It is lenient where the intent is plain: null is an absent field, a number
// may stand for a string and the reverse, and args and tools may come as a
// string of JSON. Invalid UTF-8 and lone surrogates become U+FFFD, and
// Python's NaN and Infinity become null. Token and Verified are read only
// where AppendJSON writes them; elsewhere, fields of those names are unknown fields.
func ParseEvent(data []byte) (Event, error) {
	if len(data) > MaxEventBytes {
		return Event{}, ErrTooLarge
	}
	var e Event
	if err := e.parse(data, mostEntries); err != nil {
		return Event{}, err
	}
	return e, nil
}

// UnmarshalJSON is ParseEvent without the limits. It is for events that
// were accepted earlier, which stamping and redaction may have made larger.
func (e *Event) UnmarshalJSON(data []byte) error { return e.parse(data, math.MaxInt) }

func (e *Event) parse(data []byte, most int) error {
	*e = Event{}
	s := scanner{data: validUTF8(data)}
	if s.peek() != '{' {
		return errors.New("an event must be a JSON object")
	}
	// A later version may have changed any field, so its error outranks a field's.
	var fieldErr error
	unknown := entries[json.RawMessage]{most: most, value: func(f field) json.RawMessage { return appendCanonical(nil, f.raw) }}
	err := s.object(func(quoted []byte) error {
		raw, err := s.take(1)
		if err != nil {
			return err
		}
		name, f := unquote(quoted), field{raw, s.irregular}
		if e.setStamp(name, f, s.data[s.pos:]) {
			return nil
		}
		switch err := e.set(name, f, most); {
		case err == nil:
		case errors.Is(err, errUnknownField):
			unknown.add(name, f)
		case fieldErr == nil:
			fieldErr = fmt.Errorf("field %q: %w", string(name), err)
		}
		return nil
	})
	if e.Extra = unknown.all(); err == nil {
		err = s.finish()
	}
	switch {
	case err != nil:
		return err
	case e.V > Version || e.V < 0:
		return fmt.Errorf(`field "v": the event has version %d, and this chainwatch reads version %d`, e.V, Version)
	case fieldErr != nil:
		return fieldErr
	case e.Session == "":
		return errors.New(`field "session" is missing or empty`)
	case e.Kind == "":
		return errors.New(`field "kind" is missing or empty`)
	}
	return nil
}

func (e *Event) set(name []byte, f field, most int) (err error) {
	if target := e.label(name); target != nil {
		*target, err = f.label()
		return err
	}
	switch string(name) {
	case "kind":
		e.Kind, err = f.kind()
	case "origin":
		e.Origin, err = f.origin()
	case "time":
		e.Time, err = f.time()
	case "received":
		e.Received, err = f.time()
	case "seq":
		e.Seq, err = f.integer()
	case "v":
		var v int64
		v, err = f.integer()
		e.V = int(v)
	case "text":
		e.Text = f.text()
	case "instructions":
		e.Instructions = f.text()
	case "args":
		e.Args, err = f.args()
	case "result":
		e.Result = f.json()
	case "tools":
		e.Tools, err = f.tools()
	case "is_error":
		e.IsError, err = f.boolean()
	case "truncated":
		e.Truncated, err = f.boolean()
	case "attrs":
		e.Attrs, err = f.attrs(most)
	default:
		err = errUnknownField
	}
	return err
}

// label returns the short string field of that name, or nil.
func (e *Event) label(name []byte) *string {
	switch string(name) {
	case "session":
		return &e.Session
	case "id":
		return &e.ID
	case "tenant":
		return &e.Tenant
	case "agent":
		return &e.Agent
	case "host":
		return &e.Host
	case "user":
		return &e.User
	case "cwd":
		return &e.Cwd
	case "source":
		return &e.Source
	case "subagent":
		return &e.Subagent
	case "parent_session":
		return &e.ParentSession
	case "call_id":
		return &e.CallID
	case "server":
		return &e.Server
	case "server_id":
		return &e.ServerID
	case "tool":
		return &e.Tool
	case "outcome":
		return &e.Outcome
	}
	return nil
}

// field is one checked JSON value, still pointing into the input.
type field struct {
	raw       []byte
	irregular bool
}

func (f field) null() bool { return f.raw[0] == 'n' || notFinite(f.raw) > 0 }

func (f field) wrongType(want string) error {
	found := map[byte]string{'{': "an object", '[': "an array", '"': "a string", 't': "true", 'f': "false"}[f.raw[0]]
	if found == "" {
		found = "a number"
	}
	return fmt.Errorf("found %s, want %s", found, want)
}

func (f field) json() json.RawMessage {
	switch {
	case f.null():
		return nil
	case f.irregular:
		return appendCanonical(make([]byte, 0, len(f.raw)), f.raw)
	}
	return bytes.Clone(f.raw)
}

// text returns a string's content, and any other value as JSON.
func (f field) text() string {
	if f.raw[0] == '"' {
		return string(unquote(f.raw))
	}
	return string(f.json())
}

func (f field) label() (string, error) {
	switch f.raw[0] {
	case '{', '[', 't', 'f':
		return "", f.wrongType("a string")
	}
	return f.text(), nil
}

// kind takes "Call" for "call": as an unknown kind it would pass unexamined.
func (f field) kind() (Kind, error) {
	if f.raw[0] != '"' && !f.null() {
		return "", f.wrongType("a string")
	}
	name := f.text()
	switch known := Kind(strings.ToLower(strings.TrimSpace(name))); known {
	case KindPrompt, KindCall, KindResult, KindTools, KindReply, KindEnd, "":
		return known, nil
	}
	return Kind(name), nil
}

// origin takes "User" for "user". Any origin that stays unknown lacks the user's authority.
func (f field) origin() (string, error) {
	name, err := f.label()
	switch known := strings.ToLower(strings.TrimSpace(name)); known {
	case "user", "system", "project", "agent":
		return known, nil
	}
	return name, err
}

func (f field) boolean() (bool, error) {
	switch strings.ToLower(f.text()) {
	case "true", "1":
		return true, nil
	case "false", "0", "":
		return false, nil
	}
	return false, f.wrongType("true or false")
}

// unwrapped returns the JSON that a string holds, if it starts with opener, or else f.
func (f field) unwrapped(opener byte) field {
	if f.raw[0] != '"' {
		return f
	}
	s := scanner{data: unquote(f.raw)}
	if s.peek() != opener {
		return f
	}
	raw, err := s.take(1)
	if err != nil || s.finish() != nil {
		return f
	}
	return field{raw, s.irregular}
}

// args puts what is not an object under the name "input", so that the call is still examined.
func (f field) args() (json.RawMessage, error) {
	f = f.unwrapped('{')
	switch {
	case f.raw[0] == '{':
		return f.json(), nil
	case f.null() || string(f.raw) == `""`:
		return nil, nil
	}
	s := scanner{data: append(appendCanonical([]byte(`{"input":`), f.raw), '}')}
	return s.take(1)
}

func (f field) tools() (json.RawMessage, error) {
	if f = f.unwrapped('['); f.raw[0] != '[' && !f.null() {
		return nil, f.wrongType("an array of tool definitions")
	}
	return f.json(), nil
}

func (f field) attrs(most int) (map[string]string, error) {
	if f.null() {
		return nil, nil
	}
	if f.raw[0] != '{' {
		return nil, f.wrongType("an object")
	}
	attrs := entries[string]{most: most, value: field.text}
	s := scanner{data: f.raw}
	err := s.object(func(name []byte) error {
		raw, err := s.take(2)
		if value := (field{raw, s.irregular}); err == nil && !value.null() {
			attrs.add(unquote(name), value)
		}
		return err
	})
	return attrs.all(), err
}

// entries gathers a map, in which those beyond most share one entry.
type entries[V any] struct {
	most  int
	value func(field) V
	kept  map[string]V
	more  object
}

func (m *entries[V]) add(name []byte, f field) {
	if len(m.kept) >= m.most {
		m.more = append(append(append(appendQuoted(m.more, name), ':'), f.raw...), ',')
		return
	}
	if m.kept == nil {
		m.kept = map[string]V{}
	}
	m.kept[string(name)] = m.value(f)
}

func (m *entries[V]) all() map[string]V {
	if len(m.more) == 0 {
		return m.kept
	}
	if earlier, ok := m.kept[moreEntry]; ok {
		raw, _ := json.Marshal(earlier) // Text or checked JSON.
		m.more = m.more.json(moreEntry, raw)
	}
	m.kept[moreEntry] = m.value(field{append([]byte{'{'}, m.more.end()...), true})
	return m.kept
}
