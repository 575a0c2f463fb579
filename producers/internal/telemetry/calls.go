package telemetry

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/zeebo/xxh3"

	"github.com/chainwatch/chainwatch/producers/internal/callid"
	"github.com/chainwatch/chainwatch/producers/internal/convert"
	"github.com/chainwatch/chainwatch/schemas"
)

// latestCalls is how far back a report without a shared id looks for its call.
const latestCalls = 64

// reported is what is remembered of a call, so that its other reports add to it and make no second call.
type reported struct {
	name, id, server, tool, fullName string
	signals                          signal
	twin, refused                    bool
	// words is a hash of the arguments that stays in memory.
	words      uint64
	argsLength int
	hasResult  bool
	end        time.Time
	// pending is the call until it goes out.
	pending *held
}

// distinctCalls makes one call of its copies: a tool span, MCP's client and server spans under it, a log event, and each later request to the model.
func (s *sorter) distinctCalls(due []*held) (kept []*held) {
	spans := map[string]*held{}
	for _, h := range due {
		if h.event.Kind == schemas.KindCall && h.signal != inHistory {
			if s.facts.set(h.key("reports", h.event.Session, h.fullName()), "yes"); h.span != "" {
				spans[h.key(h.trace, h.span)] = h
			}
		}
	}
	inner := map[*held]bool{}
	for _, h := range due {
		if h.event.Kind == schemas.KindCall && h.signal == inSpan {
			if outer := h.outermost(spans); outer != h {
				outer.absorb(h)
				inner[h] = true
			} else if s.releasedRelative(h) {
				inner[h] = true
			}
		}
	}
	var opened []*reported
	for _, h := range due {
		if h.event.Kind != schemas.KindCall {
			kept = append(kept, h)
		} else if !inner[h] {
			if c := s.report(h); c != nil {
				kept, opened = append(kept, h), append(opened, c)
			}
		}
	}
	for _, c := range opened {
		c.pending = nil
	}
	for _, h := range spans {
		s.facts.set(h.key("span", h.trace, h.span), short(h.tool))
		s.facts.set(h.key("child", h.trace, h.parent), short(h.tool))
	}
	return kept
}

// report adds a report to its call. It returns the call if the report is to go out.
func (s *sorter) report(h *held) *reported {
	// An old call of a tool that has records of its own went out long ago, and may be forgotten.
	if h.earlier && s.facts.get(h.key("reports", h.event.Session, h.fullName())) != "" {
		return nil
	}
	if h.signal != inHistory {
		s.tellApart(h)
	}
	c, again := s.find(h)
	switch {
	case again && h.signal == inHistory:
		return nil
	case c.pending != nil:
		if c.pending.absorb(h); c.pending.id == "" && h.id != "" && h.signal != inHistory {
			c.pending.id, c.pending.name = h.id, h.name
		}
		c.note(c.pending, h.signal)
		return nil
	case c.signals&^h.signal != 0:
		// The call went out as another signal told it. Only what that lacked is news.
		h.resultOnly = h.args == "" || c.argsLength > 0 && ((h.signal|c.signals)&inHistory != 0 || wordsOf(h.args) == c.words || len(h.args) <= c.argsLength)
		if h.name, h.id = c.name, c.id; h.resultOnly {
			h.server, h.tool = c.server, c.tool
		}
		if h.resultOnly && (c.hasResult || h.result == "") {
			c.signals |= h.signal
			return nil
		}
	}
	c.pending = h
	c.note(h, h.signal)
	return c
}

func (c *reported) note(h *held, by signal) {
	c.name, c.id, c.server, c.tool = strings.Clone(h.name), strings.Clone(h.id), short(h.server), short(h.tool)
	c.fullName = h.fullName()
	c.signals, c.twin, c.refused = c.signals|by, c.twin || h.twin, c.refused || h.outcome != ""
	c.hasResult, c.end = c.hasResult || h.result != "" && !h.cut, h.end
	if len(h.args) > c.argsLength {
		c.words, c.argsLength = wordsOf(h.args), len(h.args)
	}
}

