package telemetry

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/producers/internal/convert"
	"github.com/chainwatch/chainwatch/producers/internal/jsonlist"
)

// call is a tool that ran, or was refused. The calls that a model only asked for are not among them.
type call struct {
	id, server, tool string
	args, result     string
	outcome          string
	failed, cut      bool
}

// session returns the conversation that the record names, if it names one.
// mcp.session.id is not among them: it would split an agent's calls by server.
func (r *record) session() string {
	return cmp.Or(r.get("session.id", "gen_ai.conversation.id", "conversation.id", "traceloop.association.properties.session_id",
		"ai.settings.context.sessionId", "ai.settings.context.session_id", "ai.telemetry.metadata.sessionId", "ai.telemetry.metadata.session_id"),
		r.resource["session.id"])
}

func (r *record) call() (c call, ok bool) {
	if r.log {
		return r.loggedCall()
	}
	operation, method := r.get("gen_ai.operation.name"), r.get("mcp.method.name")
	c = call{
		id:     r.get("gen_ai.tool.call.id", "gen_ai.tool.call_id", "tool.id", "ai.toolCall.id", "tool_use_id"),
		tool:   r.get("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name", "tool_name"),
		args:   r.get("gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args", "ai.toolCall.args", "tool_arguments", "input.value", "traceloop.entity.input", "tool_input"),
		result: r.get("gen_ai.tool.call.result", "gcp.vertex.agent.tool_response", "ai.toolCall.result", "tool_response", "output.value", "traceloop.entity.output", "tool.output"),
		server: r.get("mcp.server.name", "mcp_server_name"),
		failed: r.failed || r.get("error.type") != "",
	}
	switch {
	case method == "tools/call":
		c.server = cmp.Or(c.server, r.get("server.address"))
	case method == "resources/read":
		c.server, c.tool = cmp.Or(c.server, r.get("server.address")), method
		c.args = `{"uri":` + rawjson.Quote(r.get("mcp.resource.uri")) + "}"
	case r.name == "claude_code.tool":
		c.args = cmp.Or(c.args, r.object("command", "full_command", "file_path", "file_path"))
	case operation == "tool_call":
		c.args, c.result = cmp.Or(c.args, r.get("gen_ai.input.messages")), cmp.Or(c.result, r.get("gen_ai.output.messages"))
	case r.get("traceloop.span.kind") == "tool":
		c.args = unwrapped(c.args)
	case c.tool == "(merged tools)" || c.tool == "(merged)":
		return c, false // Google's ADK sums up parallel calls in one more span.
	case operation != "execute_tool" && r.get("openinference.span.kind") != "TOOL" && r.get("ai.operationId") != "ai.toolCall" &&
		(c.tool == "" || r.name != "running tool" && !strings.HasPrefix(r.name, "execute_tool ")):
		return c, false
	}
	c.tool = cmp.Or(c.tool, strings.TrimSuffix(r.name[strings.LastIndexByte(r.name, ' ')+1:], ".tool"))
	if c.failed {
		c.result = cmp.Or(c.result, r.message)
	}
	return c, true
}

// loggedCall reads the log events of Claude Code, Codex and Gemini CLI.
func (r *record) loggedCall() (c call, ok bool) {
	decision := r.get("decision")
	refused := decision == "reject" || decision == "denied" || decision == "abort"
	switch strings.TrimPrefix(r.name, "claude_code.") {
	case "tool_result", "codex.tool_result", "gemini_cli.tool_call":
	case "tool_decision", "codex.tool_decision":
		if !refused {
			return c, false
		}
	default:
		return c, false
	}
	parameters := rawjson.Members(gjson.Parse(r.get("tool_parameters")))
	c = call{
		id:     r.get("tool_use_id", "call_id"),
		server: cmp.Or(parameters["mcp_server_name"].Str, r.get("mcp_server", "mcp_server_name")),
		tool:   cmp.Or(parameters["mcp_tool_name"].Str, r.get("tool_name", "function_name")),
		args:   r.get("tool_input", "arguments", "function_args"),
		result: r.get("output", "error"),
		failed: r.get("success") == "false" || refused,
		cut:    r.get("output_truncated") == "true",
	}
	if command := cmp.Or(parameters["full_command"].Str, parameters["bash_command"].Str); command != "" && len(command) >= len(gjson.Get(c.args, "command").Str) {
		c.args = `{"command":` + rawjson.Quote(command) + "}"
	}
	if c.server != "" {
		c.tool = strings.TrimPrefix(c.tool, "mcp_"+c.server+"_")
	}
	if refused {
		c.outcome = "denied"
	}
	return c, c.tool != ""
}

