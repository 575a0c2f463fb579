package proxy

import (
	"crypto/sha256"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/producers/internal/jsonlist"
	"github.com/chainwatch/chainwatch/schemas"
)

// fromServer reports what the server sent. It returns what to pass on in its place, or "" to pass it as it is.
func (t *tap) fromServer(conv conversation, text string) (replacement string) {
	defer t.survive()
	messages, batch := parse(text)
	texts := make([]string, len(messages))
	changed := false
	for i, m := range messages {
		texts[i] = m.text
		if other := t.serverMessage(conv, m); other != "" {
			texts[i], changed = other, true
		}
	}
	if !changed {
		return ""
	}
	return join(texts, batch)
}

func (t *tap) serverMessage(conv conversation, m message) (replacement string) {
	switch {
	case m.Has("result") || m.Has("error"):
		return t.response(conv, m)
	case m.method() == "notifications/tasks":
		var c *call
		t.locked(func() { c = t.tasks.get(m.params()["taskId"].Str) })
		return t.taskUpdate(c, m, m.params())
	default:
		t.reportAsk(conv, m.Object)
		return ""
	}
}

func (t *tap) response(conv conversation, m message) (replacement string) {
	result := m.Object.Object("result")
	var req *request
	t.locked(func() {
		learnName(&t.server, result.Object("serverInfo"), result.Object("_meta").Object(metaPrefix+"serverInfo"))
		req = t.requestFor(conv, m.id(), result)
		if text := result["instructions"].Str; text != "" && text != t.instructions && req.call == nil {
			t.instructions, t.instructionsSent = strings.Clone(text), false
		}
	})
	if req.hooked != nil && (!m.Has("result") || result["isError"].Bool()) {
		req.call = req.hooked
	}
	switch {
	case req.method == "tools/list" && result.Has("tools"):
		t.reportTools(req.conv, result.Raw("tools"), !req.unknown)
	case req.call == nil:
	case req.method == "tasks/cancel":
		if m.Has("result") {
			t.endWithout(req.call, "cancelled")
		}
	case !isCall(req.method) && req.method != "tasks/result":
		return t.taskUpdate(req.call, m, result)
	case t.deferred(req, result):
	default:
		if verdict := t.finish(req.call, m.Object); verdict.Block {
			return req.refusal("result", verdict.Reason)
		}
	}
	return ""
}

// requestFor finds the request that a response answers. The caller holds the lock.
func (t *tap) requestFor(conv conversation, id gjson.Result, result rawjson.Object) *request {
	if req := t.open.take(conv.key(id)); req != nil {
		return req
	}
	// The TypeScript SDK takes "1" as the answer to 1.
	if number, err := strconv.ParseFloat(strings.TrimSpace(id.Str), 64); err == nil {
		if req := t.open.take(conv.numberKey(number)); req != nil {
			return req
		}
	}
	// An answer to no known request may still reach the model, so it is judged by its shape.
	req := &request{unknown: true, conv: conv, id: id.Raw, wantsToolResult: result.Has("content"), modern: result.Has("resultType")}
	switch {
	case result.Has("tools"):
		req.method = "tools/list"
	case req.id != "" && !t.cfg.ToolsOnly && (result.Has("content") || result.Has("contents")):
		req.method, req.call = "tools/call", t.newCall(conv, "unknown")
	}
	return req
}

// deferred follows a result that is not final: a task, or a request for input.
func (t *tap) deferred(req *request, result rawjson.Object) bool {
	if jsonlist.Len(result["content"])+jsonlist.Len(result["contents"])+jsonlist.Len(result["messages"]) > 0 || result.Has("structuredContent") {
		return false // A client that knows neither form would show this to the model.
	}
	task := result.Object("task")
	switch result["resultType"].Str {
	case "input_required":
		t.locked(func() { t.paused.put(req.call.asked, req.call) })
		t.reportAsks(req.conv, result)
		return true
	case "task":
		task = result
	}
	if task.Has("taskId") {
		t.locked(func() { t.tasks.put(strings.Clone(task["taskId"].Str), req.call) })
	}
	return task.Has("taskId")
}

// taskUpdate reads a task's state, which holds the result once there is one.
func (t *tap) taskUpdate(c *call, m message, task rawjson.Object) (replacement string) {
	if c == nil {
		return ""
	}
	if task["status"].Str == "cancelled" {
		t.endWithout(c, "cancelled")
	}
	if !task.Has("result") && !task.Has("error") {
		return ""
	}
	verdict := t.finish(c, task)
	if !verdict.Block {
		return ""
	}
	key, instead := "result", toolError("result", verdict.Reason, true)
	if !task.Has(key) {
		key, instead = "error", `{"code":`+codeBlocked+`,"message":`+explain("result", verdict.Reason)+"}"
	}
	// Copies of the content go too, unless it is so short that they would be everywhere.
	content := task[key]
	if len(content.Raw) >= len(instead)/8 {
		return strings.ReplaceAll(m.text, content.Raw, instead)
	}
	at := content.Index - m.index
	return m.text[:at] + instead + m.text[at+len(content.Raw):]
}

// finish reports the result or the error in answer.
func (t *tap) finish(c *call, answer rawjson.Object) schemas.Verdict {
	content, cut := withoutMedia(answer["result"])
	failed := answer.Object("result")["isError"].Bool()
	if !answer.Has("result") {
		content, failed = answer["error"].Raw, true
	}
	raw := json.RawMessage(content)
	sum := sha256.Sum256(raw)
	var event schemas.Event
	var verdict schemas.Verdict
	t.locked(func() {
		if verdict = c.verdict; sum != c.last {
			event = c.nextResult()
		}
	})
	if event.Kind == "" {
		return verdict
	}
	event.Result, event.IsError, event.Truncated = raw, failed, cut
	verdict = t.check(event)
	t.locked(func() { c.last, c.verdict = sum, verdict })
	return verdict
}

// reportTools repeats the instructions only with a list that was asked for, or a server could multiply them at will.
func (t *tap) reportTools(conv conversation, tools json.RawMessage, asked bool) {
	var event schemas.Event
	t.locked(func() {
		event = t.event(conv, schemas.KindTools)
		if event.Tools = tools; asked || !t.instructionsSent {
			event.Instructions, t.instructionsSent = t.instructions, true
		}
	})
	t.emit(event)
}

// reportInstructions covers a client that calls from a cached tool list.
func (t *tap) reportInstructions(conv conversation) {
	var unsent bool
	t.locked(func() { unsent = t.instructions != "" && !t.instructionsSent })
	if unsent {
		t.reportTools(conv, json.RawMessage("[]"), false)
	}
}

func (t *tap) reportAsks(conv conversation, result rawjson.Object) {
	result["inputRequests"].ForEach(func(_, ask gjson.Result) bool {
		t.reportAsk(conv, rawjson.Members(ask))
		return true
	})
}

// reportAsk records a server's question to the model or the user, as a prompt without the user's authority.
func (t *tap) reportAsk(conv conversation, ask rawjson.Object) {
	method := ask["method"].Str
	if method != "sampling/createMessage" && method != "elicitation/create" {
		return
	}
	var lines []string
	rawjson.MapStrings(ask["params"].Raw, func(key, value string) string {
		switch key {
		case `"text"`, `"systemPrompt"`, `"message"`, `"url"`, `"description"`:
			lines = append(lines, gjson.Parse(value).Str)
		}
		return ""
	})
	var event schemas.Event
	t.locked(func() { event = t.event(conv, schemas.KindPrompt) })
	event.Origin, event.Tool, event.Text = "agent", method, strings.Join(lines, "\n")
	t.emit(event)
}
