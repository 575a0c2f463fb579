package telemetry

import (
	"cmp"
	"maps"
	"slices"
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
	// twin marks a call that is both a span and a log event, which share no id.
	twin bool
	// partial says that the agent's other signal may have more of the call.
	partial bool
}

// session returns the conversation that the record names, if it names one.
// mcp.session.id is not among them: it would split an agent's calls by server.
func (r *record) session() string {
	return cmp.Or(r.get("session.id", "gen_ai.conversation.id", "conversation.id", "langfuse.session.id", "traceloop.association.properties.session_id",
		"ai.settings.context.sessionId", "ai.settings.context.session_id", "ai.telemetry.metadata.sessionId", "ai.telemetry.metadata.session_id"),
		r.resource["session.id"])
}

func (r *record) user() string {
	return r.get("user.email", "user.id", "enduser.id", "langfuse.user.id", "metadata.user_api_key_end_user_id", "llm.user",
		"metadata.user_api_key_user_email", "metadata.user_api_key_alias", "metadata.user_api_key_user_id")
}

// kind returns what a library calls this sort of span, folded.
func (r *record) kind() string {
	return folded(r.get("openinference.span.kind", "langfuse.observation.type", "traceloop.span.kind"))
}

func (r *record) call() (c call, ok bool) {
	if r.log {
		return r.loggedCall()
	}
	operation, method := r.get("gen_ai.operation.name"), r.get("mcp.method.name")
	c = call{
		id:   r.get("gen_ai.tool.call.id", "gen_ai.tool.call_id", "tool.id", "ai.toolCall.id", "tool_use_id"),
		tool: r.get("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name", "tool_name"),
		args: r.get("gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args", "ai.toolCall.args", "tool_arguments", "input.value",
			"traceloop.entity.input", "langfuse.observation.input", "tool_input"),
		result: r.get("gen_ai.tool.call.result", "gcp.vertex.agent.tool_response", "ai.toolCall.result", "tool_response", "output.value",
			"traceloop.entity.output", "langfuse.observation.output", "tool.output"),
		server: r.get("mcp.server.name", "anthropic.mcp.server.name", "mcp_server_name"),
		failed: r.failed || r.get("error.type") != "" || r.is("langfuse.observation.level", "error"),
	}
	switch {
	case method == "tools/call":
		c.server = cmp.Or(c.server, r.get("server.address"))
	case method == "resources/read":
		c.server, c.tool = cmp.Or(c.server, r.get("server.address")), method
		c.args = `{"uri":` + rawjson.Quote(r.get("mcp.resource.uri")) + "}"
	case strings.HasPrefix(r.name, "claude_code.tool"):
		if !r.claudeSpan(&c) {
			return c, false
		}
	case operation == "tool_call":
		r.geminiSpan(&c)
	case r.is("traceloop.span.kind", "tool"):
		c.args = unwrapped(c.args)
	case r.is("langfuse.observation.type", "tool"):
		c.tool, c.args = cmp.Or(c.tool, r.name), unwrapped(c.args)
	case c.tool == "(merged tools)" || c.tool == "(merged)":
		return c, false // Google's ADK sums up parallel calls in one more span.
	case !r.is("gen_ai.operation.name", "execute_tool") && r.kind() != "tool" && r.get("ai.operationId") != "ai.toolCall" &&
		(c.tool == "" || r.name != "running tool" && !strings.HasPrefix(r.name, "execute_tool ")):
		return c, false
	}
	c.tool = cmp.Or(c.tool, strings.TrimSuffix(r.name[strings.LastIndexByte(r.name, ' ')+1:], ".tool"))
	if c.args == "" && c.result == "" {
		c.args, c.result = r.otherContent()
	}
	if c.failed {
		c.result = cmp.Or(c.result, r.message, r.get("langfuse.observation.status_message"))
	}
	c.splitName()
	return c, true
}

// otherContent finds a call's arguments and result under names that no convention has, such as gen_ai.tool.input.
func (r *record) otherContent() (args, result string) {
	for _, key := range slices.Sorted(maps.Keys(r.attributes)) {
		if len(key) > 200 || !mentionsTool(key) {
			continue
		}
		switch match := toolContentKey.FindStringSubmatch(key); {
		case match == nil:
		case match[1] != "":
			args = cmp.Or(args, r.get(key))
		default:
			result = cmp.Or(result, r.get(key))
		}
	}
	return args, result
}

// splitName takes the server out of the tool's name. A server that the record gave stays, since names in tools are simplified.
func (c *call) splitName() {
	if server, tool, ok := convert.SplitTool(c.tool); ok {
		c.server, c.tool = cmp.Or(c.server, server), tool
	} else if prefix := "mcp_" + c.server + "_"; c.server != "" && len(c.tool) > len(prefix) && letters(c.tool[:len(prefix)]) == letters(prefix) {
		c.tool = c.tool[len(prefix):]
	}
}

// letters keeps of a name what no agent rewrites.
func letters(name string) string {
	return strings.Map(func(r rune) rune {
		if isWordRune(r) {
			return r
		}
		return -1
	}, name)
}

// unwrapped takes arguments out of what the decorators of OpenLLMetry and Langfuse put around them.
func unwrapped(args string) string {
	fields := rawjson.Members(gjson.Parse(args))
	switch positional := jsonlist.Len(fields["args"]); {
	case fields["inputs"].IsObject():
		return fields["inputs"].Raw
	case fields.Has("input_str"):
		return fields["input_str"].String()
	case fields["kwargs"].IsObject() && positional == 0:
		return fields["kwargs"].Raw
	case fields["kwargs"].IsObject() && positional == 1 && !jsonlist.HasMembers(fields["kwargs"]) && fields["args"].IsArray():
		return fields["args"].Get("0").Raw
	}
	return args
}