// find returns the call that the report is about, which may be a new one, and whether this very report came before.
func (s *sorter) find(h *held) (c *reported, again bool) {
	session, words := h.event.Session, wordsOf(h.args)
	own, named := h.key(session, h.name, strconv.Itoa(int(h.signal)), strconv.FormatUint(words, 36)), h.key(session, h.name)
	if c = s.calls.get(own); c != nil {
		return c, true
	}
	if c = s.calls.get(named); c != nil && c.signals&h.signal != 0 && (h.signal == inHistory || h.signal == inLog && h.id == "") {
		// Another call has this name.
		n, _ := strconv.Atoi(s.facts.get(named))
		s.facts.set(named, strconv.Itoa(n+1))
		h.name = callid.Nth(h.name+"~", n+1)
		h.id, c, named = h.name, nil, h.key(session, h.name)
	}
	key := h.key(session)
	latest := s.latest.get(key)
	if c == nil {
		c = h.partner(latest, words)
	}
	if c == nil {
		c = &reported{}
		s.latest.weigh(1)
		s.latest.set(key, append(latest[max(0, len(latest)+1-latestCalls):], c))
	}
	s.calls.set(own, c)
	s.calls.set(named, c)
	return c, false
}

// partner looks for the call among those that only other signals have reported. Equal arguments decide; failing that, the tool does.
func (h *held) partner(latest []*reported, words uint64) (likely *reported) {
	tool := h.fullName()
	for _, c := range latest {
		switch {
		case c.signals&h.signal != 0, c.refused && h.signal == inSpan && h.outcome == "":
			continue
		case h.signal == inHistory, c.twin && h.twin:
		case c.signals != inHistory || h.end.After(c.end):
			continue // A result cannot have been sent before its call ended.
		}
		same := sameTool(tool, c.fullName) || sameTool(c.fullName, tool)
		if c.argsLength > 0 && h.args != "" && c.words == words && (same || words != 0 && !h.twin && !c.twin) {
			return c
		}
		// A library may record arguments in its own way, but twins agree.
		if same && (c.argsLength == 0 || h.args == "" || !h.twin && !c.twin) {
			likely = c
		}
	}
	return likely
}

func (c *call) fullName() string { return letters(short(c.server) + short(c.tool)) }

// short returns a name to remember, which keeps no request in memory.
func short(name string) string { return strings.Clone(name[:min(len(name), 256)]) }

func isWordRune(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// wordsOf hashes arguments whatever their order, spacing and quotes.
func wordsOf(args string) (sum uint64) {
	for word := range strings.FieldsFuncSeq(args, func(r rune) bool { return !isWordRune(r) }) {
		sum += xxh3.HashString(word)
	}
	return sum
}

// absorb takes from another report of the call what this one lacks.
func (h *held) absorb(other *held) {
	if h.tool == "mcp_tool" || h.server == "" && other.server != "" && other.twin {
		h.tool = other.tool
	}
	// Claude Code's spans have only one of the arguments.
	if h.args == "" || h.partial && !h.twin && other.signal == inLog && len(other.args) > len(h.args) {
		h.args = other.args
	}
	if other.result != "" && (h.result == "" || h.cut && !other.cut) {
		h.result, h.cut = other.result, other.cut
	}
	h.server, h.outcome, h.failed = cmp.Or(h.server, other.server), cmp.Or(h.outcome, other.outcome), h.failed || other.failed
}

// tellApart renames a call whose id another call of the session had, at another time. A copy of a
// call overlaps it, or comes by the other signal, or like a logged decision has no arguments.
func (s *sorter) tellApart(h *held) {
	if h.id == "" || h.args == "" {
		return
	}
	key := h.key("first", h.event.Session, h.name, strconv.Itoa(int(h.signal)))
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
