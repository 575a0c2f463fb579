package telemetry

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/eventfile"
	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/producers/internal/chat"
	"github.com/chainwatch/chainwatch/producers/internal/convert"
	"github.com/chainwatch/chainwatch/producers/internal/jsonlist"
	"github.com/chainwatch/chainwatch/schemas"
)

// part is a user's message, the model's text, a call that it asked for, or a call's result.
type part struct {
	kind  schemas.Kind
	texts []string
	call  *call
}

// messages is a list of a model's messages, whichever convention it came in.
type messages struct {
	parts []part
	// trouble is the shape of some tool activity in the list that could not be read.
	trouble string
	cut     bool
}

// input returns what the record says that a model was sent.
func (r *record) input() (m messages) {
	switch {
	case r.name == "gemini_cli.api_request":
		m.readJSON(r.get("request_text"), "")
	case r.log && r.fromGemini(): // Its other events repeat that one.
	case r.get("gen_ai.input.messages", "ai.prompt.messages") != "":
		m.readJSON(r.get("gen_ai.input.messages", "ai.prompt.messages"), "")
	case r.is("langfuse.observation.type", "generation"):
		m.readJSON(r.get("langfuse.observation.input"), "user")
	case r.is("langfuse.observation.type", "agent"):
		m.readJSON(soleText(unwrapped(r.get("langfuse.observation.input"))), "user")
	}
	if m.parts == nil {
		m.readNumbered(r, "llm.input_messages.", "gen_ai.prompt.")
	}
	return m
}

// output returns what the record says that a model answered.
func (r *record) output() (m messages) {
	switch {
	case r.log && r.fromGemini():
	case r.get("ai.response.text") != "":
		m.say("assistant", r.get("ai.response.text"))
	case r.get("gen_ai.output.messages") != "":
		m.readJSON(r.get("gen_ai.output.messages"), "")
	case r.is("langfuse.observation.type", "generation"), r.is("langfuse.observation.type", "agent"):
		m.readJSON(r.get("langfuse.observation.output"), "assistant")
	}
	if m.parts == nil {
		m.readNumbered(r, "llm.output_messages.", "gen_ai.completion.")
	}
	return m
}

// soleText returns the value of an object with one member, such as {"question": …}, and anything else as it is.
func soleText(content string) string {
	if fields := rawjson.Members(gjson.Parse(content)); len(fields) == 1 {
		for _, value := range fields {
			return value.Raw
		}
	}
	return content
}

// readJSON reads a message, a list of them or a request that holds one. Plain text has the given role.
// Of a list that was cut short, it reads the messages that are whole.
func (m *messages) readJSON(content, plainRole string) {
	finite, _ := rawjson.Finite(content)
	list := gjson.Parse(finite)
	if !gjson.Valid(finite) {
		if start := strings.TrimLeft(content, "[ \r\n\t"); !strings.HasPrefix(start, "{") {
			m.say(plainRole, content)
			return
		} else if strings.HasPrefix(start, "{'") {
			list = gjson.ParseBytes(fromPython(content))
		}
		m.cut = !gjson.Valid(list.Raw)
	}
	if fields := rawjson.Members(list); !fields.Has("role") && !fields.Has("type") {
		if inner := fields.First("messages", "input", "contents"); inner.Exists() {
			list = inner
		}
	}
	if list.Type == gjson.String {
		m.say(plainRole, list.Str)
		return
	}
	for message := range jsonlist.Items(list) {
		if jsonlist.HasMembers(message) && (!m.cut || gjson.Valid(message.Raw)) {
			m.readMessage(rawjson.Members(message))
		}
	}
}

func (m *messages) readMessage(message rawjson.Object) {
	role := chat.Role(message.First("role", "type").Str)
	if !message.Has("role") && !strings.EqualFold(message["type"].Str, "tool") && m.readTool(message) {
		return
	}
	var texts []string
	before := len(m.parts)
	for _, content := range [...]gjson.Result{message["parts"], message["content"]} {
		for block := range jsonlist.Items(content) {
			if !jsonlist.HasMembers(block) || !m.readTool(rawjson.Members(block)) {
				texts = append(texts, convert.Texts(block)...)
				m.passOver(block)
			}
		}
	}
	switch {
	case role != "tool":
		m.say(role, texts...)
	case len(m.parts) == before:
		m.add(schemas.KindResult, call{
			id: message.First("tool_call_id", "id").String(), tool: message["name"].Str,
			result: cmp.Or(strings.Join(texts, "\n"), content(message["content"])),
		})
	}
	for asked := range jsonlist.Objects(message.First("tool_calls", "toolCalls"), message["function_call"]) {
		m.ask(asked)
	}
	if !slices.ContainsFunc(m.parts[before:], func(p part) bool { return p.call != nil }) {
		for key, value := range message {
			if key != "parts" && key != "content" {
				m.passOver(value)
			}
		}
	}
	if len(m.parts) == before && strings.HasPrefix(message["id"].Str, "fc_") {
		// LiteLLM keeps no more than this of a call to the Responses API.
		m.parts, m.trouble = append(m.parts, part{kind: schemas.KindReply}), "a call of which a list of messages keeps only the id"
	}
}

// passOver notes a list or an object that is not read, if it looks like tool activity.
func (m *messages) passOver(value gjson.Result) {
	if value.Type == gjson.JSON && eventfile.ToolLike(value.Raw) {
		m.trouble = unknownBlock
	}
}

