package telemetry

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/producers/internal/convert"
)

// This file reads what only Claude Code, Codex and Gemini CLI send.

func (r *record) fromGemini() bool {
	return strings.HasPrefix(r.name, "gemini_cli.") || r.resource["service.name"] == "gemini-cli" || r.get("gen_ai.agent.name") == "gemini-cli"
}

func (r *record) fromCodingAgent() bool {
	service := r.resource["service.name"]
	return r.fromGemini() || strings.HasPrefix(r.name, "claude_code.") || strings.HasPrefix(service, "claude-code") ||
		strings.HasPrefix(r.name, "codex.") || strings.HasPrefix(service, "codex") || strings.HasPrefix(r.get("target"), "codex_")
}

// typed returns a prompt that the agent recorded as the user entered it.
func (r *record) typed() string {
	if r.log && strings.HasSuffix(r.name, "user_prompt") {
		return r.get("prompt")
	}
	return r.get("user_prompt")
}

// connected returns the configured name of a server, which Claude Code tells only when it connects.
func (r *record) connected() string {
	if r.log && strings.HasSuffix(r.name, "mcp_server_connection") {
		return r.get("server_name")
	}
	return ""
}

func (r *record) isDecision() bool { return r.log && strings.HasSuffix(r.name, "tool_decision") }

// refusal returns the outcome of a call that was not allowed to run.
func (r *record) refusal() string {
	switch decision := r.get("decision"); {
	case decision == "reject" && r.is("source", "hook"):
		return "blocked"
	case decision == "reject" || decision == "denied" || decision == "abort":
		return "denied"
	}
	return ""
}

func (r *record) loggedCall() (c call, ok bool) {
	name := strings.TrimPrefix(r.name, "claude_code.")
	if name != "tool_result" && name != "codex.tool_result" && name != "gemini_cli.tool_call" && (!r.isDecision() || r.refusal() == "") {
		return c, false
	}
	parameters := rawjson.Members(gjson.Parse(r.get("tool_parameters")))
	c = call{
		id:      r.get("tool_use_id", "call_id"),
		server:  cmp.Or(parameters["mcp_server_name"].Str, r.get("mcp_server", "mcp_server_name")),
		tool:    cmp.Or(parameters["mcp_tool_name"].Str, r.get("tool_name", "function_name")),
		args:    r.get("tool_input", "arguments", "function_args"),
		result:  r.get("output", "error"),
		outcome: r.refusal(),
		failed:  r.is("success", "false"),
		cut:     r.is("output_truncated", "true"),
	}
	if command := cmp.Or(parameters["full_command"].Str, parameters["bash_command"].Str); command != "" && len(command) >= len(gjson.Get(c.args, "command").Str) {
		c.args = `{"command":` + rawjson.Quote(command) + "}"
	}
	switch name {
	case "codex.tool_result":
		// A command that fails counts as a success.
		failed, outcome := convert.CodexOutput(c.result)
		if c.failed {
			c.outcome = cmp.Or(c.outcome, outcome)
		}
		c.failed = c.failed || failed
	case "gemini_cli.tool_call":
		c.twin, c.partial = true, true
		c.failed = c.failed || gjson.Get(r.get("metadata"), "isError").Bool()
		c.geminiEnding(r.get("error_type"))
	default:
		c.partial = r.trace != ""
	}
	c.failed = c.failed || c.outcome != ""
	c.splitName()
	return c, c.tool != ""
}

// claudeSpan reads a tool span, or one below it that tells of a failure or a refusal, as the tool span does not.
func (r *record) claudeSpan(c *call) bool {
	c.partial = true
	if r.name == "claude_code.tool" {
		if command := r.get("full_command"); c.args == "" && command != "" {
			c.args = `{"command":` + rawjson.Quote(command) + "}"
		} else if path := r.get("file_path"); c.args == "" && path != "" {
			c.args = `{"file_path":` + rawjson.Quote(path) + "}"
		}
		return true
	}
	c.outcome = r.refusal()
	c.failed = c.failed || c.outcome != ""
	return c.failed && c.id != "" && c.tool != ""
}

var geminiServer = regexp.MustCompile(`^\S+ \((.+) MCP Server\)$`)

// geminiSpan takes a call out of Gemini CLI's own request and response. It cuts those at 10,000 characters.
func (r *record) geminiSpan(c *call) {
	input, output := r.get("gen_ai.input.messages"), r.get("gen_ai.output.messages")
	c.twin = true
	if request := gjson.Parse(input); !request.Get("callId").Exists() {
		c.args = cmp.Or(c.args, input)
	} else if args := request.Get("args").Raw; gjson.Valid(args) {
		c.args = args
		if server := geminiServer.FindStringSubmatch(request.Get("display.name").Str); server != nil {
			c.server = server[1]
		}
	}
	if ended := gjson.Parse(output); !ended.Get("request").Exists() {
		c.result = cmp.Or(c.result, output)
	} else {
		response := ended.Get("response.responseParts.0.functionResponse.response")
		if c.result = geminiResult(response); !gjson.Valid(response.Raw) {
			_, c.result, _ = strings.Cut(output, `"responseParts":`)
			c.cut = true
		}
		status := ended.Get("status").Str
		if c.failed = c.failed || status == "error"; status == "cancelled" {
			c.outcome = status
		}
		c.geminiEnding(ended.Get("response.errorType").Str)
	}
	c.partial = c.args == "" || c.result == "" || c.cut
}

// geminiResult returns what the model is told in a functionResponse.
func geminiResult(response gjson.Result) string {
	if fields := rawjson.Members(response); len(fields) == 1 {
		return cmp.Or(fields["output"].Str, fields["error"].Str, response.Raw)
	}
	return response.Raw
}

func (c *call) geminiEnding(errorType string) {
	switch {
	case errorType != "" && strings.HasPrefix(c.result, "Tool execution blocked"):
		c.outcome = "blocked"
	case errorType == "policy_violation":
		c.outcome = "denied"
	case c.tool == "run_shell_command":
		failed, outcome := convert.GeminiShell(c.result)
		c.failed, c.outcome = c.failed || failed, cmp.Or(c.outcome, outcome)
	}
	c.failed = c.failed || c.outcome != ""
}
