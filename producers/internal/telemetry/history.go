package telemetry

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/redact"
	"github.com/chainwatch/chainwatch/producers/internal/callid"
	"github.com/chainwatch/chainwatch/producers/internal/chat"
	"github.com/chainwatch/chainwatch/producers/internal/convert"
	"github.com/chainwatch/chainwatch/schemas"
)

// history turns one request to a model into prompts, replies and calls. A call whose result is in the request did run.
// Each request repeats the conversation so far, and the sorter drops what it has had.
type history struct {
	*record
	base   held
	sender string
	items  []*held
	// open holds the calls that wait for a result, by id, or without one by tool.
	open map[string][]*held
	uses map[string]int
	// digest sums up the conversation so far, and lastCall is its latest call that has an id of its own.
	digest, lastCall string
	texts            int
	trouble          string
}

// holdHistory returns the items of a record of a model's or an agent's turn. askedID is the id of the call in the answer, if only another span has it.
func holdHistory(r *record, base held, askedID string) (items []*held, trouble string) {
	input, output := r.input(), r.output()
	// Gemini CLI logs the whole of what it cuts in a span.
	if input.cut && !r.fromGemini() && (r.standsAlone() || slices.ContainsFunc(slices.Concat(input.parts, output.parts), func(p part) bool { return p.call != nil })) {
		input.trouble = "a list of messages that was cut short"
	}
	if input.parts == nil && output.parts == nil {
		return nil, input.trouble
	}
	h := &history{record: r, base: base, open: map[string][]*held{}, uses: map[string]int{}, trouble: input.trouble}
	h.base.signal, h.base.thread = inHistory, &thread{Alone: r.standsAlone()}
	h.base.thread.Nested = r.kind() == "agent" && r.parent != "" && !r.is("langfuse.internal.is_app_root", "true")
	h.sender = r.caller()
	h.digest = h.sender
	h.nameThread(input.parts, output.parts, askedID)
	h.readInput(input.parts)
	for _, p := range slices.Backward(output.parts) {
		if p.kind == schemas.KindReply {
			h.say(schemas.KindReply, passage{text: strings.Join(p.texts, "\n")}, r.end, false)
			break
		}
	}
	if r.fromGemini() {
		h.keepGeminiChat(input.parts)
	}
	return slices.DeleteFunc(h.items, func(item *held) bool { return item.event.Kind == "" }), h.trouble
}

// standsAlone reports whether the record is a request that has a trace to itself, as with a gateway or a bare client.
func (r *record) standsAlone() bool {
	kind, operation := r.kind(), r.get("gen_ai.operation.name")
	isModel := (kind == "" || kind == "llm" || kind == "generation") && !strings.HasPrefix(operation, "invoke_") && r.get("ai.operationId") == ""
	return !r.log && isModel && (r.parent == "" || r.atGateway())
}

func (r *record) atGateway() bool {
	return r.get("metadata.user_api_key_request_route", "http.route") != ""
}

// caller keeps apart the conversations of a gateway's clients. The host of a gateway is not theirs, and may change with each request.
func (r *record) caller() string {
	host := r.resource["host.name"]
	if r.atGateway() {
		host = ""
	}
	user := redact.Blank(redact.New(nil).Text("", r.user()))
	return convert.Digest(r.resource["service.name"], host, user, r.get("metadata.user_api_key_hash"))
}

// askedID returns the id of the first call in a provider's own answer, which LiteLLM puts in a span below the request's.
func (r *record) askedID() string {
	if r.name != "raw_gen_ai_request" {
		return ""
	}
	for key, value := range r.attributes {
		switch {
		case strings.HasSuffix(key, ".choices"):
			return gjson.GetBytes(fromPython(value), "0.message.tool_calls.0.id").Str
		case strings.HasSuffix(key, ".content"):
			return gjson.GetBytes(fromPython(value), `#(type=="tool_use").id`).Str
		}
	}
	return ""
}

func unique(id string) bool { return id != "" && !callid.Counted(id) }

// nameThread names the conversation for its caller, its first prompt and the id of its first call.
func (h *history) nameThread(input, output []part, askedID string) {
	firstOf := func(kind schemas.Kind, parts []part) (p part) {
		if i := slices.IndexFunc(parts, func(p part) bool { return p.kind == kind }); i >= 0 {
			p = parts[i]
		}
		return p
	}
	t, id := h.base.thread, askedID
	if c := firstOf(schemas.KindCall, input).call; c != nil {
		id = c.id
	} else if t.Opens = true; firstOf(schemas.KindCall, output).call != nil {
		id = firstOf(schemas.KindCall, output).call.id
	}
	if unique(id) && (h.trouble == "" || !t.Opens) {
		t.Name = "conversation-" + convert.Digest(h.sender, id, convert.Outline(head(strings.Join(firstOf(schemas.KindPrompt, input).texts, "\n"))))
	}
}

