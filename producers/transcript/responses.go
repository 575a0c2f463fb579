package transcript

import (
	"cmp"
	"strings"

	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/producers/internal/convert"
)

// item writes a call or a result of OpenAI's Responses API, which Codex also records, and reports whether it was one.
func (w *writer) item(fields rawjson.Object) bool {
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
	default:
		return false
	}
	return true
}

// toolOf splits the name of a function call, where it is that of an MCP tool.
func toolOf(call rawjson.Object) (server, tool string) {
	if server, ok := strings.CutPrefix(call["namespace"].Str, "mcp__"); ok {
		return strings.TrimSuffix(server, "__"), call["name"].Str
	}
	if server, tool, ok := convert.SplitTool(call["name"].Str); ok {
		return server, tool
	}
	return "", call["name"].Str
}
