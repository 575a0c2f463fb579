package telemetry

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/producers/internal/convert"
	"github.com/chainwatch/chainwatch/schemas"
)

// rememberedFacts bounds each of a recent's two generations.
const rememberedFacts = 1 << 16

// recent is a map that forgets what has not been set for long.
type recent struct{ newer, older map[string]string }

func (r *recent) get(key string) string { return cmp.Or(r.newer[key], r.older[key]) }

func (r *recent) set(key, value string) {
	if r.newer == nil || len(r.newer) >= rememberedFacts {
		r.newer, r.older = map[string]string{}, r.newer
	}
	r.newer[key] = value
}

const source = "otlp"

// held is a call, a prompt or a reply that waits for its place. One without a kind only names its trace's session.
type held struct {
	// event has the kind, the text, and who and where. Its session may be unknown yet.
	event schemas.Event
	call
	trace, span, parent string
	logged              bool
	start, end          time.Time
	arrived             time.Time
	// name makes the ids of its events, and offset is its place in the journal.
	name   string
	offset int64
}

func (h *held) size() int { return 512 + len(h.event.Text) + len(h.args) + len(h.result) }

// key scopes an id by tenant, so that no tenant's telemetry can touch another's.
func (h *held) key(parts ...string) string { return convert.Digest(append(parts, h.event.Tenant)...) }

// sorter holds records until those that should come before them have had time to arrive.
// Spans are exported when they end, so a parent, which may name the session, follows its children.
type sorter struct {
	held []*held
	size int
	// facts has each trace's session, which traces have had their prompt, and the tools of released spans.
	facts recent
}

// hold keeps of a request what makes events, or names a session.
func hold(records []record, tenant string) (items []*held) {
	named := map[string]string{}
	for i := range records {
		r := &records[i]
		base := held{trace: r.trace, span: r.span, parent: r.parent, logged: r.log, start: r.start, end: r.end, event: schemas.Event{
			Tenant: tenant, Session: convert.Name(r.session()), Source: source, Host: r.resource["host.name"],
			Agent: cmp.Or(r.resource["service.name"], r.get("gen_ai.agent.name")), User: r.get("user.email", "user.id", "enduser.id"),
		}}
		if session := base.event.Session; session != "" && r.trace != "" && named[r.trace] != session {
			named[r.trace] = session
			items = append(items, &held{trace: r.trace, start: r.start, event: schemas.Event{Tenant: tenant, Session: session}})
		}
		keep := func(kind schemas.Kind, text string, c call) {
			if text != "" || kind == schemas.KindCall {
				h := base
				h.event.Kind, h.event.Text, h.call = kind, text, c
				h.name = h.firstName()
				items = append(items, &h)
			}
		}
		if c, ok := r.call(); ok {
			keep(schemas.KindCall, "", c)
			continue
		}
		keep(schemas.KindPrompt, r.prompt(), call{})
		base.start = base.end
		keep(schemas.KindReply, r.reply(), call{})
	}
	return items
}

func (s *sorter) learnSessions(items []*held) {
	for _, h := range items {
		if h.event.Kind == "" {
			s.facts.set(h.key("session", h.trace), h.event.Session)
		}
	}
}

// nameSessions gives the items the sessions of their traces, as far as those are known.
func (s *sorter) nameSessions(items []*held) {
	s.learnSessions(items)
	for _, h := range items {
		h.event.Session = cmp.Or(h.event.Session, s.facts.get(h.key("session", h.trace)))
	}
}

func (s *sorter) add(items []*held, now time.Time) {
	s.learnSessions(items)
	for _, h := range items {
		if h.event.Kind != "" {
			h.arrived, s.held, s.size = now, append(s.held, h), s.size+h.size()
		}
	}
}

func (s *sorter) session(h *held) string {
	return cmp.Or(h.event.Session, s.facts.get(h.key("session", h.trace)), h.trace, "unknown")
}

