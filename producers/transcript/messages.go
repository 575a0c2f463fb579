package transcript

import (
	"cmp"
	"encoding/json"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/producers/internal/convert"
	"github.com/chainwatch/chainwatch/producers/internal/jsonlist"
	"github.com/chainwatch/chainwatch/schemas"
)

// isMessages knows the message lists of OpenAI's and Anthropic's APIs: a record is a message, or a whole conversation.
func isMessages(record gjson.Result, fields rawjson.Object) bool {
	said := fields.Has("content") || fields.Has("tool_calls") || fields.Has("function_call") || fields.Has("message") || fields.Has("arguments")
	return isMessage(fields) && said || conversation(record, fields).Exists()
}

func isMessage(fields rawjson.Object) bool {
	return slices.Contains([]string{"system", "developer", "user", "assistant", "tool", "function"}, fields["role"].Str) ||
		fields["type"].Str == "function_call"
}

func conversation(record gjson.Result, fields rawjson.Object) gjson.Result {
	for _, list := range []gjson.Result{record, fields["messages"], fields["input"], fields["conversation"]} {
		if list.IsArray() && isMessage(rawjson.Members(list.Get("0"))) {
			return list
		}
	}
	return gjson.Result{}
}

type messages struct {
	*writer
	path    string
	records int
}

func (*messages) flush() {}

func (c *messages) read(record gjson.Result, fields rawjson.Object) {
	c.records++
	list := conversation(record, fields)
	if !list.Exists() {
		c.message(fields)
		return
	}
	name := c.path
	if c.records > 1 {
		name += "#" + strconv.Itoa(c.records)
	}
	c.base.Session = convert.Name(cmp.Or(fields["session_id"].String(), fields["conversation_id"].String(), name))
	c.open, c.uses, c.count = nil, map[string]int{}, 0
	c.definitions(fields["tools"])
	c.say(schemas.KindPrompt, "", "system", convert.Text(fields["system"])+fields["instructions"].Str)
	// A logged request may have its answer beside it.
	for message := range jsonlist.Objects(list, record.Get("choices.0.message"), fields["output"]) {
		c.message(message)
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

func (w *writer) message(fields rawjson.Object) {
	w.stamp(fields["timestamp"])
	content := fields["content"]
	if fields["message"].IsObject() {
		content = fields.Object("message")["content"]
	}
	switch role := fields["role"].Str; role {
	case "system", "developer":
		w.say(schemas.KindPrompt, "", "system", convert.Text(content))
	case "tool", "function":
		w.result(fields["tool_call_id"].String(), output(content), ending{failed: fields["is_error"].Bool() || fields["status"].Str == "error"})
	case "user", "assistant":
		w.content("", role, "", content, nil)
		for outer := range jsonlist.Objects(fields["tool_calls"], fields["function_call"]) {
			inner := outer
			for _, key := range []string{"function", "custom"} {
				if outer[key].IsObject() {
					inner = outer.Object(key)
				}
			}
			w.call(outer["id"].String(), "", cmp.Or(inner["name"].Str, outer["function"].Str), firstRaw(inner, "arguments", "args", "input"))
		}
	default:
		w.item(fields)
	}
}

// placed yields the objects of a message's list, each with its own place.
func (w *writer) placed(message string, list gjson.Result) iter.Seq[rawjson.Object] {
	return func(yield func(rawjson.Object) bool) {
		n := 0
		for fields := range jsonlist.Objects(list) {
			n++
			if w.place = message + "/" + strconv.Itoa(n); !yield(fields) {
				return
			}
		}
	}
}

// content writes a message of the user or the assistant, whose blocks may hold calls and results.
// record is Claude Code's record around the message, if there is one.
func (w *writer) content(id, role, origin string, content gjson.Result, record rawjson.Object) {
	if role == "assistant" {
		w.say(schemas.KindReply, id, "", convert.Text(content))
	}
	for fields := range w.placed(w.place, content) {
		switch kind := fields["type"].Str; {
		case strings.HasSuffix(kind, "tool_use"):
			w.call(fields["id"].String(), fields["server_name"].Str, fields["name"].Str, fields.Raw("input"))
		case strings.HasSuffix(kind, "tool_result"):
			w.result(fields["tool_use_id"].String(), output(fields["content"]), claudeEnding(fields, record))
		}
	}
	if role == "user" {
		w.prompts(id, origin, content)
	}
}

// item writes a call or a result of OpenAI's Responses API, which Codex also records.
func (w *writer) item(fields rawjson.Object) {
	id := cmp.Or(fields["call_id"].String(), fields["id"].String())
	switch fields["type"].Str {
	case "function_call", "custom_tool_call":
		server, tool := toolOf(fields)
		w.call(id, server, tool, firstRaw(fields, "arguments", "input"))
	case "local_shell_call":
		w.call(id, "", "shell", fields.Raw("action"))
	case "web_search_call":
		w.call(id, "", "web_search", fields.Raw("action"))
	case "mcp_call":
		w.call(id, fields["server_label"].Str, fields["name"].Str, fields.Raw("arguments"))
		w.result(id, firstRaw(fields, "output", "error"), ending{failed: fields.Has("error")})
	case "function_call_output", "custom_tool_call_output", "local_shell_call_output":
		w.result(id, output(fields["output"]), codexEnding(convert.Text(fields["output"])))
	}
}

// toolOf splits the name of a function call, where it is that of an MCP tool.
func toolOf(call rawjson.Object) (server, tool string) {
	if server, ok := strings.CutPrefix(call["namespace"].Str, "mcp__"); ok {
		return strings.TrimSuffix(server, "__"), call["name"].Str
	}
	if name, ok := strings.CutPrefix(call["name"].Str, "mcp__"); ok && strings.Contains(name, "__") {
		server, tool, _ = strings.Cut(name, "__")
		return server, tool
	}
	return "", call["name"].Str
}

func firstRaw(fields rawjson.Object, keys ...string) json.RawMessage {
	for _, key := range keys {
		if fields.Has(key) {
			return fields.Raw(key)
		}
	}
	return nil
}
