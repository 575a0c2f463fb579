package telemetry

import (
	"cmp"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/producers/internal/convert"
	"github.com/chainwatch/chainwatch/schemas"
)

const source = "otlp"

// signal is one of the ways in which a call or a text is reported, or a set of them.
type signal uint8

const (
	inSpan signal = 1 << iota
	inLog
	inHistory
)

// held is a call, a prompt or a reply that waits for its place. One without a kind only names its trace's session, or a server.
type held struct {
	// event has the kind, the text, and who and where. Its session may be unknown yet.
	event schemas.Event
	call
	signal              signal
	trace, span, parent string
	// thread is set in a model's history. earlier marks what an earlier request should have brought.
	thread     *thread
	earlier    bool
	start, end time.Time
	arrived    time.Time
	// name makes the ids of its events, and offset is its place in the journal.
	name   string
	offset int64
	// resultOnly says that the call's own event went out before.
	resultOnly bool
}

func (h *held) size() int { return 768 + len(h.event.Text) + len(h.args) + len(h.result) }

// key scopes an id by tenant and verified person, so that the telemetry of neither can touch another's.
func (h *held) key(parts ...string) string {
	person := ""
	if h.event.Verified {
		person = h.event.User
	}
	return convert.Digest(append(parts, h.event.Tenant, person)...)
}

// hold keeps of a request what makes events, or names a session or a server.
func hold(records []record, tenant string) (items []*held) {
	named, asked := map[string]string{}, map[string]string{}
	for i := range records {
		if id := records[i].askedID(); id != "" {
			asked[records[i].trace+records[i].parent] = id
		}
	}
	for i := range records {
		r := &records[i]
		h := held{signal: inSpan, trace: r.trace, span: r.span, parent: r.parent, start: r.start, end: r.end, event: schemas.Event{
			Tenant: tenant, Session: convert.Name(r.session()), Source: source, Host: r.resource["host.name"],
			Agent: convert.Name(cmp.Or(r.resource["service.name"], r.get("gen_ai.agent.name"))), User: convert.Name(r.user()),
		}}
		if r.log {
			h.signal = inLog
		}
		if session := h.event.Session; session != "" && r.trace != "" && named[r.trace] != session {
			named[r.trace] = session
			items = append(items, &held{trace: r.trace, start: r.start, event: schemas.Event{Tenant: tenant, Session: session}})
		}
		items = append(items, h.read(r, asked[r.trace+r.span])...)
	}
	return items
}

// read returns the items of a record, given one that has its place and sender.
func (h held) read(r *record, askedID string) []*held {
	switch c, isCall := r.call(); {
	case isCall:
		h.event.Kind, h.call = schemas.KindCall, c
		h.id = convert.Name(c.id)
	case r.typed() != "":
		h.event.Kind, h.event.Text = schemas.KindPrompt, r.typed()
	case r.connected() != "":
		h.server = convert.Name(r.connected())
	default:
		items, trouble := holdHistory(r, h, askedID)
		if trouble = cmp.Or(trouble, r.untypedShape()); trouble != "" {
			h.signal = inHistory
		} else if items == nil {
			trouble = r.toolShape()
		}
		if trouble != "" {
			if h.event.Kind, h.event.Text = KindUnread, trouble; items != nil {
				h.thread = items[0].thread
			}
			h.name = convert.Digest(h.trace, h.span, h.end.String())
			items = append(items, &h)
		}
		return items
	}
	h.name = h.firstName()
	return []*held{&h}
}

// firstName is the same on a resend and, for a call with an id, whichever emitter reports it.
func (h *held) firstName() string {
	switch counter := strings.TrimPrefix(h.id, "call_"); {
	case h.event.Kind != schemas.KindCall && h.signal == inLog:
		return convert.Digest(string(h.event.Kind), convert.Outline(h.event.Text), h.end.String())
	case h.event.Kind != schemas.KindCall:
		return convert.Digest(string(h.event.Kind), convert.Outline(h.event.Text), h.trace)
	case h.id == "":
		return cmp.Or(h.span, convert.Digest(h.tool, convert.Outline(h.args), h.end.String()))
	case len(counter) < 5 && strings.Trim(counter, "0123456789") == "":
		// Some models count their calls anew in each answer.
		return h.id + "@" + h.span
	}
	return h.id
}

func (h *held) events() []schemas.Event {
	first := h.event
	first.ID, first.Time = string(first.Kind)+":"+h.name, h.start
	if first.Kind != schemas.KindCall {
		return []schemas.Event{convert.Finish(first)}
	}
	first.CallID, first.Server, first.Tool = cmp.Or(h.id, h.name), h.server, h.tool
	second := first
	// Content that was not recorded is marked as cut, so that nobody takes it for clean.
	first.Args, first.Truncated = asJSON(h.args), h.args == ""
	second.Kind, second.ID, second.Time = schemas.KindResult, string(schemas.KindResult)+":"+h.name, h.end
	second.Result, second.IsError, second.Outcome, second.Truncated = asJSON(h.result), h.failed, h.outcome, h.result == "" || h.cut
	if h.resultOnly {
		return []schemas.Event{convert.Finish(second)}
	}
	return []schemas.Event{convert.Finish(first), convert.Finish(second)}
}