func (h *history) readInput(parts []part) {
	// The model's last turn is parts[from:to]. The request before this one ended at from.
	fromModel := func(p part) bool { return p.kind == schemas.KindReply || p.kind == schemas.KindCall }
	to := len(parts)
	for to > 0 && !fromModel(parts[to-1]) {
		to--
	}
	from := to
	for from > 0 && fromModel(parts[from-1]) {
		from--
	}
	t, doubtful := h.base.thread, false
	for i, p := range parts {
		if i == from && to > 0 {
			t.Before, t.CallBefore = h.digest, h.lastCall
		}
		// Messages have no times, so they get the last nanoseconds before the request.
		at := h.start
		if !at.IsZero() {
			at = at.Add(time.Duration(i + 1 - len(parts)))
		}
		switch p.kind {
		case schemas.KindPrompt:
			if t.Alone && to > 0 && i >= to && chat.WordedAsResult(p.texts[0]) {
				h.trouble = "a tool's output that is worded as the user's message"
			}
			for _, passage := range passages(p.texts, doubtful) {
				h.say(p.kind, passage, at, i < to)
			}
		case schemas.KindReply:
			text := strings.Join(p.texts, "\n")
			doubtful = chat.WordedAsCall(text) || elementCall.MatchString(text)
			h.say(p.kind, passage{text: text}, at, true)
		case schemas.KindCall:
			doubtful = true
			h.ask(*p.call, at, i < from)
		default:
			// Programs put a tool's files and notes right after its result. A turn that ends in a call is followed by the user.
			doubtful = !strings.HasPrefix(h.answer(*p.call, at), "final_")
		}
	}
	t.After, t.CallAfter = h.digest, h.lastCall
}

func (h *history) say(kind schemas.Kind, p passage, at time.Time, earlier bool) {
	if p.text == "" {
		return
	}
	item, outline := h.base, convert.Outline(p.text)
	item.event.Kind, item.event.Origin, item.event.Text = kind, p.origin, p.text
	item.start, item.end, item.earlier = at, at, earlier
	if p.path != "" {
		item.event.Attrs = map[string]string{"path": p.path}
	}
	// Where the session outlives the trace, the id must be the same in each request.
	place := h.trace
	if t := item.thread; t.Alone && t.Name != "" {
		place = t.Name + strconv.Itoa(h.texts)
	}
	item.name = convert.Digest(string(kind), outline, place)
	h.items, h.digest, h.texts = append(h.items, &item), convert.Digest(h.digest, outline), h.texts+1
}

// ask keeps a call's place. It gets its kind when its result comes.
func (h *history) ask(c call, at time.Time, earlier bool) {
	item, key := h.base, cmp.Or(c.id, c.tool)
	h.uses[key]++
	c.id, c.args = callid.Nth(convert.Name(cmp.Or(c.id, c.tool+"@")), h.uses[key]), cmp.Or(c.args, "{}")
	c.splitName()
	item.call, item.name, item.start, item.earlier = c, c.id, at, earlier
	// A call of this id from an earlier turn was never answered.
	if waiting := h.open[key]; len(waiting) > 0 && h.items[len(h.items)-1].event.Kind != "" {
		h.open[key] = nil
	}
	h.items, h.open[key] = append(h.items, &item), append(h.open[key], &item)
}

// answer gives a result to its call, and returns the tool's name.
func (h *history) answer(result call, at time.Time) string {
	key := cmp.Or(result.id, result.tool)
	if len(h.open[key]) == 0 || h.open[key][0].tool == "" {
		h.trouble = "a result whose call is not among the messages"
		return ""
	}
	item := h.open[key][0]
	h.open[key] = h.open[key][1:]
	item.event.Kind, item.end = schemas.KindCall, at
	item.result, item.failed, item.outcome = cmp.Or(result.result, `""`), result.failed, result.outcome
	sum := convert.Digest(item.id, item.tool, strconv.Itoa(len(item.args)), strconv.Itoa(len(item.result)))
	if h.digest = convert.Digest(h.digest, sum); unique(result.id) {
		h.lastCall = convert.Digest(h.sender, sum)
	}
	return item.tool
}

// keepGeminiChat drops the texts of the requests that Gemini CLI makes for itself, where role user holds anything.
// The rest comes both as a span and as a log event.
func (h *history) keepGeminiChat(input []part) {
	hasContext := len(input) > 0 && len(input[0].texts) > 0 && strings.HasPrefix(head(input[0].texts[0]), "<session_context>")
	isChat := h.get("role") == "main" || h.get("role") == "" && hasContext
	for _, item := range h.items {
		if item.event.Text != "" {
			if item.earlier = true; !isChat {
				item.event.Kind = ""
			}
		}
	}
}
