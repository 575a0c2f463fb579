package proxy

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/schemas"
)

// request is a client's request that waits for its answer.
type request struct {
	conv   conversation
	id     string
	method string
	// modern marks revision 2026-07-28 or later.
	modern          bool
	wantsToolResult bool
	// unknown marks the stand-in for a request that was never seen.
	unknown bool
	// call is the logical call that the request starts, resumes or polls.
	call *call
	// hooked is the call where hooks report it, and the client says under which ids.
	hooked *call
}

// call is one logical call, which may span several requests.
type call struct {
	// event has no content: it is the pattern for the call's results.
	event schemas.Event
	// asked identifies the method and arguments, which a resumed call repeats.
	asked   string
	results int
	// last and verdict are of the latest result, which a polled task repeats.
	last    [sha256.Size]byte
	verdict schemas.Verdict
}

// fromClient reports what the client sent. If it must not reach the server,
// blocked is set and answer holds what to tell the client, if anything.
func (t *tap) fromClient(conv conversation, text string) (answer string, blocked bool) {
	defer t.survive()
	messages, batch := parse(text)
	requests := make([]*request, len(messages))
	var reason string
	for i, m := range messages {
		var verdict schemas.Verdict
		if requests[i], verdict = t.clientMessage(conv, m); verdict.Block {
			blocked, reason = true, verdict.Reason
		}
	}
	if !blocked {
		return "", false
	}
	// Every request of a batch needs an answer, so all are refused together.
	var answers []string
	for i, req := range requests {
		if req == nil {
			continue
		}
		t.locked(func() { t.open.take(conv.key(messages[i].id())) })
		t.endWithout(req.call, "blocked")
		if req.id != "" {
			answers = append(answers, req.refusal("call", reason))
		}
	}
	return join(answers, batch), true
}

func (t *tap) clientMessage(conv conversation, m message) (*request, schemas.Verdict) {
	method, params := m.method(), m.params()
	if method == "notifications/cancelled" {
		var req *request
		// The request stays open, because its answer may come anyway.
		t.locked(func() { req = t.open.get(conv.key(params["requestId"])) })
		if req != nil && isCall(req.method) {
			t.endWithout(req.call, "cancelled")
		}
	}
	if method == "" || !m.Has("id") && !isCall(method) {
		return nil, schemas.Verdict{}
	}
	meta := params.Object("_meta")
	req := &request{
		conv: conv, id: strings.Clone(m.id().Raw), method: strings.Clone(method),
		modern:          meta.Has(metaPrefix + "protocolVersion"),
		wantsToolResult: method == "tools/call" && !params.Has("task") || method == "tasks/result",
	}
	var begun bool
	t.locked(func() {
		learnName(&t.agent, params.Object("clientInfo"), meta.Object(metaPrefix+"clientInfo"))
		if isCall(method) && !t.cfg.ToolsOnly {
			req.call, begun = t.callFor(conv, req.method, params)
		} else if method == "tools/call" {
			req.hooked = t.hookedCall(conv, params, meta)
		} else if strings.HasPrefix(method, "tasks/") {
			req.call = t.tasks.get(params["taskId"].Str)
		}
		t.open.put(conv.key(m.id()), req)
	})
	if isCall(method) {
		t.reportInstructions(conv)
	}
	if !begun {
		return req, schemas.Verdict{}
	}
	event := req.call.event
	event.ID, event.Args = "call:"+event.CallID, arguments(method, params)
	return req, t.check(event)
}

// isCall reports whether a method brings a server's content to the model.
func isCall(method string) bool {
	return method == "tools/call" || method == "resources/read" || method == "prompts/get"
}

func arguments(method string, params rawjson.Object) json.RawMessage {
	args := params.Raw("arguments")
	if args == nil {
		args = json.RawMessage("{}")
	}
	switch method {
	case "resources/read":
		return json.RawMessage(`{"uri":` + rawjson.Quote(params["uri"].Str) + "}")
	case "prompts/get":
		return json.RawMessage(`{"name":` + rawjson.Quote(params["name"].Str) + `,"arguments":` + string(args) + "}")
	}
	return args
}

// callFor begins a call, or finds the one that the request resumes. The caller holds the lock.
func (t *tap) callFor(conv conversation, method string, params rawjson.Object) (c *call, begun bool) {
	tool := method
	if method == "tools/call" {
		tool = strings.Clone(params["name"].Str)
	}
	sum := sha256.Sum256(arguments(method, params))
	asked := conv.session + "\x00" + tool + "\x00" + string(sum[:])
	if params.Has("requestState") || params.Has("inputResponses") {
		if paused := t.paused.take(asked); paused != nil {
			return paused, false
		}
	}
	c = t.newCall(conv, tool)
	c.asked = asked
	return c, true
}

// hookedCall is for Codex, which fires no hook for a result that is an error. The caller holds the lock.
func (t *tap) hookedCall(conv conversation, params, meta rawjson.Object) *call {
	event := t.event(conv, schemas.KindCall)
	event.Session, event.CallID = strings.Clone(meta.Object("x-codex-turn-metadata")["session_id"].Str), strings.Clone(meta["callId"].Str)
	if event.Session == "" || event.CallID == "" {
		return nil
	}
	event.Agent, event.Tool = "codex", strings.Clone(params["name"].Str)
	return &call{event: event}
}

func (t *tap) newCall(conv conversation, tool string) *call {
	t.calls++
	event := t.event(conv, schemas.KindCall)
	event.CallID, event.Tool = fmt.Sprintf("%s-%d", t.prefix, t.calls), tool
	return &call{event: event}
}

// nextResult begins a result event. A call has a second when an answer follows its cancellation.
func (c *call) nextResult() schemas.Event {
	event := c.event
	event.Kind, event.ID = schemas.KindResult, "result:"+event.CallID
	if c.results++; c.results > 1 {
		event.ID += fmt.Sprintf(":%d", c.results)
	}
	return event
}

// endWithout records why a call has no result, unless it has one.
func (t *tap) endWithout(c *call, outcome string) {
	if c == nil {
		return
	}
	var event schemas.Event
	t.locked(func() {
		if c.results == 0 {
			event = c.nextResult()
		}
	})
	if event.Kind != "" {
		event.IsError, event.Outcome = true, outcome
		t.emit(event)
	}
}

// abandon ends the open calls of a conversation that is over.
func (t *tap) abandon(conv conversation) {
	var calls []*call
	t.locked(func() {
		for _, requests := range []map[string]*request{t.open.old, t.open.young} {
			for key, req := range requests {
				if req.conv.id != conv.id {
					continue
				}
				delete(requests, key)
				if isCall(req.method) {
					calls = append(calls, req.call)
				}
			}
		}
	})
	for _, c := range calls {
		t.endWithout(c, "cancelled")
	}
}

// learnName takes the name from whichever clientInfo or serverInfo has one.
func learnName(name *string, infos ...rawjson.Object) {
	for _, info := range infos {
		if given := info["name"].Str; given != "" && len(given) <= 200 {
			*name = strings.Clone(given)
		}
	}
}
