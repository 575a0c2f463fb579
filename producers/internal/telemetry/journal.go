package telemetry

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/pause"
	"github.com/chainwatch/chainwatch/producers/internal/convert"
	"github.com/chainwatch/chainwatch/schemas"
)

// Journal lets spans wait for their place on the bus. A request is answered once its spans are in
// that log. One collector reads it, and commits no further than what it has published as events.
type Journal struct {
	Bus *bus.Bus
	// Stamp marks an event with who sent its request. That is known only now, so it is written down with the span.
	Stamp func(*http.Request, *schemas.Event)
	// Redact hides an event's secrets, and remembers them for its session.
	Redact func(*schemas.Event)
	// Warn is told why a request could not be written.
	Warn func(error)
}

// entryVersion 2 has origins and histories, which a reader of 1 would take for the user's words and for new calls.
// A verified sender's entry has boundVersion, because a reader of 2 would let it into anybody's session.
const (
	entryVersion = 2
	boundVersion = 3
)

// entry is a held as the journal stores it.
type entry struct {
	V       int          `json:"v"`
	Kind    schemas.Kind `json:"kind,omitempty"`
	Name    string       `json:"name,omitempty"`
	Tenant  string       `json:"tenant"`
	Session string       `json:"session,omitempty"`
	Trace   string       `json:"trace,omitempty"`
	Span    string       `json:"span,omitempty"`
	Parent  string       `json:"parent,omitempty"`
	Logged  bool         `json:"logged,omitempty"`
	// Start and End are Unix seconds and nanoseconds, which unlike RFC 3339 hold any time.
	Start   [2]int64 `json:"start"`
	End     [2]int64 `json:"end"`
	Agent   string   `json:"agent,omitempty"`
	Host    string   `json:"host,omitempty"`
	User    string   `json:"user,omitempty"`
	Text    string   `json:"text,omitempty"`
	CallID  string   `json:"call_id,omitempty"`
	Server  string   `json:"server,omitempty"`
	Tool    string   `json:"tool,omitempty"`
	Args    string   `json:"args,omitempty"`
	Result  string   `json:"result,omitempty"`
	Outcome string   `json:"outcome,omitempty"`
	Failed  bool     `json:"failed,omitempty"`
	Cut     bool     `json:"cut,omitempty"`
	Twin    bool     `json:"twin,omitempty"`
	Partial bool     `json:"partial,omitempty"`

	Origin  string            `json:"origin,omitempty"`
	Attrs   map[string]string `json:"attrs,omitempty"`
	Thread  *thread           `json:"thread,omitempty"`
	Earlier bool              `json:"earlier,omitempty"`

	Token    string `json:"token,omitempty"`
	Verified bool   `json:"verified,omitempty"`
}

func (j *Journal) write(ctx context.Context, items []*held) error {
	// The redactor must meet a password's label before it meets the password bare.
	slices.SortStableFunc(items, func(a, b *held) int { return a.start.Compare(b.start) })
	messages := make([]bus.Message, len(items))
	for i, h := range items {
		value, err := json.Marshal(j.redacted(h))
		if err != nil {
			return err
		}
		if messages[i] = (bus.Message{Key: h.event.Tenant, Value: value}); len(h.event.Tenant)+len(value) > bus.MaxMessageBytes {
			return errTooLarge
		}
	}
	if len(messages) == 0 {
		return nil
	}
	if err := j.Bus.Publish(ctx, bus.Spans, messages...); err != nil {
		if ctx.Err() == nil {
			j.Warn(err)
		}
		return ErrBusy
	}
	return nil
}