const unknownBlock = "a message with an unknown sort of tool block"

// readTool reads a block that is a call or a result, and reports whether it is about a tool.
func (m *messages) readTool(block rawjson.Object) bool {
	kind := letters(strings.ToLower(block["type"].Str))
	switch {
	case block["functionCall"].IsObject():
		m.ask(block.Object("functionCall"))
	case block["toolUse"].IsObject():
		m.ask(block.Object("toolUse"))
	case block["toolResult"].IsObject():
		answer := block.Object("toolResult")
		m.add(schemas.KindResult, call{id: answer["toolUseId"].String(), result: content(answer["content"]), failed: answer["status"].Str == "error"})
	case block["functionResponse"].IsObject():
		answer := block.Object("functionResponse")
		c := call{id: answer["id"].String(), tool: answer["name"].Str, result: geminiResult(answer["response"]), failed: answer.Object("response").Has("error")}
		c.geminiEnding("")
		m.add(schemas.KindResult, c)
	case !strings.Contains(kind, "tool") && !strings.Contains(kind, "function"):
		return false
	case strings.HasSuffix(kind, "call") || strings.HasSuffix(kind, "use"):
		m.ask(block)
	case strings.HasSuffix(kind, "result") || strings.HasSuffix(kind, "response") || strings.HasSuffix(kind, "output"):
		m.add(schemas.KindResult, call{
			id: block.First("call_id", "tool_use_id", "tool_call_id", "toolCallId", "id").String(), tool: block.First("name", "toolName").Str,
			result: content(block.First("response", "result", "output", "content")), failed: block.First("is_error", "isError").Bool(),
		})
	case block.First("arguments", "args", "input", "result", "output").Exists():
		m.trouble = unknownBlock
	}
	return true
}

func (m *messages) ask(asked rawjson.Object) {
	id := asked.First("call_id", "toolCallId", "toolUseId", "id").String()
	if inner := asked.First("function", "custom"); inner.IsObject() {
		asked = rawjson.Members(inner)
	}
	m.add(schemas.KindCall, call{
		id: id, server: asked["server_name"].Str, tool: asked.First("name", "toolName").Str, args: asked.First("arguments", "args", "input").String(),
	})
}

func (m *messages) add(kind schemas.Kind, c call) {
	m.parts = append(m.parts, part{kind: kind, call: &c})
}

// say leaves out the system's messages, which grant nothing to any one call.
func (m *messages) say(role string, texts ...string) {
	texts = slices.DeleteFunc(texts, func(text string) bool { return strings.TrimSpace(text) == "" })
	switch {
	case len(texts) == 0:
	case role == "user":
		m.parts = append(m.parts, part{kind: schemas.KindPrompt, texts: texts})
	case role == "assistant":
		m.parts = append(m.parts, part{kind: schemas.KindReply, texts: texts})
	}
}

// content returns a result as the model read it, if that is only text, and otherwise as JSON.
func content(value gjson.Result) string {
	if !value.IsArray() {
		return value.String()
	}
	for block := range jsonlist.Items(value) {
		if !jsonlist.HasMembers(block) || !strings.HasSuffix(block.Get("type").Str, "text") {
			return value.Raw
		}
	}
	return convert.Text(value)
}

// readNumbered reads messages that are spread over attributes, as PREFIX.N.role. The numbers may start anywhere.
func (m *messages) readNumbered(r *record, prefixes ...string) {
	for _, prefix := range prefixes {
		for _, message := range numbered(r.attributes, prefix, "message.") {
			role, texts := chat.Role(message["role"]), []string{message["content"]}
			for _, block := range numbered(message, "contents.", "message_content.") {
				texts = append(texts, block["text"])
			}
			// OpenInference gives Anthropic's results the role user.
			if id := message["tool_call_id"]; id != "" || role == "tool" {
				m.add(schemas.KindResult, call{id: id, tool: message["name"], result: strings.TrimSpace(strings.Join(texts, "\n"))})
			} else if strings.HasPrefix(texts[0], `[{"`) && gjson.Get(texts[0], "0.type").Exists() {
				m.readMessage(rawjson.Object{"role": gjson.Parse(rawjson.Quote(role)), "content": gjson.Parse(texts[0])})
			} else {
				m.say(role, texts...)
			}
			for _, asked := range numbered(message, "tool_calls.", "tool_call.") {
				m.add(schemas.KindCall, call{id: asked["id"], tool: cmp.Or(asked["function.name"], asked["name"]), args: cmp.Or(asked["function.arguments"], asked["arguments"])})
			}
		}
		if m.parts != nil {
			return
		}
	}
}

// numbered groups the values of the keys PREFIX.N.[INFIX.]REST by N, in order.
func numbered(values map[string]string, prefix, infix string) (list []map[string]string) {
	groups := map[int]map[string]string{}
	for key, value := range values {
		rest, ok := strings.CutPrefix(key, prefix)
		if !ok || hidden(value) {
			continue
		}
		number, rest, _ := strings.Cut(rest, ".")
		if n, err := strconv.Atoi(number); err == nil {
			if groups[n] == nil {
				groups[n] = map[string]string{}
			}
			groups[n][strings.TrimPrefix(rest, infix)] = value
		}
	}
	for _, n := range slices.Sorted(maps.Keys(groups)) {
		list = append(list, groups[n])
	}
	return list
}
