package transcript

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/producers/internal/chat"
	"github.com/chainwatch/chainwatch/producers/internal/convert"
	"github.com/chainwatch/chainwatch/producers/internal/jsonlist"
	"github.com/chainwatch/chainwatch/schemas"
)

// isMessages knows the message lists of model APIs and frameworks: a record is a message, or a whole conversation.
func isMessages(record gjson.Result, fields rawjson.Object) bool {
	fields = unboxed(fields)
	said := slices.ContainsFunc([]string{"content", "parts", "value", "tool_calls", "function_call", "message", "arguments"}, fields.Has)
	// Agents' own records have these types too.
	vague := !fields.Has("role") && slices.Contains([]string{"user", "assistant", "system"}, fields["type"].Str)
	return isMessage(fields) && said && !vague || conversation(record, fields).Exists()
}

func isMessage(fields rawjson.Object) bool {
	return roleOf(fields) != "" || fields["type"].Str == "function_call"
}

// roleOf returns system, user, assistant or tool, or nothing for any other role.
func roleOf(fields rawjson.Object) string {
	return chat.Role(cmp.Or(fields["role"].Str, fields["from"].Str, fields["type"].Str))
}

// unboxed returns the message that LangChain saves inside a record of its own.
func unboxed(fields rawjson.Object) rawjson.Object {
	for _, key := range []string{"data", "kwargs"} {
		if !fields.Has("content") && fields[key].Get("content").Exists() {
			inner := fields.Object(key)
			if !inner.Has("type") {
				inner["type"] = fields["type"]
			}
			return inner
		}
	}
	return fields
}

func conversation(record gjson.Result, fields rawjson.Object) gjson.Result {
	for _, list := range []gjson.Result{record, fields["messages"], fields["input"], fields["conversation"], fields["conversations"], fields["contents"], fields["history"]} {
		if list.IsArray() && isMessage(unboxed(rawjson.Members(list.Get("0")))) {
			return list
		}
	}
	return gjson.Result{}
}

type messages struct {
	*writer
	path    string
	records int
	// said is the text of the latest message, if that was the assistant's.
	said string
	// due counts the results that the model waits for.
	due int
	// begun says that the conversation has had a message that is not the system's.
	begun bool
}

func (*messages) flush() {}

func (c *messages) read(record gjson.Result, fields rawjson.Object) {
	c.records++
	list := conversation(record, fields)
	if !list.Exists() {
		c.message(record)
		return
	}
	name := c.path
	if c.records > 1 {
		name += "#" + strconv.Itoa(c.records)
	}
	c.base.Session = convert.Name(cmp.Or(fields["session_id"].String(), fields["conversation_id"].String(), name))
	c.open, c.uses, c.count, c.said, c.due, c.begun = nil, map[string]int{}, 0, "", 0, false
	c.definitions(fields["tools"])
	c.say(schemas.KindPrompt, "", "system", convert.Text(fields["system"])+fields["instructions"].Str)
	// A logged request may have its answer beside it.
	n := 0
	for _, list := range []gjson.Result{list, record.Get("choices.0.message"), fields["output"], record.Get("candidates.0.content")} {
		for message := range jsonlist.Items(list) {
			if jsonlist.HasMembers(message) {
				n++
				c.place = strconv.Itoa(c.records) + "." + strconv.Itoa(n)
				c.message(message)
			}
		}
	}
	c.unknownMembers(fields, func(key string, value gjson.Result) bool {
		return slices.Contains([]string{"response", "steps", "tool_calls", "toolCalls", "toolResults", "intermediate_steps"}, key) ||
			value.IsArray() && value.Raw != list.Raw && !slices.Contains([]string{"tools", "functions", "choices", "output", "candidates"}, key)
	})
}

// unknownMembers reports those of the chosen members that look like tool activity.
func (w *writer) unknownMembers(fields rawjson.Object, chosen func(key string, value gjson.Result) bool) {
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if chosen(key, fields[key]) {
			w.unknown("{" + rawjson.Quote(key) + ":" + fields[key].Raw + "}")
		}
	}
}

// definitions writes a request's tools in the form that MCP gives them.
func (w *writer) definitions(tools gjson.Result) {
	var list []string
	for fields := range jsonlist.Objects(tools) {
		if fields["function"].IsObject() {
			fields = fields.Object("function")
		}
		if name := fields["name"]; name.Str != "" {
			list = append(list, `{"name":`+name.Raw+`,"description":`+rawjson.Quote(fields["description"].Str)+
				`,"inputSchema":`+cmp.Or(fields["parameters"].Raw, fields["input_schema"].Raw, "{}")+"}")
		}
	}
	if e := w.base; len(list) > 0 {
		e.Kind, e.Tools = schemas.KindTools, json.RawMessage("["+strings.Join(list, ",")+"]")
		w.write(e, "", "")
	}
}