// release returns, in order, what arrived by the deadline, and whatever began before that had ended in the same session.
func (s *sorter) release(deadline time.Time) []schemas.Event {
	until := map[string]time.Time{}
	for _, h := range s.held {
		if h.arrived.After(deadline) {
			break
		}
		if key := h.key(s.session(h)); !h.end.Before(until[key]) {
			until[key] = h.end
		}
	}
	var due []*held
	s.held = slices.DeleteFunc(s.held, func(h *held) bool {
		end, ok := until[h.key(s.session(h))]
		if ok = ok && !h.start.After(end); ok {
			h.event.Session, due, s.size = s.session(h), append(due, h), s.size-h.size()
		}
		return ok
	})
	slices.SortStableFunc(due, func(a, b *held) int {
		return cmp.Or(a.start.Compare(b.start), rank(a.event.Kind)-rank(b.event.Kind), b.end.Compare(a.end), cmp.Compare(a.id, b.id))
	})

	var events []schemas.Event
	for _, h := range s.distinct(due) {
		events = append(events, h.events()...)
	}
	// Being stable, this puts a result before a call of the same instant, and after its own.
	slices.SortStableFunc(events, func(a, b schemas.Event) int { return a.Time.Compare(b.Time) })
	return events
}

func rank(kind schemas.Kind) int {
	return slices.Index([]schemas.Kind{schemas.KindPrompt, schemas.KindReply, schemas.KindCall}, kind)
}

// distinct drops the copies: a call shows as a tool span, as MCP's client and server spans under it, and as a log event.
func (s *sorter) distinct(due []*held) (kept []*held) {
	calls := map[string]*held{}
	for _, h := range due {
		if h.event.Kind == schemas.KindCall && h.span != "" {
			calls[h.key(h.trace, h.span)] = h
		}
	}
	byID := map[string]*held{}
	for _, h := range due {
		if h.event.Kind == schemas.KindPrompt && !h.logged {
			// Only a trace's first: in later requests to the model, role user may hold a tool's output.
			if s.facts.get(h.key("prompt", h.trace)) != "" {
				continue
			}
			s.facts.set(h.key("prompt", h.trace), "seen")
		}
		outer := h.outermost(calls)
		if outer == h {
			s.tellApart(h)
			outer = cmp.Or(byID[h.key(h.event.Session, h.name)], h)
		}
		if outer != h {
			outer.server, outer.args, outer.result = cmp.Or(outer.server, h.server), cmp.Or(outer.args, h.args), cmp.Or(outer.result, h.result)
			if outer.failed = outer.failed || h.failed; outer.tool == "mcp_tool" {
				outer.tool = h.tool
			}
		} else if !s.releasedRelative(h) {
			byID[h.key(h.event.Session, h.name)], kept = h, append(kept, h)
		}
	}
	for _, h := range calls {
		s.facts.set(h.key("span", h.trace, h.span), h.tool)
		s.facts.set(h.key("child", h.trace, h.parent), h.tool)
	}
	return kept
}

// tellApart renames a call whose id another call of the session had, at another time. A copy of a
// call overlaps it, or comes by the other signal, or like a logged decision has no arguments.
func (s *sorter) tellApart(h *held) {
	if h.id == "" || h.args == "" {
		return
	}
	key := h.key("first", h.event.Session, h.name, strconv.FormatBool(h.logged))
	var start, end int64
	if _, err := fmt.Sscan(s.facts.get(key), &start, &end); err != nil {
		s.facts.set(key, fmt.Sprint(h.start.UnixNano(), h.end.UnixNano()))
	} else if h.start.UnixNano() > end || h.end.UnixNano() < start {
		again := "#" + convert.Digest(h.span, strconv.FormatInt(h.end.UnixNano(), 10))
		h.name, h.id = h.name+again, h.id+again
	}
}

// outermost climbs to the span that stands for the whole call.
func (h *held) outermost(calls map[string]*held) *held {
	outer := h
	for range 4 {
		parent := calls[h.key(h.trace, outer.parent)]
		if parent == nil || !sameTool(parent.tool, outer.tool) || parent.id != "" && outer.id != "" && parent.id != outer.id {
			return outer
		}
		outer = parent
	}
	return h
}

// releasedRelative reports whether the call went out earlier, as the span above or below this one.
func (s *sorter) releasedRelative(h *held) bool {
	return h.span != "" && (h.id == "" && sameTool(s.facts.get(h.key("span", h.trace, h.parent)), h.tool) || sameTool(h.tool, s.facts.get(h.key("child", h.trace, h.span))))
}

// sameTool allows for the server's name, which a client may put before the tool's.
func sameTool(outer, inner string) bool { return inner != "" && strings.HasSuffix(outer, inner) }

// firstName is the same on a resend and, for a call with an id, whichever emitter reports it.
func (h *held) firstName() string {
	switch counter := strings.TrimPrefix(h.id, "call_"); {
	case h.event.Kind != schemas.KindCall && h.logged:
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
	return []schemas.Event{convert.Finish(first), convert.Finish(second)}
}
