package transcript

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/eventfile"
	"github.com/chainwatch/chainwatch/producers/internal/callid"
	"github.com/chainwatch/chainwatch/producers/internal/convert"
	"github.com/chainwatch/chainwatch/producers/internal/jsonlist"
	"github.com/chainwatch/chainwatch/schemas"
)

// writer makes events, each once.
type writer struct {
	// base holds what the next events share.
	base   schemas.Event
	events []schemas.Event
	// written has the ids of the events so far, and the keys of the calls and results that were read.
	written map[string]bool
	// uses counts the calls that came with each id.
	uses map[string]int
	// again counts the results for calls that already had one.
	again int
	// place names what is being read. A format that repeats its records gives a copy the place of its original.
	place string
	// open has the calls that await their results, oldest first.
	open []openCall
	// turn counts the prompts and results. Calls of one turn may run side by side.
	turn int
	// numbered is set where the record's ids cannot be trusted to be unique. Events are then named by place and content.
	numbered bool
	count    int
	// puzzled says that the current record holds tool activity that was not understood.
	puzzled bool
}

type openCall struct {
	// given is the id in the record, and id that in events.
	given, id    string
	server, tool string
	turn         int
	// asksUser says that only the user can write the result.
	asksUser bool
}

// mostOpen bounds the calls that are remembered for their results.
const mostOpen = 256

// write names an event by id, or else by its number, its content and the call id that the record gave.
func (w *writer) write(e schemas.Event, id, given string) {
	e.ID = string(e.Kind) + ":" + id
	if w.count++; w.numbered || id == "" {
		e.ID = string(e.Kind) + ":" + strconv.Itoa(w.count) + "-" + convert.Digest(e.Subagent, given, e.Tool, e.Time.String(), convert.Outline(e.Text+string(e.Args)+string(e.Result)+string(e.Tools)))
	} else if w.written[e.ID] {
		return
	} else {
		w.written[e.ID] = true
	}
	if e.Kind == schemas.KindPrompt || e.Kind == schemas.KindResult {
		w.turn++
	}
	w.events = append(w.events, convert.Finish(e))
}

// isCopy reports whether a call or a result was read before, at the same place and with the same content.
// A copy still takes a number.
func (w *writer) isCopy(id string, parts ...string) bool {
	if w.numbered || id == "" {
		return false
	}
	key := convert.Digest(append(parts, id)...)
	if w.written[key] {
		w.count++
		return true
	}
	w.written[key] = true
	return false
}

// say writes a prompt or a reply. In a subagent, no prompt is the user's.
func (w *writer) say(kind schemas.Kind, id, origin, text string) {
	if strings.TrimSpace(text) == "" {
		return
	}
	e := w.base
	if e.Kind, e.Text, e.Origin = kind, text, origin; kind == schemas.KindPrompt && e.Subagent != "" && origin == "" {
		e.Origin = "agent"
	}
	if id != "" {
		id += "-" + convert.Digest(convert.Outline(text))
	}
	w.write(e, id, "")
}

// call allows for model servers that give one id to many calls.
func (w *writer) call(id, server, tool string, args json.RawMessage) {
	if w.isCopy(id, "call", w.place, server, tool, string(args)) {
		return
	}
	w.puzzled = w.puzzled || tool == ""
	e, given := w.base, cmp.Or(id, "#"+strconv.Itoa(w.count))
	e.Kind, e.CallID, e.Server, e.Tool, e.Args = schemas.KindCall, given, server, tool, args
	if id != "" {
		// A transcript may hold the id that Nth makes, too.
		for again := true; again; again = !w.numbered && w.written["call:"+e.CallID] {
			w.uses[given]++
			e.CallID = callid.Nth(given, w.uses[given])
		}
		id = e.CallID
	}
	before := len(w.events)
	if w.write(e, id, given); len(w.events) == before {
		return
	}
	// A call of this id that is open from an earlier turn was never answered.
	w.open = slices.DeleteFunc(w.open[max(0, len(w.open)-mostOpen):], func(c openCall) bool { return c.given == given && c.turn < w.turn })
	written := w.events[before]
	w.open = append(w.open, openCall{given, written.CallID, written.Server, written.Tool, w.turn, asksUser(written)})
}

// result answers the oldest open call of that id, or without an id the oldest of all.
func (w *writer) result(id string, result json.RawMessage, end ending) {
	if w.isCopy(id, "result", w.place, string(result)) {
		return
	}
	e, given := w.base, id
	e.Kind, e.CallID, e.Result, e.IsError, e.Outcome = schemas.KindResult, id, result, end.failed || end.outcome != "", end.outcome
	// Claude Code moves long output to a file, and leaves its start.
	e.Truncated = strings.HasPrefix(string(result[:min(len(result), 32)]), `"<persisted-output>`)
	if i := slices.IndexFunc(w.open, func(c openCall) bool { return c.given == id || id == "" }); i >= 0 {
		call := w.open[i]
		given, e.CallID, e.Server, e.Tool = call.given, call.id, call.server, call.tool
		w.open = slices.Delete(w.open, i, i+1)
	} else if !w.numbered {
		e.CallID = callid.Nth(id, w.uses[id])
	}
	if id != "" {
		// A call that has its result may get another.
		for id = e.CallID; w.written["result:"+id]; {
			w.again++
			id = e.CallID + "+" + strconv.Itoa(w.again)
		}
	}
	w.write(e, id, given)
}

// latest returns the id by which to answer the call that was just written.
func (w *writer) latest() string {
	if len(w.open) == 0 {
		return ""
	}
	return w.open[len(w.open)-1].given
}

// unknown reports a record or a part that no reader took, if it looks like tool activity.
func (w *writer) unknown(raw string) {
	if eventfile.ToolLike(raw) {
		w.notUnderstood(json.RawMessage(raw))
	}
}

// unknownRecord is unknown for a record of an agent's own. One that a new release adds may repeat the agent's
// instructions, which would read as planted, so only a tool's output is examined.
func (w *writer) unknownRecord(kind, raw string) {
	if strings.Contains(kind, "output") || strings.Contains(kind, "result") {
		w.unknown(raw)
	} else if eventfile.ToolLike(raw) {
		w.puzzled = true
	}
}

// notUnderstood writes content as a result without a call, so that its text is examined and has no authority.
// It takes no number, which would change the ids of the events after it.
func (w *writer) notUnderstood(content json.RawMessage) {
	e := w.base
	e.Kind, e.Result, w.puzzled = schemas.KindResult, content, true
	e.ID = "result:unknown-" + convert.Digest(e.Subagent, w.place, strconv.Itoa(len(w.events)), convert.Outline(string(content)))
	w.events = append(w.events, convert.Finish(e))
}

// stamp sets the time of the next events, if the record has one.
func (w *writer) stamp(value gjson.Result) {
	if t := convert.Time(value); !t.IsZero() {
		w.base.Time = t
	}
}

// output returns a tool's output as the model read it: text blocks joined, and pictures left out.
func output(content gjson.Result) json.RawMessage {
	if !content.IsArray() {
		return json.RawMessage(content.Raw)
	}
	for block := range jsonlist.Items(content) {
		if kind := block.Get("type").Str; !strings.HasSuffix(kind, "text") && !strings.Contains(kind, "image") {
			return json.RawMessage(content.Raw)
		}
	}
	return convert.Quote(convert.Text(content))
}