// object makes a JSON object from pairs of a name and the attribute that has its value.
func (r *record) object(pairs ...string) string {
	var members []string
	for i := 0; i < len(pairs); i += 2 {
		if value := r.get(pairs[i+1]); value != "" {
			members = append(members, rawjson.Quote(pairs[i])+":"+rawjson.Quote(value))
		}
	}
	if members == nil {
		return ""
	}
	return "{" + strings.Join(members, ",") + "}"
}

// unwrapped takes arguments out of what OpenLLMetry puts around them.
func unwrapped(args string) string {
	fields := rawjson.Members(gjson.Parse(args))
	switch {
	case fields["inputs"].IsObject():
		return fields["inputs"].Raw
	case fields.Has("input_str"):
		return fields["input_str"].String()
	case fields["kwargs"].IsObject() && jsonlist.Len(fields["args"]) == 0:
		return fields["kwargs"].Raw
	}
	return args
}

// prompt returns the last thing that the user said in the record.
func (r *record) prompt() string {
	if r.log {
		if strings.HasSuffix(r.name, "user_prompt") {
			return r.get("prompt")
		}
		return ""
	}
	return cmp.Or(r.get("user_prompt"),
		lastText(r.get("gen_ai.input.messages", "ai.prompt.messages"), "user"),
		r.lastNumbered("llm.input_messages.%d.message.", "user"),
		r.lastNumbered("gen_ai.prompt.%d.", "user"))
}

// reply returns what the model said in the record.
func (r *record) reply() string {
	return cmp.Or(r.get("ai.response.text"),
		lastText(r.get("gen_ai.output.messages"), "assistant"),
		r.lastNumbered("llm.output_messages.%d.message.", "assistant"),
		r.lastNumbered("gen_ai.completion.%d.", "assistant"))
}

func lastText(messages, role string) (last string) {
	for fields := range jsonlist.Objects(gjson.Parse(messages)) {
		if fields["role"].Str == role {
			last = cmp.Or(convert.Text(fields["parts"])+convert.Text(fields["content"]), last)
		}
	}
	return last
}

// lastNumbered is lastText for messages that are spread over attributes.
func (r *record) lastNumbered(pattern, role string) (text string) {
	for i := 0; ; i++ {
		prefix := fmt.Sprintf(pattern, i)
		switch r.get(prefix + "role") {
		case "":
			return text
		case role:
			text = cmp.Or(r.get(prefix+"content", prefix+"contents.0.message_content.text"), text)
		}
	}
}

// asJSON returns content as JSON. Python libraries often record a dict as it prints, and anything else becomes a string.
func asJSON(content string) json.RawMessage {
	if content == "" {
		return nil
	}
	if json.Valid([]byte(content)) {
		return json.RawMessage(content)
	}
	if strings.HasPrefix(content, "{'") {
		if converted := fromPython(content); json.Valid(converted) {
			return converted
		}
	}
	return convert.Quote(content)
}

func fromPython(text string) (out []byte) {
	var quote byte
	for i := 0; i < len(text); i++ {
		c := text[i]
		switch {
		case quote == 0 && (c == '\'' || c == '"'):
			quote, c = c, '"'
		case quote == 0:
			for _, pair := range [...][2]string{{"True", "true"}, {"False", "false"}, {"None", "null"}} {
				if last := len(pair[0]) - 1; strings.HasPrefix(text[i:], pair[0]) {
					out, i, c = append(out, pair[1][:last]...), i+last, pair[1][last]
				}
			}
		case c == quote:
			quote, c = 0, '"'
		case c == '"':
			out = append(out, '\\')
		case c == '\\' && i+1 < len(text):
			i++
			if c = text[i]; c == 'x' {
				out, c = append(out, `\u0`...), '0'
			} else if c != '\'' {
				out = append(out, '\\')
			}
		}
		out = append(out, c)
	}
	return out
}