func (j *Journal) redacted(h *held) entry {
	e := h.event
	// Spans whose session is not known yet share what the redactor remembers of their sender.
	e.Session, e.Kind = cmp.Or(e.Session, "otlp "+convert.Digest(e.Agent, e.Host)), schemas.KindCall
	e.Args, e.Result = asJSON(h.args), asJSON(h.result)
	e = convert.Finish(e)
	e.ID, e.CallID, e.Server, e.Tool = h.name, h.id, h.server, h.tool
	j.Redact(&e)
	stored := entry{
		V: entryVersion, Kind: h.event.Kind, Name: e.ID, Tenant: h.event.Tenant,
		Trace: h.trace, Span: h.span, Parent: h.parent, Logged: h.signal == inLog,
		Start: [2]int64{h.start.Unix(), int64(h.start.Nanosecond())}, End: [2]int64{h.end.Unix(), int64(h.end.Nanosecond())},
		Agent: e.Agent, Host: e.Host, User: e.User, Text: e.Text,
		CallID: e.CallID, Server: e.Server, Tool: e.Tool, Outcome: h.outcome, Failed: h.failed, Cut: h.cut, Twin: h.twin, Partial: h.partial,
		Origin: e.Origin, Attrs: e.Attrs, Thread: h.thread, Earlier: h.earlier, Token: e.Token, Verified: e.Verified,
	}
	if e.Verified {
		stored.V = boundVersion
	}
	if h.event.Session != "" {
		stored.Session = e.Session
	}
	// Content that is there, even as null, does not count as cut.
	if h.args != "" {
		stored.Args = cmp.Or(string(e.Args), "null")
	}
	if h.result != "" {
		stored.Result = cmp.Or(string(e.Result), "null")
	}
	return stored
}

func readEntry(record bus.Record) (*held, error) {
	var e entry
	err := json.Unmarshal(record.Value, &e)
	if e.V > boundVersion {
		return nil, fmt.Errorf("%w: a span is in format %d", bus.ErrNewer, e.V)
	}
	by := inSpan
	if e.Thread != nil {
		by = inHistory
	} else if e.Logged {
		by = inLog
	}
	return &held{
		event: schemas.Event{
			Kind: e.Kind, Tenant: e.Tenant, Session: e.Session, Source: source, Agent: e.Agent, Host: e.Host, User: e.User,
			Token: e.Token, Verified: e.Verified, Text: e.Text, Origin: e.Origin, Attrs: e.Attrs,
		},
		call: call{id: e.CallID, server: e.Server, tool: e.Tool, args: e.Args, result: e.Result, outcome: e.Outcome, failed: e.Failed, cut: e.Cut, twin: e.Twin, partial: e.Partial},
		name: e.Name, trace: e.Trace, span: e.Span, parent: e.Parent, signal: by, thread: e.Thread, earlier: e.Earlier, offset: record.Offset,
		start: time.Unix(e.Start[0], e.Start[1]).UTC(), end: time.Unix(e.End[0], e.End[1]).UTC(),
	}, err
}

// journalSorter is one collector's turn at the journal.
type journalSorter struct {
	sorter
	claim   *bus.Claim
	publish func(context.Context, []schemas.Event) error
	// read and committed are offsets.
	read, committed int64
}

// sortJournal counts the window from when it reads a span, so that after a crash each has a whole one again.
func (r *Receiver) sortJournal(ctx context.Context, claim *bus.Claim) (err error) {
	s := &journalSorter{claim: claim, publish: r.publish, read: -1, committed: -1}
	tick := r.ticker()
	defer tick.Stop()
	for err == nil {
		select {
		case records, open := <-claim.Records:
			if !open {
				return s.publishUpTo(ctx, time.Now(), 0)
			}
			if err = s.take(ctx, records); err == nil && s.size > mostHeld {
				err = s.publishUpTo(ctx, s.held[len(s.held)/2].arrived, 0)
			}
		case now := <-tick.C:
			err = s.publishUpTo(ctx, now.Add(-r.config.Window), r.lag())
		}
	}
	return err
}

func (s *journalSorter) take(ctx context.Context, records []bus.Record) error {
	var items []*held
	for _, record := range records {
		switch h, err := readEntry(record); {
		case err == nil:
			items = append(items, h)
		case errors.Is(err, bus.ErrNewer):
			return err
		default:
			if err := s.claim.Reject(ctx, record, "unreadable: not a span"); err != nil {
				return err
			}
		}
		s.read = record.Offset
	}
	s.add(items, time.Now())
	return nil
}

func (s *journalSorter) publishUpTo(ctx context.Context, deadline time.Time, lag time.Duration) error {
	// Failing instead would make it read again, having forgotten the sessions of traces.
	for events := s.release(deadline, lag); len(events) > 0; {
		if err := s.publish(ctx, events); err == nil {
			break
		} else if !pause.For(ctx, time.Second) {
			return err
		}
	}
	done := s.read
	if len(s.held) > 0 {
		done = s.held[0].offset - 1
	}
	if done <= s.committed {
		return nil
	}
	err := s.claim.Commit(ctx, done)
	if err == nil {
		s.committed = done
	} else if !errors.Is(err, bus.ErrFenced) {
		return nil // The next tick tries again.
	}
	return err
}