func (c *messages) message(record gjson.Result) {
	fields := unboxed(rawjson.Members(record))
	c.stamp(fields["timestamp"])
	role, content := roleOf(fields), contentOf(fields)
	before := len(c.events)
	switch {
	case role == "system" && c.begun && (c.due > 0 || chat.WordedAsResult(convert.Text(content))):
		c.say(schemas.KindPrompt, "", "agent", convert.Text(content))
	case role == "system":
		c.say(schemas.KindPrompt, "", "system", convert.Text(content))
	case role == "tool":
		c.toolMessage(fields, content)
	case role == "user":
		c.userMessage(content)
	case role == "assistant":
		c.due = 0
		c.assistantMessage(content)
	case c.item(fields):
	case fields.Has("role") && content.Exists():
		// Nobody knows who speaks in a role of another name.
		c.parts(content, nil)
		c.say(schemas.KindPrompt, "", "agent", convert.Text(content))
	case !fields.Has("tool_calls"):
		c.unknown(record.Raw)
	}
	if role != "tool" {
		c.attachedCalls(fields, content)
	}
	if role != "tool" && (role != "" || fields.Has("role") && content.Exists() || fields.Has("tool_calls")) {
		c.besideContent(fields, content, slices.ContainsFunc(c.events[before:], isToolEvent))
	}
	c.countDue(role, c.events[before:])
	if c.begun = c.begun || role != "system"; role != "assistant" {
		c.said = ""
	}
}

func isToolEvent(e schemas.Event) bool {
	return e.Kind == schemas.KindCall || e.Kind == schemas.KindResult
}

// countDue takes a message's events. A message of role user without calls or results is taken to stand for one result.
func (c *messages) countDue(role string, events []schemas.Event) {
	if role == "user" && !slices.ContainsFunc(events, isToolEvent) {
		c.due = max(0, c.due-1)
	}
	for _, e := range events {
		if e.Kind == schemas.KindCall && !asksUser(e) {
			c.due++
		} else if e.Kind == schemas.KindResult {
			c.due = max(0, c.due-1)
		}
	}
}

// besideContent reports tool activity in the members of a message that no reader takes.
// Frameworks repeat a call in their metadata, so that counts only where the message gave none.
func (c *messages) besideContent(fields rawjson.Object, content gjson.Result, gaveTools bool) {
	c.unknownMembers(fields, func(key string, value gjson.Result) bool {
		return slices.Contains([]string{"tool_call", "toolCall", "tool_use", "tool_uses", "function_calls", "tool_results", "toolResults", "tool_result"}, key) ||
			!gaveTools && value.Type == gjson.JSON && value.Raw != content.Raw
	})
}

// contentOf prefers parts, which hold all that a message's text does.
func contentOf(fields rawjson.Object) gjson.Result {
	for _, content := range []gjson.Result{fields["parts"], fields["message"].Get("content"), fields["content"], fields["value"], fields["text"], fields["message"]} {
		if content.Type != gjson.Null && content.Raw != "[]" {
			return content
		}
	}
	return fields["content"]
}

func (c *messages) toolMessage(fields rawjson.Object, content gjson.Result) {
	for part := range jsonlist.Objects(content) {
		if kind, _ := partKind(part); kind == resultPart {
			c.parts(content, nil)
			c.say(schemas.KindPrompt, "", "agent", convert.Text(content))
			return
		}
	}
	result := output(content)
	if !content.Exists() {
		result = output(firstOrOther(fields, "output", "result", "response", "tool_results"))
	}
	c.result(fields.First("tool_call_id", "toolCallId", "tool_use_id").String(), result, ending{failed: isError(fields)})
}

// attachedCalls writes the calls that stand beside a message's content. LangChain repeats there those within it.
func (c *messages) attachedCalls(fields rawjson.Object, content gjson.Result) {
	calls := fields.First("tool_calls", "toolCalls")
	if jsonlist.Len(calls) == 0 {
		calls = fields.First("additional_kwargs", "message").Get("tool_calls")
	}
	if calls.Str != "" {
		// Tables and their exports hold the list as text.
		var err error
		calls, err = convert.Parse([]byte(calls.Str))
		c.puzzled = c.puzzled || err != nil
	}
	within := map[string]bool{}
	for part := range jsonlist.Objects(content) {
		if kind, call := partKind(part); kind == callPart && idOf(call) != "" {
			within[idOf(call)] = true
		}
	}
	for outer := range jsonlist.Objects(calls, fields.First("function_call", "functionCall")) {
		if within[idOf(outer)] {
			continue
		}
		inner := outer
		for _, key := range []string{"function", "custom"} {
			if outer[key].IsObject() {
				inner = outer.Object(key)
			}
		}
		c.call(idOf(outer), "", cmp.Or(inner.First("name", "toolName", "tool").Str, outer["function"].Str), argsOf(inner))
		if result := outer.First("result", "output"); result.Exists() {
			c.result(c.latest(), output(result), ending{failed: isError(outer)})
		}
	}
	if !fields.Has("parts") {
		for invocation := range jsonlist.Objects(fields["toolInvocations"]) {
			c.invocation(invocation)
		}
	}
}
